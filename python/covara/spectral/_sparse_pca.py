"""Principal components with few nonzero loadings."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, at_index, finite_array, first_index, refuse_first
from .._inputs._variables import Variables
from .._samples import Data, DataLike, NanPolicy
from ..distributions._gaussian import Gaussian
from ._axes import component_count, principal_axes
from ._components import Components, wanted_count
from ._input import read_or_population


class SparsePCA(Components):
    """Sparse components, in the order found. See `Components` for the other attributes.

    They need not be orthogonal, nor their scores uncorrelated. So `explained` counts only the
    variance that each adds to the earlier ones.

    Attributes
    ----------
    penalty : ndarray, shape (k,)
    """

    penalty: FloatArray

    def __init__(self, data: Data, penalty: FloatArray, standardize: bool, ddof: int) -> None:
        axes = principal_axes(data, component_count(data), standardize)
        self._describe(data, axes.centering, standardize, ddof)
        total = axes.total * self._factor
        # Fᵀ F is the covariance over its trace.
        factor = axes.vectors.mT * np.sqrt(axes.values / axes.total[..., None])[..., None]
        with np.errstate(over="ignore"):
            # From 2 on, a penalty leaves one variable in each component whatever its size.
            shares = np.minimum(penalty / total[..., None], 1e3)
        vectors = _core.components.sparse_components(factor, shares).mT
        if not (found := vectors.any(axis=-2)).all():
            *index, count = first_index(~found)
            raise ValueError(
                f"x{at_index(index)} has no variance left after {count} components; "
                f"lower k to {count}"
            )
        scores = factor @ vectors
        self._set(
            k=len(penalty),
            penalty=penalty,
            vectors=vectors,
            values=np.sum(scores**2, axis=-2) * total[..., None],
            explained=np.linalg.qr(scores).R.diagonal(0, -2, -1) ** 2,
            total_variance=total,
        )

    def _inverse_weights(self, k: int) -> FloatArray:
        return np.asarray(np.linalg.pinv(self.vectors[..., :k]), np.float64)


def sparse_pca(
    x: DataLike | Gaussian,
    k: int,
    penalty: ArrayLike,
    *,
    standardize: bool = False,
    ddof: int = 1,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> SparsePCA:
    """Components that trade variance for exact zeros among their loadings.

    Each is a stationary point of uᵀ Σ u - penalty ‖u‖₁ on the unit sphere, and is projected out
    of Σ before the next is sought. The problem is not convex, so a better point may exist.

    Parameters
    ----------
    x : data or Gaussian
    k : int
    penalty : float or array_like of shape (k,)
        In units of variance. At 0 this is `pca`.
    standardize, ddof, columns, nan_policy
        As in `pca`.

    Returns
    -------
    SparsePCA

    See Also
    --------
    pca : Components without a penalty.

    Examples
    --------
    >>> from covara import Gaussian
    >>> law = Gaussian(cov=[[5, 4, 0.1], [4, 5, 0.1], [0.1, 0.1, 1]])
    >>> sparse_pca(law, 2, penalty=0.5).vectors.round(3)
    array([[0.707, 0.   ],
           [0.707, 0.   ],
           [0.   , 1.   ]])
    """
    data, given = read_or_population(x, nan_policy, columns), finite_array(penalty, "penalty")
    count = wanted_count(k, data)
    if given.shape not in ((), (count,)):
        raise ValueError(f"penalty must be one number or k = {count}, but has shape {given.shape}")
    refuse_first(given < 0, "penalty must not be negative, but is", given)
    return SparsePCA(data, np.full(count, given), bool(standardize), ddof)
