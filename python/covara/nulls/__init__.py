"""The null laws of multivariate test statistics.

Each statistic is large under the alternative, so a p-value is always an upper tail.
"""

from ._covariance import BoxM, Independence, KnownCovariance, Sphericity
from ._eigenvalues import LargestEigenvalue, WishartEigenvalues
from ._graph import GraphDeviance
from ._law import NullLaw, ScalarLaw
from ._manova import HotellingLawley, Pillai, Roy, Wilks
from ._maximum import MaxT
from ._quadratic import ChiSquare, HotellingT2, QuadraticForm

__all__ = [
    "BoxM",
    "ChiSquare",
    "GraphDeviance",
    "HotellingLawley",
    "HotellingT2",
    "Independence",
    "KnownCovariance",
    "LargestEigenvalue",
    "MaxT",
    "NullLaw",
    "Pillai",
    "QuadraticForm",
    "Roy",
    "ScalarLaw",
    "Sphericity",
    "Wilks",
    "WishartEigenvalues",
]
