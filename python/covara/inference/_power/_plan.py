"""A test, its options and the populations that it will be run on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ..._inputs._arguments import EPS, FloatArray, choice, float_array, probability
from ..._inputs._names import Names
from ..._inputs._random import resolve_seed
from ..._samples import Moments
from ..._samples._rows import Rows
from ..._samples._table import Table
from ...distributions._gaussian import Gaussian
from ...distributions._vector import Samples, VectorLaw
from ...nulls._power import read_precision
from ...resample import Resamples
from ...simulation._sources import Source, check_source
from .._means._manova import manova
from .._result import TestResult

Law: TypeAlias = VectorLaw | Source | Callable[[int], Source]
Test: TypeAlias = Callable[..., object]
Sizes: TypeAlias = tuple[int, ...]


class Population:
    """A law of rows, a source of rows or of data sets, or a function from n to such a source."""

    def __init__(self, law: Law, argument: str) -> None:
        self.law, self.argument = law.law if isinstance(law, Samples) else law, argument
        self.names: Names = getattr(self.law, "names", None)
        if isinstance(law, type) or not (callable(law) or hasattr(law, "rvs")):
            raise TypeError(
                f"{argument} must be a law such as covara.Gaussian(mean, cov), a source of rows, "
                f"or a function from n to a source of data sets, not {law!r:.60}; for pilot data, "
                "use covara.Gaussian.fit(x) or covara.resample.bootstrap(x)"
            )
        self.source = lru_cache(maxsize=1)(self._source)

    @property
    def gaussian(self) -> Gaussian | None:
        """The law, if it is Gaussian."""
        return self.law if isinstance(self.law, Gaussian) else None

    def _source(self, n: int) -> tuple[Source, tuple[int, ...]]:
        """What samples of `n` rows are drawn from, and the shape of one of its draws."""
        if isinstance(law := self.law, VectorLaw):
            return law.samples(n), (*law.batch_shape, n, law.p)
        source = law if hasattr(law, "rvs") else law(n)
        check_source(source, self.argument)
        if isinstance(source, Resamples) and source.groups:
            raise ValueError(f"{self.argument} has several groups; pass one source for each")
        shape = float_array(source.rvs(1, rng=0, start=0), f"a draw of {self.argument}").shape[1:]
        # A bootstrap's rows are independent, so they can be regrouped into samples of any size.
        is_bootstrap = isinstance(source, Resamples) and source._scheme == "bootstrap"
        if len(shape) > 1 and shape[-2] != n and not is_bootstrap:
            raise ValueError(
                f"{self.argument} draws data sets of {shape[-2]} rows, but n is {n}; pass a source "
                "of single rows, or a function from n to a source of data sets"
            )
        return source, shape

    def shape(self, n: int) -> tuple[int, ...]:
        """That of one sample of `n` rows."""
        shape = self.source(n)[1]
        return (*shape[:-2], n, shape[-1] if shape else 1)

    def rows(self, n: int, size: int, seed: int, start: int) -> FloatArray:
        """The samples of `n` rows from number `start` on."""
        source, shape = self.source(n)
        # A sample is a run of draws, of which the last may have rows to spare.
        each = -(-n // shape[-2]) if len(shape) > 1 else n
        draws = np.asarray(source.rvs(size * each, rng=seed, start=start * each), dtype=np.float64)
        *batch, _, p = self.shape(n)
        return draws.reshape(size, *batch, -1, p)[..., :n, :]

    def labelled(self, rows: FloatArray) -> FloatArray | Table:
        """The rows with the law's names, by which the options of one of our tests may go."""
        if self.names is None:
            return rows
        return Table(Rows(rows, self.names, self.argument, EPS), self.argument)

    def expected(self, n: int) -> Moments:
        """A sample of `n` rows whose moments are those of the Gaussian law."""
        assert self.gaussian is not None
        cov = self.gaussian.cov * (n > 1)
        return Moments(n, mean=self.gaussian.mean, cov=cov, ddof=int(n > 1), names=self.names)

    def moments(self, n: int, size: int, seed: int, start: int) -> Moments:
        """Those of Gaussian samples of `n` rows from number `start` on, drawn without the rows."""
        assert self.gaussian is not None
        return self.gaussian.moments(n).rvs(size, rng=seed, start=start)


