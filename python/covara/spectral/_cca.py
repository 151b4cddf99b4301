"""Canonical correlation analysis."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg
from .._errors import NotPositiveDefiniteError
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, RealArray, any_of, at_first, first_index, integer
from .._inputs._frames import with_index_of
from .._inputs._names import Names, Tabular, column_label, to_frame
from .._inputs._parameters import batch_shape
from .._inputs._random import Rng
from .._inputs._types import DataFrame
from .._inputs._variables import Variables, positions
from .._samples import Data, DataLike, Moments, NanPolicy, rows_side_by_side, with_columns
from .._samples._moments import moments_of
from .._samples._rows import Rows
from .._samples._table import Table
from ..distributions._gaussian import Gaussian
from ..inference import TestResult
from ..inference._calibration import DRAWS, plan
from ..inference._checks import Spread, blank, counted
from ..inference._hypothesis import Hypothesis
from ..linalg._options import OnError, gives_nan
from ._axes import Centering
from ._components import first_few
from ._input import read_or_population, require_sample, sample_size
from ._projection import centered_scores

# Whitening loses as many digits as a variance inflation has. Beyond this, it is done twice.
_MOST_INFLATION = 1e4


class Variates(NamedTuple):
    """The canonical variates of both sides. That of a side which was not given is None."""

    x: FloatArray | None
    y: FloatArray | None


class CCA(Immutable, Tabular):
    """Canonical correlations, as `cca` returns them. There are k = min(x_rank, y_rank) pairs.

    Attributes
    ----------
    correlations : ndarray, shape (..., k)
        Descending.
    x_weights, y_weights : ndarray, shapes (..., p, k) and (..., q, k)
        Each column gives a variate of variance 1. The largest x weight is positive, and the y
        weights make the correlation positive.
    x_names, y_names, names : tuple or None
        Those of each side, and of both together.
    n : int or None
        The number of rows. A Gaussian law has none.
    p, q, k, omitted : int
    x_rank, y_rank : int
        The dimension that each side spans: p and q, unless its variables are collinear.
    batch_shape : tuple of int
    """

    correlations: FloatArray
    x_weights: FloatArray
    y_weights: FloatArray
    x_names: Names
    y_names: Names
    names: Names
    n: int | None
    p: int
    q: int
    k: int
    x_rank: int
    y_rank: int
    omitted: int
    batch_shape: tuple[int, ...]
    _moments: Moments

    def __init__(self, x: Data, y: Data, joint: Moments, labels: tuple[str, str]) -> None:
        (correlations, x_weights, y_weights), (x_rank, y_rank) = _pairs(x, y, joint, labels)
        self._set(
            correlations=correlations,
            x_weights=x_weights,
            y_weights=y_weights,
            x_names=x.names,
            y_names=y.names,
            names=joint.names,
            n=sample_size(x),
            p=x.p,
            q=y.p,
            k=min(x_rank, y_rank),
            x_rank=x_rank,
            y_rank=y_rank,
            omitted=joint.omitted,
            batch_shape=joint.batch_shape,
            _moments=joint,
        )

    @cached_property
    def standard_errors(self) -> FloatArray:
        """(1 - r²) / √n, for many Gaussian rows and correlations that are distinct and not 0."""
        n = require_sample(self.n, "a standard error")
        return read_only((1 - self.correlations**2) / math.sqrt(n))

    def scores(self, x: ArrayLike | None = None, y: ArrayLike | None = None) -> Variates:
        """The variates, of shape ``(..., k)``, of points of shapes ``(..., p)`` and ``(..., q)``.

        Frames are matched by name, so one that holds both sides can serve as both. The batch
        axes broadcast against a stack's, so its own rows go in as ``np.moveaxis(x, -2, 0)``.
        """
        if x is None and y is None:
            raise TypeError("scores needs x, y or both")
        first, second = self._samples
        return Variates(
            None if x is None else centered_scores(x, "x", self.x_names, first, self.x_weights),
            None if y is None else centered_scores(y, "y", self.y_names, second, self.y_weights),
        )

    def scores_frame(self, x: ArrayLike | None = None, y: ArrayLike | None = None) -> Variates:
        """`scores` as pandas frames with the columns CC1, CC2, ..., and each side's index."""
        sides = zip((x, y), self.scores(x, y), strict=True)
        return Variates(
            *(None if z is None else with_index_of(side, z, self._headings) for side, z in sides)
        )

    @property
    def _headings(self) -> list[str]:
        return [f"CC{j + 1}" for j in range(self.k)]

    @cached_property
    def _samples(self) -> list[tuple[int | None, Centering]]:
        mean, remainder = self._moments.mean, self._moments._remainder
        remainder = np.zeros(mean.shape) if remainder is None else remainder
        variances = self._moments.cov.diagonal(0, -2, -1)
        return [
            (self.n, Centering(mean[..., side], remainder[..., side], variances[..., side]))
            for side in (slice(self.p), slice(self.p, None))
        ]

    def test(
        self,
        k: int = 0,
        *,
        method: str = "auto",
        draws: int = DRAWS,
        rng: Rng = None,
        on_error: OnError = "raise",
    ) -> TestResult:
        """Test that only the first `k` canonical correlations differ from zero.

        The statistic is -log of Wilks' lambda. For ``k = 0`` the p-value is exact if either side
        is Gaussian. For larger `k` it is exact only in the limit where the first `k` correlations
        are 1, and errs on the large side otherwise. See `covara.inference` for the keywords.

        Examples
        --------
        >>> from covara import Moments
        >>> result = cca(Moments(30, cov=[[1, 0.5], [0.5, 1]]), blocks=([0], [1])).test()
        >>> print(result.ratio.round(2), result.pvalue.round(4))
        0.75 0.0049
        """
        n, wanted = require_sample(self.n, "a test"), plan(method, draws, rng)
        k = integer(k, "k", maximum=self.k - 1)
        perfect = 1 - self.correlations[..., k] ** 2 <= 4 * self._moments.rtol
        if not gives_nan(on_error) and any_of(perfect):
            raise ValueError(
                f"canonical correlation {k + 1}{at_first(perfect)} is 1, so the test "
                "is undefined: the two sides share a variable, or a combination of variables"
            )
        p, q = self.x_rank - k, self.y_rank - k
        correlations = blank(self.correlations[..., k:], np.asarray(perfect), 1)
        remaining = Hypothesis.of_correlations(correlations, p, q, n - 1 - k)
        calibration = remaining.test("wilks", wanted)
        hypothesis = "all canonical correlations are zero"
        if k:
            if wanted.method == "exact":
                raise ValueError('only the test with k = 0 is exact; use method="auto"')
            hypothesis = f"all canonical correlations after number {k} are zero"
            if wanted.method != "approximation":
                calibration.basis = "approximate for Gaussian data"
            if calibration.method == "exact":
                calibration.method = "approximation"
        return TestResult(
            "Test of canonical correlations",
            hypothesis,
            "-log lambda",
            [Data(self._moments, "x")],
            calibration,
            _ratio="Wilks' lambda",
        )

    def to_frame(self) -> DataFrame:
        """The weights as a pandas frame, with a row for each side and variable."""
        sides = ("x", self.x_names or range(self.p)), ("y", self.y_names or range(self.q))
        index = [(side, name) for side, names in sides for name in names]
        weights = np.concatenate([self.x_weights, self.y_weights], axis=-2)
        frame = to_frame(weights, None, self._headings)
        return frame.set_index([list(level) for level in zip(*index, strict=True)])

    def __repr__(self) -> str:
        fields = [f"n={self.n}"] * (self.n is not None) + [f"p={self.p}", f"q={self.q}"]
        fields += [f"omitted={self.omitted}"] * bool(self.omitted)
        stack = f"batch_shape={self.batch_shape}"
        fields.append(stack if self.batch_shape else f"correlations={first_few(self.correlations)}")
        return f"CCA({', '.join(fields)})"


