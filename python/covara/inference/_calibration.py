"""The ways from a statistic to its p-value."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._immutable import cached_property
from .._inputs._arguments import FloatArray, choice, integer
from .._inputs._random import Rng, resolve_seed
from ..nulls import Roy, ScalarLaw
from ..nulls._manova import TraceLaw, is_bounded
from ..simulation import Simulation
from ..simulation._jobs import Statistic
from ..simulation._simulate import summarize
from ..simulation._sources import Sources
from ._approximations import approximate
from ._checks import defined

DRAWS = 10**6
_METHODS = ("auto", "exact", "simulation", "approximation")
_WITH_PERMUTATION = (*_METHODS, "permutation")

#: For one data set of a stack: the source to simulate, and the statistic of its draws, if any.
Resampling: TypeAlias = Callable[[tuple[int, ...]], tuple[Sources, Statistic | None]]


@dataclass(slots=True)
class Plan:
    """How the caller wants a p-value to be obtained."""

    method: str
    draws: int
    rng: Rng
    #: If not, resampling may make fewer.
    draws_given: bool = True


def plan(method: str, draws: int | None, rng: Rng, *, permutes: bool = False) -> Plan:
    """Check the keywords that all tests share. A generator is not advanced yet.

    Without `rng` the seed is 0, so that the same data always get the same p-value. `permutes` says
    whether the test has a permutation form.
    """
    method = choice(method, "method", _WITH_PERMUTATION if permutes else _METHODS)
    if rng is None:
        rng = 0
    elif not isinstance(rng, np.random.Generator):
        rng = resolve_seed(rng)
    count = DRAWS if draws is None else integer(draws, "draws", minimum=1, maximum=2**53)
    return Plan(method, count, rng, draws is not None)


@lru_cache(maxsize=8)
def law_of(kind: Callable[..., ScalarLaw], *parameters: object) -> ScalarLaw:
    """A null law. Data sets of one shape share it, since it costs a fifth of a small test."""
    return kind(*parameters)


class Calibration:
    """P-values that a law's own distribution functions give."""

    _fit: Callable[[], object]

    def __init__(self, method: str, law: object, statistic: FloatArray, basis: str) -> None:
        self.method, self.statistic = method, statistic
        if callable(law):
            self._fit = law
        else:
            self.law = law
        #: Where the law comes from and when it holds, for the summary.
        self.basis = basis

    @cached_property
    def law(self) -> Any:
        """A law that is costly to fit is given as a function, and fitted when first needed."""
        return self._fit()

    @property
    def null(self) -> object:
        return self.law

    def pvalue(self) -> FloatArray:
        return self.law.sf(self.statistic)  # type: ignore[no-any-return]

    def log_pvalue(self) -> FloatArray:
        return self.law.logsf(self.statistic)  # type: ignore[no-any-return]

    def standard_error(self) -> FloatArray | None:
        return None

    def is_bound(self) -> NDArray[np.bool_]:
        """Which p-values are only upper bounds."""
        return np.zeros(np.shape(self.statistic), bool)

    def is_at_floor(self) -> bool:
        """Whether the p-value is the least that the method can give."""
        return False

    def critical_value(self, alpha: float) -> FloatArray:
        return self.law.isf(alpha)  # type: ignore[no-any-return]

    def words(self) -> str:
        return f"{self.basis}, from {self.law!r}"


class FromLogarithm(Calibration):
    """P-values that a subclass finds as their logarithms."""

    def pvalue(self) -> FloatArray:
        return np.exp(self.log_pvalue())


class Bounded(FromLogarithm):
    """Exact p-values, and upper bounds for the statistics past the law's verified range."""

    law: TraceLaw

    def is_bound(self) -> NDArray[np.bool_]:
        return self.law._beyond(self.statistic)

    def log_pvalue(self) -> FloatArray:
        return self.law._logsf_or_bound(self.statistic)

    def words(self) -> str:
        if not np.ndim(self.statistic):
            return f"an upper bound for Gaussian data, past the verified range of {self.law!r}"
        return f"{super().words()}, but an upper bound where .pvalue_is_bound"


