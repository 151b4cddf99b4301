import pytest

import covara
from support import run_python

SUBJECTS = ["linalg", "nulls", "spectral", "graphical", "simulate", "Moments", "Wishart", "manova"]


def test_importing_loads_no_subject_and_no_heavy_library():
    loaded = run_python("import sys, covara; print(*sys.modules)").split()
    assert not {"scipy", "narwhals", "tqdm", "pandas", "numpy.random", "covara.linalg"} & {*loaded}


@pytest.mark.parametrize("name", SUBJECTS)
def test_any_subject_can_be_the_first(name):
    assert run_python(f"from covara import {name}; print({name}.__name__)").strip().endswith(name)


def test_threads_can_make_the_first_use_together():
    printed = run_python(f"""
        from concurrent.futures import ThreadPoolExecutor
        import covara
        print(len(list(ThreadPoolExecutor(8).map(lambda name: getattr(covara, name), {SUBJECTS}))))
    """)
    assert int(printed) == len(SUBJECTS)


def test_every_listed_name_exists():
    assert set(covara.__all__) <= set(dir(covara))
    assert all(getattr(covara, name).__doc__ for name in covara.__all__)
    with pytest.raises(AttributeError, match="no_such_name"):
        covara.no_such_name  # noqa: B018
