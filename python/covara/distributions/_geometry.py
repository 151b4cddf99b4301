"""What every elliptical law has: a center, a scale matrix, and its factor."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._errors import refuse_overflow, refusing_overflow
from .._immutable import cached_property
from .._inputs._arguments import (
    EPS,
    FloatArray,
    RealArray,
    at_index,
    epsilon_of,
    finite_array,
    first_index,
    real_number,
)
from .._inputs._frames import as_frame, own_index_names
from .._inputs._names import Names, checked_names, names_at, order_by_name
from .._inputs._parameters import (
    batch_shape,
    default_rtol,
    read_parameters,
    require_in_range,
    symmetric_copy,
)
from .._inputs._points import read_points
from ._factorize import excused, if_well_conditioned
from ._scale import Scale
from ._support import Inside, Support, require_inside, times
from ._whitening import whiten_by_law


class Geometry(Scale):
    """A stack of centers and of semidefinite matrices, each with its own batch axes."""

    def __init__(self, center: FloatArray, matrix: FloatArray, names: Names, rtol: float) -> None:
        self.matrix, self.names, self.rtol, shape = matrix, names, rtol, matrix.shape
        self.p, self.matrix_batch = shape[-1], shape[:-2]
        self._place(center)

    def _place(self, center: FloatArray) -> None:
        self.center, self.batch_shape = center, self.matrix_batch
        if center.ndim > 1:
            self.batch_shape = batch_shape(mean=center.shape[:-1], cov=self.matrix_batch)

    @staticmethod
    def read(
        center: ArrayLike | None,
        matrix: ArrayLike | None,
        arguments: tuple[str, str],
        names: Iterable[Hashable] | None = None,
        rtol: float | None = None,
        singular: bool = True,
    ) -> Geometry:
        """From a user's parameters, and the names of those two `arguments`."""
        name, rtol = arguments[1], None if rtol is None else real_number(rtol, "rtol")
        point, given, labels = read_parameters(center, arguments[0], matrix, name, names)
        if given is None:
            if point is None and labels is None:
                raise TypeError(f"give {arguments[0]} or {name}, to fix the number of variables")
            given = np.eye(len(labels or ()) if point is None else point.shape[-1])
        self = object.__new__(_Inverse if name == "precision" else Geometry)
        self.names, self.p, self.matrix_batch = labels, given.shape[-1], given.shape[:-2]
        try:
            (copy, factor, rank), self.singular, self.rtol = _core.laws.factorize(
                given, name, singular, rtol
            )
        except ValueError:
            if not singular:
                raise
            self.matrix, factored = excused(given, name, rtol)
            self._keep(factored)
            epsilon = epsilon_of(given) if (self.rank < self.p).any() else EPS
            self.rtol = default_rtol(self.p, epsilon) if rtol is None else rtol
        else:
            self.rank = rank[()]
            if name == "precision":
                self.precision, self.inverse_factor = copy, factor
            else:
                self.matrix, self.factor = copy, factor
        if given.itemsize < 8:
            self.input_rtol = default_rtol(self.p, epsilon_of(given))
        self.center = np.zeros(self.p) if point is None else point
        self.batch_shape = self.matrix_batch
        if self.center.ndim > 1:
            shapes = {arguments[0]: self.center.shape[:-1], name: self.matrix_batch}
            self.batch_shape = batch_shape(**shapes)
        return self

    @staticmethod
    def read_factor(
        center: ArrayLike | None, factor: ArrayLike, names: Iterable[Hashable] | None
    ) -> Geometry:
        """From a user's mean and lower triangular factor."""
        point, matrix, labels = read_parameters(center, "mean", factor, "cholesky", names)
        assert matrix is not None
        lower, p = lower_triangular(matrix, "cholesky"), matrix.shape[-1]
        point = np.zeros(p) if point is None else point
        batch_shape(mean=point.shape[:-1], cholesky=lower.shape[:-2])
        diagonal = lower.diagonal(0, -2, -1)
        # A column's sign does not matter to the law.
        lower = np.ascontiguousarray(lower * np.copysign(1.0, diagonal)[..., None, :])
        with np.errstate(over="ignore"):
            require_in_range("the covariance", np.vecdot(lower, lower))
        factored = _Factored(point, lower, labels, default_rtol(p, EPS))
        if diagonal.all():
            return factored
        singular = Geometry(point, factored.matrix, labels, factored.rtol)
        singular.root, singular.noise = lower, np.zeros(p)
        return singular

    def from_factor(
        self, center: FloatArray, factor: FloatArray, names: Names, term: Geometry | None
    ) -> Geometry:
        """One of full rank that was computed from this geometry, and perhaps from a `term`."""
        parts = (self, term or self)
        rtol = max(part._rtol_for(factor.shape[-1]) for part in parts)
        factored = _Factored(center, factor, names, rtol)
        factored.input_rtol = max(part.input_rtol for part in parts)
        return factored

    def _derived(self, center: FloatArray, matrix: FloatArray, names: Names) -> Geometry:
        """Another geometry, whose tolerance follows its size unless this one's was raised."""
        derived = Geometry(center, matrix, names, self._rtol_for(matrix.shape[-1]))
        derived.input_rtol = self.input_rtol
        return derived

    def _rtol_for(self, p: int) -> float:
        return default_rtol(p, EPS) if self.rtol == default_rtol(self.p, EPS) else self.rtol

    @cached_property
    def _transposed_factor(self) -> FloatArray:
        """A lower triangular M with Mᵀ M = `matrix`."""
        return _core.laws.transposed_factor(self.matrix, 0.0)[0]

    def variances_along(self, u: RealArray) -> FloatArray:
        """uᵀ Σ u. Points that are not finite are refused."""
        if self.singular or not self.prefers_matrix:
            images = times(self.columns.mT, read_points(u, self.p, self.names, "u"))
            return np.vecdot(images, images)  # type: ignore[no-any-return]
        squares, finite = _core.laws.whiten(self.origin, self._transposed_factor, True, u, True)
        return squares[()] if finite else refuse_values(u, self.names, "u")

    def locate(self, points: RealArray, squared: bool) -> tuple[FloatArray, Inside]:
        """The whitened points or their squared lengths, and which points lie on the support."""
        if self.singular:
            return self._support.locate(
                self.center, read_points(points, self.p, self.names), squared
            )
        inverse = self.inverse_factor
        factor = self.factor if inverse is None else inverse
        whiten = whiten_by_law if self.matrix_batch else _core.laws.whiten
        result, finite = whiten(self.center, factor, inverse is not None, points, squared)
        if not finite:
            read_points(points, self.p, self.names)
            if squared:
                result[np.isnan(result)] = np.inf
        return result, True

    def contains(self, points: RealArray) -> Inside:
        """Which of these finite points lie on the support. It is just True for a regular law."""
        return not self.singular or self._support.contains(self.center, points)

    def distances(self, points: RealArray) -> FloatArray:
        """Squared Mahalanobis distances, infinite off the support: a new array, or a scalar."""
        distances, inside = self.locate(points, True)
        return (distances if inside is True else np.where(inside, distances, np.inf))[()]

    def spread_of(self, root: FloatArray) -> FloatArray:
        """tr(Σ⁺ R Rᵀ) for square R; infinite if their columns leave the support's directions."""
        axes = len(self.matrix_batch)
        if self.slack is not None:
            axes = max(axes, self.slack.ndim - 1)
        if root.ndim < axes + 2:
            root = root[(None,) * (axes + 2 - root.ndim)]
        columns = root.T if root.ndim == 2 else root.transpose(-1, *range(root.ndim - 1))
        return np.add.reduce(self.centered.distances(columns))  # type: ignore[no-any-return]

    @cached_property
    def centered(self) -> Geometry:
        """The same matrices around zero."""
        return self.moved(self.origin)

    def moved(self, center: FloatArray) -> Geometry:
        """The same matrices, and all that is known about them, around another center."""
        moved = object.__new__(type(self))
        vars(moved).update(vars(self))
        moved._place(center)
        return moved

    def marginal(self, chosen: list[int]) -> Geometry:
        """Of the variables at these positions."""
        matrix = _core.data.submatrices(self.matrix, chosen)
        part = self._derived(self.center.take(chosen, -1), matrix, names_at(self.names, chosen))
        if not self.prefers_matrix:
            part.root, part.noise = self.columns.take(chosen, -2), self._row_errors.take(chosen, -1)
        elif not self.singular:
            part.singular = False
        if self.singular and self.slack is not None:
            part.slack = self.slack.take(chosen, -1)
        return part

    def in_order_of(self, other: Geometry) -> Geometry:
        """With the variables matched by name to those of another law."""
        order = self.names and order_by_name(self.names, other.names, "the other law")
        if self.p != other.p:
            raise ValueError(f"one law has {other.p} variables, but the other has {self.p}")
        return self.marginal(order) if order else self

    def transform(self, b: RealArray, shift: RealArray | None, names: Names) -> Geometry:
        """Of B X + shift."""
        matrix, root, noise = _core.laws.image_of_scale(b, self.columns, self._row_errors)
        own = self.slack if self.singular and self.slack is not None else self.origin
        shift = np.zeros(b.shape[-2]) if shift is None else shift
        center, slack = _core.laws.image_of_center(b, (self.center, own, shift, noise))
        image = self._derived(center, matrix, names)
        image.slack = slack
        if self.singular and self.prefers_matrix:
            # Unless the terms cancel, the product with the matrix is as exact as the matrix.
            weights = b.astype(float)
            if not (image.deviations**2 < 1e-2 * times(weights**2, self.deviations**2)).any():
                image.matrix = symmetric_copy(weights @ self.matrix @ weights.mT)
                return image
        image.root, image.noise = root, noise
        return image

    @refusing_overflow
    def plus(self, other: Geometry) -> Geometry:
        """Of the sum of independent vectors."""
        center, matrix = self.center + other.center, self.matrix + other.matrix
        total = Geometry(center, matrix, self.names or other.names, max(self.rtol, other.rtol))
        total.input_rtol = max(self.input_rtol, other.input_rtol)
        terms = (self, other)
        if all(term.prefers_matrix and not term.singular for term in terms):
            total.singular = False
            return total
        rounding = 4 * EPS * np.abs(self.center) + 4 * EPS * np.abs(other.center)
        total.slack = sum((term.slack for term in terms if term.slack is not None), rounding)
        if any(term.prefers_matrix and term.singular for term in terms):
            return total
        parts = (self.columns, other.columns)
        shapes = [total.matrix_batch + part.shape[-2:] for part in parts]
        total.root = np.concatenate(list(map(np.broadcast_to, parts, shapes)), axis=-1)
        # One term of full rank gives the sum full rank, whatever the errors of the other.
        deficient = np.maximum(self.rank, other.rank) < self.p
        total.noise = np.hypot(self._row_errors, other._row_errors) * deficient[..., None]
        return total

    def scaled(self, factors: FloatArray) -> Geometry:
        """With each matrix multiplied by a positive number."""
        scaled = object.__new__(_Scaled)
        scaled.matrix_batch = batch_shape(law=self.matrix_batch, factors=factors.shape)
        scaled.names, scaled.p, scaled.rtol = self.names, self.p, self.rtol
        scaled.singular, scaled.prefers_matrix = self.singular, self.prefers_matrix
        scaled.slack = self.slack
        scaled.base, scaled.factors = self, factors
        scaled._place(self.center)
        return scaled

    def others(self, given: list[int]) -> list[int]:
        """The positions that are not `given`."""
        return sorted(set(range(self.p)).difference(given))

    def regress(self, given: list[int], values: RealArray) -> tuple[FloatArray, Geometry]:
        """The others' coefficients on the variables given, and their geometry at these values."""
        coefficients, residual = self.residual(given)
        center, finite = _core.laws.conditional_center(self.center, coefficients, values, given)
        if not finite:
            refuse_values(values, names_at(self.names, given), "values")
        residual._place(center)
        return coefficients, residual

    def residual(self, given: list[int]) -> tuple[FloatArray, Geometry]:
        """As `regress`, but around zero, which needs no values."""
        if self.prefers_matrix and not self.singular:
            coefficients, matrix = _core.linalg.regression(self.matrix, given, (False, 0.0))
            return coefficients, self._regular(self.origin[len(given) :], matrix, given)
        if not given:
            return np.zeros((*self.matrix_batch, self.p, 0)), self.moved(self.origin)
        rest, k = self.others(given), len(given)
        center, names = self.origin[k:], names_at(self.names, rest)
        if self.prefers_matrix:
            options = (False, self._rtol_for(k + 1))
            coefficients, matrix = _core.linalg.regression(self.matrix, given, options)
            residual = self._derived(center, matrix, names)
            slopes = coefficients * self.deviations[..., None, given]
            residual.subtraction = self.deviations[..., rest], slopes
        else:
            order = given + rest
            rows, errors = self.columns.take(order, -2), self._row_errors.take(order, -1)
            rows, errors, rank = _core.laws.eliminate_root(rows, errors, k)
            width = int(rank.max(initial=0))
            root = rows[..., k:, :] * (np.arange(rows.shape[-1]) >= rank[..., None, None])
            support = Support(rows[..., :k, :width], self.deviations[..., given], self.rtol, None)
            coefficients = (rows[..., k:, :width] - root[..., :width]) @ support.whitener
            residual = self._derived(center, symmetric_copy(root @ root.mT), names)
            residual.root, residual.noise = root, errors[..., k:]
        # The center is off by the errors of its terms, and by any variance that was set to zero.
        errors = 4 * self._row_errors + 4 * self.p * EPS * np.abs(self.center)
        errors = errors if self.slack is None or not self.singular else errors + self.slack
        residual.slack = errors[..., rest] + times(np.abs(coefficients), errors[..., given])
        return coefficients, residual

    def _regular(self, center: FloatArray, residual: FloatArray, given: list[int]) -> Geometry:
        """From a Schur complement of this geometry, which is not singular."""
        names = self.names and names_at(self.names, self.others(given))
        regular = self._derived(center, residual, names)
        regular.singular = False
        return regular

    def condition(self, given: list[int], values: RealArray) -> Geometry:
        """Of the other variables. Values off the support are refused."""
        batch = batch_shape(law=self.batch_shape, values=values.shape[:-1])
        if self.singular:
            read_points(values, None, names_at(self.names, given), "values")
            require_inside(self.marginal(given).contains(values), "values")
        elif len(given) == 1 and self.p <= 4 and self.prefers_matrix and batch == self.matrix_batch:
            found, finite = _core.laws.condition_on_one(self.center, self.matrix, values, given[0])
            if finite:
                return self._regular(found[0], found[1], given)
        return self.regress(given, values)[1]


