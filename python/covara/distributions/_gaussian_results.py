"""What a Gaussian law's methods return."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg
from .._immutable import Immutable
from .._inputs._arguments import FloatArray
from .._inputs._names import Names, Tabular, to_frame
from .._inputs._parameters import batch_shape
from .._inputs._points import read_points
from .._inputs._random import Request, Rng, Size, request, spawn_seeds
from .._inputs._types import DataFrame
from .._samples import Moments
from ._geometry import Geometry, refuse_values


class KarhunenLoeve(NamedTuple):
    """X = mean + Σ √`values`[j] Z_j `vectors`[:, j], with one term for each dimension of X."""

    values: FloatArray
    vectors: FloatArray


class Ellipsoid(NamedTuple):
    """The points whose squared Mahalanobis distance is at most `squared_radius`."""

    center: FloatArray
    #: The directions of the axes, in columns, longest first.
    axes: FloatArray
    half_axes: FloatArray
    squared_radius: FloatArray


class Concentration(NamedTuple):
    """The chance that the squared distance over the rank is further than eps from 1."""

    exact: FloatArray
    bound: FloatArray


class GaussianRegression(linalg.Regression, Immutable, Tabular):
    """The best predictor of some variables from others. It unpacks as `linalg.Regression` does.

    Attributes
    ----------
    coefficients : ndarray, shape (..., target, given)
    residual_cov : ndarray, shape (..., target, target)
    intercept : ndarray, shape (..., target)
    names, given_names : tuple or None
    """

    intercept: FloatArray
    names: Names
    given_names: Names
    #: The center of all the variables, and the positions of those given.
    _center_and_given: tuple[FloatArray, list[int]]

    def predict(self, x: ArrayLike) -> FloatArray:
        """The targets' mean at points `x` of the given variables, of shape ``(..., given)``."""
        center, given = self._center_and_given
        points = read_points(x, len(given), self.given_names, finite=False)
        batch_shape(law=self.intercept.shape[:-1], x=points.shape[:-1])
        means, finite = _core.laws.conditional_center(center, self.coefficients, points, given)
        return means if finite else refuse_values(points, self.given_names, "x")

    def to_frame(self) -> DataFrame:
        """The intercepts and coefficients as a pandas frame, with one row per target."""
        table = np.concatenate([self.intercept[..., None], self.coefficients], axis=-1)
        given = self.given_names or range(self.coefficients.shape[-1])
        return to_frame(table, self.names, ["intercept", *given])

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, intercept={self.intercept!r})"


class SampleMoments(Immutable):
    """A source of the `Moments` of `n` Gaussian rows, drawn without the rows."""

    n: int
    _geometry: Geometry
    #: The factors of the mean's covariance and of the Wishart law's scale, and its df.
    _parts: tuple[FloatArray, FloatArray, FloatArray]

    def __init__(self, geometry: Geometry, n: int) -> None:
        factors = geometry.factor / math.sqrt(n), geometry.factor / math.sqrt(max(n - 1, 1))
        df = np.full(geometry.batch_shape, float(n - 1))
        self._set(n=n, _geometry=geometry, _parts=(*factors, df))

    def rvs(self, size: Size = None, *, rng: Rng = None, start: int = 0) -> Moments:
        """A stack of moments with batch shape ``size + batch_shape``."""
        geometry, (of_mean, of_cov, df) = self._geometry, self._parts
        wanted = request(size, rng, start, (*geometry.batch_shape, geometry.p, geometry.p))
        seeds = spawn_seeds(wanted.seed, 2)
        means = Request(wanted.shape[:-1], seeds[0], wanted.start)
        mean = _core.laws.sample(geometry.center, of_mean, False, None, None, means, None)
        if self.n == 1:
            cov = np.zeros(wanted.shape)
        else:
            covs = wanted._replace(seed=seeds[1])
            cov = _core.wishart.sample(df, of_cov, False, False, covs, None)
        return Moments._of(self.n, mean, cov, geometry.names)

    def __repr__(self) -> str:
        return f"SampleMoments(n={self.n}, p={self._geometry.p})"
