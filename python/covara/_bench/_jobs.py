"""Whole resampling jobs, from the rows to an answer, against NumPy gathering each resample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from .. import resample
from .._inputs._arguments import FloatArray
from ..inference import equal_covariance_test
from ..simulation import simulate
from ._kernels import gram
from ._timer import Call, Contest, NoSuchSize, within

DRAWS = 20_000
#: NumPy is fastest with batches that stay in cache.
BATCH = 100


def rows(p: int) -> FloatArray:
    if p > 40:
        raise NoSuchSize("its 150 rows allow up to p = 40")
    rng = np.random.default_rng(p)
    return rng.standard_normal((150, p)) + 0.5 * rng.standard_normal((150, 1))


def by_either_product(job: Callable[[bool], Any]) -> dict[str, Call]:
    """Which of BLAS's products is faster depends on the CPU, so both are timed."""
    return {"NumPy": partial(job, False), "NumPy with dgemm": partial(job, True)}


def scatters(samples: FloatArray, general: bool) -> Any:
    sums = np.ones(samples.shape[-2]) @ samples
    means = sums / samples.shape[-2]
    return gram(samples, general) - sums[..., None] * means[..., None, :]


def numpy_box_m(*groups: FloatArray, general: bool = False) -> Any:
    def logdet(matrices: Any) -> Any:
        return 2 * np.log(np.linalg.cholesky(matrices).diagonal(0, -2, -1)).sum(-1)

    each = [scatters(group, general) for group in groups]
    dfs = [group.shape[-2] - 1 for group in groups]
    apart = sum(df * logdet(scatter / df) for scatter, df in zip(each, dfs, strict=True))
    return sum(dfs) * logdet(sum(each) / sum(dfs)) - apart


def permutation(p: int) -> Contest:
    """The 5% critical value of Box's M for three groups."""
    x, labels, rng = rows(p), np.arange(150) // 50, np.random.default_rng(0)

    def statistic(groups: Any) -> Any:
        return equal_covariance_test(*groups).statistic

    def ours() -> Any:
        source = resample.permutations(x, labels).moments()
        return simulate(source, DRAWS, statistic=statistic, rng=0).isf(0.05)

    def batch(general: bool) -> Any:
        orders = rng.permuted(np.broadcast_to(np.arange(150), (BATCH, 150)), axis=1)
        return numpy_box_m(*np.split(x.take(orders, axis=0), 3, axis=1), general=general)

    def numpy(general: bool) -> Any:
        return np.quantile([batch(general) for _ in range(DRAWS // BATCH)], 0.95)

    def scipy() -> Any:
        result = stats.permutation_test(
            np.split(np.arange(150), 3),
            lambda *orders, axis: numpy_box_m(*[x.take(order, axis=0) for order in orders]),
            n_resamples=DRAWS,
            batch=BATCH,
            vectorized=True,
        )
        return np.quantile(result.null_distribution, 0.95)

    return Contest(ours, by_either_product(numpy) | {"SciPy": scipy}, within(0.05), DRAWS)


def bootstrap(p: int) -> Contest:
    """The mean of the resamples' correlation matrices, which gives the estimate's bias."""
    x, rng = rows(p), np.random.default_rng(0)

    def ours() -> Any:
        source: Any = resample.bootstrap(x).moments()
        starts = range(0, DRAWS, 500)
        return sum(source.rvs(500, rng=0, start=i).correlation.sum(0) for i in starts) / DRAWS

    def batch(general: bool) -> Any:
        matrices = scatters(x.take(rng.integers(150, size=(BATCH, 150)), axis=0), general)
        scales = matrices.diagonal(0, -2, -1) ** -0.5
        return (matrices * scales[:, None] * scales[..., None]).sum(0)

    def numpy(general: bool) -> Any:
        return sum(batch(general) for _ in range(DRAWS // BATCH)) / DRAWS

    return Contest(ours, by_either_product(numpy), within(0.01), DRAWS)
