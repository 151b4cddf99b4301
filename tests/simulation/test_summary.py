"""A Simulation against the sorted draws that it summarises."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import covara
from covara import nulls

SOURCE = nulls.ChiSquare(2)


def uniform(x):
    return np.exp(-x / 2)


def cauchy(x):
    return np.tan(np.pi * (uniform(x) - 0.5))


def logistic(x):
    return np.log(np.expm1(x / 2))


CONTINUOUS = {
    "exponential": lambda x: x,
    "two-sided": logistic,
    "negative": lambda x: -x,
    "uniform": uniform,
    "heavy tails": cauchy,
    "heavier tails": lambda x: cauchy(x) ** 9,
    "huge offset": lambda x: 1e9 + logistic(x),
    "offset and heavy tails": lambda x: cauchy(x) - 1e9,
    "tiny": lambda x: 1e-300 * logistic(x),
    "huge": lambda x: 1e306 * logistic(x),
    "hundreds of decades": lambda x: np.exp(30 * logistic(x)),
    "poles at both ends": lambda x: 5 + np.cos(np.pi * uniform(x)),
    "pole inside": lambda x: logistic(x) ** 3,
    "two far modes": lambda x: logistic(x * 1e3 % 2) + 1e6 * (x > 1),
    "spike": lambda x: np.where(x < 1, 2 + 1e-7 * logistic(x * 1e3 % 2), x),
    "small spike": lambda x: np.where(x < 0.04, 2 + 1e-6 * cauchy(x * 1e3 % 2), x),
    "rare far mode": lambda x: x + 1e6 * (x > 15),
}
DISCRETE = {
    "constant": lambda x: np.full(len(x), 0.1),
    "indicator": lambda x: x > 6,
    "rare indicator": lambda x: x > 22,
    "counts": lambda x: (3 * x).astype(int),
    "rounded": lambda x: logistic(x).round(3),
    "signed zeros": lambda x: np.sign(x - 1) * 0.0,
    "infinite": lambda x: np.where(x > 3, np.inf, np.where(x < 1, -np.inf, x.round())),
    "always infinite": lambda x: x + np.inf,
}
MIXED = {
    "soft threshold": lambda x: logistic(x) - np.clip(logistic(x), -1, 1),
    "censored": lambda x: np.minimum(x, 5.5),
    "rare atom": lambda x: np.where(abs(x - 2.2) < 1e-3, 2.2, x),
    "rare infinity": lambda x: np.where(x > 20, np.inf, x),
}
STATISTICS = CONTINUOUS | DISCRETE | MIXED


def run_and_draws(statistic, size, source=SOURCE, **options):
    draws = source.rvs(size, rng=1)
    values = draws if statistic is None else statistic(draws).astype(float)
    return covara.simulate(source, size, statistic=statistic, rng=1, **options), np.sort(values)


def probe_ranks(size):
    outer = np.unique(np.geomspace(2, size / 2, 1500).astype(int))
    return np.concatenate([outer, size - outer, np.arange(7, size, size // 1500)])


def assert_adds_little_error(run, draws):
    size = len(draws)
    ranks = probe_ranks(size)
    x = np.concatenate([draws[ranks], draws[ranks] / 2 + draws[ranks - 1] / 2])
    above = size - np.searchsorted(draws, x, "right")
    allowed = 0.2 * np.sqrt(above * (1 - above / size)) + 1e-6
    assert (abs(run.sf(x) * size - above) <= allowed).all()
    assert (abs(size - run.cdf(x) * size - above) <= allowed).all()
    excess = run.pvalue(x) * (size + 1) - 1 - (size - np.searchsorted(draws, x, "left"))
    assert ((excess > -1e-6) & (excess <= allowed)).all()
    for quantile in [run.ppf(ranks / size), run.isf((size - ranks) / size)]:
        slack = (0.2 * np.sqrt(ranks * (1 - ranks / size))).astype(int)
        assert (draws[ranks - 1 - slack] <= quantile).all()
        assert (quantile <= draws[ranks - 1 + slack]).all()


@pytest.mark.parametrize("name", CONTINUOUS)
def test_summarising_adds_under_a_fifth_of_a_standard_error(name):
    assert_adds_little_error(*run_and_draws(CONTINUOUS[name], 2_000_000))


@pytest.mark.parametrize("size", [3000, 50_000, 3_000_000])
@pytest.mark.parametrize(
    "law",
    [nulls.ChiSquare(1), nulls.Pillai(1, 1, 1), nulls.Roy(2, 2, 2), nulls.ChiSquare(10**12)],
    ids=repr,
)
def test_so_it_does_for_a_law_in_the_core(law, size):
    assert_adds_little_error(*run_and_draws(None, size, law))


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_statistic_is_exact(name):
    size = 500_000
    run, draws = run_and_draws(DISCRETE[name], size)
    x = np.concatenate([np.unique(draws), np.unique(draws) + 1e-4, [-np.inf, -0.0, np.inf]])
    np.testing.assert_array_equal(run.cdf(x), np.searchsorted(draws, x, "right") / size)
    np.testing.assert_array_equal(
        run.pvalue(x), (size + 1 - np.searchsorted(draws, x)) / (size + 1)
    )
    ranks = probe_ranks(size)
    np.testing.assert_array_equal(run.ppf(ranks / size), draws[ranks - 1])


@pytest.mark.parametrize("name", MIXED)
def test_ties_among_continuous_values_never_lower_a_pvalue(name):
    size = 1_000_000
    run, draws = run_and_draws(MIXED[name], size)
    x = np.concatenate([draws[::97], [0, 2.2, 5.5, np.inf]])
    assert (run.pvalue(x) >= (size + 1 - np.searchsorted(draws, x)) / (size + 1)).all()
    low, high = run.sf_interval(x, 0.01)
    share = 1 - np.searchsorted(draws, x, "right") / size
    assert ((low - 3e-5 <= share) & (share <= high + 3e-5)).all()
    assert run.sf(0) == (draws > 0).mean()


def collapsed(x, centre, mass, width=0.0):
    """Moves about the share `mass` of the draws to within `width` of `centre`."""
    return np.where(uniform(x) * 977 % 1 < mass, centre + width * uniform(x), x)


@pytest.mark.parametrize("size", [100_000, 2_000_000])
@pytest.mark.parametrize(
    ("centre", "mass", "width"),
    [(1.0, 1e-3, 0), (2.2, 1e-4, 0), (9.1, 2e-4, 0), (2.2, 1e-3, 1e-9), (0.3, 5e-4, 1e-5)],
)
def test_a_rare_atom_or_peak_is_not_smeared(centre, mass, width, size):
    run, draws = run_and_draws(lambda x: collapsed(x, centre, mass, width), size)
    x = np.append(centre + width * np.linspace(0, 1, 9), np.nextafter(centre, 0))
    below = np.searchsorted(draws, x, "right")
    assert (abs(run.cdf(x) * size - below) <= 0.2 * np.sqrt(below * (1 - below / size))).all()
    assert (run.pvalue(x) >= (size + 1 - np.searchsorted(draws, x)) / (size + 1)).all()
    assert centre <= run.ppf((below[-1] + below[-2]) / 2 / size) <= centre + width


@pytest.mark.parametrize(
    ("statistic", "tied"),
    [(None, False), (np.sqrt, False), (lambda x: x.round(5) + 1e-13 * x, True)],
)
def test_a_pvalue_stays_close_when_one_bin_outweighs_the_error(statistic, tied):
    size, step = 10**8, 5 * 10**6
    x = SOURCE.ppf(np.linspace(0.003, 0.997, 400)).round(5)
    x = x if statistic is None else statistic(x) - 1e-12
    reaching = 0
    for start in range(0, size, step):
        draws = SOURCE.rvs(step, rng=1, start=start)
        reaching += step - np.searchsorted(np.sort((statistic or np.asarray)(draws)), x)
    run = covara.simulate(SOURCE, size, statistic=statistic, rng=1)
    excess = (run.pvalue(x) * (size + 1) - 1 - reaching) / np.sqrt(reaching * (1 - reaching / size))
    assert excess.min() > -1e-9
    assert tied or excess.max() < 0.2
    assert (np.diff(run.pvalue(x[0] + np.linspace(0, 1e-3, 10_000))) <= 0).all()


@pytest.mark.parametrize("count", [3, 500])
@pytest.mark.parametrize("statistic", [None, logistic, MIXED["rare atom"]])
def test_counts_at_the_points_are_exact(statistic, count):
    size = 600_000
    draws = run_and_draws(statistic, size)[1]
    at = [2.2, *draws[:: size // count][::-1], 2.2, np.inf, -0.0]
    run = covara.simulate(SOURCE, size, statistic=statistic, rng=1, at=at)
    np.testing.assert_array_equal(run.at, np.unique(at))
    np.testing.assert_array_equal(run.sf(at), (size - np.searchsorted(draws, at, "right")) / size)
    np.testing.assert_array_equal(
        run.pvalue(at), (size + 1 - np.searchsorted(draws, at)) / (size + 1)
    )
    near = np.sort(np.add.outer(run.at[:-1], np.linspace(-1e-4, 1e-4, 41)), axis=None)
    assert (np.diff(run.sf(near)) <= 0).all()
    assert (np.diff(run.pvalue(near)) <= 0).all()


@pytest.mark.parametrize("name", [name for name in STATISTICS if "infinit" not in name])
def test_moments_are_those_of_the_draws(name):
    run, draws = run_and_draws(STATISTICS[name], 3001)
    exact = [Fraction(draw) for draw in draws]
    mean = sum(exact) / len(exact)
    assert run.mean == float(mean)
    variance = sum(draw**2 for draw in exact) / len(exact) - mean**2
    assert run.var == (
        math.inf if name == "huge" else pytest.approx(float(variance), rel=1e-14, abs=0)
    )


def test_moments_of_extreme_draws():
    run, draws = run_and_draws(lambda x: np.where(x > 12, 1e155, x), 10_000)
    assert run.var == pytest.approx(np.var(draws / 1e10) * 1e20)
    run = run_and_draws(MIXED["rare infinity"], 200_000)[0]
    assert run.mean == np.inf
    with pytest.raises(ValueError, match="variance does not exist"):
        run.var  # noqa: B018
    with pytest.raises(ValueError, match="mean does not exist"):
        run_and_draws(DISCRETE["infinite"], 100)[0].mean  # noqa: B018


@pytest.mark.parametrize("name", [None, *STATISTICS])
def test_any_split_gives_the_same_bits(name):
    def shard(start, stop):
        options = {"statistic": STATISTICS.get(name), "rng": 2, "at": [0, 2.2]}
        return covara.simulate(SOURCE, stop - start, start=start, **options)

    cuts = [900, 901, 5000, 70_001, 400_000, 1_200_003]
    a, b, c, d, e = map(shard, cuts, cuts[1:])
    whole = shard(cuts[0], cuts[-1])
    assert sum([a, b, c, d, e]) == whole
    assert (e + b) + pickle.loads(pickle.dumps(d + a)) + c == whole
    assert (e + b).ranges == ((901, 5000), (400_000, 1_200_003))
    assert e + d != whole


def test_a_short_run_of_a_law_keeps_every_draw():
    run, draws = run_and_draws(None, 10_000)
    np.testing.assert_array_equal(run.ppf(np.arange(1, 10_000) / 10_000), draws[:-1])


def test_any_thread_count_gives_the_same_bits():
    runs = []
    for count in [1, 2, 7]:
        with covara.threads(count):
            runs.append(covara.simulate(nulls.Sphericity(3, 9), 5_000_000, rng=3, at=1.5))
    assert runs[0] == runs[1] == runs[2]


def test_a_bin_may_hold_any_number_of_draws():
    run = covara.simulate(nulls.Sphericity(1, 5), 300_000)
    assert (run.sf(-1), run.sf(0), run.pvalue(0), run.isf(0.5), run.var) == (1, 0, 1, 0, 0)


def test_intervals_are_the_textbook_ones():
    run, draws = run_and_draws(None, 2000, at=[-1, 6, 99])
    for x in [-1, 6, 99]:
        expected = stats.binomtest(int((draws > x).sum()), 2000).proportion_ci(0.9)
        np.testing.assert_allclose(run.sf_interval(x, 0.9), expected, rtol=1e-7)
    run, draws = run_and_draws(lambda x: x, 100)
    assert run.isf_interval(0.5) == (draws[39], draws[60])
    assert (run.isf(0.07), run.ppf(0.07)) == (draws[92], draws[6])


def test_intervals_cover_the_truth():
    runs = [covara.simulate(SOURCE, 2000, rng=seed) for seed in range(300)]
    critical = -2 * math.log(0.1)
    for truth, ends in [
        (critical, [run.isf_interval(0.1, 0.8) for run in runs]),
        (0.1, [run.sf_interval(critical, 0.8) for run in runs]),
    ]:
        assert 0.74 < np.mean([low <= truth <= high for low, high in ends]) < 0.9


def test_queries_keep_their_shape_and_refuse_the_unknown():
    run = covara.simulate(SOURCE, 1000, rng=0)
    for query in [run.sf, run.cdf, run.pvalue, run.isf, run.ppf]:
        assert isinstance(query(0.5), float)
        assert [query(np.full(shape, 0.5)).shape for shape in [(0,), (2, 1)]] == [(0,), (2, 1)]
        with pytest.raises(ValueError, match="NaN at index 1"):
            query([0.5, np.nan])
    for query, q in [(run.isf, 1e-4), (run.ppf, [0.5, 0.9999]), (run.isf_interval, 0.002)]:
        with pytest.raises(ValueError, match="beyond what 1,000 draws resolve"):
            query(q)
    with pytest.raises(ValueError, match="between 0 and 1"):
        run.isf(0)
    with pytest.raises(ValueError, match="level"):
        run.sf_interval(1, 95)


@pytest.mark.parametrize("draws", [40, 1000, 200_000])
@pytest.mark.parametrize("level", [0.3, 0.95, 1 - 1e-9])
def test_intervals_are_those_of_the_binomial_law(draws, level):
    law, tail = nulls.ChiSquare(2), (1 - level) / 2
    run = covara.simulate(law, draws, statistic=np.negative, rng=0)
    ordered = np.sort(-law.rvs(draws, rng=0))
    above = np.unique([0, 1, 2, draws // 7, draws // 2, draws - 1])
    low, high = run.sf_interval(ordered[-1 - above], level)
    np.testing.assert_allclose(low[1:], stats.beta.ppf(tail, above, draws - above + 1)[1:], 1e-9)
    np.testing.assert_allclose(high, stats.beta.isf(tail, above + 1, draws - above), 1e-9)
    assert (low[0], run.sf_interval(-np.inf, level).high) == (0, 1)
    q = np.linspace(0.45, 0.55, 9) if draws < 100 else np.linspace(0.03, 0.97, 200)
    ranks = draws - np.array([stats.binom.isf(tail, draws, q), stats.binom.ppf(tail, draws, q) - 1])
    np.testing.assert_array_equal(run.isf_interval(q, level), ordered[ranks.astype(int) - 1])
