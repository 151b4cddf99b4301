from . import designs, graphical, linalg, nulls, resample, spectral
from ._config import get_threads, set_threads, show_config, threads
from ._errors import ConvergenceError, NoCompletionError, NotPositiveDefiniteError
from ._samples import Moments, Shrinkage, shrink
from .designs import linear_model, repeated_measures
from .distributions._asymptotics import cov_of_cov, delta_method, kurtosis
from .distributions._elliptical import Elliptical, ScaleMixture
from .distributions._gaussian import Gaussian
from .distributions._student import StudentT
from .distributions._wishart import InverseWishart, Wishart
from .inference import (
    TestResult,
    adjust_pvalues,
    adjusted_pvalues_frame,
    correlation_test,
    covariance_test,
    equal_covariance_test,
    independence_test,
    manova,
    max_mean_test,
    mean_test,
    normality_test,
    outliers,
    partial_correlation_test,
    power_of,
    prediction_region,
    sample_size,
    sphericity_test,
    two_sample_mean_test,
)
from .simulation import (
    SimulatedTail,
    Simulation,
    Simulations,
    Study,
    simulate,
    simulate_tail,
    source,
    study,
)

__version__: str

__all__ = [
    "ConvergenceError",
    "Elliptical",
    "Gaussian",
    "InverseWishart",
    "Moments",
    "NoCompletionError",
    "NotPositiveDefiniteError",
    "ScaleMixture",
    "Shrinkage",
    "SimulatedTail",
    "Simulation",
    "Simulations",
    "StudentT",
    "Study",
    "TestResult",
    "Wishart",
    "adjust_pvalues",
    "adjusted_pvalues_frame",
    "correlation_test",
    "cov_of_cov",
    "covariance_test",
    "delta_method",
    "designs",
    "equal_covariance_test",
    "get_threads",
    "graphical",
    "independence_test",
    "kurtosis",
    "linalg",
    "linear_model",
    "manova",
    "max_mean_test",
    "mean_test",
    "normality_test",
    "nulls",
    "outliers",
    "partial_correlation_test",
    "power_of",
    "prediction_region",
    "repeated_measures",
    "resample",
    "sample_size",
    "set_threads",
    "show_config",
    "shrink",
    "simulate",
    "simulate_tail",
    "source",
    "spectral",
    "sphericity_test",
    "study",
    "threads",
    "two_sample_mean_test",
]
