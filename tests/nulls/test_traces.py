"""The laws of Pillai's and the Hotelling-Lawley trace, with several roots."""

import json
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

import covara
from covara import nulls
from support import DATA

TRACES = [nulls.Pillai, nulls.HotellingLawley]
# p, df_error and df_hyp: df_error = p, sharp kinks, a mean on a kink, and the ends of the range.
SHAPES = [
    (2, 2, 2),
    (4, 4, 4),
    (3, 3, 100_000),
    (4, 46, 3),
    (5, 10**12, 5),
    (900, 1000, 7),
    (10, 10**7, 20_000),
    (23, 80, 19),
    (50, 50, 50),
    (50, 200, 1050),
]


def ln_selberg(s, a, b):
    """Selberg's integral of the roots' density, with weight t^((a-1)/2) (1-t)^((b-1)/2)."""
    j = np.arange(s) / 2
    rest = special.betaln((a + 1) / 2 + j, (b + 1) / 2 + j)
    whole = (a + b + 2) / 2
    rest += [math.fsum(ln_gamma_step(whole + 2 * i, (s - 1) / 2 - i)) for i in j]
    return math.fsum(rest + special.gammaln(1.5 + j) - special.gammaln(1.5))


def ln_gamma_step(z, step):
    """Terms of ln Γ(z) - ln Γ(z + step)."""
    return [special.betaln(z, step), -special.gammaln(step)] if step else []


@pytest.mark.parametrize("case", json.loads((DATA / "traces.json").read_text()), ids=str)
def test_multiprecision_values(case):
    law = getattr(nulls, case["law"])(case["p"], case["df_error"], case["df_hyp"])
    assert_allclose(law.sf(case["x"]), case["sf"], rtol=1e-10)
    assert_allclose(law.cdf(case["x"]), 1 - case["sf"], rtol=1e-10)
    assert_allclose(law.isf(case["sf"]), case["x"], rtol=1e-9)


@pytest.mark.parametrize(("df_error", "df_hyp"), [(2, 2), (3, 2), (2, 7), (9, 3), (60, 12)])
def test_two_roots_of_hotelling_lawley_have_a_closed_form(df_error, df_hyp):
    # Hotelling (1951), in w = x / (2 + x).
    n, q, law = df_error, df_hyp, nulls.HotellingLawley(2, df_error, df_hyp)
    x = law.isf(np.geomspace(0.9, 1e-100, 30))
    rest = 2 / (2 + x)
    factor = np.sqrt(np.pi) * special.gamma((n + q - 1) / 2) / special.gamma(n / 2)
    second = factor / special.gamma(q / 2) * (1 + x) ** ((1 - n) / 2)
    second *= special.betaincc((n + 1) / 2, (q - 1) / 2, rest * (2 - rest))
    assert_allclose(law.sf(x), special.betainc(n, q - 1, rest) + second, rtol=1e-9)


@pytest.mark.parametrize(("df_error", "df_hyp"), [(2, 2), (3, 3), (2, 5), (8, 2), (30, 9)])
def test_two_roots_of_pillai_by_quadrature(df_error, df_hyp):
    # Where the roots sum to v <= 1, their product d has density d^((a-1)/2) (1 - v + d)^((b-1)/2).
    def cdf(x, a, b):
        def density(v):
            top, power = v * v / 4, (a + 1) / 2
            series = special.hyp2f1((1 - b) / 2, 1, power + 1, top / (1 - v + top))
            return top**power / power * (1 - v + top) ** ((b - 1) / 2) * series

        return 2 * integrate.quad(density, 0, x, epsabs=0, epsrel=1e-12)[0]

    a, b, law = df_hyp - 2, df_error - 2, nulls.Pillai(2, df_error, df_hyp)
    for x in [2.0**-30, 2.0**-7, 0.25, 0.75, 1 - 2.0**-10]:
        assert_allclose(law.cdf(x), cdf(x, a, b) / math.exp(ln_selberg(2, a, b)), rtol=1e-9)
        assert_allclose(law.sf(2 - x), cdf(x, b, a) / math.exp(ln_selberg(2, a, b)), rtol=1e-9)


