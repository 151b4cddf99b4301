import json
import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, stats

import covara
from covara import Moments, NoCompletionError, nulls
from covara.graphical import AR1, Graph, complete, fit, fit_covariance_graph, select
from graphs import example, mask_of
from support import DATA, covariances

R_CASES = json.loads((DATA / "graphs-in-r.json").read_text())
SQUARE = Graph(4, [(0, 1), (1, 2), (2, 3), (3, 0)])


def rows(n, p, batch=(), seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((*batch, n, p)) @ np.linalg.cholesky(covariances(rng, p)).T + 3


def null_data(graph, n, count):
    return np.moveaxis(
        complete(covariances(np.random.default_rng(1), graph.p), graph).rvs((n, count), rng=2), 0, 1
    )


@pytest.mark.parametrize(
    "case", [c for c in R_CASES if "edges" in c["args"]], ids=lambda c: c["id"]
)
def test_against_r(case):
    arguments, expected = case["args"], case["expected"]
    frame = pd.read_csv(DATA / case["data"])[arguments["columns"]]
    graph = Graph(arguments["columns"], arguments["edges"])
    for x in [
        frame,
        frame.iloc[:, ::-1],
        pl.from_pandas(frame),
        frame.to_numpy(),
        Moments.from_data(frame),
    ]:
        model = fit(x, graph)
        np.testing.assert_allclose(model.cov, expected["covariance"], rtol=1e-9)
        assert (model.n, model.df, model.names) == (expected["n"], expected["df"], graph.names)
        assert model.deviance == pytest.approx(expected["deviance"], rel=1e-9)
    assert model.test(method="approximation").pvalue == pytest.approx(
        expected["pvalue_approx"], rel=1e-8
    )
    assert model.test(rng=0).method == ("exact" if arguments["chordal"] else "simulation")


@pytest.mark.parametrize(("family", "n"), [("random chordal", 8), ("grid", 6), ("wheel", 40)])
def test_the_likelihood_equations_hold_also_with_few_rows(family, n):
    reference = example(family)
    x, mask = rows(n, len(reference)), mask_of(reference)
    model = pickle.loads(pickle.dumps(fit(x, Graph.from_networkx(reference))))
    np.testing.assert_allclose(model.cov[mask], np.cov(x.T, ddof=0)[mask], atol=1e-10)
    assert not model.precision[~mask].any()
    assert model.loglik == pytest.approx(
        stats.multivariate_normal(x.mean(0), model.cov).logpdf(x).sum()
    )
    assert model.loglik == pytest.approx(model.logpdf(x).sum()) == model.to_gaussian().loglik(x)
    if n <= model.p:
        with pytest.raises(ValueError, match="more rows than"):
            model.test()


def test_a_large_sparse_graph_needs_no_dense_covariance():
    x = AR1(0.6, 1, 30_000).rvs(20, rng=0) + 1e6
    tracemalloc.start()
    model = fit(x, Graph.banded(30_000, 1))
    assert model.test(against=Graph.banded(30_000, 2)).pvalue > 0.01
    assert tracemalloc.get_traced_memory()[1] < 8 * x.nbytes
    tracemalloc.stop()
    corner = fit(x[:, :9], Graph.banded(9, 1))
    np.testing.assert_allclose(model.sparse_precision[:8, :8].toarray(), corner.precision[:8, :8])
    np.testing.assert_allclose(model.mean, x.mean(0), rtol=1e-14)


def test_both_ways_of_reading_data_agree():
    x, graph = rows(320, 300), Graph.from_networkx(nx.cycle_graph(300))
    direct, from_moments = fit(x, graph), fit(Moments.from_data(x), graph)
    np.testing.assert_allclose(direct.cov, from_moments.cov, atol=1e-12)
    x[:] = 0
    assert direct.deviance == pytest.approx(from_moments.deviance)


@pytest.mark.parametrize(
    ("graph", "against", "n"),
    [
        (Graph.banded(5, 1), None, 7),
        (
            Graph(7, [(0, 6), (2, 3)]),
            Graph.from_cliques([[0, 6, 1], [0, 1, 2, 3], [3, 4], [3, 5]]),
            6,
        ),
    ],
)
def test_exact_pvalues_are_uniform_with_few_rows(graph, against, n):
    model = fit(null_data(graph, n, 20_000), graph)
    result = model.test(against)
    assert result.method == "exact"
    assert stats.kstest(result.pvalue, "uniform").pvalue > 0.001
    assert np.mean(model.test(against, method="approximation").pvalue < 0.05) > 0.2
    assert stats.ks_2samp(result.statistic, result.null.rvs(20_000, rng=0)).pvalue > 0.001
    assert pickle.loads(pickle.dumps(result.null)) == nulls.GraphDeviance(graph, n, against)


def test_one_edge_is_a_test_of_partial_correlation():
    frame = pd.DataFrame(rows(12, 4), columns=list("abcd"))
    model = fit(frame, Graph.banded(4, 1))
    larger = Graph(list("cdab"), [*model.graph.edges, ("a", "c")])
    expected = covara.partial_correlation_test(frame[list("abc")]).pvalue[0, 2]
    assert (
        model.test(larger).pvalue
        == pytest.approx(expected)
        == model.test(fit(frame, larger)).pvalue
    )
    assert model.test(model).pvalue == 1 == fit(frame, Graph.banded(4, 3)).test().pvalue
    with pytest.raises(ValueError, match=r"lacks \('a', 'b'\)"):
        model.test(Graph(4))


def test_the_bootstrap_holds_its_level():
    result = fit(null_data(SQUARE, 12, 400), SQUARE).test(draws=200, rng=0)
    assert stats.kstest(result.pvalue, "uniform").pvalue > 0.001
    single = fit(rows(12, 4), SQUARE)
    assert "parametric bootstrap" in str(single.test(draws=100))
    assert single.test().null.rvs(3, rng=0).shape == (3,)
    with pytest.raises(ValueError, match="not chordal has no exact"):
        single.test(method="exact")


def test_a_fit_that_does_not_exist_is_refused_by_cause():
    frame, band = pd.DataFrame(rows(9, 4), columns=list("abcd")), Graph.banded(4, 2)
    for x, message in [
        (frame[:3], r"\('a', 'b', 'c'\) needs at least 4 rows"),
        (frame.assign(c=0.1), "column 'c' of x is constant"),
        (frame.assign(d=frame.b - frame.c), r"\('b', 'c', 'd'\) are collinear"),
        (frame.assign(d=frame.b - frame.c).astype("float32"), "collinear"),
    ]:
        with pytest.raises(NoCompletionError, match=message):
            fit(x, band)
    angles = np.array([0, 0.3, 0.7, 1.2])
    planar = np.array([[1, -1, 0], [1, 1, -2]]).T @ np.array([np.cos(angles), np.sin(angles)])
    with pytest.raises(NoCompletionError, match="3 rows of x are too few"):
        fit(planar, SQUARE)
    frame.iloc[2, 1] = np.nan
    assert fit(frame, band, nan_policy="omit").omitted == 1


@pytest.mark.parametrize("family", ["square", "wheel", "tree", "empty", "complete", "random dense"])
def test_a_covariance_graph_is_a_maximum(family):
    reference = example(family)
    mask, graph = mask_of(reference), Graph.from_networkx(reference)
    x = rows(3 * graph.p, graph.p, (2,))
    units = np.geomspace(1e-6, 1e6, graph.p)
    model = fit_covariance_graph(x * units, graph)
    for cov, sample, loglik in zip(
        model.cov / np.outer(units, units), x, model.loglik, strict=True
    ):
        precision = np.linalg.inv(cov)
        score = precision - precision @ np.cov(sample.T, ddof=0) @ precision
        assert np.abs(score[mask]).max() < 1e-9 * precision.max()
        assert not cov[~mask].any()
        assert loglik == pytest.approx(
            stats.multivariate_normal(sample.mean(0), cov).logpdf(sample).sum()
        )
    np.testing.assert_allclose(
        (model.precision * units[:, None]) @ (model.cov / units), [np.eye(graph.p)] * 2, atol=1e-9
    )


def test_zeroing_entries_is_not_the_covariance_fit():
    sample = Moments(30, cov=0.1 * np.eye(3) + 0.9, ddof=0)
    assert np.linalg.eigvalsh(sample.cov_mle * (np.abs(np.arange(3) - np.c_[:3]) < 2))[0] < 0
    model = fit_covariance_graph(sample, Graph.banded(3, 1))
    # The ends are independent, and the middle keeps its regression on them.
    np.testing.assert_allclose(model.cov[0], [1, 0.9 / 1.9, 0], atol=1e-11)
    assert model.deviance == pytest.approx(-30 * np.log(1 - 0.81))
    with pytest.raises(ValueError, match="more rows than"):
        fit_covariance_graph(rows(3, 3), Graph.banded(3, 1))


def test_the_covariance_graph_bootstrap_matches_a_known_law():
    x = np.random.default_rng(0).standard_normal((10, 3))
    result = fit_covariance_graph(x, Graph.banded(3, 1)).test(draws=20_000, rng=0)
    assert result.pvalue == pytest.approx(
        stats.pearsonr(x[:, 0], x[:, 2]).pvalue, abs=4 * result.standard_error
    )


def test_select_controls_false_edges_and_finds_true_ones():
    truth, runs = AR1(0.7, 1, 6), 1500
    false = {"holm": 0, None: 0}
    for x in truth.rvs((runs, 14), rng=0):
        for correction in false:
            false[correction] += bool(
                set(select(x, 0.1, correction).graph.edges) - set(truth.graph.edges)
            )
    assert 0.04 < false["holm"] / runs < 0.1 < 0.4 < false[None] / runs
    x = truth.rvs(500, rng=1)
    assert select(x).graph == truth.graph
    assert np.array_equal(select(x).cov, fit(x, truth.graph).cov)
    assert select(x[:, 0]).graph == Graph(1)
    with pytest.raises(ValueError, match="too few rows"):
        select(x[:6])


@pytest.mark.parametrize("p", [1, 2, 7])
def test_ar1_is_its_formula(p):
    rho, lags = np.array([-0.9, 0, 0.5]), np.abs(np.arange(p) - np.c_[:p])
    cov = 2 * rho[:, None, None] ** lags / (1 - rho**2)[:, None, None]
    model, x = AR1(rho, 2, p, mean=1), np.linspace(-1, 2, p)
    np.testing.assert_allclose(model.cov, cov, atol=1e-13)
    np.testing.assert_allclose(model.precision, np.linalg.inv(cov), atol=1e-13)
    np.testing.assert_allclose(
        model.logpdf(x), [stats.multivariate_normal(np.ones(p), c).logpdf(x) for c in cov]
    )


@pytest.mark.parametrize(("n", "p"), [(1, 30), (20, 2), (4, 5)])
@pytest.mark.parametrize("mean", [0.0, 0.5, None])
def test_ar1_fit_maximises_the_exact_likelihood(n, p, mean):
    x, lags = AR1(0.7, 2, p, mean=0.4).rvs(n, rng=3), np.abs(np.arange(p) - np.c_[:p])

    def loss(parameters):
        rho, variance = np.tanh(parameters[0]), np.exp(parameters[1])
        centre = np.full(p, parameters[2] if mean is None else mean)
        return -np.sum(
            stats.multivariate_normal(centre, variance * rho**lags / (1 - rho**2)).logpdf(x)
        )

    best = optimize.minimize(loss, [0.5, 0.5, 0])
    for given in [x, x[0] if n == 1 else Moments.from_data(x)]:
        model = AR1.fit(given, mean)
        assert (model.rho, model.variance) == pytest.approx(
            (np.tanh(best.x[0]), np.exp(best.x[1])), abs=1e-4
        )
        assert model.loglik == pytest.approx(-best.fun, abs=1e-8) == model.logpdf(x).sum()
    assert AR1.fit([x, 2 * x], mean).rho[0] == pytest.approx(model.rho)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: AR1(1, 1, 5), "between -1 and 1"),
        (lambda: AR1(0.5, [1, 0], 5), "positive, but is 0.0 at index 1"),
        (lambda: AR1.fit(np.ones(9)), "constant"),
        (lambda: AR1.fit([1.0]), "at least two"),
        (lambda: AR1.fit([1, np.nan, 2, 0], nan_policy="omit"), "gap"),
        (lambda: fit(rows(9, 3), SQUARE), "must have 4 variables"),
        (lambda: select(rows(9, 3, (2,))), "one sample"),
        (lambda: select(rows(9, 3), correction="sidak"), "correction must be one of"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("level", [1e3, 1e6])
def test_ar1_fit_keeps_its_digits_near_a_unit_root(sign, level):
    x = (AR1(0.5, 1, 1000).rvs(rng=0) + level) * sign ** np.arange(1000)
    model = AR1.fit(x)
    rho = model.rho
    squares = np.sum((x[1:] - rho * x[:-1]) ** 2) + (1 - rho) * (1 + rho) * x[0] ** 2
    assert model.variance == pytest.approx(squares / 1000, rel=1e-9)
    assert model.loglik == pytest.approx(model.logpdf(x), abs=1e-6)
    for factor in [0.9, 1.1]:
        assert (
            AR1(sign * (1 - factor * (1 - abs(rho))), model.variance, 1000).logpdf(x) < model.loglik
        )


def test_an_adjacency_frame_keeps_its_names():
    names = list("abcd")
    frame = pd.DataFrame(rows(30, 4), columns=names)
    adjacency = pd.DataFrame(SQUARE.adjacency.toarray(), names, names)
    named, order = Graph(names, SQUARE.edges), list("acbd")
    for given in [adjacency, adjacency.loc[order], pl.DataFrame(adjacency.to_dict("list"))]:
        assert Graph.from_adjacency(given) == named
    assert Graph.from_adjacency(adjacency, order) == Graph(order, named.edges)
    assert Graph.from_adjacency(adjacency, list("wxyz")) == Graph(list("wxyz"), SQUARE.edges)
    assert Graph.from_adjacency(pd.DataFrame(adjacency.to_numpy())) == SQUARE
    np.testing.assert_allclose(
        fit(frame[order], Graph.from_adjacency(adjacency)).cov, fit(frame.to_numpy(), SQUARE).cov
    )


def test_integer_labels_are_matched_to_a_graph_by_complete_as_by_fit():
    frame = pd.DataFrame(rows(30, 4), columns=[10, 20, 30, 40])
    graph = Graph.from_networkx(nx.path_graph([30, 10, 40, 20]))
    model = complete(frame.cov(ddof=0), graph)
    assert model.names == (30, 10, 40, 20)
    np.testing.assert_allclose(model.cov, fit(frame[[30, 10, 40, 20]].to_numpy(), graph).cov)


@pytest.mark.parametrize("noise", [0.03, 0.01])
def test_a_covariance_graph_may_leave_out_strong_correlations(noise):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((80, 1)) + noise * rng.standard_normal((80, 6))
    graph = Graph(6, [*SQUARE.edges, (3, 4)])
    model, sample = fit_covariance_graph(x, graph), np.cov(x.T, ddof=0)
    mask = graph.adjacency.toarray() | np.eye(6, dtype=bool)
    assert not model.cov[~mask].any()
    # At a maximum, the whitened residual is orthogonal to every change that the graph allows.
    root = np.linalg.inv(np.linalg.cholesky(model.cov))
    changes = [np.outer(root[:, i], root[:, j]) for i, j in np.argwhere(np.tril(mask))]
    basis = np.linalg.qr(np.column_stack([(c + c.T).ravel() for c in changes]))[0]
    assert np.abs((root @ sample @ root.T - np.eye(6)).ravel() @ basis).max() < 1e-6


def test_a_bootstrap_whose_samples_cannot_be_fitted_says_so():
    x = np.column_stack([[1, 0, -1], [0, 1, -1], [1, -1, 0], [1, 0.3, -2]])
    fit(x, SQUARE)
    with pytest.raises(ValueError, match="bootstrap needs more rows"):
        _ = fit(x, Graph(4)).test(SQUARE, draws=1000, rng=0).pvalue


@pytest.mark.parametrize("unit", [1e170, 1e-158, 1e-170])
def test_a_sparse_fit_names_a_variance_out_of_range(unit):
    x = np.random.default_rng(0).standard_normal((10, 300))
    x[:, 7] *= unit
    with pytest.raises(ValueError, match="column 7 of x is beyond the range"):
        fit(x, Graph.banded(300, 1))


@pytest.mark.parametrize("p", [9, 10, 2049, 2050, 4097])
def test_ar1_fit_solves_the_likelihood_equations_of_a_long_series(p):
    x = AR1(0.4, 2, p, mean=3).rvs(2, rng=0)
    for given in [x, np.asfortranarray(x)]:
        model = AR1.fit(given, mean=None)
        rho, y = model.rho, x - model.mean
        noise = y[:, 1:] - rho * y[:, :-1]
        first = y[:, 0]
        assert (noise**2).sum() + (1 - rho**2) * first @ first == pytest.approx(
            x.size * model.variance, rel=1e-12
        )
        assert (noise * y[:, :-1]).sum() + rho * first @ first == pytest.approx(
            2 * rho * model.variance / (1 - rho**2), abs=1e-8
        )
        assert noise.sum() + (1 + rho) * first.sum() == pytest.approx(0, abs=1e-8)
    with pytest.raises(ValueError, match="beyond the range"):
        AR1.fit(x * 1e160)


@pytest.mark.parametrize(("p", "density", "mixings"), [(20, 0.9, 2), (30, 0.8, 2), (58, 0.96, 1)])
def test_dense_covariance_graphs_with_two_rows_to_spare(p, density, mixings):
    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((p, p)) < density, 1)
    x = rng.normal(size=(p + 2, p))
    for _ in range(mixings):
        x = x @ rng.normal(size=(p, p))
    cov = fit_covariance_graph(x, Graph.from_adjacency(edges | edges.T)).cov
    missing = np.triu(~edges, 1)
    assert not cov[missing].any()
    # The whitened score must be a combination of the constraints' gradients.
    factor = np.linalg.cholesky(cov)
    white = np.linalg.solve(factor, (x - x.mean(axis=0)).T)
    score = (white @ white.T / (p + 2) - np.eye(p)).ravel()
    normals = np.einsum("ka,kb->abk", *(factor[ends] for ends in missing.nonzero()))
    basis = np.linalg.qr((normals + normals.swapaxes(0, 1)).reshape(p * p, -1)).Q
    assert np.linalg.norm(score - basis @ (basis.T @ score)) < 1e-5


