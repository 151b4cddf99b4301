"""The stationary first-order autoregression."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._graphs._graph import Graph
from .._graphs._sparse import MAX_ENTRIES
from .._immutable import cached_property, read_only
from .._inputs._arguments import (
    FloatArray,
    any_of,
    at_first,
    finite_array,
    float_array,
    integer,
    real_number,
    refuse_first,
)
from .._inputs._names import Names
from .._inputs._parameters import batch_shape
from .._inputs._variables import Variables
from .._samples import Data, DataLike, NanPolicy, read
from ._model import GraphModel


class AR1(GraphModel):
    """The series x_t = ρ x_(t-1) + noise, started in its stationary law, as a `GraphModel`.

    Its covariance is `variance` ρ^|i - j| / (1 - ρ²), and its precision is tridiagonal.

    Parameters
    ----------
    rho : array_like, shape (...)
        Strictly between -1 and 1.
    variance : array_like, shape (...)
        That of the noise, not of the series.
    p : int
        The length of the series.
    mean : array_like, shape (...)
        A constant that is added to the whole series.

    Attributes
    ----------
    n, omitted
        For the result of `fit`: the series used and dropped.

    Examples
    --------
    >>> AR1(0.5, 3, p=3).cov
    array([[4., 2., 1.],
           [2., 4., 2.],
           [1., 2., 4.]])
    """

    rho: FloatArray
    variance: FloatArray
    n: int | None = None
    omitted: int = 0

    def __init__(
        self, rho: ArrayLike, variance: ArrayLike, p: int, *, mean: ArrayLike = 0.0
    ) -> None:
        p = integer(p, "p", minimum=1, maximum=MAX_ENTRIES)
        given = (
            float_array(rho, "rho"),
            float_array(variance, "variance"),
            float_array(mean, "mean"),
        )
        batch = batch_shape(rho=given[0].shape, variance=given[1].shape, mean=given[2].shape)
        numbers = np.empty((3, *batch))
        numbers[0], numbers[1], numbers[2] = given
        self._define(numbers, p, None)

    def _define(self, numbers: FloatArray, p: int, names: Names) -> Self:
        """From rho, the variance and the mean, along a first axis. The rest is built when read."""
        rho, variance, level = numbers[0], numbers[1], numbers[2, ...]
        wrong = (abs(rho) >= 1) | (variance < 1e-307)
        if any_of(wrong) or not _core.data.is_finite(numbers):
            for name, values in {"rho": rho, "variance": variance, "mean": level}.items():
                finite_array(values, name)
            refuse_first(abs(rho) >= 1, "rho must be strictly between -1 and 1, but is", rho)
            refuse_first(variance <= 0, "variance must be positive, but is", variance)
            refuse_first(wrong, "variance must be at least 1e-307, but is", variance)
        # Each level is repeated by a stride of zero. `np.broadcast_to` would double the cost.
        mean = np.ndarray((*level.shape, p), buffer=level, strides=(*level.strides, 0))
        return self._set(rho=rho, variance=variance, names=names, mean=mean)

    @property
    def p(self) -> int:
        """The length of the series."""
        return int(self.mean.shape[-1])

    @cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        """The chain."""
        return Graph.banded(self.p, 1)._named(self.names)

    @cached_property
    def logdet(self) -> FloatArray:  # type: ignore[override]
        """The log determinant of `cov`."""
        logdet: FloatArray = self.p * np.log(self.variance) - np.log(self._share)
        return read_only(logdet)

    @property
    def residual(self) -> FloatArray:  # type: ignore[override]
        """Zero, as there is a closed form."""
        return read_only(0 * self.variance)

    @property
    def loglik(self) -> FloatArray | None:
        """For the result of `fit`, the log-likelihood of the series."""
        return None if self.n is None else -self.n * self.entropy

    @property
    def _share(self) -> FloatArray:
        """1 - ρ², the noise's share of the series' variance."""
        return (1 - self.rho) * (1 + self.rho)

    @cached_property
    def _sampler(self) -> tuple[None, FloatArray]:
        """The factor's first two rows, which the sampler repeats without needing a graph."""
        scale, rows = self.variance**-0.5, np.empty((*self.rho.shape, 3))
        rows[..., 0] = scale * self._share**0.5
        rows[..., 1] = -self.rho * scale
        rows[..., 2] = scale
        return None, read_only(rows)

    @cached_property
    def _factor(self) -> FloatArray:  # type: ignore[override]
        # A chain is eliminated in its own order, so every row after the first is the same.
        rows = self._sampler[1]
        return read_only(np.concatenate([rows[..., :1], np.tile(rows[..., 1:], self.p - 1)], -1))

    def _dense_cov(self) -> FloatArray:
        return _core.graph.ar1_covariance(np.asarray(self.rho), np.asarray(self.variance), self.p)

    @classmethod
    def fit(
        cls,
        x: DataLike,
        mean: float | None = 0.0,
        *,
        columns: Variables | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> AR1:
        """The model of greatest exact likelihood.

        Parameters
        ----------
        x : data
            Each row is an independent series. A 1-D array, or one column, is one series.
        mean : float or None
            The known mean of the series. With None it is estimated too.
        columns : names or positions, optional
            The variables to use. By default, all.
        nan_policy : {"raise", "omit"}
            "omit" drops whole series.

        Examples
        --------
        >>> fitted = AR1.fit(AR1(0.8, 2, p=100_000).rvs(rng=0))
        >>> print(fitted.rho.round(1), fitted.variance.round(1))
        0.8 2.0
        """
        data = read(x, "x", nan_policy, columns)
        known = None if mean is None else real_number(mean, "mean")
        n, names, cov = data.n, data.names, None
        if not data.has_rows:
            series, cov = data.moments.mean[..., None, :], data.moments.cov_mle
        elif data.p > 1:
            series = data.unchecked_rows
        elif data.omitted:
            raise ValueError("x is one series with a gap, and omitting that would join its sides")
        else:
            n, names, series = 1, None, data.unchecked_rows.mT
        numbers = np.array(_core.graph.fit_ar1(series, cov, known))
        try:
            model = object.__new__(cls)._define(numbers, series.shape[-1], names)
        except ValueError:
            _explain(data, numbers[1])
            raise
        return model._set(n=n, omitted=data.omitted)

    def _summary(self) -> dict[str, object]:
        if self.batch_shape:
            return {"p": self.p, "batch_shape": self.batch_shape}
        mean = {"mean": self.mean[0]} if self.mean[0] else {}
        return {"rho": self.rho, "variance": self.variance, "p": self.p} | mean


def _explain(data: Data, variance: FloatArray) -> None:
    """Raises what is wrong with data whose fitted `variance` is zero or not finite."""
    if data.has_rows:
        _ = data.rows  # Refuses values that are not finite.
    if (degenerate := variance == 0).any():
        raise ValueError(
            f"x{at_first(degenerate)} has no stationary fit: about the mean, each "
            "series is constant or only alternates in sign, to within rounding"
        ) from None
    if not np.isfinite(variance).all():
        raise ValueError("the squares of x are beyond the range of float64; rescale it") from None
