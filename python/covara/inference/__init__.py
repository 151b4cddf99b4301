"""Tests of means, covariances and correlations, with exact p-values where a law is known.

Data is an ``(..., n, p)`` array with observations in rows, a frame, or a `covara.Moments`. The
tests share these keywords.

method : {"auto", "exact", "simulation", "approximation", "permutation"}
    "auto" is exact where a law is known, and otherwise simulates. "exact" refuses to fall back.
    "approximation" is the textbook χ² or F, which reproduces published tables.
    "permutation" rearranges the rows, in all possible ways if those are no more than `draws`. The
    tests of a stated covariance, of sphericity and of one sample's largest t do not have it.
draws : int, optional
    How many draws a simulation makes, by default a million. Random permutations by default stop
    once 1,000 have reached the statistic, and large data get fewer.
rng : int, SeedSequence or Generator, optional
    Its seed, which is taken at the call. By default 0, so a test always gives the same p-value.
columns : names or positions, optional
    The variables to use. By default, all.
nan_policy : {"raise", "omit"}
    Whether rows with a missing value are refused, or dropped and counted.
on_error : {"raise", "nan"}
    Whether a data set that is singular, has a constant column or is not finite is refused, or gets
    NaN for its statistic and p-value. The others in its stack are tested as usual.
"""

# Threads can deadlock if one enters a package by a private module, so the packages come first.
from .. import _samples, linalg, nulls, simulation  # noqa: F401
from ._adjust import adjust_pvalues, adjusted_pvalues_frame
from ._approximations import Approximation
from ._correlations import CorrelationResult, correlation_test, partial_correlation_test
from ._covariances._sphericity import sphericity_test
from ._covariances._tests import covariance_test, equal_covariance_test, independence_test
from ._diagnostics._normality import normality_test
from ._diagnostics._outliers import Outliers, outliers
from ._hypothesis import HypothesisResult
from ._means._hotelling import mean_test, two_sample_mean_test
from ._means._largest_t import max_mean_test
from ._means._manova import ManovaResult, manova
from ._means._unequal import WaldManovaResult
from ._power import PowerResult, SampleSize, power_of, sample_size
from ._regions import ConfidenceRegion, MeanTestResult, PredictionRegion, prediction_region
from ._result import TestResult

__all__ = [
    "Approximation",
    "ConfidenceRegion",
    "CorrelationResult",
    "HypothesisResult",
    "ManovaResult",
    "MeanTestResult",
    "Outliers",
    "PowerResult",
    "PredictionRegion",
    "SampleSize",
    "TestResult",
    "WaldManovaResult",
    "adjust_pvalues",
    "adjusted_pvalues_frame",
    "correlation_test",
    "covariance_test",
    "equal_covariance_test",
    "independence_test",
    "manova",
    "max_mean_test",
    "mean_test",
    "normality_test",
    "outliers",
    "partial_correlation_test",
    "power_of",
    "prediction_region",
    "sample_size",
    "sphericity_test",
    "two_sample_mean_test",
]
