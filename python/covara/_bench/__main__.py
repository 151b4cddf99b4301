"""The process that times. Its argument is a request in JSON, and it prints a line per result."""

import json
import sys

from ._suite import run

if __name__ == "__main__":
    try:
        for result in run(**json.loads(sys.argv[1])):
            print(json.dumps(result), flush=True)
    except (ValueError, MemoryError) as error:
        raise SystemExit(str(error) or "out of memory") from None
