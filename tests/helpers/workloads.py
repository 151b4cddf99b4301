"""Calls of every kind of kernel, at sizes that threads share, that last, or that cannot fit."""

import hashlib

import numpy as np

import covara
from covara import graphical, linalg, nulls, spectral


def equicorrelated(p):
    matrix = np.full((p, p), 0.5)
    matrix.flat[:: p + 1] = np.linspace(1, 2, p)
    return matrix


def rows(n, p):
    """Data in which neighbouring columns are correlated."""
    noise = np.random.default_rng(0).random((n, p + 1))
    return noise[:, 1:] + noise[:, :-1]


def repeated(array, *batch):
    """A stack that takes no memory."""
    return np.broadcast_to(array, batch + np.shape(array))


def grid(side):
    nodes = np.arange(side * side).reshape(side, side)
    pairs = [np.stack([a[:-1].ravel(), a[1:].ravel()], axis=1) for a in (nodes, nodes.T)]
    return graphical.Graph(side * side, np.concatenate(pairs))


def ring(p):
    return graphical.Graph(p, np.stack([np.arange(p), (np.arange(p) + 1) % p], axis=1))


def on_graph(graph):
    """A sparse partial covariance that has a completion."""
    from scipy import sparse

    return 0.4 * sparse.csr_array(graph.adjacency, dtype=float) + sparse.eye_array(graph.p)


SMALL = equicorrelated(5)

KERNELS = {
    "stacked precision": lambda: linalg.precision(repeated(SMALL, 20_000)),
    "stacked eigh": lambda: linalg.eigh(repeated(SMALL, 5000)).eigenvectors,
    "large precision": lambda: linalg.precision(equicorrelated(500)),
    "large eigh": lambda: linalg.eigh(equicorrelated(200)).eigenvectors,
    "Wishart draws": lambda: covara.Wishart(9, SMALL).rvs(20_000, rng=0),
    "large Wishart draws": lambda: covara.Wishart(200, equicorrelated(150)).rvs(4, rng=0),
    "Gaussian draws": lambda: covara.Gaussian(cov=SMALL).rvs(50_000, rng=0),
    "moments": lambda: covara.Moments.from_data(rows(20_000, 12)).cov,
    "t fit": lambda: covara.StudentT.fit(rows(2000, 4), df=5).scale,
    "exact law": lambda: nulls.Sphericity(5, 9).sf(np.linspace(0.1, 9, 2000)),
    "simulation": lambda: covara.simulate(nulls.Wilks(3, 9, 2), 200_000, rng=0).isf(0.01),
    "resampling": lambda: covara.max_mean_test(rows(20, 300) - 1, draws=2000, rng=0).pvalue,
    "completion": lambda: graphical.complete(equicorrelated(36), grid(6)).cov,
    "graph fit": lambda: graphical.fit(repeated(rows(30, 8), 50), ring(8)).precision,
    "lasso": lambda: graphical.lasso(rows(100, 60), 0.2).precision,
    "PCA": lambda: spectral.pca(rows(500, 40), 3).vectors,
}


def digests(first=0):
    """The bits of each kernel's result, run from number `first` on and round to the start."""
    names = list(KERNELS)
    return {
        name: hashlib.sha1(np.ascontiguousarray(KERNELS[name]())).hexdigest()
        for name in names[first:] + names[:first]
    }
