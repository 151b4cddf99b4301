"""Results as they go into a notebook or a paper."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import covara
from covara import graphical, spectral

NAMES = ["<script>", "b", "c", "d"]
FRAME = pd.DataFrame(np.random.default_rng(3).normal(size=(12, 4)), list("abcdefghijkl"), NAMES)
GROUPED = FRAME.assign(g=["<script>", "x"] * 6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: covara.linear_model("b + c ~ g + `<script>`", GROUPED),
        lambda: covara.linear_model("b + c ~ g + `<script>`", GROUPED).anova(),
        lambda: covara.repeated_measures(GROUPED, {"<script>": 4}, "g"),
        lambda: covara.manova(GROUPED, by="g"),
        lambda: covara.Moments.from_data(FRAME),
        lambda: covara.Gaussian.fit(FRAME).regression([0], [1]),
        lambda: spectral.pca(FRAME),
        lambda: spectral.cca(FRAME[NAMES[:2]], FRAME[NAMES[2:]]),
        lambda: graphical.lasso(FRAME, 0.1),
    ],
)
def test_a_notebook_shows_a_table_with_the_users_text_escaped(make):
    shown = make()._repr_html_()
    assert "<table" in shown and "&lt;script&gt;" in shown and "<script>" not in shown


def test_scores_can_keep_their_labels():
    components, pairs = spectral.pca(FRAME, 2), spectral.cca(FRAME[NAMES[:2]], FRAME[NAMES[2:]])
    scores = components.scores_frame(FRAME)
    assert scores.index.equals(FRAME.index) and list(scores) == ["PC1", "PC2"]
    assert_array_equal(scores, components.scores(FRAME))
    x, y = pairs.scores_frame(y=FRAME[3:])
    assert x is None and y.index.equals(FRAME.index[3:]) and list(y) == ["CC1", "CC2"]


def test_adjusted_pvalues_can_keep_their_labels():
    frame = covara.adjusted_pvalues_frame(pd.Series({"u": 0.04, "v": 0.01}))
    assert frame.adjusted.to_dict() == {"u": 0.04, "v": 0.02}
    result = covara.correlation_test(FRAME)
    assert result.to_frame(adjust="bh").loc["b", "c"] == result.adjusted("bh")[1, 2]
