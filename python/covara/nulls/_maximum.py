"""The largest of correlated t or z statistics."""

from __future__ import annotations

import copy
import copyreg
import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import cached_property
from .._inputs._arguments import FloatArray, RealArray, float_array, real_number, refuse_first
from .._inputs._parameters import symmetric_copy
from .._inputs._points import read_matrix
from .._inputs._random import Request, Rng, request, resolve_seed
from ._law import DistributionFunctions, NullLaw, brief
from ._stack import LawStack, written

_FINEST_RTOL = 1e-8
# Near and far. A threshold hardly moves with its tail, and strong correlations make that dear.
_DEFAULT_RTOLS = 1e-3, 5e-3
_NUMBERS_AT_ONCE = 1 << 18


def read_rtol(rtol: float) -> float:
    """The relative error that is allowed in a probability."""
    if not _FINEST_RTOL <= (allowed := real_number(rtol, "rtol")) < 1:
        raise ValueError(f"rtol must be from {_FINEST_RTOL} to below 1, not {allowed}")
    return allowed


class MaxT(NullLaw, DistributionFunctions):
    """The largest of correlated t or z statistics: Dunnett's, Tukey's, a genome-wide threshold.

    `sf` at a statistic is its p-value adjusted for all of them, and `isf` is the critical value
    for simultaneous intervals. Both tails keep their relative accuracy however far out: ten digits
    for up to three statistics, and `rtol` for more. The upper tail is tabulated as it is needed,
    so many points cost no more than one.

    Parameters
    ----------
    correlation : array_like, shape (m, m)
        Of the statistics, for m up to 2,000. It may be singular, as that of all pairwise
        differences is. The covariance of their estimates gives the same law.
    df : float or array_like
        The degrees of freedom of the variance estimate that they share; infinite for z statistics.
        An array makes a stack of laws.
    two_sided : bool
        Whether it is the largest absolute value.
    rtol : float, optional
        The relative error that is allowed in a probability, as three standard errors. By default
        0.001, and 0.005 for the part of the upper tail beyond four standard deviations.
    rng : int, SeedSequence or Generator, optional
        The seed of the quasi-random points behind the probabilities.

    See Also
    --------
    covara.Gaussian.probability : Any rectangle.

    Examples
    --------
    Dunnett's critical value for three treatments and a control, with six rows in each group:

    >>> from covara import nulls
    >>> law = nulls.MaxT(0.5 + 0.5 * np.eye(3), df=20)
    >>> print(law.isf(0.05).round(3), law.sf(3.1).round(4))
    2.54 0.0151
    """

    correlation: FloatArray
    df: float | FloatArray
    two_sided: bool
    rtol: float | None
    _seed: int
    _factor: FloatArray
    _rank: int

    def __init__(
        self,
        correlation: ArrayLike,
        df: ArrayLike = math.inf,
        two_sided: bool = True,
        *,
        rtol: float | None = None,
        rng: Rng = 0,
    ) -> None:
        matrix = read_matrix(correlation, None, "correlation")[0]
        if matrix.ndim > 2:
            raise ValueError(f"correlation must be one matrix, but has shape {matrix.shape}")
        factor, rank = _core.linalg.factor_and_rank(matrix, "correlation", True, (False, None))
        lengths = np.linalg.norm(factor, axis=1, keepdims=True)
        if not lengths.all():
            raise ValueError(
                f"correlation has 0 on its diagonal, in row {lengths.argmin()}; drop that statistic"
            )
        if not isinstance(two_sided, bool | np.bool_):
            raise TypeError(f"two_sided must be True or False, not {two_sided!r:.60}")
        deviations, dfs = np.sqrt(matrix.diagonal(), dtype=float), float_array(df, "df")
        refuse_first(~(dfs > 0), "df must be positive, or infinite for z statistics, not", dfs)
        self._set(
            correlation=symmetric_copy(matrix / deviations / deviations[:, None]),
            df=dfs.copy() if dfs.ndim else float(dfs),
            two_sided=bool(two_sided),
            rtol=None if rtol is None else read_rtol(rtol),
            _seed=resolve_seed(rng),
            _factor=factor / lengths,
            _rank=int(rank),
        )
        if np.ndim(self.df):
            stack = LawStack(self._with_df, {"df": self.df})
            self._set(_stack=stack, batch_shape=stack.shape)

    def _with_df(self, df: float) -> Self:
        return copy.copy(self)._set(df=df)

    @cached_property
    def _tails(self) -> _core.rectangles.Maximum:
        columns = self._factor[:, : self._rank]
        rtols = _DEFAULT_RTOLS if self.rtol is None else (self.rtol, self.rtol)
        return _core.rectangles.Maximum(columns, float(self.df), self.two_sided, rtols, self._seed)

    def _evaluate(self, method: str, x: RealArray) -> FloatArray:
        return (self._stack or self._tails).evaluate(method, x)

    def _draw(self, wanted: Request, out: FloatArray | None) -> FloatArray:
        shape, seed, first = wanted
        m, draws = len(self._factor), np.empty(math.prod(shape))
        df = None if self.df > 1e30 else np.array(self.df)
        for done in range(0, len(draws), step := _NUMBERS_AT_ONCE // m + 1):
            part = draws[done : done + step]
            wanted = request(len(part), seed, first + done, (m,))
            t = _core.laws.sample(np.zeros(m), self._factor, False, df, None, wanted, None)
            # NumPy reduces along a short last axis slowly.
            (np.abs(t.T, order="C") if self.two_sided else t.T.copy()).max(axis=0, out=part)
        return written(draws.reshape(shape), out)

    def __repr__(self) -> str:
        df = brief(self.df) if self._stack else f"{self.df:g}"
        return f"MaxT({len(self._factor)} statistics, df={df}, two_sided={self.two_sided})"

    def _identity(self) -> tuple[object, ...]:
        arrays = self.correlation.tobytes(), self.batch_shape, np.asarray(self.df).tobytes()
        return type(self), *arrays, self.two_sided, self.rtol, self._seed

    def __reduce__(self) -> tuple[object, ...]:  # type: ignore[override]
        state = vars(self).copy()
        state.pop("_tails", None)
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]
