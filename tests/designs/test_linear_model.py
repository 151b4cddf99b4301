"""The linear model against differences of residual sums of squares, computed with NumPy."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import covara
from covara import linear_model

RNG, N = np.random.default_rng(1), 61
DATA = pd.DataFrame(RNG.standard_normal((N, 5)).round(3), columns=["y1", "y2", "y3", "x", "z"])
DATA["a"] = RNG.choice(list("pqr"), N, p=[0.45, 0.3, 0.25])
DATA["b"] = RNG.choice(["u", "v"], N, p=[0.6, 0.4])
# Nested in a, with two or three levels in each.
DATA["c"] = DATA.a + np.where(DATA.a == "p", np.arange(N) % 3, np.arange(N) % 2).astype(str)
Y = DATA[["y1", "y2", "y3"]].to_numpy()
GAPPY = DATA[(DATA.a != "q") | (DATA.b != "v")]


def fit(right, data=DATA, **options):
    return linear_model(f"y1 + y2 + y3 ~ {right}", data, **options)


def columns(term, data, coding=lambda dummies: dummies):
    found = np.ones((len(data), 1))
    for name in filter(None, term.split(":")):
        own = data[[name]] if name in "xz" else coding(pd.get_dummies(data[name]).to_numpy(float))
        found = np.einsum("ij,ik->ijk", found, own).reshape(len(data), -1)
    return found


def error(blocks, data):
    basis, y = linalg.orth(np.hstack([*blocks, np.zeros((len(data), 1))]), 1e-9), data.iloc[:, :3]
    residuals = y.to_numpy() - basis @ (basis.T @ y.to_numpy())
    return residuals.T @ residuals, len(data) - basis.shape[1]


def assert_roots(result, h, e, df_hyp):
    assert result.df_hyp == df_hyp
    assert_allclose(result.roots, linalg.eigvalsh(h, e)[::-1][: min(len(e), df_hyp)], rtol=1e-7)


@pytest.mark.parametrize("kind", [1, 2])
@pytest.mark.parametrize(
    ("right", "data"),
    [
        *((right, DATA) for right in ["x + a * b", "a * x * z", "a / c", "a / b + x", "a:b"]),
        *((right, DATA) for right in ["0 + x + a", "x + x:b", "a:b + a:c", "(a / c) * x"]),
        ("x + a * b", GAPPY),
    ],
)
def test_types_1_and_2_compare_nested_models(right, data, kind):
    model = fit(right, data)
    terms = [""] * (not right.startswith("0")) + list(model.terms)
    e, df = error([columns(term, data) for term in terms], data)
    assert_allclose(model.residual_cov, e / df)
    for term, result in model.anova(kind).items():
        given = [t for t in terms if not set(term.split(":")) <= set(t.split(":"))]
        given = terms[: terms.index(term)] if kind == 1 else given
        without, df0 = error([columns(t, data) for t in given], data)
        within, df1 = error([columns(t, data) for t in [*given, term]], data)
        assert_roots(result, without - within, e, df0 - df1)


@pytest.mark.parametrize("right", ["x + a * b", "a * x * z"])
def test_type_3_drops_columns_that_sum_to_zero(right):
    model = fit(right)
    blocks = {t: columns(t, DATA, lambda d: d[:, 1:] - d[:, :1]) for t in ["", *model.terms]}
    e, df = error(blocks.values(), DATA)
    for term, result in model.anova(3).items():
        without, df0 = error([block for t, block in blocks.items() if t != term], DATA)
        assert_roots(result, without - e, e, df0 - df)


def test_nested_levels_count_equally_in_their_parent():
    model, cells = fit("a / c"), DATA.groupby("c")
    weights = pd.get_dummies(cells.a.first()).to_numpy(float).T
    contrasts = np.diff(weights / weights.sum(1, keepdims=True), axis=0)
    gaps = contrasts @ cells[["y1", "y2", "y3"]].mean().to_numpy()
    h = gaps.T @ np.linalg.solve(contrasts / cells.size().to_numpy() @ contrasts.T, gaps)
    assert_roots(model.anova(3)["a"], h, model.residual_cov * model.df_error, 2)
    assert (len(model.pairwise("a")), len(model.pairwise("c"))) == (3, 21)


@pytest.mark.parametrize(
    "right",
    [
        *["x + a * b", "0 + a + x", "a:x", "a / b", "a:b", "b * poly(x, 2)", "a * x * z", "1"],
        *["C(a, Treatment('q')) * C(b, Sum)", "C(a, contr.helmert) * center(x) + I(z ** 2)"],
        "C(a, levels=['r', 'q', 'p']) + bs(x, df=4)",
    ],
)
def test_coefficients_are_those_of_formulaics_matrix(right):
    model, matrix = fit(right), formulaic.model_matrix(right, DATA)
    x = matrix.to_numpy(float)
    expected = np.linalg.lstsq(x, Y)[0]
    assert model.coefficient_names == tuple(matrix)
    assert_allclose(model.to_frame(), expected, atol=1e-11)
    assert_allclose(model.residuals, Y - x @ expected, atol=1e-11)
    assert_allclose(model.predict(), x @ expected, atol=1e-11)
    copy = pickle.loads(pickle.dumps(model))
    assert_allclose(copy.predict(DATA[5:7]), x[5:7] @ expected, atol=1e-11)
    assert_allclose(model.predict(DATA.iloc[5]), x[5:6] @ expected, atol=1e-11)
    variances = np.outer(np.linalg.inv(x.T @ x).diagonal(), model.residual_cov.diagonal())
    assert_allclose(model.standard_errors**2, variances)


def table(model, kind=2):
    return model.anova(kind).to_frame().to_numpy()


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_coding_unused_levels_odd_names_and_the_frames_library_do_not_matter(kind):
    expected = table(fit("x + a * b"), kind)
    unused = DATA.assign(a=pd.Categorical(DATA.a, list("srpq")), b=DATA.b == "u")
    odd = DATA.rename(columns={"a": "a: 1/0", "x": "x.cm", "b": "C", "y1": 7})
    for model in (
        fit("x + C(a, Helmert) * C(b, Treatment('v'))"),
        fit("x + a * b", unused),
        fit("x + C(a) * b", DATA.assign(a=DATA.a.map({"p": 5, "q": 1, "r": 2}))),
        fit("x + a * b", pl.from_pandas(DATA)),
        fit("x + a * b", DATA.to_dict("list")),
        linear_model("`7` + I(2 * y2) + y3 ~ I(x.cm) + C(`a: 1/0`) * C(C)", odd),
        linear_model("x + a * b", DATA, responses=Y),
        linear_model("~ x + a * b", DATA, columns=["y1", "y2", "y3"]),
    ):
        assert_allclose(table(model, kind), expected, rtol=1e-9)


def test_offsets_and_units_cost_no_digits():
    whole = DATA.assign(**(1000 * DATA.iloc[:, :5]).round())
    moved = whole.assign(x=whole.x + 1e13, z=(whole.z - 1e12) * 2.0**-300, y1=whole.y1 + 1e14)
    moved["y2"] *= 1e-100
    for kind in 1, 2:
        assert_allclose(table(fit("a * x * z", moved), kind), table(fit("a * x * z", whole), kind))
    first, second = fit("x + a * b", moved), fit("x + a * b", whole)
    assert_allclose(table(first, 3), table(second, 3))
    assert_allclose(first.coefficients[1:, 0], second.coefficients[1:, 0])
    assert_allclose(first.pairwise("a"), second.pairwise("a"))
    assert_allclose(first.test(["x", "a"]).pvalue, second.test(["x", "a"]).pvalue)
    assert_allclose(table(fit("x", DATA.assign(x=DATA.x * 1e-200)), 3), table(fit("x"), 3))


def test_a_huge_effect_in_a_later_term_keeps_its_small_root():
    y = Y + 1e7 * np.outer(DATA.a == "q", [1, 2, -1])
    blocks = [columns(term, DATA, lambda dummies: dummies[:, 1:]) for term in ["", "x", "b", "a"]]
    triangle = np.linalg.qr(np.hstack([*blocks, y]), mode="r")
    expected = linalg.svdvals(triangle[3:5, 5:] @ np.linalg.inv(triangle[5:, 5:])) ** 2
    found = linear_model("x + b + a", DATA, responses=np.stack([Y, y])).anova(1)["a"].roots
    assert_allclose(found[1], expected, rtol=1e-5)


def test_manova_is_the_one_way_case():
    model, result = fit("a"), covara.manova(DATA, by="a", columns=["y1", "y2", "y3"])
    assert_allclose(model.anova()["a"].pvalue, result.pvalue)
    assert_allclose(model.univariate(), result.univariate())
    assert_allclose(model.pairwise("a"), result.pairwise())


def test_one_response_at_a_time_is_a_regression():
    line = stats.linregress(DATA.x, DATA.y2)
    assert_allclose(fit("x").univariate().pvalue["x", "y2"], line.pvalue)
    wide = linear_model("a", DATA[:9], responses=RNG.standard_normal((9, 20)))
    assert len(wide.univariate()) == 20
    with pytest.raises(ValueError, match="too few rows: 9, but a multivariate test needs"):
        wide.anova()


def test_a_general_hypothesis():
    model, x = fit("x + a"), formulaic.model_matrix("x + a", DATA).to_numpy(float)
    left, right = np.array([[0, 1, 0, 0], [1, 0, 1, -1]]), np.array([[1, 0], [-1, 1], [0, -1]])
    value = np.array([[0.5, 0], [0, -1]])
    gaps = left @ np.linalg.lstsq(x, Y)[0] @ right - value
    h = gaps.T @ np.linalg.solve(left @ np.linalg.inv(x.T @ x) @ left.T, gaps)
    e = right.T @ model.residual_cov @ right * model.df_error
    for contrasts in left, ["x", "Intercept + a[T.q] = a[T.r]"]:
        assert_roots(model.test(contrasts, right, value), h, e, 2)
    labelled = pd.DataFrame(right, index=["y1", "y2", "y3"])[::-1]
    assert_roots(model.test([*left, left[0]], labelled, [*value, value[0]]), h, e, 2)
    assert_allclose(model.test("a").pvalue, model.anova()["a"].pvalue)
    assert_allclose(model.test({"x": 2}, "y3").pvalue, model.univariate().pvalue["x", "y3"])
    assert_allclose(model.test("x = 1").pvalue, model.test("x", value=1).pvalue)
    crossed = fit("a * b")
    equal = crossed.test("a[T.q]:b[T.v] = a[T.r]:b[T.v]")
    assert_allclose(equal.pvalue, crossed.test([0, 0, 0, 0, 1, -1]).pvalue)
    with pytest.raises(ValueError, match="could be positions or weights"):
        model.test("x", [0, 1, 2])
    with pytest.raises(ValueError, match="value contradicts itself"):
        model.test(["x = 1", "x = 2"])


@pytest.mark.parametrize("shape", [(2, 9, N, 3), (11, N, 1), (2, N, 5), (5, N, 26), (0, N, 2)])
@pytest.mark.parametrize("right", ["x + a * b", "0 + x"])
def test_a_stack_shares_the_design(shape, right):
    stack = RNG.standard_normal(shape).astype(np.float32) + 3
    model, x = linear_model(right, DATA, responses=stack), formulaic.model_matrix(right, DATA)
    x = x.to_numpy(float)
    expected = np.linalg.pinv(x) @ stack
    residuals = stack - x @ expected
    assert_allclose(model.coefficients, expected, atol=1e-11)
    assert_allclose(model.residual_cov, residuals.mT @ residuals / model.df_error, atol=1e-11)
    frame = model.anova().to_frame()
    if stack.size:
        last = linear_model(right, DATA, responses=stack.reshape(-1, *shape[-2:])[-1])
        assert_allclose(frame[-len(model.terms) :], table(last), rtol=1e-9)


def test_a_bad_member_of_a_stack_is_named_or_nan():
    stack = RNG.standard_normal((9, N, 2))
    stack[3, :, 1] = 0.1 * (DATA.a == "q") + 7
    with pytest.raises(ValueError, match="column 1 of the residuals at index 3 is constant"):
        linear_model("a", DATA, responses=stack).anova()
    stack[5, 8, 0] = np.nan
    with pytest.raises(ValueError, match=r"index 5 has a missing value .* column 0, row 8"):
        linear_model("a", DATA, responses=stack)
    model = linear_model("a", DATA, responses=stack, on_error="nan")
    assert np.flatnonzero(np.isnan(model.anova()["a"].pvalue)).tolist() == [3, 5]
    assert np.isnan(model.coefficients[5]).all() and model.pairwise("a").pvalue.isna().sum() == 6


def test_a_stack_that_changed_has_no_residuals():
    stack = RNG.standard_normal((600, N, 2))
    model = linear_model("a", DATA, responses=stack)
    stack[17, 3] += 1
    with pytest.raises(ValueError, match="responses has changed"):
        model.residuals  # noqa: B018


def test_missing_values_are_named_or_omitted():
    holes = DATA.assign(x=DATA.x.where(DATA.index != 4), a=DATA.a.where(DATA.index != 9))
    with pytest.raises(ValueError, match="column 'x', row 4"):
        fit("scale(x)", holes)
    with pytest.raises(ValueError, match="column 'a' of data has a missing label in row 9"):
        fit("a", holes)
    model = fit("scale(x) * a", holes, nan_policy="omit")
    assert model.omitted == 2 and fit("a", DATA.reindex(range(N + 3))).omitted == 3
    assert_allclose(model.coefficients, fit("scale(x) * a", holes.dropna()).coefficients)


def test_what_an_empty_cell_leaves_unknown_is_refused_by_name():
    model = fit("a * b", GAPPY)
    assert model.aliased == ("a[T.q]:b[T.v]",) and "empty cell" in repr(model.anova())
    assert_allclose(
        model.predict(GAPPY), GAPPY.groupby(["a", "b"])[["y1", "y2", "y3"]].transform("mean")
    )
    assert len(model.pairwise("a:b")) == 10
    for call in lambda: model.anova(3), lambda: model.pairwise("a"), lambda: model.predict(DATA):
        with pytest.raises(ValueError, match="'a:b' has an empty cell, a = 'q', b = 'v'"):
            call()


@pytest.mark.parametrize(
    ("right", "changes", "message"),
    [
        ("x + z", {"z": 1e9 + 0.1 * DATA.x}, "'z' is aliased with 'x'"),
        ("a + c", {}, "'a' has nothing left to test, since the term 'c' is aliased with 'a'"),
        ("z", {"z": np.inf}, "inf in column 'z', row 0"),
        ("z", {"z": np.nan}, "column 'z' of data is empty"),
        ("a + z", {"z": 0.1}, "'z' is constant"),
        ("a", {"a": "p"}, "'a' has only the level 'p'"),
        ("a", {"a": [f"id{i}" for i in range(N)]}, "another level in each"),
        ("a", {"a": ["P", *DATA.a[1:]]}, "differ only in letter case"),
        ("x", {"x": DATA.x.astype(str).str.replace(".", ",")}, "'x' of data holds numbers as text"),
        ("x", {"x": pd.date_range("2020", periods=N)}, "holds dates"),
        ("log(x)", {}, r"'log\(x\)' in formula is not finite for {'x': -"),
        ("w", {}, "formula names 'w', but data has"),
        ("a +", {}, "cannot read formula"),
        ("y1", {}, "both a response and a predictor"),
        ("a", {"y2": DATA.y1 - DATA.y3}, "'y3' of the residuals is collinear"),
    ],
)
def test_faults_are_named(right, changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(right, DATA.assign(**changes)).anova()


def test_a_labelled_value_is_matched_by_name():
    model, rows = fit("x + z + a"), ["x", "a[T.r]"]
    stated = model.to_frame().loc[rows] + np.array([[0.1, 0.2, 0.3], [-0.4, 0.5, 0.0]])
    expected = model.test(rows, value=stated.to_numpy()).pvalue
    assert_allclose(model.test(rows, value=stated.iloc[::-1, ::-1]).pvalue, expected)
    left = pd.DataFrame(np.eye(5), model.coefficient_names, model.coefficient_names).loc[rows]
    assert_allclose(model.test(left, value=stated[::-1]).pvalue, expected)
    row, column = stated.loc["x"], stated["y2"]
    for value in row[::-1], dict(row[::-1]):
        assert_allclose(model.test("x", value=value).pvalue, model.test("x", None, [*row]).pvalue)
    by_position = model.test(rows, "y2", [*column]).pvalue
    assert_allclose(model.test(rows, "y2", column[::-1]).pvalue, by_position)
    assert_allclose(model.test("x", "y2", row[["y2"]]).pvalue, model.test("x", "y2", row.y2).pvalue)
    with pytest.raises(ValueError, match=r"value lacks the variables \['y1'\]"):
        model.test("x", value=row.rename({"y1": "w"}))


def test_a_factor_as_a_whole_has_no_value_but_zero():
    model = fit("b")
    assert_allclose(model.test("b[T.v]", value=model.coefficients[1]).pvalue, 1)
    with pytest.raises(ValueError, match=r"value must be 0 .* 'b'.*b\[T.v\]"):
        model.test("b", value=model.coefficients[1])


def test_a_mapping_weights_the_responses():
    model = fit("a")
    expected = model.test("a", [[-1], [0], [1]]).pvalue
    assert_allclose(model.test("a", {"y3": 1, "y1": -1}).pvalue, expected)
    with pytest.raises(ValueError, match="responses has the extra variables"):
        model.test("a", {"w": 1})


def test_a_stack_has_a_frame_of_coefficients():
    frame = linear_model("x + a", DATA, responses=np.stack([Y, 2 * Y])).to_frame()
    expected = 2 * fit("x + a").to_frame()
    assert list(frame.loc[1].index) == list(expected.index)
    assert_allclose(frame.loc[1], expected)