class _Inverse(Geometry):
    """Given by its `precision`, which draws and densities need not invert."""

    @cached_property
    def matrix(self) -> FloatArray:  # type: ignore[override]
        return _core.linalg.precision(self.precision, (False, 0.0), None)


class _Factored(Geometry):
    """Given by factors with positive diagonals, so that its rank is never in question."""

    singular = False

    def __init__(self, center: FloatArray, factor: FloatArray, names: Names, rtol: float) -> None:
        self.factor, self.names, self.rtol = factor, names, rtol
        self.p, self.matrix_batch = factor.shape[-1], factor.shape[:-2]
        self._place(center)

    @cached_property
    def rank(self) -> FloatArray:
        return np.full(self.matrix_batch, float(self.p))[()]

    @cached_property
    def matrix(self) -> FloatArray:  # type: ignore[override]
        return symmetric_copy(self.factor @ self.factor.mT)

    @cached_property
    def root(self) -> FloatArray | None:  # type: ignore[override]
        return None if if_well_conditioned(self.matrix, self.origin) else self.factor


class _Scaled(Geometry):
    """Multiples of another geometry's matrices, which take memory only once they are needed."""

    base: Geometry
    factors: FloatArray

    @cached_property
    def matrix(self) -> FloatArray:  # type: ignore[override]
        return self.base.matrix * self.factors[..., None, None]

    @cached_property
    def rank(self) -> FloatArray:
        return self.base.rank + np.zeros(self.factors.shape)

    @cached_property
    def factor(self) -> FloatArray:
        return np.ascontiguousarray(self.base.factor * np.sqrt(self.factors)[..., None, None])


