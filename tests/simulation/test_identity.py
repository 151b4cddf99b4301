"""Which runs count as the same, for checkpoints and shards."""

import argparse
import functools
import textwrap
import time
from unittest import mock

import numpy as np
import pytest
from scipy import stats

import covara
from covara.simulation._identity import _equal_to_rounding
from support import run_python

LAW = covara.nulls.ChiSquare(1)

#: Each defines `statistic` from LEVEL, which no draw reaches, so results cannot tell them apart.
REFERENCES = {
    "constant": "statistic = lambda x: x > LEVEL",
    "global": "level = LEVEL; statistic = lambda x: x > level",
    "closure": "statistic = (lambda level: lambda x: x > level)(LEVEL)",
    "default": "statistic = lambda x, level=LEVEL: x > level",
    "keyword": "statistic = lambda x, *, level=LEVEL: x > level",
    "partial": "statistic = functools.partial(np.less, LEVEL)",
    "helper": "level = LEVEL; helper = lambda x: x > level; statistic = lambda x: helper(x)",
    "inner": "level = LEVEL; statistic = lambda x: np.array([one > level for one in x])",
    "dict": "levels = {'a': LEVEL}; statistic = lambda x: x > levels['a']",
    "whole dict": "levels = {'a': [LEVEL]}; statistic = lambda x: x > max(levels.values())[0]",
    "array": "levels = np.r_[np.full(999, 1e3), LEVEL]; statistic = lambda x: x > levels.min()",
    "frame": "import pandas; f = pandas.Series([LEVEL]); statistic = lambda x: x > f.min()",
    "long dict": """
        levels = dict.fromkeys(range(99), 1e3) | {5: LEVEL}
        statistic = lambda x: x > min(levels.values())
    """,
    "after a long dict": """
        table, level = {k: (k, "text") for k in range(8000)}, LEVEL
        statistic = lambda x: x * len(table) ** 0 > level
    """,
    "options": "given = argparse.Namespace(level=LEVEL); statistic = lambda x: x > given.level",
    "law": "law = covara.nulls.ChiSquare(LEVEL); statistic = lambda x: x > law.mean",
    "SciPy": "law = stats.norm(LEVEL); statistic = lambda x: x > law.mean()",
    "vectorize": "statistic = np.vectorize(lambda x: x > LEVEL)",
    "decorated": "statistic = np.errstate(all='ignore')(lambda x: x > LEVEL)",
    "cached": "level = functools.cache(lambda: LEVEL); statistic = lambda x: x > level()",
    "beside a counter": """
        state = {"calls": 0, "level": LEVEL}
        def statistic(x):
            state["calls"] += 1
            return x > state["level"]
    """,
    "beside a timer": """
        level, began = LEVEL + 0.0, time.perf_counter()
        statistic = lambda x: x > level + 0 * (time.perf_counter() - began)
    """,
    "object": """
        class Test:
            def __init__(self):
                self.level, self.calls = LEVEL, 0
            @property
            def limit(self):
                return self.level
            def __call__(self, x):
                self.calls += 1
                return x > self.limit
        statistic = Test()
    """,
}

#: Each holds something that differs from one call or process to the next.
STATE = {
    "global counter": """
        calls = NOISE
        def statistic(x):
            global calls
            calls += 1
            return x
    """,
    "rare counter": """
        def make(count=NOISE):
            def statistic(x):
                nonlocal count
                if x.max() > 1e9:
                    count += 1
                return x
            return statistic
        statistic = make()
    """,
    "log": "seen = [0] * NOISE; statistic = lambda x: x if x.size else seen.append(1)",
    "warm cache": """
        cache = {1024: 1.0, NOISE: 2.0}
        def statistic(x):
            if len(x) not in cache:
                cache[len(x)] = 1.0
            return x * cache[len(x)]
    """,
    "buffer": "room = np.full(1024, NOISE + 0.0); statistic = lambda x: np.abs(x, out=room)",
    "timer": "began = time.time() - NOISE; statistic = lambda x: x + (time.time() < began)",
    "unused option": """
        given = argparse.Namespace(scale=2, shard=NOISE)
        statistic = lambda x: x * given.scale
    """,
    "rounding": "scale = 1 + NOISE * 1e-15; statistic = lambda x: x > scale",
    "layout": '''
        exec("import numpy as np" * (NOISE % 2) + "\\n" * NOISE + """
        def name_NOISE(draws_NOISE):
            "Docstring NOISE."
            return np.log(draws_NOISE) if draws_NOISE.size else 0  # NOISE
        """)
        statistic = name_NOISE
    ''',
}


def defined(text, **words):
    """The statistic that a notebook's cell with this text would define."""
    for word, value in words.items():
        text = text.replace(word, str(value))
    names = {"np": np, "covara": covara, "functools": functools, "argparse": argparse}
    names |= {"time": time, "stats": stats, "__name__": "__main__"}
    exec(compile(textwrap.dedent(text), f"<cell {words}>", "exec"), names)
    return names["statistic"]


def run(statistic, start=0, **options):
    return covara.simulate(LAW, 100, statistic=statistic, rng=0, start=start, **options)


