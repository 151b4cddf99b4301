"""One sample, whether it came as rows or as moments."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, at_first
from .._inputs._frames import require_same_rows
from .._inputs._names import Names, column_label, names_at, order_by_name
from .._inputs._variables import Variables
from ..linalg._options import OnError
from ._moments import Moments, moments_of
from ._rows import NanPolicy, Rows, omits
from ._table import Table, column_positions, plain_rows, with_columns


class Data:
    """A sample. Its values are checked, and its moments computed, when they are first read.

    It may share memory with the user's array, so a result must not keep it.

    Attributes
    ----------
    argument : str
        How messages refer to it: ``x``, or ``group 'setosa'``.
    key : hashable
        Its label or its number among groups.
    n, p, omitted : int
    names : tuple or None
    batch_shape : tuple of int
    has_rows : bool
        Whether the observations themselves are known.
    on_error : {"raise", "nan"}
        What a test does about a data set on which its statistic is undefined.
    """

    n: int
    p: int
    omitted: int
    batch_shape: tuple[int, ...]

    def __init__(
        self, source: Rows | Moments, argument: str, omitted: int = 0, key: Hashable = None
    ) -> None:
        self._source, self.argument, self.key = source, argument, key
        self.names: Names = source.names
        self.on_error: OnError = "raise"
        self._moments: Moments | None = None
        self._finite, self.has_rows = False, isinstance(source, Rows)
        if isinstance(source, Rows):
            shape, self.omitted = source.values.shape, omitted
            self.n, self.p, self.batch_shape = shape[-2], shape[-1], shape[:-2]
        else:
            self.n, self.p, self.batch_shape = source.n, source.p, source.batch_shape
            self.omitted = source.omitted
            if not (source._may_fail and source._failed.any()):
                self._moments = source

    @property
    def unchecked_rows(self) -> RealArray:
        """The observations, for a kernel that itself reports whether they are finite."""
        return self._rows().values

    @property
    def epsilon(self) -> float:
        """The relative rounding error that the input came with."""
        source = self._source
        return source.epsilon if isinstance(source, Rows) else max(source._epsilons)

    def _rows(self) -> Rows:
        if not isinstance(self._source, Rows):
            raise TypeError(
                f"{self.argument} is a Moments, but the rows themselves are needed here"
            )
        return self._source

    @property
    def rows(self) -> RealArray:
        """The finite observations, of shape ``(..., n, p)``, in the dtype that they came in."""
        rows = self._rows()
        if not self._finite and self._moments is None:
            rows.require_finite()
            self._finite = True
        return rows.values

    @property
    def moments(self) -> Moments:
        """The mean and the covariance. Their ``.rtol`` is the tolerance for `covara.linalg`."""
        if self._moments is None:
            if isinstance(self._source, Moments):
                raise ValueError(
                    f"{self.argument}{at_first(self._source._failed)} has NaN for its moments; "
                    "index the stack to leave out such data sets"
                )
            self._moments = moments_of(self._source, self.omitted)
        return self._moments

    def moments_or_nan(self) -> Moments:
        """As `moments`, with NaN for the data sets that have none."""
        source = self._source
        return source if isinstance(source, Moments) else moments_of(source, self.omitted, True)

    def not_finite(self) -> NDArray[np.bool_]:
        """Which data sets have a NaN or an infinity."""
        source = self._source
        if isinstance(source, Moments):
            return source._failed
        if _core.data.is_finite(source.values):
            return np.zeros((), bool)
        return np.asarray(~np.isfinite(source.values).all(axis=(-2, -1)))

    def tolerating(self, failed: NDArray[np.bool_]) -> Data:
        """The same sample with ``on_error="nan"``, and zeros for the `failed` data sets."""
        source = self._source
        if failed.any() and isinstance(source, Moments):
            source = source._overwritten(failed, 0)
        elif failed.any():
            values = np.where(failed[..., None, None], 0, self.unchecked_rows)
            source = self._rows()._replace(values=values)
        data = self.with_source(source)
        data.on_error = "nan"
        return data

    def scratch_cov(self) -> FloatArray:
        """A new array of the covariance, in C order, which the caller may overwrite."""
        if self._moments is not None or not self.has_rows:
            return self.moments.cov.copy()
        cov = moments_of(self._rows()).cov
        cov.setflags(write=True)
        return cov

    def centered(self) -> FloatArray:
        """A new array of the rows less their mean, at no cost in p². A constant gives zeros."""
        deviations = np.subtract(self.rows, self.rows[..., :1, :], dtype=np.float64)
        deviations -= deviations.mean(axis=-2, keepdims=True)
        return deviations

    def label(self, position: int) -> str:
        """How a message refers to a variable: ``column 'age' of x``."""
        return f"{column_label(self.names, position)} of {self.argument}"

    def with_source(self, source: Rows | Moments) -> Data:
        """Other values in the role of this sample."""
        data = Data(source, self.argument, self.omitted, self.key)
        data.on_error = self.on_error
        return data

    def select(self, chosen: Sequence[int]) -> Data:
        """The variables at these positions."""
        if isinstance(source := self._source, Moments):
            return self.with_source(source.marginal(chosen))
        values = source.values[..., list(chosen)]
        return self.with_source(source._replace(values=values, names=names_at(self.names, chosen)))

    def part(self, index: Any) -> Data:
        """Some samples of a stack."""
        if isinstance(source := self._source, Moments):
            return self.with_source(source[index])
        return self.with_source(source._replace(values=source.values[index]))

    def aligned(self, names: Names, p: int) -> Data:
        """The same sample with its `p` variables in the order of `names`, which it takes on."""
        order = order_by_name(self.names, names, self.argument)
        if self.p != p:
            raise ValueError(f"{self.argument} must have {p} variables, but has {self.p}")
        if order is not None or names is None or self.names is not None:
            return self if order is None else self.select(order)
        if isinstance(source := self._source, Moments):
            return self.with_source(source._mapped(names=names))
        return self.with_source(source._replace(names=names))


def read(
    x: object,
    argument: str = "x",
    nan_policy: NanPolicy = "raise",
    columns: Variables | None = None,
    *,
    weighted: bool = False,
    allow_nan: bool = False,
) -> Data:
    """An array, a stack, a frame, a series or a `Moments` as one sample.

    Moments with weights are refused unless `weighted` is set, since their n is no sample size.
    With `allow_nan` the caller deals with missing cells, in ``unchecked_rows``.
    """
    omit = omits(nan_policy)
    if not omit and (plain := plain_rows(x, columns, argument)):
        return Data(plain, argument)
    if isinstance(x, Data):
        return x if columns is None else x.select(column_positions(columns, x))  # type: ignore[arg-type]
    table = with_columns(x, columns, argument)
    if isinstance(table, Moments):
        if table.is_weighted and not weighted:
            raise TypeError(
                f"{argument} holds weighted moments, but this needs rows that count equally; if "
                "you can justify a sample size n, pass Moments(n, mean, cov)"
            )
        return Data(table, argument)
    if not isinstance(table, Table):
        raise TypeError(f"{argument} must be rows of data or their Moments, not {x!r:.60}")
    rows, filled = table.rows(omit or allow_nan)
    table.refuse_covariance(rows)
    if omit and omits(nan_policy, rows):
        return keeping(rows, rows.complete())
    return Data(rows.head(filled), argument, table.n - filled)


def keeping(
    rows: Rows, kept: NDArray[np.bool_] | None, omitted: int = 0, key: Hashable = None
) -> Data:
    """The sample of the `kept` rows, or of all. The others are added to the `omitted`."""
    if kept is not None and (count := int(np.count_nonzero(kept))) < len(kept):
        if not count:
            rows.refuse_all_incomplete()
        rows = rows._replace(values=rows.values.compress(kept, axis=0))
        omitted += len(kept) - count
    return Data(rows, rows.argument, omitted, key)


def rows_side_by_side(
    x: object, y: object, nan_policy: NanPolicy = "raise", columns: Variables | None = None
) -> tuple[Rows, Rows, int]:
    """Two samples of the same individuals, and how many were omitted as incomplete in either."""
    omit = omits(nan_policy)
    left, right = _two_tables(x, y, columns)
    (first, n), (second, m) = left.rows(omit), right.rows(omit)
    if n != m and left.n != right.n:
        raise ValueError(f"x and y must have the same rows, but have {left.n} and {right.n}")
    left.refuse_covariance(first)
    right.refuse_covariance(second)
    n = max(n, m)
    require_same_rows(left.frame, right.frame, n)
    first, second = first.head(n), second.head(n)
    if omit and omits(nan_policy, first) and omits(nan_policy, second):
        kept = first.complete() & second.complete()
        second.refuse_empty_column()
        first, second = keeping(first, kept)._rows(), keeping(second, kept)._rows()
    return first, second, max(left.n, right.n) - first.values.shape[-2]


def _two_tables(x: object, y: object, columns: Variables | None) -> tuple[Table, Table]:
    """The two sides' `columns`: a list for each side, or names that either side may have."""
    left, right = _table(x, "x"), _table(y, "y")
    if columns is None:
        return left, right
    of_left = of_right = columns
    if isinstance(columns, Collection) and not isinstance(columns, str):
        items, known = list(columns), {*(left.names or ()), *(right.names or ())}
        if len(items) == 2 and all(isinstance(item, list | range | slice) for item in items):
            of_left, of_right = items
        elif left.names and right.names and all(_is_among(item, known) for item in items):
            of_left = [item for item in items if item in left.names]
            of_right = [item for item in items if item in right.names]
            if not (of_left and of_right):
                raise ValueError(f"columns names no variable of {'y' if of_left else 'x'}")
    return with_columns(left, of_left, "x"), with_columns(right, of_right, "y")


def _is_among(item: object, names: set[Hashable]) -> bool:
    return isinstance(item, Hashable) and not isinstance(item, bool) and item in names


def _table(x: object, argument: str) -> Table:
    return Table(read(x, argument)._rows() if isinstance(x, Data | Moments) else x, argument)
