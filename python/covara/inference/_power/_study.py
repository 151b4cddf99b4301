"""A test, its options and the populations that it will be run on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ..._inputs._arguments import FloatArray, choice, probability
from ..._inputs._random import resolve_seed
from ...nulls._power import read_precision
from .._manova import manova
from ._populations import Law, Population

Test: TypeAlias = Callable[..., Any]
Sizes: TypeAlias = tuple[int, ...]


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
        options: Mapping[str, Any],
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
        rng = self.options.pop("rng", None)
        self.seed = 0 if rng is None else resolve_seed(rng)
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

    def run(self, samples: Sequence[object], **changes: object) -> Any:
        """The test's result for these samples."""
        return self.test(*samples, **(self.options | changes))

    def on_expected(self, sizes: Sizes) -> Any:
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
