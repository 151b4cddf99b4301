import pickle
import tracemalloc

import mpmath
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import covara
from covara import NoCompletionError, NotPositiveDefiniteError
from covara.graphical import Graph, complete
from graphs import FAMILIES, NOT_CHORDAL, example, mask_of
from support import covariances, layouts, run_python


def problem(family, batch=(), condition=100.0):
    reference = example(family)
    cov = covariances(np.random.default_rng(1), len(reference), batch, condition)
    return cov, mask_of(reference), Graph.from_networkx(reference)


def check(model, cov, mask):
    """The defining properties: the known entries, definiteness, and zeros in the inverse."""
    scales = np.sqrt(np.einsum("...ii->...i", cov))
    scales = scales[..., None] * scales[..., None, :]
    fitted, precision = model.cov / scales, model.precision * scales
    assert np.abs(fitted - cov / scales)[..., mask].max() <= 1e-10
    assert np.all(model.residual <= 1e-10)
    assert np.array_equal(model.cov, model.cov.mT)
    assert np.linalg.eigvalsh(fitted).min() > 0
    assert not precision[..., ~mask].any()
    np.testing.assert_allclose(
        np.linalg.inv(fitted), precision, rtol=0, atol=1e-9 * precision.max()
    )
    np.testing.assert_allclose(model.logdet, np.linalg.slogdet(model.cov)[1], rtol=1e-10, atol=1e-8)


def cycle(edges):
    p = len(edges)
    partial = np.where(np.eye(p), 1, np.nan)
    after = (np.arange(p) + 1) % p
    partial[range(p), after] = partial[after, range(p)] = edges
    return partial


def twisted_cycle(p, gap):
    """Has a completion exactly when `gap` is positive."""
    return cycle((np.cos(np.pi / p) - gap) * np.r_[np.ones(p - 1), -1])


def refusal(partial, graph=None):
    """The error, and the value of its certificate, which is verified."""
    with pytest.raises(NoCompletionError) as caught:
        complete(partial, graph)
    certificate = caught.value.certificate
    if sparse.issparse(partial):
        certificate, partial = certificate.toarray(), partial.toarray()
        partial[partial == 0] = np.nan
    partial = partial[caught.value.index]
    assert not certificate[np.isnan(partial)].any()
    scales = np.sqrt(np.abs(np.diag(partial)) + (np.diag(partial) == 0))
    unit = certificate * np.outer(scales, scales)
    assert np.trace(unit) == pytest.approx(1)
    assert np.linalg.eigvalsh(unit).min() > -1e-14
    return caught.value, np.nansum(certificate * partial)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_form_of_input(family):
    cov, mask, graph = problem(family)
    model = complete(np.where(mask, cov, np.nan))
    check(model, cov, mask)
    assert model.graph == graph
    assert np.array_equal(model.sparse_precision.toarray(), model.precision)
    assert not graph.is_chordal or np.array_equal(model.cov[mask], cov[mask])
    for other in [
        complete(cov, graph),
        complete(sparse.csr_array(cov * mask)),
        complete(sparse.tril(cov * mask)),
        complete(sparse.csc_matrix(np.triu(cov * mask))),
        complete(sparse.csr_array(cov), graph),
        pickle.loads(pickle.dumps(complete(cov, graph))),
    ]:
        assert np.array_equal(other.cov, model.cov)


@pytest.mark.parametrize("family", FAMILIES)
def test_stacks(family):
    cov, mask, graph = problem(family, (1, 3) if "cliques" in family else (2, 7))
    model = complete(cov, graph)
    check(model, cov, mask)
    assert np.array_equal(model.sparse_precision[0, 2].toarray(), model.precision[0, 2])
    np.testing.assert_allclose(model.cov[0, 1], complete(cov[0, 1], graph).cov, atol=1e-11)
    assert np.array_equal(complete(np.where(mask, cov, np.nan)).cov, model.cov)


