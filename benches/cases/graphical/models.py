"""Fitting a graph to data, and using the model, against NumPy and SciPy."""

import copy
import functools

import numpy as np
from scipy import linalg, optimize, signal, sparse, special, stats

from cases.graphical.completion import proportional_scaling, ring
from covara._bench._kernels import numpy_precision, stack_graph
from covara.graphical import AR1, Graph, complete, fit, fit_covariance_graph, select
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close, library, same_law, same_shape
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one

pd = library("pandas")


def register(name, sizes, build, *arguments):
    benchmark(name, sizes, AT_LEAST_EVEN)(functools.partial(build, *arguments))


def series(shape, p):
    return AR1(0.5, 1, p).rvs(shape, rng=0)


def sample_cov(x):
    x = np.asarray(x)
    centered = x - x.mean(axis=-2, keepdims=True)
    return centered.mT @ centered / x.shape[-2]


class Band:
    """A completed band of width 4. The peers get its factors ready made, as our model has them."""

    def __init__(self, p):
        partial = sparse.diags_array([1, 0.5, 0.3, 0.2, 0.1], offsets=range(5), shape=(p, p))
        self.model, self.p, self.rng = complete(partial), p, np.random.default_rng(0)
        precision = copy.copy(self.model).sparse_precision
        bands = [np.pad(precision.diagonal(k), (k, 0)) for k in range(4, -1, -1)]
        self.banded = linalg.cholesky_banded(bands)
        self.upper = sparse.dia_array((self.banded, range(4, -1, -1)), (p, p)).tocsr()
        self.upper = self.upper.toarray() if p < 100 else self.upper
        self.root = np.linalg.inv(self.upper).T if p < 100 else None

    def draws(self, count):
        normals = self.rng.standard_normal((count, self.p))
        if self.root is not None:
            return normals @ self.root
        return linalg.lapack.dtbtrs(self.banded, normals.T, overwrite_b=True)[0].T

    def logpdf(self, x):
        white = self.upper @ x.T
        constant = self.p * np.log(2 * np.pi) + self.model.logdet
        return -(np.einsum("i...,i...->...", white, white) + constant) / 2


def draws(count, p):
    band, count = Band(p), count or 1_000_000 // p
    return Contest(
        lambda: band.model.rvs(count, rng=band.rng),
        {"NumPy": lambda: band.draws(count)},
        same_shape if count == 1 else lambda *pair: same_law(*(x[:, -1] for x in pair)),
        count,
    )


def densities(count, layout, p):
    band, count = Band(p), count or 1_000_000 // p
    x = layout(band.draws(count)).squeeze()
    return Contest(lambda: band.model.logpdf(x), {"NumPy": lambda: band.logpdf(x)}, close, count)


register("GraphModel.rvs", [7, 1001], draws, None)
register("GraphModel.rvs, one draw", [7, 100_001], draws, 1)
register("GraphModel.logpdf", [7, 1001], densities, None, np.ascontiguousarray)
register("GraphModel.logpdf, one point", [7, 100_001], densities, 1, np.asarray)
for form, layout in LAYOUTS.items():
    register(f"GraphModel.logpdf, {form}", [23], densities, None, layout)


def numpy_partial_correlation(band):
    precision = band.upper.T @ band.upper
    precision = precision if band.p < 100 else precision.toarray()
    scales = np.diag(precision) ** -0.5
    precision *= -scales
    precision *= scales[:, None]
    np.fill_diagonal(precision, 1)
    return precision


def banded_inverse(band):
    return linalg.cho_solve_banded((band.banded, False), np.eye(band.p), check_finite=False)


def derived(ours, peer, agree, p):
    """What a model builds when it is first asked, so each call asks a copy."""
    band = Band(p)
    return Contest(lambda: ours(copy.copy(band.model)), {"SciPy": lambda: peer(band)}, agree)


for name, sizes, *job in [
    ("cov", [7, 1001], lambda model: model.cov, banded_inverse, close),
    (
        "sparse_precision",
        [7, 100_001],
        lambda model: model.sparse_precision,
        lambda band: sparse.csr_array(band.upper.T @ band.upper),
        lambda ours, theirs: close(ours.diagonal(1), theirs.diagonal(1)),
    ),
    (
        "partial_correlation",
        [7, 1001],
        lambda model: model.partial_correlation,
        numpy_partial_correlation,
        close,
    ),
    (
        "to_gaussian",
        [7, 301],
        lambda model: model.to_gaussian(),
        lambda band: stats.multivariate_normal(
            cov=stats.Covariance.from_cholesky(np.linalg.cholesky(banded_inverse(band)))
        ),
        lambda ours, theirs: close(ours.cov, theirs.cov),
    ),
]:
    register(f"GraphModel.{name}", sizes, derived, *job)


