"""The sufficient statistics of a Gaussian sample."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, linalg
from .._errors import NotPositiveDefiniteError, refuse_overflow, refusing_overflow
from .._immutable import cached_property, read_only
from .._inputs._arguments import EPS, FloatArray, RealArray, at_first, epsilon_of, integer
from .._inputs._names import Named, Names, first_column, names_at, order_by_name
from .._inputs._parameters import (
    batch_shape,
    default_rtol,
    describe,
    outer,
    read_parameters,
    symmetric_copy,
)
from .._inputs._points import read_points
from .._inputs._variables import Variables, positions
from ..linalg._options import OnError, gives_nan
from ..linalg._rounding import is_definite
from ._chunks import sum_over_rows
from ._dask import is_dask, sum_over_chunks
from ._rounding import (
    clear_constants,
    dependence_within_rounding,
    epsilon_of_offsets,
    least_rtol,
    settle,
)
from ._rows import NanPolicy, Rows, omits
from ._table import Table, plain_rows, with_columns
from ._weights import require_some_weight, weighted_sums
from ._windows import rolling_sums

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
    omitted: int = 0
    _mean: FloatArray | None
    #: What rounding took from the mean. With it, pooling loses nothing to a large offset.
    _remainder: FloatArray | None = None
    #: The scatter over max(n - 1, 1), or over the sum of the weights.
    _cov: FloatArray | None
    #: Along a last axis, the sum of the weights w and 1 - Σw² / (Σw)². None without weights.
    _weight: FloatArray | None = None
    #: The relative rounding error that the rows came with, and that the covariance did.
    _epsilons = EPS, EPS
    #: Whether the kernel saw float64 rows without a large offset, so that none need be looked for.
    _is_regular = False
    #: Whether some samples of the stack may have NaN for all their moments.
    _may_fail = False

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
        self._set(**vars(self._of(n, center, spread, labels)), _epsilons=(EPS, epsilon))

    @classmethod
    def _of(cls, n: int, mean: FloatArray | None, cov: FloatArray | None, names: Names) -> Self:
        """From arrays that are known to be right, and that nobody else will change."""
        shape = cov.shape[:-1] if mean is None else mean.shape  # type: ignore[union-attr]
        return object.__new__(cls)._set(
            n=n, p=shape[-1], batch_shape=shape[:-1], names=names, _mean=mean, _cov=cov
        )

    @classmethod
    def from_data(
        cls,
        x: ArrayLike | Moments,
        *,
        weights: ArrayLike | None = None,
        columns: Variables | None = None,
        nan_policy: NanPolicy = "raise",
        on_error: OnError = "raise",
    ) -> Moments:
        """The moments of an ``(..., n, p)`` array or a frame, in one pass and without a copy.

        A Dask array or frame is reduced chunk by chunk on Dask's scheduler, and never gathered.

        Parameters
        ----------
        weights : array_like, shape (..., n), optional
            Finite, not negative and not all zero. They broadcast against the stack, so k rows of
            weights on one sample give k results. Tests refuse weighted moments.
        on_error : {"raise", "nan"}
            With "nan", a data set of a stack that is not finite, or has bad weights, gets NaN.

        Examples
        --------
        >>> Moments.from_data([1e9 + 1, 1e9 + 2, float("nan"), 1e9 + 3], nan_policy="omit").cov
        array([[1.]])
        >>> Moments.from_data([0, 4, 9], weights=[[3, 1, 0], [0, 1, 1]]).mean
        array([[1. ],
               [6.5]])
        """
        omit, tolerant = omits(nan_policy), gives_nan(on_error)
        if weights is None and not omit and (rows := plain_rows(x, columns, "x")):
            return moments_of(rows, 0, tolerant)
        summed = partial(_summed, tolerant)
        if is_dask(x):
            moments, count = sum_over_chunks(summed, x, weights, omit, columns)
            if moments is None:
                raise ValueError(f"x has {'a missing value in every row' if count else 'no rows'}")
        else:
            source = with_columns(x, columns, "x")
            if isinstance(source, Moments) and weights is None:
                return source
            table = _rows_only(source)
            moments, count = sum_over_rows(summed, table, weights, omit), table.n
            if moments is None:
                table.rows(omit)[0].refuse_all_incomplete()
        if weights is not None and tolerant:
            moments = moments._overwritten(moments.total_weight == 0, np.nan)
        elif weights is not None:
            require_some_weight(moments.total_weight, count - moments.n)
        return moments if moments.n == count else moments._set(omitted=count - moments.n)

    @classmethod
    def rolling(
        cls,
        x: ArrayLike | Moments,
        window: int,
        step: int = 1,
        *,
        columns: Variables | None = None,
        nan_policy: NanPolicy = "raise",
        on_error: OnError = "raise",
    ) -> Moments:
        """The moments of each run of `window` rows, as a stack along a new last batch axis.

        Number i has the rows from ``i * step`` on. Each costs O(step · p²), however long the
        window, and is as accurate as if it were computed alone. With ``nan_policy="omit"`` the
        windows slide along the complete rows. With ``on_error="nan"`` they keep their places, and
        those that hold a value that is not finite get NaN.

        Examples
        --------
        >>> Moments.rolling([1e15, 1, 2, 3, 7], 3).cov[1:].ravel()
        array([1., 7.])
        """
        window, step = integer(window, "window", minimum=1), integer(step, "step", minimum=1)
        table = _rows_only(with_columns(x, columns, "x"))
        rows, filled = table.rows(omits(nan_policy))
        rows = rows.head(filled)
        if omits(nan_policy, rows):
            rows.refuse_empty_column()
            rows = rows._replace(values=rows.values[rows.complete()])
        if window > (n := rows.values.shape[-2]):
            raise ValueError(f"window must be at most the {n} usable rows of x, not {window}")
        tolerant = gives_nan(on_error)
        if not tolerant and (step > window or (n - window) % step):
            rows.require_finite()  # Some rows lie in no window.
        sums, regular = rolling_sums(rows, window, min(step, n), tolerant)
        return _checked(window, rows, sums, regular, table.n - n)

    @property
    def _failed(self) -> NDArray[np.bool_]:
        """Which samples of the stack are NaN."""
        return np.isnan(self.mean[..., 0]) if self._may_fail else np.zeros((), bool)

    def _overwritten(self, where: NDArray[np.bool_], value: float) -> Moments:
        """With `value` for all the moments of some samples of the stack."""
        return self._mapped(
            lambda vectors: np.where(where[..., None], value, vectors),
            lambda matrices: np.where(where[..., None, None], value, matrices),
            _weight=None
            if self._weight is None
            else np.where(where[..., None], value, self._weight),
            _may_fail=bool(np.isnan(value)),
        )

    @property
    def is_weighted(self) -> bool:
        """Whether the rows had weights."""
        return self._weight is not None

    @property
    def total_weight(self) -> FloatArray:
        """The sum of the weights for each sample of the stack. Without weights it is n."""
        return self._weighting[..., 0][()]

    @property
    def _weighting(self) -> FloatArray:
        if self._weight is None:
            return np.broadcast_to([self.n, 1 - 1 / self.n], (*self.batch_shape, 2))
        return self._weight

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
        """The unbiased covariance, with divisor n - 1; with weights w, Σw - Σw² / Σw."""
        if self._weight is not None:
            return self._weighted_cov
        if self.n == 1 and self.has_cov:
            raise ValueError("the unbiased covariance needs at least 2 rows, but there is 1")
        return self._spread

    @cached_property
    @refusing_overflow
    def _weighted_cov(self) -> FloatArray:
        if not (kept := self._weighting[..., 1]).all():
            raise ValueError(
                "the unbiased covariance needs weight on at least 2 rows, but the sample"
                f"{at_first(kept == 0)} has it on 1; use cov_mle"
            )
        return read_only(self._spread / kept[..., None, None])

    @cached_property
    @refusing_overflow
    def scatter(self) -> FloatArray:
        """The sum of (x - mean)(x - mean)ᵀ over the rows, each times its weight."""
        divisor = self.n - 1 if self._weight is None else self._weight[..., :1, None]
        return read_only(self._spread * divisor)

    @cached_property
    def cov_mle(self) -> FloatArray:
        """The covariance with divisor n, or the sum of the weights."""
        if self._weight is not None:
            return self._spread
        return read_only(self._spread * ((self.n - 1) / self.n))

    @cached_property
    def correlation(self) -> FloatArray:
        """The correlation matrix. A constant column is refused."""
        self.require_varying()
        on_error: OnError = "nan" if self._may_fail else "raise"
        return read_only(linalg.correlation(self._spread, on_error=on_error, rtol=self.rtol))

    @cached_property
    def rtol(self) -> float:
        """When `cov` counts as singular, given the precision that the input came in.

        It is the value to pass to `covara.linalg`.
        """
        return max(default_rtol(self.p, self._epsilons[1]), self._rounding_of_rows)

    @cached_property
    def _rounding_of_rows(self) -> float:
        """The share of variance that the rows' own rounding explains, if that decides the rank."""
        if self._is_regular:
            return least_rtol(self.p)
        if self._may_fail:
            return self._overwritten(self._failed, 0)._rounding_of_rows
        if self._remainder is None or self._cov is None:
            return 0.0
        return dependence_within_rounding(
            _sizes(self.mean, self._weight), self._cov, self._epsilons[0]
        )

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
            column = first_column(variances == 0, self.names, argument)
            raise ValueError(f"{column} is constant, with zero variance; drop it")

    def mean_minus(self, other: Moments | ArrayLike) -> FloatArray:
        """The mean less a point or another sample's mean, with no digits lost to an offset."""
        if isinstance(other, Moments):
            other = other._in_order_of(self)
            point, low = other.mean, other._remainder
        else:
            point, low = read_points(other, self.p, self.names, "the point", scalar=True), None
        batch_shape(moments=self.batch_shape, other=point.shape[:-1])
        gap: FloatArray = self.mean - point
        if self._remainder is not None:
            gap += self._remainder
        return gap if low is None else gap - low

    def scatter_about(self, b: ArrayLike) -> FloatArray:
        """The sum of (x - b)(x - b)ᵀ over the rows, for points `b` of shape ``(..., p)``."""
        point = read_points(b, self.p, self.names, "b", scalar=True)
        batch_shape(moments=self.batch_shape, other=point.shape[:-1])
        if self._weight is not None or self._may_fail:
            with np.errstate(over="call", call=refuse_overflow):
                return self.scatter + outer(self.mean_minus(point)) * self._weighting[..., :1, None]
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
            lambda vectors: vectors[*items, :],
            lambda matrices: matrices[*items, :, :],
            _weight=None if self._weight is None else self._weight[*items, :],
        )

    def _mapped(
        self, vector: _Map = np.asarray, matrix: _Map = np.asarray, **changes: object
    ) -> Moments:
        mean, remainder = (None if v is None else vector(v) for v in (self._mean, self._remainder))
        cov = None if self._cov is None else matrix(self._cov)
        kept = {key: getattr(self, key) for key in ("omitted", "_epsilons", "_weight", "_may_fail")}
        return self._of(self.n, mean, cov, self.names)._set(_remainder=remainder, **kept | changes)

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
        if self._may_fail or other._may_fail:
            first, second = (own._overwritten(own._failed, 0) for own in (self, other))
            return (first + second)._overwritten(self._failed | other._failed, np.nan)
        covs = self._cov is not None or other._cov is not None
        if self._weight is None and other._weight is None:
            weight = None
            mean, remainder, cov = _core.data.pool(self._sums(covs), other._sums(covs))
        else:
            sides = ([own._weighting, *own._sums(True)[1:3], own.cov_mle] for own in (self, other))
            weight, mean, remainder, cov = _core.data.pool_weighted(*sides)
        (a, b), (c, d) = self._epsilons, other._epsilons
        regular = self._is_regular and other._is_regular and weight is None
        if covs and not regular and self._remainder is not None and other._remainder is not None:
            clear_constants(_sizes(mean, weight), cov, max(a, c))
        n, omitted = integer(self.n + other.n, "n"), self.omitted + other.omitted
        names, epsilons = self.names or other.names, (max(a, c), max(b, d))
        both = self._of(n, mean, cov if covs else None, names)._set(omitted=omitted, _weight=weight)
        return both._set(_remainder=remainder, _epsilons=epsilons, _is_regular=regular)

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
        notes = ", weighted" * self.is_weighted + f", omitted={self.omitted}" * bool(self.omitted)
        return f"Moments(n={self.n}, {describe(self.p, self.names, self.batch_shape)}{notes})"


