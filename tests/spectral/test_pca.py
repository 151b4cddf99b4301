import pickle

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard

import covara
from covara import Gaussian, Moments
from covara.spectral import pca, sparse_pca
from spectral_cases import in_r, planted
from support import DATA, layouts, run_python


def by_svd(x, standardize=False):
    centred = x - x.mean(axis=0)
    _, roots, vectors = np.linalg.svd(centred / (x.std(0, ddof=1) if standardize else 1), False)
    return roots**2 / (len(x) - 1), vectors.T


def assert_well_formed(result):
    vectors = result.vectors
    assert_allclose(vectors.T @ vectors, np.eye(result.k), atol=1e-10)
    assert (np.diff(result.values) <= 0).all() and (result.values >= 0).all()
    assert (vectors.max(axis=0) >= -vectors.min(axis=0) * (1 - 1e-7)).all()


def with_spectrum(n, p, roots, seed=0):
    """Rows whose centred singular values are `roots`."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(np.c_[np.ones(n), rng.standard_normal((n, len(roots)))])[0][:, 1:]
    return left * roots @ np.linalg.qr(rng.standard_normal((p, len(roots))))[0].T


@pytest.mark.parametrize("case", in_r("pca"), ids=lambda case: case["id"])
def test_matches_r(case):
    frame = pd.read_csv(DATA / case["data"])[case["args"]["columns"]]
    for x in frame, Moments.from_data(frame):
        result = pca(x, standardize=case["args"]["matrix"] == "correlation")
        assert_allclose(result.values, case["expected"]["eigenvalues"], rtol=1e-9)
        assert_allclose(result.vectors.T, case["expected"]["loadings"], atol=1e-9)
        assert result.names == tuple(frame.columns)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "k"),
    [(2, 1, None), (2, 40, None), (9, 20, None), (300, 7, 3), (60, 60, None), (33, 1301, None),
     (70, 600, 4), (700, 530, 3), (640, 900, 3)],
)  # fmt: skip
def test_matches_the_svd_on_every_route(n, p, k, standardize, order):
    x = np.asarray(
        planted(np.random.default_rng(0), n, p, 3) * np.linspace(1, 3, p) + 5, order=order
    )
    result, (values, vectors) = pca(x, k, standardize=standardize), by_svd(x, standardize)
    assert result.k == (k or min(p, n - 1))
    assert_well_formed(result)
    assert_allclose(result.values, values[: result.k], rtol=1e-8)
    assert_allclose(result.explained, values[: result.k] / values.sum(), rtol=1e-8)
    assert_allclose(result.condition_indices, values[0] / values[: result.k], rtol=1e-8)
    assert_allclose(abs(result.vectors), abs(vectors[:, : result.k]), atol=1e-8)
    scores = result.scores(x)
    assert_allclose(scores.var(axis=0, ddof=1), result.values, rtol=1e-8)
    if k is None:
        assert_allclose(result.reconstruct(scores), x, atol=1e-9)


@pytest.mark.parametrize("shape", [(900, 700), (700, 900)])
@pytest.mark.parametrize(
    "roots",
    [[9.0] * 4 + [0.1] * 300, [5.0, 3.0], np.linspace(1, 0.9, 400), 0.5 ** np.arange(40),
     1e-3 ** np.arange(4)],
    ids=["tied", "low rank", "flat", "geometric", "steep"],
)  # fmt: skip
def test_a_few_components_of_a_large_matrix(shape, roots):
    x = with_spectrum(*shape, roots)
    result = pca(x, 4)
    assert_well_formed(result)
    assert_allclose(result.values * (len(x) - 1), np.square([*roots, 0, 0][:4]), rtol=1e-6)
    assert_allclose(
        x.T @ (x @ result.vectors), result.vectors * result.values * (len(x) - 1), atol=1e-10
    )


def test_a_large_offset():
    x = np.tile([[2.0, 0], [-2, 0], [0, 1], [0, -1]], (10, 1))
    assert_allclose(pca(x + 1e9).values, [80 / 39, 20 / 39], rtol=1e-14)
    wide = np.random.default_rng(0).integers(-9, 9, (12, 300)).astype(float)
    for order in "CF":
        moved = np.asarray(wide + 1e13, order=order)
        assert_allclose(pca(moved).values, pca(wide).values, rtol=1e-13)
        assert_allclose(pca(moved).scores(moved), pca(wide).scores(wide), atol=1e-10)


def test_a_tiny_component():
    x = np.tile([[1, 1], [-1, -1], [1e-9, -1e-9], [-1e-9, 1e-9]], (10, 1))
    assert_allclose(pca(x).values, [40 / 39, 40e-18 / 39], rtol=1e-6)
    assert_allclose(pca(x, standardize=True).values, [2, 2e-18], rtol=1e-6)


@pytest.mark.parametrize("shape", [(200, 25), (26, 200)])
@pytest.mark.parametrize("scale", [1, 1e-120, 1e120])
def test_variances_over_twenty_two_decades(shape, scale):
    roots = np.geomspace(1, 1e-11, 25) * scale
    result = pca(with_spectrum(*shape, roots))
    assert_well_formed(result)
    assert (
        abs(np.sqrt(result.values * (shape[0] - 1)) - roots) <= 1e-8 * roots + 1e-15 * scale
    ).all()


def test_components_that_are_tiny_by_their_units():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 5)) @ rng.standard_normal((5, 5)) * [1, 1e-12, 1e12, 1e6, 1e-6]
    moments = Moments.from_data(x)
    with mpmath.workdps(90):
        exact = sorted(map(float, mpmath.eigsy(mpmath.matrix(moments.cov.tolist()))[0]))[::-1]
    for source in x, moments, Gaussian(cov=moments.cov):
        assert_allclose(pca(source).values, exact, rtol=1e-8)
        assert_well_formed(pca(source))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(50, 8), (20, 100), (33, 34)])
def test_rounding_noise_is_zero(shape, dtype):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1])) + 100
    x[:, [0, 4]] = 0.1
    x = x.astype(dtype)
    for source in x, Moments.from_data(x):
        result = pca(source)
        assert_well_formed(result)
        assert np.count_nonzero(result.values) == 3
        assert result.condition_indices[3] == np.inf
        assert_array_equal(np.array(result.intervals())[:, 3:], 0)


def test_wide_data_with_two_varying_columns():
    x = np.zeros((8, 50))
    x[:, [7, 30]] = hadamard(8)[:, 1:3] * [2, 1]
    assert_allclose(pca(x).values, [32 / 7, 8 / 7, 0, 0, 0, 0, 0])
    assert_well_formed(pca(x))


def test_far_more_variables_than_rows_need_no_covariance():
    x = planted(np.random.default_rng(0), 12, 200_000, 2)
    result = pca(x, 2)
    assert_allclose(result.values, by_svd(x)[0][:2])
    assert result.choose_k("bic").k == 2


def test_every_layout_thread_count_and_instruction_set():
    x = np.random.default_rng(0).standard_normal((10, 1100))
    expected = pca(x)
    for layout in layouts(x).values():
        assert_allclose(pca(layout).vectors, expected.vectors, atol=1e-12)
    for count in 1, 3:
        with covara.threads(count):
            assert_array_equal(pca(x).vectors, expected.vectors)
    code = """
        import numpy as np, covara
        x = np.random.default_rng(0).standard_normal((10, 1100))
        print(covara.spectral.pca(np.asfortranarray(x)).values[3])
    """
    assert_allclose(float(run_python(code, COVARA_SIMD="baseline")), expected.values[3])


@pytest.mark.parametrize("shape", [(30, 4), (6, 50)])
def test_stacks(shape):
    x = np.random.default_rng(0).standard_normal((2, 3, *shape))
    x[1, 2, :, 1] = x[1, 2, :, 0] + 1e-8 * x[1, 2, :, 1]
    stack = pca(x)
    scores = stack.scores(np.moveaxis(x, -2, 0))
    for index in np.ndindex(2, 3):
        one = pca(x[index])
        assert_allclose(stack.values[index], one.values, rtol=1e-6)
        assert_allclose(scores[:, *index], one.scores(x[index]), atol=1e-9)
        assert_allclose(stack.intervals().low[index], one.intervals().low, rtol=1e-6)
        assert_allclose(stack.spiked(1).cov[index], one.spiked(1).cov, atol=1e-12)
    assert pca(x[:0]).vectors.shape == (0, 3, shape[1], stack.k)


@pytest.mark.parametrize("shape", [(30, 5), (6, 50)])
def test_each_sample_of_a_stack_is_refined_by_itself(shape):
    x = np.stack([with_spectrum(*shape, np.geomspace(1, least, 5)) for least in (0.1, 1e-6, 1e-10)])
    x = np.concatenate([x, x[:1] * (np.arange(shape[1]) < 2), [with_spectrum(*shape, [3, 2, 1])]])
    stack = pca(x)
    assert np.count_nonzero(stack.values, axis=1).tolist() == [5, 5, 5, 2, 3]
    for sample, values, vectors in zip(x, stack.values, stack.vectors, strict=True):
        assert_allclose(values, by_svd(sample)[0][:5], rtol=1e-5, atol=1e-30)
        assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-12)


@pytest.mark.parametrize(
    "fit", [pca, lambda x: pca(Moments.from_data(x)), lambda x: sparse_pca(x, 2, 0.1)]
)
@pytest.mark.parametrize("centred", [False, True])
def test_a_stacks_own_rows_are_never_paired_with_other_samples(fit, centred):
    x = np.random.default_rng(0).standard_normal((12, 12, 3))
    if centred:
        x -= x.mean(axis=0)
        x -= x.mean(axis=1, keepdims=True)
    for stack, message in (x, "own rows"), (x[:5], "do not broadcast"):
        result = fit(stack)
        with pytest.raises(ValueError, match=f"{message}.*moveaxis"):
            result.scores(stack)
        scores = result.scores(np.moveaxis(stack, -2, 0))
        assert_allclose(scores[:, 3], fit(x[3]).scores(x[3]), atol=1e-9)
        assert_allclose(result.reconstruct(scores)[:, 3], fit(x[3]).reconstruct(scores[:, 3]))
    assert_allclose(fit(x[:1]).scores(x[:1])[0], fit(x[0]).scores(x[0]), atol=1e-9)


@pytest.mark.parametrize(
    ("batch", "shape"),
    [((), ()), ((), (0,)), ((), (3000,)), ((), (2, 1, 9)), ((4,), ()), ((4,), (4,)), ((4,), (9, 1)),
     ((2, 1), (3, 5, 1, 6))],
)  # fmt: skip
@pytest.mark.parametrize(("p", "k"), [(3, 2), (40, 19)])
def test_points_broadcast_against_a_stack(batch, shape, p, k):
    rng = np.random.default_rng(0)
    result = pca(rng.standard_normal((*batch, 30, p)) + 5, k, standardize=True)
    points = rng.standard_normal((*shape, p))
    scores = np.einsum("...i,...ij->...j", (points - result.mean) / result.scale, result.vectors)
    for layout in layouts(points).values() if points.size else [points]:
        assert_allclose(result.scores(layout), scores, atol=1e-12)
    back = np.einsum("...j,...ij->...i", scores, result.vectors) * result.scale + result.mean
    assert_allclose(result.reconstruct(scores), back, atol=1e-12)


def test_frames_go_by_name():
    frame = pd.read_csv(DATA / "iris.csv")
    numbers = frame.iloc[:, :4]
    result = pca(pl.from_pandas(numbers), 2, standardize=True)
    assert_allclose(result.scores(frame.iloc[:, ::-1]), result.scores(numbers.to_numpy()))
    assert result.to_frame().loc["Sepal.Width", "PC2"] == result.vectors[1, 1]
    with pytest.raises(TypeError, match="Species"):
        pca(frame)
    numbers = numbers.copy()
    numbers.iloc[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"Sepal\.Width', row 3"):
        pca(numbers)
    omitting = pca(numbers, nan_policy="omit")
    assert (omitting.n, omitting.omitted) == (149, 1)
    assert_allclose(omitting.values, pca(numbers.dropna()).values)


def test_one_axis_is_one_variable():
    assert_allclose(pca([1, 2, 6]).scores([1, 2, 6]), [[-2], [-1], [3]])


def test_ddof():
    x = planted(np.random.default_rng(0), 10, 3, 1)
    assert_allclose(pca(x, ddof=0).values, pca(x).values * 0.9)
    standard = pca(x, ddof=0, standardize=True)
    assert_allclose(standard.scores(x).var(axis=0), standard.values)
    assert_allclose(standard.values.sum(), 3)


def test_a_population():
    result = pca(Gaussian([1, 2], [[1, 2], [2, 4]], names=["a", "b"]))
    assert_allclose(result.values, [5, 0])
    assert_allclose(result.scores({"b": 4, "a": 2}), [5**0.5, 0], atol=1e-15)
    assert result.n is None and result.choose_k("variance").k == 1
    with pytest.raises(ValueError, match="needs a sample"):
        result.intervals()


@pytest.mark.parametrize(("n", "p"), [(80, 6), (10, 40)])
def test_the_spiked_model(n, p):
    from sklearn.decomposition import PCA

    x = planted(np.random.default_rng(0), n, p, 2) + 7
    law, values = pca(x, 1).spiked(2), by_svd(x)[0]
    assert_allclose(law.mean, x.mean(axis=0))
    assert_allclose(
        np.linalg.eigvalsh(law.cov)[::-1], [*values[:2], *[values[2:].sum() / (p - 2)] * (p - 2)]
    )
    assert_allclose(pca(x).spiked().cov, np.cov(x.T), atol=1e-11)
    assert_allclose(pca(x, standardize=True).spiked(0).cov, np.diag(x.var(axis=0, ddof=1)))
    if n > p:
        assert_allclose(law.cov, PCA(2).fit(x).get_covariance())


def test_the_result_does_not_follow_the_callers_array():
    x = planted(np.random.default_rng(0), 50, 4, 1)
    result, expected = pca(x, 2), pca(x.copy(), 2).intervals(assume="none")
    x[:] = 0
    assert_array_equal(pickle.loads(pickle.dumps(result)).intervals(assume="none"), expected)
    with pytest.raises(ValueError, match="read-only"):
        result.vectors[0, 0] = 1

    large = planted(np.random.default_rng(0), 70_000, 4, 1)
    assert pca(large, 1).choose_k("bic").k == 1
    result = pca(large)
    large[:, 0] = large[::-1, 0].copy()
    with pytest.raises(ValueError, match="x has changed"):
        result.intervals(assume="none")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pca([[1.0, 2.0]]), "at least 2 rows"),
        (lambda: pca(np.tri(3), 3), "at most 2, since x has 3 rows"),
        (lambda: pca(np.eye(5, 2), 3), "at most 2, since x has 2 variables"),
        (lambda: pca(np.tri(3), 0), "k must be at least 1"),
        (lambda: pca(np.tri(3), 0.9), "whole number"),
        (lambda: pca(np.tri(3), ddof=3), "ddof must be at most 2"),
        (lambda: pca(np.ones((4, 2))), "total variance of x is zero"),
        (lambda: pca(np.eye(4, 50), standardize=True), "column 4 of x is constant"),
        (lambda: pca(np.where(np.eye(4, 50, 9), np.nan, 1)), "column 9, row 0"),
        (lambda: pca(np.eye(4, 50) * 1e200), "beyond the range"),
        (lambda: pca(np.eye(4, 50) * 1e-200), "beyond the range"),
        (lambda: pca(np.tri(3), 1).reconstruct([1, 2]), "at most k = 1"),
        (lambda: pca(np.tri(3)).scores([1, 2]), r"shape \(..., 3\)"),
        (lambda: pca(np.tri(3), 1).scores([[1, 2, 3], [1, np.inf, 3]]), "1 has inf in column 1"),
        (lambda: pca([[0, 0], [1, 1]]).scores([1.7e308] * 2), "score is beyond the range"),
        (lambda: pca(Moments(9, cov=np.eye(2))).scores([1, 2]), "needs the mean"),
        (lambda: pca(Moments(9, cov=np.eye(2))).intervals(assume="none"), "needs the rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("k", [3, None])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2.0**30), (np.float64, 2.0**60)])
def test_a_coarse_column_does_not_hide_the_components_of_wide_data(dtype, offset, k):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((20, 60)).astype(dtype)
    x[:, 0] = offset + 1e6 * x[:, 0].astype(float)
    result = pca(x, k)
    expected = by_svd(x - offset * np.eye(1, 60))[0]
    assert_well_formed(result)
    assert_allclose(result.values, expected[: result.k], rtol=1e-7)

    # A multiple of that column adds a component that is only rounding, and larger than the rest.
    twice = pca(np.c_[x, x[:, 0] * dtype(1.1)], k)
    assert_well_formed(twice)
    assert_allclose(twice.values[1:3], expected[1:3], rtol=0.3)
