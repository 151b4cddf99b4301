"""Far tails by subset simulation."""

from __future__ import annotations

import math
from typing import NoReturn

import numpy as np

from .. import _core
from .._errors import ConvergenceError
from .._inputs._arguments import integer, probability
from .._inputs._random import Rng, resolve_seed, spawn_seeds
from ._jobs import Statistic
from ._routes import RouteSearch
from ._scores import ScoredStatistic
from ._sources import Sources, as_tuple, check_source
from ._tail_result import LARGEST_PROBABILITY, SimulatedTail, error_multiple

_RUNS = _core.tail.RUNS
_LEAST_PROBABILITY = 1e-100
#: The share of the chains that each level keeps, and the sweeps that follow it.
_KEPT, _SWEEPS = 0.5, 3
#: The last chains show the tail down to this share of their level's.
_KEPT_AT_END = 0.1
#: The share of the evaluations that goes to the checks.
_FOR_CHECKS = 0.05
_LEAST_CHAINS, _MOST_CHAINS, _MOST_SCORES = 16 * _RUNS, 1 << 20, 1 << 25
#: With a larger relative standard error, three or four runs hold nearly all of the estimate.
_LARGEST_ERROR = 0.45


def simulate_tail(
    source: Sources,
    down_to: float,
    *,
    statistic: Statistic | None = None,
    evaluations: int | float = 10**6,
    rng: Rng = None,
) -> SimulatedTail:
    """Estimate the upper tail of a statistic, far beyond what plain draws reach.

    Subset simulation (Au and Beck, 2001) writes a small probability as a product of large ones,
    P(T > x₁) P(T > x₂ | T > x₁) ..., and estimates each from Markov chains that stay above the
    level before. The result is the same, bit for bit, for any number of threads.

    Parameters
    ----------
    source : law, or a tuple of independent laws
        A `Wishart`, `InverseWishart`, `Gaussian` or `StudentT`, or its ``samples(n)`` or
        ``moments(n)``.
    down_to : float
        The least probability to reach, from 1e-100 to 0.9.
    statistic : callable, optional
        Maps a batch of draws, one argument per source, to one number per draw. Each number must
        depend on its own draw only. Negate it for a lower tail.
    evaluations : int
        The most draws that the statistic is given, checks included. The error falls as the root
        of this, and grows in proportion to log(1 / `down_to`).
    rng : int, SeedSequence or Generator, optional
        The seed. By default a fresh one.

    Returns
    -------
    SimulatedTail
        With `sf`, `isf`, `sf_interval` and `isf_interval`.

    Raises
    ------
    ConvergenceError
        If independent runs disagree, or a search from far out finds a second route to the tail,
        which the chains missed. That search can itself miss one, and the estimate is then too low.
    ValueError
        If the statistic is NaN, or stops rising before `down_to` is reached.

    See Also
    --------
    simulate : Plain Monte Carlo, for any source.
    covara.nulls : Exact tails of the classical statistics.

    Examples
    --------
    >>> import covara
    >>> law = covara.Wishart(19, np.eye(3))
    >>> tail = simulate_tail(law, 1e-12, statistic=lambda w: np.einsum("nii->n", w), rng=0)
    >>> print(f"{tail.isf(1e-12):.0f} {covara.nulls.ChiSquare(57).isf(1e-12):.0f}")
    167 167
    """
    check_source(source)
    down_to = probability(down_to, "down_to")
    if not _LEAST_PROBABILITY <= down_to <= LARGEST_PROBABILITY:
        raise ValueError(
            f"down_to must be from {_LEAST_PROBABILITY} to {LARGEST_PROBABILITY}, not {down_to}"
        )
    evaluations = integer(evaluations, "evaluations", minimum=1, maximum=2**53)
    sources, seed = as_tuple(source), resolve_seed(rng)
    scored = ScoredStatistic(sources, statistic)
    ascent = _Ascent(scored, down_to, evaluations, seed)
    ascent.climb()
    ascent.require_no_other_route(spawn_seeds(seed, 1)[0])
    names = ", ".join(type(one).__name__ for one in sources)
    subject = names if statistic is None else f"a statistic of {names}"
    knots, tails, errors = map(np.concatenate, zip(*ascent.stages, strict=True))
    return SimulatedTail()._set(
        down_to=down_to,
        limit=float(knots[-1]),
        evaluations=scored.evaluations,
        seed=seed,
        _subject=subject,
        _knots=knots,
        _tails=np.minimum.accumulate(tails),
        _errors=np.sqrt(errors**2 + (2 / ascent.sample) ** 2),
    )


