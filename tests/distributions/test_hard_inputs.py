"""Inputs that break other libraries, put to everything that takes a scale matrix or data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian, InverseWishart, Moments, NotPositiveDefiniteError, StudentT, Wishart
from support import layouts

# Each of these is the Gaussian law, or as near as makes no difference.
VECTOR_LAWS = {
    "Gaussian": lambda cov: Gaussian(cov=cov),
    "StudentT": lambda cov: StudentT(1e15, None, cov),
    "ScaleMixture": lambda cov: covara.ScaleMixture(None, cov, stats.randint(1, 2)),
    "Elliptical": lambda cov: covara.Elliptical(None, cov, stats.chi(len(cov))),
}
SEMIDEFINITE = VECTOR_LAWS | {"Wishart": lambda cov: Wishart(40, cov)}
DEFINITE = {
    "precision": lambda cov: Gaussian(precision=cov),
    "InverseWishart": lambda cov: InverseWishart(40, cov),
}
OTHERS = {
    "Moments": lambda cov: Moments(40, cov=cov),
    "cov_of_cov": covara.cov_of_cov,
    "delta_method": lambda cov: covara.delta_method(np.sum, np.ones(np.shape(cov)[-1]), cov),
}
ESTIMATES = {
    "Moments": lambda x: Moments.from_data(x).cov,
    "Gaussian": lambda x: Gaussian.fit(x).cov,
    "StudentT": lambda x: StudentT.fit(x, df=5).scale,
    "kurtosis": covara.kurtosis,
}
HIDDEN = np.eye(30) - np.tri(30, k=-1)


def each(table, *without):
    chosen = {name: make for name, make in table.items() if name not in without}
    return pytest.mark.parametrize("make", chosen.values(), ids=list(chosen))


@each(VECTOR_LAWS | DEFINITE, "InverseWishart")
def test_rank_does_not_depend_on_units(make):
    assert make(np.diag([1e6, 1e-6])).logpdf([0, 0]) == pytest.approx(-1.837877, abs=1e-6)


@each(VECTOR_LAWS, "Elliptical")
def test_the_support_of_a_singular_law(make):
    line = np.array([[1, 2], [2, 4]])
    assert_allclose(make(line).logpdf([[1, 2], [2, -1]]), [-2.223657, -np.inf], atol=1e-6)
    small = make(1e-6 * line)
    assert np.isfinite(small.logpdf(small.rvs(1000, rng=0))).all()


@each(VECTOR_LAWS, "Elliptical")
def test_conditioning_on_a_singular_block(make):
    rest = make([[2, 1, 1], [1, 1, 1], [1, 1, 1]]).condition([1, 2], [3, 3])
    assert_allclose([rest.mean, rest.var], [[3], [1]])


@each(SEMIDEFINITE | DEFINITE | OTHERS)
def test_asymmetric_indefinite_and_missing_entries_are_refused(make):
    with pytest.raises(ValueError, match=r"not symmetric.*\(0, 1\)"):
        make(np.array([[2, 9], [1, 2]]))
    with pytest.raises(ValueError, match="NaN"):
        make(np.array([[np.nan, 1], [1, 3]]))
    for scale in (1, 1e-9):
        with pytest.raises(NotPositiveDefiniteError):
            make(scale * np.array([[1, 0.8, 0.8], [0.8, 1, -0.8], [0.8, -0.8, 1]]))


@each(DEFINITE | {"inverse": lambda cov: Gaussian(cov=cov).precision})
def test_a_singular_matrix_is_not_inverted(make):
    for cov in ([[5, 13, 9], [13, 34, 26], [9, 26, 50]], HIDDEN @ HIDDEN.T):
        with pytest.raises(NotPositiveDefiniteError, match="singular"):
            make(cov)
    with pytest.raises(NotPositiveDefiniteError, match="index 1") as caught:
        make([2 * np.eye(2), np.ones((2, 2)), 4 * np.eye(2)])
    assert caught.value.index == (1,)


@each(VECTOR_LAWS, "Elliptical")
def test_noise_is_not_taken_for_signal(make):
    root = np.array([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4], [0.6, -0.3]])
    assert_array_equal(make(root @ root.T).condition([0, 1], [1, 1]).cov, 0)


@each(VECTOR_LAWS)
def test_float32_rounding(make):
    root = np.array([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4]], np.float32)
    assert make(root @ root.T).rank == 2


@each(SEMIDEFINITE | DEFINITE)
def test_draws_do_not_jump_with_the_covariance(make):
    one, other = (make(np.diag(d)).rvs(100, rng=0) for d in ([1 + 1e-12, 1], [1, 1 + 1e-12]))
    assert np.abs(one - other).max() < 1e-11 * np.abs(one).max()


@each(SEMIDEFINITE | DEFINITE)
def test_no_axis_is_squeezed(make):
    axes = make(np.eye(2)).rvs().ndim
    assert make(np.eye(1)).rvs(5).shape == (5, *[1] * axes)
    assert make(np.eye(3)).rvs((1,)).shape == (1, *[3] * axes)


def test_a_wishart_law_with_few_degrees_of_freedom():
    law = Wishart(2.05, np.eye(3))
    factors = law.rvs(100_000, rng=0, cholesky=True)
    assert np.isfinite(law.logpdf(factors, cholesky=True)).all()
    logdets = 2 * np.log(factors.diagonal(0, 1, 2)).sum(axis=1)
    assert logdets.mean() == pytest.approx(-40.839, abs=0.5)
    assert_array_equal(np.linalg.matrix_rank(Wishart(2, np.eye(3)).rvs(100, rng=0)), 2)


def test_log_gammas_do_not_cancel():
    assert StudentT(1e15, None, np.eye(2)).logpdf([1, 1]) == pytest.approx(-2.837877, abs=1e-6)


@each(ESTIMATES)
def test_a_large_offset(make):
    x = np.tile([[2, 0], [-2, 0], [0, 1], [0, -1]], (10, 1))
    assert_allclose(Moments.from_data(x + 1e9).cov, np.diag([80, 20]) / 39, atol=1e-14)
    assert_allclose(make(x + 1e9), make(x), atol=1e-9)


@each(ESTIMATES)
def test_memory_layout(make):
    for form in layouts(np.array([[1.0, 2], [3, 5], [8, 4]])).values():
        assert_allclose(Moments.from_data(form).cov, [[13, 2.5], [2.5, 7 / 3]])
    x = np.random.default_rng(0).standard_normal((30, 3))
    for form in layouts(x).values():
        assert_allclose(make(form), make(x))


@each(ESTIMATES | {"loglik": Gaussian(cov=np.diag([1, 2]), names=["a", "b"]).loglik})
def test_frames(make):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((30, 2)), columns=["a", "b"])
    assert_allclose(np.flip(make(frame[["b", "a"]])), make(frame))
    with pytest.raises(TypeError, match="column 'b'"):
        make(frame.assign(b="text"))
    with pytest.raises(ValueError, match="column 'b'"):
        make(frame.assign(b=frame.b.mask(frame.index == 3)))
