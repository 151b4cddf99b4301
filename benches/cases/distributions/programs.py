"""Whole programs that are written with stacks of Gaussian laws."""

import numpy as np

import covara
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, library

simdkalman = library("simdkalman")
mixture = library("sklearn.mixture")

COMPONENTS = 5


def mixture_of(p, rows):
    rng = np.random.default_rng(0)
    means, covs = rng.standard_normal((COMPONENTS, p)), covariances(COMPONENTS, p)
    x = covara.Gaussian(means, covs).rvs(rows // COMPONENTS, rng=0).reshape(-1, p)
    return means, covs, x


@benchmark("Gaussian.logpdf, every component", [3, 10, 40], AT_LEAST_EVEN)
def every_component(p):
    means, covs, x = mixture_of(p, 20_000)

    def loop():
        return np.array([covara.Gaussian(means[k], covs[k]).logpdf(x) for k in range(COMPONENTS)]).T

    def ours():
        return covara.Gaussian(means, covs).logpdf(x[:, None])

    return Contest(ours, {"a loop over covara's laws": loop}, close, len(x))


@benchmark("job: mixture EM step", [3, 10, 20, 40], {10: 5, 40: 3})
def mixture_step(p):
    x = mixture_of(p, 20_000)[2]
    shares = np.random.default_rng(1).dirichlet(np.ones(COMPONENTS), len(x))
    model = mixture.GaussianMixture(COMPONENTS, reg_covar=0, tol=1e300, random_state=0).fit(x)
    log_shares = np.log(shares)

    def ours():
        moments = covara.Moments.from_data(x, weights=shares.T)
        logs = covara.Gaussian(moments.mean, moments.cov_mle).logpdf(x[:, None])
        logs += np.log(moments.total_weight)
        logs -= logs.max(axis=1, keepdims=True)
        new = np.exp(logs, out=logs)
        new /= new.sum(axis=1, keepdims=True)
        return new

    def theirs():
        # The two halves of one pass through the loop of `fit`.
        model._m_step(x, log_shares)
        return model._e_step(x)[1]

    def agree(ours, theirs):
        close(ours, np.exp(theirs))

    return Contest(ours, {"scikit-learn": theirs}, agree, len(x))


@benchmark("job: Kalman bank, as laws", [2, 4, 8, 16, 32], {10**9: 2})
def kalman_bank(n):
    """Filters with `n` states and half as many observations, each from a prior of its own."""
    rng, m, count, steps = np.random.default_rng(0), n // 2, 16_000 // n**2 + 100, 10
    f, h = rng.standard_normal((n, n)) / np.sqrt(2 * n), rng.standard_normal((m, n))
    q, r = covariances(1, n)[0], covariances(1, m)[0]
    means, covs = rng.standard_normal((count, n)), covariances(count, n)
    observations = rng.standard_normal((steps, count, m))

    def ours():
        shock, look = covara.Gaussian(cov=q), np.vstack([np.eye(n), h])
        noise = covara.Gaussian(cov=np.pad(r, (n, 0)))
        law = covara.Gaussian(means, covs)
        for y in observations:
            law = law.transform(f) + shock
            law = (law.transform(look) + noise).condition(range(n, n + m), y)
        return law.mean, law.cov

    def theirs():
        mean, cov = means[..., None], covs
        for y in observations:
            mean, cov = simdkalman.primitives.predict(mean, cov, f, q)
            mean, cov = simdkalman.primitives.update(mean, cov, h, r, y[..., None])
        return mean[..., 0], cov

    return Contest(ours, {"simdkalman": theirs}, close, count * steps)
