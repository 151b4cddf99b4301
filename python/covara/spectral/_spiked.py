"""The spiked models of a spectrum: its first k eigenvalues, and the mean of the others."""

from __future__ import annotations

import numpy as np

from .._inputs._arguments import FloatArray


def from_each_on(values: FloatArray) -> FloatArray:
    """The sum of each entry and those after it. The smallest eigenvalues go in first."""
    return np.add.accumulate(values[..., ::-1], -1)[..., ::-1]


def before_each(values: FloatArray) -> FloatArray:
    """The sum of the entries before each."""
    sums = np.zeros(values.shape)
    np.add.accumulate(values[..., :-1], -1, out=sums[..., 1:])
    return sums


@np.errstate(divide="ignore")
def spiked_logdet(values: FloatArray, p: int) -> tuple[FloatArray, FloatArray]:
    """For k = 0, 1, ...: the log determinant of the spiked covariance, and its noise variance."""
    left = np.arange(p, p - values.shape[-1], -1.0)
    noise = from_each_on(values) / left
    return before_each(np.log(values)) + left * np.log(noise), noise
