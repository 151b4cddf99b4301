"""Simulations, whole studies and what is done with their results, against NumPy."""

import functools
import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy import special, stats

import covara
from covara._bench._null_draws import sphericity
from harness import AT_LEAST_EVEN, Contest, benchmark, close, library, within
from scaling import IN_PROPORTION, against_repeats

LAW = covara.nulls.Sphericity(5, 19)
FOLDER = tempfile.TemporaryDirectory()


@benchmark("simulate and isf, by draws", [1000, 10**4, 10**5, 10**6], AT_LEAST_EVEN)
def critical_value(draws):
    return Contest(
        lambda: covara.simulate(LAW, draws, rng=0).isf(0.05),
        {"NumPy": lambda: np.quantile(sphericity(LAW, draws), 0.95)},
        within(0.2),
        draws,
    )


@benchmark("simulate a statistic and isf, by draws", [1000, 10**5, 10**6], AT_LEAST_EVEN)
def own_statistic(draws):
    law, rng = covara.Wishart(9, np.eye(3)), np.random.default_rng(0)

    def share(matrices):
        return matrices[:, 0, 0] / np.einsum("nii->n", matrices)

    def numpy():
        factors = np.zeros((draws, 3, 3))
        factors[:, [1, 2, 2], [0, 0, 1]] = rng.standard_normal((draws, 3))
        factors[:, range(3), range(3)] = np.sqrt(rng.chisquare([9, 8, 7], (draws, 3)))
        return np.quantile(share(factors @ factors.mT), 0.95)

    return Contest(
        lambda: covara.simulate(law, draws, statistic=share, rng=0).isf(0.05),
        {"NumPy": numpy},
        within(0.2),
        draws,
    )


@benchmark("simulate a statistic, against a loop over rvs, by p", [3, 5, 10], {10**9: 0.9})
def against_a_loop(p):
    """The difference of the two times, per item, is what `simulate` adds to a draw."""
    law, draws, batch = covara.Wishart(20, np.eye(p)), 2**22 // p, 4096

    def ratio(matrices):
        values = covara.linalg.eigvalsh(matrices)
        return values[:, 0] / values[:, -1]

    def loop():
        starts = range(0, draws, batch)
        kept = [ratio(law.rvs(min(batch, draws - start), rng=0, start=start)) for start in starts]
        return np.quantile(np.concatenate(kept), 0.95)

    return Contest(
        lambda: covara.simulate(law, draws, statistic=ratio, rng=0).isf(0.05),
        {"a loop": loop},
        within(1e-3),
        draws,
    )


GRID = {"n": [20, 60], "p": [4, 8], "rho": [0, 0.3]}


def autoregressive(p, rho):
    return rho ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))


def t_rows(n, p, rho):
    return covara.StudentT(5, np.zeros(p), autoregressive(p, rho)).samples(n)


def of_eigenvalues(values):
    """John's, Mauchly's and Roy's statistics of sphericity."""
    shares = values / np.einsum("ij->i", values)[:, None]
    return {
        "john": np.einsum("ij,ij->i", shares, shares),
        "mauchly": -np.einsum("ij->i", np.log(shares)),
        "roy": np.maximum(shares[:, 0], shares[:, -1]),
    }


def of_rows(x):
    return of_eigenvalues(covara.linalg.eigvalsh(covara.Moments.from_data(x).cov))


def study_rates(draws, statistic=of_rows, executor=None):
    table = covara.study(t_rows, GRID, draws, statistic=statistic, rng=0, executor=executor)
    return table.rejections(0.05, null={"rho": 0})["rate"].to_numpy()


