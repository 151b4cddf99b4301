from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covara import Moments
from covara._inputs._points import read_points
from covara._samples import read, read_groups, rows_side_by_side
from support import run_python

COLUMNS = {"a": [1, 3, None, 8], "b": [2.0, 5.0, 1.0, 4.0], "c": [True, False, True, None]}
FRAMES = {
    "pandas": lambda columns: pd.DataFrame(columns),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "table": pa.table,
}
each_library = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@each_library
def test_missing_values_are_named_or_counted(frame):
    with pytest.raises(ValueError, match=r"NaN.* in column 'a', row 2"):
        Moments.from_data(frame(COLUMNS))
    data = read(frame(COLUMNS), nan_policy="omit")
    assert (data.names, data.n, data.omitted, data.moments.omitted) == (("a", "b", "c"), 2, 2, 2)
    assert_array_equal(data.rows, [[1, 2, 1], [3, 5, 0]])
    assert Moments.from_data(frame({"a": COLUMNS["a"]}), nan_policy="omit").omitted == 1


@each_library
def test_text_and_infinity_are_refused_by_name(frame):
    with pytest.raises(TypeError, match="column 't' of x must hold real numbers"):
        read(frame({"a": [1, 2], "t": ["1", "2"]}))
    # pandas 2 tries the column as integers.
    with np.errstate(invalid="ignore"):
        infinite = frame({"a": [1, 2], "b": [0.5, np.inf]})
    with pytest.raises(ValueError, match="inf in column 'b', row 1"):
        read(infinite, nan_policy="omit")


