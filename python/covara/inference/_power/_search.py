"""The search for the least sample size that has a given power."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from ._estimation import Estimator
from ._plan import Estimate, PlannedTest, Sizes

# The most rows in all, and where rows must be drawn, the most numbers in one study.
_MOST_ROWS, _MOST_DRAWN_NUMBERS = 10**9, 10**6
# A size is judged from the first of these standard errors that is small beside its miss.
_COARSE, _CLEAR = (0.02, 0.005, 0.0015, 0.0008), 4
# The most by which one step multiplies the size.
_GROWTH = 16
# Simulation cannot tell apart sizes that differ by this share.
_RESOLUTION = 1e-3


class Search:
    """Sizes are told by the least sample's, from which `sizes_of` gives them all."""

    def __init__(self, plan: PlannedTest, target: float, sizes_of: Callable[[int], Sizes]) -> None:
        self.plan, self.target, self.sizes_of = plan, target, sizes_of
        self.estimators: dict[int, Estimator] = {}
        self.found: dict[int, Estimate] = {}

    def run(self) -> tuple[Sizes, Estimate]:
        # Every test can be run at the first size, so its errors are about the arguments.
        p = self.plan.populations[0].shape(20)[-1]
        n, low, high = max(p + 3, 20), 0, None
        if self.plan.is_gaussian and self.plan.screens_rows:
            # Moments find a size nearby, or that there is none, far sooner than rows.
            quick = Search(self.plan.assuming_gaussian(_COARSE[1]), self.target, self.sizes_of)
            n = max(p + 3, min(quick.run()[0]))
        for step in range(200):
            if self._reaches(n, may_be_too_few=high is not None):
                high = n
            else:
                low = n
            if high is None:
                n = self._larger(n, p)
                continue
            simulated = self.found[high].method != "exact"
            if high - low <= max(1, simulated * _RESOLUTION * high):
                break
            # Halving now and then bounds the steps, whatever the curve's shape.
            guess = self._guess(low, high) if step % 5 != 4 else None
            n = min(max(guess or (low + high) // 2, low + 1), high - 1)
        assert high is not None
        estimate = self.estimators[high].estimate()
        return self.sizes_of(high), estimate

    def _reaches(self, n: int, may_be_too_few: bool) -> bool:
        try:
            estimator = self.estimators[n] = Estimator(self.plan, self.sizes_of(n))
            for coarse in (*(e for e in _COARSE if e > (self.plan.precision or 0)), None):
                estimate = estimator.estimate(coarse)
                if np.ndim(estimate.value):
                    raise TypeError(
                        f"a sample size is for one power, but {self.plan.name} has powers of shape "
                        f"{np.shape(estimate.value)} here; pass laws that are not stacks, and for "
                        "correlations choose one pair with columns="
                    )
                if abs(estimate.value - self.target) >= _CLEAR * estimate.standard_error:
                    break
        except ValueError:
            # The same call worked with more rows.
            if may_be_too_few:
                return False
            raise
        self.found[n] = estimate
        return bool(estimate.value >= self.target)

    def _larger(self, n: int, p: int) -> int:
        """The next size to try, when none so far is enough."""
        draws_rows = self.estimators[n].draws_rows
        most = _MOST_DRAWN_NUMBERS // p if draws_rows else _MOST_ROWS
        limit = int(most * 1000 / sum(self.sizes_of(1000)))
        if n >= limit:
            raise ValueError(
                f"a power of {self.target:g} cannot be reached: {self.plan.name} has only "
                f"{self.found[n].value:.3g} with {sum(self.sizes_of(n)):,} rows in all, the most "
                f"that are tried; check that the laws depart from the null hypothesis in the "
                "direction tested"
            )
        guess = self._guess(0, n) or _GROWTH * n
        return min(max(math.ceil(1.05 * guess), n + n // 8), _GROWTH * n, limit)

    def _guess(self, low: int, high: int) -> int | None:
        """Where the power meets the target, if its normal quantile is a straight line in √n."""
        powers = [self.found[n].value if n in self.found else self.plan.alpha for n in (low, high)]
        first, second, wanted = (
            NormalDist().inv_cdf(min(max(float(power), 1e-12), 1 - 1e-6))
            for power in (*powers, self.target)
        )
        if second <= first:
            return None
        share = (wanted - first) / (second - first)
        return math.ceil((math.sqrt(low) + share * (math.sqrt(high) - math.sqrt(low))) ** 2)
