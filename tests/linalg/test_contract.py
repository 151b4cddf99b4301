"""The rules that every function of covara.linalg keeps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import NotPositiveDefiniteError, linalg
from support import covariances, layouts, needs_posix, run_python


def ones(cov):
    return np.ones(np.shape(cov)[-1])


def banded(cov):
    p = np.shape(cov)[-1]
    return 3 * np.eye(p) + np.eye(p, k=1) + np.eye(p, k=-1)


DEFINITE = {
    "precision": linalg.precision,
    "cholesky": linalg.cholesky,
    "logdet": linalg.logdet,
    "partial_correlation": linalg.partial_correlation,
    "block_precision": lambda cov, **options: linalg.block_precision(cov, [0], "aa", **options),
    "solve": lambda cov, **options: linalg.solve(cov, ones(cov), **options),
    "solve_matrix": lambda cov, **options: linalg.solve_matrix(cov, np.diag(ones(cov)), **options),
    "squared_mahalanobis": lambda cov, **options: linalg.squared_mahalanobis(
        cov, ones(cov), **options
    ),
    "log": linalg.log,
    "distance from": lambda cov, **options: linalg.distance(cov, banded(cov), **options),
    "distance to": lambda cov, **options: linalg.distance(banded(cov), cov, **options),
    "eigvalsh, b": lambda cov, **options: linalg.eigvalsh(banded(cov), cov, **options),
    "geometric_mean": lambda cov, **options: linalg.geometric_mean(
        np.expand_dims(cov, -3), **options
    ),
}
ALL = DEFINITE | {
    "schur_complement": lambda cov, **options: linalg.schur_complement(cov, [0], **options),
    "correlation": linalg.correlation,
    "precision_update": lambda cov, **options: linalg.precision_update(cov, ones(cov), **options),
    "eigvalsh": linalg.eigvalsh,
    "eigvalsh, a": lambda cov, **options: linalg.eigvalsh(cov, banded(cov), **options),
    "exp": linalg.exp,
    "congruence": lambda cov, **options: linalg.congruence(banded(cov)[1:] / 4, cov, **options),
    "congruence, add": lambda cov, **options: linalg.congruence(
        banded(cov), banded(cov), cov, **options
    ),
    "pairs": lambda cov, **options: linalg.partial_correlation(
        cov, pairs=[[0, 1], [1, 0]], given=np.arange(2, np.shape(cov)[-1])[:3], **options
    ),
    "nearest_correlation": linalg.nearest_correlation,
    "pinv": linalg.pinv,
    "projector": linalg.projector,
    "power": lambda cov, **options: linalg.power(cov, 0.3, **options),
    "low_rank": lambda cov, **options: linalg.low_rank(cov, 1, **options),
    "rank": linalg.rank,
    "is_psd": linalg.is_psd,
}
every_function = pytest.mark.parametrize("function", ALL.values(), ids=ALL)
definite_functions = pytest.mark.parametrize("function", DEFINITE.values(), ids=DEFINITE)
both_engines = pytest.mark.parametrize(
    ("p", "batch"), [(2, (19,)), (5, (3, 7)), (17, (17,)), (90, (2,))]
)


def whole_numbers(p, batch):
    data = np.random.default_rng(p).integers(0, 2, (*batch, p, 8))
    return (data @ data.mT + 20 * np.eye(p)).astype(float)


@every_function
@both_engines
def test_layouts_and_dtypes(function, p, batch):
    cov = whole_numbers(p, batch)
    expected = function(cov)
    others = {
        dtype: cov.astype(dtype) for dtype in ["f4", ">f4", "f2", "g", "i8", ">i4", "i2", "u1"]
    }
    others["transposed"], others["unmasked"] = cov.mT, np.ma.array(cov, mask=False)
    for name, array in (layouts(cov) | others).items():
        assert_array_equal(function(array), expected, err_msg=name)
    assert_array_equal(cov, whole_numbers(p, batch))
    repeated = function(np.broadcast_to(cov, (2, *cov.shape)))
    assert_allclose(repeated, [expected] * 2, atol=1e-13)


@every_function
@both_engines
def test_out(function, p, batch):
    cov = whole_numbers(p, batch)
    expected = function(cov)
    for out in np.empty(expected.shape), np.empty((*expected.shape, 2))[..., 0]:
        assert function(cov, out=out) is out
        assert_array_equal(out, expected)
    with pytest.raises(ValueError, match="out must"):
        function(cov, out=np.empty((1, *expected.shape)))


def test_out_may_be_the_input_and_survives_an_error():
    cov = whole_numbers(3, (50,))
    expected = linalg.precision(cov)
    assert_array_equal(linalg.precision(cov, out=cov), expected)
    cov[40] = expected[40] = 1
    with pytest.raises(NotPositiveDefiniteError):
        linalg.precision(cov, out=cov)
    assert_array_equal(cov, expected)
    with pytest.raises(TypeError, match="float64"):
        linalg.precision(cov, out=cov.astype("f4"))
    with pytest.raises(ValueError, match="read-only"):
        linalg.precision(cov, out=layouts(cov)["read-only"])


@every_function
def test_empty_stacks(function):
    assert function(np.empty((0, 3, 3))).shape == (0, *function(np.eye(3)).shape)


def test_matrices_of_no_variables():
    assert linalg.precision(np.empty((2, 0, 0))).shape == (2, 0, 0)
    assert_array_equal(linalg.logdet(np.empty((2, 0, 0))), [0, 0])
    assert linalg.squared_mahalanobis(np.empty((0, 0)), []) == 0


@every_function
@both_engines
@pytest.mark.parametrize(
    ("entry", "value", "message"),
    [
        ((0, 1), np.nan, r"NaN at entry \(0, 1\)"),
        ((1, 0), -np.inf, r"-inf at entry \(1, 0\)"),
        ((1, 1), np.inf, r"inf at entry \(1, 1\)"),
        ((0, 1), 9.5, r"not symmetric: entry \(0, 1\) is 9.5"),
    ],
)
def test_a_bad_matrix_is_named_and_spares_the_others(function, p, batch, entry, value, message):
    cov = whole_numbers(p, batch)
    expected, index = function(cov).astype(float), (1,) * len(batch)
    cov[index + entry], expected[index] = value, np.nan
    with pytest.raises(ValueError, match=rf"at index (1|\(1, [10](, 0)?\)) .*{message}"):
        function(cov)
    assert_array_equal(function(cov, on_error="nan"), expected)


@every_function
@both_engines
@pytest.mark.parametrize("filling", [0, np.nan])
def test_a_masked_stack_gives_what_each_matrix_gives_alone(function, p, batch, filling):
    cov = whole_numbers(p, batch)
    expected = function(cov).astype(float)
    masked = np.random.default_rng(0).random(batch) < 0.58
    cov[masked] = filling
    try:
        expected[masked] = function(np.full((p, p), filling))
    except ValueError:
        expected[masked] = np.nan
    assert_array_equal(function(cov, on_error="nan"), expected)


@both_engines
def test_matrices_of_zeros(p, batch):
    zeros = np.zeros((*batch, p, p))
    for name in "schur_complement", "pinv", "projector", "power", "low_rank", "rank":
        assert not ALL[name](zeros).any()
    assert linalg.is_psd(zeros).all()
    zeros[..., 0, 1] = zeros[..., 1, 0] = 1e-300
    assert not linalg.is_psd(zeros).any()
    assert np.isnan(linalg.power(zeros, 0.5, on_error="nan")).all()


@every_function
@both_engines
def test_slight_asymmetry_is_averaged(function, p, batch):
    cov = whole_numbers(p, batch)
    noise = np.triu(np.full((p, p), 2.0**-18), 1)
    assert_array_equal(function(cov + noise - noise.T), function(cov))


def hidden_singularity(p):
    factor = np.eye(p)
    factor[:30, :30] -= np.tri(30, k=-1)
    return factor @ factor.T


@definite_functions
@pytest.mark.parametrize(
    "cov",
    [
        [[5, 13, 9], [13, 34, 26], [9, 26, 50]],
        [[1, 0], [0, 0]],
        hidden_singularity(30),
        [hidden_singularity(30)] * 8,
        hidden_singularity(300),
    ],
)
def test_singular_matrices_are_refused(function, cov):
    with pytest.raises(NotPositiveDefiniteError, match="is singular"):
        function(cov)


def test_hidden_singularity_costs_one_dimension():
    assert linalg.rank(hidden_singularity(30)) == 29


@definite_functions
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_indefinite_matrices_are_refused(function, scale):
    cov = scale * np.array([[1, 0.8, 0.8], [0.8, 1, -0.8], [0.8, -0.8, 1]])
    with pytest.raises(NotPositiveDefiniteError, match="not positive semidefinite") as caught:
        function(cov)
    assert caught.value.index == ((0,) if function is DEFINITE["geometric_mean"] else ())


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_first_bad_matrix_is_reported(threads):
    cov = np.tile(2 * np.eye(2), (300, 1000, 1, 1))
    cov[150:, 7] = 1
    with covara.threads(threads), pytest.raises(NotPositiveDefiniteError) as caught:
        linalg.precision(cov)
    assert caught.value.index == (150, 7)
    assert isinstance(caught.value, np.linalg.LinAlgError)


@both_engines
@pytest.mark.parametrize("exponent", [-290, 290])
def test_extreme_scales(p, batch, exponent):
    cov = covariances(np.random.default_rng(0), p, batch)
    assert_allclose(
        linalg.precision(cov * 10.0**exponent) * 10.0**exponent, np.linalg.inv(cov), atol=1e-10
    )
    with pytest.raises(ValueError, match="range of float64"):
        linalg.precision(np.eye(p) * 1e-320)


@pytest.mark.parametrize(
    ("cov", "error", "message"),
    [
        (np.eye(2, dtype=complex), TypeError, "cov must hold real numbers, not complex"),
        ([["1", "0"], ["0", "1"]], TypeError, "not text"),
        ([[1, None], [0, 1]], TypeError, "holds None"),
        (np.ma.array(np.eye(2), mask=np.eye(2)), ValueError, "masked"),
        ([np.ma.array(np.eye(2), mask=np.eye(2))], ValueError, "masked"),
        ([[1, 0], [1]], ValueError, "rectangular"),
        (np.ones(3), ValueError, r"shape \(3,\)"),
        (np.ones((2, 3)), ValueError, r"must be square.*\(2, 3\)"),
    ],
)
def test_bad_arrays(cov, error, message):
    with pytest.raises(error, match=message):
        linalg.precision(cov)


def test_a_result_that_cannot_fit():
    with pytest.raises(MemoryError):
        linalg.precision(np.broadcast_to(np.eye(100), (10**12, 100, 100)))


@needs_posix
def test_memory_does_not_grow_with_the_stack():
    growth = run_python("""
        import resource, numpy as np
        from covara import linalg
        cov = np.tile(np.eye(8, dtype=">f4"), (400_000, 1, 1))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        result = linalg.logdet(cov[::-1])
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before)
    """)
    assert float(growth) < 1.15