def test_other_kinds_of_column():
    for frame in (pd.DataFrame, pl.DataFrame):
        assert read(frame({"d": [Decimal("1.5"), Decimal("2.5")]})).moments.mean == 2
    for column in (pd.Categorical([1, 2]), pd.to_datetime([0, 1]), [1j, 2], [1, "x"]):
        with pytest.raises(TypeError, match="column 'v' of x"):
            read(pd.DataFrame({"v": column}))
    assert read(pd.DataFrame({"a": np.ones(2, "f4"), "b": [1.0, 2]})).epsilon == 2.0**-23
    assert read(pl.Series("s", [1, 2])).names == ("s",)
    assert read(pd.Series([1, 2])).names is None
    with pytest.raises(ValueError, match="repeated column names"):
        read(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(TypeError, match="lazy"):
        read(pl.LazyFrame({"a": [1]}))
    with pytest.raises(TypeError, match="rows themselves"):
        _ = read(Moments(3, [1])).rows


@each_library
def test_grouping_columns(frame):
    table = frame({"g": list("babab"), "v": [1, 2, 3, 4, None], "h": [1, 1, 2, 1, 1]})
    groups = read_groups([table], ["g", "h"], "omit")
    assert [group.key for group in groups] == [("a", 1), ("b", 1), ("b", 2)]
    assert [group.rows.tolist() for group in groups] == [[[2], [4]], [[1]], [[3]]]
    assert [group.omitted for group in groups] == [0, 1, 0]
    first = read_groups([table], "g", "omit")[0]
    assert (first.argument, first.names) == ("group 'a'", ("v", "h"))
    with pytest.raises(ValueError, match="column 'v', row 4"):
        [group.moments for group in read_groups([table], "g")]
    with pytest.raises(ValueError, match="unknown name 'k'"):
        read_groups([table], "k")
    with pytest.raises(ValueError, match="'g' has a missing label in row 1"):
        read_groups([frame({"g": ["a", None], "v": [1, 2]})], "g")


def test_labels():
    x = np.arange(8.0).reshape(4, 2)
    labels = ["u", "t", "u", "t"]
    for by in (labels, np.array(labels), pd.Series(labels), pd.Categorical(labels), [2, 1, 2, 1]):
        assert_array_equal(read_groups([x], by)[0].rows, x[1::2])
    assert read_groups([np.stack([x, x])], labels)[0].rows.shape == (2, 2, 2)
    assert len(read_groups([x], [labels, [1, 1, 2, 2]])) == 4
    assert read_groups([np.c_[x, [1, 0, 1, 0]]], -1)[1].rows.tolist() == x[::2].tolist()
    assert read_groups([pd.DataFrame(np.c_[x, [1, 0, 1, 0]])], 2)[1].names == (0, 1)
    for missing in (None, np.nan, pd.NA, pd.NaT):
        with pytest.raises(ValueError, match="missing label in row 2"):
            read_groups([x], ["u", "t", missing, "t"])
    with pytest.raises(ValueError, match="3 labels, for 4 rows"):
        read_groups([x], labels[:3])
    with pytest.raises(ValueError, match="different orders"):
        read_groups([pd.DataFrame(x)], pd.Series(labels)[::-1])


def test_samples_are_aligned_by_name():
    frame = pd.DataFrame({"a": [1.0, 2, 4], "b": [5.0, 7, 6]})
    swapped = frame[["b", "a"]]
    for group in read_groups([frame.to_numpy(), frame, swapped, Moments.from_data(swapped)]):
        assert group.names == group.moments.names == ("a", "b")
        assert_allclose(group.moments.cov, frame.cov())
    with pytest.raises(ValueError, match="group 1 has the extra variables"):
        read_groups([frame, frame.assign(c=1)])
    with pytest.raises(ValueError, match="group 1 must have 2 variables"):
        read_groups([frame, [1, 2]])


def test_side_by_side_omits_from_both():
    x, y, omitted = rows_side_by_side([1, np.nan, 3, 4], [5, 6, np.nan, 8], "omit")
    assert (x.values.tolist(), y.values.tolist(), omitted) == ([[1], [4]], [[5], [8]], 2)
    with pytest.raises(ValueError, match="same rows"):
        rows_side_by_side([1, 2], [1, 2, 3])


def test_points_are_aligned_by_name():
    names = ("a", "b")
    for point in ({"b": 2, "a": 1}, pd.Series({"b": 2, "a": 1}), pd.Series([1, 2]), [1, 2]):
        assert read_points(point, 2, names).tolist() == [1, 2]
    for frame in (pd.DataFrame, pl.DataFrame):
        assert read_points(frame({"t": ["x"], "b": [2], "a": [1]}), 2, names).tolist() == [[1, 2]]
    assert read_points(pd.Series([1, 2], name="a"), 1, ("a",)).tolist() == [[1], [2]]
    with pytest.raises(ValueError, match=r"lacks the variables \['b'\]"):
        read_points(pd.DataFrame({"a": [1], "c": [2]}), 2, names)
    with pytest.raises(ValueError, match="index 1 has nan in column 'b'"):
        read_points([[1, 2], [3, np.nan]], 2, names)


def test_arrays_import_no_frame_library():
    code = """
        import sys, covara
        covara.Moments.from_data([[1, 2], [3, 5]]) + covara.Moments(3, [0, 0], [[1, 0], [0, 1]])
        print({"narwhals", "pandas", "scipy"} & set(sys.modules))
    """
    assert run_python(code).strip() == "set()"


@each_library
def test_a_list_of_frames_is_stacked_by_name(frame):
    a, b = [1.0, 3, 8], [2.0, 5, 4]
    moments = Moments.from_data([frame({"a": a, "b": b}), frame({"b": b, "a": a})])
    assert moments.names == ("a", "b")
    assert_allclose(moments.cov, [[[13, 2.5], [2.5, 7 / 3]]] * 2)
    with pytest.raises(ValueError, match=r"x\[1\] lacks the variables \['b'\]"):
        read([frame({"a": a, "b": b}), frame({"a": a, "c": b})])
    with pytest.raises(ValueError, match="a stack needs one shape"):
        read([frame({"a": a}), frame({"a": a[:2]})])


@pytest.mark.parametrize("record", [dict, pd.Series])
def test_a_list_of_records_is_read_by_name(record):
    rows = [record({"a": 1, "b": 2}), record({"b": 5, "a": 3}), record({"a": np.nan, "b": 0})]
    data = read(rows, nan_policy="omit")
    assert data.names == ("a", "b")
    assert_array_equal(data.rows, [[1, 2], [3, 5]])
    assert_array_equal(read_points(rows[:2], 2, ("b", "a")), [[2, 1], [5, 3]])


def test_a_list_of_covariances_is_stacked_by_name():
    cov = pd.DataFrame([[4.0, 1], [1, 9]], index=["a", "b"], columns=["a", "b"])
    moments = Moments(5, cov=[cov, cov.iloc[::-1, ::-1]])
    assert moments.names == ("a", "b")
    assert_array_equal(moments.cov, [cov, cov])


def test_an_integer_index_is_matched_to_integer_names():
    assert_array_equal(read_points(pd.Series({30: 1, 20: 2}), 2, (20, 30)), [2, 1])
    assert_array_equal(read_points(pd.Series([1, 2]), 2, (20, 30)), [1, 2])
    with pytest.raises(ValueError, match=r"lacks the variables \[30\]"):
        read_points(pd.Series({10: 1, 20: 2}), 2, (20, 30))
    with pytest.raises(ValueError, match="must have shape"):
        read_points(pd.Series([1, 2, 3]), 2, (0, 1))


def test_columns_in_a_mapping_must_share_their_row_order():
    column = pd.Series([1.0, 2, 3])
    with pytest.raises(ValueError, match="same index in different orders"):
        read_points({"a": column, "b": column[::-1]}, 2, ("a", "b"))


@pytest.mark.parametrize("kinds", [[pl.Int8] * 2, [pl.Int128] * 2, [pl.Int16, pl.Float64]])
def test_integers_of_any_width_are_exact(kinds):
    frame = pl.DataFrame(
        {"a": [1, None, 3, 8], "b": [2, 0, 5, 4]}, dict(zip("ab", kinds, strict=True))
    )
    data = read(frame, nan_policy="omit")
    assert data.epsilon == np.finfo(float).eps
    assert_allclose(data.moments.cov, [[13, 2.5], [2.5, 7 / 3]])


@pytest.mark.parametrize(
    "entry", [np.complex64(1j), np.timedelta64(3, "s"), np.datetime64(3, "ns")]
)
def test_objects_that_only_convert_to_floats_are_refused(entry):
    with pytest.raises(TypeError, match="column 'a' of x must hold real numbers"):
        read(pd.DataFrame({"a": pd.Series([1, entry], dtype=object)}))


def test_an_arrow_batch_keeps_its_names():
    batch = pa.RecordBatch.from_pydict({"b": [1.0, 2, 6], "a": [0.0, 1, 2]})
    moments = Moments.from_data(batch)
    assert (list(moments.names), list(moments.mean)) == (["b", "a"], [3, 1])
