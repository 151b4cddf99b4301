import re
from pathlib import Path

import pytest

import covara
from support import run_python

SUBJECTS = ["linalg", "nulls", "spectral", "graphical", "simulate", "Moments", "Wishart", "manova"]


def test_importing_loads_no_subject_and_no_heavy_library():
    loaded = run_python("import sys, covara; print(*sys.modules)").split()
    assert not {"scipy", "narwhals", "tqdm", "pandas", "numpy.random", "covara.linalg"} & {*loaded}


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


@pytest.mark.parametrize("name", [*SUBJECTS, "plot"])
def test_any_subject_can_be_the_first_and_enters_each_package_at_its_top(name):
    # Python locks a module and then its package, and a package locks its modules. So two threads
    # can block each other if one enters a package by a private module.
    early = run_python(f"""
        import importlib._bootstrap as machinery, sys, covara
        find_and_load = machinery._find_and_load
        def watched(module, *arguments):
            package = module.rpartition(".")[0]
            if package.startswith("covara.") and package not in sys.modules:
                find_and_load(package, *arguments)
                if module in sys.modules:
                    print(module)
            return find_and_load(module, *arguments)
        machinery._find_and_load = watched
        covara.{name}
    """)
    assert early.split() == []


def test_an_attribute_does_not_wait_for_another_threads_import():
    run_python("""
        import sys, threading, covara
        entered, reached = threading.Event(), threading.Event()
        class Pausing:
            # One thread stops inside the package's import, until the other wants the package too.
            def find_spec(self, name, *_):
                if name == "covara.spectral._pca":
                    entered.set()
                    reached.wait()
                    covara.Gaussian
        def note(frame, event, _):
            if frame.f_code.co_name == "import_module":
                reached.set()
        sys.meta_path.insert(0, Pausing())
        other = threading.Thread(target=exec, args=("from covara.spectral import pca", {}))
        other.start()
        entered.wait()
        sys.setprofile(note)
        covara.spectral.pca
        other.join()
    """)


def test_no_annotation_joins_a_quoted_alias_at_import():
    # `ArrayLike | "text"` works with NumPy 2.4, and is a TypeError with 2.6.
    sources = {path: path.read_text("utf-8") for path in Path(covara.__file__).parent.rglob("*.py")}
    quoted = "|".join(re.findall(r'^(\w+): TypeAlias = "', "".join(sources.values()), re.MULTILINE))
    assert quoted
    for path, source in sources.items():
        if "from __future__ import annotations" not in source:
            assert not re.findall(rf"\| (?:{quoted})\b|\b(?:{quoted}) \|", source), path
