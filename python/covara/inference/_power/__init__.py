"""The power of any test, and the sample size that reaches a given power."""

from ._functions import power_of, sample_size
from ._results import PowerResult, SampleSize

__all__ = ["PowerResult", "SampleSize", "power_of", "sample_size"]
