"""Densities and fits against values from R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from covara import Gaussian, StudentT, Wishart
from support import DATA

CASES = json.loads((DATA / "distributions.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_agrees_with_r(case):
    task, args, expected = case["task"], case["args"], case["expected"]
    if task == "wishart_logpdf":
        found = Wishart(args["df"], args["scale"]).logpdf(args["x"])
        return assert_allclose(found, expected["logpdf"], rtol=1e-10)
    frame = pd.read_csv(DATA / case["data"])[args["columns"]]
    if task == "t_fit":
        law, spread = StudentT.fit(frame, args["df"]), np.sqrt(np.diag(expected["scale"]))
        assert_allclose(law.loc, expected["location"], rtol=1e-9)
        assert_allclose((law.scale - expected["scale"]) / np.outer(spread, spread), 0, atol=1e-9)
        return assert_allclose(law.loglik(frame), expected["loglik"], rtol=1e-11)
    if task == "t_logpdf":
        law = StudentT(args["df"], args["location"], args["scale"])
    else:
        law = Gaussian(args["mean"], args["covariance"])
    assert_allclose(law.logpdf(frame.iloc[args["rows"]]), expected["logpdf"], rtol=1e-10)
