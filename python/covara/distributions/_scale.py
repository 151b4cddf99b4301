"""A law's scale matrices, with their factors, ranks and rounding errors."""

import numpy as np

from .. import _core
from .._errors import refusing_overflow
from .._immutable import cached_property
from .._inputs._arguments import EPS, FloatArray, any_of
from .._inputs._parameters import default_rtol, symmetric_copy
from ..linalg._rounding import tolerances
from ._factorize import Factored, if_well_conditioned, of_matrix, without_noise
from ._support import Support, padded


class Scale:
    """A stack of semidefinite matrices, which are factorised once, when first needed.

    Marginals, maps, sums and conditionals come from the matrices where those are the more exact,
    and else from the factors, which keep a rank and hold far smaller variances. Whoever shows an
    array to users locks it.
    """

    p: int
    rtol: float
    #: Exactly symmetric.
    matrix: FloatArray
    #: How far each coordinate of the support may be off, through rounding in what it came from.
    slack: FloatArray | None = None
    #: A matrix R with R Rᵀ = `matrix`, where that says more about the rank.
    root: FloatArray | None = None
    #: The error in each row of `root`.
    noise: FloatArray | None = None
    #: For a Schur complement, the earlier deviations and the slopes on standardised variables.
    subtraction: tuple[FloatArray, FloatArray] | None = None
    #: The tolerance of the input's dtype, at which entries count as equal.
    input_rtol = 0.0
    #: The inverse of `factor`, where it is known first.
    inverse_factor: FloatArray | None = None

    def _factorize(self) -> tuple[FloatArray, FloatArray]:
        root, noise = self.root, self.noise
        if self.subtraction is not None:
            return self._keep(without_noise(self.matrix, *self.subtraction))
        if root is None or noise is None:
            # What follows from a regular matrix stays regular, even at the edge of the tolerance.
            rtol = 0.0 if vars(self).get("singular") is False else self.rtol
            return self._keep(of_matrix(self.matrix, rtol))
        if root.shape[-1] >= self.p and (found := if_well_conditioned(self.matrix, noise)):
            self.root = None
            return self._keep(found)
        return self._keep(Factored(*_core.laws.factor_of_root(root, noise)))

    def _keep(self, found: Factored) -> tuple[FloatArray, FloatArray]:
        if found.slack is not None:
            self.root = found.factor
            self.slack = found.slack if self.slack is None else self.slack + found.slack
            self.singular = any_of(found.rank < self.p)
        self.factor, self.rank = found.factor, found.rank[()]
        return self.factor, self.rank

    @cached_property
    def prefers_matrix(self) -> bool:
        """Whether `matrix` is more exact than `factor`, as a source of other laws."""
        if not self.singular or self.root is not None:
            return self.root is None
        # Eigenvalues that fade gradually into rounding, as a smooth kernel's do, are cut off in
        # the factor. A few of the variables can still resolve them.
        fading = any_of(self.rtol * self._support.condition**2 > 1e-6)
        return fading and self.rtol <= default_rtol(self.p, EPS)

    @cached_property
    def _row_errors(self) -> FloatArray:
        """The error in each row of `factor`. A factor of full rank counts as exact."""
        least = tolerances(self.p).of_root / 8 * self.deviations
        if not self.singular:
            return least
        noise = self.noise
        if noise is None:
            noise = self.rtol * self._support.condition[..., None] * self.deviations
        noise = np.minimum(noise, self.rtol**0.5 * self.deviations)
        return np.maximum(least, noise * (self.rank < self.p)[..., None])  # type: ignore[no-any-return]

    @cached_property
    def factor(self) -> FloatArray:
        """Lower triangular, with its first `rank` columns nonzero."""
        return self._factorize()[0]

    @cached_property
    def rank(self) -> FloatArray:
        """For one matrix it is a NumPy scalar, whose arithmetic is quick. So is `logdet`."""
        return self._factorize()[1]

    @cached_property
    def singular(self) -> bool:
        """Whether any matrix of the stack is."""
        return any_of(self.rank < self.p)

    @property
    def dimension(self) -> FloatArray | np.float64:
        """The rank, as one number unless some matrix is singular."""
        return self.rank if self.singular else np.float64(self.p)

    @cached_property
    @refusing_overflow
    def precision(self) -> FloatArray:
        """The inverse. A singular matrix is refused."""
        if self.singular or self.prefers_matrix:
            rtol = self.rtol if self.singular else 0.0
            return _core.linalg.precision(self.matrix, (False, rtol), None)
        factors = self.factor[..., None, :, :]
        inverse = _core.laws.whiten(self.origin, factors, False, np.eye(self.p), False)[0]
        return symmetric_copy(inverse @ inverse.mT)

    @cached_property
    def deviations(self) -> FloatArray:
        """The square roots of the diagonal."""
        return np.sqrt(self.matrix.diagonal(0, -2, -1))

    @cached_property
    def logdet(self) -> FloatArray:
        """The sum of the logarithms of the positive eigenvalues."""
        if self.inverse_factor is not None:
            return -_core.laws.log_diagonal(self.inverse_factor)[()]
        triangle = self.factor
        if self.singular:
            # With the longest rows first, QR keeps the digits of variables in small units.
            order = np.argsort(-self.deviations, axis=-1)[..., None]
            columns = np.take_along_axis(self.columns, order, -2)
            triangle = padded(_core.laws.orthonormalize(columns, 0)[1])
        return _core.laws.log_diagonal(triangle)[()]

    @property
    def columns(self) -> FloatArray:
        """The factor without the columns that are zero throughout the stack."""
        return self.factor[..., : int(self.rank.max(initial=0))] if self.singular else self.factor

    @cached_property
    def _support(self) -> Support:
        return Support(self.columns, self.deviations, self.rtol, self.slack)

    @cached_property
    def origin(self) -> FloatArray:
        """A vector of zeros."""
        return np.zeros(self.p)
