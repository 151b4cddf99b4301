"""The exact distribution functions, with the law built anew for each call.

Where SciPy lacks the law, the yardstick is one call of its F distribution. The two then answer
different questions, so ours is checked against the law's sampler.
"""

from functools import cache

import numpy as np
from scipy import optimize, special
from scipy.stats import chi2, f

from covara import graphical, nulls
from harness import AT_LEAST_EVEN, Contest, benchmark, close
from scaling import IN_PROPORTION, against_repeats

WEIGHTS = 1 / np.arange(1.0, 10**6)
band = cache(lambda p: graphical.Graph.banded(p, 1))
LAWS = {
    "wilks": lambda p: nulls.Wilks(p, 2 * p + 5, p + 1),
    "sphericity": lambda p: nulls.Sphericity(p, 2 * p + 5),
    "known covariance": lambda p: nulls.KnownCovariance(p, 2 * p + 5),
    "box m": lambda p: nulls.BoxM(p, [p + 1, p + 9, 3 * p]),
    "independence": lambda p: nulls.Independence([1] * p, 2 * p + 5),
    "quadratic form": lambda p: nulls.QuadraticForm(WEIGHTS[:p]),
    "graph deviance": lambda p: nulls.GraphDeviance(band(p + 1), 2 * p + 5),
}
ROOTS = {
    "largest eigenvalue": lambda p: nulls.LargestEigenvalue(p, 2 * p + 5),
    "Roy": lambda p: nulls.Roy(p, 3 * p + 5, p + 1),
}


def register(name, make, sizes):
    @benchmark(f"exact p-value {name}", sizes, AT_LEAST_EVEN)
    def contest(p):
        x = float(make(p).isf(0.05))
        share = (make(p).rvs(20_000, rng=0) > x).mean()

        def agree(ours, _):
            assert abs(ours - share) < 0.008

        return Contest(lambda: make(p).sf(x), {"scipy f.sf": lambda: f.sf(2.3, 4, 40)}, agree)


for name, make in LAWS.items():
    register(name, make, [2, 20, 200])
for name, make in ROOTS.items():
    register(name, make, [2, 20])


def quantile(name, make):
    @benchmark(f"exact quantile {name}", [3, 50], AT_LEAST_EVEN)
    def contest(p):
        bracket = make(p).isf([0.5, 0.001])

        def search():
            law = make(p)
            return optimize.brentq(lambda x: law.logsf(x) - np.log(0.05), *bracket)

        return Contest(lambda: make(p).isf(0.05), {"brentq on our logsf": search}, close)


quantile("sphericity", LAWS["sphericity"])
quantile("Roy", ROOTS["Roy"])

#: A law that SciPy has, its SciPy twin and arguments, and the bare functions behind that.
CLASSICAL = {
    "ChiSquare": (lambda: nulls.ChiSquare(7), chi2, (7,), lambda x: special.chdtrc(7, x)),
    "HotellingT2": (
        lambda: nulls.HotellingT2(5, 44),
        f,
        (5, 40, 0, 5.5),
        lambda x: special.fdtrc(5, 40, x / 5.5),
    ),
}


def against_scipy(name, method):
    make, twin, arguments, bare = CLASSICAL[name]

    @benchmark(f"{name}.{method}, by points", [1, 300, 10**5], AT_LEAST_EVEN)
    def contest(count):
        x = np.random.default_rng(0).random(count)
        x = np.squeeze(make().isf(x) if method == "sf" else x)[()]
        return Contest(
            lambda: getattr(make(), method)(x),
            {"scipy.stats": lambda: getattr(twin, method)(x, *arguments)},
            close,
            count,
            {"scipy.special": (lambda: bare(x), count)} if method == "sf" else {},
        )


for name in CLASSICAL:
    against_scipy(name, "sf")
    against_scipy(name, "isf")


@benchmark("Sphericity.sf, by points", [30, 300, 3000, 10**5], AT_LEAST_EVEN)
def many_points(count):
    law = nulls.Sphericity(5, 19)
    x = law.rvs(count, rng=0)
    return Contest(lambda: law.sf(x), {"scipy f.sf": lambda: f.sf(x, 14, 40)}, None, count)


@benchmark("quadratic form, ten times the weights", [10**5], IN_PROPORTION)
def many_weights(count):
    def call(weights):
        return lambda: nulls.QuadraticForm(weights).sf(weights.sum() + 3)

    return against_repeats(call(WEIGHTS[:count]), call(WEIGHTS[: count // 10]))
