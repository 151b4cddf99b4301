import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import Moments
from support import layouts, needs_linux, run_python


def textbook(x):
    deviations = x - x.mean(axis=-2, keepdims=True)
    return x.mean(axis=-2), deviations.mT @ deviations / (x.shape[-2] - 1)


SHAPES = [
    *[(n, p) for n in (2, 7, 8, 9, 301, 5003) for p in (1, 2, 5, 9, 20, 49)],
    (150_001, 3),
    (12_001, 70),
    (300, 500),
    (3, 40, 6),
    (11, 3, 2),
    (2, 9, 130, 13),
    (5, 2100, 4),
    (4, 30, 60),
]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_matches_the_textbook(shape, order):
    x = np.asarray(np.random.default_rng(0).standard_normal(shape) + 3, order=order)
    moments, (mean, cov) = Moments.from_data(x), textbook(x)
    assert (moments.n, moments.p, moments.batch_shape) == (shape[-2], shape[-1], shape[:-2])
    assert_allclose(moments.mean, mean, rtol=1e-12)
    assert_allclose(moments.cov, cov, atol=1e-12)
    assert_array_equal(moments.cov, moments.cov.mT)


@pytest.mark.parametrize("shape", [(3, 2), (70, 5), (6, 20, 3), (300, 50)])
def test_every_layout_and_dtype(shape):
    x = np.random.default_rng(1).integers(0, 99, shape).astype(float)
    for given in [*layouts(x).values(), x.astype("f4"), x.astype("i2"), x.astype("u8")]:
        assert_allclose(Moments.from_data(given).cov, textbook(x)[1], atol=1e-10)


@pytest.mark.parametrize("shape", [(5, 3), (20_001, 3), (9, 33, 4), (700, 60)])
def test_a_constant_has_exactly_zero_variance(shape):
    x = np.random.default_rng(2).standard_normal(shape)
    x[..., 1] = 0.1
    for given in (x, np.asfortranarray(x)):
        moments = Moments.from_data(given)
        for each in (moments, moments + Moments.from_data(x[..., :3, :])):
            assert not each.cov[..., 1, :].any()
            assert (each.mean[..., 1] == 0.1).all()
    with pytest.raises(ValueError, match=r"column 1 .* constant"):
        _ = moments.correlation


@pytest.mark.parametrize("p", [2, 50])
def test_an_offset_costs_no_digits_even_in_chunks(p):
    x = np.random.default_rng(3).standard_normal((1000, p)) + 1e9
    exact = [[Fraction(value) for value in column] for column in x.T[:2]]
    means = [sum(column) / 1000 for column in exact]
    product = sum((a - means[0]) * (b - means[1]) for a, b in zip(*exact, strict=True))
    pooled = sum(Moments.from_data(chunk) for chunk in np.split(x, [1, 2, 10, 500, 999]))
    for moments in (Moments.from_data(x), pooled):
        assert moments.n == 1000
        assert moments.mean[0] == float(means[0])
        assert moments.cov[0, 1] == pytest.approx(float(product / 999), abs=1e-15)
        assert moments.mean_minus(1e9)[0] == pytest.approx(float(means[0] - 10**9), abs=1e-15)


def test_threads_do_not_change_bits():
    for shape in [(400_000, 4), (20_000, 64)]:
        x = np.random.default_rng(4).standard_normal(shape)
        with covara.threads(1):
            alone = Moments.from_data(x).cov
        with covara.threads(3):
            assert_array_equal(Moments.from_data(x).cov, alone)


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_narrower_instruction_sets(level):
    code = """
        import numpy as np, covara
        for shape in [(1001, 9), (9, 50, 7), (300, 60)]:
            x = np.random.default_rng(0).standard_normal(shape)
            d = x - x.mean(-2, keepdims=True)
            assert np.allclose(covara.Moments.from_data(x).scatter, d.mT @ d, rtol=0, atol=1e-10)
    """
    run_python(code, COVARA_SIMD=level)


