import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from covara import InverseWishart, NotPositiveDefiniteError, Wishart
from support import covariances, layouts

SCALE = np.array([[2.0, 1], [1, 3]])
both = pytest.mark.parametrize("kind", [Wishart, InverseWishart])


@both
@pytest.mark.parametrize("p", [1, 2, 7, 21, 60])
def test_density_matches_scipy(kind, p):
    scales, dfs = covariances(np.random.default_rng(p), p, (3,)), p + np.array([2, 4.5, 40])
    law, theirs = kind(dfs, scales), stats.wishart if kind is Wishart else stats.invwishart
    factors = law.rvs(4, rng=0, cholesky=True)
    x = factors @ factors.mT
    expected = [[theirs(dfs[k], scales[k]).logpdf(row[k]) for k in range(3)] for row in x]
    assert_allclose(law.logpdf(x), expected, rtol=1e-9)
    assert_allclose(law.logpdf(factors, cholesky=True), expected, rtol=1e-9)
    for given in layouts(x[:, 0]).values():
        assert_allclose(kind(dfs[0], scales[0]).logpdf(given), np.array(expected)[:, 0], rtol=1e-9)
    assert_allclose(law.mode[1], theirs(dfs[1], scales[1]).mode())


def test_the_stack_axis_comes_first():
    x = [[[4, 1], [1, 3]], [[1, 0.5], [0.5, 2]]]
    assert_allclose(Wishart(5, np.eye(2)).logpdf(x), [-5.424888, -5.263168], atol=1e-6)


def test_entropy():
    assert InverseWishart(7, SCALE).entropy == pytest.approx(-0.328504, abs=1e-6)
    assert Wishart(7, SCALE).entropy == pytest.approx(stats.wishart(7, SCALE).entropy())


def test_factors_reach_low_degrees_of_freedom():
    law = Wishart(2.05, np.eye(3))
    factors = law.rvs(50_000, rng=0, cholesky=True)
    values = law.logpdf(factors, cholesky=True)
    assert values.mean() == pytest.approx(-law.entropy, abs=4 * values.std() / 50_000**0.5)
    with pytest.raises(NotPositiveDefiniteError, match="cholesky=True"):
        law.logpdf(factors @ factors.mT)


@both
@pytest.mark.parametrize("df", [1 + 1e-9, 9e4, 1e12])
def test_nothing_cancels(kind, df):
    sign = 1 if kind is Wishart else -1
    x = (SCALE + np.eye(2) * df**-0.5) * df**sign
    with mpmath.workdps(60):
        a, w, s = mpmath.mpf(df) / 2, mpmath.matrix(x.tolist()), mpmath.matrix(SCALE.tolist())
        ratio = (s**-1 * w) ** sign
        gammas = mpmath.loggamma(a) + mpmath.loggamma(a - 0.5) + mpmath.log(mpmath.pi) / 2
        expected = a * mpmath.log(mpmath.det(ratio) / 4) - (ratio[0, 0] + ratio[1, 1]) / 2
        expected -= 1.5 * mpmath.log(mpmath.det(w)) + gammas
    assert kind(df, SCALE).logpdf(x) == pytest.approx(float(expected), abs=2e-9)


@both
def test_outside_the_support(kind):
    values = kind(5, SCALE).logpdf([SCALE, -SCALE, [[1, 2], [2, 1]]])
    assert np.isfinite(values[0])
    assert (values[1:] == -np.inf).all()
    assert kind(1e9, SCALE).logpdf(-SCALE) == -np.inf
    assert Wishart(5, SCALE).logpdf(np.ones((2, 2))) == -np.inf


def test_algebra():
    law, b = Wishart(2.5, SCALE), np.array([[1.0, 0], [1, 1], [2, -1]])
    image = law.transform(b)
    assert_allclose(image.mean, b @ law.mean @ b.T)
    assert np.linalg.matrix_rank(image.rvs(rng=0), 1e-10) == 2
    assert_allclose(law.transform([1, 1]).scale, [[7]])
    assert (law + Wishart([1, 3], SCALE)).df.tolist() == [3.5, 5.5]
    assert not Wishart(3, [[0.01, 0.03], [0.03, 0.09]]).transform([3, -1]).rvs(rng=0).any()


def test_names():
    scale = pd.DataFrame(SCALE, index=["a", "b"], columns=["a", "b"])
    law, turned = Wishart(4, scale), scale.iloc[::-1, ::-1]
    assert law.logpdf(turned) == pytest.approx(law.logpdf(SCALE))
    pd.testing.assert_frame_equal((law + Wishart(2, turned)).to_frame(), scale)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Wishart(1, SCALE).logpdf(SCALE), "no density"),
        (lambda: Wishart(5, np.ones((2, 2))).logpdf(SCALE), "no density"),
        (lambda: Wishart(1, SCALE).entropy, "no entropy"),
        (lambda: Wishart(2.5, SCALE).mode, "does not exist"),
        (lambda: InverseWishart(3, SCALE).mean, "does not exist"),
        (lambda: InverseWishart([9, 5], SCALE).var, "5 at index 1"),
        (lambda: Wishart(5, SCALE).logpdf([SCALE, [[2, 9], [1, 2]]]), "index 1 is not symmetric"),
        (lambda: Wishart(5, SCALE).logpdf([[np.nan, 0], [0, 1]]), "finite"),
        (lambda: Wishart(5, SCALE).logpdf(np.eye(3)), r"\(..., 2, 2\)"),
        (lambda: Wishart(5, SCALE).logpdf(SCALE, cholesky=True), "not lower triangular"),
        (lambda: Wishart(5, SCALE).logpdf(-np.eye(2), cholesky=True), "positive diagonal"),
        (lambda: Wishart(5, 1e-20 * SCALE) + Wishart(5, 2e-20 * SCALE), "scales differ"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(("p", "count"), [(23, 1), (50, 2), (180, 1)])
def test_the_inverse_density_of_a_few_large_matrices(p, count):
    scale, *x = covariances(np.random.default_rng(p), p, (count + 1,))
    expected = [stats.invwishart(p + 5, scale).logpdf(matrix) for matrix in x]
    assert_allclose(InverseWishart(p + 5, scale).logpdf(x), expected, rtol=1e-10)
