"""Canonical correlations against statsmodels and NumPy."""

from functools import partial
from typing import Any

import numpy as np

from cases.spectral.pca import tables
from covara import spectral
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close


def sides(count: int, n: int, p: int) -> list[Any]:
    return [np.ascontiguousarray(side) for side in np.split(tables(count, n, 2 * p), 2, axis=-1)]


def against_statsmodels(n: int, p: int, layout: Any = np.asarray) -> Contest:
    from statsmodels.multivariate.cancorr import CanCorr

    x, y = map(layout, sides(1, n, p))
    tolerance = 1e-3 if x.dtype == np.float32 else 1e-8

    def agree(ours: Any, theirs: Any) -> None:
        close(ours.correlations, theirs.cancorr, tolerance)
        close(abs(ours.x_weights), abs(theirs.x_cancoef) * np.sqrt(n - 1), 100 * tolerance)

    return Contest(lambda: spectral.cca(x, y), {"statsmodels": lambda: CanCorr(y, x)}, agree)


benchmark("cca, 20 p rows", [3, 10, 30, 100, 300], {2000: 2})(
    lambda p: against_statsmodels(20 * p, p)
)
benchmark("cca, 20,000 rows", [3, 30], {2000: 2})(partial(against_statsmodels, 20_000))
for name, layout in LAYOUTS.items():
    benchmark(f"cca, {name}", [23], AT_LEAST_EVEN)(
        partial(against_statsmodels, 2000, layout=layout)
    )


def numpy_cca(x: Any, y: Any) -> Any:
    both, p = np.concatenate([x, y], axis=-1), x.shape[-1]
    both -= both.mean(axis=-2, keepdims=True)
    cov = both.mT @ both / (x.shape[-2] - 1)
    a, b = (np.linalg.inv(np.linalg.cholesky(c)) for c in (cov[..., :p, :p], cov[..., p:, p:]))
    u, correlations, vt = np.linalg.svd(a @ cov[..., :p, p:] @ b.mT)
    return correlations, a.mT @ u, (vt @ b).mT


def against_numpy(count: int, p: int) -> Contest:
    given = sides(count, 10 * p, p)

    def agree(ours: Any, theirs: Any) -> None:
        close((ours.correlations, abs(ours.y_weights)), (theirs[0], abs(theirs[2])), 1e-6)

    return Contest(
        partial(spectral.cca, *given), {"NumPy": partial(numpy_cca, *given)}, agree, count
    )


benchmark("cca, against NumPy", [3, 23, 300], AT_LEAST_EVEN)(partial(against_numpy, 1))
benchmark("cca, stack of 9", [5], AT_LEAST_EVEN)(partial(against_numpy, 9))
benchmark("cca, long stack", [2, 5, 23], AT_LEAST_EVEN)(lambda p: against_numpy(10_000 // p**2, p))


@benchmark("CCA.scores", [3, 50], AT_LEAST_EVEN)
def scores(p: int) -> Contest:
    x, y = sides(1, 50 * p, p)
    result, means = spectral.cca(x, y), (x.mean(axis=0), y.mean(axis=0))

    def numpy() -> Any:
        first, second = np.asarray_chkfinite(x) - means[0], np.asarray_chkfinite(y) - means[1]
        return first @ result.x_weights, second @ result.y_weights

    return Contest(partial(result.scores, x, y), {"NumPy": numpy}, close)


@benchmark("CCA.test", [2, 20], AT_LEAST_EVEN)
def test(p: int) -> Contest:
    """Our exact p-value against statsmodels' approximate one, whose bare formula is shown too."""
    from scipy.special import fdtrc
    from statsmodels.multivariate.cancorr import CanCorr

    n = 10 * p
    x, y = np.random.default_rng(0).standard_normal((2, n, p))
    result, theirs = spectral.cca(x, y), CanCorr(y, x)

    def rao() -> Any:
        power = np.sqrt((p**4 - 4) / (2 * p**2 - 5))
        root = np.prod(1 - result.correlations**2) ** (1 / power)
        df = (n - 1.5 - p) * power - p**2 / 2 + 1
        return fdtrc(p**2, df, (1 - root) / root * df / p**2)

    return Contest(
        lambda: result.test().pvalue,
        {"statsmodels": lambda: theirs.corr_test().stats["Pr > F"].iloc[0]},
        partial(close, tolerance=1e-3),
        shown={"Rao's F": (rao, 1)},
    )
