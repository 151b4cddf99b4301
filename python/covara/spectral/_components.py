"""What dense and sparse principal components share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray, integer
from .._inputs._frames import with_index_of
from .._inputs._names import Named
from .._inputs._parameters import describe, require_in_range
from .._inputs._points import read_points
from .._inputs._types import DataFrame
from .._samples import Data
from ._axes import Centering, component_count
from ._input import sample_size
from ._projection import centered_scores, mapped, require_pairing


class Components(Named):
    """Directions in the space of the variables, and the variance along them.

    Attributes
    ----------
    values : ndarray, shape (..., k)
        The variance of each component's scores.
    vectors : ndarray, shape (..., p, k)
        Unit vectors, as columns.
    explained : ndarray, shape (..., k)
        Each component's share of the total variance.
    total_variance : float or ndarray
    scale : ndarray of shape (..., p), or None
        The standard deviations that the variables were divided by, if they were standardized.
    n : int or None
        The number of rows. A Gaussian law has none.
    p, k, omitted : int
    names : tuple or None
    batch_shape : tuple of int
    """

    values: FloatArray
    vectors: FloatArray
    explained: FloatArray
    total_variance: FloatArray
    scale: FloatArray | None
    n: int | None
    p: int
    k: int
    omitted: int
    batch_shape: tuple[int, ...]
    _centering: Centering
    #: `values` over the eigenvalues of the unbiased covariance. It is 1 unless `ddof` is changed.
    _factor: float

    def _describe(self, data: Data, centering: Centering, standardize: bool, ddof: int) -> None:
        n = sample_size(data)
        factor = 1.0 if n is None else (n - 1) / (n - integer(ddof, "ddof", maximum=n - 1))
        self._set(
            n=n,
            p=data.p,
            omitted=data.omitted,
            names=data.names,
            batch_shape=data.batch_shape,
            scale=np.sqrt(centering.variances * factor) if standardize else None,
            _centering=centering,
            _factor=1.0 if standardize else factor,
        )

    @property
    def mean(self) -> FloatArray:
        """The variables' means, of shape ``(..., p)``."""
        return read_only(self._centering.known_mean())

    def scores(self, x: ArrayLike) -> FloatArray:
        """The coordinates of points of shape ``(..., p)`` on the components: ``(..., k)``.

        A frame's columns are matched by name. The batch axes of `x` broadcast against a stack's,
        so each sample's own rows go in as ``np.moveaxis(x, -2, 0)``.
        """
        return centered_scores(x, "x", self.names, (self.n, self._centering), self._score_weights)

    def scores_frame(self, x: ArrayLike) -> DataFrame:
        """`scores` as a pandas frame with the columns PC1, PC2, ..., and the index of `x`."""
        return with_index_of(x, self.scores(x), list(self._table()))

    @cached_property
    def _score_weights(self) -> FloatArray:
        return self.vectors if self.scale is None else self.vectors / self.scale[..., None]

    def reconstruct(self, scores: ArrayLike) -> FloatArray:
        """The points in the components' span that have these scores, in the data's units.

        `scores` may cover only the first few components.
        """
        given = read_points(scores, None, None, "scores")
        if given.shape[-1] > self.k:
            raise ValueError(
                f"scores must have at most k = {self.k} columns, but has shape {given.shape}"
            )
        require_pairing(self.batch_shape, given, "scores")
        weights = self._inverse_weights(given.shape[-1])
        if self.scale is not None:
            weights = weights * self.scale[..., None, :]
        points, finite = mapped(given, weights, (None, None, self.mean))
        if not finite:
            require_in_range("a point", points)
        return points

    def _inverse_weights(self, k: int) -> FloatArray:
        """The matrix that takes the first `k` scores back to deviations."""
        return self.vectors[..., :k].mT

    def _table(self) -> dict[str, FloatArray]:
        return {f"PC{j + 1}": self.vectors[..., j] for j in range(self.k)}

    def __repr__(self) -> str:
        fields = [f"n={self.n}"] * (self.n is not None)
        fields += [describe(self.p, self.names, self.batch_shape), f"k={self.k}"]
        fields += ["standardized"] * (self.scale is not None)
        fields += [f"omitted={self.omitted}"] * bool(self.omitted)
        if not self.batch_shape:
            fields.append(f"explained={first_few(self.explained)}")
        return f"{type(self).__name__}({', '.join(fields)})"


def first_few(numbers: FloatArray) -> str:
    """The first few numbers, to three digits."""
    return f"[{', '.join([f'{x:.3g}' for x in numbers[:6]] + ['...'] * (len(numbers) > 6))}]"


def wanted_count(k: int | None, data: Data) -> int:
    """`k` as a number of components that the data has. None stands for all."""
    most = component_count(data)
    count = most if k is None else integer(k, "k", minimum=1)
    if count > most:
        reason = f"has {data.p} variables" if most == data.p else f"has {data.n} rows"
        raise ValueError(f"k must be at most {most}, since x {reason}, but is {count}")
    return count
