"""Invariances, data as users hold it, and what is refused."""

import pickle

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard

import covara
from covara import Moments
from designs import ALL, P, normal, one
from support import layouts

H = hadamard(8).T.astype(float)
NAMES = ["a", "b", "c"]
QUICK = {"draws": 2000, "rng": 0}
every_test = pytest.mark.parametrize("name", ALL)


@every_test
def test_a_stack_is_its_data_sets(name):
    x = normal(2, 5, 24, P)
    whole, alone = ALL[name](x, **QUICK), ALL[name](x[1, 3], **QUICK)
    assert one(whole).shape == (2, 5)
    assert_allclose(whole.statistic[1, 3], alone.statistic, rtol=1e-11)
    assert_allclose(whole.pvalue[1, 3], alone.pvalue, rtol=1e-10)
    assert one(ALL[name](x[:0], **QUICK)).shape == (0, 5)
    assert "stack of shape (2, 5)" in str(whole)


@pytest.mark.parametrize("name", ["wilks", "covariance", "repeated", "box", "blocks"])
def test_a_stack_that_goes_in_parts_keeps_its_values_and_indices(name):
    x = normal(16_000, 12, P)
    with covara.threads(1):
        assert_allclose(ALL[name](x).statistic[-9:], ALL[name](x[-9:]).statistic, rtol=1e-10)
        x[15_999, :, 0] = x[15_999, :, 1]
        with pytest.raises(ValueError, match="index 15999 is collinear"):
            ALL[name](x)


@every_test
def test_layouts_do_not_matter(name):
    x = np.round(8 * normal(24, P))
    expected = ALL[name](x).statistic
    for given in [*layouts(x).values(), x.astype(np.int8), x.astype(np.float32)]:
        assert_allclose(ALL[name](given).statistic, expected, rtol=1e-11)


@every_test
def test_units_and_offsets_do_not_matter(name):
    x = np.round(64 * normal(24, P)) / 64
    expected = ALL[name](x).statistic
    if name != "covariance":
        units = 1e-9 if name in ["sphericity", "repeated"] else [1e-9, 3, 1e9]
        assert_allclose(ALL[name](x * units).statistic, expected, rtol=1e-10)
    offset = np.array([1e9, -1e9, 5])
    arguments = {"mean": offset} if name in ["mean", "max"] else {}
    assert_allclose(ALL[name](x + offset, **arguments).statistic, expected, rtol=1e-10)


@every_test
def test_results_are_immutable_and_survive_pickling(name):
    result = ALL[name](normal(24, P), **QUICK)
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result)
    assert_array_equal(copy.log_pvalue, result.log_pvalue)
    assert len(result.to_frame())
    with pytest.raises(AttributeError, match="immutable"):
        result.pvalue = 0.01


@every_test
def test_a_constant_column_is_named(name):
    x = normal(4, 24, P)
    x[2, :, 2] = 0.1
    if name == "repeated":
        assert ALL[name](x).pvalue[2] > 0
        return
    with pytest.raises(ValueError, match=r"column 2 .*index 2 is constant"):
        ALL[name](x)


@pytest.mark.parametrize("name", [n for n in ALL if n not in ("max", "correlation", "given")])
def test_a_collinear_column_is_named(name):
    x = normal(24, P)
    x[:, 2] = x[:, 0] + 0.1 if name == "repeated" else 0.3 * x[:, 0] - 7
    with pytest.raises(ValueError, match=r"column [02] .*collinear with column [02]"):
        ALL[name](x)


