"""The null laws' samplers, and `simulate`.

Each NumPy peer uses the reduction that covara does, from the parts in `covara._bench._null_draws`.
"""

import numpy as np

import covara
from covara import graphical, nulls
from covara._bench import _null_draws
from covara._bench._null_draws import (
    RNG,
    bidiagonal,
    chi_square,
    determinant_and_trace,
    largest_root,
    pivots,
    spectrum,
    sphericity,
)
from harness import AT_LEAST_EVEN, Contest, benchmark, same_shape, workload
from scaling import two_threads_against_one


def known_covariance(law, size):
    determinant, trace = determinant_and_trace(law, size)
    return law.df * (trace - np.log(determinant) - law.p)


def box_m(law, size):
    dfs = np.array([*law.dfs, sum(law.dfs)])
    determinants = np.ones((len(dfs), size))
    for count, lost in pivots(law.p):
        drawn = [chi_square(count * df - lost, size) for df in law.dfs]
        drawn.append(sum(drawn, chi_square((len(law.dfs) - 1) * lost, size)))
        determinants *= (np.array(drawn) * (2 / count / dfs)[:, None]) ** count
    return np.append(-dfs[:-1], dfs[-1]) @ np.log(determinants)


def wilks_lambda(p, df_error, df_hyp, size):
    terms, other, product = min(p, df_hyp), max(p, df_hyp), 1.0
    for count, lost in pivots(terms):
        kept = chi_square(count * (df_error - p + terms) - lost, size)
        product *= (kept / (kept + chi_square(count * other, size))) ** count
    return product


def wilks(law, size):
    return -np.log(wilks_lambda(law.p, law.df_error, law.df_hyp, size))


def independence(law, size):
    small, large = sorted(law.sizes)
    return -np.log(wilks_lambda(small, law.df - large, large, size))


def trace(law, size):
    return sum(bidiagonal(law, size))


def quadratic_form(law, size):
    return RNG.standard_normal((size, len(law.weights))) ** 2 @ law.weights


def chain_deviance(law, size):
    product = 1.0
    for node in range(2, law.graph.p):
        kept = chi_square(law.n - 1 - node, size)
        product *= kept / (kept + chi_square(node - 1, size))
    return -law.n * np.log(product)


def textbook_sphericity(law, size):
    data = RNG.standard_normal((size, law.df, law.p))
    scatter = data.mT @ data
    return law.p * np.log(np.linalg.trace(scatter) / law.p) - np.linalg.slogdet(scatter)[1]


SPHERICITY = (lambda p: nulls.Sphericity(p, 2 * p), sphericity)
ROY = (lambda p: nulls.Roy(p, 3 * p, p), largest_root)
LARGEST = (lambda p: nulls.LargestEigenvalue(p, 2 * p), largest_root)
SUMS = {
    "known covariance": (lambda p: nulls.KnownCovariance(p, 2 * p), known_covariance),
    "Box's M": (lambda p: nulls.BoxM(p, [2 * p, 3 * p, 4 * p]), box_m),
    "independence": (lambda p: nulls.Independence([p // 2, p - p // 2], 2 * p), independence),
    "Wilks": (lambda p: nulls.Wilks(p, 3 * p, p), wilks),
    "Pillai": (lambda p: nulls.Pillai(p, 3 * p, p), trace),
    "Hotelling-Lawley": (lambda p: nulls.HotellingLawley(p, 3 * p, p), trace),
}
OTHERS = {
    "Wishart eigenvalues": (lambda p: nulls.WishartEigenvalues(p, 2 * p), spectrum),
    "quadratic form": (lambda p: nulls.QuadraticForm(1 / np.arange(1, p + 1)), quadratic_form),
    "graph deviance": (
        lambda p: nulls.GraphDeviance(graphical.Graph.banded(p, 1), 2 * p),
        chain_deviance,
    ),
    "chi-square": (nulls.ChiSquare, lambda law, size: RNG.chisquare(law.df, size)),
    "Hotelling's T2": (
        lambda p: nulls.HotellingT2(p, 2 * p),
        lambda law, size: RNG.f(law.p, law.p + 1, size) * (law.df * law.p / (law.p + 1)),
    ),
}


def against_numpy(make_law, peer):
    return lambda p: _null_draws.against_numpy(make_law(p), peer, p)


@benchmark("null sphericity", [3, 10, 50], {50: 6})
def sphericity_draws(p):
    contest, law = _null_draws.sphericity_draws(p), nulls.Sphericity(p, 2 * p)
    contest.shown = {"raw data": (lambda: textbook_sphericity(law, 200), 200)}
    return contest


def few_draws(make_law, peer):
    """The law is built for the call, and both sides start from a generator."""
    return lambda count: Contest(
        lambda: make_law(5).rvs(count, rng=RNG),
        {"NumPy": lambda law=make_law(5): peer(law, count)},  # noqa: B008
        same_shape,
    )


def against_rvs(make_law):
    def build(p):
        law = make_law(p)
        # Long enough that the few milliseconds of setting up a summary do not count.
        draws = workload(15 * 10**7) // p // (1 if isinstance(law, nulls.Sphericity) else 6)

        def agree(run, values):
            np.testing.assert_allclose(run.mean, values.mean(), rtol=1e-12)

        peers = {"rvs": lambda: law.rvs(draws, rng=1)}
        return Contest(lambda: covara.simulate(law, draws, rng=1), peers, agree, draws)

    return build


for name, pair in SUMS.items():
    benchmark(f"null {name}", [3, 10, 50], {50: 6})(against_numpy(*pair))
benchmark("null largest eigenvalue", [5, 20, 50], {50: 20})(against_numpy(*LARGEST))
benchmark("null Roy", [5, 20, 50], {50: 20})(_null_draws.roy_draws)
for name, pair in OTHERS.items():
    benchmark(f"null {name}", [3, 50], AT_LEAST_EVEN)(against_numpy(*pair))
for name, pair in [("sphericity", SPHERICITY), ("Roy", ROY)]:
    benchmark(f"null {name}, by draws", [1, 100], AT_LEAST_EVEN)(few_draws(*pair))
benchmark("simulate sphericity", [3, 10, 50], {1000: 0.85})(against_rvs(SPHERICITY[0]))
benchmark("simulate Roy", [5, 50], {1000: 0.85})(against_rvs(ROY[0]))


@benchmark("simulate a statistic", [3, 10], {1000: 0.85})
def custom_statistic(p):
    law, draws = covara.Wishart(2 * p, np.eye(p)), workload(5 * 10**7) // p**2

    def share(matrices):
        return matrices[:, 0, 0] / np.einsum("nii->n", matrices)

    return Contest(
        lambda: covara.simulate(law, draws, statistic=share, rng=1),
        {"rvs, then the statistic": lambda: share(law.rvs(draws, rng=1))},
        lambda run, values: np.testing.assert_allclose(run.mean, values.mean(), rtol=1e-12),
        draws,
    )


@benchmark("two threads, null rvs", [3, 20], {1000: 1.8})
def threaded_rvs(p):
    law, draws = nulls.Sphericity(p, 2 * p), workload(2 * 10**7) // p
    return two_threads_against_one(lambda: law.rvs(draws, rng=1), draws)


@benchmark("two threads, simulate", [3, 20], {1000: 1.8})
def threaded_simulate(p):
    law, draws = nulls.Sphericity(p, 2 * p), workload(5 * 10**8) // p
    return two_threads_against_one(lambda: covara.simulate(law, draws, rng=1).mean, draws)
