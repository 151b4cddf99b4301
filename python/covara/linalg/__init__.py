"""Linear algebra for symmetric matrices of shape ``(..., p, p)``.

Batch axes come first and broadcast. Any real dtype and memory layout is read in place, and
results are float64. Symmetry, definiteness and rank are judged on the correlation scale, so
the variables' units do not matter. The functions share these keywords.

on_error : {"raise", "nan"}
    Whether a bad matrix raises an error that names its index, or only gets NaN for its results.
rtol : float, optional
    A matrix is singular when some variable keeps at most this share of its variance given the
    others. The default is about 32·√p·eps for float64 input, and 4·√p·eps for float32.
out : ndarray, optional
    A float64 array of the result's shape, which is filled and returned. It may be the input.
"""

from ._blocks import (
    BlockPrecision,
    Regression,
    block_precision,
    precision,
    regression,
    schur_complement,
)
from ._congruence import congruence
from ._eigen import Eigendecomposition, eigh, eigvalsh, low_rank, pinv, power, projector
from ._factors import cholesky, cholesky_update, is_psd, logdet, precision_update, rank
from ._geometry import distance, exp, geometric_mean, log
from ._scaling import correlation, nearest_correlation, partial_correlation
from ._solve import solve, solve_matrix, squared_mahalanobis

__all__ = [
    "BlockPrecision",
    "Eigendecomposition",
    "Regression",
    "block_precision",
    "cholesky",
    "cholesky_update",
    "congruence",
    "correlation",
    "distance",
    "eigh",
    "eigvalsh",
    "exp",
    "geometric_mean",
    "is_psd",
    "log",
    "logdet",
    "low_rank",
    "nearest_correlation",
    "partial_correlation",
    "pinv",
    "power",
    "precision",
    "precision_update",
    "projector",
    "rank",
    "regression",
    "schur_complement",
    "solve",
    "solve_matrix",
    "squared_mahalanobis",
]