def moments_of(rows: Rows, omitted: int = 0, tolerant: bool = False) -> Moments:
    """The moments of rows. Those that are not finite are refused, or if `tolerant` give NaN."""
    sums, regular = _core.data.moments(rows.values)
    if not regular:
        settle(rows, sums, tolerant)
    return _checked(rows.values.shape[-2], rows, sums, regular, omitted)


def _summed(tolerant: bool, rows: Rows, weights: RealArray | None, argument: str) -> Moments:
    if weights is None:
        return moments_of(rows, 0, tolerant)
    return _checked(weights.shape[-1], rows, *weighted_sums(rows, weights, argument, tolerant))


def _checked(
    n: int, rows: Rows, arrays: list[FloatArray], regular: bool, omitted: int = 0
) -> Moments:
    """From a kernel's results for `rows`, less any variation that is only their rounding."""
    weight, (mean, remainder, cov) = arrays[0] if len(arrays) > 3 else None, arrays[-3:]
    if not (regular and rows.epsilon == EPS):
        epsilon = epsilon_of_offsets(rows, mean, cov.diagonal(0, -2, -1))
        clear_constants(_sizes(mean, weight), cov, epsilon)
        moments = Moments._of(n, mean, cov, rows.names)._set(_remainder=remainder, omitted=omitted)
        may_fail = not _core.data.is_finite(mean)
        return moments._set(_weight=weight, _epsilons=(epsilon, EPS), _may_fail=may_fail)
    moments, rtol = Moments._of(n, mean, cov, rows.names), least_rtol(mean.shape[-1])
    return moments._set(
        _remainder=remainder, omitted=omitted, _weight=weight, rtol=rtol, _is_regular=True
    )


def _sizes(mean: FloatArray, weight: FloatArray | None) -> FloatArray:
    """The sizes against which rounding is judged. A dominant weight shrinks it with the scatter."""
    return mean if weight is None else mean * np.sqrt(weight[..., 1:])


def _rows_only(table: object) -> Table:
    if not isinstance(table, Table):
        raise TypeError(f"x must be rows of data here, not {table!r:.60}")
    return table
