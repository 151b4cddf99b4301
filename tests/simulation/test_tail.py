"""Far tails against exact laws, and the statistics that must be refused."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import covara
from covara import ConvergenceError, Gaussian, InverseWishart, StudentT, Wishart, simulate_tail
from covara.simulation._scores import ScoredStatistic

SCALE = np.array([[4.0, 1.0, -1.0], [1.0, 2.0, 0.5], [-1.0, 0.5, 1.0]])
LOC, WEIGHTS = np.array([1.0, -2.0, 3.0]), np.array([1.0, -2.0, 1.5])
VARIANCE = WEIGHTS @ SCALE @ WEIGHTS
SINGULAR = np.array([[1.0, 2.0, 1.0], [2.0, 4.0, 2.0], [1.0, 2.0, 3.0]])
NORMAL, PAIR = Gaussian([0.0]), Wishart(19, np.eye(2))


def form(w):
    return w @ WEIGHTS @ WEIGHTS / VARIANCE


def unexplained(w):
    return 1 - w[:, 0, 1] ** 2 / (w[:, 0, 0] * w[:, 1, 1])


def scatter(x):
    centered = x - x.mean(axis=1, keepdims=True)
    return centered.mT @ centered


def student(moments):
    return (moments.mean[:, 1] - LOC[1]) / np.sqrt(moments.cov[:, 1, 1] / moments.n)


EXACT = {
    "no statistic": (Gaussian([1.0], [[4.0]]), None, stats.norm(1, 2)),
    "Wishart": (Wishart(7.5, SCALE), form, stats.chi2(7.5)),
    "singular draws": (Wishart(1, SCALE), form, stats.chi2(1)),
    "huge df": (Wishart(1e9, SCALE), lambda w: (form(w) - 1e9) / 2e9**0.5, stats.norm()),
    "tiny df": (Wishart(0.2, [[1.0]]), lambda w: -np.log(w), None),
    "inverse": (InverseWishart(9, SCALE), form, stats.invgamma(3.5, scale=0.5)),
    "t": (StudentT(3, LOC, SCALE), lambda x: (x - LOC) @ WEIGHTS / VARIANCE**0.5, stats.t(3)),
    "t with huge df": (StudentT(1e308, [0]), None, stats.norm()),
    "t with tiny df": (StudentT(0.04, [0]), lambda x: np.log(np.abs(x)), None),
    "one row's moments": (NORMAL.moments(1), lambda moments: moments.mean, stats.norm()),
    "moments": (Gaussian(LOC, SCALE).moments(6), student, stats.t(5)),
    "Cauchy moments": (StudentT(1, [0]).moments(4), lambda moments: moments.mean, stats.cauchy()),
    "tuple": (
        (Wishart(3, SCALE), Wishart(8, SCALE)),
        lambda h, e: form(h) / form(e),
        stats.betaprime(1.5, 4),
    ),
    "stack": (Wishart([3, 4], SCALE), lambda w: form(w).sum(axis=1), stats.chi2(7)),
    "nearly singular rows": (
        Gaussian([0, 0]).samples(4),
        lambda x: -np.log(unexplained(scatter(x))),
        None,
    ),
    "Cauchy rows": (StudentT(1, [0]).samples(4), lambda x: x.mean(axis=(1, 2)), stats.cauchy()),
    "last correlation": (
        Wishart(6, np.eye(5)),
        lambda w: 1 - unexplained(w[:, 3:, 3:]),
        stats.beta(0.5, 2.5),
    ),
    "correlation of an inverse": (
        InverseWishart(9, np.eye(5)),
        lambda w: 1 - unexplained(w[:, 3:, 3:]),
        stats.beta(0.5, 2.5),
    ),
    "bounded": (PAIR, lambda w: 1 - unexplained(w), stats.beta(0.5, 9)),
}
CRITICAL = {
    # So far out, P(|T| > x) is (√df / x)^df / (df/2 · B(df/2, 1/2)).
    "t with tiny df": lambda q: np.log(0.2) - np.log(q * 0.02 * special.beta(0.02, 0.5)) / 0.04,
    "tiny df": lambda q: -np.log(stats.chi2(0.2).ppf(q)),
    "nearly singular rows": lambda q: -np.log(stats.beta(1, 0.5).ppf(q)),
}


@pytest.mark.parametrize("name", EXACT)
def test_exact_laws(name):
    source, statistic, law = EXACT[name]
    tail = simulate_tail(source, 1e-9, statistic=statistic, evaluations=300_000, rng=1)
    q = np.array([0.5, 1e-2, 1e-5, 1e-9])
    x = CRITICAL[name](q) if law is None else law.isf(q)
    low, high = tail.sf_interval(x, 0.999)
    assert np.all((low < q) & (q < high) & (high < 5 * low))
    low, high = tail.isf_interval(q, 0.999)
    assert np.all((low < x) & (x < high) & (low <= tail.isf(q)) & (tail.isf(q) <= high))
    assert np.all(tail.sf(tail.isf(q)) <= q)


SOURCES = [
    Wishart(2, SCALE),
    Wishart(4.5, SINGULAR),
    Wishart(12, np.eye(7) + 1),
    InverseWishart(9, np.eye(6) + 1),
    StudentT([2, np.inf], LOC, SINGULAR),
    Gaussian(LOC, SCALE).samples(2),
    Gaussian(LOC, SINGULAR).samples(5),
    Gaussian([LOC, -LOC], SCALE).samples(4),
    StudentT(3, LOC, SCALE).samples(9),
    StudentT(3, LOC, SCALE).samples(1),
]


@pytest.mark.parametrize("source", SOURCES, ids=repr)
def test_scores_give_the_law_of_plain_draws(source):
    seen, rng, count = [], np.random.default_rng(0), 10_001

    def keep(draws):
        seen.append(draws)
        return np.zeros(len(draws))

    scored = ScoredStatistic((source,), keep)
    scored.at(rng.standard_normal((count, scored.dimension)))
    plain = source.rvs(count, rng=0)
    assert seen[0].shape == plain.shape
    ours, plain = seen[0].reshape(count, -1), plain.reshape(count, -1)
    size = ours.shape[1]
    for weights in [*np.eye(size)[[0, -1]], np.ones(size), *rng.standard_normal((3, size))]:
        for shape in (np.positive, np.square):
            test = stats.ks_2samp(shape(ours) @ weights, shape(plain) @ weights, method="asymp")
            assert test.pvalue > 1e-4


def test_a_t_laws_moments_are_those_of_its_rows():
    law, seen = StudentT([3, 8], LOC, SCALE, names=["a", "b", "c"]), []
    for source in law.samples(6), law.moments(6):
        scored = ScoredStatistic((source,), lambda draws: seen.append(draws) or np.zeros(5))
        scored.at(np.random.default_rng(0).standard_normal((5, scored.dimension)))
    rows, moments = seen
    assert (moments.n, moments.names, moments.batch_shape) == (6, law.names, (5, 2))
    np.testing.assert_allclose(moments.mean[:, 1], rows[:, 1].mean(axis=1))
    np.testing.assert_allclose(moments.scatter[:, 1], scatter(rows[:, 1]))


def test_moves_keep_the_normal_law():
    sources = Wishart(4.5, np.eye(5)), Wishart(2, SCALE), Gaussian(LOC, SCALE).samples(5)
    chart, rng, count = ScoredStatistic(sources, max).chart, np.random.default_rng(0), 16_000
    chains = covara._core.tail.Chains(chart, count, 0)
    for sweep in range(30):
        chains.propose(count)
        chains.accept(np.where(rng.random(count) < (0.3 if sweep else 1), 1.0, -np.inf))
    scores = chains.points(0, count)
    assert stats.kstest(scores, "norm", method="asymp").pvalue.min() > 1e-4
    for powers in (scores, scores**2):
        assert np.abs(np.triu(np.corrcoef(powers.T), 1)).max() < 4.5 / count**0.5


def test_intervals_cover_and_ordinary_statistics_are_not_refused():
    x = stats.chi2(5).isf(1e-6)
    tails = [
        simulate_tail(Wishart(5, SCALE), 1e-6, statistic=form, evaluations=50_000, rng=seed)
        for seed in range(60)
    ]
    low, high = np.transpose([tail.sf_interval(x) for tail in tails])
    assert np.mean((low < 1e-6) & (high > 1e-6)) >= 0.88
    assert np.mean([tail.sf(x) for tail in tails]) == pytest.approx(1e-6, rel=0.08)


def two_routes(w):
    return np.maximum(w[:, 0, 0] / 152, 0.04 / unexplained(w))


def fails_far_out(w):
    if np.any(w[:, 1, 1] < 1e-3):
        raise np.linalg.LinAlgError("singular")
    return two_routes(w)


HIDDEN = {
    "a correlation": (PAIR, two_routes),
    "failing far out": (PAIR, fails_far_out),
    "along no axis": (
        Gaussian(np.zeros(10)),
        lambda x: np.maximum(x[:, 0], 10 * (x[:, 1:].sum(axis=1) / 3 - 6.7)),
    ),
    "a sum of squares": (
        Gaussian(np.zeros(21)),
        lambda x: np.maximum(x[:, 0], np.einsum("ni,ni->n", x[:, 1:], x[:, 1:]) - 100),
    ),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_a_hidden_route_is_refused(name):
    source, statistic = HIDDEN[name]
    with pytest.raises(ConvergenceError, match="second route"):
        simulate_tail(source, 1e-15, statistic=statistic, evaluations=400_000, rng=0)


def test_a_route_that_does_not_matter_yet_is_not_refused():
    tail = simulate_tail(PAIR, 1e-7, statistic=two_routes, evaluations=300_000, rng=0)
    low, high = tail.sf_interval(stats.chi2(19).isf(1e-7) / 152, 0.999)
    assert low < 1e-7 < high


def test_runs_that_disagree_are_refused():
    with pytest.raises(ConvergenceError, match="runs disagree"):
        simulate_tail(NORMAL, 1e-60, evaluations=170_000, rng=0)


def test_ties_are_counted_exactly():
    tail = simulate_tail(NORMAL, 1e-9, statistic=lambda x: np.floor(2 * x), rng=0)
    x = np.array([0, 0.5, 4, 4.99, 10])
    exact = stats.norm.sf((np.floor(x) + 1) / 2)
    low, high = tail.sf_interval(x, 0.999)
    assert np.all((low < exact) & (exact < high) & (high < 2 * low))
    assert tail.isf([0.1, 1e-4, 1e-7]).tolist() == [2, 7, 10]


def test_infinite_values_count_as_the_ends():
    def statistic(x):
        return np.where(x < 1, -np.inf, np.where(x > 5, np.inf, x))

    tail = simulate_tail(NORMAL, 1e-5, statistic=statistic, evaluations=10**5, rng=0)
    assert tail.sf([-np.inf, 0, 4]) == pytest.approx(stats.norm.sf([1, 1, 4]), rel=0.2)
    assert tail.isf(0.5) == -np.inf


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        (lambda x: np.minimum(x, 4), "stops rising at 4,.*bounded"),
        (lambda x: x > 6, "stops rising at 0,"),
        (lambda x: np.where(x > 4, np.inf, x), "stops rising at inf.*overflows"),
        (stats.norm.cdf, "stops rising at (1|0.9999).*rounding"),
        (lambda x: np.where(x > 6, np.nan, x), "NaN on draws near"),
        (lambda x: np.where(x < -2, np.nan, x), "NaN on ordinary"),
        (lambda x: x - x.mean(), "its own draw only"),
        (lambda x: {"a": x, "b": x}, "for each"),
        (np.sum, "one number per draw"),
    ],
)
def test_statistics_without_such_a_tail_are_refused(statistic, message):
    with pytest.raises(ValueError, match=message):
        simulate_tail(NORMAL, 1e-20, statistic=statistic, evaluations=400_000, rng=0)


class Shifted(Gaussian):
    def rvs(self, size, *, rng, start):
        return super().rvs(size, rng=rng, start=start) + 1


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"source": covara.nulls.ChiSquare(2)}, TypeError, "source must be a Wishart"),
        ({"source": Shifted([0.0])}, TypeError, "source must be a Wishart"),
        ({"source": PAIR}, TypeError, "pass statistic="),
        ({"source": Gaussian([1.0], [[0.0]])}, ValueError, "constant"),
        ({"source": NORMAL.samples(10**9)}, ValueError, r"moments\(n\)"),
        ({"down_to": 0}, ValueError, "down_to"),
        ({"down_to": 1e-200}, ValueError, "down_to must be from"),
        ({"evaluations": 1000}, ValueError, "evaluations must be at least"),
        ({"statistic": 3}, TypeError, "statistic must be a function"),
    ],
)
def test_bad_arguments(changes, error, message):
    with pytest.raises(error, match=message):
        simulate_tail(**{"source": NORMAL, "down_to": 1e-6} | changes)


@pytest.mark.parametrize("evaluations", [17_000, 54_321])
def test_the_budget_includes_the_checks(evaluations):
    sizes = []

    def statistic(w):
        sizes.append(len(w))
        return form(w)

    tail = simulate_tail(
        Wishart(5, SCALE), 1e-6, statistic=statistic, evaluations=evaluations, rng=0
    )
    assert 0.9 * evaluations < sum(sizes) == tail.evaluations <= evaluations


def test_threads_change_no_bit():
    def run(threads, rng):
        with covara.threads(threads):
            source = StudentT(4, LOC, SCALE).samples(5), Wishart(5, SCALE)
            return simulate_tail(
                source, 1e-5, statistic=lambda x, w: x[:, 0, 0] + form(w), evaluations=6e4, rng=rng
            )

    first = run(1, np.random.default_rng(0))
    assert first == run(2, first.seed) == run(5, first.seed) != run(1, 1)


def test_the_result():
    tail = simulate_tail(NORMAL, 5e-8, evaluations=10**5, rng=0)
    assert pickle.loads(pickle.dumps(tail)) == tail
    assert "down to 5e-08" in repr(tail)
    assert tail.sf(-50) == 1
    assert isinstance(tail.isf(0.1), float)
    assert tail.sf(np.ones((2, 0))).shape == tail.isf_interval(np.ones((2, 0))).low.shape == (2, 0)
    frame = tail.to_frame()
    assert frame["q"].tolist() == [0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 5e-8]
    assert frame["x"].to_numpy() == pytest.approx(stats.norm.isf(frame["q"]), abs=0.15)
    for query in (tail.sf, tail.sf_interval):
        with pytest.raises(ValueError, match="index 1 is beyond the explored tail"):
            query([1, 7])
        with pytest.raises(ValueError, match="x is NaN"):
            query(np.nan)
    for query in (tail.isf, tail.isf_interval):
        for q in (1e-8, 0.999):
            with pytest.raises(ValueError, match="beyond the explored tail"):
                query(q)
    with pytest.raises(ValueError, match="reaches beyond"):
        tail.isf_interval(5e-8, 1 - 1e-15)
    with pytest.raises(AttributeError):
        tail.limit = 10
