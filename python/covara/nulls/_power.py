"""The power of the tests whose null laws are those of MANOVA."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, finite_array, real_number, refuse_first
from .._inputs._parameters import batch_shape
from .._inputs._random import Rng, resolve_seed, spawn_seeds
from ._law import ScalarLaw

#: The standard errors that are met by default: at rank one, and otherwise.
RANK_ONE_PRECISION, PRECISION = 1e-4, 5e-4
# A finer one would take hours.
_FINEST_PRECISION = 1e-5
# Eigenvalues this far below the largest are rounding.
_ROUNDING = 1e-13
_LARGEST = 1e100
# The null draws that find a critical value where no exact law does, and the fewest beyond it.
_NULL_DRAWS, _FEWEST_BEYOND = 2**22, 400


class Power(NamedTuple):
    """The probability of rejecting, and its Monte Carlo standard error, which is 0 if exact."""

    value: FloatArray
    standard_error: FloatArray


def read_precision(precision: float | None) -> float | None:
    """The standard error that the caller asks for, if any."""
    if precision is None:
        return None
    if not _FINEST_PRECISION <= (wanted := real_number(precision, "precision")) < 1:
        raise ValueError(
            f"precision is a standard error, from {_FINEST_PRECISION} to below 1, not {wanted}"
        )
    return wanted


def _noncentralities(values: FloatArray, roots: int) -> FloatArray:
    """The eigenvalues on the last axis, descending, with 0 for those that are rounding."""
    noise = _ROUNDING * np.abs(values).max(axis=-1, keepdims=True, initial=0.0)
    refuse_first(values < -noise, "noncentrality must not be negative, but is", values)
    values = -np.sort(-np.where(values > noise, np.minimum(values, _LARGEST), 0.0))
    if values[..., roots:].any():
        raise ValueError(
            f"noncentrality lists the eigenvalues of one alternative, of which at most {roots} "
            f"can be positive here, not {np.count_nonzero(values, axis=-1).max()}; for a power "
            "curve, give each alternative its own row"
        )
    return values


def _power(
    law: HasPower, values: FloatArray, levels: FloatArray, precision: float | None, seed: int
) -> Power:
    """The power for each row of noncentralities, broadcast against the `levels`."""
    noncentrality = _noncentralities(values, law._design.roots)
    shape = batch_shape(noncentrality=noncentrality.shape[:-1], alpha=levels.shape)
    rows = np.broadcast_to(noncentrality, (*shape, noncentrality.shape[-1]))
    critical = np.broadcast_to(_critical_values(law, levels, seed), (*shape, 3))
    value, error = np.broadcast_to(levels, shape).copy(), np.zeros(shape)
    for index in np.ndindex(shape):
        if positive := rows[index][rows[index] > 0].tolist():
            # A simulated critical value has an error that finer work would not remove.
            is_fine = len(positive) == 1 and law.exact
            wanted = precision or (RANK_ONE_PRECISION if is_fine else PRECISION)
            low, middle, high = critical[index].tolist()
            value[index], error[index] = law._power_at(positive, middle, wanted, seed)
            if low < high:
                ends = [law._power_at(positive, x, 4 * wanted, seed)[0] for x in (low, high)]
                error[index] = np.hypot(error[index], (ends[0] - ends[1]) / 4)
    return Power(value[()], error[()])


def _critical_values(law: ScalarLaw, levels: FloatArray, seed: int) -> FloatArray:
    """On a last axis, each critical value less two standard errors, itself, and plus two."""
    if law.exact:
        return np.repeat(np.asarray(law.isf(levels))[..., None], 3, axis=-1)
    if np.any(np.minimum(levels, 1 - levels) * _NULL_DRAWS < _FEWEST_BEYOND):
        raise ValueError(
            f"{law!r} has no exact law, and its critical value can be simulated only for alpha "
            f"from {_FEWEST_BEYOND / _NULL_DRAWS:.0e}; use Wilks' lambda"
        )
    margin = 2 * np.sqrt(levels * (1 - levels) / _NULL_DRAWS)
    draws = law.rvs(_NULL_DRAWS, rng=spawn_seeds(seed, 1)[0])
    return np.asarray(np.quantile(draws, 1 - levels[..., None] + margin[..., None] * [-1, 0, 1]))


class HasPower(ScalarLaw):
    """The null law of a test of means, whose power depends only on some noncentralities."""

    @property
    def _design(self) -> _core.exact.Design:
        raise NotImplementedError

    def _power_at(
        self, noncentrality: list[float], critical: float, precision: float, seed: int
    ) -> tuple[float, float]:
        return self._design.power(noncentrality, critical, precision, seed)

    def power(
        self,
        noncentrality: ArrayLike,
        alpha: ArrayLike = 0.05,
        *,
        precision: float | None = None,
        rng: Rng = 0,
    ) -> Power:
        """The probability that the test of exact size `alpha` rejects.

        With one root it is a noncentral F probability. With several roots and one positive
        noncentrality it is a quasi-Monte Carlo mean of such probabilities, and otherwise it is
        simulated, at a cost that does not grow with the degrees of freedom.

        Parameters
        ----------
        noncentrality : float or array_like, shape (..., r)
            The eigenvalues of Σ⁻¹ times the population's hypothesis matrix. For k groups that
            matrix is Σᵢ nᵢ (μᵢ - μ)(μᵢ - μ)ᵀ, and for T² the one eigenvalue is n δᵀ Σ⁻¹ δ. Zeros
            may be left out. Leading axes hold several alternatives.
        alpha : float or array_like
            The significance level.
        precision : float, optional
            The largest standard error. By default 1e-4 at rank one, and 5e-4 otherwise.
        rng : int, SeedSequence or Generator
            The seed.

        Returns
        -------
        value, standard_error : float or ndarray

        See Also
        --------
        covara.power_of : The power of any test, from the laws of its samples.

        Examples
        --------
        >>> from covara import nulls
        >>> value, error = nulls.Wilks(p=3, df_error=12, df_hyp=2).power([20])
        >>> print(value.round(3), error < 1e-4)
        0.724 True
        """
        levels = finite_array(alpha, "alpha")
        refuse_first((levels <= 0) | (levels >= 1), "alpha must be between 0 and 1, not", levels)
        wanted, seed = read_precision(precision), resolve_seed(rng)
        values = np.atleast_1d(finite_array(noncentrality, "noncentrality"))
        if not self._stack:
            return _power(self, values, levels, wanted, seed)
        stack = self._stack
        shape = batch_shape(law=stack.shape, noncentrality=values.shape[:-1], alpha=levels.shape)
        rows = np.broadcast_to(values, (*shape, values.shape[-1])).reshape(-1, values.shape[-1])
        levels, result = np.broadcast_to(levels, shape).ravel(), np.empty((2, len(rows)))
        for law, places in stack.places(shape):
            result[:, places] = _power(law, rows[places], levels[places], wanted, seed)
        return Power(*result.reshape(2, *shape))
