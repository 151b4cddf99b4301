"""Time how long each kind of long call takes to stop after Ctrl-C."""

import argparse
import signal
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))

from long_calls import LONG_CALLS


def delay(call, after):
    """The seconds from a signal that comes `after` so many to the end of the call."""
    began = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, after)
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - began - after
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float("nan")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="part of a call's name")
    parser.add_argument("--after", type=float, nargs="+", default=[0.1, 0.5, 1], help="seconds")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for name, prepare in LONG_CALLS.items():
        if options.filter in name:
            call = prepare()
            print(f"{name:24}", *(f"{delay(call, after):6.3f} s" for after in options.after))


if __name__ == "__main__":
    main()