@pytest.mark.parametrize(("s", "a", "b"), [(2, 0, 0), (5, 3, 40), (12, 300, 70), (40, 9, 100)])
def test_the_far_tails_have_selbergs_constants(s, a, b):
    j, power = np.arange(s) / 2, s * (a + s) / 2
    laguerre = sum(special.gammaln((a + 1) / 2 + j) + special.gammaln(1.5 + j) - math.lgamma(1.5))
    near_zero = laguerre - math.lgamma(power + 1) - ln_selberg(s, a, b) + power * math.log(1e-18)
    for kind in TRACES:
        assert_allclose(kind(s, s + b, s + a).logcdf(1e-18), near_zero, rtol=1e-12)
    escape = math.log(2 * s / (b + 1)) + ln_selberg(s - 1, a, b + 2) - ln_selberg(s, a, b)
    law = nulls.HotellingLawley(s, s + b, s + a)
    assert_allclose(law.logsf(1e19), escape - (b + 1) / 2 * math.log(1e19), rtol=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", TRACES)
def test_tails_quantiles_and_draws_agree(kind, shape):
    law = kind(*shape)
    assert stats.kstest(law.cdf(law.rvs(20_000, rng=0)), "uniform").pvalue > 1e-4
    q = np.geomspace(1e-100, 0.9, 300)
    x = law.ppf(q)
    assert_allclose(law.cdf(x), q, rtol=1e-8)
    assert_allclose(law.sf(x) + law.cdf(x), 1, rtol=1e-14)
    assert (np.diff(x) > 0).all()
    q = np.geomspace(1e-9 if kind is nulls.Pillai else 1e-30, 0.9, 300)
    assert_allclose(law.sf(law.isf(q)), q, rtol=1e-8)
    assert law.sf(x[-3]) == law.sf(x)[-3]


@pytest.mark.parametrize("shape", [(2, 12, 2), (4, 46, 3), (9, 10**6, 30), (50, 90, 70)], ids=str)
@pytest.mark.parametrize("kind", TRACES)
def test_the_moments_are_those_of_the_tails(kind, shape):
    law = kind(*shape)
    logits = np.linspace(-60, 60, 4001)
    below = special.expit(logits)
    x = np.r_[law.ppf(below[:2000]), law.isf(below[2000::-1])]
    weights = below * below[::-1] * (logits[1] - logits[0])
    assert_allclose([law.mean, law.var], [weights @ x, weights @ (x - law.mean) ** 2], rtol=1e-8)


@pytest.mark.parametrize("kind", TRACES)
def test_edges(kind):
    law, x = kind(4, 46, 3), [-np.inf, -1, 0, np.inf, np.nan]
    assert_array_equal(law.sf(x), [1, 1, 1, 0, np.nan])
    assert_array_equal(law.logcdf(x), [-np.inf, -np.inf, -np.inf, 0, np.nan])
    assert_array_equal(law.isf([0, 1, np.nan]), [3 if kind is nulls.Pillai else np.inf, 0, np.nan])
    assert law.sf(np.empty((0, 2))).shape == (0, 2)
    x = np.array([5e-324, *np.geomspace(1e-308, 1e308, 1500), np.finfo(float).max])
    assert (law.logsf(x)[1:] <= law.logsf(x)[:-1]).all()
    assert np.isfinite(law.logcdf(x)).all()
    with pytest.raises(ValueError, match="q must be a probability"):
        law.isf([0.5, 5])


def test_a_heavy_tail_has_no_moments():
    assert nulls.HotellingLawley(3, 5, 2).mean == 6
    with pytest.raises(ValueError, match="variance does not exist"):
        _ = nulls.HotellingLawley(3, 6, 2).var


def test_equal_laws_share_a_table():
    assert (
        nulls.Pillai(4, 46, 3)._exact is pickle.loads(pickle.dumps(nulls.Pillai(4, 46, 3)))._exact
    )


def test_points_past_the_verified_range_are_refused():
    law = nulls.HotellingLawley(50, 550, 150)
    assert law.isf(1e-30) < 60 and law.cdf(60) == 1
    for call in [lambda: law.sf([15, 60]), lambda: law.logsf(60), lambda: law.isf(1e-300)]:
        with pytest.raises(ValueError, match=r"beyond the range.*ends at x = .* below 1e-"):
            call()


def test_a_test_past_the_verified_range_gives_a_bound():
    rng = np.random.default_rng(0)
    groups = rng.standard_normal((51, 4, 12, 50))
    groups[0, :, :, 0] += np.array([0, 50, 500, np.nan])[:, None]
    result = covara.manova(*groups, statistic="hotelling-lawley", on_error="nan")
    assert result.method == "bound"
    assert_array_equal(result.pvalue_is_bound, [False, True, True, False])
    assert_allclose(result.pvalue[0], result.null.sf(result.statistic[0]))
    assert result.log_pvalue[2] < result.log_pvalue[1] < math.log(1e-30)
    assert np.isnan(result.pvalue[3]) and "pvalue_is_bound" in result.to_frame()
    single = covara.manova(*groups[:, 1], statistic="hotelling-lawley")
    assert "p-value < 1e-" in str(single) and "an upper bound" in str(single)
    assert pickle.loads(pickle.dumps(single)).pvalue_is_bound


@pytest.mark.parametrize("kind", TRACES)
def test_wilks_law_bounds_the_tail(kind):
    law = kind(4, 46, 3)
    x = law.isf(np.geomspace(1e-200, 0.5, 20))
    assert (nulls.Wilks(4, 46, 3).logsf(law._least_wilks(x)) > law.logsf(x)).all()
