"""Saved runs and checkpoints."""

import io
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import covara
from covara import Simulation, nulls
from support import DATA, run_python

LAW = nulls.Sphericity(3, 9)
CALL = {"source": LAW, "draws": 5000, "rng": 0, "at": 1.5}


def rewritten(content, **changes):
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        return archived(**dict(archive) | changes)


def archived(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


@pytest.mark.parametrize("statistic", [None, np.log, np.floor, lambda x: x + np.inf])
def test_a_saved_run_loads_as_it_was(path, statistic):
    a, b = (
        covara.simulate(LAW, 400_000, statistic=statistic, rng=2**100, at=1, start=start)
        for start in [0, 10**6]
    )
    a.save(str(path))
    assert Simulation.load(path) + b == a + b
    (a + b).save(path)
    assert Simulation.load(path) == a + b
    assert list(path.parent.iterdir()) == [path]


def test_a_version_1_file_still_loads():
    run = Simulation.load(DATA / "simulation-v1.npz")
    assert (run.draws, run.seed, run.ranges) == (1500, 7, ((0, 1000), (5000, 5500)))
    expected = (0.6597316187028821, 0.1642260444243286, 0.037333333333333336, 0.8576504190478786)
    assert (run.mean, run.var, run.sf(1.5), run.isf(0.25)) == pytest.approx(expected, rel=1e-12)


SPOILERS = {
    "truncated": (lambda good: good[: len(good) // 2], "truncated"),
    "cut short": (lambda good: good[:-1], "truncated"),
    "flipped bit": (lambda good: good[:9000] + bytes([good[9000] ^ 1]) + good[9001:], "damaged"),
    "text": (lambda good: b"my notes\n", "not a covara simulation"),
    "other arrays": (lambda good: archived(x=np.arange(3)), "not a covara simulation"),
    "pickled": (lambda good: rewritten(good, seed=np.array([{}])), "damaged"),
    "inconsistent": (lambda good: rewritten(good, ranges=np.uint64([0, 7])), "do not match"),
    "newer": (lambda good: rewritten(good, version=2), "version 2, from a newer covara"),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_bad_file_is_named_and_never_overwritten(path, kind):
    spoil, message = SPOILERS[kind]
    run = covara.simulate(**CALL, checkpoint=path)
    path.write_bytes(content := spoil(path.read_bytes()))
    for use in [Simulation.load, run.save, lambda path: covara.simulate(**CALL, checkpoint=path)]:
        with pytest.raises(ValueError, match=message):
            use(path)
    assert path.read_bytes() == content


def test_damage_anywhere_is_harmless_or_refused(path):
    run = covara.simulate(LAW, 20, statistic=np.log, rng=0)
    run.save(path)
    good, refused = path.read_bytes(), 0
    for place in range(0, len(good), 37):
        path.write_bytes(good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :])
        try:
            assert Simulation.load(path) + covara.simulate(
                LAW, 1, statistic=np.log, rng=0, start=20
            )
            assert Simulation.load(path) == run
        except ValueError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > len(good) / 37 / 2


def test_another_stream_version_loads_but_does_not_go_on(path):
    run = covara.simulate(**CALL, checkpoint=path)
    path.write_bytes(rewritten(path.read_bytes(), stream_version=0))
    assert Simulation.load(path).isf(0.1) == run.isf(0.1)
    with pytest.raises(ValueError, match="stream version 0"):
        Simulation.load(path) + covara.simulate(**CALL, start=5000)
    with pytest.raises(ValueError, match="stream version 0"):
        covara.simulate(**CALL, checkpoint=path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"draws": 6000}, "draws=5000"),
        ({"start": 1}, "start=0"),
        ({"rng": 1}, "seeds"),
        ({"at": 2}, "`at`"),
        ({"source": nulls.Sphericity(3, 10)}, "df=10"),
        ({"statistic": np.log}, "a statistic of"),
    ],
)
def test_a_different_call_is_refused(path, change, message):
    covara.simulate(**CALL, checkpoint=path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"different call.*{message}"):
        covara.simulate(**CALL | change, checkpoint=path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_stopped_run_resumes_with_its_own_seed(path, failure):
    seen = []

    def statistic(x):
        seen.append(len(x))
        if len(seen) == 40:
            raise failure
        return np.log(x)

    with pytest.raises(failure):
        covara.simulate(LAW, 400_000, statistic=statistic, checkpoint=path)
    assert Simulation.load(path).draws == sum(seen[:-1])
    run = covara.simulate(LAW, 400_000, statistic=statistic, checkpoint=path)
    assert sum(seen) < 480_000
    assert run == Simulation.load(path)
    assert run == covara.simulate(LAW, 400_000, statistic=np.log, rng=run.seed)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_at_any_moment_loses_nothing(path, stop):
    # The child writes all the time, so that signals also land in the middle of a write.
    code = f"""if True:
        import signal, covara
        from covara.simulation import _checkpoint, _jobs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _checkpoint._LEAST_INTERVAL, _checkpoint._WRITING_SHARE, _jobs._SLICE_SECONDS = 0, 1e9, 0
        print(flush=True)
        covara.simulate(covara.nulls.{LAW}, 5e7, rng=0, checkpoint={str(path)!r})
    """
    for delay in [0.003, 0.011, 0.023, 0.037, 0.052]:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
            child.stdout.readline()
            while child.poll() is None and not path.exists():
                time.sleep(0.001)
            time.sleep(delay)
            child.send_signal(stop)
        assert child.returncode in (-stop, 0)
    assert covara.simulate(LAW, 5e7, rng=0, checkpoint=path) == covara.simulate(LAW, 5e7, rng=0)


def test_a_full_disk_leaves_the_previous_file(path):
    covara.simulate(LAW, 100, rng=0).save(path)
    content, checkpoint = path.read_bytes(), path.with_name("checkpoint")
    printed = run_python(
        f"""
        import resource, covara
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        law = covara.nulls.{LAW}
        for write in [
            lambda: covara.simulate(law, 10**6, rng=0).save({str(path)!r}),
            lambda: covara.simulate(law, 10**6, checkpoint={str(checkpoint)!r}),
        ]:
            try:
                write()
            except OSError as error:
                print(error.strerror)
        """
    )
    assert printed.count("File too large") == 2
    assert path.read_bytes() == content
    assert sorted(path.parent.iterdir()) == [checkpoint, path]
    with pytest.raises(ValueError, match="no draws yet"):
        Simulation.load(checkpoint)
    assert covara.simulate(LAW, 10**6, checkpoint=checkpoint).draws == 10**6


def test_a_checkpoint_stays_where_it_began(path, monkeypatch):
    def statistic(x):
        monkeypatch.chdir(path.parent / "elsewhere")
        return x

    (path.parent / "elsewhere").mkdir()
    monkeypatch.chdir(path.parent)
    assert covara.simulate(**CALL, statistic=statistic, checkpoint="run") == Simulation.load(path)


def test_a_replaced_file_keeps_its_permissions(path):
    run = covara.simulate(**CALL, checkpoint=path)
    path.chmod(0o600)
    run.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_paths_as_users_give_them(path):
    run = covara.simulate(**CALL)
    path.touch()
    link = path.with_name("link.npz")
    link.symlink_to(path)
    run.save(link)
    assert link.is_symlink()
    assert Simulation.load(path) == run
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        covara.simulate(LAW, 1e15, checkpoint=path.parent / "missing" / "run.npz")
    with pytest.raises(IsADirectoryError):
        run.save(path.parent)
