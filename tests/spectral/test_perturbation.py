import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import spectral
from support import covariances


def symmetric_noise(rng, *shape):
    noise = rng.standard_normal((*shape, shape[-1]))
    return noise + noise.mT


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("p", [*range(1, 13), 45])
def test_bounds_are_never_violated(seed, p):
    rng, batch = np.random.default_rng([seed, p]), 11 if p < 45 else 2
    size, scale = rng.uniform(-10, 1), rng.uniform(-100, 100)
    cov = covariances(rng, p, (batch,)) * 10**scale
    perturbed = cov + symmetric_noise(rng, batch, p) * 10 ** (size + scale)
    moved = spectral.perturbation(cov, perturbed)
    assert_allclose(moved.value_bound, np.linalg.norm(perturbed - cov, 2, axis=(1, 2)), rtol=1e-12)
    shifts = np.abs(moved.perturbed_values - moved.values).max(1)
    assert (shifts <= moved.value_bound + 1e-13 * 10**scale).all()
    assert (moved.vector_error <= moved.vector_bound).all()
    assert (np.sum(moved.vectors * moved.perturbed_vectors, axis=1) >= 0).all()
    assert_allclose(
        moved.vector_error, np.linalg.norm(moved.vectors - moved.perturbed_vectors, axis=1)
    )
    for k in range(1, p + 1):
        error, bound = moved.subspace(k)
        assert (error <= bound).all()


def test_formulas():
    cov, change = np.diag([5.0, 4, 1]), symmetric_noise(np.random.default_rng(0), 3) / 50
    moved, norm = spectral.perturbation(cov, cov + change), np.linalg.norm(change, 2)
    assert_allclose(moved.perturbed_values, np.linalg.eigvalsh(cov + change)[::-1])
    assert_allclose(moved.vector_bound, np.sqrt(8) * norm / np.array([1, 1, 3]))
    cosines = np.linalg.svd(np.linalg.eigh(cov + change)[1][:2, 1:])[1]
    expected = np.sqrt(np.sum(1 - cosines**2)), 2 * min(2**0.5 * norm, np.linalg.norm(change)) / 3
    assert_allclose(moved.subspace(2), expected)
    assert_array_equal(pickle.loads(pickle.dumps(moved)).vector_error, moved.vector_error)


def test_alignment_does_not_use_the_diagonal():
    cov = np.diag([1.0, 3, 2])
    moved = spectral.perturbation(
        cov, cov + symmetric_noise(np.random.default_rng(0), 200, 3) / 100
    )
    assert not np.diagonal(moved.vectors, axis1=1, axis2=2).any()
    assert moved.vector_error.max() < 0.2


def test_a_tie_gives_an_infinite_bound_or_an_error():
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4)))[0]
    cov = basis * [5, 2, 2, 1] @ basis.T
    moved = spectral.perturbation(cov, cov)
    assert_array_equal(moved.vector_bound, [0, np.inf, np.inf, 0])
    assert [moved.subspace(k).bound for k in (1, 2, 3, 4)] == [0, np.inf, 0, 0]
    for k in None, 2:
        with pytest.raises(ValueError, match="tied eigenvalues 1 and 2"):
            spectral.expansion(cov, np.eye(4), k)
        with pytest.raises(ValueError, match="tied eigenvalues 1 and 2"):
            spectral.asymptotics(cov, k=k)
    assert_allclose(spectral.expansion(cov, np.eye(4), k=1).values1, [1])
    assert spectral.asymptotics(cov, k=1).vector_cov(0).shape == (4, 4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("p", [*range(2, 11), 40])
def test_expansion_errors_shrink_at_their_order(seed, p):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.standard_normal((3, p, p)))[0]
    cov, direction = basis * np.arange(p) @ basis.mT, symmetric_noise(rng, p)
    k = rng.integers(1, p + 1)
    taylor = spectral.expansion(cov, direction, k)

    def errors(t):
        values, vectors = np.linalg.eigh(cov + t * direction)
        values, vectors = values[:, ::-1][:, :k], vectors[..., ::-1][..., :k]
        vectors = vectors * np.sign(np.sum(vectors * taylor.vectors, axis=1, keepdims=True))
        first = values - taylor.values - t * taylor.values1
        left = first, first - t**2 * taylor.values2, vectors - taylor.vectors - t * taylor.vectors1
        return np.array([np.linalg.norm(part) for part in left])

    assert (np.log2(errors(1e-3) / errors(5e-4)) > np.array([2, 3, 2]) - 0.2).all()


def test_bad_matrices():
    cov = np.tile(np.diag([2.0, 1]), (3, 1, 1))
    spoiled = cov.copy()
    spoiled[1, 0, 1] = np.nan
    with pytest.raises(ValueError, match="perturbed at index 1 has NaN"):
        spectral.perturbation(cov[0], spoiled)
    with pytest.raises(ValueError, match="direction must have shape"):
        spectral.expansion(cov, np.eye(3))
    moved = spectral.perturbation(spoiled, cov, on_error="nan")
    limits = spectral.asymptotics(spoiled, on_error="nan")
    taylor = spectral.expansion(cov, spoiled, on_error="nan")
    for result in moved.vector_bound, *moved.subspace(1), limits.vector_cov(0), taylor.vectors1:
        assert_array_equal(np.isnan(result).reshape(3, -1).any(1), [False, True, False])


def test_a_second_matrix_of_another_size_is_told_the_shape():
    with pytest.raises(ValueError, match=r"perturbed must have shape \(\.\.\., 2, 2\)"):
        spectral.perturbation(np.eye(2), np.eye(3))


def test_value_cov_refuses_to_overflow():
    with pytest.raises(ValueError, match="beyond the range"):
        _ = spectral.asymptotics(np.diag([2e200, 1e200])).value_cov


@pytest.mark.parametrize(
    "function",
    [
        covara.linalg.eigh,
        covara.linalg.eigvalsh,
        covara.linalg.pinv,
        lambda a: spectral.perturbation(np.eye(len(a)), a),
        lambda a: spectral.expansion(a, np.eye(len(a))),
        spectral.asymptotics,
        lambda a: spectral.SampleSpectrum(a, 400),
    ],
)
@pytest.mark.parametrize("p", [2, 300])
def test_nan_and_asymmetry_are_refused_on_both_paths(function, p):
    for corner, message in ([[np.nan, 1], [1, 3]], "NaN"), ([[2, 9], [1, 2]], "not symmetric"):
        matrix = np.eye(p)
        matrix[-2:, -2:] = corner
        with pytest.raises(ValueError, match=message):
            function(matrix)


def test_two_frames_are_matched_by_name():
    cov = pd.DataFrame(np.diag([4.0, 2, 1]), index=list("abc"), columns=list("abc"))
    shuffled = cov.iloc[[2, 0, 1], [2, 0, 1]]
    assert spectral.perturbation(cov, shuffled).value_bound == 0
    assert spectral.expansion(cov, shuffled).values1.tolist() == [4, 2, 1]
