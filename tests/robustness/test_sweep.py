"""Every public function and method, on odd shapes, dtypes, layouts and values."""

import inspect
import random
import re
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import covara
from oddities import CHANGES, FORMS, Refusal, check, outcome
from public_calls import CALLS, NAMES, arguments

matplotlib.use("agg")

MODULES = [covara, covara.nulls, covara.graphical]
MODULES += [NAMES[name] for name in ("linalg", "spectral", "plot", "estimators")]
# These take no arrays. They are tested with the runtime and the simulation's files.
ELSEWHERE = {"get_threads", "set_threads", "threads", "show_config"}
ELSEWHERE |= {"Simulation.save", "Simulations.load", "Simulations.save", "Simulation.load"}

FIGURES = [call for call in CALLS if call.startswith("plot.")]
NUMBERS = [call for call in CALLS if call not in FIGURES]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def public_functions():
    for module in MODULES:
        for value in (getattr(module, name) for name in module.__all__):
            members = [value]
            if inspect.isclass(value):
                members = [getattr(value, name) for name in dir(value) if name[0] != "_"]
                members += [value.__init__] if hasattr(value, "rvs") else []
            for member in members:
                is_function = inspect.isfunction(member) or inspect.ismethod(member)
                if is_function and member.__module__.startswith("covara"):
                    yield inspect.unwrap(member)


def test_the_table_calls_everything_public_with_success():
    entered, refused = set(), []
    sys.setprofile(lambda frame, event, argument: entered.add(frame.f_code))
    try:
        for call in CALLS:
            if isinstance(outcome(call, arguments(4)).get("result"), Refusal):
                refused.append(call)
    finally:
        sys.setprofile(None)
    missing = {f.__qualname__ for f in public_functions() if f.__code__ not in entered}
    assert (refused, missing - ELSEWHERE) == ([], set())


def named_in(call, ordinary):
    return [n for n in ordinary if n != "RING" and re.search(rf"(?<![\w.']){n}\b(?![=(])", call)]


def sweep(calls, count):
    """Each call seeds its own cases, so that nothing else can change them."""
    for call in calls:
        rng = random.Random(call)
        for _ in range(count):
            p = rng.choice([4, 1, 2, 3, 9, 17])
            ordinary = arguments(p)
            name = rng.choice(named_in(call, ordinary))
            change, form = rng.choice(["nothing", rng.choice(list(CHANGES))]), rng.choice(FORMS)
            try:
                check(call, ordinary, name, change, form)
            except Exception as error:
                error.add_note(f"{call} with p = {p}, and {name} {change!r} in the form {form!r}")
                raise
            plt.close("all")


def test_odd_arguments_get_the_clean_answer_or_a_documented_error():
    sweep(NUMBERS, 9)


def test_so_they_do_in_figures():
    sweep(FIGURES, 4)


@pytest.mark.parametrize(
    ("call", "name", "change"),
    [
        ("Gaussian(cov=cov, names=names)", "names", "transposed"),
        ("Gaussian(cov=cov, names=names)", "names", "ragged"),
        ("Gaussian.fit(x, vector)", "vector", "times 1e+170"),
        ("Gaussian(cov=cov).log_mgf(points)", "points", "times 1e+170"),
        ("Gaussian(cov=cov).transform(b)", "b", "times 1e+170"),
        ("Wishart(df, cov).var", "cov", "times 1e+170"),
        ("cov_of_cov(cov)", "cov", "times 1e+170"),
        ("StudentT(df, vector).logpdf(points)", "df", "stack"),
        ("StudentT(df, vector)", "df", "times 1e-310"),
        ("delta_method(np.tanh, vector, cov)", "vector", "ragged"),
        ("adjust_pvalues(shares, axis=k)", "k", "huge integer"),
        ("mean_test(x).confidence_region().contains(points)", "x", "stack"),
        ("mean_test(x).intervals(level, b)", "b", "times 1e+170"),
        ("spectral.pca(x).reconstruct(points)", "points", "dict"),
        ("Graph.from_cliques(edges)", "edges", "None"),
        ("AR1.fit(x)", "x", "times 1e+170"),
        ("lasso(x, share)", "share", "ragged"),
    ],
)
def test_rare_cases_are_refused_by_name(call, name, change):
    odd = arguments(4)
    odd[name] = CHANGES[change](np.array(2) if name == "names" else odd[name])
    assert isinstance(outcome(call, odd)["result"], Refusal)


@pytest.mark.parametrize("change", ["times 1e-310", "times 1e+170", "holds 1.7e+308"])
def test_no_overflow_leaks_from_any_argument_at_the_ends_of_the_range(change):
    ordinary = arguments(4)
    for call in NUMBERS:
        for name in named_in(call, ordinary):
            check(call, ordinary, name, change, "i1")
