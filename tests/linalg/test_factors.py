import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covara import NotPositiveDefiniteError, linalg
from support import covariances

SHAPES = [(1, 3), (2, 17), (3, 1), (6, 9), (7, 8), (13, 11), (40, 8), (70, 2), (270, 1)]


@pytest.fixture(params=SHAPES, ids=str)
def problem(request):
    p, count = request.param
    rng = np.random.default_rng(p)
    units = 10 ** rng.uniform(-9, 9, p)
    return covariances(rng, p, (count,)), rng.standard_normal((count, p)), units


def scaled(cov, units):
    return cov * np.outer(units, units)


def unit_diagonal(matrices):
    roots = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    return matrices / roots[..., None] / roots[..., None, :]


def test_factor_and_determinant(problem):
    cov, _, units = problem
    factor = linalg.cholesky(scaled(cov, units))
    assert not np.triu(factor, 1).any()
    assert_allclose(factor / units[:, None], np.linalg.cholesky(cov), atol=1e-13)
    expected = np.linalg.slogdet(cov)[1] + 2 * np.log(units).sum()
    assert_allclose(linalg.logdet(scaled(cov, units)), expected, atol=1e-10)


def test_correlations(problem):
    cov, _, units = problem
    partial = 2 * np.eye(len(units)) - unit_diagonal(np.linalg.inv(cov))
    for function, expected in (
        (linalg.correlation, unit_diagonal(cov)),
        (linalg.partial_correlation, partial),
    ):
        result = function(scaled(cov, units))
        assert_allclose(result, expected, atol=1e-12)
        assert_array_equal(result, result.mT)
        assert (np.diagonal(result, axis1=1, axis2=2) == 1).all()


def test_correlations_stay_within_one():
    loadings = np.random.default_rng(0).standard_normal((100, 3, 1))
    assert np.abs(linalg.correlation(loadings @ loadings.mT)).max() == 1
    for cov in [[1, 2], [2, 1]], [[1, 0], [0, 0]]:
        with pytest.raises(NotPositiveDefiniteError, match="variable 1"):
            linalg.correlation(cov)


def test_solves(problem):
    cov, x, units = problem
    expected = np.linalg.solve(cov, x[..., None])[..., 0]
    assert_allclose(linalg.solve(scaled(cov, units), x * units) * units, expected, atol=1e-10)
    distances = linalg.squared_mahalanobis(scaled(cov, units), x * units)
    assert_allclose(distances, np.sum(x * expected, -1), rtol=1e-12)


@pytest.mark.parametrize("p", [3, 40])
@pytest.mark.parametrize("columns", [0, 1, 5, 700])
@pytest.mark.parametrize(
    ("own", "other"),
    [((), (50,)), ((4,), ()), ((3, 1), (3, 45)), ((3,), (45, 3)), ((2, 1, 3), (4, 1))],
)
def test_solves_broadcast(p, columns, own, other):
    rng = np.random.default_rng(0)
    cov, b = covariances(rng, p, own), rng.standard_normal((*other, p, columns))
    expected = np.linalg.inv(cov) @ b
    assert_allclose(linalg.solve_matrix(cov, b), expected, atol=1e-10)
    if columns == 1:
        assert_allclose(linalg.solve(cov, b[..., 0]), expected[..., 0], atol=1e-10)
        assert_allclose(linalg.squared_mahalanobis(cov, b[..., 0]), np.sum(b * expected, (-2, -1)))


@pytest.mark.parametrize("p", [3, 40])
@pytest.mark.parametrize("function", [linalg.solve, linalg.squared_mahalanobis])
def test_a_bad_point_is_named_and_spares_the_others(p, function):
    x = np.ones((60, p))
    x[7, 2] = np.inf
    with pytest.raises(ValueError, match="x at index 7 has inf at position 2"):
        function(np.eye(p), x)
    spoiled = np.isnan(function(np.eye(p), x, on_error="nan")).reshape(60, -1)
    assert spoiled[7].all() and spoiled.sum() == spoiled.shape[1]
    with pytest.raises(ValueError, match=rf"x must have shape \(\.\.\., {p}\)"):
        function(np.eye(p), np.ones(p + 1))
    with pytest.raises(ValueError, match="do not broadcast"):
        function([np.eye(p)] * 2, x)


