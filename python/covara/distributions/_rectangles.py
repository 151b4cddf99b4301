"""The probabilities of rectangles under Gaussian and t laws."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .. import _core
from .._errors import ConvergenceError
from .._inputs._arguments import FloatArray, RealArray, at_index, first_index
from .._inputs._names import column_label
from .._inputs._parameters import batch_shape
from .._inputs._points import read_points
from .._inputs._random import Rng, resolve_seed
from ..linalg._options import OnError, gives_nan
from ..nulls._maximum import read_rtol
from ._vector import VectorLaw

# A rectangle that reaches fewer standard deviations into the support only touches it.
_TOUCHING = 1e-9
# In far tails the weights are skewed, and the spread of the scrambles alone covers only 98%.
_SKEW_MARGIN, _LEAST_SAMPLED_ERROR = 1.5, 1e-11


class Probability(NamedTuple):
    """A probability, and a bound on its absolute error that holds 99 times in 100."""

    value: FloatArray
    error: FloatArray


class RectangleLaw(VectorLaw):
    """A Gaussian or t law, which gives the probabilities of rectangles."""

    _df: FloatArray = np.array(np.inf)

    def cdf(
        self,
        x: ArrayLike,
        *,
        lower_limit: ArrayLike | None = None,
        rtol: float = 1e-4,
        rng: Rng = 0,
        on_error: OnError = "raise",
    ) -> FloatArray:
        """P(`lower_limit` < X ≤ `x`), for limits of shape ``(..., p)``.

        By default there is no lower limit. The other arguments are those of `probability`.

        Examples
        --------
        >>> from covara import Gaussian
        >>> Gaussian(cov=[[1, 0.5], [0.5, 1]]).cdf([[0, 0], [1, float("inf")]]).round(6)
        array([0.333333, 0.841345])
        """
        return np.exp(
            self.logcdf(x, lower_limit=lower_limit, rtol=rtol, rng=rng, on_error=on_error)
        )

    def logcdf(
        self,
        x: ArrayLike,
        *,
        lower_limit: ArrayLike | None = None,
        rtol: float = 1e-4,
        rng: Rng = 0,
        on_error: OnError = "raise",
    ) -> FloatArray:
        """The natural logarithm of `cdf`, which stays finite where that underflows."""
        return self._log_probability({"lower_limit": lower_limit, "x": x}, rtol, rng, on_error)[0]

    def probability(
        self,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        *,
        rtol: float = 1e-4,
        rng: Rng = 0,
        on_error: OnError = "raise",
    ) -> Probability:
        """P(`lower` < X ≤ `upper`), with its error.

        Where at most three variables have a finite limit, quadrature gives twelve digits. Beyond,
        the variables are drawn one by one within their limits (Genz, 1992) from scrambled Sobol
        points, and tilted so that small probabilities are as accurate as large ones (Botev, 2017).

        Parameters
        ----------
        lower, upper : array_like, shape (..., p), optional
            They may be infinite, as they are by default, and one number stands for all variables.
            At most 1,000 variables may have a finite limit.
        rtol : float
            The relative error that is allowed, at least 1e-8.
        rng : int, SeedSequence or Generator, optional
            The seed of the scrambles. Every rectangle of a stack gets the same ones.
        on_error : {"raise", "nan"}
            What a NaN limit, limits in the wrong order or a failure to meet `rtol` gives.

        Returns
        -------
        value, error : float or ndarray
            The truth is within `error` of `value` at least 99 times in 100.

        Raises
        ------
        ConvergenceError
            If meeting `rtol` would take more than minutes.

        See Also
        --------
        covara.nulls.MaxT : The chance that some variable is outside its limits, however small.

        Examples
        --------
        >>> from covara import Gaussian
        >>> law = Gaussian(cov=0.5 + 0.5 * np.eye(9))
        >>> value, error = law.probability(lower=0)
        >>> print(value.round(4), error < 1e-5)
        0.1 True
        """
        logs, errors = self._log_probability({"lower": lower, "upper": upper}, rtol, rng, on_error)
        values = np.exp(logs)
        # The margin stops just short of rtol, which rounding could otherwise pass.
        widened = np.maximum(errors, np.minimum(_SKEW_MARGIN * errors, 0.999 * read_rtol(rtol)))
        errors = np.where(errors > _LEAST_SAMPLED_ERROR, widened, errors)
        return Probability(values, values * errors)

    def _log_probability(
        self, limits: dict[str, ArrayLike | None], rtol: float, rng: Rng, on_error: OnError
    ) -> tuple[FloatArray, FloatArray]:
        """The logarithm, and the relative error. `limits` has the lower and then the upper."""
        geometry, tolerant = self._geometry, gives_nan(on_error)
        lower, upper = self._read_limits(limits, tolerant)
        law = geometry.center, geometry.columns, np.asarray(self._df)
        logs, errors = _core.rectangles.probabilities(
            law, (lower, upper), read_rtol(rtol), resolve_seed(rng), tolerant
        )
        if geometry.singular:
            for index in map(tuple, np.argwhere(errors == np.inf)):
                factor = np.broadcast_to(law[1], logs.shape + law[1].shape[-2:])[index]
                gaps = np.broadcast_arrays(lower - law[0], upper - law[0], logs[..., None])
                errors[index] = 0
                if _depth(factor, gaps[0][index], gaps[1][index]) > _TOUCHING:
                    if not tolerant:
                        raise ConvergenceError(
                            f"the rectangle{at_index(tuple(map(int, index)))} meets the support of "
                            "this singular law in too thin a region to sample; widen its limits"
                        )
                    logs[index] = errors[index] = np.nan
        return logs[()], errors[()]

    def _read_limits(
        self, limits: dict[str, ArrayLike | None], tolerant: bool
    ) -> tuple[RealArray, RealArray]:
        """Limits that are in order, or NaN if that is tolerated."""
        lower, upper = (
            read_points(
                end if given is None else given, self.p, self.names, name, scalar=True, finite=False
            )
            for (name, given), end in zip(limits.items(), (-np.inf, np.inf), strict=True)
        )
        first, second = limits
        batch_shape(law=self.batch_shape, **{first: lower.shape[:-1], second: upper.shape[:-1]})
        if not (wrong := ~(lower <= upper)).any():
            return lower, upper
        if tolerant:
            return lower, np.where(wrong, np.nan, upper)
        *index, column = place = first_index(wrong)
        low, high = (limit[place] for limit in np.broadcast_arrays(lower, upper))
        where = f"in {column_label(self.names, column)}{at_index(index)}"
        if low > high:
            raise ValueError(f"{first} must not exceed {second}, but {low} > {high} {where}")
        name = first if np.isnan(low) else second
        raise ValueError(f"{name} has nan {where}; use an infinity where there is no limit")


def _depth(factor: FloatArray, lower: FloatArray, upper: FloatArray) -> float:
    """How many standard deviations inside all its limits `factor` z can lie, up to 1."""
    rows, bounds = np.vstack([factor, -factor]), np.concatenate([upper, -lower])
    lengths = np.linalg.norm(rows, axis=1)
    kept = np.isfinite(bounds) & (lengths > 0)
    sides = np.column_stack([lengths, rows])[kept] / lengths[kept, None]
    goal, ranges = -np.eye(sides.shape[1])[0], [(None, 1)] + [(None, None)] * factor.shape[1]
    found = scipy.optimize.linprog(goal, sides, bounds[kept] / lengths[kept], bounds=ranges)
    return -float(found.fun) if found.success else 1.0
