"""Rows that do not fit the bulk of the data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ... import linalg
from ..._errors import NotPositiveDefiniteError
from ..._immutable import Immutable
from ..._inputs._arguments import FloatArray, RealArray, at_index, probability
from ..._inputs._names import Names, Tabular, to_frame
from ..._inputs._types import DataFrame
from ..._inputs._variables import Variables
from ..._samples import Data, DataLike, NanPolicy, read
from ..._samples._row_labels import labels_at, read_labelled
from ...linalg._options import OnError
from .._checks import Spread, blank, counted, require_rows, spread_of, tolerate
from .._result import abridged, data_line
from .._tables import table_frame
from ._robust_fit import RobustFit, is_small, pvalues, robust_fit

# A fit that leaves out many rows, and whose own are nearly all tied in some column, has found one
# level of that column and not the bulk of the data.
_MANY_LEFT_OUT, _NEARLY_ALL = 0.2, 0.8


class Outliers(Immutable, Tabular):
    """What `outliers` finds. Printing it gives a summary in words.

    The arrays have an entry for each row of the data, after the axes of a stack. A row that was
    omitted for a missing value has NaN, and is not flagged.

    Attributes
    ----------
    flagged : ndarray of bool
        Whether each row's p-value is at most `alpha`.
    squared_distances : ndarray
        Mahalanobis distances from `mean`, in the metric of `cov`.
    pvalue : ndarray
        The chance that a row of a Gaussian sample lies as far out.
    mean, cov : ndarray
        The robust estimates.
    alpha : float
    n, p, omitted : int
        The numbers of rows used, of variables, and of rows omitted.
    names : tuple or None
        The variables' names.
    """

    flagged: NDArray[np.bool_]
    squared_distances: FloatArray
    pvalue: FloatArray
    mean: FloatArray
    cov: FloatArray
    alpha: float
    n: int
    p: int
    omitted: int
    names: Names
    _index: Sequence[Hashable]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the stack."""
        return self.mean.shape[:-1]

    @property
    def labels(self) -> list[object]:
        """The flagged rows' labels in a frame's index, or else their positions, in order.

        A stack gives nested lists.
        """

        def listed(flagged: NDArray[np.bool_]) -> list[object]:
            if flagged.ndim > 1:
                return [listed(item) for item in flagged]
            return labels_at(self._index, np.flatnonzero(flagged))

        return listed(self.flagged)

    def to_frame(self) -> DataFrame:
        """A pandas frame of each row's squared distance, p-value and flag."""
        columns = {"squared_distance": self.squared_distances, "pvalue": self.pvalue}
        table = {**columns, "flagged": self.flagged}
        if not self.batch_shape:
            return to_frame(table, self._index)
        return table_frame(table, ["row"], [(row,) for row in self._index], self.batch_shape)

    def _notebook_frame(self) -> DataFrame | None:
        return None if self.batch_shape else self.to_frame()[self.flagged].sort_values("pvalue")

    def __repr__(self) -> str:
        text = f"{counted(self.n, 'row')}, {counted(self.p, 'variable')}"
        lines = [data_line(text, self.omitted, self.batch_shape), "See .flagged"]
        if not self.batch_shape:
            labels = self.labels
            lines[1] = (
                f"Flagged at alpha = {self.alpha:g}: {counted(len(labels), 'row')}, where Gaussian "
                f"data would give about {self.alpha * self.n:,.1f}"
            )
            lines += [f"Rows: {abridged([*map(repr, labels[:9]), *labels[9:]])}"] * bool(labels)
        law = "simulated for this size" if is_small(self.n, self.p) else "from the F law"
        title = "Outliers by the reweighted minimum covariance determinant"
        return "\n  ".join([title, *lines, f"Method: p-values for Gaussian data, {law}"])