def lower_triangular(factors: RealArray, argument: str) -> FloatArray:
    """A user's factors, which must be finite and have zeros above the diagonal."""
    lower = finite_array(factors, argument)
    if (upper := (lower != 0) & ~np.tri(lower.shape[-1], dtype=bool)).any():
        *index, row, column = first_index(upper)
        raise ValueError(
            f"{argument}{at_index(index)} is not lower triangular: entry ({row}, {column}) "
            "is not zero; transpose an upper factor, such as SciPy's default"
        )
    return lower


def refuse_values(values: RealArray, names: Names, argument: str) -> NoReturn:
    """Says why a kernel's result for these points is not finite."""
    read_points(values, None, names, argument)
    refuse_overflow()


def read_map(
    b: ArrayLike, source: Geometry, names: Iterable[Hashable] | None
) -> tuple[RealArray, Names]:
    """A matrix with a column for each variable, and its rows' `names`, by default its index."""
    matrix = read_points(b, source.p, source.names, "b")
    matrix = matrix if matrix.ndim > 1 else matrix[None]
    if matrix.shape[-2] == 0:
        raise ValueError("b must have at least one row")
    frame = as_frame(b, "b")
    width = source.p if frame is None else frame.n if frame.is_series else len(frame.names)
    if width != source.p:
        raise ValueError(f"b must have {source.p} columns, but has {width}")
    if names is None and frame is not None and not frame.is_series:
        names = own_index_names(frame)
    return matrix, None if names is None else checked_names(names, matrix.shape[-2])