def test_moments_serve_as_data():
    x, y = normal(20, P), normal(15, P, seed=1)
    a, b = (Moments(len(z), z.mean(0), np.cov(z.T)) for z in (x, y))
    for name in ["mean", "covariance", "repeated", "blocks", "correlation", "given", "partial"]:
        assert_allclose(ALL[name](a).pvalue, ALL[name](x).pvalue, rtol=1e-10)
    for test in [covara.two_sample_mean_test, covara.manova]:
        assert_allclose(test(a, b).pvalue, test(x, y).pvalue, rtol=1e-10)
    box = covara.equal_covariance_test
    assert_allclose(box(a, b).pvalue, box(x, y, assume="gaussian").pvalue, rtol=1e-10)
    for call in [
        lambda: covara.max_mean_test(a),
        lambda: covara.two_sample_mean_test(a, a, paired=True),
        lambda: covara.sphericity_test(a, assume="elliptical"),
    ]:
        with pytest.raises(TypeError, match="rows"):
            call()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    x, y = normal(20, P), normal(20, P, seed=1) * [1, 2, 3]
    first, second = (frame(dict(zip(NAMES, z.T, strict=True))) for z in (x, y))
    shuffled = second[["c", "a", "b"]]
    for test, options in [
        (covara.two_sample_mean_test, {}),
        (covara.two_sample_mean_test, {"paired": True}),
        (covara.manova, {}),
        (covara.equal_covariance_test, {}),
    ]:
        result = test(first, shuffled, **options)
        assert result.names == ("a", "b", "c")
        assert_allclose(result.pvalue, test(x, y, **options).pvalue)
    cov = pd.DataFrame(np.diag([1.0, 4, 9]), index=NAMES, columns=NAMES)
    assert_allclose(
        covara.covariance_test(shuffled, cov).pvalue, covara.covariance_test(y, cov.values).pvalue
    )
    assert_allclose(
        covara.mean_test(shuffled, {"a": 0, "b": 0.5, "c": 1}).pvalue,
        covara.mean_test(y, [0, 0.5, 1]).pvalue,
    )
    assert covara.partial_correlation_test(shuffled, "a").to_frame().columns.tolist() == ["c", "b"]


def test_two_columns_of_one_frame_are_two_samples():
    frame = pd.DataFrame(normal(20, 2), columns=["before", "after"])
    result = covara.two_sample_mean_test(frame["before"], frame["after"])
    assert result.pvalue == covara.two_sample_mean_test(*frame.values.T).pvalue


