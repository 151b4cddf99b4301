from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covara import Moments
from covara._data import read, read_groups, read_points, read_side_by_side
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
    with pytest.raises(ValueError, match="inf in column 'b', row 1"):
        read(frame({"a": [1, 2], "b": [0.5, np.inf]}), nan_policy="omit")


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
        read_groups([table], "g")
    with pytest.raises(ValueError, match="unknown name 'k'"):
        read_groups([table], "k")
    with pytest.raises(ValueError, match="'g' has a missing label in row 1"):
        read_groups([frame({"g": ["a", None], "v": [1, 2]})], "g", "omit")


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
    x, y = read_side_by_side([1, np.nan, 3, 4], [5, 6, np.nan, 8], "omit")
    assert (x.rows.tolist(), y.rows.tolist(), y.omitted) == ([[1], [4]], [[5], [8]], 2)
    with pytest.raises(ValueError, match="same rows"):
        read_side_by_side([1, 2], [1, 2, 3])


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
