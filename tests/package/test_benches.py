"""The runner in benches/. `make check-benches` runs the benchmarks themselves."""

import json
from pathlib import Path

from support import run_python

FOLDER = Path(__file__).parents[2] / "benches"


def run(*arguments, without=()):
    code = f"""
        import sys
        class Hiding:
            def find_spec(self, name, *_):
                if name in {without!r}:
                    raise ModuleNotFoundError(name=name)
        sys.meta_path.insert(0, Hiding())
        sys.path.insert(0, {str(FOLDER)!r})
        sys.argv[1:] = {list(map(str, arguments))!r}
        import run
        # Windows would not wait for a restarted process.
        run.restart_with_environment = lambda *_: None
        run.main()
    """
    return run_python(code, COVARA_NUM_THREADS="1")


def test_a_missing_library_skips_only_its_own_rows(tmp_path):
    pattern, path = "^(precision|test mean|Graph.to_networkx)$", tmp_path / "rows.json"
    without = ("jax", "numba", "statsmodels", "pandas", "networkx", "sklearn", "chompack", "cvxopt")
    printed = run(pattern, "--sizes", 9, "--seconds", 0, "--json", path, without=without)
    assert "test mean, 9: skipped, as statsmodels is not installed" in printed
    assert "Graph.to_networkx, 9: skipped, as networkx is not installed" in printed
    (row,) = json.loads(path.read_text())
    assert (row["name"], list(row["nanoseconds"])) == ("precision", ["covara", "NumPy", "copying"])


def test_the_table_has_a_column_for_each_run_and_no_targets(tmp_path):
    paths = [tmp_path / f"{index}.json" for index in range(3)]
    shared = {"name": "eigh", "size": 3, "peer": "NumPy", "target": 9, "nanoseconds": {}}
    for path, name, ratio in zip(paths, ["AVX-512", "AVX2", "AVX2"], [20, 1, 2.5], strict=True):
        path.write_text(json.dumps([shared | {"run": name, "ratio": ratio}]))
    printed = run("--load", *paths, "--table", tmp_path / "table.md")
    assert "1 of 2 rows miss their targets" in printed
    assert (tmp_path / "table.md").read_text().splitlines()[-3:] == [
        "| Benchmark | Peer | AVX-512 | AVX2 |",
        "|---|---|---|---|",
        "| eigh | NumPy | 3: 20.0 | 3: 2.50 |",
    ]