class _Ascent:
    """The chains of all the runs, and the tail that they have passed."""

    def __init__(
        self, statistic: ScoredStatistic, down_to: float, evaluations: int, seed: int
    ) -> None:
        self.statistic, self.down_to = statistic, down_to
        sweeps = 1 + _SWEEPS * self._stages_from(1.0)
        least = math.ceil(sweeps * _LEAST_CHAINS / (1 - _FOR_CHECKS))
        if evaluations < least:
            raise ValueError(
                f"evaluations must be at least {least:,} to reach down_to = {down_to:g}, "
                f"not {evaluations:,}"
            )
        self.for_checks = int(_FOR_CHECKS * evaluations)
        for_chains = evaluations - self.for_checks
        count = min(for_chains // sweeps, _MOST_CHAINS, _MOST_SCORES // statistic.dimension)
        self.count = max(count - count % _RUNS, _LEAST_CHAINS)
        self.sweeps_left = for_chains // self.count
        #: With knots from so many chains, a step is small beside the Monte Carlo error.
        self.sample = 4 * math.isqrt(self.count)
        self.chains = _core.tail.Chains(statistic.chart, self.count, seed)
        self.batch_sizes = [len(rows) for rows in statistic.batches(self.count)]
        #: The level, the probability above it, and the relative standard error of that.
        self.level, self.tail, self.error = -math.inf, 1.0, 0.0
        #: The same three at the knots of each stage.
        self.stages = [[np.array([value]) for value in (self.level, self.tail, self.error)]]

    def _stages_from(self, tail: float) -> int:
        return max(math.ceil(math.log(self.down_to / tail, _KEPT)), 0)

    def climb(self) -> None:
        """Raise the level until its tail is at most `down_to`."""
        self._sweep(1)
        self._require_own_draws_only()
        while self.tail > self.down_to:
            before = self.tail
            self._raise_level()
            # Ties can make a stage worth several, and its chains then need as many more moves.
            passed = max(math.log(self.tail / before, _KEPT), 0.5)
            share = passed / (passed + self._stages_from(self.tail))
            self._sweep(max(round(share * self.sweeps_left), 1))
        self.stages.append(self.chains.survey(_KEPT_AT_END, 4 * self.sample)[0])

    def _raise_level(self) -> None:
        stage, ceiling = self.chains.survey(_KEPT, self.sample)
        if ceiling is not None:
            self._refuse_ceiling(ceiling)
        self.stages.append(stage)
        self.level, self.tail, self.error = (float(column[-1]) for column in stage)
        self.chains.raise_level(self.level)
        if self.error > _LARGEST_ERROR or not self.sweeps_left:
            weights = self.chains.weights()
            raise ConvergenceError(
                f"the {_RUNS} independent runs disagree on the probability above {self.level:.6g}: "
                f"they give from {min(weights):.1e} to {max(weights):.1e}. Pass more evaluations "
                "or a larger down_to; if the statistic is the greatest of several, simulate each"
            )

    def _sweep(self, sweeps: int) -> None:
        self.sweeps_left -= sweeps
        for _ in range(sweeps):
            for size in self.batch_sizes:
                try:
                    values = self.statistic.of_draws(self.chains.propose(size))
                except Exception as error:
                    error.add_note(f"The statistic was given {self._place()}.")
                    raise
                if not self.chains.accept(values):
                    raise ValueError(
                        f"the statistic was NaN on {self._place()}. Make it return inf where it "
                        "is too large to compute, or -inf for a draw that must not count"
                    )

    def _place(self) -> str:
        if len(self.stages) == 1:
            return "ordinary draws"
        return f"draws near its value {self.level:.6g}, whose tail is about {self.tail:.1e}"

    def _require_own_draws_only(self) -> None:
        """Refuse a statistic such as ``x - x.mean()``, which would change with the chains."""
        points = self.chains.points(0, 16)
        whole = self.statistic.at(points).copy()
        halves = np.concatenate([self.statistic.at(half).copy() for half in np.split(points, 2)])
        self.for_checks -= 2 * len(points)
        finite = np.isfinite(whole) & np.isfinite(halves)
        whole, halves = whole[finite] / 2, halves[finite] / 2  # Their sum must not overflow.
        if (np.abs(whole - halves) > 1e-3 * (np.abs(whole) + np.abs(halves))).sum() > 4:
            raise ValueError(
                "the statistic gave other values for the same draws in another batch; each value "
                "must depend on its own draw only, so draw any noise from a further source"
            )

    def _refuse_ceiling(self, level: float) -> NoReturn:
        if level == math.inf:
            cause = "it overflows, or a matrix is singular to working precision"
        else:
            cause = "it is bounded or flat there, or rounding has made it so"
        raise ValueError(
            f"the statistic stops rising at {level:.17g}, with a probability of about "
            f"{self.tail:.1e} at or near that value and too few draws above it: {cause}. "
            f"To reach {self.down_to:g}, use a form of it that keeps rising; or pass a larger "
            "down_to"
        )

    def require_no_other_route(self, seed: int) -> None:
        """Refuse if a search from far out finds probability that the interval does not allow."""
        # The starting points were plain draws, and have met every route that is this common.
        if self.tail * self.count > 100:
            return
        weights = np.array(self.chains.weights())
        search = RouteSearch(self.statistic, self.level, weights, self.for_checks, seed)
        missed = search.missed(self.chains, self.count)
        half_width = error_multiple(0.95) * self.error
        if missed > self.tail * max(1.5 * half_width, 0.1):
            raise ConvergenceError(
                "the statistic has a second route to its tail, which the chains missed: they put "
                f"the probability above {self.level:.6g} at {self.tail:.1e}, but draws started "
                f"far out disagree, and find at least {missed:.1e} more. If the statistic is the "
                "greatest of several, simulate each and add their tails; or pass a larger down_to"
            )
