"""Measure simulate_tail's error, coverage and refusals on statistics whose exact laws are known."""

import argparse

import numpy as np

import covara
from cases.simulation.tails import PROBLEMS


def measure(problem, seeds, evaluations):
    """A row of the table."""
    q, ratios, covered = problem.down_to, [], []
    x = problem.isf(q)
    for seed in seeds:
        try:
            tail = covara.simulate_tail(
                problem.source, q, statistic=problem.statistic, evaluations=evaluations, rng=seed
            )
        except covara.ConvergenceError:
            continue
        ratios.append(tail.sf(x) / q)
        (low, high), (least, most) = tail.sf_interval(x), tail.isf_interval(q)
        covered.append([low <= q <= high, least <= x <= most])
    errors = np.array(ratios) - 1
    shares = [np.sqrt(np.mean(errors**2)), errors.mean(), *np.mean(covered, axis=0)]
    return [*(f"{share:.0%}" for share in shares), f"{len(seeds) - len(ratios)} of {len(seeds)}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="part of a statistic's name")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--evaluations", type=float, default=1e6)
    options = parser.parse_args()
    covara.set_threads(1)
    print("| Statistic | rms error | Bias | `sf_interval` | `isf_interval` | Refused |")
    print("|---" * 6 + "|")
    for name, problem in PROBLEMS.items():
        if options.filter in name:
            row = measure(problem, range(options.repeats), options.evaluations)
            print("|", " | ".join([name, *row]), "|", flush=True)


if __name__ == "__main__":
    main()
