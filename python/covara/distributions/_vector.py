"""What the laws of random vectors share."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._errors import refusing_overflow
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, RealArray, first_index, integer
from .._inputs._names import Named, Names, names_at, order_by_name
from .._inputs._parameters import batch_shape, describe
from .._inputs._points import mapping_values, point_names, read_points
from .._inputs._random import Request, Rng, Size, request
from .._inputs._variables import Variables, positions
from .._samples import DataLike, Moments, NanPolicy, read
from ._geometry import Geometry, read_map
from ._support import allowing_infinity, require_inside

LOG_TWO_PI = math.log(2 * math.pi)
_NUMBERS_AT_ONCE = 1 << 16


class VectorLaw(Named):
    """An elliptical law, or a stack of them.

    Attributes
    ----------
    p : int
    names : tuple or None
    batch_shape : tuple of int
    n, omitted : int
        For a fitted law, the rows that were used and those that were dropped.
    """

    n: int | None = None
    omitted: int = 0
    p: int
    batch_shape: tuple[int, ...]
    _geometry: Geometry
    #: The attributes that, with the geometry, make the law.
    _PARAMETERS: ClassVar[tuple[str, ...]] = ()

    # NumPy then leaves `array + law` to the law.
    __array_ufunc__ = None
    # And pandas leaves `series + law`, if this is above a frame's 4000.
    __pandas_priority__ = 5000

    def _place(self, geometry: Geometry, **parameters: object) -> Self:
        batch = geometry.batch_shape
        for name, value in parameters.items():
            if isinstance(value, np.ndarray):
                batch = batch_shape(**{name.strip("_"): value.shape, "loc and scale": batch})
        return self._set(
            _geometry=geometry, batch_shape=batch, p=geometry.p, names=geometry.names, **parameters
        )

    def _like(self, geometry: Geometry, **changes: object) -> Self:
        for name in self._PARAMETERS:
            changes.setdefault(name, getattr(self, name))
        return object.__new__(type(self))._place(geometry, **changes)

    def _stacked(self, values: ArrayLike, *item: int) -> RealArray:
        """`values` with the law's batch axes, read-only; a scalar where there are no axes."""
        shape, array = self.batch_shape + item, np.asarray(values)
        if array.shape != shape:
            return np.broadcast_to(array, shape)
        return read_only(array)[()]

    @cached_property
    def rank(self) -> int | NDArray[np.intp]:
        """The dimension of the support."""
        rank = self._stacked(self._geometry.rank.astype(np.intp))
        return rank if self.batch_shape else int(rank)

    @property
    def cov(self) -> FloatArray:
        """The covariance, of shape ``(..., p, p)``."""
        raise NotImplementedError

    @property
    def var(self) -> FloatArray:
        """The variances, of shape ``(..., p)``."""
        return self.cov.diagonal(0, -2, -1)

    def _table(self) -> FloatArray:
        return self.cov

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0, out: FloatArray | None = None
    ) -> FloatArray:
        """Random vectors, of shape ``size + batch_shape + (p,)``.

        Parameters
        ----------
        size : int or tuple of int, optional
        rng : int, SeedSequence or Generator, optional
        start : int
            The number of the first draw. A draw depends only on the seed, the parameters and its
            number, so shards of one run can be drawn anywhere.
        out : ndarray, optional
            A float64 array of the result's shape, which is filled and returned.
        """
        return self._draw(request(size, rng, start, (*self.batch_shape, self.p), out), None, out)

    def _draw(self, wanted: Request, rows: int | None, out: FloatArray | None) -> FloatArray:
        """With `rows`, each law is repeated that often along a last batch axis."""
        geometry, each = self._geometry, self.batch_shape
        center, factor = geometry.center, geometry.inverse_factor
        # For a stack, products with the factors are faster than solving with their inverses.
        if factor is None or geometry.matrix_batch:
            factor = geometry.factor
        inverted = factor is geometry.inverse_factor
        if rows is not None:
            each, factor = (*each, rows), factor[..., None, :, :]
            center = np.broadcast_to(center[..., None, :], (*each, self.p))
        parameter, radii = self._radial(wanted, each)
        if rows is not None and parameter is not None:
            parameter = parameter[..., None]
        return _core.laws.sample(center, factor, inverted, parameter, radii, wanted, out)

    def _radial(
        self, wanted: Request, each: tuple[int, ...]
    ) -> tuple[FloatArray | None, FloatArray | None]:
        """The mixing variable's parameter for each law, and its drawn root for each vector."""
        return None, None

    def samples(self, n: int) -> Samples:
        """A source of data matrices of `n` independent rows, for `covara.simulate`."""
        return Samples(self, integer(n, "n", minimum=1))

    def _batch_with(self, points: RealArray) -> tuple[int, ...]:
        """The batch shape of a result at these points."""
        return batch_shape(**{"the law": self.batch_shape, "x": points.shape[:-1]})

    def _points(self, x: ArrayLike) -> RealArray:
        """A user's points, which the geometry will check for finiteness."""
        points = read_points(x, self.p, self.names, finite=False)
        if not self.batch_shape:
            return points
        batch = self._batch_with(points)
        if self.batch_shape == self._geometry.batch_shape:
            return points
        return np.broadcast_to(points, (*batch, self.p))

    def _log_generator(self, distances: FloatArray) -> FloatArray:
        """The log density for an identity scale, at these squared distances. May overwrite them."""
        raise NotImplementedError

    def _logpdf(self, points: RealArray) -> FloatArray:
        values = self._log_generator(self._geometry.distances(points))
        values -= self._geometry.logdet / 2
        return values

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The log density at points of shape ``(..., p)``.

        A singular law has its density on its support, and -inf elsewhere. It is -inf at an
        infinite point too, and NaN is refused.
        """
        return allowing_infinity(self._logpdf, self._points(x), -np.inf)

    def pdf(self, x: ArrayLike) -> FloatArray:
        """The density at points of shape ``(..., p)``."""
        return np.exp(self.logpdf(x))

    def loglik(
        self, x: DataLike, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
    ) -> FloatArray:
        """The log-likelihood of data of shape ``(..., n, p)``: the sum over its rows."""
        rows = read(x, "x", nan_policy, columns).aligned(self.names, self.p).rows
        if not self.batch_shape:
            return np.add.reduce(self._logpdf(rows), -1)  # type: ignore[no-any-return]
        axes = len(batch_shape(law=self.batch_shape, x=rows.shape[:-2]))
        points = rows[(None,) * (axes + 2 - rows.ndim)].transpose(-2, *range(axes), -1)
        return np.add.reduce(self._logpdf(points))  # type: ignore[no-any-return]

    def squared_mahalanobis(self, x: ArrayLike) -> FloatArray:
        """(x - center)ᵀ Σ⁺ (x - center), with Σ the scale. It is infinite off the support."""
        return allowing_infinity(self._geometry.distances, self._points(x), np.inf)

    def whiten(self, x: ArrayLike) -> FloatArray:
        """Coordinates in which the scale is the identity, of shape ``(..., rank)``.

        They are L⁻¹ (x - center), with L the Cholesky factor. A point off the support is refused.
        In a stack whose ranks differ, the lower ones are padded with zeros.
        """
        whitened, inside = self._geometry.locate(self._points(x), False)
        require_inside(inside, "x")
        return whitened

    def contains(self, x: ArrayLike) -> NDArray[np.bool_]:
        """Whether points lie on the support, up to rounding. For a regular law all do."""
        points = read_points(x, self.p, self.names)
        return np.full(self._batch_with(points), self._geometry.contains(points))[()]

    def _positions(self, selection: Variables, argument: str, *, empty: bool = False) -> list[int]:
        chosen = positions(selection, self.p, argument, self.names)
        if not (chosen or empty):
            raise ValueError(f"{argument} must choose at least one variable")
        return chosen

    def marginal(self, keep: Variables) -> Self:
        """The law of the chosen variables, by position or name, in the order given."""
        return self._like(self._geometry.marginal(self._positions(keep, "keep")))

    def transform(
        self,
        b: ArrayLike,
        shift: ArrayLike | None = None,
        *,
        names: Iterable[Hashable] | None = None,
    ) -> Self:
        """The law of B X + shift.

        Parameters
        ----------
        b : array_like, shape (..., k, p) or (p,)
            A frame's columns are matched by name, and its index names the result.
        shift : array_like, shape (..., k), optional
        names : sequence, optional
        """
        matrix, labels = read_map(b, self._geometry, names)
        offset, moves = None, ()
        if shift is not None:
            offset = read_points(shift, matrix.shape[-2], labels, "shift", scalar=True)
            moves = offset.shape[:-1]
        batch_shape(law=self.batch_shape, b=matrix.shape[:-2], shift=moves)
        return self._transformed(matrix, offset, labels)

    def _transformed(self, b: RealArray, shift: RealArray | None, names: Names) -> Self:
        return self._like(self._geometry.transform(b, shift, names))

    def condition(self, given: Any, values: ArrayLike | None = None) -> Any:
        """The law of the other variables, in their order, when those `given` take these values.

        Parameters
        ----------
        given : positions or names; or a dict, a pandas series or a frame that has the values too
        values : array_like, shape (..., len(given))
            Batch axes give a stack of laws. Values off the support are refused.

        Returns
        -------
        law
            Of the same family. A `ScaleMixture` over an inverse gamma law gives a `StudentT`.

        See Also
        --------
        marginal : The law of some variables, whatever the others are.
        covara.linalg.schur_complement : The conditional covariance alone.
        """
        if values is None and isinstance(given, Mapping):
            values = mapping_values(given, given, "given")
            given = positions(list(given), self.p, "given", self.names, names_first=True)
        elif values is None:
            labels, values = point_names(given, "given", self.names), given
            if labels is None:
                raise TypeError("condition takes the variables and their values, or one dict")
            # A frame's labels are names even if they are integers.
            given = order_by_name(self.names, labels, "the law", extra=True) or (
                range(self.p) if labels == self.names else labels
            )
        elif isinstance(given, (set, frozenset)) and len(given) > 1:
            raise TypeError("given is a set, which has no order to match values by; use a list")
        chosen = self._positions(given, "given", empty=True)
        if len(chosen) == self.p:
            raise ValueError("given must leave at least one variable")
        labels = names_at(self.names, chosen)
        known = read_points(values, len(chosen), labels, "values", scalar=True, finite=False)
        batch_shape(law=self.batch_shape, values=known.shape[:-1])
        return self._conditional(chosen, known) if chosen else self

    def _conditional(self, given: list[int], values: RealArray) -> VectorLaw:
        raise NotImplementedError

    def _summary(self) -> str:
        """What a ``repr`` says before the variables."""
        return ""

    def __repr__(self) -> str:
        words = describe(self.p, self.names, self.batch_shape)
        if not self.batch_shape and self.rank < self.p:
            words += f", rank={self.rank}"
        return f"{type(self).__name__}({self._summary()}{words})"


class ScaledLaw(VectorLaw):
    """A law whose covariance, if it has one, is a multiple of its scale."""

    def _require_mean(self) -> None:
        raise NotImplementedError

    def _inflation(self) -> FloatArray | float:
        """The covariance over the scale."""
        raise NotImplementedError

    @cached_property
    def loc(self) -> FloatArray:
        """The center, of shape ``(..., p)``."""
        return self._stacked(self._geometry.center, self.p)

    @cached_property
    def scale(self) -> FloatArray:
        """The scale matrix, of shape ``(..., p, p)``."""
        return self._stacked(self._geometry.matrix, self.p, self.p)

    @cached_property
    def mean(self) -> FloatArray:
        """The center, if the tails are light enough for a mean."""
        self._require_mean()
        return self.loc

    @cached_property
    @refusing_overflow
    def cov(self) -> FloatArray:
        """The covariance, if the tails are light enough for one."""
        cov = self._geometry.matrix * np.asarray(self._inflation())[..., None, None]
        return self._stacked(cov, self.p, self.p)

    def _table(self) -> FloatArray:
        return self.scale

    def moments(self, n: int) -> RowMoments:
        """A source of the `Moments` of the draws of ``samples(n)``. Its cost grows with `n`."""
        return RowMoments(self.samples(n))


class Samples(Immutable):
    """A source of data matrices, whose `n` rows are independent draws from `law`."""

    law: VectorLaw
    n: int

    def __init__(self, law: VectorLaw, n: int) -> None:
        self._set(law=law, n=n)

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0, out: FloatArray | None = None
    ) -> FloatArray:
        """Data of shape ``size + batch_shape + (n, p)``. The arguments are as for the law."""
        wanted = request(size, rng, start, (*self.law.batch_shape, self.n, self.law.p), out)
        return self.law._draw(wanted, self.n, out)

    def __repr__(self) -> str:
        return f"{self.law!r}.samples({self.n})"


class RowMoments(Immutable):
    """A source of the `Moments` of `samples`, for laws whose rows must be drawn to find them."""

    samples: Samples

    def __init__(self, samples: Samples) -> None:
        self._set(samples=samples)

    def rvs(self, size: Size = None, *, rng: Rng = None, start: int = 0) -> Moments:
        """A stack of moments with batch shape ``size + batch_shape``."""
        law, n = self.samples.law, self.samples.n
        each = (*law.batch_shape, law.p)
        shape, seed, first = request(size, rng, start, (*each, law.p))
        count = math.prod(shape[: -len(each) - 1])
        (mean, remainder), cov = np.empty((2, count, *each)), np.empty((count, *each, law.p))
        # The kernel's rounding depends on the length of a stack, so the blocks are always the same.
        step = _NUMBERS_AT_ONCE // max(n * math.prod(each), 1) + 1
        for top in range(first - first % step, first + count, step):
            block = Moments.from_data(self.samples.rvs(step, rng=seed, start=top), on_error="nan")
            wanted = slice(max(first - top, 0), first + count - top)
            places = slice(max(top - first, 0), top + step - first)
            mean[places], cov[places] = block.mean[wanted], block._spread[wanted]
            remainder[places] = block._remainder[wanted]  # type: ignore[index]
        if not _core.data.is_finite(mean):
            raise ValueError(
                f"the moments of draw {first + first_index(np.isnan(mean))[0]} are beyond the "
                "range of float64; rescale the law, or give it lighter tails"
            )
        moments = Moments._of(n, mean.reshape(shape[:-1]), cov.reshape(shape), law.names)
        return moments._set(_remainder=remainder.reshape(shape[:-1]))

    def __repr__(self) -> str:
        return f"{self.samples.law!r}.moments({self.samples.n})"
