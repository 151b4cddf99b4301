"""The covara command."""

import io
import subprocess
import sys

import pytest

import covara
from covara import nulls
from covara._cli._main import _LAWS, main

SPHERICITY = "null sphericity --p 10 --df 19"
MANOVA = "--p 3 --df-error 20 --df-hyp 4"
PARAMETERS = {
    "wilks": MANOVA,
    "pillai": MANOVA,
    "hotelling-lawley": MANOVA,
    "roy": MANOVA,
    "hotelling-t2": "--p 3 --df 9",
    "chi-square": "--df 1e1",
    "sphericity": "--p 3 --df 9",
    "known-covariance": "--p 3 --df 9",
    "box-m": "--p 3 --dfs 9 12,20",
    "independence": "--sizes 2 3 --df 9",
    "graph-deviance": "--graph a,b,c c,d e --n 20",
    "largest-eigenvalue": "--p 9 --df 3",
    "quadratic-form": "--weights 0.5 2",
}


@pytest.mark.parametrize("law", _LAWS)
def test_every_law_prints_critical_values_beside_the_exact_ones(command, law):
    facts = command(f"null {law} {PARAMETERS[law]} --draws 2e5 --json")
    assert [row["alpha"] for row in facts["critical_values"]] == [0.05, 0.01]
    for row in facts["critical_values"]:
        low, high = row["interval"]
        assert low < row["value"] < high
        assert abs(row["exact"] - row["value"]) < high - low


def test_a_trace_past_its_exact_law_has_a_bound_or_no_exact_value(command):
    line = "null hotelling-lawley --p 50 --df-error 550 --df-hyp 150 --draws 1000 --observed 60"
    observed = command(line + " --json")["observed"]
    assert observed["exact"] is None and observed["log_bound"] < -70
    assert "< 1e-" in command(line)
    facts = command("null pillai --p 51 --df-error 60 --df-hyp 51 --draws 1000 --json")
    assert facts["critical_values"][0]["exact"] is None


def test_the_numbers_are_those_of_simulate(command):
    line = f"{SPHERICITY} --draws 1e5 --seed 5 --alpha 0.1 --observed 4.2 --threads 3"
    law = nulls.Sphericity(10, 19)
    run, facts = covara.simulate(law, 10**5, rng=5, at=4.2), command(line + " --json")
    assert facts["critical_values"][0]["value"] == run.isf(0.1)
    assert (facts["observed"]["pvalue"], facts["observed"]["exact"]) == (
        run.pvalue(4.2),
        law.sf(4.2),
    )
    text = command(line)
    for part in [repr(law), f"{run.isf(0.1):.6f}", f"{law.sf(4.2):.7f}", "per second", "3 threads"]:
        assert part in text


def test_ties_count_towards_the_pvalue_and_its_interval(command):
    observed = command("null sphericity --p 1 --df 4 --draws 1e4 --observed 0 --json")["observed"]
    assert 0.999 < observed["interval"][0] < observed["pvalue"] == observed["interval"][1] == 1


def test_shards_merge_to_the_whole(command):
    for index in range(3):
        command(f"{SPHERICITY} --draws 1e5 --start {index}e5 --observed 4 --save {index}.npz")
    merged = command("merge 2.npz 0.npz 1.npz --observed 4 --save all.npz --json")
    whole = command(f"{SPHERICITY} --draws 3e5 --observed 4 --save whole.npz --json")
    assert merged.items() <= whole.items()
    assert covara.Simulation.load("all.npz") == covara.Simulation.load("whole.npz")
    assert "0 to 99,999 and 200,000 to 299,999" in command("merge 0.npz 2.npz")
    assert "cannot add 'all.npz': the runs overlap" in command("merge 0.npz all.npz", 2)


def test_a_custom_statistic_is_merged_without_exact_values(command):
    covara.simulate(nulls.ChiSquare(2), 10**4, statistic=lambda x: -x, rng=0).save("own.npz")
    assert "exact" not in command("merge own.npz")


def test_a_finished_checkpoint_is_not_drawn_again(command):
    first, again = (command(f"{SPHERICITY} --draws 1e5 --checkpoint run --json") for _ in range(2))
    assert first["critical_values"] == again["critical_values"]
    assert (again["resumed_draws"], again["draws_per_second"]) == (10**5, 0)
    assert "different call" in command(f"{SPHERICITY} --draws 2e5 --checkpoint run", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("null mauchly", "sphericity"),
        ("null sphericity --p 10", "--df"),
        ("null sphericity --p 10 --df 5", "df must be at least"),
        (f"{SPHERICITY} --draws 1.5", "not a whole number"),
        (f"{SPHERICITY} --draws 1e999999", "not a whole number"),
        (f"{SPHERICITY} --draws 100 --alpha 0.001", "beyond what 100 draws resolve"),
        (f"{SPHERICITY} --draws 1e15 --alpha 2e-15", "simulate more than 1.84e+15"),
        (f"{SPHERICITY} --draws 1e15 --alpha 5", "--alpha must be between 0 and 1"),
        (f"{SPHERICITY} --draws 1e15 --observed nan", "--observed must be finite"),
        (f"{SPHERICITY} --draws 1e15 --save missing/run.npz", "folder does not exist"),
        (f"{SPHERICITY} --seed -1", "--seed must be at least 0"),
        ("merge missing.npz", "No such file"),
    ],
)
def test_a_mistake_is_explained_at_once(command, line, message):
    assert message in command(line, 2)


def test_a_missing_extra_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "covara[dask]" in command(f"{SPHERICITY} --scheduler 127.0.0.1:0", 2)


def test_it_runs_as_a_module():
    line = [sys.executable, "-m", "covara", *SPHERICITY.split(), "--draws", "1e4"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("Sphericity(p=10, df=19): 10,000 draws, seed 0")
    assert not done.stderr


def test_an_exact_pvalue_that_underflows_is_not_printed_as_zero(command):
    assert "7.312524e-1074" in command(f"{SPHERICITY} --draws 1e4 --observed 500")


def test_a_graph_against_a_larger_one(command):
    line = "null graph-deviance --graph a,b c d --against d b,c a,b --n 9 --draws 1e4 --json"
    expected = 9 * nulls.Independence([1, 1], 8).isf(0.05)
    assert command(line)["critical_values"][0]["exact"] == pytest.approx(expected)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("line", ["null", *(f"null {law}" for law in _LAWS), "merge", "bench"])
def test_the_help_prints_in_any_encoding(monkeypatch, line, encoding):
    screen = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", screen)
    with pytest.raises(SystemExit, match="0"):
        main([*line.split(), "--help"])
    assert b"usage: covara" in screen.buffer.getvalue()
