"""Every exact test, as a function of one array whose rows hold all its samples."""

from functools import partial

import numpy as np

import covara

P = 3


def split(x, count):
    return np.array_split(x, count, axis=-2)


def gaussian(test):
    return partial(test, assume="gaussian")


def manova(name):
    return lambda x, **more: covara.manova(*split(x, 4), statistic=name, **more)


#: Each test, and the fewest rows that it takes with P variables.
EXACT = {
    "mean": (covara.mean_test, P + 1),
    "two means": (
        lambda x, **more: covara.two_sample_mean_test(*split(x, 2), equal_cov=True, **more),
        P + 2,
    ),
    "paired": (
        lambda x, **more: covara.two_sample_mean_test(*split(x, 2), paired=True, **more),
        2 * P + 2,
    ),
    "wilks": (manova("wilks"), P + 4),
    "roy": (manova("roy"), P + 4),
    "covariance": (gaussian(lambda x, **more: covara.covariance_test(x, np.eye(P), **more)), P + 1),
    "sphericity": (gaussian(covara.sphericity_test), P + 1),
    "repeated": (gaussian(partial(covara.sphericity_test, contrasts="repeated")), P),
    "box": (
        gaussian(lambda x, **more: covara.equal_covariance_test(*split(x, 3), **more)),
        3 * P + 3,
    ),
    "independence": (gaussian(covara.independence_test), P + 1),
    "blocks": (gaussian(partial(covara.independence_test, blocks=[[2, 0], [1]])), P + 1),
    "correlation": (covara.correlation_test, 3),
    "partial": (covara.partial_correlation_test, P + 1),
    "given": (lambda x, **more: covara.partial_correlation_test(x, given=[1], **more), 4),
}
OTHERS = {
    "pillai": manova("pillai"),
    "hotelling-lawley": manova("hotelling-lawley"),
    "behrens-fisher": lambda x, **more: covara.two_sample_mean_test(*split(x, 2), **more),
    "max": covara.max_mean_test,
    "elliptical": lambda x, **more: covara.equal_covariance_test(
        *split(x, 2), assume="elliptical", **more
    ),
}
ALL = {name: test for name, (test, _) in EXACT.items()} | OTHERS


def one(result, field="pvalue"):
    """One number for each data set: the first pair's, where there are matrices."""
    values = getattr(result, field)
    return values[..., 0, 1] if hasattr(result, "correlation") else values


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)