def _pairs(
    x: Data, y: Data, joint: Moments, labels: tuple[str, str]
) -> tuple[list[FloatArray], tuple[int, int]]:
    """The correlations and each side's weights; and the sides' ranks."""
    if joint.n < 3:
        raise ValueError(f"cca needs at least {joint.p + 1} rows, but has {joint.n}")
    p, cov = x.p, joint.cov
    if joint.n > joint.p:
        rtol = max(joint.rtol, 1 / _MOST_INFLATION) if x.has_rows else joint.rtol
        with suppress(NotPositiveDefiniteError):
            whiteners = _side_whiteners(cov, p, rtol)
            return _core.eigen.canonical_pairs(cov[..., :p, p:], *whiteners), (p, y.p)
    # Reduce each side to uncorrelated combinations, as many as its rank, and solve for those.
    first = _basis(Spread(cov[..., :p, :p], joint.rtol, x.names, labels[0]))
    second = _basis(Spread(cov[..., p:, p:], joint.rtol, y.names, labels[1]))
    x_rank, y_rank = first.shape[-1], second.shape[-1]
    if joint.n <= x_rank + y_rank:
        raise ValueError(
            f"cca needs at least {joint.p + 1} rows for {p} + {y.p} variables, but has "
            f"{counted(joint.n, 'row')}, which would force a correlation of 1; drop variables, or "
            "reduce them with pca"
        )
    if x.has_rows:
        reduced = _beside(_times(x.centered(), first), _times(y.centered(), second))
        cov = Moments.from_data(reduced).cov
        cross, whiteners = cov[..., :x_rank, x_rank:], _side_whiteners(cov, x_rank, None)
    else:
        cross = _times(_times(first.mT, cov[..., :p, p:]), second)
        whiteners = [np.eye(x_rank), np.eye(y_rank)]
    correlations, left, right = _core.eigen.canonical_pairs(cross, *whiteners)
    left, right = _times(first, left), _times(second, right)
    signs = _core.components.leading_signs(left.mT)[..., None, :]
    return [correlations, left * signs, right * signs], (x_rank, y_rank)


