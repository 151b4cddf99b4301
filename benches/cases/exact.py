"""One exact p-value, law built anew, against one call of SciPy's F distribution.

The two answer different questions, so ours is checked against the law's sampler.
"""

from scipy.stats import f

from covara import nulls
from harness import Contest, benchmark

LAWS = {
    "wilks": lambda p: nulls.Wilks(p, 2 * p + 5, p + 1),
    "sphericity": lambda p: nulls.Sphericity(p, 2 * p + 5),
    "known covariance": lambda p: nulls.KnownCovariance(p, 2 * p + 5),
    "box m": lambda p: nulls.BoxM(p, [p + 1, p + 9, 3 * p]),
    "independence": lambda p: nulls.Independence([1] * p, 2 * p + 5),
}


def register(name, make):
    @benchmark(f"exact p-value {name}", sizes=[2, 20, 200], targets={20: 1 / 2, 200: 1 / 20})
    def contest(p):
        x = float(make(p).isf(0.05))
        share = (make(p).rvs(20_000, rng=0) > x).mean()

        def agree(ours, _):
            assert abs(ours - share) < 0.008

        return Contest(lambda: make(p).sf(x), {"scipy f.sf": lambda: f.sf(2.3, 4, 40)}, agree)


for name, make in LAWS.items():
    register(name, make)