@pytest.mark.parametrize("family", ["random chordal", "variable band", "clique chain", "tree"])
def test_against_chompack(family):
    # It has no wheels for macOS or ARM.
    chompack, cvxopt = map(pytest.importorskip, ["chompack", "cvxopt"])
    cov, mask, graph = problem(family)
    lower = sparse.tril(cov * mask)
    partial = cvxopt.spmatrix(lower.data, lower.row.tolist(), lower.col.tolist())
    factor = (
        chompack.cspmatrix(chompack.symbolic(partial, p=chompack.maxcardsearch(partial))) + partial
    )
    chompack.completion(factor)
    chompack.llt(factor)
    expected = np.array(cvxopt.matrix(factor.spmatrix(reordered=False, symmetric=True)))
    np.testing.assert_allclose(complete(cov, graph).precision, expected, atol=1e-10)


@pytest.mark.parametrize("family", ["random chordal", *NOT_CHORDAL])
@pytest.mark.parametrize("batch", [(), (4,)])
def test_units_and_strong_correlation(family, batch):
    cov, mask, graph = problem(family, batch)
    units = 10.0 ** np.random.default_rng(2).uniform(-60, 60, graph.p)
    cov = (cov + 100) * np.outer(units, units)
    check(complete(cov, graph), cov, mask)


@pytest.mark.parametrize(("edge", "missing"), [(0.5, 0.366025), (0.8, 0.736932)])
def test_fill_is_not_read_as_zeros(edge, missing):
    cov = complete(cycle([edge] * 4)).cov
    assert cov[0, 2] == pytest.approx(missing, abs=1e-6) == cov[1, 3]


@pytest.mark.parametrize("p", [4, 7, 40])
@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9, 1e-12])
def test_both_sides_of_the_boundary(p, gap):
    partial = twisted_cycle(p, gap)
    model = complete(partial)
    assert np.nanmax(np.abs(model.cov - partial)) <= 1e-10
    assert model.residual <= 1e-10
    assert np.linalg.eigvalsh(model.cov).min() > 0
    # By symmetry Θ = a I - b A, where A is the signed adjacency, with eigenvalues `waves`.
    with mpmath.workdps(40):
        waves = [mpmath.cos((2 * k + 1) * mpmath.pi / p) for k in range(p)]

        def spectrum(t):
            weights = [1 / (waves[0] + mpmath.exp(t) - wave) for wave in waves]
            return [weight * p / sum(weights) for weight in weights]

        def excess(t):
            return mpmath.log(
                (waves[0] - mpmath.fdot(spectrum(t), waves) / p) / (waves[0] - partial[0, 1])
            )

        logdet = sum(map(mpmath.log, spectrum(mpmath.findroot(excess, np.log(gap / p)))))
    assert model.logdet == pytest.approx(float(logdet), abs=1e-7)

    error, value = refusal(twisted_cycle(p, -gap))
    assert "no completion exists" in str(error)
    assert value < 0


@pytest.mark.parametrize("p", [4, 5, 12])
def test_on_the_boundary_only_singular_completions_exist(p):
    error, value = refusal(twisted_cycle(p, 0) * 9)
    assert "only singular completions exist" in str(error)
    assert abs(value) < 1e-12


def test_a_grid_with_a_contradiction():
    mask = mask_of(nx.convert_node_labels_to_integers(nx.grid_2d_graph(12, 12)))
    partial = np.where(mask, 0.75 + 0.25 * np.eye(144), 0)
    partial[65, 66] = partial[66, 65] = -0.75
    assert refusal(sparse.csr_array(partial))[1] < 0


@pytest.mark.parametrize("around", [nx.path_graph(6), nx.cycle_graph(6)])
@pytest.mark.parametrize(("entry", "word"), [(-0.8, "indefinite"), (0.28, "singular")])
def test_a_bad_clique_is_named(around, entry, word):
    partial = np.where(mask_of(around), 0.1 + 0.9 * np.eye(6), np.nan)
    partial[2:5, 2:5] = [[1, 0.8, 0.8], [0.8, 1, entry], [0.8, entry, 1]]
    for given in [partial, sparse.csr_array(np.nan_to_num(partial))]:
        error, value = refusal(given)
        assert isinstance(error, NotPositiveDefiniteError)
        assert f"(2, 3, 4) is not positive definite but {word}" in str(error)
        assert value < 1e-14
    assert pickle.loads(pickle.dumps(error)).variables == (2, 3, 4)
    named = Graph.from_adjacency(~np.isnan(partial), list("abcdef"))
    assert "('c', 'd', 'e')" in str(refusal(partial, named)[0])