@pytest.mark.parametrize("fitter", [fit, fit_covariance_graph])
@pytest.mark.parametrize("graph", [Graph.banded(4, 1), SQUARE])
@pytest.mark.parametrize("against", [None, Graph.banded(4, 3)])
def test_bad_data_sets_of_a_stack_can_get_nan(fitter, graph, against):
    x = np.random.default_rng(0).normal(size=(4, 30, 4))
    x[1, :, 0] = x[1, :, 1]
    x[2, 5, 3] = np.inf
    x[3, :, 0] = x[3, :, 2] + x[3, :, 3]
    model = fitter(x, graph, on_error="nan")
    assert np.isnan(model.cov[1:3]).all()
    assert np.isnan(model.mean[1:3]).all()
    pvalues = model.test(against, draws=200).pvalue
    assert pvalues[0] == pytest.approx(fitter(x[0], graph).test(against, draws=200).pvalue)
    assert np.isnan(pvalues[1:]).all()


def test_a_fit_to_singular_data_can_be_tested_with_nan():
    x = np.random.default_rng(0).normal(size=(2, 30, 4))
    x[1, :, 0] = x[1, :, 3]
    model = fit(x, Graph.banded(4, 1))
    assert np.isnan(model.test(on_error="nan").pvalue).tolist() == [False, True]
    with pytest.raises(NoCompletionError, match="index 1"):
        model.test()