@pytest.mark.parametrize("nan_policy", ["raise", "omit"])
def test_a_mapped_file_is_not_copied(tmp_path, nan_policy):
    x = np.memmap(tmp_path / "rows", "f4", "w+", shape=(4_000_000, 4))
    x[::2] = 2
    tracemalloc.start()
    moments = Moments.from_data(x, nan_policy=nan_policy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 3
    assert_allclose(moments.cov_mle, np.ones((4, 4)))


def test_derived_moments():
    x = np.random.default_rng(5).standard_normal((12, 3))
    moments, b = Moments.from_data(x), np.array([1.0, 2, 3])
    assert_allclose(moments.scatter, 11 * np.cov(x.T))
    assert_allclose(moments.cov_mle, np.cov(x.T, ddof=0))
    assert_allclose(moments.correlation, np.corrcoef(x.T))
    assert_allclose(moments.scatter_about(b), (x - b).T @ (x - b))
    assert_allclose(Moments(12, x.mean(0), np.cov(x.T, ddof=0), ddof=0).cov, moments.cov)
    assert_array_equal(pickle.loads(pickle.dumps(moments)).cov, moments.cov)
    with pytest.raises(ValueError, match="read-only"):
        moments.cov[0, 0] = 1


def test_stacks_index_and_broadcast():
    x = np.random.default_rng(6).standard_normal((2, 5, 7, 3))
    moments = Moments.from_data(x)
    assert_allclose(moments[1, 2].cov, np.cov(x[1, 2].T))
    assert moments[..., 1].batch_shape == (2,)
    assert_array_equal(moments[1].mean, moments.mean[1])
    assert len(list(moments)) == 2
    assert Moments(5, np.zeros((4, 2)), np.eye(2)).cov.shape == (4, 2, 2)
    assert Moments.from_data(np.empty((0, 5, 2))).cov.shape == (0, 2, 2)


def test_names_align_parameters_and_pooling():
    frame = pd.DataFrame(np.random.default_rng(7).standard_normal((9, 3)), columns=list("abc"))
    pooled = Moments.from_data(frame[:4]) + Moments.from_data(frame[4:][["c", "a", "b"]])
    pd.testing.assert_frame_equal(pooled.to_frame(), frame.cov())
    given = Moments(9, frame.mean(), frame.cov().loc[["b", "c", "a"], ["c", "a", "b"]])
    assert given.names == ("a", "b", "c")
    assert_allclose(given.cov, pooled.cov)
    with pytest.raises(ValueError, match="lacks the variables"):
        pooled + Moments.from_data(frame.rename(columns={"a": "z"}))


def test_single_precision_sets_the_rank():
    x = np.random.default_rng(8).standard_normal((200, 2)) + 50
    moments = Moments.from_data(np.c_[x, x.sum(axis=1)].astype("f4"))
    assert covara.linalg.rank(moments.cov, rtol=moments.rtol) == 2
    b = np.array([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4]], "f4")
    moments = Moments(9, cov=b @ b.T)
    assert covara.linalg.rank(moments.cov, rtol=moments.rtol) == 2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Moments(5, cov=np.eye(2)).mean, "no mean"),
        (lambda: Moments(5, [0, 0]).cov, "no covariance"),
        (lambda: Moments(5, [0, 0, 0], np.eye(2)), r"mean must have shape \(..., 2\)"),
        (lambda: Moments(5, cov=[[1, 2], [2, 1]]), "not positive semidefinite"),
        (lambda: Moments(5, cov=[[2, 9], [1, 2]]), "not symmetric"),
        (lambda: Moments(5, [0, np.nan]), "nan in column 1"),
        (lambda: Moments(1, cov=1), "n above ddof"),
        (lambda: Moments(5, [0, 0], names="aa"), "shape"),
        (lambda: Moments(5, [0, 0], names=["a", "a"]), "more than once"),
        (lambda: Moments.from_data([[1, 2]]).cov, "at least 2 rows"),
        (lambda: Moments.from_data([[1, np.inf]]), "inf in column 1, row 0"),
        (lambda: Moments.from_data(np.empty((0, 2))), "at least one row"),
        (lambda: Moments.from_data([0, 1e-200, 3e-200]), "beyond the range"),
        (lambda: Moments.from_data([0, 1e200, 3e200]), "beyond the range"),
        (lambda: Moments.from_data([np.nan], nan_policy="omit"), "every row"),
        (lambda: Moments.from_data(np.ones((2, 3, 1)), nan_policy="omit"), "stacks"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((ValueError, np.linalg.LinAlgError), match=message):
        build()


@needs_linux
def test_a_mapped_file_larger_than_the_memory_allowed(tmp_path):
    n, path = 2**23, tmp_path / "sparse"
    rows = np.memmap(path, "f8", "w+", shape=(n, 8))
    rows[5, :7], rows[-1, 0] = 3.0, -3.0
    rows.flush()
    code = f"""
import resource, sys
import numpy as np
import covara
resource.setrlimit(resource.RLIMIT_DATA, (3 << 27, 3 << 27))
x = np.memmap({str(path)!r}, "f8", "r", shape=({n}, 8))
try:
    np.empty(x.shape)
    assert sys.platform != "linux", "the limit must forbid a copy"
except MemoryError:
    pass
for policy in ("raise", "omit"):
    print(*covara.Moments.from_data(x, nan_policy=policy).scatter[0, [0, 1, 7]].round(9))
"""
    printed = run_python(code, OPENBLAS_NUM_THREADS="1", COVARA_NUM_THREADS="2")
    assert [float(word) for word in printed.split()] == [18, 9, 0] * 2


def test_pooling_that_overflows_is_refused():
    with pytest.raises(ValueError, match="beyond the range of float64"):
        Moments(5, [1e200], [[1]]) + Moments(5, [-1e200], [[1]])