def test_groups_and_missing_values():
    frame = pd.DataFrame(normal(30, P), columns=NAMES).assign(kind=list("uvw") * 10)
    expected = covara.manova(*(frame.values[i:29:3, :P].astype(float) for i in range(3))).pvalue
    frame.loc[29, "b"] = np.nan
    with pytest.raises(ValueError, match="column 'b'"):
        covara.manova(frame, by="kind")
    result = covara.manova(frame, by="kind", nan_policy="omit")
    assert (result.n, result.omitted, result.groups) == (29, 1, {"u": 10, "v": 10, "w": 9})
    assert_allclose(result.pvalue, expected)
    assert "1 row with missing values omitted" in str(result)
    with pytest.raises(ValueError, match=r"two groups, but gives 3: 'u', 'v', 'w'"):
        covara.two_sample_mean_test(frame[:29], by="kind")
    with pytest.raises(ValueError, match=r"group 'w' has too few rows: 3, .* at least 4"):
        covara.equal_covariance_test(frame[:11], by="kind")
    with pytest.raises(ValueError, match="only group 'u'"):
        covara.manova(frame[::3], by="kind")
    frame.loc[frame.kind == "w", "a"] = np.nan
    with pytest.raises(ValueError, match="group 'w'"):
        covara.manova(frame, by="kind", nan_policy="omit")
    with pytest.raises(ValueError, match="missing label in row 2"):
        covara.manova(normal(6, 1), by=["u", "u", None, "v", "v", "v"])
    with pytest.raises(ValueError, match="group 1"):
        covara.manova(normal(9, P), normal(0, P), normal(9, P))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: covara.mean_test(x, [0, 0]), "mean must have shape"),
        (lambda x: covara.mean_test(x, np.nan), "mean has nan"),
        (lambda x: covara.mean_test(x, cov=np.eye(2)), "cov must have shape"),
        (lambda x: covara.mean_test(x, method="fast"), "method must be one of"),
        (lambda x: covara.mean_test(x, draws=0), "draws must be at least 1"),
        (lambda x: covara.mean_test(x).intervals(95), "level must be between"),
        (lambda x: covara.covariance_test(x, np.ones((3, 3))), "cov is singular"),
        (lambda x: covara.two_sample_mean_test(x), "either a second sample"),
        (lambda x: covara.two_sample_mean_test(x, x[1:], paired=True), "the same rows"),
        (lambda x: covara.two_sample_mean_test(x, x + 0.1, paired=True), "x - y is constant"),
        (lambda x: covara.manova([x, x]), "its own argument"),
        (lambda x: covara.manova(x, x, statistic="box"), "statistic must be one of"),
        (lambda x: covara.sphericity_test(x, assume="t"), "assume must be one of"),
        (lambda x: covara.sphericity_test(x, contrasts=[[1, -1]]), "contrasts must have shape"),
        (lambda x: covara.independence_test(x, [[0, 1], [1, 2]]), "column 1 of x is in two"),
        (lambda x: covara.independence_test(x, [1, 2]), "sizes or positions"),
        (lambda x: covara.independence_test(x, [[0, 1, 2]]), "at least two blocks"),
        (lambda x: covara.partial_correlation_test(x, [0, 1]), "two variables besides"),
        (lambda x: covara.correlation_test(x, alternative="both"), "alternative must be"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(normal(20, P))


def test_hotelling_with_wild_units():
    result = covara.mean_test(np.column_stack([(H[1] + 0.1) * 1e4, (H[2] + 3) * 1e-4]))
    assert_allclose([result.statistic, result.pvalue], [63.07, 0.000997], rtol=1e-3)


@pytest.mark.parametrize("name", ["wilks", "pillai", "hotelling-lawley", "roy"])
def test_no_effect_at_all(name):
    x = H[1:4].T
    for method in ["auto", "approximation"]:
        result = covara.manova(x, 2 * x, 3 * x, statistic=name, method=method, **QUICK)
        assert (result.statistic, result.pvalue) == (0, 1)


def test_a_huge_effect_does_not_drown_a_small_one():
    groups = [normal(10, P, seed=seed) for seed in range(3)]
    groups[0] += 1e8
    with mpmath.workdps(60):

        def scatter(rows):
            x = mpmath.matrix(rows.tolist())
            x -= mpmath.ones(len(rows)) * x / len(rows)
            return x.T * x

        error = scatter(groups[0]) + scatter(groups[1]) + scatter(groups[2])
        kept = error * scatter(np.vstack(groups)) ** -1
        expected = float(P - sum(kept[i, i] for i in range(P)))
    assert_allclose(covara.manova(*groups, statistic="pillai").statistic, expected, rtol=1e-7)


def test_more_groups_than_variables():
    x, labels = normal(60, 2), np.arange(60) % 12
    means = np.array([x[labels == label].mean(0) for label in range(12)])
    expected = np.linalg.det(np.cov((x - means[labels]).T)) / np.linalg.det(np.cov(x.T))
    assert_allclose(covara.manova(x, by=labels).ratio, expected)


def test_determinants_do_not_underflow():
    x = normal(3, 200, 40)
    result = covara.equal_covariance_test(*x * 1e-9)
    assert 0.001 < result.pvalue < 0.999
    assert_allclose(result.pvalue, covara.equal_covariance_test(*x).pvalue, rtol=1e-8)


def test_degenerate_covariates():
    frame = pd.DataFrame(
        {"x": H[1] + H[2] + H[3], "y": H[1] + H[2] + H[4], "u": H[1], "v": 2 * H[1]}
    )
    result = covara.partial_correlation_test(frame, ["u", "v"])
    assert_allclose([result.correlation[0, 1], result.pvalue[0, 1]], [0.5, 0.253170], rtol=1e-5)
    other = frame.assign(v=H[3] + H[5])
    for method in ["auto", "simulation"]:
        options = {"given": [2, 3], "method": method, **QUICK}
        both = covara.partial_correlation_test(np.stack([frame, other]), **options)
        assert_array_equal(both.df, [5, 4])
        assert_allclose(both.pvalue[1], covara.partial_correlation_test(other, **options).pvalue)
    with pytest.raises(ValueError, match="column 'y'"):
        covara.partial_correlation_test(frame.assign(y=2 * H[1] + 1), ["u", "v"])


def test_only_the_span_of_the_contrasts_matters():
    x = np.round(64 * normal(15, 4)) / 64
    expected = covara.sphericity_test(x, contrasts="repeated").pvalue
    differences = np.array([[1, -1, 0, 0], [0, 1e9, -1e9, 0], [0, 0, 1, -1], [1, 0, 0, -1]])
    assert_allclose(covara.sphericity_test(x, contrasts=differences).pvalue, expected)
    subjects = np.round(1e7 * normal(15, 1, seed=1))
    assert_allclose(covara.sphericity_test(x + subjects, contrasts="repeated").pvalue, expected)
    for method in ["auto", "approximation", "simulation"]:
        assert (
            covara.sphericity_test(x[:, :2], contrasts="repeated", method=method, **QUICK).pvalue
            == 1
        )


def test_a_tiny_pvalue_is_never_printed_as_zero():
    x = normal(2000, P)
    result = covara.mean_test(x, 5)
    assert result.pvalue == 0
    assert f"e{int(np.floor(result.log_pvalue / np.log(10)))}" in str(result)
    assert "e-" in str(covara.correlation_test(x + 30 * x[:, :1])).splitlines()[5]
    assert "may be far smaller" in str(covara.mean_test(x, 5, method="simulation", **QUICK))
