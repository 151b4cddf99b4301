"""covara bench. Nothing here depends on how fast either side is."""

import json
import os
import platform
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import covara
from covara._bench import _kernels, _machine, _null_draws, _suite, _timer
from covara._cli import _benchmarks, main
from support import run_python

QUICK = "bench eigh --sizes 70 --seconds 0"


@pytest.fixture
def in_this_process(monkeypatch):
    def results(pattern, sizes, seconds, threads):
        yield from _suite.run(pattern, sizes, seconds)

    monkeypatch.setattr(_benchmarks, "results", results)


@pytest.fixture
def at_startup(tmp_path, monkeypatch):
    """Has the timing process run some code before anything else."""

    def install(code):
        (tmp_path / "hooks").mkdir()
        (tmp_path / "hooks" / "sitecustomize.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / "hooks")

    return install


def test_every_row_agrees_without_any_extra(command, at_startup):
    extras = ["pandas", "sklearn", "matplotlib", "networkx", "formulaic", "dask", "cloudpickle"]
    at_startup(f"import sys; sys.modules.update(dict.fromkeys({extras}))")
    rows = command("bench --sizes 4 --seconds 0 --json")["rows"]
    assert [row["name"] for row in rows] == list(_suite.SUITE)
    for row in rows:
        assert (row["status"], row["size"]) == ("agrees", 4)
        times = row["nanoseconds"]
        own = times.pop("covara")
        assert times[row["peer"]] == min(times.values())
        assert row["ratio"] == times[row["peer"]] / own


@pytest.mark.parametrize(("option", "count"), [("", 1), ("--threads 2", 2)])
def test_both_sides_get_the_threads_whatever_the_environment(command, monkeypatch, option, count):
    for library in "COVARA", "OMP", "OPENBLAS", "MKL":
        monkeypatch.setenv(f"{library}_NUM_THREADS", str(3 - count))
    machine = command(f"{QUICK} {option} --json")["machine"]
    assert machine["threads"] == count
    # A BLAS takes no more threads than there are CPUs.
    expected = min(count, covara._core.runtime.available_cpus())
    assert machine["blas"]
    for library in machine["blas"]:
        assert library["threads"] is None or expected <= library["threads"] <= count


def test_the_table_names_the_machine_and_any_limit(command, monkeypatch, tmp_path):
    monkeypatch.setenv("COVARA_SIMD", "baseline")
    (tmp_path / "numpy.py").write_text("raise ImportError('the working folder was searched')")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    printed = command(QUICK)
    for text in _machine.cpu(), f"NumPy {np.__version__}", "BLAS", "COVARA_SIMD=baseline":
        assert text in printed
    assert "AVX" not in printed.splitlines()[1]
    assert "Eigendecompositions" in printed


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("WISHART", ["Wishart.rvs"]),
        ("^inverse", ["precision", "precision, against LAPACK"]),
        ("schur|eigh", ["schur_complement", "eigh"]),
    ],
)
def test_a_filter_finds_names_and_titles(pattern, names):
    assert list(_suite.matching(pattern)) == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("lasso", "no benchmark matches 'lasso'. They are: Wishart draws; Inverses"),
        ("(", "not a regular expression"),
        ("a{99999999999999999999}", "not a regular expression"),
        ("--sizes 1", "--sizes must be at least 2"),
        ("--sizes 5,1e5", "--sizes must be at most 4000"),
        ("--sizes 2.5", "not a whole number"),
        ("--threads 0", "--threads must be at least 1"),
        ("--seconds nan", "--seconds must be from 0"),
        ("--seconds -1", "--seconds must be from 0"),
    ],
)
def test_a_mistake_is_explained(command, options, message):
    assert message in command(f"bench {options}", 2)


def test_a_size_that_a_row_lacks_is_skipped(command, in_this_process):
    rows = command("bench eigh|roy --sizes 201 --seconds 0 --json")["rows"]
    assert [row["status"] for row in rows] == ["agrees", "skipped"]
    assert "nothing was timed: its 150 rows allow" in command("bench bootstrap --sizes 41", 2)


@pytest.mark.parametrize("factor", [1 + 1e-6, np.nan])
def test_a_disagreement_is_reported_and_fails(in_this_process, monkeypatch, capsys, factor):
    monkeypatch.setattr(covara.linalg, "precision", lambda cov: factor * np.linalg.inv(cov))
    line = ["bench", "LAPACK|eigh", "--sizes", "70", "--seconds", "0"]
    assert main(line) == 1
    printed = capsys.readouterr()
    assert "DISAGREES: the results differ by" in printed.out
    assert "disagree in 1 of 2 rows" in printed.err
    assert main([*line, "--json"]) == 1
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(row["status"], "ratio" in row) for row in rows] == [
        ("agrees", True),
        ("disagrees", False),
    ]


