"""The estimators against scikit-learn's own: a fit, and then its use on the same rows."""

from functools import partial
from typing import Any

import numpy as np

from cases.spectral.pca import factor_data
from covara import graphical
from harness import AT_LEAST_EVEN, Contest, benchmark, close, same_shape


def same_up_to_scale(ours: Any, theirs: Any) -> None:
    close(*(abs(scores / np.linalg.norm(scores, axis=0)) for scores in (ours, theirs)), 1e-2)


@benchmark("estimators.PCA", [4, 30, 300], AT_LEAST_EVEN)
def pca(p: int) -> Contest:
    from sklearn import decomposition

    from covara import estimators

    x = factor_data(30 * p, p)
    ours, theirs = (
        partial(module.PCA(3).fit_transform, x) for module in (estimators, decomposition)
    )
    return Contest(ours, {"scikit-learn": theirs}, close)


def register_method(estimator: str, method: str, sizes: list[int]) -> None:
    @benchmark(f"estimators.{estimator}.{method}", sizes, AT_LEAST_EVEN)
    def build(p: int) -> Contest:
        from sklearn import covariance, cross_decomposition, decomposition

        from covara import estimators

        x, y = np.hsplit(factor_data(30 * p, p + 1), [p])
        complete = graphical.Graph.banded(p, p - 1)
        models = {
            "PCA": (estimators.PCA(3), decomposition.PCA(3)),
            "CCA": (estimators.CCA(1), cross_decomposition.CCA(1)),
            "CovarianceSelection": (
                estimators.CovarianceSelection(complete),
                covariance.EmpiricalCovariance(),
            ),
        }[estimator]
        points = x[:, :3].copy() if method == "inverse_transform" else x
        ours, theirs = (partial(getattr(model.fit(x, y), method), points) for model in models)
        # scikit-learn's CCA predicts by another formula than least squares.
        return Contest(ours, {"scikit-learn": theirs}, same_shape if estimator == "CCA" else close)


for method in "score", "transform", "inverse_transform":
    register_method("PCA", method, [4, 300])
register_method("CCA", "predict", [4, 300])
register_method("CovarianceSelection", "mahalanobis", [4, 300])


@benchmark("estimators.CCA", [3, 50], AT_LEAST_EVEN)
def cca(p: int) -> Contest:
    from sklearn import cross_decomposition

    from covara import estimators

    x, y = np.hsplit(factor_data(30 * p, 2 * p, rank=1), 2)

    def first_variate(module: Any) -> Any:
        return module.CCA(1).fit(x, y).transform(x)

    peers = {"scikit-learn": partial(first_variate, cross_decomposition)}
    return Contest(partial(first_variate, estimators), peers, same_up_to_scale)


def against_covariance(p: int, ours: Any, theirs: Any) -> Contest:
    x = factor_data(30 * p, p, rank=1)
    peers = {"scikit-learn": lambda: theirs.fit(x).score(x)}
    return Contest(lambda: ours.fit(x).score(x), peers, partial(close, tolerance=1e-3))


@benchmark("estimators.GraphicalLasso", [4, 50], AT_LEAST_EVEN)
def lasso(p: int) -> Contest:
    from sklearn.covariance import GraphicalLasso

    from covara import estimators

    ours = estimators.GraphicalLasso(1.0, scale="none")
    return against_covariance(p, ours, GraphicalLasso(1.0, enet_tol=1e-6))


@benchmark("estimators.CovarianceSelection", [4, 50], AT_LEAST_EVEN)
def selection(p: int) -> Contest:
    """The complete graph is the only one that scikit-learn can fit."""
    from sklearn.covariance import EmpiricalCovariance

    from covara import estimators

    ours = estimators.CovarianceSelection(graphical.Graph.banded(p, p - 1))
    return against_covariance(p, ours, EmpiricalCovariance())


@benchmark("estimators.ShrunkCovariance", [4, 50], AT_LEAST_EVEN)
def shrunk(p: int) -> Contest:
    from sklearn.covariance import LedoitWolf

    from covara import estimators

    return against_covariance(p, estimators.ShrunkCovariance("ledoit-wolf"), LedoitWolf())
