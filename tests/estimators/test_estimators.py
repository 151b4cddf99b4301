import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import covariance, decomposition
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from covara import graphical, spectral
from covara.estimators import CCA, PCA, CovarianceSelection, GraphicalLasso, ShrunkCovariance
from spectral_cases import planted
from support import DATA, run_python

ESTIMATORS = [PCA(), PCA("bic"), CCA(), GraphicalLasso(), CovarianceSelection(), ShrunkCovariance()]
IRIS = pd.read_csv(DATA / "iris.csv")
FLOWERS = IRIS.iloc[:, :4]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_own_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        # Under the name "CCA" these two would expect a pair of results, which no pipeline takes.
        estimator_checks.check_transformer_get_feature_names_out("transformer", estimator)
        estimator_checks.check_set_output_transform("transformer", estimator)


@pytest.mark.parametrize("k", [2, 0.95, None])
def test_pca_agrees_with_scikit_learns(k):
    ours, theirs = PCA(k).fit(FLOWERS), decomposition.PCA(k, svd_solver="full").fit(FLOWERS)
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "noise_variance_",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    for method in "transform", "score_samples":
        assert_allclose(getattr(ours, method)(FLOWERS), getattr(theirs, method)(FLOWERS), atol=1e-9)
    scores = ours.transform(FLOWERS)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))


def test_standardized_pca_scores_in_the_datas_units():
    law = spectral.pca(FLOWERS, standardize=True).spiked(2)
    expected = stats.multivariate_normal(law.mean, law.cov).logpdf(FLOWERS)
    assert_allclose(PCA(2, standardize=True).fit(FLOWERS).score_samples(FLOWERS), expected)


def test_pca_in_a_pipeline_and_a_search():
    x = planted(np.random.default_rng(0), 300, 8, 3)
    assert GridSearchCV(PCA(), {"n_components": [1, 3, 6]}).fit(x).best_params_ == {
        "n_components": 3
    }
    assert PCA("parallel", random_state=np.random.RandomState(0)).fit(x).n_components_ == 3
    pipeline = make_pipeline(StandardScaler(), PCA(), LogisticRegression())
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"pca__n_components": [1, 3]})
    assert search.fit(FLOWERS, IRIS.Species).best_score_ > 0.93
    assert list(search.best_estimator_[:-1].transform(FLOWERS)) == ["pca0", "pca1", "pca2"]


def test_cca():
    x, y = FLOWERS.iloc[:, :2], FLOWERS.iloc[:, 2:]
    first = CCA(1).fit(x, y)
    assert_allclose(first.score(x, y), 0.9409689969757493)
    assert_allclose(
        np.corrcoef(first.transform(x).T, first.transform_y(y).T)[0, 1], first.score(x, y)
    )
    assert_allclose(CCA().fit(x, y).predict(x), LinearRegression().fit(x, y).predict(x))
    search = GridSearchCV(make_pipeline(CCA(), LinearRegression()), {"cca__n_components": [1, 2]})
    assert search.fit(x, y).predict(x).shape == (150, 2)


def test_cca_matches_targets_by_name():
    x, y = FLOWERS.iloc[:, :2], FLOWERS.iloc[:, 2:]
    fitted = CCA().fit(x, y)
    assert_allclose(fitted.score(x, y.iloc[:, ::-1]), fitted.score(x, y))


def test_the_lasso_agrees_with_scikit_learns_and_can_be_searched():
    ours = GraphicalLasso(0.1, scale="none").fit(FLOWERS)
    theirs = covariance.GraphicalLasso(0.1, tol=1e-9, enet_tol=1e-12, max_iter=999).fit(FLOWERS)
    assert_allclose(ours.precision_, theirs.precision_, atol=1e-5)
    assert_allclose(ours.score(FLOWERS), theirs.score(FLOWERS), rtol=1e-6)
    assert_allclose(ours.mahalanobis(FLOWERS), theirs.mahalanobis(FLOWERS), rtol=1e-5)
    search = GridSearchCV(GraphicalLasso(), {"penalty": [0.01, 0.9]}).fit(FLOWERS)
    assert search.best_params_ == {"penalty": 0.01}
    assert (
        GraphicalLasso("ebic").fit(FLOWERS).penalty_ == graphical.lasso_path(FLOWERS).best().penalty
    )