@pytest.mark.parametrize("kind", REFERENCES)
def test_a_changed_value_is_refused_though_no_result_shows_it(kind, tmp_path):
    first, same, other = (defined(REFERENCES[kind], LEVEL=level) for level in (90, 90, 91))
    shard = run(first, checkpoint=tmp_path / "run")
    assert run(same, checkpoint=tmp_path / "run") == shard
    assert shard + run(same, 100) == run(first) + run(first, 100)
    with pytest.raises(ValueError, match=r"different call: statistic.* differs.*name="):
        run(other, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="differs"):
        covara.Simulation.load(tmp_path / "run") + run(other, 100)


@pytest.mark.parametrize("kind", STATE)
def test_state_and_layout_do_not_count(kind, tmp_path):
    first, second = (defined(STATE[kind], NOISE=noise) for noise in (1, 2))
    shard = run(first, checkpoint=tmp_path / "run")
    assert run(second, checkpoint=tmp_path / "run") == shard
    assert (shard + run(second, 100) + run(first, 200)).draws == 300


def test_the_message_names_the_value():
    low, high = (defined(REFERENCES["global"], LEVEL=level) for level in (90, 91))
    with pytest.raises(ValueError, match=r"statistic.level differs \(90 and 91\)"):
        run(low) + run(high, 100)


def test_a_name_vouches_for_the_code_but_not_for_the_values(tmp_path):
    path = tmp_path / "run"
    assert (run(abs, name="size") + run(lambda x: x, 100, name="size")).draws == 200
    assert run(abs, checkpoint=path) == run(lambda x: x, checkpoint=path, name="size")
    with pytest.raises(ValueError, match="the names are 'size' and 'other'"):
        run(abs, name="size") + run(abs, 100, name="other")
    with pytest.raises(ValueError, match="values on the first draws"):
        run(abs, name="size") + run(np.sqrt, 100, name="size")
    with pytest.raises(ValueError, match="differs"):
        run(abs, name="size") + run(lambda x: x, 100)


def test_the_same_function_matches_across_processes(tmp_path):
    for shard in range(2):
        run_python(
            f"""
            import logging, numpy as np, covara
            law, log, names = covara.Wishart(5, np.eye(3)), logging.getLogger(), {{"a", "b", "c"}}
            def statistic(w):
                log.debug("%s", names)
                return w[:, 0, 0] / law.mean[0, 0] + ("a" in {{"x", "y", "z"}})
            law.entropy if {shard} else None
            run = covara.simulate(law, 9, statistic=statistic, rng=0, start=9 * {shard})
            run.save({str(tmp_path / str(shard))!r})
            """,
            PYTHONHASHSEED=str(shard),
        )
    assert sum(map(covara.Simulation.load, tmp_path.iterdir())).draws == 18


@pytest.mark.parametrize("seed", range(5))
def test_rounding_on_ill_conditioned_draws_is_no_difference(seed):
    w = covara.Wishart(5, np.eye(5)).rvs(2**15, rng=seed)
    by_inverse, by_minors = np.linalg.inv(w)[:, 0, 0], np.linalg.det(w[:, 1:, 1:])
    assert _equal_to_rounding(by_inverse, by_minors / np.linalg.det(w))
    assert not _equal_to_rounding(by_inverse, by_inverse * (1 + 1e-8))


class Repeating:
    def __init__(self, make):
        self.make = make

    def rvs(self, size, *, rng, start):
        return self.make(np.random.default_rng(rng), size)


@pytest.mark.parametrize(
    ("make", "statistic"),
    [
        (lambda rng, size: rng.normal(size=size), None),
        (lambda rng, size: rng.random(size) < 1e-3, None),
        (lambda rng, size: rng.normal(size=size).tolist(), np.array),
        (lambda rng, size: (np.ones(3), rng.normal(size=(size, 9))), lambda pair: pair[1][:, 0]),
        (lambda rng, size: rng.normal(size=(size, 600_000)), lambda x: x[:, 0]),
    ],
)
def test_a_source_that_ignores_start_is_refused(make, statistic):
    with pytest.raises(ValueError, match="the rvs of Repeating ignores start"):
        covara.simulate(Repeating(make), 10**4, statistic=statistic, rng=0)


def test_constant_and_periodic_sources_are_accepted():
    class Periodic:
        def rvs(self, size, *, rng, start):
            return np.arange(start, start + size) % 2

    assert covara.simulate(Repeating(lambda rng, size: np.ones(size)), 100, rng=0).mean == 1
    assert covara.simulate(Periodic(), 100, rng=0).mean == 0.5


def test_odd_values_are_neither_computed_nor_an_error():
    class Lazy:
        def __array__(self, *_, **__):
            raise AssertionError("computed")

    loop = []
    loop.append(loop)
    odd = [Lazy(), loop, np.timedelta64(3, "D"), np.nan, 10**400, 1j, np.array([np.inf, None])]
    odd += [np.ma.masked_all(3), np.zeros(0), np.zeros(2, "i4,f8"), mock.Mock(), iter(odd), Lazy]

    def statistic(x):
        return x * len(odd)

    assert (run(statistic) + run(statistic, 100)).draws == 200