def test_updates_and_downdates(problem):
    cov, v, units = problem
    weight = np.linspace(0.5, 3, len(cov))
    larger = cov + weight[:, None, None] * v[:, :, None] * v[:, None, :]
    for before, after, signed in (cov, larger, weight), (larger, cov, -weight):
        factor = linalg.cholesky_update(
            np.linalg.cholesky(before) * units[:, None], v * units, signed
        )
        assert_allclose(factor / units[:, None], np.linalg.cholesky(after), atol=1e-9)
        inverse = linalg.precision_update(
            scaled(np.linalg.inv(before), 1 / units), v * units, signed
        )
        assert_allclose(scaled(inverse, units), np.linalg.inv(after), atol=1e-4)
        assert_array_equal(inverse, inverse.mT)


def test_a_huge_update_keeps_the_small_pivot():
    factor = linalg.cholesky_update([[1, 0], [1, 1]], [1e10, 0])
    assert_allclose(factor, [[1e10, 0], [1e-10, np.sqrt(2)]], rtol=1e-14)


@pytest.mark.parametrize("function", [linalg.cholesky_update, linalg.precision_update])
@pytest.mark.parametrize("count", [2, 20])
def test_updates_check_their_pivot(function, count):
    stack, v = np.tile(np.eye(2), (count, 1, 1)), [1, 0]
    for bad in -1, -2:
        weight = np.ones(count)
        weight[1] = bad
        with pytest.raises(NotPositiveDefiniteError, match="at index 1 cannot be updated"):
            function(stack, v, weight)
        spoiled = np.isnan(function(stack, v, weight, on_error="nan")).any((1, 2))
        assert_array_equal(spoiled, weight < 0)
    with pytest.raises(ValueError, match="weight is NaN"):
        function(stack, v, np.nan)


def test_an_upper_factor_is_refused():
    with pytest.raises(ValueError, match=r"not lower triangular: entry \(0, 1\)"):
        linalg.cholesky_update([[1, 1], [0, 1]], [1, 1])


@pytest.mark.parametrize(
    ("p", "rank"), [(2, 1), (3, 0), (5, 4), (12, 3), (20, 19), (60, 50), (300, 170)]
)
def test_rank_in_any_units(p, rank):
    rng = np.random.default_rng(p)
    loadings = rng.standard_normal((max(1, 20_000 // p**2), p, rank))
    cov = scaled(loadings @ loadings.mT, 10 ** rng.uniform(-9, 9, p))
    assert_array_equal(linalg.rank(cov), rank)
    assert linalg.is_psd(cov).all()
    for function in linalg.precision, linalg.cholesky, linalg.logdet:
        assert np.isnan(function(cov, on_error="nan")).all()
    assert not linalg.is_psd(cov - 1e-6 * cov * np.eye(p) - (rank == 0)).any()


def test_rank_of_a_spectrum_without_a_gap():
    points = np.linspace(0, 1, 150)
    kernel = np.exp(-50 * np.subtract.outer(points, points) ** 2)
    values = np.linalg.eigvalsh(kernel)
    assert np.sum(values > 1e-8) <= linalg.rank(kernel) <= np.sum(values > 1e-13)


def test_rank_is_judged_at_the_inputs_precision():
    loadings = np.array([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4]], np.float32)
    assert linalg.rank(loadings @ loadings.T) == 2


def test_rtol_sets_what_is_singular():
    cov = [[1, 1 - 1e-7], [1 - 1e-7, 1]]
    assert (linalg.rank(cov), linalg.rank(cov, rtol=1e-6), linalg.rank(cov, rtol=1e-7)) == (2, 1, 2)
    with pytest.raises(NotPositiveDefiniteError, match="singular"):
        linalg.precision(cov, rtol=1e-6)
    with pytest.raises(ValueError, match="rtol"):
        linalg.precision(cov, rtol=-1)


@pytest.mark.parametrize(("p", "columns"), [(1, 513), (3, 50_000), (20, 4096), (130, 1000)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_wide_systems(p, columns, order):
    rng = np.random.default_rng(p)
    cov = covariances(rng, p, (2,))
    b = np.asarray(rng.standard_normal((2, 1, p, columns)), order=order)
    expected = np.linalg.solve(cov, b)
    b[0, 0, 0, -1] = expected[0] = np.nan
    assert_allclose(linalg.solve_matrix(cov, b, on_error="nan"), expected, atol=1e-10)
    with pytest.raises(
        ValueError, match=rf"b at index \(0, 0\) has NaN at entry \(0, {columns - 1}"
    ):
        linalg.solve_matrix(cov, b)
    with pytest.raises(np.linalg.LinAlgError, match="cov at index 1 is not positive"):
        linalg.solve_matrix([cov[0], -cov[1]], b[1])


def test_columns_given_as_points_are_sent_to_solve_matrix():
    with pytest.raises(ValueError, match=r"has shape \(3, 2\); .* solve_matrix"):
        linalg.solve(np.eye(3), np.ones((3, 2)))
