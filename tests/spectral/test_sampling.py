import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import spectral
from support import covariances

COV = covariances(np.random.default_rng(0), 3, condition=9)


def assert_confirms(limits, values, vectors, n):
    scale = np.outer(limits.values, limits.values)
    assert_allclose(n * np.cov(values.T) / scale, limits.value_cov / scale, atol=0.12)
    joint = n * np.cov(vectors.mT.reshape(len(vectors), -1).T)
    expected = np.block([[limits.vector_cov(i, j) for j in range(3)] for i in range(3)])
    assert_allclose(joint, expected, atol=0.06 * np.abs(expected).max())


def test_gaussian_asymptotics():
    draws = spectral.SampleSpectrum(COV, df=5000).rvs(50_000, rng=0)
    assert_confirms(spectral.asymptotics(COV), *draws, n=5000)


def test_student_t_asymptotics():
    rng, df, n = np.random.default_rng(1), 10, 400
    rows = rng.standard_normal((15_000, n, 3)) @ np.linalg.cholesky(COV).T
    rows *= np.sqrt((df - 2) / rng.chisquare(df, (len(rows), n, 1)))
    moved = spectral.perturbation(COV, rows.mT @ rows / n)
    limits = spectral.asymptotics(COV, kurtosis=2 / (df - 4))
    assert_confirms(limits, moved.perturbed_values, moved.perturbed_vectors, n)
    # Heavy tails correlate the eigenvalues, which Gaussian theory would call independent.
    assert np.corrcoef(moved.perturbed_values.T)[0, 1] > 0.07


def test_asymptotics_refuse_what_no_law_has():
    with pytest.raises(ValueError, match="kurtosis must be at least"):
        spectral.asymptotics(COV, kurtosis=-0.5)
    with pytest.raises(covara.NotPositiveDefiniteError):
        spectral.asymptotics(-COV)


@pytest.mark.parametrize(
    ("p", "batch", "df", "count"),
    [(1, (), 4, 9), (4, (), 9, 20_000), (5, (3,), 2, 50), (40, (), 50, 9), (120, (), 200, 3)],
)
def test_sample_spectra_are_those_of_wishart_draws(p, batch, df, count):
    cov = covariances(np.random.default_rng(p), p, batch)
    source = spectral.SampleSpectrum(cov, df)
    values, vectors = source.rvs(count, rng=3)
    draws = covara.Wishart(df, cov).rvs(count, rng=3) / df
    assert_allclose(vectors * values[..., None, :] @ vectors.mT, draws, atol=1e-12)
    assert (np.diff(values) <= 0).all() and not values[..., df:].any()
    assert (np.sum(vectors * source.vectors, axis=-2) >= 0).all()
    for threads in 1, 7:
        with covara.threads(threads):
            assert_array_equal(source.rvs(count - 1, rng=3, start=1).vectors, vectors[1:])
    out = np.empty(values.shape[1:]), np.empty(vectors.shape[1:])
    assert source.rvs(rng=3, out=out).values is out[0]
    assert_array_equal(out[1], vectors[0])


def test_sample_spectrum_is_a_source_for_simulate():
    source = spectral.SampleSpectrum(COV, df=20)
    run = covara.simulate(source, 20_000, statistic=lambda draws: draws.values[:, 0], rng=0)
    assert_allclose(run.mean, source.rvs(20_000, rng=0).values[:, 0].mean())


@pytest.mark.parametrize("batch", [(), (2,), (5,)])
def test_a_large_draw_does_not_depend_on_how_many_are_asked_for(batch):
    source = spectral.SampleSpectrum(covariances(np.random.default_rng(0), 30, batch), 40)
    together = source.rvs(12, rng=0)
    for start, size in (0, 1), (1, 1), (2, 4), (3, 1), (11, 1):
        for part, whole in zip(source.rvs(size, rng=0, start=start), together, strict=True):
            assert_array_equal(part, whole[start : start + size])
