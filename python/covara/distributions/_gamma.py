"""Ratios of gamma functions, written so that nothing cancels when their argument is large."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import FloatArray

LOG_TWO_PI = math.log(2 * math.pi)


def binet(z: ArrayLike) -> FloatArray:
    """log Γ(z) less Stirling's formula, (z - ½) log z - z + ½ log 2π."""
    return _core.laws.binet(np.asarray(z, np.float64))


def digamma_less_log(z: ArrayLike) -> FloatArray:
    """ψ(z) - log z."""
    return _core.laws.digamma_less_ln(np.asarray(z, np.float64))


def log_rise(z: FloatArray, h: FloatArray) -> FloatArray:
    """log(Γ(z + h) / (Γ(z) z^h)), which tends to 0 as z grows."""
    return (z + h - 0.5) * np.log1p(h / z) - h + binet(z + h) - binet(z)
