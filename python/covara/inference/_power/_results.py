"""What `power_of` and `sample_size` return."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._immutable import Immutable
from ..._inputs._arguments import FloatArray
from ..._inputs._names import Tabular, to_frame
from ..._inputs._types import DataFrame
from .._result import abridged
from ._study import Estimate, PlannedTest, Sizes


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
