import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import covara
from covara import ConvergenceError, Moments
from covara.graphical import AR1, Graph, fit, lasso, lasso_path
from support import DATA, run_python

R_CASES = json.loads((DATA / "graphs-in-r.json").read_text())


def sample(n, p, factor=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = AR1(0.5, 1, p).rvs(n, rng=rng) + factor * rng.standard_normal((n, 2)) @ rng.standard_normal(
        (2, p)
    )
    return x * rng.uniform(0.5, 2, p)


def on_unit_diagonal(model, x):
    return model.precision * np.outer(x.std(0), x.std(0))


def optimum(s, penalty, theta):
    """Newton's method on the signs of `theta`. The conditions for the minimum are then checked."""
    penalty = penalty * (1 - np.eye(len(s))) if np.ndim(penalty) == 0 else penalty
    (a, b), signs = np.nonzero(np.triu(theta)), np.sign(theta)
    target, theta = s[a, b] + penalty[a, b] * signs[a, b], theta.copy()
    for _ in range(3):
        w, step = np.linalg.inv(theta), np.zeros_like(theta)
        hessian = w[np.ix_(a, a)] * w[np.ix_(b, b)] + w[np.ix_(a, b)] * w[np.ix_(b, a)]
        step[a, b] = np.linalg.solve(hessian, w[a, b] - target)
        theta += step + step.T
    assert np.array_equal(np.sign(theta), signs)
    assert np.all(np.abs(np.linalg.inv(theta) - s) <= penalty + 1e-9)
    return theta


def objective(s, penalty, theta):
    sizes = np.abs(theta) * (1 - np.eye(len(s)))
    return (
        np.vdot(s, theta)
        - np.linalg.slogdet(theta)[1]
        + np.sum(np.where(sizes, penalty, 0) * sizes)
    )


@pytest.mark.parametrize(
    "case", [c for c in R_CASES if "penalty" in c["args"]], ids=lambda c: c["id"]
)
def test_against_r(case):
    arguments, expected = case["args"], case["expected"]
    frame = pd.read_csv(DATA / case["data"])[arguments["columns"]]
    for options, tolerance in [({}, 1e-6), ({"tol": 1e-11}, 1e-9)]:
        model = lasso(frame, arguments["penalty"], **options)
        theta = on_unit_diagonal(model, frame.to_numpy())
        np.testing.assert_allclose(theta, expected["precision"], atol=tolerance * theta.max())
        assert model.objective == pytest.approx(expected["objective"], rel=1e-10)
        assert (model.graph.edge_count, model.graph.names) == (expected["n_edges"], tuple(frame))


@pytest.mark.parametrize(
    ("n", "p", "factor", "penalty"),
    [
        (100, 40, 0, 0.3),
        (100, 40, 0, 0.01),
        (200, 130, 0.3, 0.2),
        (5, 12, 0, 0.01),
        (5, 12, 0, 1e-4),
        (2, 6, 0, 0.1),
        (15, 50, 1, 0.05),
        (60, 30, 10, 0.01),
        (10, 40, 5, 1e-4),
    ],
)
def test_within_the_tolerance_of_the_optimum(n, p, factor, penalty):
    x = sample(n, p, factor)
    s, model = np.corrcoef(x.T), lasso(x, penalty)
    theta = on_unit_diagonal(model, x)
    best = optimum(s, penalty, theta)
    assert np.abs(theta - best).max() <= 1e-6 * best.max()
    assert 0 <= model.duality_gap < 1e-11
    assert model.objective == pytest.approx(objective(s, penalty, best), abs=1e-8)


def test_the_gap_bounds_the_excess_of_a_rough_solution():
    x = sample(50, 30, 0.5)
    rough, fine = lasso(x, 0.05, tol=0.1), lasso(x, 0.05, tol=1e-10)
    assert 1e-9 < rough.objective - fine.objective <= rough.duality_gap < 0.01


def test_strong_correlation_does_not_make_it_give_up():
    theta = lasso(Moments(100, cov=0.01 * np.eye(5) + 0.99, ddof=0), 0.01).precision
    np.testing.assert_allclose(theta, 50 * np.eye(5) - 9.959350, atol=4e-5)


def test_the_model_is_consistent_and_refits():
    x = sample(80, 12) + 5
    model = pickle.loads(pickle.dumps(lasso(x, 0.2)))
    law = stats.multivariate_normal(x.mean(0), np.linalg.inv(model.precision))
    np.testing.assert_allclose(model.cov, law.cov, atol=1e-12)
    np.testing.assert_allclose(model.logpdf(x), law.logpdf(x))
    assert model.loglik == pytest.approx(law.logpdf(x).sum())
    assert np.array_equal(model.sparse_precision.toarray(), model.precision)
    assert model.graph == Graph.from_adjacency(model.precision)
    assert np.array_equal(model.refit().cov, fit(x, model.graph).cov)
    assert np.abs(model.rvs(4000, rng=0).mean(0) - law.mean).max() < 0.2


@pytest.mark.parametrize("scale", ["correlation", "partial"])
def test_units_and_threads_do_not_matter(scale):
    x, units = (
        np.hstack([sample(300, 40, seed=seed) for seed in range(3)]),
        np.geomspace(1e-9, 1e9, 120),
    )
    model = lasso(x, 0.25, scale=scale)
    with covara.threads(1):
        assert np.array_equal(lasso(x, 0.25, scale=scale).precision, model.precision)
    np.testing.assert_allclose(
        lasso(x * units, 0.25, scale=scale).precision * np.outer(units, units),
        model.precision,
        atol=1e-6,
    )


def test_the_raw_scale_with_a_matrix_of_penalties():
    x = sample(6, 10)
    penalty = np.full((10, 10), 0.2) - 0.2 * np.eye(10)
    penalty[0, 5] = penalty[5, 0] = 0
    penalty[1, 2] = penalty[2, 1] = np.inf
    s = np.cov(x.T, ddof=0)
    for given in [penalty, 0.2]:
        model = lasso(x, given, scale="none")
        best = optimum(s, given, model.precision)
        assert np.abs(model.precision - best).max() <= 1e-6 * best.max()
        assert model.objective == pytest.approx(objective(s, given, best))


def test_zero_and_infinite_penalties_give_covariance_selection():
    ring = Graph(8, [(i, (i + 1) % 8) for i in range(8)])
    x = sample(6, 8, 1)
    penalty = np.where(ring.adjacency.toarray(), 0, np.inf)
    np.testing.assert_allclose(lasso(x, penalty).precision, fit(x, ring).precision, rtol=1e-5)
    x = sample(20, 8)
    for zero in [0, np.zeros((8, 8))]:
        np.testing.assert_allclose(lasso(x, zero).cov, np.cov(x.T, ddof=0), atol=1e-5)
    assert lasso(x, 1).graph == Graph(8)
    assert lasso(x[:, 0], 0.1).cov == pytest.approx(x[:, 0].var())


@pytest.mark.parametrize(
    ("n", "factor", "penalty"), [(100, 0, 0.1), (100, 3, 0.02), (25, 1, 0.3), (100, 10, 0.6)]
)
def test_the_partial_penalty_ends_at_a_stationary_point(n, factor, penalty):
    x = sample(n, 20, factor)
    model = lasso(x, penalty, scale="partial")
    roots = np.sqrt(np.diag(model.precision))
    gradient = (np.cov(x.T, ddof=0) - model.cov) * np.outer(roots, roots)
    unit, off = model.precision / np.outer(roots, roots), ~np.eye(20, dtype=bool)
    tolerance = 1e-6 * np.max(roots**2 * x.var(0))
    assert np.abs(gradient + penalty * np.sign(unit))[off & (unit != 0)].max() < tolerance
    assert np.all(np.abs(gradient[unit == 0]) <= penalty + tolerance)
    np.testing.assert_allclose(
        np.diag(gradient), penalty * np.abs(unit * off).sum(0), atol=tolerance
    )
    assert model.stationarity <= 1e-6


@pytest.mark.parametrize(
    ("n", "scale"), [(60, "correlation"), (10, "correlation"), (60, "none"), (60, "partial")]
)
def test_a_path_agrees_with_single_fits(n, scale):
    x = sample(n, 15)
    path = lasso_path(x, scale=scale)
    assert path.edge_counts[0] == 0 < path.edge_counts[1]
    for penalty, model in zip(path.penalties, path, strict=True):
        np.testing.assert_allclose(
            model.precision,
            lasso(x, penalty, scale=scale).precision,
            atol=2e-6 * model.precision.max(),
        )
    assert [model.penalty for model in lasso_path(x, [0.2, 0.5, 0.2, 0.3])] == [0.2, 0.5, 0.2, 0.3]


def test_choosing_a_penalty():
    x = AR1(0.5, 1, 12).rvs(400, rng=0)
    path = pickle.loads(pickle.dumps(lasso_path(x)))
    chosen = set(path.best("ebic").graph.edges)
    assert set(Graph.banded(12, 1).edges) <= set(path.best(refit=True).graph.edges) < chosen
    assert path.best(refit=True).graph.edge_count <= 12 and len(chosen) < path.edge_counts[-1] / 2
    model, losses = path[7], []
    assert path.ebic()[7] == pytest.approx(
        -2 * model.logpdf(x).sum() + model.graph.edge_count * np.log(400 * 144)
    )
    for fold in range(5):
        trained = lasso(np.delete(x, np.s_[fold::5], axis=0), model.penalty)
        losses.append(-stats.multivariate_normal(trained.mean, trained.cov).logpdf(x[fold::5]))
    assert path.cv()[7] == pytest.approx(np.mean(losses))
    assert path.penalties[-1] < path.best("cv").penalty <= path.best().penalty
    x[:, 3] = np.arange(400) == 9
    assert np.isfinite(lasso_path(x).cv(rng=0)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: lasso(x, -1), "must not be negative"),
        (lambda x: lasso(x, np.nan), "finite"),
        (lambda x: lasso(x, [0.1, 0.2]), "must be square"),
        (lambda x: lasso(x, np.tri(4)), "not symmetric"),
        (lambda x: lasso(x, np.full((4, 4), np.nan)), "zero or more"),
        (lambda x: lasso(x[:3], 0), "needs a positive penalty"),
        (lambda x: lasso(x * [1, 0, 1, 1], 0.1), "column 1 of x is constant"),
        (lambda x: lasso([x, x], 0.1), "one sample"),
        (lambda x: lasso(x, 0.1, scale="unit"), "scale must be one of"),
        (lambda x: lasso_path(x, []), "one or more"),
        (lambda x: lasso_path(Moments.from_data(x)).best("cv"), "needs the rows"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(sample(9, 4))


def test_an_iteration_that_fails_raises():
    with pytest.raises(covara.ConvergenceError, match="did not converge"):
        lasso(sample(30, 8), 0.01, tol=1e-30)
    with pytest.raises(covara.ConvergenceError, match="no minimum"):
        lasso(sample(4, 12), 0.01, scale="partial")


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_every_instruction_set(level):
    code = """
        from covara.graphical import AR1, lasso
        print(lasso(AR1(0.5, 1, 37).rvs(50, rng=0), 0.05).objective)
    """
    expected = lasso(AR1(0.5, 1, 37).rvs(50, rng=0), 0.05).objective
    assert float(run_python(code, COVARA_SIMD=level)) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("penalty", [0.01, 0.001])
def test_partial_scale_is_stationary_on_ill_conditioned_data(seed, penalty):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((500, 15)) @ rng.standard_normal((15, 15))
    theta = on_unit_diagonal(lasso(x, penalty, scale="partial"), x)
    scales = np.sqrt(np.outer(np.diag(theta), np.diag(theta)))
    partial = theta / scales - np.eye(15)
    excess = (np.linalg.inv(theta) - np.corrcoef(x.T)) * scales
    expected = penalty * (np.sign(partial.round(14)) - np.diag(np.abs(partial).sum(axis=0)))
    np.testing.assert_allclose(excess[theta != 0], expected[theta != 0], atol=1e-4)
    assert np.all(np.abs(excess[theta == 0]) <= penalty + 1e-4)


def test_a_penalty_lost_in_rounding_is_given_up_early():
    with pytest.raises(covara.ConvergenceError, match="in 120 sweeps"):
        lasso(sample(4, 15), 1e-11)


def test_the_partial_scale_with_few_rows_goes_as_far_as_there_are_solutions():
    x = sample(30, 60)
    with pytest.raises(covara.ConvergenceError, match=r"in \d sweeps"):
        lasso(x, 0.1, scale="partial")
    path = lasso_path(x, scale="partial")
    assert 1 < len(path) == len(path.penalties) < 30
    assert path.edge_counts[-1] > 0 and path[-1].stationarity <= 1e-6
    assert np.isfinite(path.cv()[path.penalties == path.best("cv").penalty]).all()
    with pytest.raises(covara.ConvergenceError, match="no minimum"):
        lasso_path(x, [0.9, 0.1], scale="partial")


def test_columns_of_very_different_sizes():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(31, 120)) * 10 ** rng.uniform(0, 2, 120)
    assert_allclose(lasso(x, 0.1, scale="none").objective, 211.288706, atol=1e-6)


def test_an_indefinite_matrix_goes_in_with_n():
    r = [[1, 0.9, 0.2], [0.9, 1, 0.7], [0.2, 0.7, 1]]
    with pytest.raises(ValueError, match=r"lasso\(cov, penalty, n=n\)"):
        Moments(100, cov=r)
    assert_allclose(lasso(r, 0.2, n=100).precision[0, :2], [1.960784, -1.372549], atol=1e-5)
    with pytest.raises(ValueError, match="indefinite"):
        lasso(r, 0.2, n=100, scale="partial")
    with pytest.raises(ValueError, match=r"not symmetric at entry \(0, 1\)"):
        lasso(np.triu(r), 0.2, n=100)


def test_an_indefinite_matrix_has_a_solution_down_to_the_exact_boundary():
    # Correlations of -0.8 + penalty are positive definite above -1/2.
    r = 1.8 * np.eye(3) - 0.8
    assert_allclose(lasso(r, 0.301, n=50).cov[0, 1], -0.499, atol=1e-6)
    with pytest.raises(ConvergenceError, match=r"no solution .* raise the penalty"):
        lasso(r, 0.299, n=50)
    penalties = 0.8 * np.geomspace(1, 0.01, 30)
    assert len(lasso_path(r, n=50)) == np.sum(penalties > 0.3)


@pytest.mark.parametrize("penalty", [0.3, 0.17])
def test_pairwise_correlations_meet_the_conditions_for_a_minimum(penalty):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 30)) + rng.normal(size=(40, 1))
    r = pd.DataFrame(np.where(rng.random(x.shape) < 0.4, np.nan, x)).corr().to_numpy()
    assert np.linalg.eigvalsh(r)[0] < -0.5
    theta = lasso(r, penalty, n=40).precision
    slack, edges = np.linalg.inv(theta) - r, (theta != 0) & ~np.eye(30, dtype=bool)
    assert abs(slack).max() < penalty + 1e-5 and abs(np.diag(slack)).max() < 1e-5
    assert_allclose(slack[edges], penalty * np.sign(theta[edges]), atol=1e-5)