class Estimate(NamedTuple):
    """A power, and how it was found."""

    value: FloatArray
    standard_error: FloatArray
    method: str
    #: The method in more words.
    basis: str


class PlannedTest:
    """The checked arguments that `power_of` and `sample_size` share."""

    def __init__(
        self,
        test: Test,
        laws: Sequence[Law],
        alpha: float,
        precision: float | None,
        options: Mapping[str, object],
    ) -> None:
        if not callable(test):
            raise TypeError(f"test must be a function such as covara.manova, not {test!r:.60}")
        if not laws:
            raise TypeError("pass a law for each sample, such as covara.Gaussian(mean, cov)")
        if isinstance(test, partial) and not test.args:
            options = {**test.keywords, **options}
            test = test.func
        self.test, self.options = test, dict(options)
        self.name = getattr(test, "__name__", type(test).__name__)
        self.alpha, self.precision = probability(alpha, "alpha"), read_precision(precision)
        self.populations = [Population(law, f"laws[{i}]") for i, law in enumerate(laws)]
        self.is_ours = str(getattr(test, "__module__", "")).startswith("covara.")
        self.parameters = inspect.signature(test).parameters if self.is_ours else {}
        if self.options.get("by") is not None:
            raise TypeError("by does not apply: pass one law for each group")
        self._check_sample_count()
        # The seed is fixed once, so that a generator gives every sample size the same draws.
        self.seed = 0 if self.option("rng") is None else resolve_seed(self.option("rng"))
        self.options.pop("rng", None)
        if "rng" in self.parameters:
            self.options["rng"] = self.seed

    def _check_sample_count(self) -> None:
        """A second law must not be taken for a test's `mean` or `cov`."""
        samples = sum(name in self.parameters for name in ("x", "y"))
        #: Whether the test takes the samples as one, with ``by=`` to tell them apart.
        self.joins = samples == 1 < len(self.populations) and "by" in self.parameters
        if self.joins and len({one.names for one in self.populations}) > 1:
            raise ValueError("the laws must name the same variables, in the same order")
        if samples and len(self.populations) != samples and not self.joins:
            raise TypeError(
                f"{self.name} needs {samples} law{'s' * (samples > 1)}, one for each sample, not "
                f"{len(self.populations)}; give its other arguments by name"
            )

    def option(self, name: str) -> Any:
        """The value that one of our tests will have for this keyword, or None if it has none."""
        default = self.parameters[name].default if name in self.parameters else None
        return self.options.get(name, default)

    @property
    def method(self) -> str:
        """How the test is asked to find its p-value."""
        return str(self.option("method") or "auto").lower()

    @property
    def is_gaussian(self) -> bool:
        """Whether the test is one of ours, and every population is Gaussian."""
        return self.is_ours and all(one.gaussian is not None for one in self.populations)

    @property
    def screens_rows(self) -> bool:
        """Whether the test looks at the tails of rows, which it cannot do for `Moments`."""
        return self.option("assume") is not None and (
            choice(self.option("assume"), "assume", ("auto", "gaussian", "elliptical")) == "auto"
            and self.method not in ("exact", "approximation")
        )

    def assuming_gaussian(self, precision: float) -> PlannedTest:
        """The same test without its look at the rows."""
        laws = [population.law for population in self.populations]
        options = self.options | {"assume": "gaussian"}
        return PlannedTest(self.test, laws, self.alpha, precision, options)

    def run(self, samples: Sequence[object], **changes: object) -> TestResult:
        """The test's result for these samples. A user's test may give only p-values."""
        return cast(TestResult, self.test(*samples, **(self.options | changes)))

    def on_expected(self, sizes: Sizes) -> TestResult | None:
        """The result for samples whose moments are the populations', or None if it needs rows."""
        unequal_manova = self.test is manova and self.options.get("equal_cov") is False
        permutes = self.method == "permutation" or (unequal_manova and self.method == "auto")
        if self.joins or not self.is_gaussian or permutes:
            return None
        pairs = zip(self.populations, sizes, strict=True)
        try:
            return self.run([population.expected(n) for population, n in pairs])
        except TypeError:
            # If an option is at fault, the test will say so again on rows.
            return None
