"""Objects that a release pickled, new or after use, load whole."""

import gzip
import pickle

import pytest
from numpy.testing import assert_allclose

from stored_answers import answer
from stored_objects import OBJECTS, public_numbers
from support import DATA, needs_fork, run_python


def fixture(name):
    return pickle.loads(gzip.decompress((DATA / f"{name}.pickle.gz").read_bytes()))


STORED = {release: fixture(f"objects-{release}") for release in ("0.1.0", "0.2.0")}
RESULTS = fixture("results-0.2.0")
ANSWERS = fixture("answers-0.2.0")


@pytest.mark.parametrize("state", ["new", "used"])
@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("release", STORED)
def test_a_stored_object_answers_as_a_new_one_does(release, name, state):
    make, ask = OBJECTS[name]
    loaded = pickle.loads(STORED[release][name][state])
    assert repr(loaded) == repr(make())
    for found, expected in zip(ask(loaded), ask(make()), strict=True):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-20 if "single" in name else 1e-12)


@pytest.mark.parametrize("state", ["new", "used"])
@pytest.mark.parametrize("call", RESULTS)
def test_a_stored_result_keeps_its_numbers(call, state):
    stored = RESULTS[call]
    loaded = pickle.loads(stored[state])
    for result in loaded, pickle.loads(pickle.dumps(loaded)):
        assert type(result).__name__ == stored["type"]
        assert repr(result) and str(result)
        numbers = public_numbers(result)
        for name, expected in stored["numbers"].items():
            assert_allclose(numbers[name], expected, rtol=1e-6, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("state", ["new", "used"])
@pytest.mark.parametrize("call", ANSWERS)
def test_the_methods_of_every_stored_kind_answer_as_they_did(call, state):
    stored = ANSWERS[call]
    loaded = pickle.loads(stored[state])
    if state == "used":
        loaded = pickle.loads(pickle.dumps(loaded))
    assert type(loaded).__name__ == stored["type"]
    assert repr(loaded) and str(loaded)
    for question, expected in stored["answers"].items():
        assert_allclose(answer(question, loaded), expected, rtol=1e-6, atol=1e-9, err_msg=question)


@needs_fork
def test_any_stored_kind_can_be_the_first_that_an_interpreter_loads():
    run_python(f"""
        import gzip, os, pickle
        import numpy, scipy.stats, sklearn.base
        stored = pickle.loads(gzip.open({str(DATA / "answers-0.2.0.pickle.gz")!r}).read())
        firsts = {{entry["used"].partition(b"covara.")[2][:6]: entry for entry in stored.values()}}
        for entry in firsts.values():
            if not os.fork():
                os._exit(type(pickle.loads(entry["used"])).__name__ != entry["type"])
            assert os.wait()[1] == 0, entry["type"]
    """)
