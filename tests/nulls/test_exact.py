"""The exact distribution functions, against high precision, closed forms and the samplers."""

import json
import pickle
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import covara
from covara import nulls
from covara.graphical import Graph
from support import DATA, layouts, run_python

CLASSES = {
    "wilks": nulls.Wilks,
    "sphericity": nulls.Sphericity,
    "covariance": nulls.KnownCovariance,
    "box_m": nulls.BoxM,
    "independence": nulls.Independence,
    "roy": nulls.Roy,
    "largest_eigenvalue": nulls.LargestEigenvalue,
    "chi_square": nulls.ChiSquare,
    "quadratic_form": nulls.QuadraticForm,
}
STORED = [
    case
    for name in ["null-laws.json", "null-laws-wide.json"]
    for case in json.loads((DATA / name).read_text())
]
LAWS = [
    nulls.Wilks(4, 46, 3),
    nulls.Pillai(4, 46, 1),
    nulls.HotellingLawley(1, 46, 3),
    nulls.Roy(4, 46, 3),
    nulls.Roy(6, 14, 900),
    nulls.HotellingT2(3, 12),
    nulls.ChiSquare(1),
    nulls.Sphericity(10, 19),
    nulls.KnownCovariance(3, 3),
    nulls.BoxM(3, [5, 9]),
    nulls.Independence([2, 3], 9),
    nulls.GraphDeviance(Graph.banded(6, 2), 9),
    nulls.LargestEigenvalue(12, 7),
    nulls.QuadraticForm([2.5, 1, 0, 1e-3]),
]


@pytest.mark.parametrize("case", STORED, ids=lambda case: f"{case['law']}-{case['x']}")
def test_both_tails_match_high_precision(case):
    parameters, x = case["params"], case["x"]
    if case["law"] == "decomposable":
        n = parameters["df"] + 1
        law, x = nulls.GraphDeviance(Graph.from_cliques(parameters["cliques"]), n), n * x
    else:
        law = CLASSES[case["law"]](**parameters)
    assert_allclose([law.sf(x), law.cdf(x)], [case["sf"], case["cdf"]], rtol=1e-9)
    inverse = law.isf(case["sf"]) if case["sf"] < 0.5 else law.ppf(case["cdf"])
    assert_allclose(inverse, x, rtol=1e-10)


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_narrower_instruction_sets_agree(level):
    code = """
        from covara import nulls
        print(*nulls.BoxM(5, [5, 9, 400]).logsf([1e-9, 30, 60, 900]))
    """
    theirs = np.array(run_python(code, COVARA_SIMD=level).split(), float)
    assert_allclose(theirs, nulls.BoxM(5, [5, 9, 400]).logsf([1e-9, 30, 60, 900]), rtol=1e-11)