def rows(count, p):
    """One sample, or a stack of `count`, or with None a long one."""
    count = count or 100_000 // p**2
    return series((2 * p + 20,) if count == 1 else (count, 2 * p + 20), p), count


def chordal_fit(count, layout, p):
    graph = stack_graph(p)
    x, count = rows(count, graph.p)
    x = layout(x)
    peers = {"NumPy": lambda: numpy_precision(sample_cov(x), graph)}
    agree = functools.partial(close, tolerance=1e-4 if layout is LAYOUTS["float32"] else 1e-8)
    return Contest(lambda: fit(x, graph).precision, peers, agree, count)


def cycle_fit(count, p):
    graph, (x, count) = ring(p), rows(count, p)
    peers = {"NumPy": lambda: proportional_scaling(sample_cov(x), graph.edge_array)}
    return Contest(lambda: fit(x, graph).cov, peers, close, count)


register("fit", [4, 31, 601], chordal_fit, 1, np.asarray)
register("fit, stack", [5, 31], chordal_fit, None, np.asarray)
register("fit, stack of 3", [5], chordal_fit, 3, np.asarray)
register("fit, stack of 9", [19], chordal_fit, 9, np.asarray)
register("fit, frame", [5], chordal_fit, 1, lambda x: pd.DataFrame(x))
for form, layout in LAYOUTS.items():
    register(f"fit, {form}", [181], chordal_fit, 1, layout)
register("fit, cycle", [4, 41], cycle_fit, 1)
register("fit, cycle, stack", [7], cycle_fit, None)


def numpy_chain_logdet(x):
    """Of the fit of a chain, from each variable's regression on the one before."""
    centered = x - x.mean(axis=0)
    variances = np.einsum("ij,ij->j", centered, centered) / len(x)
    products = np.einsum("ij,ij->j", centered[:, 1:], centered[:, :-1]) / len(x)
    return np.log(variances[0]) + np.log(variances[1:] - products**2 / variances[:-1]).sum()


@benchmark("fit, long chain", [97, 20_001], AT_LEAST_EVEN)
def long_chain(p):
    x, graph = series(200, p), Graph.banded(p, 1)
    return Contest(lambda: fit(x, graph).logdet, {"NumPy": lambda: numpy_chain_logdet(x)}, close)