def numpy_cell(rng, draws, n, p, rho, batch=500):
    factor, kept = np.linalg.cholesky(autoregressive(p, rho)), []
    for _ in range(draws // batch):
        x = (rng.standard_normal((batch * n, p)) @ factor.T).reshape(batch, n, p)
        x *= np.sqrt(5 / rng.chisquare(5, (batch, n, 1)))
        x -= np.full((1, n), 1 / n) @ x
        kept.append(list(of_eigenvalues(np.linalg.eigvalsh(x.mT @ x)).values()))
    return np.concatenate(kept, axis=1)


@benchmark("study of 8 cells and 3 statistics, by draws", [10**4, 10**5], {10**9: 5})
def whole_study(draws):
    def numpy():
        rng = np.random.default_rng(0)
        cells = {cell: numpy_cell(rng, draws, *cell) for cell in itertools.product(*GRID.values())}
        critical = {cell: np.quantile(cells[cell], 0.95, 1) for cell in cells if cell[2] == 0}
        return np.ravel([(critical[n, p, 0] < cells[n, p, rho].T).mean(0) for n, p, rho in cells])

    return Contest(lambda: study_rates(draws), {"NumPy": numpy}, within(0.15), 8 * draws)


def numpy_statistics(x):
    centered = x - x.mean(axis=1, keepdims=True)
    return of_eigenvalues(np.linalg.eigvalsh(centered.mT @ centered))


def sign_correlation(x):
    """The largest absolute correlation of the signs."""
    count, n, p = x.shape
    largest = np.zeros(count)
    for draw in range(count):
        for i in range(p):
            for j in range(i):
                agreement = 0.0
                for row in range(n):
                    agreement += np.sign(x[draw, row, i] * x[draw, row, j])
                largest[draw] = max(largest[draw], abs(agreement) / n)
    return largest


@functools.cache
def compiled():
    return library("numba").njit(nogil=True)(sign_correlation)


def numba_statistic(x):
    return compiled()(x)


def on_two_threads(kind, statistic, draws):
    @benchmark(f"study with a {kind} statistic, two threads, by draws", [draws], {10**9: 1.7}, 500)
    def contest(draws):
        def two():
            with ThreadPoolExecutor(2) as pool:
                return study_rates(draws, statistic, pool)

        return Contest(two, {"one thread": lambda: study_rates(draws, statistic)}, close, 8 * draws)


on_two_threads("NumPy", numpy_statistics, 50_000)
on_two_threads("Numba", numba_statistic, 100_000)


def numpy_sf(draws, x):
    return 1 - np.searchsorted(draws, x, "right") / len(draws)


def numpy_sf_interval(draws, x):
    below = np.searchsorted(draws, x, "right")
    above = len(draws) - below
    return special.betaincinv(above, below + 1, 0.025), special.betaincinv(above + 1, below, 0.975)


def numpy_isf_interval(draws, q):
    ranks = stats.binom.interval(0.95, len(draws), 1 - q)
    return draws[ranks[0].astype(int) - 1], draws[ranks[1].astype(int)]


#: The same answers from the draws, which are sorted beforehand.
QUERIES = {
    "sf": numpy_sf,
    "pvalue": numpy_sf,
    "isf": lambda draws, q: np.quantile(draws, 1 - q, method="inverted_cdf"),
    "sf_interval": numpy_sf_interval,
    "isf_interval": numpy_isf_interval,
}


def query(method, peer):
    @benchmark(f"Simulation.{method}, by points", [1, 1000], AT_LEAST_EVEN)
    def contest(count):
        run, draws = covara.simulate(LAW, 10**6, rng=0), np.sort(LAW.rvs(10**6, rng=0))
        x = np.squeeze(np.random.default_rng(0).uniform(0.3, 0.9, count))[()]
        return Contest(
            lambda: getattr(run, method)(x), {"NumPy": lambda: peer(draws, x)}, within(1e-3), count
        )


for method, peer in QUERIES.items():
    query(method, peer)


@benchmark("Simulation, add shards", [10**6], AT_LEAST_EVEN)
def add(draws):
    runs = [covara.simulate(LAW, draws, rng=0, start=start) for start in (0, draws)]
    kept = np.sort(LAW.rvs((2, draws), rng=0))
    return Contest(
        lambda: (runs[0] + runs[1]).isf(0.05),
        {"NumPy": lambda: np.sort(kept.ravel(), kind="stable")[int(1.9 * draws)]},
        within(1e-3),
    )


@benchmark("Simulation, save and load", [10**6], AT_LEAST_EVEN)
def save_and_load(draws):
    run, kept = covara.simulate(LAW, draws, rng=0), LAW.rvs(draws, rng=0)
    own, other = Path(FOLDER.name, "run.npz"), Path(FOLDER.name, "draws.npz")

    def ours():
        own.unlink(missing_ok=True)
        run.save(own)
        return covara.Simulation.load(own).mean

    def numpy():
        other.unlink(missing_ok=True)
        np.savez(other, draws=kept)
        with np.load(other) as archive:
            return archive["draws"].mean()

    return Contest(ours, {"NumPy": numpy}, close)


@benchmark("simulate, ten times the points", [10**4], IN_PROPORTION)
def many_points(count):
    def call(size):
        points = LAW.rvs(size, rng=1)
        return lambda: covara.simulate(LAW, 100 * size, rng=0, at=points).pvalue(points)

    return against_repeats(call(count), call(count // 10))
