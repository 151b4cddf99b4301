"""Rolling moments, against each window by itself in extended precision."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import Moments


def check(x, window, step=1):
    moments = Moments.rolling(x, window, step)
    windows = np.lib.stride_tricks.sliding_window_view(x, window, -2)[..., ::step, :, :]
    gaps = windows.astype(np.longdouble) - windows[..., :1]
    shift = gaps.mean(-1)
    gaps -= shift[..., None]
    cov = gaps @ gaps.mT / (window - 1)
    sd = np.sqrt(cov.diagonal(0, -2, -1))
    assert (moments.n, moments.cov.shape) == (window, cov.shape)
    assert (abs(moments.cov - cov) <= 1e-14 * sd[..., None] * sd[..., None, :]).all()
    assert (abs(moments.mean_minus(windows[..., 0]) - shift) <= 1e-14 * (sd + abs(shift))).all()
    assert_array_equal(moments.cov, moments.cov.mT)


@pytest.mark.parametrize("p", [1, 3, 8, 10, 23, 41])
@pytest.mark.parametrize("window, step", [(2, 1), (21, 1), (60, 1), (61, 3), (20, 31), (150, 1)])
def test_each_window_is_as_if_alone(p, window, step):
    check(np.random.default_rng(p).standard_normal((150, p)), window, step)


def test_stacks_and_layouts():
    x = np.random.default_rng(0).standard_normal((2, 3, 77, 5))
    for rows in (x, np.asfortranarray(x), x[:, :, ::-1], (100 * x).astype(int)):
        check(rows, 30)
    assert Moments.rolling(x[:0], 30).cov.shape == (0, 3, 48, 5, 5)


def test_huge_values_jumps_and_constant_stretches_leave_no_trace():
    x = np.random.default_rng(0).standard_normal((400, 4))
    x[[0, 77, 199], 0] = 1e100, -1e15, 1e30
    x[130:, 1] += 1e10
    x[100:250, 2] = 0.1
    x[:, 3] += np.arange(400) * 1e3
    check(x, 40)


def test_threads_change_no_bit():
    x, results = np.random.default_rng(0).standard_normal((20_000, 3)), []
    for count in (1, 3):
        with covara.threads(count):
            results.append(Moments.rolling(x, 100).cov)
    assert_array_equal(*results)


@pytest.mark.parametrize("window, step", [(3, 1), (25, 1), (3, 9)])
def test_frames_and_refusals(window, step):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((50, 2)), columns=["a", "b"])
    with pytest.raises(ValueError, match=r"column 'b' .* beyond the range"):
        Moments.rolling(frame * [1, 1e-170], window, step)
    frame.loc[33, "b"] = np.nan
    with pytest.raises(ValueError, match="column 'b', row 33"):
        Moments.rolling(frame, window, step)
    moments = Moments.rolling(frame, window, step, nan_policy="omit")
    assert (moments.names, moments.omitted) == (("a", "b"), 1)
    assert_allclose(moments.mean, frame.dropna().rolling(window).mean()[window - 1 :: step])
    with pytest.raises(ValueError, match="at most the 50 usable rows"):
        Moments.rolling(frame, 51, columns=["a"])
