"""The stationary first-order autoregression."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import FloatArray, at_index, finite_array, first_index, integer, real_number
from .._data import Data, NanPolicy, read
from .._data._parameters import batch_shape
from .._errors import ConvergenceError, refusing_overflow
from ._graph import Graph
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
    n, omitted, loglik
        For the result of `fit`: the series used and dropped, and their log-likelihood.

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
    loglik: FloatArray | None = None

    def __init__(
        self, rho: ArrayLike, variance: ArrayLike, p: int, *, mean: ArrayLike = 0.0
    ) -> None:
        p = integer(p, "p", minimum=1)
        given = {"rho": rho, "variance": variance, "mean": mean}
        arrays = {name: finite_array(value, name).copy() for name, value in given.items()}
        batch = batch_shape(**{name: array.shape for name, array in arrays.items()})
        rho, variance, mean = (np.broadcast_to(array, batch) for array in arrays.values())
        for name, wrong, rule in [
            ("rho", np.abs(rho) >= 1, "strictly between -1 and 1"),
            ("variance", variance <= 0, "positive"),
            ("variance", variance < 1e-307, "at least 1e-307"),
        ]:
            if wrong.any():
                index = first_index(wrong)
                value = np.broadcast_to(arrays[name], batch)[index]
                raise ValueError(f"{name} must be {rule}, but is {value}{at_index(index)}")
        graph, scale, kept = Graph.banded(p, 1), variance**-0.5, (1 - rho) * (1 + rho)
        # A band is searched in its own order, so the factor's rows are the series' own equations.
        factor = np.empty((*batch, 2 * p - 1))
        factor[..., 0] = scale * np.sqrt(kept)
        factor[..., 1::2], factor[..., 2::2] = (-rho * scale)[..., None], scale[..., None]
        self._set(
            rho=rho[()],
            variance=variance[()],
            graph=graph,
            names=None,
            mean=np.broadcast_to(mean[..., None], (*batch, p)),
            logdet=p * np.log(variance) - np.log(kept),
            residual=np.zeros(batch)[()],
            _factor=factor,
            _known=np.empty((*batch, 0)),
        )

    @classmethod
    @refusing_overflow
    def fit(cls, x: Any, mean: float | None = 0.0, *, nan_policy: NanPolicy = "raise") -> AR1:
        """The model of greatest exact likelihood.

        Parameters
        ----------
        x : data
            Each row is an independent series. A 1-D array, or one column, is one series.
        mean : float or None
            The known mean of the series. With None it is estimated too.
        nan_policy : {"raise", "omit"}
            "omit" drops whole series.

        Examples
        --------
        >>> fitted = AR1.fit(AR1(0.8, 2, p=100_000).rvs(rng=0))
        >>> print(fitted.rho.round(1), fitted.variance.round(1))
        0.8 2.0
        """
        data = read(x, "x", nan_policy)
        if data.p == 1 and data.has_rows:
            if data.omitted:
                raise ValueError(
                    "x is one series with a gap, and omitting that would join its sides"
                )
            data = read(data.rows.mT)
        if data.p < 2:
            raise ValueError("x must hold series of at least two values")
        known = None if mean is None else real_number(mean, "mean")
        series = _Series(data, known)
        shift = np.zeros(data.batch_shape)
        for _ in range(1000):
            rho, variance = series.best_given_mean(shift)
            previous, shift = shift, shift if known is not None else series.best_mean(rho)
            if np.all(np.abs(shift - previous) <= 1e-11 * np.sqrt(variance / (1 - rho**2))):
                break
        else:
            raise ConvergenceError("the mean and rho did not settle; give the mean")
        model = cls(rho, variance, data.p, mean=series.centre + shift)
        model._set(n=data.n, omitted=data.omitted, loglik=-data.n * model.entropy)
        model._set(names=data.names, graph=model.graph._named(data.names))
        return model

    def _summary(self) -> dict[str, Any]:
        if self.batch_shape:
            return {"p": self.p, "batch_shape": self.batch_shape}
        mean = {"mean": self.mean[0]} if self.mean[0] else {}
        return {"rho": self.rho, "variance": self.variance, "p": self.p} | mean


class _Series:
    """The sums, per series and about a `centre`, on which the likelihood depends."""

    def __init__(self, data: Data, mean: float | None) -> None:
        self.p = data.p
        means = data.rows.mean(axis=-2, dtype=float) if data.has_rows else data.moments.mean
        self.centre = np.asarray(means.mean(axis=-1) if mean is None else mean)
        offsets = means - self.centre[..., None]
        if data.has_rows:
            rows = data.rows - self.centre[..., None, None]
            squares = np.square(rows).mean(axis=-2)
            gaps = [np.square(rows[..., 1:] - s * rows[..., :-1]).mean(axis=-2) for s in (1, -1)]
        else:
            cov = data.moments.cov_mle
            variances, products = np.diagonal(cov, 0, -2, -1), np.diagonal(cov, 1, -2, -1)
            squares, pairs = variances + offsets**2, variances[..., 1:] + variances[..., :-1]
            gaps = [
                pairs - 2 * s * products + (offsets[..., 1:] - s * offsets[..., :-1]) ** 2
                for s in (1, -1)
            ]
        self.ends, self.inside = offsets[..., 0] + offsets[..., -1], offsets[..., 1:-1].sum(axis=-1)
        self.squares = squares[..., 0] + squares[..., -1], squares[..., 1:-1].sum(axis=-1)
        # The squared differences and sums of neighbours. Products would cancel as |ρ| nears 1.
        self.gaps = [gap.sum(axis=-1) for gap in gaps]

    def best_mean(self, rho: FloatArray) -> FloatArray:
        """The generalised least squares mean, less the centre."""
        return (self.ends + (1 - rho) * self.inside) / (2 + (1 - rho) * (self.p - 2))  # type: ignore[no-any-return]

    def best_given_mean(self, shift: FloatArray) -> tuple[FloatArray, FloatArray]:
        """ρ and the variance, for the mean that is `shift` above the centre."""
        p, (outer, inner), (differences, sums) = self.p, self.squares, self.gaps
        outer = outer + 2 * shift * (shift - self.ends)
        inner = inner + shift * ((p - 2) * shift - 2 * self.inside)
        sums = sums + 4 * shift * ((p - 1) * shift - self.ends - 2 * self.inside)
        gap = np.minimum(differences, sums)
        degenerate = ~(gap > 1e-14 * (outer + inner))
        if degenerate.any():
            raise ValueError(
                f"x{at_index(first_index(degenerate))} has no stationary fit: about the mean, each "
                "series is constant or only alternates in sign, to within rounding"
            )
        # The score is a cubic with one root for |ρ| in [0, 1). Its leading term can vanish, and
        # with it the accuracy of the formula for that root, so each bit is found by bisection.
        low, high = np.zeros(gap.shape), np.ones(gap.shape)
        for _ in range(53):
            size = (low + high) / 2
            rest = 1 - size
            innovations = rest * (outer + rest * inner) + size * gap
            rising = p * ((outer - gap) / 2 + rest * inner) * rest * (1 + size) > size * innovations
            low, high = np.where(rising, size, low), np.where(rising, high, size)
        return np.copysign(size, sums - differences), innovations / p