def test_a_named_graph_may_be_in_another_order_than_the_features():
    a, b, c, d = FLOWERS.columns
    graph = graphical.Graph([d, b, a, c], [(a, c), (c, d)])
    fitted = CovarianceSelection(graph).fit(FLOWERS)
    assert_allclose(np.diag(fitted.covariance_), FLOWERS.var(ddof=0))
    assert np.argwhere(np.triu(fitted.precision_, 1)).tolist() == [[0, 2], [2, 3]]
    assert_allclose(fitted.score(FLOWERS) * 150, graphical.fit(FLOWERS, graph).loglik)
    graphs = {"graph": [graphical.Graph(4), graph]}
    assert GridSearchCV(CovarianceSelection(), graphs).fit(FLOWERS).best_params_["graph"] == graph


def test_errors_name_the_feature():
    with pytest.raises(ValueError, match="'one' of X is constant"):
        GraphicalLasso().fit(FLOWERS.assign(one=1.0))


def test_the_extras_are_imported_on_first_use_and_named_when_missing():
    printed = run_python("""
        import sys, covara
        assert "sklearn" not in sys.modules and "matplotlib" not in sys.modules
        sys.modules["sklearn"] = sys.modules["matplotlib"] = None
        for name in "estimators", "plot":
            try:
                getattr(covara, name)
            except ImportError as error:
                print(error)
    """)
    assert "covara[estimators]" in printed and "covara[plot]" in printed


def test_numbered_columns_and_named_scores_go_by_label():
    numbered = pd.DataFrame(FLOWERS.to_numpy())
    fitted = PCA().set_output(transform="pandas").fit(numbered)
    scores = fitted.transform(numbered.iloc[:, ::-1])
    assert_allclose(scores, PCA().fit_transform(FLOWERS), atol=1e-12)
    assert_allclose(fitted.inverse_transform(scores.iloc[:, ::-1]), FLOWERS)


def test_a_mixed_frame_is_judged_in_single_precision():
    single = FLOWERS.astype("float32")
    mixed = single.assign(total=single.sum(axis=1), row=np.arange(150.0))
    assert PCA().fit(mixed).explained_variance_[-1] == 0


def test_a_share_of_one_is_not_taken_for_one_component():
    with pytest.raises(ValueError, match="ambiguous"):
        PCA(1.0).fit(FLOWERS)


def test_cca_pairs_rows_and_keeps_the_targets_shape():
    x, y = FLOWERS.iloc[:, :3], FLOWERS.iloc[:, 3:]
    assert CCA().fit(x, y).predict(x).shape == (150, 1)
    assert CCA().fit(x, y.squeeze()).predict(x).shape == (150,)
    with pytest.raises(ValueError, match="different orders"):
        CCA().fit(x, y[::-1])
    with pytest.raises(ValueError, match="inconsistent numbers"):
        CCA().fit(x, y).score(x, y[:1])


@pytest.mark.parametrize("standardize", [False, True])
def test_pca_scores_singular_data_on_its_support(standardize):
    x = np.random.default_rng(0).normal(size=(50, 3)) @ [[1, 0, 0, 2], [0, 3, 0, 1], [0, 0, 1, 0]]
    law = stats.multivariate_normal(x.mean(axis=0), np.cov(x.T), allow_singular=True)
    for k in None, 3:
        model = PCA(k, standardize=standardize).fit(x)
        assert_allclose(model.score_samples(x), law.logpdf(x))
        assert np.isfinite(model.score(x.astype(np.float32)))
        assert model.score(x + np.array([0, 0, 0, 1e-4])) == -np.inf


def test_pca_scores_digits_and_wide_data():
    digits = load_digits().data
    for x in digits, digits.astype(np.float32), digits[:20], digits + 1e9:
        assert np.isfinite(PCA().fit(x).score_samples(x)).all()


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_row_numbers_are_no_feature(estimator):
    numbered, target = FLOWERS.iloc[:, :3].reset_index(), FLOWERS.iloc[:, 3]
    with pytest.raises(ValueError, match="column 'index' of X only numbers the rows"):
        clone(estimator).fit(numbered, target)
    assert clone(estimator).fit(numbered.astype(float), target).n_features_in_ == 4


@pytest.mark.parametrize(
    "method, peer", [("ledoit-wolf", covariance.LedoitWolf), ("oas", covariance.OAS)]
)
def test_shrunk_covariance_equals_scikit_learn(method, peer):
    ours, theirs = ShrunkCovariance(method).fit(FLOWERS), peer().fit(FLOWERS)
    for name in ("location_", "covariance_", "precision_", "shrinkage_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-10)
    np.testing.assert_allclose(ours.score(FLOWERS), theirs.score(FLOWERS))
