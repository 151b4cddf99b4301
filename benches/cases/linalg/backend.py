"""Whole jobs written with covara.linalg, beside the libraries that their users have."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covara import linalg
from forms import in_every_form, long_stack
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, library, workload

riemann_mean = library("pyriemann.geometry.mean")
riemann_distance = library("pyriemann.geometry.distance")
riemann_tangent = library("pyriemann.geometry.tangentspace")
simdkalman = library("simdkalman")
correlation_tools = library("statsmodels.stats.correlation_tools")
scipy_linalg = library("scipy.linalg")

CHANNELS = [8, 14, 22, 64]
RIEMANN = {22: 6, 64: 4}


def trials(p: int) -> Any:
    return covariances(max(9, workload(1000 if p <= 22 else 200)), p)


@benchmark("geometric mean", CHANNELS, RIEMANN)
def geometric_mean(p: int) -> Contest:
    covs = trials(p)
    peers = {"pyRiemann": lambda: riemann_mean.mean_riemann(covs)}
    return Contest(lambda: linalg.geometric_mean(covs), peers, close, len(covs))


def tangent_vectors(covs: Any, mean: Any) -> Any:
    logs = linalg.log(linalg.congruence(linalg.power(mean, -0.5), covs))
    rows, columns = np.triu_indices(len(mean))
    return logs[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


@benchmark("tangent vectors", CHANNELS, RIEMANN)
def tangents(p: int) -> Contest:
    covs = trials(p)
    mean = covs.mean(0)
    peers = {"pyRiemann": lambda: riemann_tangent.tangent_space(covs, mean)}
    return Contest(lambda: tangent_vectors(covs, mean), peers, close, len(covs))


@benchmark("Riemannian distances", CHANNELS, RIEMANN)
def distances(p: int) -> Contest:
    covs = trials(p)
    mean = covs.mean(0)
    peers = {"pyRiemann": lambda: riemann_distance.distance_riemann(covs, mean)}
    return Contest(lambda: linalg.distance(covs, mean), peers, close, len(covs))


def kalman_bank(y: Any, f: Any, q: Any, h: Any, r: Any) -> tuple[Any, Any]:
    """The filtered means and covariances of each series, from a standard normal first state."""
    (count, steps, m), p = y.shape, len(f)
    both, noise = np.vstack([h, np.eye(p)]), np.pad(r, (0, p))
    means, covs = np.empty((steps, count, p)), np.empty((steps, count, p, p))
    # Each filter has a covariance of its own, as in simdkalman.
    joint = linalg.congruence(both, np.tile(np.eye(p), (count, 1, 1)), noise)
    # One map takes a filtered state to the next observation and state.
    step, noise = both @ f, linalg.congruence(both, q, noise)
    mean, information = np.zeros((count, p)), linalg.solve_matrix(r, h)
    for t in range(steps):
        if t:
            linalg.congruence(step, covs[t - 1], noise, out=joint)
            mean = means[t - 1] @ f.T
        linalg.schur_complement(joint, range(m), out=covs[t])
        means[t] = mean + np.einsum("nij,nj->ni", covs[t], (y[:, t] - mean @ h.T) @ information)
    return means.swapaxes(0, 1), covs.swapaxes(0, 1)


@benchmark("Kalman bank, with linalg", [2, 4, 8, 12], {12: 3})
def kalman(p: int) -> Contest:
    rng, m, count, steps = np.random.default_rng(0), p // 2, workload(2000), 20
    f, h = 0.9 * np.linalg.qr(rng.standard_normal((p, p)))[0], rng.standard_normal((m, p))
    q, r, y = covariances(1, p)[0], covariances(1, m)[0], rng.standard_normal((count, steps, m))

    def peer() -> tuple[Any, Any]:
        only_filtered = {"filtered": True, "smoothed": False, "observations": False}
        bank = simdkalman.KalmanFilter(f, q, h, r)
        states = bank.compute(y, 0, np.zeros(p), np.eye(p), **only_filtered).filtered.states
        return states.mean, states.cov

    return Contest(partial(kalman_bank, y, f, q, h, r), {"simdkalman": peer}, close, count * steps)


@benchmark("partial correlations, by the size of the set", [1, 2, 3, 5, 8], {8: 15})
def conditioning_sets(k: int) -> Contest:
    cov, count = covariances(1, 50)[0], workload(200_000)
    sets = np.random.default_rng(0).random((count, 50)).argsort()[:, : k + 2].copy()
    pairs, given = sets[:, :2].copy(), sets[:, 2:].copy()

    def peer() -> Any:
        inverse = np.linalg.inv(cov[sets[:, :, None], sets[:, None]])
        return -inverse[:, 0, 1] / np.sqrt(inverse[:, 0, 0] * inverse[:, 1, 1])

    ours = partial(linalg.partial_correlation, cov, pairs=pairs, given=given)
    return Contest(ours, {"NumPy": peer}, close, count)


def numpy_congruence(b: Any, cov: Any, add: Any) -> Any:
    result = b @ cov @ b.mT
    result += add
    return result


def register_congruence(name: str, shared: bool) -> None:
    @benchmark(name, [2, 3, 5, 8, 12, 16, 20, 40, 300], {20: 3, 300: 1})
    def build(p: int) -> Contest:
        cov = long_stack(p)
        b = np.random.default_rng(1).standard_normal((p, p) if shared else cov.shape)
        ours, peer = (partial(f, b, cov, cov[0]) for f in (linalg.congruence, numpy_congruence))
        return Contest(ours, {"NumPy": peer}, close, len(cov))


register_congruence("congruence, one map", shared=True)
register_congruence("congruence, a map each", shared=False)


@benchmark("nearest correlation", [10, 50, 200], {200: 20})
def nearest_correlation(p: int) -> Contest:
    noise = np.triu(np.random.default_rng(0).uniform(-0.7, 0.7, (p, p)), 1)
    a = np.clip(linalg.correlation(covariances(1, p)[0]) + noise + noise.T, -1, 1)

    def peer() -> Any:
        with warnings.catch_warnings(record=True):
            return correlation_tools.corr_nearest(a, n_fact=steps / p)

    # By default it goes on for 100 p steps. It gets about the fewest that give the same answer.
    steps, answer = 20.0, linalg.nearest_correlation(a)
    while np.abs(peer() - answer).max() > 1e-8 and steps < 100 * p:
        steps *= 1.25
    return Contest(partial(linalg.nearest_correlation, a), {"statsmodels": peer}, close)


def of_values(function: Callable[[Any], Any], a: Any) -> Any:
    values, vectors = np.linalg.eigh(a)
    return vectors * function(values)[..., None, :] @ vectors.mT


in_every_form("log", linalg.log, {"NumPy": partial(of_values, np.log)})
in_every_form("exp", linalg.exp, {"NumPy": partial(of_values, np.exp)})


@benchmark("generalised eigvalsh", [3, 8, 20, 64, 300], AT_LEAST_EVEN)
def generalised(p: int) -> Contest:
    a = long_stack(p)
    b = covariances(len(a), p, seed=1)

    def peer() -> Any:
        whitener = np.linalg.inv(np.linalg.cholesky(b))
        return np.linalg.eigvalsh(whitener @ a @ whitener.mT)

    peers = {"NumPy": peer}
    if p >= 20:
        peers["SciPy"] = lambda: scipy_linalg.eigvalsh(a, b)
    return Contest(lambda: linalg.eigvalsh(a, b), peers, close, len(a))


def register_masked(name: str, verb: Callable[..., Any], label: str, filling: float) -> None:
    @benchmark(f"{name}, 58% {label}", [3, 6, 20], {20: 1 / 1.6})
    def build(p: int) -> Contest:
        whole = long_stack(p)
        masked = whole.copy()
        masked[np.random.default_rng(0).random(len(whole)) < 0.58] = filling
        ours, peer = (partial(verb, stack, on_error="nan") for stack in (masked, whole))
        return Contest(ours, {"none masked": peer}, None, len(whole))


MASKED: dict[str, Callable[..., Any]] = {
    "precision": linalg.precision,
    "logdet": linalg.logdet,
    "schur_complement": partial(linalg.schur_complement, given=[0]),
    "pinv": linalg.pinv,
    "eigh": linalg.eigh,
    "log": linalg.log,
}
for name, verb in MASKED.items():
    register_masked(name, verb, "zeros", 0.0)
    register_masked(name, verb, "NaN", np.nan)
