"""What the command prints about a simulation."""

from __future__ import annotations

import ast
import math
from typing import Any, TypeAlias

import numpy as np

from .. import nulls
from .._pvalue_text import bound_text, pvalue_text
from ..nulls._manova import TraceLaw, is_bounded
from ..simulation import Simulation, Simulations

LEVEL = 0.95
#: A JSON object.
Facts: TypeAlias = dict[str, Any]


def law_named(text: str) -> nulls.ScalarLaw | None:
    """The law that prints as `text`, if the text gives all its parameters."""
    try:
        match ast.parse(text, mode="eval").body:
            case ast.Call(func=ast.Name(name), keywords=keywords) if name in nulls.__all__:
                parameters = {str(word.arg): ast.literal_eval(word.value) for word in keywords}
                law = getattr(nulls, name)(**parameters)
                return law if isinstance(law, nulls.ScalarLaw) else None
    except (SyntaxError, ValueError, TypeError):
        pass
    return None


def _exact(law: nulls.ScalarLaw | None, function: str, value: float) -> float | None:
    try:
        number = float(getattr(law, function)(value)) if law else math.nan
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def report(
    result: Simulation | Simulations,
    law: nulls.ScalarLaw | None,
    alphas: list[float],
    observed: float | None,
) -> Facts:
    """The facts, as JSON would hold them."""
    if isinstance(result, Simulations):
        each = [{"key": key} | report(run, law, alphas, observed) for key, run in result.items()]
        return {"statistics": each}
    facts: Facts = {
        "law": result._identity.subject,
        "draws": result.draws,
        "omitted": result.omitted,
        "seed": result.seed,
        "ranges": result.ranges,
        "level": LEVEL,
        "critical_values": [
            {
                "alpha": alpha,
                "interval": [float(end) for end in result.isf_interval(alpha, LEVEL)],
                "value": float(result.isf(alpha)),
                "exact": _exact(law, "isf", alpha),
            }
            for alpha in alphas
        ],
    }
    if observed is not None:
        pvalue = float(result.pvalue(observed))
        # Ties count towards a p-value, and so must count towards its interval.
        tied = pvalue * (result.draws + 1) - 1 > result.sf(observed) * result.draws + 0.5
        threshold = math.nextafter(observed, -math.inf) if tied else observed
        facts["observed"] = {
            "statistic": observed,
            "pvalue": pvalue,
            "interval": [float(end) for end in result.sf_interval(threshold, LEVEL)],
            "exact": _exact(law, "sf", observed),
            "log_exact": _exact(law, "logsf", observed),
        }
        if isinstance(law, TraceLaw) and is_bounded(law, observed):
            facts["observed"]["log_bound"] = float(law._logsf_or_bound(np.asarray(observed)))
    return facts


def _columns(rows: list[Facts], titles: dict[str, str]) -> list[str]:
    """The two columns that `titles` names, the interval and any exact values, aligned."""
    given, found = titles
    cells = [[*titles.values(), f"{LEVEL:.0%} Monte Carlo interval", "exact"]]
    for row in rows:
        low, high = row["interval"]
        # Enough digits to tell the ends apart, also far from zero.
        digits = next((d for d in range(7, 17) if f"{low:.{d - 1}g}" != f"{high:.{d - 1}g}"), 7)
        value, low, high, exact = (
            "" if number is None else f"{number:#.{digits}g}"
            for number in (row[found], low, high, row["exact"])
        )
        if row.get("log_exact") is not None and row["exact"] < 1e-300:
            exact = pvalue_text(row["log_exact"], digits)
        if "log_bound" in row:
            exact = bound_text(row["log_bound"])
        cells.append([f"{row[given]:.15g}", value, f"{low} to {high}", exact])
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["", *("   ".join(line) for line in zip(*padded, strict=True))]


def table(facts: Facts) -> str:
    """The facts, for reading."""
    if "statistics" in facts:
        return "\n\n".join(f"{one['key']!r}, {table(one)}" for one in facts["statistics"])
    omitted = f" and {facts['omitted']:,} omitted" * bool(facts["omitted"])
    lines = [f"{facts['law']}: {facts['draws']:,} draws{omitted}, seed {facts['seed']}"]
    if facts["ranges"] != ((0, facts["draws"] + facts["omitted"]),):
        spans = (f"{start:,} to {stop - 1:,}" for start, stop in facts["ranges"])
        lines.append("draws number " + " and ".join(spans))
    lines += _columns(facts["critical_values"], {"alpha": "alpha", "value": "critical value"})
    if "observed" in facts:
        lines += _columns([facts["observed"]], {"statistic": "observed", "pvalue": "p-value"})
    if "seconds" in facts:
        speed = f"{facts['draws_per_second']:,.0f} draws per second for {facts['seconds']:.2f} s"
        if "threads" in facts:
            plural = "s" * (facts["threads"] > 1)
            speed += f" on {facts['threads']} thread{plural} with {facts['instruction_set']}"
        if facts["resumed_draws"]:
            speed += f", after {facts['resumed_draws']:,} from the checkpoint"
        lines += ["", speed]
    return "\n".join(lines)