@benchmark("fit, long chain, scaling", [100_000], IN_PROPORTION)
def long_chain_scaling(p):
    calls = [functools.partial(fit, series(50, q), Graph.banded(q, 1)) for q in (p, p // 10)]
    return against_repeats(*calls)


@benchmark("fit, two threads", [12], AT_LEAST_EVEN)
def two_threads(p):
    x, graph = series((2000, 40), p), ring(p)
    return two_threads_against_one(lambda: fit(x, graph).logdet, len(x))


def numpy_deviance(cov, graph, n):
    def logdet(block):
        return np.linalg.slogdet(cov[..., block[0] : block[-1] + 1, block[0] : block[-1] + 1])[1]

    cliques, _, separators = graph.clique_tree
    return n * (sum(map(logdet, cliques)) - sum(map(logdet, separators)) - logdet(graph.nodes))


def deviance_test(count, p):
    """The peer's p-value is the χ² approximation, and ours is exact."""
    graph = stack_graph(p)
    x, count = rows(count, graph.p)

    def ours():
        result = fit(x, graph).test()
        return result.statistic, result.pvalue

    def peer():
        deviance = numpy_deviance(sample_cov(x), graph, x.shape[-2])
        return deviance, stats.chi2.sf(deviance, graph.p * (graph.p - 1) // 2 - graph.edge_count)

    return Contest(ours, {"SciPy": peer}, lambda ours, theirs: close(ours[0], theirs[0]), count)


register("fit.test", [5, 61], deviance_test, 1)
register("fit.test, stack", [9], deviance_test, None)


@benchmark("fit.test, bootstrap", [5], AT_LEAST_EVEN)
def bootstrap(p):
    graph, x, count = ring(p), rows(1, p)[0], 2000
    model = fit(x, graph)

    def peer():
        scatters = stats.wishart(len(x) - 1, model.cov).rvs(count, random_state=0) / len(x)
        fitted = proportional_scaling(scatters, graph.edge_array)
        deviances = len(x) * (np.linalg.slogdet(fitted)[1] - np.linalg.slogdet(scatters)[1])
        return np.mean(deviances >= model.deviance)

    agree = functools.partial(close, tolerance=0.2)
    return Contest(lambda: model.test(draws=count, rng=0).pvalue, {"NumPy": peer}, agree, count)


def conditional_fitting(cov, graph):
    """Regresses each variable in turn on its pseudo-variables, and keeps the inverse up to date."""
    identity = np.eye(graph.p)
    fitted, precision, before = cov * identity, identity / np.where(identity, cov, 1), 0
    while np.abs(fitted - before).max() > 1e-11:
        before = fitted.copy()
        for i in graph.nodes:
            near, column = list(graph.neighbors(i)), precision[..., [i]]
            precision -= column / column[..., [i], :] * column.mT
            weights = precision[..., near]
            moments = cov @ weights
            row = np.linalg.solve(weights.mT @ moments, moments[..., [i], :].mT)
            left = cov[..., i, i] - (moments[..., [i], :] @ row)[..., 0, 0]
            direction = weights @ row
            fitted[..., i, near] = fitted[..., near, i] = row[..., 0]
            fitted[..., i, i] = left + (row * direction[..., near, :]).sum(axis=(-2, -1))
            direction[..., i, :] = -1
            precision += direction / left[..., None, None] * direction.mT
    return fitted


def covariance_graph(count, p):
    graph, (x, count) = Graph.banded(p, 2), rows(count, p)
    peers = {"NumPy": lambda: conditional_fitting(sample_cov(x), graph)}
    return Contest(lambda: fit_covariance_graph(x, graph).cov, peers, close, count)


register("fit_covariance_graph", [5, 101], covariance_graph, 1)
register("fit_covariance_graph, stack", [5, 17], covariance_graph, None)


def numpy_select(x):
    (n, p), cov = x.shape, sample_cov(x)
    precision, (a, b) = np.linalg.inv(cov), np.triu_indices(p, 1)
    squares = precision[a, b] ** 2 / (precision[a, a] * precision[b, b])
    pvalues = special.betaincc(0.5, (n - p) / 2, squares)
    order = np.argsort(pvalues)
    kept = order[np.maximum.accumulate(pvalues[order] * np.arange(len(a), 0, -1)) <= 0.05]
    return proportional_scaling(cov, np.column_stack([a[kept], b[kept]]))


@benchmark("select", [5, 61], AT_LEAST_EVEN)
def selection(p):
    x = series(20 * p + 200, p)
    return Contest(lambda: select(x).cov, {"SciPy": lambda: numpy_select(x)}, close)


def filtered(count, p, rng):
    noise = rng.standard_normal((count, p))
    noise[:, 0] /= np.sqrt(1 - 0.5**2)
    return signal.lfilter([1], [1, -0.5], noise)


def ar1_draws(count, anew, p):
    rng, count = np.random.default_rng(0), count or 1_000_000 // p
    peers = {"SciPy": lambda: filtered(count, p, rng)}
    agree = same_shape if count == 1 else lambda *pair: same_law(*(x[:, 0] for x in pair))
    model = AR1(0.5, 1, p)
    return Contest(
        lambda: (AR1(0.5, 1, p) if anew else model).rvs(count, rng=rng), peers, agree, count
    )


register("AR1.rvs", [11, 1001], ar1_draws, None, True)
register("AR1.rvs, one series", [101, 1_000_001], ar1_draws, 1, False)
register("AR1 built for one series", [101, 1_000_001], ar1_draws, 1, True)


@benchmark("AR1.cov", [7, 1001], AT_LEAST_EVEN)
def ar1_cov(p):
    peers = {"SciPy": lambda: linalg.toeplitz(0.5 ** np.arange(p) / 0.75)}
    return Contest(lambda: AR1(0.5, 1, p).cov, peers, close)


def scipy_ar1(x):
    """Maximises the exact likelihood of one series from its three sums, by Brent's method."""
    total, product = x @ x, x[1:] @ x[:-1]
    inner = total - x[0] ** 2 - x[-1] ** 2

    def score(rho):
        squares = total - 2 * rho * product + rho**2 * inner
        return len(x) * (product - rho * inner) * (1 - rho**2) - rho * squares

    rho = optimize.brentq(score, -1, 1)
    return rho, (total - 2 * rho * product + rho**2 * inner) / len(x)


def ar1_fit(count, p):
    x = series((count, 1), p)

    def ours():
        model = AR1.fit(x if count > 1 else x[0, 0])
        return np.column_stack([model.rho, model.variance])

    return Contest(ours, {"SciPy": lambda: [scipy_ar1(one[0]) for one in x]}, close, count)


register("AR1.fit", [101, 1_000_001], ar1_fit, 1)
register("AR1.fit, stack", [101], ar1_fit, 1000)
