"""Far tails, against the statistic's own evaluations and as many plain draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import covara
from covara import linalg, nulls
from harness import Contest, benchmark


class Problem(NamedTuple):
    """A statistic whose exact law is known."""

    source: Any
    statistic: Callable[..., Any]
    isf: Callable[[float], Any]
    down_to: float = 1e-15


def wishart(df, p):
    return covara.Wishart(df, np.eye(p))


def sphericity(w):
    p = w.shape[-1]
    return p * np.log(np.einsum("nii->n", w) / p) - linalg.logdet(w, rtol=0.0)


def largest_eigenvalue(w):
    return linalg.eigvalsh(w).max(axis=1)


def wilks(error, hypothesis):
    return linalg.logdet(error + hypothesis) - linalg.logdet(error)


def t_squared(moments):
    solved = linalg.solve(moments.cov, moments.mean, rtol=0.0)
    return moments.n * np.einsum("ni,ni->n", moments.mean, solved)


def of_rows(statistic):
    return lambda x: statistic(covara.Moments.from_data(x))


def squared_correlation(w):
    return w[:, -2, -1] ** 2 / (w[:, -2, -2] * w[:, -1, -1])


def largest_squared_correlation(w):
    rows, columns = np.triu_indices(w.shape[-1], 1)
    variances = np.einsum("nii->ni", w)
    return (w[:, rows, columns] ** 2 / (variances[:, rows] * variances[:, columns])).max(axis=1)


def gaussian(p):
    return covara.Gaussian(np.zeros(p))


PROBLEMS = {
    "sphericity": Problem(wishart(19, 10), sphericity, nulls.Sphericity(10, 19).isf),
    "largest eigenvalue": Problem(
        wishart(19, 5), largest_eigenvalue, nulls.LargestEigenvalue(5, 19).isf
    ),
    "Wilks": Problem((wishart(19, 4), wishart(3, 4)), wilks, nulls.Wilks(4, 19, 3).isf),
    "T²": Problem(gaussian(4).moments(20), t_squared, nulls.HotellingT2(4, 19).isf),
    "correlation": Problem(wishart(19, 2), squared_correlation, stats.beta(0.5, 9).isf),
    "correlation of the last two of six": Problem(
        wishart(19, 6), squared_correlation, stats.beta(0.5, 9).isf
    ),
    # So far out, two correlations all but never pass the threshold together.
    "largest correlation": Problem(
        wishart(19, 6), largest_squared_correlation, lambda q: stats.beta(0.5, 9).isf(q / 15)
    ),
    "sphericity, nearly singular": Problem(wishart(6, 4), sphericity, nulls.Sphericity(4, 6).isf),
    "T² of rows, nearly singular": Problem(
        gaussian(3).samples(6), of_rows(t_squared), nulls.HotellingT2(3, 5).isf
    ),
    "sphericity of rows": Problem(
        gaussian(3).samples(20), of_rows(lambda m: sphericity(m.cov)), nulls.Sphericity(3, 19).isf
    ),
    "length of a t vector": Problem(
        covara.StudentT(5, np.zeros(4)),
        lambda x: np.einsum("ni,ni->n", x, x) / 4,
        lambda q: 1 / stats.f(5, 4).ppf(q),
    ),
    "mean of Cauchy rows": Problem(
        covara.StudentT(1, np.zeros(2)).samples(8),
        lambda x: np.einsum("ni->n", x[..., 0]) / 8,
        lambda q: 1 / np.tan(np.pi * q),
    ),
}


def register(name, problem):
    @benchmark(f"simulate_tail, {name}, by evaluations", [10**6], {10**9: 1 / 2}, tiny=60_000)
    def contest(evaluations):
        # Fewer evaluations reach less far.
        down_to = problem.down_to ** min(evaluations / 10**6 * 4, 1)
        sources = problem.source if isinstance(problem.source, tuple) else (problem.source,)

        def ours():
            tail = covara.simulate_tail(
                problem.source, down_to, statistic=problem.statistic, evaluations=evaluations, rng=0
            )
            return tail.isf(down_to)

        def plain(batch=4000):
            for start in range(0, evaluations, batch):
                draws = [one.rvs(batch, rng=seed, start=start) for seed, one in enumerate(sources)]
                problem.statistic(*draws)

        return Contest(ours, {"plain draws": plain}, None, evaluations)


for name, problem in PROBLEMS.items():
    register(name, problem)
