"""What every elliptical law has: a centre, a scale matrix, and the subspace that they span."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, linalg
from .._arguments import FloatArray, RealArray, at_index, epsilon_of, first_index
from .._data import Names, checked_names, names_at, order_by_name, read_points
from .._data._frames import as_frame, is_series
from .._data._parameters import (
    batch_shape,
    default_rtol,
    read_parameters,
    require_in_range,
    symmetric_copy,
)
from .._data._points import index_names
from .._immutable import Immutable, cached_property, read_only
from ..linalg._options import settings

_EPS = 2.0**-52
_THIN = 1e-4


class Geometry(Immutable):
    """A stack of centres and of semidefinite matrices, each with its own batch axes.

    The matrices are factorised once, when first needed. Singular ones pass their factor on, since
    a matrix computed from them holds noise that only they can tell from signal.
    """

    center: FloatArray
    #: Symmetric within the accepted asymmetry.
    raw: FloatArray
    names: Names
    p: int
    rtol: float
    batch_shape: tuple[int, ...]
    #: How far each coordinate of the support may be off, through rounding in what it came from.
    slack: FloatArray | float

    def __init__(
        self,
        center: FloatArray,
        raw: FloatArray,
        names: Names,
        rtol: float,
        *,
        root: FloatArray | None = None,
        slack: FloatArray | float = 0.0,
    ) -> None:
        batch = batch_shape(mean=center.shape[:-1], cov=raw.shape[:-2])
        self._set(center=center, raw=raw, names=names, p=raw.shape[-1], rtol=rtol)
        self._set(batch_shape=batch, slack=slack, _root=root)

    @classmethod
    def read(
        cls,
        center: tuple[Any, str],
        matrix: tuple[Any, str],
        names: Iterable[Hashable] | None,
        rtol: float | None,
        *,
        singular: bool = True,
    ) -> Geometry:
        """From a user's parameters, each with its argument's name. A precision is inverted."""
        loc, given, labels = read_parameters(*center, *matrix, names)
        if given is None:
            if loc is None and labels is None:
                raise TypeError(f"give {center[1]} or {matrix[1]}, to fix the number of variables")
            given = np.eye(len(labels or ()) if loc is None else loc.shape[-1])
        p, argument = given.shape[-1], matrix[1]
        options = settings("raise", rtol)
        if argument == "precision":
            _core.linalg.factor_and_rank(given, argument, False, options)
            raw = given = linalg.precision(given, rtol=rtol)
        else:
            raw = np.array(given, np.float64, order="C")
        factored = _core.linalg.factor_and_rank(given, argument, singular, options)
        loc = np.zeros(p) if loc is None else loc
        batch_shape(**{center[1]: loc.shape[:-1], argument: raw.shape[:-2]})
        own = default_rtol(p, epsilon_of(given)) if options[1] is None else options[1]
        geometry = cls(loc, raw, labels, own)
        geometry._set(_factored=factored)
        return geometry

    @cached_property
    def _factored(self) -> list[FloatArray]:
        root = vars(self)["_root"]
        matrix = self.raw if root is None else root @ root.mT
        return _core.linalg.factor_and_rank(matrix, "cov", True, (False, self.rtol))

    @property
    def factor(self) -> FloatArray:
        """Lower triangular, with its first `rank` columns nonzero."""
        return self._factored[0]

    @property
    def rank(self) -> FloatArray:
        return self._factored[1]

    @cached_property
    def singular(self) -> bool:
        """Whether any matrix of the stack is."""
        return bool((self.rank < self.p).any())

    @cached_property
    def matrix(self) -> FloatArray:
        """Exactly symmetric."""
        return read_only(symmetric_copy(self.raw))

    @cached_property
    def deviations(self) -> FloatArray:
        """The square roots of the diagonal."""
        return np.sqrt(np.diagonal(self.raw, axis1=-2, axis2=-1))

    @cached_property
    def logdet(self) -> FloatArray:
        """The sum of the logarithms of the positive eigenvalues."""
        triangle = self.factor
        if self.singular:
            # With the longest rows first, QR keeps the digits of variables in small units.
            order = np.argsort(-self.deviations, axis=-1)[..., None]
            triangle = np.asarray(np.linalg.qr(np.take_along_axis(self.columns, order, -2), "r"))
        roots = np.abs(np.diagonal(triangle, axis1=-2, axis2=-1))
        if self.singular:
            roots = np.where(np.arange(roots.shape[-1]) < self.rank[..., None], roots, 1.0)
        return 2 * np.log(roots).sum(axis=-1)  # type: ignore[no-any-return]

    @property
    def columns(self) -> FloatArray:
        """The factor without the columns that are zero throughout the stack."""
        return self.factor[..., : int(self.rank.max(initial=0))]

    @cached_property
    def _subspace(self) -> _Subspace:
        inverse = np.zeros(self.deviations.shape)
        np.divide(1, self.deviations, out=inverse, where=self.deviations > 0)
        left, values, right = np.linalg.svd(self.columns * inverse[..., None], full_matrices=False)
        kept = np.arange(values.shape[-1]) < self.rank[..., None]
        reciprocals = np.divide(1, values, out=np.zeros(values.shape), where=kept)
        return _Subspace(inverse, left * kept[..., None, :], reciprocals, right)

    def locate(self, points: RealArray, *, squared: bool) -> tuple[FloatArray, Any]:
        """The whitened points or their squared lengths, and which points lie on the support."""
        if self.singular:
            one_law = not self.batch_shape and np.ndim(self.slack) < 2
            sifts = squared and one_law and points.size > self.p * (500 + 2 * self.p)
            return self._sift(points) if sifts else self._project(points, squared)
        result, finite = self._whiten(points, squared)
        if not finite:
            read_points(points, self.p, self.names)
            if squared:
                result[np.isnan(result)] = np.inf
        return result, True

    def _whiten(self, points: RealArray, squared: bool) -> tuple[FloatArray, bool]:
        axes = len(self.batch_shape)
        outer = points.ndim - 1 - axes
        if self.factor.ndim == 2 or self.p < 8 or outer < 1 or len(points) < 128:
            return _core.laws.whiten(self.center, self.factor, points, squared)
        # The kernel is fastest on neighbours that share a factor, so each law takes all its points.
        before, after, spare = range(outer), range(axes, axes + outer), (None,) * outer
        center, factor = self.center[..., *spare, :], self.factor[..., *spare, :, :]
        moved = np.moveaxis(points, before, after)
        result, finite = _core.laws.whiten(center, factor, moved, squared)
        return np.ascontiguousarray(np.moveaxis(result, after, before)), finite

    def distances(self, points: RealArray) -> FloatArray:
        """Squared Mahalanobis distances in a new array; infinite off the support."""
        distances, inside = self.locate(points, squared=True)
        return distances if inside is True else np.where(inside, distances, np.inf)

    def _project(self, points: RealArray, squared: bool) -> tuple[FloatArray, NDArray[np.bool_]]:
        inverse, basis, reciprocals, rotation = self._subspace
        gaps = points - self.center
        coordinates = times(basis.mT, gaps * inverse)
        missed = np.abs(gaps - times(basis, coordinates) * self.deviations)
        rounding = 4 * epsilon_of(points)
        rounding = rounding * (np.abs(points, dtype=float) + np.abs(self.center)) + self.slack
        # A variance of up to rtol was dropped, and an error of that size tilts the support.
        tilt = self.rtol * np.abs(coordinates * reciprocals**2) + 4 * _EPS * np.abs(coordinates)
        shared = 4 * self.rtol**0.5 + tilt.sum(-1, keepdims=True)
        shared = shared + (rounding * inverse).max(-1, keepdims=True)
        inside = (missed <= shared * self.deviations + rounding).all(axis=-1)
        whitened = times(rotation.mT, coordinates * reciprocals)
        with np.errstate(over="ignore"):
            return np.vecdot(whitened, whitened) if squared else whitened, inside

    @cached_property
    def _thickened(self) -> list[FloatArray]:
        """Factors of two regular laws, which add deviations of 1 and of `_THIN` off the support."""
        along = self.columns * self._subspace.inverse_deviations[:, None]
        across = np.linalg.qr(self._subspace.basis, "complete")[0][:, along.shape[1] :]
        units = np.maximum(self.deviations, 1e-200)[:, None]
        roots = (np.hstack([along, width * across]) for width in (1, _THIN))
        return [np.ascontiguousarray(units * np.transpose(np.linalg.qr(r.T, "r"))) for r in roots]

    def _sift(self, points: RealArray) -> tuple[FloatArray, NDArray[np.bool_]]:
        """As `_project` with `squared`, which is left only the points that may be off the support.

        Distances under the two thickened laws tell the part along the support from that across.
        """
        distances, across = (
            _core.laws.whiten(self.center, factor, points, True)[0] for factor in self._thickened
        )
        with np.errstate(invalid="ignore"):
            across -= distances
            across *= _THIN**2 / (1 - _THIN**2)
            distances -= across
            np.abs(across, out=across)
            inside = across + _EPS * distances <= 16 * self.rtol
        if not inside.all():
            doubtful = ~inside
            distances[doubtful], inside[doubtful] = self._project(points[doubtful], True)
        return np.maximum(distances, 0, out=distances), inside

    def spread_of(self, root: FloatArray) -> FloatArray:
        """tr(Σ⁺ R Rᵀ) for matrices R; infinite if their columns leave the support's directions."""
        axes = max(root.ndim - 2, self.raw.ndim - 2, np.ndim(self.slack) - 1)
        columns = np.moveaxis(root[(None,) * (axes + 2 - root.ndim)], -1, 0)
        return self.moved(np.zeros(self.p)).distances(columns).sum(axis=0)  # type: ignore[no-any-return]

    def moved(self, center: FloatArray) -> Geometry:
        """The same matrices, and all that is known about them, around another centre."""
        moved = object.__new__(type(self))
        batch = batch_shape(mean=center.shape[:-1], cov=self.raw.shape[:-2])
        moved._set(**vars(self) | {"center": center, "batch_shape": batch})
        return moved

    def marginal(self, chosen: list[int]) -> Geometry:
        """Of the variables at these positions."""
        return Geometry(
            self.center[..., chosen],
            np.take(np.take(self.raw, chosen, -2), chosen, -1),
            names_at(self.names, chosen),
            self.rtol,
            root=self.columns[..., chosen, :] if self.singular else None,
            slack=self.slack[..., chosen] if isinstance(self.slack, np.ndarray) else 0.0,
        )

    def in_order_of(self, other: Geometry) -> Geometry:
        """With the variables matched by name to those of another law."""
        order = order_by_name(self.names, other.names, "the other law")
        if self.p != other.p:
            raise ValueError(f"one law has {other.p} variables, but the other has {self.p}")
        return self if order is None else self.marginal(order)

    def transform(self, b: FloatArray, center: FloatArray, names: Names) -> Geometry:
        """Of B X, around `center`."""
        with np.errstate(over="ignore", invalid="ignore"):
            root, terms = b @ self.columns, b * self.deviations[..., None, :]
            reach = np.sqrt(np.vecdot(terms, terms))
        require_in_range("the result", reach, center)
        if self.singular:
            root *= np.vecdot(root, root)[..., None] > self.rtol * reach[..., None] ** 2
        slack = times(np.abs(b), self.slack + 4 * self.p * _EPS * np.abs(self.center))
        lost = np.where(root.any(axis=-1), 4 * self.p * _EPS, 4 * self.rtol**0.5)
        rtol = self.rtol * max(b.shape[-2] / self.p, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = root @ root.mT
        require_in_range("the result", matrix)
        return Geometry(center, matrix, names, min(rtol, 0.5), slack=slack + lost * reach)

    def plus(self, other: Geometry) -> Geometry:
        """Of the sum of independent vectors."""
        root = None
        if self.singular or other.singular:
            batch = np.broadcast_shapes(self.rank.shape, other.rank.shape)
            parts = [
                np.broadcast_to(g.columns, batch + g.columns.shape[-2:]) for g in (self, other)
            ]
            root = np.concatenate(parts, axis=-1)
        with np.errstate(over="ignore"):
            center, raw = self.center + other.center, self.raw + other.raw
        require_in_range("the sum", center, raw)
        rounding = 4 * _EPS * np.abs(self.center) + 4 * _EPS * np.abs(other.center)
        return Geometry(
            center,
            raw,
            self.names or other.names,
            max(self.rtol, other.rtol),
            root=root,
            slack=self.slack + other.slack + rounding,
        )

    def scaled(self, factors: FloatArray) -> Geometry:
        """With each matrix multiplied by a positive number."""
        scaled = object.__new__(_Scaled)
        batch = batch_shape(law=self.batch_shape, factors=factors.shape)
        scaled._set(center=self.center, names=self.names, p=self.p, rtol=self.rtol)
        scaled._set(batch_shape=batch, slack=self.slack, _base=self, _factors=factors)
        return scaled

    def regress(self, given: list[int]) -> tuple[FloatArray, Geometry]:
        """The other variables' coefficients on those given, and their residuals around zero."""
        coefficients, residual = linalg.regression(self.raw, given, rtol=self.rtol)
        center, rest = np.zeros(self.p - len(given)), self._others(given)
        if not self.singular:
            return coefficients, self._regular(center, residual, rest)
        b = np.zeros((*residual.shape[:-1], self.p))
        b[..., given], b[..., rest] = -coefficients, np.eye(len(rest))
        return coefficients, self.transform(b, center, names_at(self.names, rest))

    def _others(self, given: list[int]) -> list[int]:
        return sorted(set(range(self.p)).difference(given))

    def _regular(self, center: FloatArray, residual: FloatArray, rest: list[int]) -> Geometry:
        """From an exactly symmetric Schur complement of this geometry, which is not singular."""
        regular = Geometry(center, residual, names_at(self.names, rest), self.rtol)
        regular._set(matrix=residual, singular=False)
        return regular

    def condition(self, given: list[int], values: RealArray) -> Geometry:
        """Of the other variables. Values off the support are refused."""
        if self.singular:
            require_inside(self.marginal(given).locate(values, squared=True)[1], "values")
        elif len(given) == 1 and self.p <= 4 and self._has_own_matrix_for(values):
            center, residual = _core.laws.condition_on_one(self.center, self.raw, values, given[0])
            return self._regular(center, residual, self._others(given))
        coefficients, residuals = self.regress(given)
        center = _core.laws.conditional_center(self.center, coefficients, values, given)
        return residuals.moved(center)

    def _has_own_matrix_for(self, values: RealArray) -> bool:
        return self.raw.shape[:-2] == batch_shape(law=self.batch_shape, values=values.shape[:-1])


class _Scaled(Geometry):
    """Multiples of another geometry's matrices, which take memory only once they are needed."""

    _base: Geometry
    _factors: FloatArray

    @cached_property
    def raw(self) -> FloatArray:  # type: ignore[override]
        return self._base.raw * self._factors[..., None, None]

    @property
    def rank(self) -> FloatArray:
        return np.asarray(self._base.rank + np.zeros(self._factors.shape))

    @cached_property
    def factor(self) -> FloatArray:
        return np.ascontiguousarray(self._base.factor * np.sqrt(self._factors)[..., None, None])


class _Subspace(NamedTuple):
    """The singular value decomposition of a factor whose rows were scaled to length 1."""

    inverse_deviations: FloatArray
    basis: FloatArray
    reciprocals: FloatArray
    rotation: FloatArray


def read_map(
    b: Any, source: Geometry, names: Iterable[Hashable] | None
) -> tuple[FloatArray, Names]:
    """A matrix with a column for each variable, and its rows' `names`, by default its index."""
    matrix = np.atleast_2d(np.asarray(read_points(b, source.p, source.names, "b"), np.float64))
    if matrix.shape[-2] == 0:
        raise ValueError("b must have at least one row")
    frame = as_frame(b, "b")
    if frame is not None and frame.shape[-1] != source.p:
        raise ValueError(f"b must have {source.p} columns, but has {frame.shape[-1]}")
    if names is None and frame is not None and not is_series(frame):
        names = index_names(frame, "b")
    return matrix, checked_names(names, matrix.shape[-2])


def times(matrices: FloatArray, vectors: RealArray) -> FloatArray:
    """Matrices times vectors, with batch axes broadcast."""
    if matrices.ndim == 2:
        return vectors @ matrices.T
    return np.vecdot(matrices, vectors[..., None, :])  # type: ignore[no-any-return]


def require_inside(inside: Any, argument: str) -> None:
    """Refuses the first point that is off the support."""
    if not np.all(inside):
        raise ValueError(
            f"{argument}{at_index(first_index(~inside))} is off the support of this singular law: "
            "it breaks a linear relation that the variables always satisfy"
        )
