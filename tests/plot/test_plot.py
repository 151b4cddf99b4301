import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import covara
from covara import Gaussian, graphical, nulls, plot, spectral
from support import DATA, needs_scipy_1_16

IRIS = pd.read_csv(DATA / "iris.csv")
FLOWERS = IRIS.iloc[:, :4]


def drawn(function, *arguments, **options):
    ax = Figure(figsize=(4, 3), dpi=40).subplots()
    assert function(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_null_draws_the_density_and_the_critical_value():
    ax = drawn(plot.null, nulls.ChiSquare(6), 14.0)
    x, y = ax.lines[0].get_data()
    assert_allclose(y, stats.chi2(6).pdf(x), atol=1e-4)
    assert legend(ax) == ["rejection at 5%: above 12.59", "observed 14, p = 0.03"]


def test_null_takes_tests_simulations_and_laws_that_are_not_exact():
    box = drawn(plot.null, covara.equal_covariance_test(IRIS, by="Species"))
    assert "off the scale" in legend(box)[1] and box.get_xlabel() == "M"
    for law in nulls.Pillai(51, 60, 51), covara.simulate(nulls.ChiSquare(3), 2000, rng=0):
        x, y = drawn(plot.null, law).lines[0].get_data()
        assert_allclose(np.trapezoid(y, x), 1, atol=0.01)


def test_null_marks_a_bound_as_one():
    ax = drawn(plot.null, nulls.HotellingLawley(50, 550, 150), 60)
    assert "p < 1e-" in legend(ax)[1]


def test_qq_points_follow_the_diagonal_for_gaussian_data():
    law = Gaussian([1, 2, 3], np.eye(3) + 1)
    x = law.rvs(5000, rng=0)
    chi = nulls.ChiSquare(3)
    for arguments in (x,), (x, law), (chi.rvs(5000, rng=0), chi), (x[:, 0], stats.norm(1, 2**0.5)):
        expected, found = drawn(plot.qq, *arguments).collections[-1].get_offsets().T
        assert np.ma.median(abs(found - expected)) < 0.06


def test_an_ellipse_is_the_contour_of_its_level_in_any_units():
    law = Gaussian([5, 0, 1], [[1e12, 0, 0.9], [0, 1, 0], [0.9, 0, 1e-12]], names=list("abc"))
    ax = drawn(plot.ellipse, law, ["c", "a"], level=0.9)
    distances = law.marginal(["c", "a"]).squared_mahalanobis(ax.lines[0].get_xydata())
    assert_allclose(distances, stats.chi2(2).ppf(0.9), rtol=1e-6)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    x, y = drawn(plot.ellipse, Gaussian(cov=[[1, 2], [2, 4]])).lines[0].get_data()
    assert_allclose(y, 2 * x, atol=1e-7)


def test_ellipses_of_groups_and_of_a_confidence_region():
    assert legend(drawn(plot.ellipse, IRIS, by="Species")) == sorted(set(IRIS.Species))
    assert drawn(plot.ellipse, IRIS, [3, "Sepal.Width"]).get_xlabel() == "Petal.Width"
    test = covara.mean_test(FLOWERS)
    x, _ = drawn(plot.ellipse, test).lines[0].get_data()
    assert_allclose([x.min(), x.max()], np.array(test.intervals())[:, 0])


def test_scree_and_biplot_show_the_results_own_numbers():
    result = spectral.pca(FLOWERS, standardize=True)
    ax = drawn(plot.scree, result, result.choose_k("parallel", rng=0), log=True)
    assert_allclose(ax.lines[0].get_ydata(), result.values)
    assert legend(ax)[-1] == "k = 1, by 'parallel'"
    for x in None, IRIS.iloc[:, ::-1]:
        ax = drawn(plot.biplot, result, x, components=(0, 2))
        assert_allclose(ax.collections[0].get_offsets(), result.scores(FLOWERS)[:, [0, 2]])
    assert len(drawn(plot.biplot, result, IRIS, by="Species").collections) == 3
    assert not drawn(plot.biplot, spectral.sparse_pca(FLOWERS, 2, 0.1)).collections


def test_edges_show_partial_correlations():
    model = graphical.select(FLOWERS)
    lines = drawn(plot.graph, model).collections[0]
    partial = model.partial_correlation[tuple(model.graph.edge_array.T)]
    assert_allclose(np.corrcoef(lines.get_linewidths(), abs(partial))[0, 1], 1)
    assert ((lines.get_colors()[:, 2] > 0.5) == (partial > 0)).all()


@pytest.mark.parametrize("p", [1, 2, 9, 600])
def test_nodes_get_places_of_their_own(p):
    for graph in graphical.Graph(p), graphical.Graph.banded(p, 2):
        places = drawn(plot.graph, graph).collections[1].get_offsets()
        assert len(np.unique(places.round(3), axis=0)) == p


@pytest.mark.parametrize("penalties", [None, [0.1, 0, 0.5], [0.3], [2, 3]])
def test_the_path_ends_at_the_least_penalty(penalties):
    path = graphical.lasso_path(FLOWERS, penalties)
    ax = drawn(plot.lasso_path, path)
    last = path[np.argmin(path.penalties)]
    ends = sorted(line.get_ydata()[-1] for line in ax.lines[1:-1])
    assert_allclose(
        [end for end in ends if end],
        np.sort(last.partial_correlation[tuple(last.graph.edge_array.T)]),
    )


def test_names_stay_text():
    frame = FLOWERS.set_axis(["a$^$b", "_b", "$", r"\c"], axis=1)
    labels = np.repeat(["_x", "$_$"], 75)
    assert len(legend(drawn(plot.ellipse, frame, by=labels))) == 2
    assert len(drawn(plot.biplot, spectral.pca(frame), by=labels).collections) == 2
    assert drawn(plot.graph, graphical.select(frame)).texts[0].get_text() == r"a\$^\$b"
    assert len(drawn(plot.lasso_path, graphical.lasso_path(frame)).texts) == 6


def test_a_refusal_leaves_no_figure():
    before = pyplot.get_fignums()
    for call, error, message in [
        (lambda: plot.null(3.0), TypeError, "null law"),
        (lambda: plot.null(nulls.Sphericity(1, 5)), ValueError, "always 0"),
        (lambda: plot.qq(FLOWERS, nulls.ChiSquare(4)), ValueError, "4 columns"),
        (lambda: plot.ellipse(FLOWERS, [0, 1, 2]), ValueError, "choose two"),
        (lambda: plot.scree(FLOWERS), TypeError, "pca returns"),
        (lambda: plot.scree(spectral.pca([FLOWERS, FLOWERS])), ValueError, "not a stack"),
        (lambda: plot.biplot(spectral.pca(FLOWERS, 1)), ValueError, "two components"),
        (lambda: plot.graph(graphical.Graph(3), layout=[[0, 1]]), ValueError, r"\(3, 2\)"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert pyplot.get_fignums() == before


def test_ellipses_by_group_ignore_the_other_columns():
    untidy, pair = IRIS.assign(note="text", gap=np.nan), ["Petal.Length", "Sepal.Length"]
    expected = drawn(plot.ellipse, IRIS[pair].to_numpy(), by=IRIS.Species.to_numpy())
    for by in "Species", ["Species"], 4, IRIS.Species:
        ax = drawn(plot.ellipse, untidy, pair, by=by)
        assert legend(ax) == ["setosa", "versicolor", "virginica"]
        assert_allclose(ax.lines[0].get_xydata(), expected.lines[0].get_xydata())


@needs_scipy_1_16
def test_scipy_random_variables_draw_as_frozen_distributions_do():
    x = np.random.default_rng(0).normal(size=50)
    for new, frozen in [
        (stats.Normal(), stats.norm()),
        (2 * stats.Normal() + 1, stats.norm(1, 2)),
        (stats.Mixture([stats.Normal(), stats.Normal()]), stats.norm()),
        (stats.make_distribution(stats.gamma)(a=2), stats.gamma(2)),
        (stats.Binomial(n=10, p=0.3), stats.binom(10, 0.3)),
    ]:
        a, b = (drawn(plot.null, law, 2.0) for law in (new, frozen))
        assert_allclose(a.lines[0].get_xydata(), b.lines[0].get_xydata(), atol=1e-8)
        assert legend(a) == legend(b)
        a, b = (drawn(plot.qq, x, law).collections[-1].get_offsets() for law in (new, frozen))
        assert_allclose(a, b, atol=1e-8)
    with pytest.raises(ValueError, match="not a stack"):
        plot.null(stats.Normal(mu=[1, 2]))


def test_the_pvalue_of_a_count_includes_the_count():
    assert legend(drawn(plot.null, stats.binom(4, 0.5), 3))[1] == "observed 3, p = 0.31"


@pytest.mark.parametrize("parse_math", [True, False])
def test_names_survive_in_a_well_formed_svg(parse_math):
    names = ["a\x00\x1b", "$x$ <b>&", "\ud800\uffff", r"\$ -->"]
    shown = [r"a\x00\x1b", "$x$ <b>&", r"\ud800\uffff", r"\$ -->"]
    x, labels = FLOWERS.to_numpy(), np.repeat(["\x07", "$y$"], 75)
    moments = covara.Moments(150, x.mean(axis=0), np.cov(x.T), names=names)
    for function, source, options, expected in [
        (plot.ellipse, moments, {"label": names[2]}, shown[:3]),
        (plot.ellipse, x, {"by": labels}, [r"\x07", "$y$"]),
        (plot.biplot, spectral.pca(moments), {}, shown),
        (plot.graph, graphical.select(moments), {}, shown),
        (plot.lasso_path, graphical.lasso_path(moments), {}, shown),
        (plot.null, type(stats.norm)(name=names[0] + names[1])(), {}, shown[:2]),
    ]:
        with pyplot.rc_context({"svg.fonttype": "none", "text.parse_math": parse_math}):
            drawn(function, source, **options).figure.savefig(file := io.BytesIO(), format="svg")
        text = "".join(ElementTree.fromstring(file.getvalue()).itertext())
        assert all(name in text for name in expected)


def texts(ax):
    return [text.get_text() for text in ax.texts if text.get_text()]


def test_qq_names_the_flagged_rows_at_their_points():
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((150, 3))).rename(
        index="r{}".format
    )
    frame.iloc[0, 0], frame.iloc[5], frame.iloc[8] = np.nan, 20, 30
    result = covara.outliers(frame, 1e-5, nan_policy="omit")
    ax = drawn(plot.qq, result)
    assert texts(ax) == ["r8", "r5"] and "2 flagged at alpha = 1e-05" in legend(ax)
    assert_allclose([text.xy[1] for text in ax.texts], result.squared_distances[[8, 5]])
    assert texts(drawn(plot.qq, result, labels=False)) == []
    assert texts(drawn(plot.qq, frame, labels=1, nan_policy="omit")) == ["r8"]
    with pytest.raises(ValueError, match="each of the 150 rows"):
        plot.qq(result, labels=["a"])


def test_biplot_names_rows_at_their_scores():
    result = spectral.pca(FLOWERS)
    scores = np.asarray(result.scores(FLOWERS))[:, :2]
    farthest = np.hypot(*scores.T).argmax()
    ax = drawn(plot.biplot, result, IRIS[::-1], by="Species", labels=1, most=0)
    assert texts(ax) == [str(farthest)]
    assert_allclose(ax.texts[0].xy, scores[farthest])


def test_graph_colours_groups_and_hides_weak_edges():
    model = graphical.lasso(FLOWERS, 0.01)
    strengths = abs(covara.linalg.partial_correlation(model.cov)[np.triu_indices(4, 1)])
    parts = {name: name[:5] for name in FLOWERS}
    for groups in parts, [*parts.values()], {"S": [*parts][:2], "P": [*parts][2:]}:
        ax = drawn(plot.graph, model, groups=groups, threshold=0.5)
        assert len(ax.collections[0].get_segments()) == (strengths >= 0.5).sum()
        a, b, c, d = (text.get_bbox_patch().get_facecolor() for text in ax.texts)
        assert a == b != c == d
    with pytest.raises(ValueError, match=r"lacks: \['x'"):
        plot.graph(model, groups={"x": 1})
    with pytest.raises(ValueError, match="needs a model"):
        plot.graph(model.graph, threshold=0.1)


def test_a_large_graph_keeps_neighbours_close():
    ax = drawn(plot.graph, graphical.Graph.banded(150, 2))
    assert (
        np.median(np.linalg.norm(np.diff(ax.collections[0].get_segments(), axis=1), axis=2)) < 0.2
    )


def test_null_shades_both_tails_of_a_two_sided_test():
    ax = drawn(plot.null, covara.normality_test(FLOWERS, "kurtosis", draws=999))
    assert "or below" in legend(ax)[0]