def test_singularity_that_pivots_hide():
    lower = np.eye(30) - np.tri(30, k=-1)
    for cov in [lower @ lower.T, np.array([[5.0, 13, 9], [13, 34, 26], [9, 26, 50]])]:
        assert "singular" in str(refusal(cov)[0])
        assert refusal(np.stack([np.eye(len(cov))] * 4 + [cov]))[0].index == (4,)
    rows = np.float32([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4]])
    with pytest.raises(NoCompletionError, match="singular"):
        complete(rows @ rows.T)
    assert (
        refusal(np.diag([1.0, 0, 2]))[0].variables
        == refusal(np.diag([1.0, -1]))[0].variables
        == (1,)
    )


@pytest.mark.parametrize("family", ["variable band", "cycle"])
def test_one_bad_matrix_spares_the_stack(family):
    cov, mask, graph = problem(family, (3, 4))
    (a, b), good = graph.edges[0], np.ones((3, 4), dtype=bool)
    cov[1, 2, a, b] = cov[1, 2, b, a] = 5
    assert refusal(np.where(mask, cov, np.nan))[0].index == (1, 2)
    cov[0, 1, a, b] += 0.01
    cov[2, 3, a, a] = np.nan
    good[1, 2] = good[0, 1] = good[2, 3] = False
    with pytest.raises(ValueError, match=r"index \(0, 1\) is not symmetric"):
        complete(cov, graph)
    model, expected = complete(cov, graph, on_error="nan"), complete(cov[good], graph)
    np.testing.assert_allclose(model.cov[good], expected.cov, atol=1e-11)
    for result in [
        model.cov,
        model.precision,
        model.logdet,
        model.rvs(rng=0),
        model.logpdf(np.ones(graph.p)),
    ]:
        assert np.isnan(result[~good]).all() and np.isfinite(result[good]).all()


@pytest.mark.parametrize("batch", [(), (5,)])
def test_layouts_and_noise_between_the_triangles(batch):
    cov, mask, graph = problem("variable band", batch)
    expected = complete(cov, graph).precision
    for array in layouts(cov).values():
        assert np.array_equal(complete(array, graph).precision, expected)
    noise = np.triu(np.full_like(cov, 1e-9), 1)
    noisy = cov + noise - noise.mT
    for partial in (
        [noisy] if batch else [noisy, sparse.csr_array(noisy), sparse.csr_array(noisy * mask)]
    ):
        np.testing.assert_allclose(complete(partial, graph).precision, expected, atol=1e-11)


def test_stored_zeros_are_known():
    diagonals = sparse.diags_array([[1.0] * 3, [0.5] * 2, [0.0]], offsets=[0, 1, 2])
    entries = sparse.coo_array(
        ([1, 1, 1, 0.25, 0.25, 0.5, 0], ([0, 1, 2, 0, 0, 1, 0], [0, 1, 2, 1, 1, 2, 2]))
    )
    for partial in [diagonals, entries, entries.tocsc()]:
        assert complete(partial).cov[0].tolist() == [1, 0.5, 0]


def test_empty_stacks():
    for graph in [Graph.banded(4, 1), Graph.from_networkx(nx.cycle_graph(4))]:
        model = complete(np.empty((0, 4, 4)), graph)
        assert model.cov.shape == model.precision.shape == (0, 4, 4)
        assert model.rvs(3).shape == (3, 0, 4)
    assert complete(np.empty((0, 4, 4))).logdet.shape == (0,)
    nothing = complete(sparse.csr_array((0, 0)))
    assert nothing.cov.shape == (0, 0) and not nothing.logpdf(np.empty((9, 0))).any()


