"""The sufficient statistics of a Gaussian sample."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg
from .._errors import NotPositiveDefiniteError, refusing_overflow
from .._immutable import cached_property, read_only
from .._inputs._arguments import (
    EPS,
    FloatArray,
    RealArray,
    at_index,
    epsilon_of,
    first_index,
    integer,
)
from .._inputs._names import Named, Names, column_label, names_at, order_by_name
from .._inputs._parameters import (
    batch_shape,
    default_rtol,
    describe,
    read_parameters,
    symmetric_copy,
)
from .._inputs._points import read_points
from .._inputs._variables import Variables, positions
from ..linalg._rounding import is_definite
from ._rounding import clear_constants, dependence_within_rounding, epsilon_of_offsets
from ._rows import NanPolicy, Rows, omits
from ._table import Table, with_columns

_LEAST_VARIANCE = 1e-290
_Map: TypeAlias = Callable[[FloatArray], FloatArray]


class Moments(Named):
    """A sample's size, mean and covariance. It serves as data wherever those suffice.

    Parameters
    ----------
    n : int
        The number of rows.
    mean : array_like, shape (..., p), optional
    cov : array_like, shape (..., p, p), optional
        Either may be left out if it is not known. What needs it is then refused.
    ddof : int
        `cov` has the divisor ``n - ddof``.
    names : sequence, optional
        By default those of a frame or a series given as `cov` or `mean`.

    Attributes
    ----------
    n, p : int
    names : tuple or None
    batch_shape : tuple of int
    omitted : int
        The rows that ``nan_policy="omit"`` dropped. They do not count in `n`.

    Examples
    --------
    >>> pooled = Moments.from_data([[1, 2], [3, 5]]) + Moments.from_data([[8, 5]])
    >>> pooled.n, pooled.mean
    (3, array([4., 4.]))
    >>> pooled.cov
    array([[13. ,  4.5],
           [ 4.5,  3. ]])
    """

    n: int
    p: int
    batch_shape: tuple[int, ...]
    omitted: int
    _mean: FloatArray | None
    #: What rounding took from the mean. With it, pooling loses nothing to a large offset.
    _remainder: FloatArray | None
    #: The scatter over max(n - 1, 1).
    _cov: FloatArray | None
    #: The relative rounding error that the rows came with, and that the covariance did.
    _epsilons: tuple[float, float]

    # NumPy then leaves `array + moments` to this class.
    __array_ufunc__ = None

    def __init__(
        self,
        n: int,
        mean: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        *,
        ddof: int = 1,
        names: Iterable[Hashable] | None = None,
    ) -> None:
        n, ddof = integer(n, "n", minimum=1), integer(ddof, "ddof")
        if mean is None and cov is None:
            raise TypeError("Moments needs a mean, a cov or both; for rows use Moments.from_data")
        center, matrices, labels = read_parameters(mean, "mean", cov, "cov", names)
        spread, epsilon = None, EPS
        if matrices is not None:
            if n <= ddof:
                raise ValueError(f"cov needs n above ddof = {ddof}, but n is {n}")
            try:
                _core.linalg.rank(matrices, (False, None), None)
            except NotPositiveDefiniteError as error:
                error.args = (
                    f"{error}. If it holds pairwise estimates, the graphical lasso takes it "
                    "directly: graphical.lasso(cov, penalty, n=n)",
                )
                raise
            if n == 1 and matrices.any():
                raise ValueError("cov must be zero for n = 1: one row has no scatter")
            spread, epsilon = symmetric_copy(matrices), epsilon_of(matrices)
            if ddof != 1:
                spread *= (n - ddof) / max(n - 1, 1)
        if center is not None and spread is not None and center.shape != spread.shape[:-1]:
            batch = batch_shape(mean=center.shape[:-1], cov=spread.shape[:-2])
            center = np.broadcast_to(center, batch + center.shape[-1:])
            spread = np.broadcast_to(spread, batch + spread.shape[-2:])
        self._fill(n, center, spread, labels, epsilons=(EPS, epsilon))

    def _fill(
        self,
        n: int,
        mean: FloatArray | None,
        cov: FloatArray | None,
        names: Names,
        remainder: FloatArray | None = None,
        omitted: int = 0,
        epsilons: tuple[float, float] = (EPS, EPS),
    ) -> Moments:
        shape = cov.shape[:-1] if mean is None else mean.shape  # type: ignore[union-attr]
        self._set(
            n=n,
            p=shape[-1],
            batch_shape=shape[:-1],
            names=names,
            omitted=omitted,
            _mean=mean,
            _remainder=remainder,
            _cov=cov,
            _epsilons=epsilons,
        )
        return self

    @classmethod
    def _of(
        cls, n: int, mean: FloatArray | None, cov: FloatArray | None, names: Names, **details: Any
    ) -> Moments:
        """From arrays that are known to be right, and that nobody else will change."""
        return object.__new__(cls)._fill(n, mean, cov, names, **details)

    @classmethod
    def from_data(
        cls, x: Any, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
    ) -> Moments:
        """The moments of an ``(..., n, p)`` array or a frame, in one pass and without a copy.

        Examples
        --------
        >>> Moments.from_data([1e9 + 1, 1e9 + 2, float("nan"), 1e9 + 3], nan_policy="omit").cov
        array([[1.]])
        """
        table, omit = with_columns(x, columns, "x"), omits(nan_policy)
        if isinstance(table, Moments):
            return table
        if not isinstance(table, Table):
            raise TypeError(f"x must be rows of data or their Moments, not {x!r:.60}")
        rows, filled = table.rows(omit)
        if not (omit and omits(nan_policy, rows)):
            return moments_of(rows.head(filled), table.n - filled)
        complete, whole = rows.complete(), None
        for first, chunk in rows.chunks():
            wanted = complete[first : first + len(chunk)]
            kept = chunk if wanted.all() else chunk.compress(wanted, axis=0)
            if len(kept):
                part = moments_of(rows._replace(values=kept))
                whole = part if whole is None else whole + part
        rows.require_some(0 if whole is None else whole.n)
        assert whole is not None
        return whole._mapped(omitted=len(rows.values) - whole.n)

    @property
    def has_mean(self) -> bool:
        """Whether the mean is known."""
        return self._mean is not None

    @property
    def has_cov(self) -> bool:
        """Whether the scatter is known."""
        return self._cov is not None

    @property
    def mean(self) -> FloatArray:
        """The sample mean, of shape ``(..., p)``."""
        if self._mean is None:
            raise ValueError("these Moments have no mean, which is needed here; give mean=")
        return self._mean

    @property
    def _spread(self) -> FloatArray:
        if self._cov is None:
            raise ValueError("these Moments have no covariance, which is needed here; give cov=")
        return self._cov

    @property
    def cov(self) -> FloatArray:
        """The unbiased covariance, with divisor n - 1."""
        if self.n == 1 and self.has_cov:
            raise ValueError("the unbiased covariance needs at least 2 rows, but there is 1")
        return self._spread

    @cached_property
    @refusing_overflow
    def scatter(self) -> FloatArray:
        """The sum of (x - mean)(x - mean)ᵀ over the rows."""
        return read_only(self._spread * (self.n - 1))

    @cached_property
    def cov_mle(self) -> FloatArray:
        """The covariance with divisor n."""
        return read_only(self._spread * ((self.n - 1) / self.n))

    @cached_property
    def correlation(self) -> FloatArray:
        """The correlation matrix. A constant column is refused."""
        self.require_varying()
        return read_only(linalg.correlation(self._spread, rtol=self.rtol))

    @cached_property
    def rtol(self) -> float:
        """When `cov` counts as singular, given the precision that the input came in.

        It is the value to pass to `covara.linalg`.
        """
        return max(default_rtol(self.p, self._epsilons[1]), self._rounding_of_rows)

    @cached_property
    def _rounding_of_rows(self) -> float:
        """The share of variance that the rows' own rounding explains, if that decides the rank."""
        if self._remainder is None or self._cov is None:
            return 0.0
        return dependence_within_rounding(self.mean, self._cov, self._epsilons[0])

    @property
    def _law_rtol(self) -> float:
        """As `rtol`, but a coarse dtype excuses only a covariance that is not definite."""
        if self._epsilons[1] == EPS:
            return self.rtol
        fine = max(default_rtol(self.p, EPS), self._rounding_of_rows)
        return fine if is_definite(self._spread, fine).all() else self.rtol

    def require_varying(self, argument: str = "the sample") -> None:
        """Refuses a constant column by name."""
        variances = self.cov.diagonal(0, -2, -1)
        if np.count_nonzero(variances) < variances.size:
            *index, column = first_index(variances == 0)
            raise ValueError(
                f"{column_label(self.names, column)} of {argument}{at_index(tuple(index))} is "
                "constant, with zero variance; drop it"
            )

    def mean_minus(self, other: Moments | ArrayLike) -> FloatArray:
        """The mean less a point or another sample's mean, with no digits lost to an offset."""
        if isinstance(other, Moments):
            other = other._in_order_of(self)
            point, low = other.mean, other._remainder
        else:
            point, low = read_points(other, self.p, self.names, "the point", scalar=True), None
        batch_shape(moments=self.batch_shape, other=point.shape[:-1])
        return gap_between(self.mean, self._remainder, point, low)

    def scatter_about(self, b: ArrayLike) -> FloatArray:
        """The sum of (x - b)(x - b)ᵀ over the rows, for points `b` of shape ``(..., p)``."""
        point = read_points(b, self.p, self.names, "b", scalar=True)
        batch_shape(moments=self.batch_shape, other=point.shape[:-1])
        return _core.data.scatter_about(self._sums(True), point)

    def marginal(self, keep: Variables) -> Moments:
        """The moments of the chosen variables, in the order given."""
        chosen = positions(keep, self.p, "keep", self.names)
        if not chosen:
            raise ValueError("keep must choose at least one variable")
        return self._mapped(
            lambda vectors: vectors.take(chosen, -1),
            lambda matrices: _core.data.submatrices(matrices, chosen),
            names=names_at(self.names, chosen),
        )

    def __getitem__(self, index: Any) -> Moments:
        """Some samples of a stack."""
        if not self.batch_shape:
            raise TypeError("these Moments are not a stack; choose variables with marginal()")
        np.broadcast_to(0, self.batch_shape)[index]  # Refuses an index that reaches the variables.
        items = index if isinstance(index, tuple) else (index,)
        return self._mapped(
            lambda vectors: vectors[*items, :], lambda matrices: matrices[*items, :, :]
        )

    def _mapped(
        self, vector: _Map = np.asarray, matrix: _Map = np.asarray, **changes: Any
    ) -> Moments:
        mean, remainder = (None if v is None else vector(v) for v in (self._mean, self._remainder))
        details: dict[str, Any] = {
            "names": self.names,
            "omitted": self.omitted,
            "epsilons": self._epsilons,
        }
        cov = None if self._cov is None else matrix(self._cov)
        return self._of(self.n, mean, cov, remainder=remainder, **details | changes)

    def _in_order_of(self, other: Moments) -> Moments:
        order = order_by_name(self.names, other.names, "the other sample")
        if self.p != other.p:
            raise ValueError(f"one sample has {other.p} variables, but the other has {self.p}")
        return self if order is None else self.marginal(order)

    def __add__(self, other: Moments) -> Moments:
        """The moments of both samples' rows together."""
        if not isinstance(other, Moments):
            return NotImplemented
        other = other._in_order_of(self)
        batch_shape(moments=other.batch_shape, other=self.batch_shape)
        covs = self._cov is not None or other._cov is not None
        mean, remainder, cov = _core.data.pool(self._sums(covs), other._sums(covs))
        (a, b), (c, d) = self._epsilons, other._epsilons
        if covs and self._remainder is not None and other._remainder is not None:
            clear_constants(mean, cov, max(a, c))
        return object.__new__(type(self))._fill(
            integer(self.n + other.n, "n"),
            mean,
            cov if covs else None,
            self.names or other.names,
            remainder,
            self.omitted + other.omitted,
            (max(a, c), max(b, d)),
        )

    def _sums(self, covs: bool) -> tuple[int, FloatArray, FloatArray, FloatArray]:
        """The sample as the kernels take it."""
        remainder = np.zeros(self.p) if self._remainder is None else self._remainder
        return self.n, self.mean, remainder, self._spread if covs else np.empty((0, 0))

    def __radd__(self, other: int) -> Moments:
        """Lets `sum` start from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def _table(self) -> FloatArray:
        return self.cov

    def __repr__(self) -> str:
        omitted = f", omitted={self.omitted}" if self.omitted else ""
        return f"Moments(n={self.n}, {describe(self.p, self.names, self.batch_shape)}{omitted})"


def gap_between(
    mean: FloatArray, remainder: FloatArray | None, point: RealArray, low: FloatArray | None
) -> FloatArray:
    """A mean less a point. Each comes with what rounding took from it, if that is known."""
    gap: FloatArray = mean - point
    if remainder is not None:
        gap += remainder
    return gap if low is None else gap - low


def moments_of(
    rows: Rows, omitted: int = 0, sums: tuple[list[FloatArray], bool] | None = None
) -> Moments:
    """The moments of rows, which are refused unless they are finite.

    `sums` is what the kernel returns for them, if that is already known.
    """
    (mean, remainder, cov), regular = sums or _core.data.moments(rows.values)
    epsilon = rows.epsilon
    if not regular:
        require_ordinary(rows, np.diagonal(cov, axis1=-2, axis2=-1))
    if not regular or epsilon > EPS:
        epsilon = epsilon_of_offsets(rows, mean, cov.diagonal(0, -2, -1))
        clear_constants(mean, cov, epsilon)
    return object.__new__(Moments)._fill(
        rows.values.shape[-2], mean, cov, rows.names, remainder, omitted, (epsilon, EPS)
    )


def require_ordinary(rows: Rows, variances: FloatArray) -> None:
    """Passes if the only variances that are not ordinary numbers are those of constants."""
    if variances.size and variances.min() >= _LEAST_VARIANCE and variances.max() < np.inf:
        return
    wrong = ~np.isfinite(variances)
    if wrong.any():
        rows.require_finite()
    else:
        small = variances < _LEAST_VARIANCE
        # Only the suspect columns are read again, each from its own data set.
        *sets, columns = suspects = np.nonzero(small)
        first = rows.values[*sets, 0, columns]
        for _, chunk in rows.chunks():
            wrong[suspects] |= (chunk.mT[suspects] != first[:, None]).any(axis=-1)
    if wrong.any():
        *index, column = first_index(wrong)
        raise ValueError(
            f"the variance of {column_label(rows.names, column)} of {rows.argument}"
            f"{at_index(tuple(index))} is beyond the range of float64; rescale it"
        )
