"""Principal component analysis."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray, choice, integer, probability, real_number
from .._inputs._random import Rng, resolve_seed
from .._inputs._variables import Variables
from .._samples import Data, DataLike, Moments, NanPolicy
from .._samples._rows import Rows
from ..distributions._gaussian import Gaussian
from ..inference import adjust_pvalues
from ..simulation._result import Interval
from ._axes import Axes, principal_axes
from ._components import Components, wanted_count
from ._counting import (
    SLACK,
    Choice,
    condition_indices,
    equality_pvalues,
    information_criterion,
    leading_run,
    shuffled_bars,
    varying_columns,
)
from ._held_out import held_out_loglik
from ._input import read_or_population, require_observations, require_sample
from ._intervals import heavy_tailed, value_intervals

_METHODS = ("variance", "condition", "test", "aic", "bic", "cv", "parallel")
# Rows with up to this many numbers are copied for later. Larger ones would cost more than the fit.
_MOST_COPIED = 1 << 18


class PCA(Components):
    """Principal components, as `pca` returns them. See `Components` for the attributes."""

    _axes: Axes
    _source: Rows | Moments
    #: Whether `_source` is still the caller's own array.
    _borrowed: bool

    def __init__(self, data: Data, k: int, standardize: bool, ddof: int) -> None:
        axes, source = principal_axes(data, k, standardize), data._source
        self._describe(data, axes.centering, standardize, ddof)
        borrowed = isinstance(source, Rows) and source.values.size > _MOST_COPIED
        if isinstance(source, Rows) and not borrowed:
            source = source._replace(values=source.values.copy("K"))
        self._set(
            k=k,
            values=axes.values * self._factor,
            vectors=axes.vectors,
            total_variance=axes.total * self._factor,
            explained=axes.values / axes.total[..., None],
            _axes=axes,
            _source=source,
            _borrowed=borrowed,
        )

    @cached_property
    def condition_indices(self) -> FloatArray:
        """λ₁ / λⱼ for each component. It is infinite for one without variance."""
        return read_only(condition_indices(self.values))

    def _decompose_again(self, k: int) -> Axes:
        """Another decomposition of the source, which must agree with the first."""
        axes, first = principal_axes(Data(self._source, "x"), k, self.scale is not None), self._axes
        if self._borrowed:
            slack = 1e-9 * np.sqrt(first.centering.variances) + 1e-15 * np.abs(self.mean)
            if not (
                np.allclose(axes.values[..., : self.k], first.values, rtol=1e-6, atol=0)
                and np.allclose(axes.centering.variances, first.centering.variances, 1e-9, 0)
                and np.all(np.abs(self.mean - axes.centering.known_mean()) <= slack)
            ):
                raise ValueError(
                    "x has changed since pca() read it, and was too large to be copied; call "
                    "pca() again, or pass it a copy"
                )
        return axes

    @property
    def _most(self) -> int:
        """How many components can have any variance."""
        return self.p if self.n is None else min(self.p, self.n - 1)

    @cached_property
    def _whole(self) -> Axes:
        """All the components, whatever `k` is."""
        return self._axes if self.k == self._most else self._decompose_again(self._most)

    def _unchanged_rows(self) -> Rows:
        if self._borrowed:
            self._decompose_again(self.k)
        return Data(self._source, "x")._rows()

    @cached_property
    def _rows(self) -> FloatArray | None:
        """The centered rows, standardized if the components are."""
        if isinstance(self._source, Moments):
            return None
        rows = Data(self._unchanged_rows(), "x").centered()
        if self.scale is not None:
            rows /= np.sqrt(self._centering.variances)[..., None, :]
        return rows

    def intervals(self, level: float = 0.95, assume: str = "auto") -> Interval:
        """A confidence interval for each of the population's first k eigenvalues.

        The intervals are not simultaneous. Each is valid in large samples for an eigenvalue that is
        well separated from its neighbours, and corrects for the bias of sample eigenvalues.

        Parameters
        ----------
        level : float
        assume : {"auto", "gaussian", "elliptical", "none"}
            "elliptical" estimates the kurtosis κ, and "none" the fourth moments of the scores.
            Both need the rows. "auto" is "gaussian", widened to hold the interval of "none" for
            components whose scores have significantly heavy tails.

        Returns
        -------
        Interval
            ``low`` and ``high``, each of shape ``(..., k)``.

        References
        ----------
        Lawley (1956), Biometrika 43.

        Examples
        --------
        >>> from covara import Moments
        >>> low, high = pca(Moments(1000, cov=[[4, 0], [0, 1]])).intervals()
        >>> low.round(2), high.round(2)
        (array([3.67, 0.92]), array([4.37, 1.1 ]))
        """
        assume = choice(assume, "assume", ("auto", "gaussian", "elliptical", "none"))
        level, n = probability(level, "level"), require_sample(self.n, "an interval")
        if assume == "auto":
            low, high = self.intervals(level, "gaussian")
            if not self._heavy_tailed.any():
                return Interval(low, high)
            robust = self.intervals(level, "none")
            return Interval(
                np.where(self._heavy_tailed, np.minimum(low, robust.low), low),
                np.where(self._heavy_tailed, np.maximum(high, robust.high), high),
            )
        purpose, standardized = f"assume={assume!r}", self.scale is not None
        rows = None if assume == "gaussian" else require_observations(self._rows, purpose)
        low, high = value_intervals(self._whole, (n, self.k), standardized, level, assume, rows)
        return Interval(low * self._factor, high * self._factor)

    @cached_property
    def _heavy_tailed(self) -> NDArray[np.bool_]:
        """The components whose scores are evidence against Gaussian data."""
        if self._rows is None:
            return np.zeros(self.values.shape, bool)
        return heavy_tailed(self._whole, self._rows, self.k)

    def _noise_variance(self, k: int) -> FloatArray:
        """The mean of the eigenvalues after the first `k`, or zero if there are none."""
        values, _, total, _ = self._axes
        rest = total - values[..., :k].sum(axis=-1)
        if k > self.k or (rest < 1e-6 * total).any():
            rest = self._whole.values[..., k:].sum(axis=-1)
        noise: FloatArray = rest * (self._factor / max(self.p - k, 1))
        return noise

    def spiked(self, k: int | None = None) -> Gaussian:
        """The Gaussian with the first `k` components, and equal variances in all other directions.

        That variance is the mean of the other p - k eigenvalues. The law is in the data's units,
        and with ``ddof=0`` it is the maximum likelihood fit. `k` defaults to the result's own.

        References
        ----------
        Tipping and Bishop (1999), Journal of the Royal Statistical Society B 61.

        Examples
        --------
        >>> from covara import Moments
        >>> pca(Moments(50, [0, 0, 0], np.diag([9, 3, 1]))).spiked(1).var
        array([9., 2., 2.])
        """
        count = self.k if k is None else integer(k, "k", maximum=self._most)
        noise = self._noise_variance(count)[..., None]
        values, vectors = self.values, self.vectors
        if count != self.k:
            axes = self._axes if count < self.k else self._whole
            values, vectors = axes.values[..., :count] * self._factor, axes.vectors[..., :count]
        loadings = vectors * np.sqrt(np.maximum(values - noise, 0.0))[..., None, :]
        if self.scale is not None:
            loadings, noise = loadings * self.scale[..., None], noise * self.scale**2
        cov = loadings @ loadings.mT
        diagonal = cov.reshape(*self.batch_shape, self.p**2)[..., :: self.p + 1]
        diagonal += noise
        return Gaussian(self._centering.mean, cov, names=self.names)

    def choose_k(
        self,
        method: str,
        *,
        threshold: float | None = None,
        alpha: float = 0.05,
        rng: Rng = None,
        folds: int = 10,
        draws: int | None = None,
    ) -> Choice:
        """How many components to keep. All are considered, whatever `k` was given to `pca`.

        Parameters
        ----------
        method : str
            - "variance": the fewest that explain the share `threshold`, by default 0.9.
            - "condition": those with λ₁ / λⱼ at most `threshold`, by default 10.
            - "test": the fewest that leave eigenvalues which pass Mauchly's test of equality
              at level `alpha` with Holm's correction.
            - "aic", "bic": the best `spiked` model by that criterion.
            - "cv": the `spiked` model with the best held-out likelihood. Standardized
              variables each get a noise variance of their own, as in factor analysis.
            - "parallel": those that beat, at level `alpha`, the same component of data whose
              columns are shuffled independently.

            "test", "aic" and "bic" do not hold for standardized variables, and refuse them.
        threshold, alpha : float
        rng : int, SeedSequence or Generator, optional
            For "cv" and "parallel". By default 0.
        folds : int
            For "cv".
        draws : int, optional
            For "parallel". By default, 10 / alpha - 1.

        Returns
        -------
        Choice

        See Also
        --------
        covara.plot.scree : Shows the choice among the eigenvalues.

        Examples
        --------
        >>> x = np.random.default_rng(0).standard_normal((500, 6)) * [5, 3, 1, 1, 1, 1]
        >>> pca(x).choose_k("bic").k
        2
        """
        method, standardized = choice(method, "method", _METHODS), self.scale is not None
        alpha, purpose = probability(alpha, "alpha"), f"choose_k({method!r})"
        if threshold is not None and method not in ("variance", "condition"):
            raise ValueError(f"{purpose} takes no threshold; only 'variance' and 'condition' do")
        if method in ("test", "aic", "bic") and standardized:
            raise ValueError(
                f"{purpose} assumes the law of a covariance, which a correlation matrix does not "
                "follow; use 'parallel' or 'cv', or standardize=False"
            )
        seed = resolve_seed(0 if rng is None else rng) if method in ("cv", "parallel") else 0
        values, p, varying = self._whole.values, self.p, None
        variances = self._whole.centering.variances
        if method in ("test", "aic", "bic", "cv") and not variances.all():
            varying = varying_columns(variances, self.names, purpose)
            p = int(varying.sum())
            values = values[..., :p]
        if method == "variance":
            share = 0.9 if threshold is None else real_number(threshold, "threshold")
            if not 0 < share <= 1:
                raise ValueError(f"threshold must be a share above 0 and at most 1, not {share}")
            scores = values.cumsum(axis=-1) / self._whole.total[..., None]
            k = 1 + leading_run(scores[..., :-1] < share - SLACK)
        elif method == "condition":
            limit = 10.0 if threshold is None else real_number(threshold, "threshold")
            if limit < 1:
                raise ValueError(f"threshold bounds λ₁ / λₖ, so it must be at least 1, not {limit}")
            scores = condition_indices(values)
            k = leading_run(scores <= limit * (1 + SLACK))
        elif method == "test":
            scores = adjust_pvalues(equality_pvalues(values, require_sample(self.n, purpose), p))
            k = leading_run(scores <= alpha)
        elif method == "cv":
            require_sample(self.n, purpose)
            folds = integer(folds, "folds", minimum=2)
            rows = require_observations(self._rows, purpose)
            rows = rows if varying is None else rows[..., varying]
            scores = held_out_loglik(rows, values, standardized, folds, seed)
            k = scores.argmax(-1)
        elif method == "parallel":
            df = require_sample(self.n, purpose) - 1
            bars = shuffled_bars(self._whole, self._rows, df, standardized, alpha, draws, seed)
            scores, k = bars * self._factor, leading_run(values > bars * (1 + SLACK))
        else:
            scores = information_criterion(values, require_sample(self.n, purpose), p, method)
            k = scores.argmin(-1)
        first = int(method in ("variance", "condition", "parallel"))
        candidates = np.arange(first, first + scores.shape[-1])
        return Choice(k if self.batch_shape else int(k), scores, candidates, method)


def pca(
    x: DataLike | Gaussian,
    k: int | None = None,
    *,
    standardize: bool = False,
    ddof: int = 1,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> PCA:
    """The principal components: the eigenvalues and eigenvectors of the covariance.

    From rows, a large offset costs no digits, a tiny component is found as a singular value
    decomposition would find it, and more variables than rows need no p x p matrix.

    Parameters
    ----------
    x : data or Gaussian
        An ``(..., n, p)`` array, a frame or a `Moments`; or a law, for the population's components.
    k : int, optional
        How many to keep. By default all that can have variance: min(p, n - 1).
    standardize : bool
        Whether to decompose the correlation matrix, so that units do not matter.
    ddof : int
        Variances have the divisor ``n - ddof``.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}

    Returns
    -------
    PCA

    See Also
    --------
    sparse_pca : Components with exact zeros among their loadings.
    asymptotics : The sampling variation of the eigenvalues and vectors.

    Examples
    --------
    >>> result = pca([[2, 0], [-2, 0], [0, 1], [0, -1]], ddof=0)
    >>> result
    PCA(n=4, p=2, k=2, explained=[0.8, 0.2])
    >>> result.values, result.scores([3, 1])
    (array([2. , 0.5]), array([3., 1.]))
    """
    data = read_or_population(x, nan_policy, columns)
    return PCA(data, wanted_count(k, data), bool(standardize), ddof)
