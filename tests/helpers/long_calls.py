"""Calls that last many seconds. Each entry prepares its input, and returns the call."""

from functools import cache, partial

import numpy as np

import covara
import workloads
from covara import graphical, linalg, nulls, spectral
from workloads import grid, on_graph, repeated, ring

large, rows = cache(workloads.equicorrelated), cache(workloads.rows)


def pvalue(test, *arguments, **options):
    return lambda: test(*arguments, **options).pvalue


def with_gaps(n, p):
    rng = np.random.default_rng(0)
    return np.where(rng.random((n, p)) < 0.5, np.nan, rng.standard_normal((n, p)))


def random_graph(nodes):
    edges = np.random.default_rng(0).integers(nodes, size=(3 * nodes, 2))
    return graphical.Graph(nodes, edges[edges[:, 0] != edges[:, 1]])


LONG_CALLS = {
    "precision": lambda: partial(linalg.precision, large(7000)),
    "eigh": lambda: partial(linalg.eigh, large(4000)),
    "Schur and regression": lambda: partial(linalg.regression, large(7000), range(5000)),
    "solve": lambda: partial(linalg.solve_matrix, large(4000), repeated(np.ones(20_000), 4000)),
    "stack": lambda: partial(linalg.logdet, repeated(large(30), 10**7)),
    "congruence": lambda: partial(linalg.congruence, *[large(5000)] * 2),
    "geometric mean": lambda: partial(linalg.geometric_mean, repeated(large(2000), 4)),
    "nearest correlation": lambda: partial(linalg.nearest_correlation, -large(3000)),
    "Wishart": lambda: partial(covara.Wishart(3000, large(1500)).rvs, 60),
    "Gaussian": lambda: partial(covara.Gaussian(cov=large(1500)).rvs, 100_000),
    "singular density": lambda: partial(
        lambda cov: covara.Gaussian(cov=cov).logpdf(np.zeros(4000)), np.pad(large(3999), (0, 1))
    ),
    "Moments": lambda: partial(covara.Moments.from_data, repeated(np.ones(1000), 10**6)),
    "weighted moments": lambda: partial(
        covara.Moments.from_data,
        repeated(np.ones(80), 10**6),
        weights=repeated(np.ones(10**6), 500),
    ),
    "EM": lambda: partial(covara.Gaussian.fit, with_gaps(5000, 300), nan_policy="em"),
    "t fit": lambda: partial(covara.StudentT.fit, rows(10_000, 1000) ** 9),
    "exact law": lambda: partial(nulls.Roy(100, 300, 200).isf, np.linspace(0.01, 0.99, 10**5)),
    "power, rank one": lambda: partial(nulls.Pillai(50, 60, 50).power, 1e4, precision=1e-5),
    "power, any rank": lambda: partial(nulls.Wilks(99, 200, 99).power, [400, 300], precision=1e-5),
    "rectangle": lambda: partial(covara.Gaussian(cov=large(500)).cdf, 1),
    "largest statistic": lambda: partial(nulls.MaxT(large(1000)).sf, 3),
    "simulation": lambda: partial(covara.simulate, nulls.Sphericity(10, 19), 1e10),
    "statistic": lambda: partial(covara.simulate, nulls.ChiSquare(1), 1e10, statistic=abs),
    "far tail": lambda: partial(
        covara.simulate_tail, covara.Gaussian([0.0]), 1e-30, evaluations=1e10
    ),
    "slow null law": lambda: partial(covara.simulate, nulls.Roy(1000, 2000, 1000), 1e10),
    "long null draws": lambda: partial(nulls.Wilks(10**5, 10**6, 10**5).rvs, 10**6),
    "spectra": lambda: partial(nulls.WishartEigenvalues(30_000, 30_000).rvs, 100),
    "max_mean_test": lambda: pvalue(covara.max_mean_test, rows(200, 5000), draws=10**7),
    "resampled test": lambda: pvalue(covara.sphericity_test, rows(2000, 30) ** 3, draws=10**7),
    "normality_test": lambda: partial(covara.normality_test, rows(300_000, 5)),
    "normality draws": lambda: pvalue(covara.normality_test, rows(500, 5), draws=10**7),
    "outliers": lambda: partial(covara.outliers, repeated(rows(2000, 50), 1000)),
    "resampled moments": lambda: partial(
        covara.resample.bootstrap(rows(10**5, 4)).moments().rvs, 10**6
    ),
    "completion": lambda: partial(graphical.complete, on_graph(grid(200))),
    "graph fit": lambda: partial(graphical.fit, repeated(rows(120, 100), 3000), grid(10)),
    "covariance graph": lambda: partial(
        graphical.fit_covariance_graph, rows(1600, 1500), ring(1500)
    ),
    "lasso": lambda: partial(graphical.lasso, rows(200, 1500), 0.01),
    "PCA": lambda: partial(spectral.pca, rows(3100, 3000)),
    "CCA": lambda: partial(spectral.cca, *np.hsplit(rows(3100, 3000), 2)),
    "sparse PCA": lambda: partial(spectral.sparse_pca, rows(1600, 1500), 50, 0.01),
    # Last, since its ordering runs on in the background.
    "triangulate": lambda: random_graph(150_000).triangulate,
}
