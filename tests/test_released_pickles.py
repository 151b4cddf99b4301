"""Objects that a release pickled, new or after use, load whole."""

import gzip
import pickle

import pytest
from numpy.testing import assert_allclose

from stored_objects import OBJECTS, public_numbers
from support import DATA


def fixture(name):
    return pickle.loads(gzip.decompress((DATA / f"{name}.pickle.gz").read_bytes()))


STORED = {release: fixture(f"objects-{release}") for release in ("0.1.0", "0.2.0")}
RESULTS = fixture("results-0.2.0")


@pytest.mark.parametrize("state", ["new", "used"])
@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("release", STORED)
def test_a_stored_object_answers_as_a_new_one_does(release, name, state):
    make, ask = OBJECTS[name]
    loaded = pickle.loads(STORED[release][name][state])
    assert repr(loaded) == repr(make())
    for answer, expected in zip(ask(loaded), ask(make()), strict=True):
        assert_allclose(answer, expected, rtol=1e-6, atol=1e-20 if "single" in name else 1e-12)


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
