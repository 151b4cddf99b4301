"""Short simulations, and what is done with a finished one, against keeping the draws in NumPy."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import special, stats

import covara
from cases.nulls import sphericity
from harness import AT_LEAST_EVEN, IN_PROPORTION, Contest, against_repeats, benchmark, close

LAW = covara.nulls.Sphericity(5, 19)
FOLDER = tempfile.TemporaryDirectory()


def roughly(tolerance):
    return lambda ours, theirs: close(ours, theirs, tolerance)


@benchmark("simulate and isf, by draws", [1000, 10**4, 10**5, 10**6], AT_LEAST_EVEN)
def critical_value(draws):
    return Contest(
        lambda: covara.simulate(LAW, draws, rng=0).isf(0.05),
        {"NumPy": lambda: np.quantile(sphericity(LAW, draws), 0.95)},
        roughly(0.2),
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
        roughly(0.2),
        draws,
    )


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
            lambda: getattr(run, method)(x), {"NumPy": lambda: peer(draws, x)}, roughly(1e-3), count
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
        roughly(1e-3),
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
