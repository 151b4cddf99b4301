"""`power_of` and `sample_size`, and what they return."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._immutable import Immutable
from ..._inputs._arguments import FloatArray, finite_array, probability, real_number
from ..._inputs._names import Tabular, to_frame
from ..._inputs._types import DataFrame
from ...nulls._law import count, counts
from .._result import abridged
from ._estimation import Estimator
from ._plan import Estimate, Law, PlannedTest, Sizes, Test
from ._search import Search

_WIDEST_RATIO = 1e6


class _Planned(Immutable, Tabular):
    n: int | Sizes
    alpha: float
    standard_error: FloatArray
    method: str
    _power: FloatArray
    _sizes: Sizes
    _test: str
    _basis: str

    def __init__(self, plan: PlannedTest, sizes: Sizes, estimate: Estimate, listed: bool) -> None:
        self._set(
            n=sizes if listed else sizes[0],
            alpha=plan.alpha,
            standard_error=estimate.standard_error,
            method=estimate.method,
            _power=estimate.value,
            _sizes=sizes,
            _test=plan.name,
            _basis=estimate.basis,
        )

    def to_frame(self) -> DataFrame:
        """A pandas frame of the power and its standard error, with one row for each power."""
        shape, powers = np.shape(self._power), np.ravel(self._power)
        columns: dict[str, ArrayLike] = {
            "n": [self.n] * len(powers),
            "alpha": [self.alpha] * len(powers),
            "power": powers,
            "standard_error": np.ravel(self.standard_error),
        }
        return to_frame(columns, list(np.ndindex(shape)) if len(shape) > 1 else None)

    def _summary(self, title: str) -> str:
        sizes = self._sizes
        rows = f"n = {sizes[0]:,}" if len(set(sizes)) == 1 else f"n = {abridged(sizes)}"
        if len(sizes) > 1:
            rows += " in each sample" * (len(set(sizes)) == 1) + f", {sum(sizes):,} in all"
        if np.ndim(self._power):
            power = f"Powers of shape {np.shape(self._power)}: see .value and .standard_error"
        else:
            error = f" (standard error {self.standard_error:.2g})" * (self.method != "exact")
            power = f"power = {self._power:.4g}{error}"
        title += f" {self._test} at level {self.alpha:g}"
        return "\n  ".join([title, rows, power, f"Method: {self.method} {self._basis}"])


class PowerResult(_Planned):
    """The power of a test. Printing it gives a summary in words.

    Attributes
    ----------
    value : float or ndarray
        The probability that the test rejects.
    standard_error : float or ndarray
        Its Monte Carlo error, which is 0 if it is exact.
    method : {"exact", "simulation"}
    n : int or tuple of int
    alpha : float
    """

    @property
    def value(self) -> FloatArray:
        return self._power

    def __repr__(self) -> str:
        return self._summary("Power of")


class SampleSize(_Planned):
    """The least sample size with the power asked for. Printing it gives a summary in words.

    Attributes
    ----------
    n : int or tuple of int
        The rows in each sample. With a ``ratio`` there is one number for each.
    power : float
        The power at that size.
    standard_error : float
        That of the power, which is 0 if it is exact.
    method : {"exact", "simulation"}
    alpha : float
    """

    @property
    def power(self) -> FloatArray:
        return self._power

    def __repr__(self) -> str:
        return self._summary("Sample size for")


def power_of(
    test: Test,
    *laws: Law,
    n: int | Sequence[int],
    alpha: float = 0.05,
    precision: float | None = None,
    **options: object,
) -> PowerResult:
    """The probability that `test` rejects, when its samples come from `laws`.

    For Gaussian laws with one covariance, the tests of means have noncentral laws: the power is
    exact for T² and χ², and comes from `nulls.Wilks.power` and its kin for MANOVA. Otherwise the
    test is run on simulated samples, as moments where that gives the same answer, else as rows.

    Parameters
    ----------
    test : function
        A covara test. Or any function that takes a stack of data sets for each sample, and returns
        their p-values or a result with ``pvalue``.
    *laws
        One for each sample: a law such as `Gaussian` or `StudentT`, which may be a stack; a source
        of rows, such as ``resample.bootstrap(pilot)``; or a function from n to a source of data
        sets. The samples are independent. They are the groups of a test that needs ``by=``.
    n : int or sequence of int
        The rows in every sample, or in each.
    alpha : float
        The test rejects when its p-value is at most this.
    precision : float, optional
        The largest standard error. By default 1e-4 for MANOVA at rank one and 5e-4 otherwise,
        unless that takes more than about half a minute's worth of rows and resamples.
    **options
        For the test. ``rng``, which is 0 by default, also seeds the samples.

    Returns
    -------
    PowerResult
        With ``value``, ``standard_error`` and ``method``. A correlation test of three or more
        variables has a matrix, with each pair's own power.

    See Also
    --------
    sample_size : The least n for a given power.
    covara.study : Rejection rates over a grid of designs.

    Examples
    --------
    >>> import covara
    >>> print(covara.power_of(covara.mean_test, covara.Gaussian([0.5, 0.5, 0]), n=25))
    Power of mean_test at level 0.05
      n = 25
      power = 0.7814
      Method: exact from the noncentral F
    """
    plan = PlannedTest(test, laws, alpha, precision, options)
    listed = np.iterable(n)
    sizes = counts(n, "n") if np.iterable(n) else (count(n, "n"),) * len(laws)
    if len(sizes) != len(laws):
        raise ValueError(
            f"n must be one number, or one for each of the {len(laws)} laws, not {len(sizes)}; "
            "for a power curve, call power_of once for each n"
        )
    return PowerResult(plan, sizes, Estimator(plan, sizes).estimate(), listed)


def sample_size(
    test: Test,
    *laws: Law,
    power: float = 0.8,
    alpha: float = 0.05,
    ratio: ArrayLike | None = None,
    precision: float | None = None,
    **options: object,
) -> SampleSize:
    """The least number of rows in each sample at which `test` has this `power`.

    The power is that of `power_of`, and is taken to grow with n.

    Parameters
    ----------
    test, *laws, alpha, precision, **options
        See `power_of`.
    power : float
        Above `alpha` and below 1.
    ratio : float or array_like, optional
        The samples' relative sizes, one for each; or for two samples, the second's size over the
        first's. Sizes are rounded up. By default they are equal.

    Returns
    -------
    SampleSize
        With ``n``, which is a tuple if there is a `ratio`, and the ``power`` there.

    Raises
    ------
    ValueError
        If the power cannot be reached, as when the null hypothesis is true.

    Examples
    --------
    >>> import covara
    >>> control, treated = covara.Gaussian([0, 0]), covara.Gaussian([0.5, 0.3])
    >>> found = covara.sample_size(covara.two_sample_mean_test, control, treated, equal_cov=True)
    >>> print(found.n, found.power.round(3))
    59 0.806
    """
    if "n" in options:
        raise TypeError("sample_size finds n; for the power at a given n, use power_of")
    plan = PlannedTest(test, laws, alpha, precision, options)
    if real_number(power, "power") == 1:
        raise ValueError("a power of 1 cannot be reached; ask for less, such as 0.99")
    if probability(power, "power") <= plan.alpha:
        raise ValueError(f"power must be above alpha, {plan.alpha:g}, not {power:g}")
    shares = _shares(ratio, len(laws))

    def sizes_of(least: int) -> Sizes:
        # Rounding in a ratio such as 1.1 must not add a row.
        return tuple(math.ceil(least * share * (1 - 1e-12)) for share in shares)

    sizes, estimate = Search(plan, float(power), sizes_of).run()
    return SampleSize(plan, sizes, estimate, listed=ratio is not None)


def _shares(ratio: ArrayLike | None, samples: int) -> list[float]:
    """Each sample's size over the least one's."""
    shares = np.ones(samples) if ratio is None else finite_array(ratio, "ratio")
    if shares.ndim == 0 and samples == 2:
        shares = np.array([1.0, shares])
    if shares.shape != (samples,):
        raise ValueError(
            f"ratio must have one number for each of the {samples} laws, not shape {shares.shape}"
        )
    if shares.min() <= 0 or shares.max() / _WIDEST_RATIO > shares.min():
        raise ValueError(
            f"ratio must be positive, and within a factor of {_WIDEST_RATIO:g}, not {ratio!r:.60}"
        )
    return [float(share) for share in shares / shares.min()]
