"""Statistics and textbook approximations, against R's."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import covara
from support import DATA

CASES = json.loads((DATA / "tests-in-r.json").read_text())


def cases(*tasks):
    chosen = [case for case in CASES if case["task"] in tasks]
    return pytest.mark.parametrize(
        ("frame", "args", "expected"),
        [(select(case), case["args"], case["expected"]) for case in chosen],
        ids=[case["id"] for case in chosen],
    )


def select(case):
    frame, args = pd.read_csv(DATA / case["data"]), case["args"]
    frame = frame if args["rows"] is None else frame.iloc[args["rows"]]
    wanted = {args["group"]: args["levels"]} if "group" in args else args["filter"] or {}
    for column, values in wanted.items():
        frame = frame[frame[column].isin(values)]
    if "columns" in args:
        return frame[[*args["columns"], args["group"]] if "group" in args else args["columns"]]
    return frame


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-9)


@cases("hotelling_one_sample", "hotelling_two_sample", "hotelling_paired")
def test_hotelling(frame, args, expected):
    for method in ["auto", "approximation"]:
        if "mu0" in args:
            result = covara.mean_test(frame, args["mu0"], method=method)
        elif "group" in args:
            result = covara.two_sample_mean_test(
                frame, by=args["group"], equal_cov=True, method=method
            )
        else:
            x, y = frame[args["x_columns"]], frame[args["y_columns"]]
            result = covara.two_sample_mean_test(x, y, paired=True, method=method)
        close([result.statistic, result.pvalue], [expected["t2"], expected["pvalue"]])
    form = result.approximation
    close([form.statistic, *form.df], [expected["f"], expected["df1"], expected["df2"]])


@cases("manova")
@pytest.mark.parametrize("name", ["wilks", "pillai", "hotelling-lawley", "roy"])
def test_manova(frame, args, expected, name):
    result = covara.manova(frame, by=args["group"], statistic=name, method="approximation")
    theirs, form = expected[name.replace("-", "_")], result.approximation
    close(result.roots, expected["eigenvalues"])
    close(result.ratio if name == "wilks" else result.statistic, theirs["statistic"])
    close(
        [form.statistic, *form.df, result.pvalue],
        [theirs[f"{field}_approx"] for field in ["f", "df1", "df2", "pvalue"]],
    )
    if name == "wilks" or expected["df_hypothesis"] == 1:
        close(covara.manova(frame, by=args["group"], statistic=name).pvalue, result.pvalue)


@cases("box_m")
def test_box(frame, args, expected):
    result = covara.equal_covariance_test(frame, by=args["group"], method="approximation")
    close(
        [result.statistic, result.approximation.statistic, *result.approximation.df, result.pvalue],
        [expected[field] for field in ["m", "chi2_approx", "df", "pvalue_approx"]],
    )


@cases("mauchly_sphericity", "mauchly_repeated")
def test_mauchly(frame, args, expected):
    contrasts = "repeated" if "contrasts" in args else None
    result = covara.sphericity_test(frame, contrasts=contrasts, method="approximation")
    close([result.ratio, *result.approximation.df], [expected["w"], expected["df"]])
    # In one place R's second-order term counts the columns, where Box's counts the contrasts.
    assert_allclose(result.pvalue, expected["pvalue_approx"], rtol=0.01 if contrasts else 1e-9)


@cases("correlation_test", "partial_correlation_test")
def test_correlations(frame, args, expected):
    given = args.get("given", [])
    columns = frame[[args["x"], *given, args["y"]]]
    if given:
        result = covara.partial_correlation_test(columns, given, alternative=args["alternative"])
    else:
        result = covara.correlation_test(columns, alternative=args["alternative"])
        close(np.array(result.intervals())[:, 0, 1], expected["ci_fisher_approx"])
    close(
        [result.correlation[0, 1], result.statistic[0, 1], result.df, result.pvalue[1, 0]],
        [expected[field] for field in ["r", "t", "df", "pvalue"]],
    )


@cases("partial_correlation_matrix")
def test_partial_correlation_matrix(frame, args, expected):
    close(covara.partial_correlation_test(frame).correlation, expected["partial_correlation"])