@pytest.mark.parametrize(
    ("law", "twin"),
    [
        (nulls.ChiSquare(7), stats.chi2(7)),
        (nulls.LargestEigenvalue(9, 1), stats.chi2(9)),
        (nulls.QuadraticForm([3, 3, 0, 3]), stats.chi2(3, scale=3)),
        (nulls.HotellingT2(3, 12), stats.f(3, 10, scale=3.6)),
        (nulls.HotellingLawley(1, 20, 5), stats.betaprime(2.5, 10)),
        (nulls.Roy(5, 24, 1), stats.betaprime(2.5, 10)),
        (nulls.Pillai(5, 24, 1), stats.beta(2.5, 10)),
        (nulls.Sphericity(2, 11), stats.expon(scale=0.2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_closed_forms(law, twin):
    x = twin.ppf([1e-40, 1e-5, 0.3, 0.5, 0.7, 1 - 1e-5, 1 - 1e-13])
    assert_allclose(law.sf(x), twin.sf(x), rtol=1e-11)
    assert_allclose(law.cdf(x), twin.cdf(x), rtol=1e-11)
    assert_allclose([law.mean, law.var], [twin.mean(), twin.var()], rtol=1e-13)


def test_a_quadratic_form_with_paired_weights_is_a_sum_of_exponentials():
    weights = [4.0, 1.0, 0.999, 1e-6]
    law = nulls.QuadraticForm(np.repeat(weights, 2))
    with mpmath.workdps(250):
        exact = [mpmath.mpf(weight) for weight in weights]
        for x in [1e-24, 1e-6, 0.1, 12.0, 13.0, 1800.0]:
            sf = sum(
                mpmath.exp(-x / (2 * w)) * mpmath.fprod(w / (w - v) for v in exact if v != w)
                for w in exact
            )
            assert_allclose([law.sf(x), law.cdf(x)], [float(sf), float(1 - sf)], rtol=1e-11)


def test_very_many_nearly_equal_weights_make_a_chi_square():
    count = 200_000
    law, x = nulls.QuadraticForm(1 + np.linspace(-1e-8, 1e-8, count)), count + 13_000.0
    expected = mpmath.gammainc(count / 2, x / 2, regularized=True)
    assert_allclose(law.sf(x), float(expected), rtol=1e-9)


def test_logs_go_on_where_tails_underflow():
    x = np.array([1e-300, 1e-30, 1.0, 1e4, 1e14, 1e300])
    assert_allclose(nulls.Sphericity(2, 11).logsf(x), -5 * x, rtol=1e-12)
    assert_allclose(nulls.ChiSquare(4).logsf(x[2:]), np.log1p(x[2:] / 2) - x[2:] / 2, rtol=1e-12)
    # Two roots, a = b = 1: the density is proportional to |t - u|, and the cdf is t³.
    roy = nulls.Roy(2, 3, 3)
    assert_allclose(roy.logcdf(x), -3 * np.log1p(1 / x), rtol=1e-12)
    assert_allclose(roy.logsf(x[2:]), np.log(-np.expm1(-3 * np.log1p(1 / x[2:]))), rtol=1e-12)
    # Two eigenvalues, df = 3: sf = exp(-x) + x exp(-x / 2).
    expected = np.logaddexp(-x[2:], np.log(x[2:]) - x[2:] / 2)
    assert_allclose(nulls.LargestEigenvalue(2, 3).logsf(x[2:]), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "law",
    [
        nulls.LargestEigenvalue(300, 300),
        nulls.LargestEigenvalue(299, 10**8),
        nulls.Roy(300, 300, 300),
        nulls.Roy(299, 10**8, 299),
        nulls.Roy(300, 300, 10**8),
        nulls.Roy(300, 10**8, 10**8),
    ],
    ids=repr,
)
def test_the_two_methods_for_roots_agree_at_the_edge_of_the_range(law):
    x = law.isf(0.93)
    assert_allclose(law.cdf(x), 1 - law.sf(x), rtol=1e-9)


def random_law(rng):
    p = int(rng.choice([2, 3, 4, 7, 20, 45]))
    df, other = (p + int(extra) for extra in rng.choice([0, 1, 2, 9, 300, 10**6], 2))
    few = int(rng.choice([1, 2, 5, 60]))
    graph = Graph(p + 1, [pair for pair in rng.integers(p, size=(p, 2)) if pair[0] != pair[1]])
    makers = [
        lambda: nulls.Wilks(p, df, few),
        lambda: nulls.Roy(p, df, few),
        lambda: nulls.Pillai(p, df, 1),
        lambda: nulls.HotellingT2(p, df),
        lambda: nulls.Sphericity(p, df),
        lambda: nulls.KnownCovariance(p, df),
        lambda: nulls.BoxM(p, [df, other, p + few]),
        lambda: nulls.Independence([1, p, few], df + few + 1),
        lambda: nulls.GraphDeviance(graph.triangulate(), df + 2),
        lambda: nulls.LargestEigenvalue(p, rng.choice([few, df])),
        lambda: nulls.QuadraticForm(rng.lognormal(sigma=3, size=p)),
    ]
    return makers[rng.integers(len(makers))]()


@pytest.mark.parametrize("seed", range(80))
def test_samplers_and_exact_laws_agree(seed):
    law = random_law(np.random.default_rng(seed))
    levels = np.array([0.002, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.998])
    counts = np.bincount(np.searchsorted(law.ppf(levels), law.rvs(30_000, rng=seed)))
    assert stats.chisquare(counts, 30_000 * np.diff([0, *levels, 1])).pvalue > 1e-4, law


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_moments_are_those_of_the_tails(law):
    def integral(function):
        cuts = [0, *law.isf([0.5, 1e-3, 1e-8, 1e-14, 1e-26])]
        parts = pairwise(cuts)
        return sum(integrate.quad(function, a, b, epsabs=1e-13, epsrel=1e-11)[0] for a, b in parts)

    assert_allclose(law.mean, integral(law.sf), rtol=1e-9)
    assert_allclose(law.var + law.mean**2, integral(lambda x: 2 * x * law.sf(x)), rtol=1e-9)


def test_a_moment_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="mean does not exist"):
        _ = nulls.HotellingT2(3, 4).mean
    assert nulls.Roy(3, 6, 2).mean > 0
    with pytest.raises(ValueError, match="variance does not exist"):
        _ = nulls.Roy(3, 6, 2).var


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_edges(law):
    x = [-np.inf, -1, 0, np.inf, np.nan]
    assert_array_equal(law.sf(x), [1, 1, 1, 0, np.nan])
    assert_array_equal(law.cdf(x), [0, 0, 0, 1, np.nan])
    assert_array_equal(law.logsf(x), [0, 0, 0, -np.inf, np.nan])
    top = 1 if isinstance(law, nulls.Pillai) else np.inf
    assert_array_equal(law.isf([0, 1, np.nan]), [top, 0, np.nan])
    assert_array_equal(law.ppf([0, 1]), [0, top])
    with pytest.raises(ValueError, match="q must be a probability"):
        law.isf([0.5, 5])


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_tails_are_monotone_over_all_doubles(law):
    x = np.array([5e-324, *np.geomspace(1e-308, 1e308, 1500), np.finfo(float).max])
    for logs in [law.logsf(x), law.logcdf(x)[::-1]]:
        assert (logs[1:] <= logs[:-1]).all()
        assert logs[0] <= 0
    assert_allclose(law.sf(x) + law.cdf(x), 1, rtol=1e-12)
    q = np.array([1e-100, 1e-9, 0.01, 0.5, 0.9, 1 - 1e-9])
    assert_allclose(law.cdf(law.ppf(q)), q, rtol=1e-10)
    assert_allclose(law.sf(law.isf(q)), q, rtol=1e-9)


@pytest.mark.parametrize(
    "law",
    [
        nulls.Sphericity(1, 5),
        nulls.BoxM(3, [7]),
        nulls.Independence([4], 9),
        nulls.GraphDeviance(Graph.banded(3, 2), 9),
        nulls.QuadraticForm([0, 0]),
    ],
    ids=repr,
)
def test_a_statistic_that_is_always_zero_has_pvalue_one(law):
    assert_array_equal(law.rvs(3, rng=0), 0)
    assert_array_equal(law.sf([-1, 0, 1]), [1, 1, 0])
    assert_array_equal(law.cdf([-1, 0, 1]), [0, 1, 1])
    assert (law.mean, law.var, law.isf(0.05)) == (0, 0, 0)


@pytest.mark.parametrize(
    "law",
    [
        nulls.Pillai(51, 60, 51),
        nulls.HotellingLawley(2, 9, 100_001),
        nulls.Roy(301, 400, 301),
        nulls.LargestEigenvalue(2, 10**10),
        nulls.ChiSquare(10**10),
        nulls.Sphericity(50_000, 50_000),
    ],
    ids=repr,
)
def test_what_is_not_exact_points_to_simulate(law):
    assert not law.exact
    for call in [lambda: law.sf(1), lambda: law.ppf(0.5), lambda: law.mean]:
        with pytest.raises(ValueError, match="simulate"):
            call()


def test_negligible_weights_limit_only_the_far_lower_tail():
    law = nulls.QuadraticForm([1, 1e-280])
    assert_allclose(law.cdf([1e-200, 2]), stats.chi2.cdf([1e-200, 2], 1), rtol=1e-11)
    with pytest.raises(ValueError, match="simulate"):
        law.cdf(1e-290)


def test_arrays_of_any_layout_and_thread_count():
    law, x = nulls.Wilks(4, 46, 3), np.random.default_rng(0).random((30, 20))
    with covara.threads(1):
        expected = law.sf(x)
    assert isinstance(law.sf(x[3, 4]), np.float64)
    assert law.sf(x[3, 4]) == pytest.approx(expected[3, 4], rel=1e-13)
    for layout in layouts(x).values():
        assert_array_equal(law.sf(layout), expected)
    assert law.sf(np.empty((0, 3))).shape == (0, 3)
    with pytest.raises(TypeError, match="x must hold real numbers"):
        law.sf("0.3")


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_many_points_get_the_tails_that_few_would(law):
    far = np.repeat([law.ppf(1e-30), law.isf(1e-30), 0, -1, np.inf, np.nan], 100)
    x = np.concatenate([law.rvs(20_000, rng=0), far * np.linspace(1, 1.001, len(far))])
    for function in [law.sf, law.cdf, law.logsf]:
        alone = [function(point) for point in x[::50]]
        assert_allclose(function(x)[::50], alone, rtol=1e-11)
        assert_allclose(function(x[::50]), alone, rtol=1e-11)


@pytest.mark.parametrize("top", [1, 2, 3, 24, 1001])
@pytest.mark.parametrize("bottom", [1, 2, 7, 300, 10**6, None])
def test_f_and_chi_square_match_high_precision(top, bottom):
    law = nulls.HotellingLawley(1, bottom, top) if bottom else nulls.ChiSquare(top)
    q = np.array([1e-120, 1e-9, 0.03, 0.3, 0.5])
    for x, y, level in zip(law.ppf(q), law.isf(q), q, strict=True):
        with mpmath.workdps(30):
            if bottom:
                lower = mpmath.betainc(top / 2, bottom / 2, 0, x / (1 + mpmath.mpf(x)), True)
                upper = stats.betaprime.sf(y, top / 2, bottom / 2)
            else:
                lower = mpmath.gammainc(top / 2, 0, x / 2, regularized=True)
                upper = mpmath.gammainc(top / 2, y / 2, regularized=True)
        assert_allclose([float(lower), float(upper)], level, rtol=1e-9)
    assert_allclose([law.cdf(law.ppf(q)), law.sf(law.isf(q))], [q, q], rtol=1e-10)
    assert_array_equal(law.isf(q), [law.isf(level) for level in q])


def test_distant_poles_are_summed_as_a_series_without_loss():
    # Wilks' lambda with 2 k hypothesis df is a sum of exponentials, as paired weights are.
    p, df_error, half = 2, 300, 150
    law = nulls.Wilks(p, df_error, 2 * half)
    rates = [(df_error - j) / 2 + k for j in range(p) for k in range(half)]
    form = nulls.QuadraticForm(np.repeat([0.5 / rate for rate in rates], 2))
    x = np.concatenate([law.ppf([1e-80, 1e-3, 0.4]), law.isf([0.4, 1e-3, 1e-80])])
    twin = stats.beta(df_error - 1, 2 * half)
    for one in [law, form]:
        assert_allclose(one.sf(x), twin.cdf(np.exp(-x / 2)), rtol=1e-11)
        assert_allclose(one.cdf(x), twin.sf(np.exp(-x / 2)), rtol=1e-11)


def test_graph_deviance_is_that_of_raw_data():
    cliques, separators, n = [[0, 1, 2], [1, 2, 3], [3, 4], [5]], [[1, 2], [3]], 8
    data = np.random.default_rng(0).standard_normal((20_000, n, 6))
    data -= data.mean(axis=1, keepdims=True)

    def logdets(blocks):
        return sum(np.linalg.slogdet(data[..., b].mT @ data[..., b])[1] for b in blocks)

    deviance = n * (logdets(cliques) - logdets(separators) - logdets([range(6)]))
    law = nulls.GraphDeviance(Graph.from_cliques(cliques), n)
    assert stats.kstest(deviance, law.cdf).pvalue > 1e-3
    assert pickle.loads(pickle.dumps(law)) == law


def test_graph_deviance_refuses_by_cause():
    with pytest.raises(ValueError, match="no chord"):
        nulls.GraphDeviance(Graph(4, [(0, 1), (1, 2), (2, 3), (3, 0)]), 20)
    with pytest.raises(ValueError, match="n - 1 must be at least the number of variables, 4"):
        nulls.GraphDeviance(Graph.banded(4, 1), 4)
    with pytest.raises(TypeError, match="graph must be"):
        nulls.GraphDeviance(np.eye(3), 20)


@pytest.mark.parametrize("df_hyp", [10**7, 4 * 10**8])
def test_many_points_keep_their_digits_where_the_tail_is_steep(df_hyp):
    # Beta(a, 1) has the distribution function x^a.
    x = np.exp(-np.linspace(0.5, 200, 5000) / (df_hyp / 2))
    assert_allclose(nulls.Pillai(1, 2, df_hyp).cdf(x), np.exp(df_hyp / 2 * np.log(x)), rtol=1e-11)
