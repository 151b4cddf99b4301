"""The graphical lasso, against scikit-learn stopped as soon as it is accurate to 1e-6."""

import contextlib
import functools
import time
import warnings
from unittest import mock

import numpy as np
from sklearn.covariance import graphical_lasso

from covara.graphical import AR1, lasso
from harness import Contest, benchmark, close

ACCURACY = 1e-6


def scikit_learn(x, penalty, **options):
    with warnings.catch_warnings(action="ignore"):
        return graphical_lasso(np.corrcoef(x.T), penalty, tol=1e-300, **options)[1]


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


def contest(factors, penalty, p):
    """An autoregression and some common factors, with a penalty relative to the sampling noise."""
    rng, n = np.random.default_rng(0), 2 * p
    x = AR1(0.6, 1, p).rvs(n, rng=0)
    x += 0.4 * rng.standard_normal((n, factors)) @ rng.standard_normal((factors, p))
    x, penalty = x / x.std(axis=0), penalty / np.sqrt(n)
    settings = quickest_settings(x, penalty, lasso(x, penalty, tol=1e-10).precision)
    return Contest(
        lambda: lasso(x, penalty).precision,
        {"scikit-learn": lambda: scikit_learn(x, penalty, **settings)},
        functools.partial(close, tolerance=1.1 * ACCURACY),
    )


for name, factors, penalty in [("sparse", 0, 3.5), ("dense", 0, 0.5), ("factors", 5, 2.0)]:
    benchmark(f"lasso.{name}", [50, 300], {1000: 5})(functools.partial(contest, factors, penalty))