def _whitener(cov: FloatArray, rtol: float | None) -> FloatArray:
    """W with Wᵀ cov W = I."""
    return linalg.cholesky(linalg.precision(cov, rtol=rtol), rtol=0.0)


def _side_whiteners(cov: FloatArray, p: int, rtol: float | None) -> list[FloatArray]:
    return [_whitener(cov[..., :p, :p], rtol), _whitener(cov[..., p:, p:], rtol)]


def _basis(side: Spread) -> FloatArray:
    """W with Wᵀ cov W = I, and as many columns as the side's rank. A constant is refused."""
    with suppress(NotPositiveDefiniteError):
        return _whitener(side.cov, side.rtol)
    deviations = np.sqrt(side.cov.diagonal(0, -2, -1))[..., None]
    if (constant := deviations[..., 0] == 0).any():
        side.refuse(first_index(constant)[:-1])
    ranks = np.asarray(linalg.rank(side.cov, rtol=side.rtol))
    rank = int(ranks.max())
    if (lower := ranks < rank).any():
        # The samples of a stack must have the same number of pairs.
        side.refuse(first_index(lower))
    values, vectors = linalg.eigh(side.cov / deviations / deviations.mT)
    return vectors[..., -rank:] / np.sqrt(values[..., None, -rank:]) / deviations


def _times(left: FloatArray, right: FloatArray) -> FloatArray:
    """A product that, unlike NumPy's, Ctrl-C can interrupt."""
    return _core.components.project(left, right, (None, None, None))[0]


