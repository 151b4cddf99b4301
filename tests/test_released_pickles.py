"""Objects that covara 0.1.0 pickled, new or after use, answer as today's do."""

import gzip
import pickle

import pytest
from numpy.testing import assert_allclose

from stored_objects import OBJECTS
from support import DATA

STORED = pickle.loads(gzip.decompress((DATA / "objects-0.1.0.pickle.gz").read_bytes()))


@pytest.mark.parametrize("state", ["new", "used"])
@pytest.mark.parametrize("name", OBJECTS)
def test_a_stored_object_still_works(name, state):
    make, ask = OBJECTS[name]
    loaded = pickle.loads(STORED[name][state])
    assert repr(loaded) == repr(make())
    for answer, expected in zip(ask(loaded), ask(make()), strict=True):
        assert_allclose(answer, expected, rtol=1e-6, atol=1e-20 if "single" in name else 1e-12)