def test_draws_with_one_more_degree_of_freedom_disagree(monkeypatch):
    monkeypatch.setattr(_kernels, "Wishart", lambda df, scale: covara.Wishart(df + 1, scale))
    null = _null_draws.sphericity_draws(5)
    null.ours = lambda: covara.nulls.Sphericity(5, 11).rvs(null.items, rng=0)
    for contest in _kernels.wishart(20), null:
        with pytest.raises(_timer.Disagreement, match="differ in law"):
            _timer.check_agreement(contest)


@pytest.mark.parametrize("p", [1, 2, 5, 40])
def test_the_peers_largest_roots_are_those_of_eigvalsh(monkeypatch, p):
    for law in covara.nulls.Roy(p, 3 * p, p), covara.nulls.LargestEigenvalue(p, 2 * p):
        monkeypatch.setattr(_null_draws, "RNG", np.random.default_rng(p))
        expected = _null_draws.spectrum(law, 500)[:, 0]
        monkeypatch.setattr(_null_draws, "RNG", np.random.default_rng(p))
        np.testing.assert_allclose(_null_draws.largest_root(law, 500), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["precision", "schur_complement", "completion"])
def test_larger_matrices_also_meet_lapack(name):
    contest = getattr(_kernels, name)(301)
    assert any(peer.startswith("potrf") for peer in contest.peers)
    _timer.check_agreement(contest)


def test_times_are_medians_per_item_and_the_peer_is_the_fastest(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(_timer, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def taking(*seconds):
        each = iter(seconds)
        return lambda: setattr(clock, "now", clock.now + next(each))

    # Each side's first call is the check, which is not timed.
    peers = {"slow": taking(1, 9, 9, 9), "fast": taking(1, 6, 5, 70)}
    absent = {"absent": (lambda: __import__("no_such_peer"), 1)}
    result = _timer.measure(_timer.Contest(taking(99, 1, 50, 2), peers, None, 2, absent), 0)
    times = {"covara": 1e9, "slow": 4.5e9, "fast": 3e9}
    assert result == {"peer": "fast", "ratio": 3, "nanoseconds": times}


@pytest.mark.parametrize("p", [2, 15, 16, 20, 67, 1001])
def test_the_completed_graph_has_the_size_asked_for(p):
    graph = _kernels.stack_graph(p)
    assert (graph.p, graph.is_chordal) == (p, True)


def test_a_process_that_dies_is_an_error(command, at_startup):
    at_startup("import os; os._exit(9)")
    assert "ended with status 9" in command(QUICK, 2)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")
def test_ctrl_c_stops_the_timing_process_too():
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from covara._cli import main; raise SystemExit(main())"
    )
    line = [sys.executable, "-c", code, "bench", "eigh", "--seconds", "600"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, **pipes, text=True, start_new_session=True) as process:
        assert process.stdout.readline().startswith("CPU")
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "covara: interrupted\n"
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe in other ways")
@pytest.mark.parametrize("line", [QUICK, "null sphericity --p 3 --df 9 --draws 1e4"])
def test_a_closed_pipe_ends_a_command_quietly(monkeypatch, line):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        arguments = [sys.executable, "-m", "covara", *line.split()]
        ended = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (141, "")


def test_the_other_commands_do_not_load_the_benchmarks():
    loaded = run_python("import sys, covara._cli; print(*sys.modules)").split()
    assert not {"covara._bench._suite", "threadpoolctl", "scipy.stats"} & {*loaded}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has the name in its registry")
@pytest.mark.parametrize(
    ("system", "cpuinfo", "output", "expected"),
    [
        ("Linux", "model\t: 33\nmodel name\t: AMD Ryzen 9 5950X\n", "", "AMD Ryzen 9 5950X"),
        (
            "Linux",
            "CPU part\t: 0xd0c\n",
            "BIOS Model name: virt\nModel name:  Neoverse-N1\n",
            "Neoverse-N1",
        ),
        ("Linux", "CPU part\t: 0x000\n", "Model name:  -\n", "aarch64"),
        ("Darwin", "", "Apple M2\n", "Apple M2"),
    ],
)
def test_the_cpu_is_named(monkeypatch, system, cpuinfo, output, expected):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "processor", lambda: "aarch64")
    monkeypatch.setattr(_machine, "Path", lambda _: SimpleNamespace(read_text=lambda: cpuinfo))
    monkeypatch.setattr(_machine, "_output_of", lambda *_: output)
    assert _machine.cpu() == expected


def test_a_blas_that_cannot_be_asked_is_still_named(monkeypatch):
    monkeypatch.setattr(_machine.threadpoolctl, "threadpool_info", list)
    monkeypatch.setattr(
        np, "show_config", lambda mode: {"Build Dependencies": {"blas": {"name": "accelerate"}}}
    )
    machine = _machine.machine() | {"system": "Darwin arm64", "instruction_set": "baseline"}
    lines = _benchmarks.describe(machine).splitlines()
    assert "NEON" in lines[1]
    assert lines[3] == "BLAS    accelerate"


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [(12.34, "12.3 ns"), (999.7, "1 µs"), (2.5e6, "2.5 ms"), (4e10, "40 s")],
)
def test_durations(nanoseconds, text):
    assert _benchmarks.duration(nanoseconds) == text