def _beside(x: RealArray, y: RealArray) -> FloatArray:
    if x.ndim > 2 or y.ndim > 2:
        shape = (*batch_shape(x=x.shape[:-2], y=y.shape[:-2]), x.shape[-2])
        x, y = (np.broadcast_to(side, (*shape, side.shape[-1])) for side in (x, y))
    return np.concatenate([x, y], axis=-1)


def _side_by_side(first: Rows, second: Rows, omitted: int) -> tuple[Data, Data, Moments]:
    x, y = Data(first, "x", omitted), Data(second, "y", omitted)
    values = _beside(first.values, second.values)
    names = None if x.names is None or y.names is None else x.names + y.names
    rows = first._replace(values=values, names=names, epsilon=max(first.epsilon, second.epsilon))
    try:
        return x, y, moments_of(rows, omitted)
    except ValueError as error:
        fault = error
    x.moments, y.moments  # noqa: B018 (each side names its own fault)
    raise fault


def _split(
    whole: Table | Moments | Gaussian, blocks: tuple[Variables, Variables], nan_policy: NanPolicy
) -> tuple[Data, Data, Moments]:
    """The two sides. What the other columns hold, text or NaN, does not matter."""
    if isinstance(blocks, str | set) or not hasattr(blocks, "__len__") or len(blocks) != 2:
        raise TypeError(f"blocks must be two selections of variables, (a, b), not {blocks!r:.60}")
    p, names = whole.p, whole.names
    a, b = (positions(block, p, f"blocks[{i}]", names) for i, block in enumerate(blocks))
    if not (a and b):
        raise ValueError("each of the two blocks must hold at least one variable")
    if shared := set(a) & set(b):
        raise ValueError(f"{column_label(names, min(shared))} is in both blocks; choose one")
    both = read_or_population(whole.marginal(a + b), nan_policy)
    return both.select(range(len(a))), both.select(range(len(a), both.p)), both.moments


def cca(
    x: DataLike | Gaussian,
    y: ArrayLike | None = None,
    *,
    blocks: tuple[Variables, Variables] | None = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> CCA:
    """The pairs of linear combinations of two sets of variables that correlate most.

    The correlations do not change under any invertible affine map of either side. A side may
    have collinear variables, such as the indicators of all the levels of a factor. Its weights are
    then the shortest, on the correlation scale, that give the variates.

    Parameters
    ----------
    x : data or Gaussian
        One side's rows; or, with `blocks`, rows, `Moments` or a law that holds both sides.
    y : data, optional
        The other side's rows.
    blocks : pair of selections, optional
        The positions or names of each side's variables in `x`.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}

    Returns
    -------
    CCA

    See Also
    --------
    CCA.test : How many of the correlations differ from zero.

    References
    ----------
    Hotelling (1936), Biometrika 28.

    Examples
    --------
    >>> from covara import Gaussian
    >>> law = Gaussian(cov=[[1, 0, 0.6], [0, 4, 0], [0.6, 0, 1]])
    >>> result = cca(law, blocks=([0, 1], [2]))
    >>> result
    CCA(p=2, q=1, correlations=[0.6])
    >>> result.x_weights
    array([[1.],
           [0.]])
    """
    if (y is None) == (blocks is None):
        raise TypeError("give either the two sides, cca(x, y), or one whole and blocks=(a, b)")
    if blocks is not None:
        sides = _split(with_columns(x, columns, "x"), blocks, nan_policy)
        return CCA(*sides, ("blocks[0]", "blocks[1]"))
    if isinstance(x, Moments | Gaussian) or isinstance(y, Moments | Gaussian):
        raise TypeError(
            "separate moments or laws say nothing of how the sides covary; pass those of all "
            "the variables, with blocks=(a, b)"
        )
    return CCA(*_side_by_side(*rows_side_by_side(x, y, nan_policy, columns)), ("x", "y"))