def test_frames_are_matched_by_name():
    cov, mask, graph = problem("wheel")
    names, order = list("abcdefgh"), list("hbdafceg")
    frame = pd.DataFrame(np.where(mask, cov, np.nan), names, names)
    model = complete(frame)
    assert model.graph == Graph(names, graph.edges)
    pd.testing.assert_frame_equal(
        complete(frame.loc[order[::-1], order], model.graph).to_frame(), model.to_frame()
    )
    points = pd.DataFrame(model.rvs(3, rng=0), columns=names)
    assert np.array_equal(model.logpdf(points[order]), model.logpdf(points.to_numpy()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 0.5], [0.5, np.nan]],), r"no value at entry \(1, 1\); every variance"),
        ((sparse.csr_array([[1, 0.5], [0.5, 0]]),), r"no value at entry \(1, 1\)"),
        ((sparse.eye_array(2), Graph.banded(2, 1)), r"no value at entry \(0, 1\)"),
        (([[1, np.nan], [0.5, 1]],), "asymmetric pattern"),
        ((sparse.csr_array([[9, 1, 1], [1, 9, 0], [0, 0, 9]]),), "asymmetric pattern"),
        (([[2, 9], [1, 2]],), r"not symmetric: entry \(0, 1\)"),
        ((sparse.csr_array([[2e-9, 9e-10], [1e-10, 2e-9]]),), "not symmetric"),
        (([[1, np.inf], [np.inf, 1]],), "must be finite"),
        (([np.eye(2), [[1, np.nan], [np.nan, 1]]],), "index 1 differs"),
        ((np.ones((2, 3)),), "must be square"),
        ((np.eye(3), Graph(2)), "graph has 2 nodes"),
        ((np.eye(2), nx.path_graph(2)), "from_networkx"),
        ((np.eye(2) * 1j,), "complex"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        complete(*arguments)


@pytest.mark.parametrize("family", ["wheel", "disconnected"])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_draws_and_densities(family, batch):
    cov, _, graph = problem(family, batch)
    model = complete(cov, graph)
    draws = model.rvs(20_000, rng=0)
    densities = model.logpdf(draws)
    for index in np.ndindex(batch):
        x, fitted = draws[:, *index], model.cov[index]
        white = np.linalg.solve(np.linalg.cholesky(fitted), x.T)
        assert np.abs(white @ white.T / len(x) - np.eye(graph.p)).max() < 0.04
        np.testing.assert_allclose(
            densities[:, *index], stats.multivariate_normal(cov=fitted).logpdf(x), atol=1e-10
        )
    with covara.threads(1):
        assert np.array_equal(model.rvs(1003, rng=0, start=3005), draws[3005:4008])
    with pytest.raises(ValueError, match="finite"):
        model.logpdf(np.full(graph.p, np.nan))


def test_a_long_band_stays_sparse():
    p = 300_000
    partial = sparse.diags_array([1, 0.5, 0.25], offsets=[0, 1, 2], shape=(p, p)).tocsr()
    tracemalloc.start()
    model = complete(partial)
    assert model.logdet == pytest.approx((p - 1) * np.log(0.75), rel=1e-14)
    assert model.sparse_precision[7, 8] == pytest.approx(-2 / 3)
    assert model.logpdf(model.rvs(rng=0)) == pytest.approx(-model.entropy, rel=0.01)
    assert tracemalloc.get_traced_memory()[1] < 300 * p
    tracemalloc.stop()
    with pytest.raises(MemoryError, match="sparse_precision"):
        _ = model.cov


def test_a_large_grid_stays_sparse():
    graph = Graph.from_networkx(nx.grid_2d_graph(60, 60))
    partial = graph.adjacency * 0.7 + sparse.eye_array(graph.p)
    column = sparse.linalg.spsolve(complete(partial).sparse_precision, np.eye(1, graph.p, 1234)[0])
    np.testing.assert_allclose(column[[1233, 1234, 1294]], [0.7, 1, 0.7], atol=1e-10)


def correlations_on(graph, rows):
    """The sparse correlations of `rows` standard normal rows about a known mean."""
    x = np.random.default_rng(0).standard_normal((graph.p, rows))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    a, b = graph.edge_array.T
    half = sparse.coo_array(((x[a] * x[b]).sum(1), (a, b)), (graph.p,) * 2)
    return half + half.T + sparse.eye_array(graph.p)


def test_large_graphs_with_a_hub_or_nearly_singular_edges():
    wheel, ring = (
        Graph.from_networkx(nx.wheel_graph(30_000)),
        Graph.from_networkx(nx.cycle_graph(4000)),
    )
    for partial in [wheel.adjacency * 0.4 + sparse.eye_array(wheel.p), correlations_on(ring, 2)]:
        model = complete(partial)
        column = sparse.linalg.spsolve(model.sparse_precision, np.eye(1, model.p, 7)[0])
        assert model.residual <= 1e-10
        np.testing.assert_allclose(column[6:9], partial[[7], 6:9].toarray()[0], atol=1e-7)


def test_a_grid_of_rank_two_has_only_singular_completions():
    error, value = refusal(correlations_on(Graph.from_networkx(nx.grid_2d_graph(10, 10)), 2))
    assert "only singular" in str(error)
    assert abs(value) < 1e-11


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_every_instruction_set(level):
    code = """
        import numpy as np
        from covara.graphical import Graph, complete
        cov = np.cov(np.random.default_rng(0).standard_normal((24, 60)))
        ring = Graph(24, [(i, (i + 1) % 24) for i in range(24)])
        for graph in Graph.banded(24, 13), ring:
            for model in complete(cov, graph), complete([cov] * 5, graph):
                print(np.abs(model.cov @ model.precision - np.eye(24)).max())
        twisted = np.eye(24) + (np.cos(np.pi / 24) - 1e-9) * ring.adjacency.toarray()
        twisted[[0, 1], [1, 0]] *= -1
        print(complete(twisted, ring).residual)
    """
    assert max(map(float, run_python(code, COVARA_SIMD=level).split())) < 1e-10


@pytest.mark.parametrize("level", ["baseline", "avx2", "avx512"])
def test_a_draw_is_the_same_alone_as_among_others(level):
    code = """
        import numpy as np
        from covara.graphical import AR1, Graph, complete
        for p in 1, 6, 65, 131:
            for rho in 0.6, [0.3, -0.7]:
                series = AR1(rho, 2, p)
                for model in series, complete(series.cov + 0.1, Graph.banded(p, 3)):
                    draws = model.rvs(20, rng=1)
                    for i in 0, 5, 19:
                        assert np.array_equal(model.rvs(rng=1, start=i), draws[i])
                    assert np.array_equal(model.rvs(2, rng=1, start=7), draws[7:9])
                chain = complete(series.cov, series.graph)
                np.testing.assert_allclose(series.rvs(9, rng=1), chain.rvs(9, rng=1), atol=1e-13)
        series = AR1(0.6, 2, 5001)
        for model in series, complete(series.sparse_precision):
            assert np.array_equal(model.rvs(2, rng=1, start=7), model.rvs(9, rng=1)[7:])
    """
    run_python(code, COVARA_SIMD=level)


@pytest.mark.parametrize("count", [1, 5, 6, 37])
@pytest.mark.parametrize("batch", [False, True])
def test_distances_and_partial_correlations(count, batch):
    cov, _, graph = problem("wheel", (count,) * batch)
    model, x = complete(cov, graph), np.random.default_rng(0).standard_normal((count, graph.p))
    precision = np.linalg.inv(model.cov)
    expected = np.einsum("...i,...ij,...j", x, precision, x)
    np.testing.assert_allclose(model.squared_mahalanobis(x), expected)
    roots = np.sqrt(np.einsum("...ii->...i", precision))
    expected = 2 * np.eye(graph.p) - precision / roots[..., None] / roots[..., None, :]
    np.testing.assert_allclose(model.partial_correlation, expected, atol=1e-10)


@pytest.mark.parametrize("closed", [False, True])
def test_a_stack_on_a_long_chain_or_ring(closed):
    reference = (nx.cycle_graph if closed else nx.path_graph)(201)
    cov = covariances(np.random.default_rng(1), 201, (9,), 10.0)
    check(complete(cov, Graph.from_networkx(reference)), cov, mask_of(reference))


@pytest.mark.parametrize("family", ["random chordal", "clique chain", "disconnected", "wheel"])
def test_a_long_stack_agrees_with_its_matrices_alone(family):
    cov, _, graph = problem(family, (19,))
    alone = [complete(matrix, graph).cov for matrix in cov]
    np.testing.assert_allclose(complete(cov, graph).cov, alone, atol=1e-11)
