"""The power of any test, and the sample size that reaches a given power."""

from ._functions import PowerResult, SampleSize, power_of, sample_size

__all__ = ["PowerResult", "SampleSize", "power_of", "sample_size"]