def outliers(
    x: DataLike,
    alpha: float = 0.025,
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> Outliers:
    """Find the rows that lie too far from the bulk of the data to be Gaussian.

    Outliers pull the usual mean and covariance towards themselves, and so hide. This fit starts
    from the (n + p + 1) // 2 rows whose covariance has the least determinant (Rousseeuw and Van
    Driessen, 1999), and then takes in all the rows that agree with them. Each row is judged by its
    distance from the other rows of the fit (Cerioli, 2010). The answer does not depend on the
    variables' units, and is the same at every call.

    Parameters
    ----------
    x : data
        Rows of continuous variables, at least three more than variables, and better five times
        as many. If half of them share a value or satisfy a linear relation, the error names it.
    alpha : float
        The chance that a row of a Gaussian sample is flagged. With ``0.05 / n``, about 5% of
        Gaussian samples have any row flagged.
    columns, nan_policy, on_error
        See `covara.inference`.

    Returns
    -------
    Outliers
        With ``flagged``, ``labels``, ``squared_distances``, ``pvalue``, ``mean`` and ``cov``.

    See Also
    --------
    normality_test
    covara.plot.qq : It takes the result, and labels the rows.

    Examples
    --------
    >>> import covara
    >>> x = np.random.default_rng(0).standard_normal((200, 3))
    >>> x[:5] += 6
    >>> covara.outliers(x, alpha=0.05 / 200).labels
    [0, 1, 2, 3, 4]
    """
    alpha = probability(alpha, "alpha")
    data, index, used = read_labelled(x, nan_policy, columns)
    (data,) = tolerate([data], on_error)
    require_rows(data, data.p + 3)
    spread = spread_of(data)
    fit = robust_fit(data.rows, spread.rtol)
    constant = (spread.cov.diagonal(0, -2, -1) == 0).any(axis=-1)
    failed = np.array(constant | np.isnan(fit.mean[..., 0]))
    doubtful = failed | (fit.kept.sum(axis=-1) < (1 - _MANY_LEFT_OUT) * data.n)
    for place in map(tuple, np.argwhere(doubtful).tolist()):
        failed[place] |= _tied_shares(data.rows[place][fit.kept[place]]).max() >= _NEARLY_ALL
        if failed[place] and data.on_error == "raise":
            _refuse(data, spread, fit, place)

    def by_row(values: FloatArray) -> FloatArray:
        every = np.full((*failed.shape, len(index)), np.nan)
        every[..., used] = blank(values, failed, 1)
        return every

    pvalue, distances = by_row(pvalues(fit)), by_row(fit.squared_distances)
    found = Outliers()._set(n=data.n, p=data.p, omitted=data.omitted, names=data.names, alpha=alpha)
    found._set(mean=blank(fit.mean, failed, 1), cov=blank(fit.cov, failed, 2), _index=index)
    return found._set(squared_distances=distances, pvalue=pvalue, flagged=pvalue <= alpha)


def _tied_shares(rows: RealArray) -> FloatArray:
    """The share of each column that is at its median."""
    return np.asarray(np.mean(rows == np.sort(rows, axis=0)[len(rows) // 2], axis=0))


def _refuse(data: Data, spread: Spread, fit: RobustFit, place: tuple[int, ...]) -> NoReturn:
    """Say why one data set has no robust fit."""
    if np.isnan(linalg.logdet(spread.cov[place], on_error="nan", rtol=spread.rtol)):
        spread.refuse(place)
    rows = data.rows[place]
    core = rows[fit.kept[place]]
    shares = _tied_shares(core)
    if shares.max() >= _NEARLY_ALL:
        j = int(shares.argmax())
        value = np.sort(core[:, j])[len(core) // 2]
        raise NotPositiveDefiniteError(
            f"{data.label(j)}{at_index(place)} has the value {value:g} in "
            f"{np.count_nonzero(rows[:, j] == value):,} of {counted(data.n, 'row')}, so every "
            "other value would count as an outlier; leave the column out with columns=, or "
            "examine each of its levels alone",
            place,
        )
    cov = np.broadcast_to(read(core).moments.cov, spread.cov.shape)
    source = f"at least {len(core):,} of the {counted(data.n, 'row')} of x"
    Spread(cov, spread.rtol, data.names, source).refuse(place)