class Textbook(FromLogarithm):
    """P-values from the usual χ² or F."""

    def __init__(self, law: ScalarLaw, statistic: FloatArray) -> None:
        super().__init__("approximation", law, statistic, "textbook approximation")
        self.approximation = approximate(law, statistic)

    def log_pvalue(self) -> FloatArray:
        return self.approximation.log_pvalue

    def words(self) -> str:
        form = self.approximation
        value = f" = {form.statistic:.6g}" if np.ndim(form.statistic) == 0 else ""
        remark = ", with a second-order term" * bool(form.second_order)
        if isinstance(self.law, Roy) and min(self.law.p, self.law.df_hyp) > 1:
            remark = "; it is only a lower bound on the p-value"
        return f"{self.basis} for Gaussian data, from {form.law_name}{value}{remark}"


class Simulated(Calibration):
    """P-values from draws of one law, or from each data set's own `resampling`."""

    def __init__(
        self,
        law: object,
        statistic: FloatArray,
        basis: str,
        wanted: Plan,
        resampling: Resampling | None = None,
    ) -> None:
        super().__init__("simulation", law, statistic, basis)
        self.draws, self.seed, self.resampling = wanted.draws, resolve_seed(wanted.rng), resampling

    def _each(self, read: Callable[[Simulation, FloatArray], ArrayLike]) -> FloatArray:
        """What `read` finds in each run, given the statistics that the run is for."""
        # A run takes finite points only, and no draw reaches the largest float.
        statistics = np.asarray(np.minimum(self.statistic, sys.float_info.max))
        found = np.full(statistics.shape, np.nan)
        if self.resampling is None:
            points = statistics[tested := ~np.isnan(statistics)]
            # Exact counts at very many points would cost more than they could change.
            at = points if points.size <= 1000 else ()
            found[tested] = read(summarize(self.law, self.draws, None, self.seed, at), points)
            return found[()]
        for index in defined(statistics):
            (source, function), point = self.resampling(index), statistics[index]
            found[index] = read(summarize(source, self.draws, function, self.seed, point), point)
        return found[()]

    @cached_property
    def _pvalue(self) -> FloatArray:
        return self._each(Simulation.pvalue)

    def pvalue(self) -> FloatArray:
        return self._pvalue

    def log_pvalue(self) -> FloatArray:
        return np.log(self._pvalue)

    def standard_error(self) -> FloatArray:
        return np.sqrt(self._pvalue * (1 - self._pvalue) / self.draws)

    def is_at_floor(self) -> bool:
        return bool(self._pvalue * (self.draws + 1) < 1.5)

    def critical_value(self, alpha: float) -> FloatArray:
        return self._each(lambda run, _: run.isf(alpha))

    def words(self) -> str:
        source = f" of {self.law!r}" if self.resampling is None else ""
        return f"simulated from {self.draws:,} draws{source}, {self.basis}"


def gaussian(law: ScalarLaw, statistic: FloatArray, wanted: Plan) -> Calibration:
    """The calibration of a statistic whose law, for Gaussian data, is `law`."""
    if wanted.method == "approximation":
        return Textbook(law, statistic)
    if wanted.method != "simulation" and law.exact:
        if is_bounded(law, statistic):
            return Bounded("bound", law, statistic, "exact for Gaussian data")
        return Calibration("exact", law, statistic, "exact for Gaussian data")
    refuse_exact(wanted, law)
    return Simulated(law, statistic, "for Gaussian data", wanted)


def refuse_exact(wanted: Plan, subject: object) -> None:
    """Raise if the caller insists on an exact p-value, since `subject` has none."""
    if wanted.method == "exact":
        raise ValueError(f'{subject} has no exact p-value; use method="auto" or "simulation"')
