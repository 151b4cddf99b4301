"""What a one-way MANOVA gives a report: F, the effect size, and the tests that follow."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import covara

RNG = np.random.default_rng(0)
GROUPS = [RNG.standard_normal((n, 3)) + shift for n, shift in [(9, 0), (14, 0.8), (11, 0.3)]]
FRAME = pd.DataFrame(np.vstack(GROUPS), columns=list("xyz"))
FRAME["g"] = np.repeat(list("abc"), [9, 14, 11])
POOLED = sum((len(group) - 1) * np.cov(group.T) for group in GROUPS) / 31


@pytest.mark.parametrize("name", ["wilks", "pillai", "hotelling-lawley", "roy"])
def test_f_and_the_effect_size_stand_beside_the_exact_pvalue(name):
    result = covara.manova(FRAME, by="g", statistic=name)
    textbook = covara.manova(FRAME, by="g", statistic=name, method="approximation").approximation
    assert (result.f, result.df) == textbook[:2]
    # With two roots, every partial η² is this function of its F.
    assert_allclose(result.effect_size, 1 / (1 + result.df[1] / (result.df[0] * result.f)))
    assert f"F({result.df[0]}, {result.df[1]:g}) = {result.f:.5g}" in repr(result)
    frame = result.to_frame()
    assert list(frame)[:3] == ["estimate", "low", "high"]
    assert frame.iloc[0][["F", "df1", "df2"]].tolist() == [result.f, *result.df]


def test_a_trace_without_an_f_still_prints():
    rows = RNG.standard_normal((3, 2, 3))
    result = covara.manova(*rows, statistic="hotelling-lawley", method="simulation", draws=99)
    assert result.f is None and "eta" in repr(result)


def test_each_variable_gets_its_anova():
    table, expected = covara.manova(FRAME, by="g").univariate(), stats.f_oneway(*GROUPS)
    assert list(table.index) == list("xyz")
    assert_allclose(table[["F", "pvalue"]].T, [expected.statistic, expected.pvalue])


def test_pairs_get_t2_and_holm():
    table, squares = covara.manova(FRAME, by="g").pairwise(), []
    for a, b in combinations(GROUPS, 2):
        gap = a.mean(0) - b.mean(0)
        squares.append(gap @ np.linalg.solve(POOLED, gap) / (1 / len(a) + 1 / len(b)))
    pvalues = stats.f.sf(np.array(squares) * 29 / 93, 3, 29)
    assert list(table.index) == list(combinations("abc", 2))
    assert_allclose(table[["T2", "unadjusted_pvalue"]].T, [squares, pvalues])
    assert_allclose(np.sort(table.pvalue), np.maximum.accumulate(np.sort(pvalues) * [3, 2, 1]))


def test_a_stack_gets_a_block_of_rows_for_each_data_set():
    stacks = [np.stack([group, np.ones_like(group), group**3]) for group in GROUPS]
    result, last = covara.manova(*stacks, on_error="nan"), covara.manova(*(s[2] for s in stacks))
    for method in "univariate", "pairwise":
        table = getattr(result, method)()
        assert_allclose(table.loc[2], getattr(last, method)())
        assert table.loc[1].pvalue.isna().all()
    assert_allclose(result.to_frame().F[2], last.f)


def test_one_variables_pairs_are_tukeys():
    groups = [*RNG.standard_normal((4, 8, 2))]
    table, expected = (
        covara.manova(*groups).pairwise(1),
        stats.tukey_hsd(*(g[:, 1] for g in groups)),
    )
    pairs, interval = np.triu_indices(4, 1), expected.confidence_interval(0.95)
    assert_allclose(table.pvalue, expected.pvalue[pairs], rtol=3e-3)
    assert_allclose(
        table[["low", "high"]].T, [interval.low[pairs], interval.high[pairs]], atol=2e-3
    )
