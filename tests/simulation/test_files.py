"""Saved runs and checkpoints."""

import io
import os
import threading

import numpy as np
import pytest

import covara
from covara import Simulation, nulls
from covara.simulation import _files
from support import DATA, needs_posix, run_python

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
    "inconsistent": (lambda good: rewritten(good, **{"0/ranges": np.uint64([0, 7])}), "checksum"),
    "newer": (lambda good: rewritten(good, version=3), "version 3, from a newer covara"),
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
            assert repr(str(path)) in str(error)
            refused += 1
    assert refused > len(good) / 37 / 2


def test_another_stream_version_loads_but_does_not_go_on(path):
    run = covara.simulate(**CALL, checkpoint=path)
    Simulation(run._identity._replace(stream_version=0), run._summary).save(path)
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


@needs_posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
@pytest.mark.parametrize("step", ["numpy.savez", "os.fsync", "os.replace"])
def test_a_signal_at_any_step_of_a_write_loses_nothing(path, stop, step):
    code = f"""
        import os, signal, numpy, covara
        from covara.simulation import _checkpoint, _jobs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _checkpoint._LEAST_INTERVAL, _checkpoint._WRITING_SHARE, _jobs._SLICE_SECONDS = 0, 1e99, 0
        def stopping(*arguments, original={step}, calls=[], **options):
            calls.append(1)
            if len(calls) == 4:
                signal.raise_signal(signal.{stop})
            original(*arguments, **options)
        {step} = stopping
        covara.simulate(covara.nulls.{LAW}, 5e6, rng=0, checkpoint={str(path)!r})
    """
    with pytest.raises(AssertionError):
        run_python(code)
    assert 0 < Simulation.load(path).draws < 5e6
    assert covara.simulate(LAW, 5e6, rng=0, checkpoint=path) == covara.simulate(LAW, 5e6, rng=0)
    assert list(path.parent.iterdir()) == [path]


def test_a_checkpoint_in_use_is_refused(path):
    started, released = threading.Event(), threading.Event()

    def statistic(x):
        started.set()
        released.wait()
        return x

    call = CALL | {"statistic": statistic, "checkpoint": path}
    first = threading.Thread(target=covara.simulate, kwargs=call)
    first.start()
    started.wait()
    try:
        with pytest.raises(ValueError, match="in use by a call that is still running"):
            covara.simulate(**CALL, checkpoint=path)
        with pytest.raises(ValueError, match="in use"):
            covara.simulate(**CALL).save(path)
        with pytest.raises(AssertionError, match="in use"):
            run_python(
                f"import covara; covara.simulate(covara.nulls.{LAW}, 9, checkpoint={str(path)!r})"
            )
    finally:
        released.set()
        first.join()
    assert Simulation.load(path).draws == 5000


@pytest.mark.parametrize("failures", [1, 3, 100])
def test_a_file_that_is_held_for_a_moment_is_tried_again(path, monkeypatch, failures):
    errors, replace = [PermissionError("held")] * failures, os.replace

    def held(*paths):
        if errors:
            raise errors.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(_files.time, "sleep", lambda seconds: None)
    if failures < 100:
        assert covara.simulate(**CALL, checkpoint=path) == Simulation.load(path)
    else:
        with pytest.raises(PermissionError, match="held"):
            covara.simulate(**CALL, checkpoint=path)


def test_a_file_with_any_array_reversed_is_refused(path):
    covara.simulate(**CALL, statistic=np.log).save(path)
    good = path.read_bytes()
    for name, array in np.load(io.BytesIO(good)).items():
        if array.ndim and not np.array_equal(array, array[::-1]):
            path.write_bytes(rewritten(good, **{name: array[::-1]}))
            with pytest.raises(ValueError, match="damaged"):
                Simulation.load(path)


@pytest.mark.parametrize("name", ["point_counts", "values", "edges", "sums", "request", "ranges"])
@pytest.mark.parametrize("file", ["simulation-v1.npz", "shard-0.2.0.npz"])
def test_a_version_1_file_with_an_array_reversed_is_refused(path, file, name):
    good = (DATA / file).read_bytes()
    path.write_bytes(rewritten(good, **{name: np.load(io.BytesIO(good))[name][::-1]}))
    with pytest.raises(ValueError, match="damaged"):
        Simulation.load(path)


@needs_posix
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


@needs_posix
def test_a_replaced_file_keeps_its_permissions(path):
    run = covara.simulate(**CALL, checkpoint=path)
    path.chmod(0o600)
    run.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@needs_posix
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
