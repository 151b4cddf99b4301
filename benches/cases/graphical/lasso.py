"""The graphical lasso, against scikit-learn stopped as soon as it is accurate to 1e-6."""

import contextlib
import functools
import time
import warnings
from unittest import mock

import numpy as np

from cases.graphical.completion import proportional_scaling
from covara.graphical import AR1, lasso, lasso_path
from harness import AT_LEAST_EVEN, Contest, benchmark, close, library
from scaling import two_threads_against_one

sklearn_lasso = library("sklearn.covariance._graph_lasso")

ACCURACY = 1e-6


def scikit_learn(x, penalty, **options):
    with warnings.catch_warnings(action="ignore"):
        return sklearn_lasso.graphical_lasso(np.corrcoef(x.T), penalty, tol=1e-300, **options)[1]


def quickest_settings(x, penalty, optimum):
    """The inner tolerance and the number of sweeps with which the peer is soonest accurate."""
    errors, found = [], []

    def watch(_, precision, __):
        # The peer's own test of convergence says little about its error, so this stands in for it.
        errors.append(np.abs(precision - optimum).max() / optimum.max())
        if errors[-1] <= ACCURACY or (len(errors) > 4 and errors[-1] > 0.95 * errors[-2]):
            raise StopIteration
        return 1.0

    for inner in 10.0 ** -np.arange(7, 13):
        errors.clear()
        began = time.perf_counter()
        patch = mock.patch("sklearn.covariance._graph_lasso._dual_gap", watch)
        with patch, contextlib.suppress(StopIteration, FloatingPointError):
            scikit_learn(x, penalty, enet_tol=inner)
        if errors and errors[-1] <= ACCURACY:
            found.append((time.perf_counter() - began, inner, len(errors)))
        if len(found) == (2 if len(optimum) < 500 else 1):
            break
    return dict(zip(["enet_tol", "max_iter"], min(found)[1:], strict=True))


def sample(p, factors=0):
    """An autoregression and some common factors, standardised, in 2p rows or at least 40."""
    rng, n = np.random.default_rng(0), max(2 * p, 40)
    x = AR1(0.6, 1, p).rvs(n, rng=0)
    x += 0.4 * rng.standard_normal((n, factors)) @ rng.standard_normal((factors, p))
    return x / x.std(axis=0)


def contest(factors, penalty, p, scale="correlation"):
    """The penalty is relative to the sampling noise."""
    x = sample(p, factors)
    penalty /= np.sqrt(len(x))
    settings = quickest_settings(x, penalty, lasso(x, penalty, tol=1e-10).precision)
    return Contest(
        lambda: lasso(x, penalty, scale=scale).precision,
        {"scikit-learn": lambda: scikit_learn(x, penalty, **settings)},
        # No library penalises partial correlations, so that scale races the ordinary lasso.
        None if scale == "partial" else functools.partial(close, tolerance=1.1 * ACCURACY),
    )


for name, factors, penalty in [("sparse", 0, 3.5), ("dense", 0, 0.5), ("factors", 5, 2.0)]:
    benchmark(f"lasso.{name}", [50, 300], {1000: 5})(functools.partial(contest, factors, penalty))
benchmark("lasso.tiny", [3, 9], AT_LEAST_EVEN)(functools.partial(contest, 0, 1.0))
for scale in ["none", "partial"]:
    benchmark(f"lasso, scale {scale}", [7, 101], AT_LEAST_EVEN)(
        functools.partial(contest, 2, 2.0, scale=scale)
    )


@benchmark("lasso.refit", [7, 61], AT_LEAST_EVEN)
def refit(p):
    x = sample(p)
    model, cov = lasso(x, 2.5 / np.sqrt(len(x))), np.cov(x.T, ddof=0)
    peers = {"NumPy": lambda: proportional_scaling(cov, model.graph.edge_array)}
    return Contest(lambda: model.refit().cov, peers, close)


@benchmark("lasso, two threads", [400], AT_LEAST_EVEN)
def two_threads(p):
    x = np.hstack([np.roll(sample(p // 4, 5), shift, axis=0) for shift in range(0, 40, 10)])
    return two_threads_against_one(lambda: lasso(x, 0.35).precision, 1)


def scikit_learn_path(x, penalties):
    """At its default tolerance, which is far coarser than ours, and with warm starts."""
    with warnings.catch_warnings(action="ignore"):
        return sklearn_lasso.graphical_lasso_path(x, penalties)[1]


def scikit_learn_ebic(x, penalties):
    (n, p), cov = x.shape, np.cov(x.T, ddof=0)
    path = np.array(scikit_learn_path(x, penalties))
    edges = (np.count_nonzero(path, axis=(1, 2)) - p) / 2
    losses = n * ((path * cov).sum(axis=(1, 2)) - np.linalg.slogdet(path)[1])
    return penalties[np.argmin(losses + edges * np.log(n * p**2))]


def scikit_learn_cv(x, penalties):
    with warnings.catch_warnings(action="ignore"):
        return sklearn_lasso.GraphicalLassoCV(alphas=penalties).fit(x).alpha_


def path_contest(ours, peer, agree, p):
    x, penalties = sample(p), np.geomspace(0.7, 0.07, 10)
    peers = {"scikit-learn": lambda: peer(x, penalties)}
    return Contest(lambda: ours(lasso_path(x, penalties)), peers, agree)


for name, *job in [
    (
        "",
        lambda path: [model.precision for model in path],
        scikit_learn_path,
        functools.partial(close, tolerance=0.01),
    ),
    (".best, ebic", lambda path: path.best("ebic").penalty, scikit_learn_ebic, close),
    # The folds differ, so the choices may.
    (".best, cv", lambda path: path.best("cv").penalty, scikit_learn_cv, None),
]:
    benchmark(f"lasso_path{name}", [5, 41], AT_LEAST_EVEN)(functools.partial(path_contest, *job))
