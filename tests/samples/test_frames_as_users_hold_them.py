"""Frames give the clean data's result, or a message that names the cause."""

import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import covara
from covara import Gaussian, Moments, graphical, linalg, spectral
from covara._cli import main
from covara.graphical import Graph

each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
each_reader = pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv, pyarrow.csv.read_csv])

X = np.random.default_rng(0).standard_normal((24, 3))
COLUMNS = dict(zip("abc", X.T, strict=True))
GROUPS = np.arange(24) % 2
DIGITS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
YEARS = [2019, 2020, 2021]

CALLS = {
    "moments": lambda x, **k: Moments.from_data(x, **k).cov,
    "Gaussian": lambda x, **k: Gaussian.fit(x, **k).cov,
    "StudentT": lambda x, **k: covara.StudentT.fit(x, 5, **k).cov,
    "loglik": lambda x, **k: Gaussian(cov=np.eye(3)).loglik(x, **k),
    "kurtosis": covara.kurtosis,
    "mean": lambda x, **k: covara.mean_test(x, **k).statistic,
    "max mean": lambda x, **k: covara.max_mean_test(x, draws=10, **k).statistic,
    "sphericity": lambda x, **k: covara.sphericity_test(x, **k).statistic,
    "covariance": lambda x, **k: covara.covariance_test(x, np.eye(3), **k).statistic,
    "independence": lambda x, **k: covara.independence_test(x, **k).statistic,
    "correlation": lambda x, **k: covara.correlation_test(x, **k).correlation,
    "pca": lambda x, **k: spectral.pca(x, **k).values,
    "sparse pca": lambda x, **k: spectral.sparse_pca(x, 1, 0.1, **k).vectors,
    "fit": lambda x, **k: graphical.fit(x, Graph.banded(3, 1), **k).cov,
    "select": lambda x, **k: graphical.select(x, **k).cov,
    "lasso": lambda x, **k: graphical.lasso(x, 0.1, **k).cov,
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
@each_library
def test_columns_chooses_the_variables(call, frame):
    wide = frame({"row": np.arange(24), "text": ["t"] * 24, **COLUMNS})
    assert_allclose(call(wide, columns=["a", "b", "c"]), call(X))
    assert_allclose(call(np.c_[X, np.full(24, np.nan)], columns=[0, 1, 2]), call(X))
    with pytest.raises(ValueError, match="'row' of x only numbers the rows"):
        call(frame({"row": np.arange(1, 25), "a": X[:, 0], "b": X[:, 1]}))


def test_columns_of_other_kinds_of_data():
    frame = pd.DataFrame(X, columns=[2, 0, 1])
    assert_allclose(Moments.from_data(frame, columns=[2]).mean, X[:, :1].mean(0))
    assert spectral.pca(Moments.from_data(frame), columns=[1, 2]).names == (1, 2)
    dated = pd.DataFrame(X, columns=pd.date_range("2020", periods=3))
    assert Moments.from_data(dated, columns=dated.columns[1:]).names == tuple(dated.columns[1:])
    assert Moments.from_data(pd.DataFrame(X, columns=YEARS)).marginal([2021]).names == (2021,)
    labelled = pd.DataFrame(COLUMNS).assign(text="t")
    stack = Moments.from_data([labelled, labelled.iloc[:, ::-1]], columns=["b"])
    assert_allclose(stack.mean, [[X[:, 1].mean()]] * 2)
    with pytest.raises(ValueError, match="column 3, row 0"):
        covara.mean_test(np.c_[X, np.r_[np.nan, np.ones(23)]], columns=[1, 3])
    left, right = labelled[["a", "text"]], labelled[["b", "c"]]
    for columns in (["a", "c"], (["a"], ["c"])):
        found = spectral.cca(left, right, columns=columns).correlations
        assert_allclose(found, abs(np.corrcoef(X.T)[0, 2]))


@each_reader
def test_a_saved_index_is_no_variable(reader):
    text = pd.DataFrame({"a": DIGITS, "g": np.repeat(["u", "v"], 6)}).to_csv()
    frame = reader(io.BytesIO(text.encode()))
    with pytest.raises(ValueError, match="only numbers the rows"):
        covara.manova(frame, by="g")
    expected = stats.f_oneway(DIGITS[:6], DIGITS[6:]).pvalue
    assert covara.manova(frame, by="g", columns=["a"]).pvalue == pytest.approx(expected)


def test_row_numbers_are_known_after_sorting_but_honest_integers_pass():
    with pytest.raises(ValueError, match="only numbers the rows"):
        spectral.pca(pd.DataFrame(COLUMNS).reset_index().sort_values("a").head(15))
    rng = np.random.default_rng(1)
    likert, ranks = np.sort(rng.integers(1, 6, 24)), rng.permutation(24) + 1
    frame = pd.DataFrame({"likert": likert, "rank": ranks, "time": np.arange(24.0)})
    assert spectral.pca(frame).p == 3
    assert spectral.pca(frame.assign(time=range(24)), columns=["time", "rank"]).p == 2
    assert spectral.pca(frame.assign(time=range(24)).head(9)).p == 3


def test_an_index_stored_by_arrow_is_left_out():
    frame = pd.DataFrame(COLUMNS).iloc[[0, 2, 3, 7, 8, 11]]
    for table in (pa.Table.from_pandas(frame), pl.from_arrow(pa.Table.from_pandas(frame))):
        assert_allclose(Moments.from_data(table).cov, frame.cov())
    table = pa.Table.from_pandas(pd.DataFrame(COLUMNS, pd.Index(GROUPS, name="g")))
    assert covara.manova(table, by="g").pvalue == pytest.approx(covara.manova(X, by=GROUPS).pvalue)


def test_indexes_that_overlap_and_differ_are_refused():
    u = pd.DataFrame({"v": [np.nan, 1, 2, 4, 3, 6, 5, 8]}).dropna()
    v = pd.DataFrame({"v": [5, 1, 2, 4, 3, 6, 5, np.nan]}).dropna()
    for call in (
        lambda: spectral.cca(u, v),
        lambda: covara.two_sample_mean_test(u["v"], v["v"], paired=True),
        lambda: covara.manova(u, by=v["v"] > 3),
        lambda: Gaussian(cov=np.eye(2), names=["u", "v"]).logpdf({"u": u["v"], "v": v["v"]}),
    ):
        with pytest.raises(ValueError, match="overlap but differ"):
            call()
    found = spectral.cca(u, v.set_axis(v.index + 100)).correlations
    assert_allclose(found, abs(np.corrcoef(u["v"], v["v"])[0, 1]))


@each_call
def test_a_correlation_matrix_is_not_read_as_rows(call):
    matrix = pd.DataFrame(COLUMNS).corr()
    for given in (matrix, matrix[::-1], matrix.to_numpy(), pl.from_pandas(matrix)):
        if call is CALLS["moments"]:
            assert_allclose(call(given), np.cov(matrix.T))
        else:
            with pytest.raises(ValueError, match=r"Moments\(n, cov=x\)"):
                call(given)


def test_other_squares_are_rows():
    assert spectral.pca(X[:3] + 1e9).n == 3
    with pytest.raises(ValueError, match="symmetric"):
        spectral.pca(pd.DataFrame(COLUMNS).cov(), columns=["c", "a"])


@pytest.mark.parametrize("labels", [YEARS, [2, 0, 1], list("xyz"), [0.5, 1.5, 2.5]])
def test_labels_of_any_type_are_matched(labels):
    cov = pd.DataFrame(np.diag([1.0, 10, 100]), labels, labels)
    b = pd.DataFrame({"b": [1.0, 2, 3]}, labels)[::-1]
    assert_allclose(linalg.solve_matrix(cov, b), [[1], [0.2], [0.03]])
    first = covara.delta_method(lambda v: v[0], b["b"], cov)
    assert_allclose([first.mean[0], first.cov[0, 0]], [3, 100])
    assert_allclose(linalg.precision(cov[::-1]), np.diag([1, 0.1, 0.01]))
    assert_allclose(linalg.eigvalsh(cov[::-1]), linalg.eigvalsh(cov.to_numpy()))
    assert_allclose(linalg.schur_complement(cov[::-1], [0]), np.diag([10, 100]))
    assert_array_equal(Moments.from_data([b["b"], b["b"][::-1]]).cov, np.zeros((3, 3)))
    graph = Graph.from_adjacency(pd.DataFrame([[0, 1, 0], [1, 0, 0], [0, 0, 0]], labels, labels))
    fitted = graphical.fit(pd.DataFrame(X, columns=labels).iloc[:, ::-1], graph).to_frame()
    assert fitted.loc[labels[0], labels[1]] == pytest.approx(np.cov(X.T, ddof=0)[0, 1])


@each_library
@pytest.mark.parametrize(
    "other", ["é ", "É", "é.", "é\u200b", "\x1b[1mé\x1b[0m", unicodedata.normalize("NFD", "é")]
)
def test_two_spellings_of_a_label_are_refused(frame, other):
    labels = ["é", other, "z"] * 8
    for x, by in ((frame({**COLUMNS, "g": labels}), "g"), (X, labels), (X, np.array(labels))):
        with pytest.raises(ValueError, match=r"has the labels '.+' and '.+', which differ only"):
            covara.manova(x, by=by)


def test_categorical_labels_are_taken_as_they_are():
    labels = ["AA", "Aa", "aa"] * 8
    expected = covara.manova(X, by=np.arange(24) % 3).pvalue
    for by in (
        pd.Categorical(labels),
        pd.Series(labels, dtype="category"),
        pl.Series(labels, dtype=pl.Categorical),
        pl.Series(labels, dtype=pl.Enum(["aa", "Aa", "AA"])),
        pa.chunked_array([pa.array(labels).dictionary_encode()]),
    ):
        assert covara.manova(X, by=by).pvalue == pytest.approx(expected)


@each_reader
def test_empty_rows_and_labels_are_dropped_and_counted(reader):
    text = pd.DataFrame({**COLUMNS, "g": ["u", "v"] * 12}).to_csv(index=False)
    expected = pytest.approx(covara.manova(X, by=GROUPS).pvalue)
    frame = reader(io.BytesIO(f"{text},,,\n,,,\n".encode()))
    result = covara.manova(frame, by="g")
    assert (result.pvalue, result.omitted) == (expected, 2)
    assert Moments.from_data(frame, columns=["a"]).omitted == 2
    assert spectral.cca(frame, frame, columns=(["a"], ["b"])).omitted == 2

    frame = reader(io.BytesIO(f"{text}1,2,3,\n".encode()))
    with pytest.raises(ValueError, match="missing label in row 24"):
        covara.manova(frame, by="g")
    result = covara.manova(frame, by="g", nan_policy="omit")
    assert (result.pvalue, result.omitted) == (expected, 1)
    with pytest.raises(ValueError, match="column 'a', row 24"):
        covara.mean_test(reader(io.BytesIO(f"{text},,,u\n".encode())), columns=["a"])


@each_library
@pytest.mark.parametrize("nan_policy", ["raise", "omit"])
def test_an_empty_column_is_named(frame, nan_policy):
    with pytest.raises(ValueError, match="column 'e' of x is empty"):
        covara.manova(frame({**COLUMNS, "e": [None] * 24}), by=GROUPS, nan_policy=nan_policy)


def test_other_columns_are_described_in_their_librarys_words():
    with pytest.raises(TypeError, match=r"column 'v' .* \(dtype category\)"):
        covara.mean_test(pd.DataFrame({"v": pd.Categorical([1, 2, 3], ordered=True)}))
    with pytest.raises(TypeError, match="text such as '2,5' in row 1"):
        covara.mean_test(pd.DataFrame({"v": ["1", "2,5", "3"]}))


@each_library
def test_half_precision_beside_other_columns(frame):
    half = X[:, 0].astype("f2")
    moments = Moments.from_data(frame({"h": half, "i": pd.Series(GROUPS == 1).to_numpy()}))
    assert_allclose(moments.cov, np.cov(half.astype(float), GROUPS))


def test_options_in_any_letter_case(capsys):
    assert_allclose(covara.adjust_pvalues([0.01, 0.04, 0.03], "BH"), [0.03, 0.04, 0.04])
    for name in ("Pillai", "ROY", "Wilks"):
        upper, lower = (covara.manova(X, by=GROUPS, statistic=s) for s in (name, name.lower()))
        assert str(upper) == str(lower)
    assert graphical.lasso(X, 0.1, scale="None", nan_policy="OMIT").scale == "none"
    assert covara.correlation_test(X, alternative="Less", method="EXACT").alternative == "less"
    assert main(["NULL", "Sphericity", "--P", "3", "--df=9", "--Draws=1000"]) == 0


@each_library
@pytest.mark.parametrize("test", [covara.mean_test, covara.max_mean_test])
def test_a_second_sample_is_no_hypothesis(frame, test):
    with pytest.raises(ValueError, match="two_sample_mean_test"):
        test(frame(COLUMNS), frame(COLUMNS))


@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_the_padding_of_a_sparse_format_is_not_known(form):
    star = np.array([[1, 0.5, 0.5, 0.5], [0.5, 1, 0, 0], [0.5, 0, 1, 0], [0.5, 0, 0, 1]])
    partial = sparse.csr_array(star).asformat(form)
    assert graphical.complete(partial).cov[1, 2] == pytest.approx(0.25)
    chain = sparse.diags_array([0.5, 1, 0.5], offsets=[-1, 0, 1], shape=(3, 3))
    padded = sparse.kron(sparse.eye_array(2), chain, format="bsr")
    assert graphical.complete(padded).cov[0, 2] == pytest.approx(0.25)


def test_integers_that_float64_cannot_tell_apart_are_refused():
    stamps = 2**60 + np.array(DIGITS)
    for given in (stamps, pd.DataFrame({"t": stamps, "x": X[:12, 0]}), pl.Series(stamps)):
        with pytest.raises(ValueError, match="subtract an offset"):
            Moments.from_data(given)
    spread_out = Moments.from_data(2**60 + 10**9 * np.array(DIGITS))
    assert_allclose(spread_out.cov, 1e18 * np.var(DIGITS, ddof=1))


def test_dicts_are_held_to_the_same_rules():
    records = pd.DataFrame(COLUMNS).assign(row=range(24)).to_dict("records")
    with pytest.raises(ValueError, match="'row' of x only numbers the rows"):
        covara.mean_test(records)
    assert_allclose(Moments.from_data(records, columns=["a", "b", "c"]).mean, X.mean(axis=0))
    with pytest.raises(TypeError, match="make a frame of it"):
        covara.mean_test(COLUMNS)
    law = Gaussian(cov=np.eye(3), names=[1, 2, 3])
    assert law.condition({1: 0.0}).names == law.condition(pd.Series({1: 0.0})).names == (2, 3)
