"""The ``covara`` command."""

from __future__ import annotations

import argparse
import inspect
import io
import json
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from decimal import Decimal, InvalidOperation
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .. import __version__, _core, get_threads, nulls, threads
from .._inputs._arguments import integer, probability, real_number
from .._inputs._extras import import_extra
from ..graphical import Graph
from ..simulation import Simulation, Simulations, _files, simulate
from ..simulation._result import require_interval
from ._benchmarks import bench
from ._report import LEVEL, law_named, report, table

_Value = TypeVar("_Value")
_LAWS = {
    re.sub(r"(?<=.)(?=[A-Z])", "-", name).lower(): law
    for name in nulls.__all__
    if issubclass(law := getattr(nulls, name), nulls.ScalarLaw) and law is not nulls.ScalarLaw
}


class Outcome(NamedTuple):
    result: Simulation | Simulations
    #: The law that gives exact values to set beside the result's.
    law: nulls.ScalarLaw | None
    speed: dict[str, object]


def _whole(text: str) -> int:
    """An integer, which may be written as 1e8."""
    try:
        number = Decimal(text)
        if number.is_finite() and number.adjusted() < 100 and number == int(number):
            return int(number)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def _real(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def _listing(convert: Callable[[str], object], name: str) -> dict[str, Any]:
    """An option that takes several values, apart or joined by commas."""

    def split(text: str) -> list[object]:
        return [convert(part) for part in text.split(",") if part]

    return {"type": split, "nargs": "+", "action": "extend", "metavar": name}


def _flat(groups: list[list[_Value]] | None) -> list[_Value]:
    return [value for group in groups or [] for value in group]


_PARAMETERS: dict[str, dict[str, Any]] = {
    "p": {"type": _whole, "help": "number of variables"},
    "n": {"type": _whole, "help": "number of rows"},
    "df": {"type": _whole, "help": "degrees of freedom"},
    "df_error": {"type": _whole, "help": "error degrees of freedom"},
    "df_hyp": {"type": _whole, "help": "hypothesis degrees of freedom"},
    "dfs": {**_listing(_whole, "DF"), "help": "each group's degrees of freedom"},
    "sizes": {**_listing(_whole, "SIZE"), "help": "each block's number of variables"},
    "weights": {**_listing(_real, "WEIGHT"), "help": "the weight of each squared normal"},
    "graph": {**_listing(str, "CLIQUE"), "help": "cliques or edges, such as: a,b,c c,d e"},
    "against": {**_listing(str, "CLIQUE"), "help": "a larger graph, in place of the complete one"},
}


def _add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--alpha", **_listing(_real, "A"), help="levels of the critical values (default 0.05 0.01)")
    add("--observed", type=_real, metavar="T", help="a statistic to give the p-value of")
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--save", type=_files.as_path, metavar="FILE", help="write the result to this .npz file")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "covara", description="Null laws of multivariate tests, and benchmarks against NumPy."
    )
    parser.add_argument("--version", action="version", version=f"covara {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    null = commands.add_parser("null", help="simulate a null law and print its critical values")
    laws = null.add_subparsers(required=True, metavar="LAW")
    for name, law in _LAWS.items():
        summary = (law.__doc__ or "").partition("\n")[0]
        one = laws.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        one.set_defaults(run=partial(_summarize, _null), law=law)
        add = one.add_argument
        for key, parameter in inspect.signature(law).parameters.items():
            required = parameter.default is parameter.empty
            add("--" + key.replace("_", "-"), required=required, **_PARAMETERS[key])
        add("--draws", type=_whole, default=10**8, help="how many to make (default 1e8)")
        add("--seed", type=_whole, default=0, help="default 0")
        add("--start", type=_whole, default=0, help="number of the first draw, for a shard")
        _add_report_options(one)
        add("--checkpoint", type=_files.as_path, metavar="FILE", help="keep progress, and resume")
        add("--scheduler", metavar="ADDRESS", help="run on the Dask scheduler there")
        add("--threads", type=_whole, metavar="N", help="the most to use on this machine")

    merge = commands.add_parser("merge", help="join saved shards of one run")
    merge.set_defaults(run=partial(_summarize, _merge))
    merge.add_argument("files", nargs="+", type=_files.as_path, metavar="FILE")
    _add_report_options(merge)

    summary = "time covara beside NumPy and SciPy on this machine"
    timing = commands.add_parser("bench", help=summary, description=summary, allow_abbrev=False)
    timing.set_defaults(run=_bench)
    # argparse would show the filter last, where --sizes takes it for a size.
    timing.usage = "%(prog)s [FILTER] [--sizes P ...] [--threads N] [--seconds S] [--json]"
    add = timing.add_argument
    add(
        "filter",
        nargs="?",
        default="",
        metavar="FILTER",
        help="rows to time, such as wishart or 'schur|eigh'",
    )
    add("--sizes", **_listing(_whole, "P"), help="numbers of variables, in place of each row's own")
    add("--threads", type=_whole, default=1, metavar="N", help="for each side (default 1)")
    add("--seconds", type=_real, default=0.2, metavar="S", help="to time each row (default 0.2)")
    add("--json", action="store_true", help="print JSON in place of the table")
    return parser


def _make_law(options: argparse.Namespace) -> nulls.ScalarLaw:
    parameters = {}
    for name in inspect.signature(options.law).parameters:
        value = getattr(options, name)
        if isinstance(value, list):
            value = Graph.from_cliques(value) if name in ("graph", "against") else _flat(value)
        parameters[name] = value
    law: nulls.ScalarLaw = options.law(**parameters)
    return law


def _draws_in(checkpoint: Path | None) -> int:
    record = _files.read_if_any(checkpoint) if checkpoint else None
    return record.entries[0].summary.draws() if record else 0


def _null(options: argparse.Namespace) -> Outcome:
    law, resumed = _make_law(options), _draws_in(options.checkpoint)
    seed = integer(options.seed, "--seed", maximum=10**100)
    # A level that the draws cannot resolve is refused before they are made.
    for alpha in options.alpha:
        require_interval(alpha, integer(options.draws, "--draws", minimum=1, maximum=2**53), LEVEL)
    count = get_threads() if options.threads is None else options.threads
    with ExitStack() as stack:
        stack.enter_context(threads(integer(count, "--threads", minimum=1)))
        client = None
        if options.scheduler:
            connect = import_extra("distributed", extra="dask").Client
            client = stack.enter_context(connect(options.scheduler, set_as_default=False))
        began = time.perf_counter()
        result = simulate(
            law,
            options.draws,
            rng=seed,
            at=[] if options.observed is None else [options.observed],
            start=options.start,
            executor=client,
            checkpoint=options.checkpoint,
        )
        seconds = time.perf_counter() - began
    speed: dict[str, object] = {
        "resumed_draws": resumed,
        "seconds": seconds,
        "draws_per_second": (result.draws - resumed) / seconds,
    }
    if client is None:
        speed |= {"threads": count, "instruction_set": _core.runtime.instruction_set()}
    return Outcome(result, law, speed)


def _load(path: Path) -> Simulation | Simulations:
    return (Simulations if _files.read(path).kind == "Simulations" else Simulation).load(path)


def _merge(options: argparse.Namespace) -> Outcome:
    result: Any = _load(options.files[0])
    for path in options.files[1:]:
        shard: Any = _load(path)
        try:
            if type(shard) is not type(result):
                raise ValueError("one file has a single statistic and another has several")
            result += shard
        except ValueError as error:
            raise ValueError(f"cannot add {str(path)!r}: {error}") from None
    is_single = isinstance(result, Simulation)
    return Outcome(result, law_named(result._identity.subject) if is_single else None, {})


def _summarize(run: Callable[[argparse.Namespace], Outcome], options: argparse.Namespace) -> int:
    """Check the options of the report, get the result from `run`, and print it."""
    alphas = _flat(options.alpha) or [0.05, 0.01]
    options.alpha = [probability(alpha, "--alpha") for alpha in alphas]
    if options.observed is not None:
        real_number(options.observed, "--observed")
    if options.save:
        _files.check_replaceable(options.save)
    result, law, speed = run(options)
    if options.save:
        result.save(options.save)
    facts = report(result, law, options.alpha, options.observed) | speed
    print(json.dumps(facts, indent=1) if options.json else table(facts))
    return 0


def _bench(options: argparse.Namespace) -> int:
    sizes = _flat(options.sizes)
    return bench(options.filter, sizes, options.seconds, options.threads, options.json)


def _lowered(arguments: Sequence[str]) -> list[str]:
    """The command, the law and the options' names in lower case. Values keep theirs."""
    words = [re.sub(r"^--[\w-]+", lambda name: name[0].lower(), word) for word in arguments]
    commands = 2 if words and words[0].lower() == "null" else 1
    return [word.lower() for word in words[:commands]] + words[commands:]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    # The help has Greek letters, and file names can have any. A pipe on Windows has few.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(_lowered(sys.argv[1:] if arguments is None else arguments))
    try:
        status: int = options.run(options)
        print(end="", flush=True)
    except BrokenPipeError:
        # The reader has left, as `head` does. Python's own last flush must not fail too.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"covara: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        advice = "; run it again to resume" if getattr(options, "checkpoint", None) else ""
        print("covara: interrupted" + advice, file=sys.stderr)
        return 130
    return status
