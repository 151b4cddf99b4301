"""New pickles name one loader and a version, and nothing of the package's layout."""

import collections
import contextlib
import copy
import copyreg
import gzip
import importlib
import io
import pickle
import pkgutil

import cloudpickle
import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import covara
from covara import _pickles
from public_calls import CALLS, NAMES, arguments
from stored_objects import COV, POINT, ROWS, public_numbers
from support import DATA, run_python

STORED = pickle.loads(gzip.decompress((DATA / "answers-0.2.0.pickle.gz").read_bytes()))


def all_definitions():
    found = collections.defaultdict(list)
    for module in pkgutil.walk_packages(covara.__path__, "covara."):
        if module.name not in ("covara.__main__", "covara._core"):
            for key, value in _pickles.definitions(importlib.import_module(module.name)).items():
                found[key].append(value)
    return found


DEFINITIONS = all_definitions()


class Watchful(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.partition(".")[0] != "covara" or (module, name) == ("covara", "_unpickle")
        return super().find_class(module, name)


@pytest.fixture(autouse=True)
def keys_mean_one_thing(monkeypatch):
    find = _pickles.find

    def find_the_only(key):
        assert len(DEFINITIONS.get(key, ())) < 2, f"rename one of the definitions of {key}"
        return find(key)

    monkeypatch.setattr(_pickles, "find", find_the_only)


@pytest.fixture(autouse=True)
def errors_pickle_in_their_own_way(monkeypatch):
    """Dask, once another test has imported it, takes over the pickling of every exception."""
    for kind in list(copyreg.dispatch_table):
        if issubclass(kind, BaseException):
            monkeypatch.delitem(copyreg.dispatch_table, kind)


def round_trip(subject, protocol=pickle.DEFAULT_PROTOCOL):
    loaded = Watchful(io.BytesIO(pickle.dumps(subject, protocol))).load()
    assert type(loaded) is type(subject)
    return loaded


def is_ours(subject):
    return type(subject).__module__.startswith("covara")


@pytest.mark.parametrize("call", [call for call in CALLS if not call.startswith("plot.")])
def test_every_result_pickles_through_the_loader_before_and_after_use(call):
    result = eval(call, NAMES | arguments(3))
    round_trip(result)
    if not is_ours(result):
        return
    numbers = public_numbers(result)
    for name, value in public_numbers(round_trip(result)).items():
        assert_array_equal(value, numbers[name], err_msg=name)
    for name in dir(result):
        part = None
        with contextlib.suppress(Exception):  # Some properties have no value for some objects.
            part = None if name.startswith("_") else getattr(result, name)
        if is_ours(part):
            round_trip(part)


@pytest.mark.parametrize("call", STORED)
def test_every_released_kind_pickles_through_the_loader_in_every_protocol(call):
    subject = pickle.loads(STORED[call]["used"])
    for protocol in 0, 2, 5:
        assert repr(round_trip(subject, protocol)) == repr(subject)


def test_no_two_classes_of_a_subject_share_a_name():
    shared = [key for key, found in DEFINITIONS.items() if len(found) > 1]
    assert not [key for key in shared if isinstance(DEFINITIONS[key][0], type)]


@pytest.mark.parametrize("version", ["0.999.0", "10.0.0-rc1"])
def test_a_newer_version_is_refused(version, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickles, "VERSION", version)
        stored = pickle.dumps(covara.mean_test(ROWS))
    with pytest.raises(pickle.UnpicklingError, match=f"by covara {version}.*upgrade covara"):
        pickle.loads(stored)


def test_a_later_patch_release_is_accepted(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickles, "VERSION", covara.__version__.rpartition(".")[0] + ".99")
        stored = pickle.dumps(covara.Gaussian(POINT, COV))
    assert_array_equal(pickle.loads(stored).mean, POINT)


def test_an_unknown_class_is_named():
    stored = pickle.dumps(covara.Wishart(5, COV)).replace(b".Wishart", b".Wishbox")
    with pytest.raises(pickle.UnpicklingError, match=r"has no distributions\.Wishbox"):
        pickle.loads(stored)


def through_joblib(subject):
    joblib.dump(subject, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


def through_cloudpickle(subject):
    return pickle.loads(cloudpickle.dumps(subject))


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, through_joblib, through_cloudpickle])
def test_copies_keep_functions_that_have_not_run_yet(clone):
    test = covara.two_sample_mean_test(ROWS[:20], ROWS[20:], method="simulation", draws=99, rng=0)
    assert clone(clone(test)).pvalue == test.pvalue


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, through_cloudpickle])
def test_a_users_subclass_stays_itself(clone):
    class Gaussian(covara.Gaussian):
        def doubled(self):
            return 2 * self.mean

    class Law(covara.nulls.ChiSquare):
        pass

    assert_array_equal(clone(Gaussian(POINT, COV)).doubled(), 2 * POINT)
    assert type(clone(Law(3))) is Law


def test_an_error_keeps_its_details():
    with pytest.raises(covara.NotPositiveDefiniteError) as caught:
        covara.linalg.precision(np.array([COV, -COV]))
    loaded = round_trip(caught.value)
    assert (loaded.index, str(loaded)) == ((1,), str(caught.value))


def test_the_threads_of_a_fresh_interpreter_find_the_classes(tmp_path):
    pickles = [pickle.dumps(pickle.loads(entry["used"])) for entry in STORED.values()]
    (path := tmp_path / "all.pickle").write_bytes(pickle.dumps(pickles))
    printed = run_python(f"""
        import pickle
        from concurrent.futures import ThreadPoolExecutor
        subjects = ThreadPoolExecutor(8).map(pickle.loads, pickle.load(open({str(path)!r}, "rb")))
        print(*(type(subject).__name__ for subject in subjects))
    """)
    assert printed.split() == [entry["type"] for entry in STORED.values()]
