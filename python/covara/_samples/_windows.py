"""Windows that slide along the rows of a sample."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import FloatArray
from ._rounding import Suspects, settle
from ._rows import Rows

#: Windows that move by at least this share of their rows are quicker computed one by one.
_LEAST_SHARE_MOVED = 1 / 20


def rolling_sums(
    rows: Rows, window: int, step: int, tolerant: bool
) -> tuple[list[FloatArray], bool]:
    """As the kernel for moments returns them. Bad rows are refused, unless `tolerant`."""
    if step >= window * _LEAST_SHARE_MOVED:
        windows = sliding_window_view(rows.values, window, axis=-2)[..., ::step, :, :]
        sums, regular = _core.data.moments(windows.mT)
    else:
        sums, regular = _core.data.rolling(rows.values, window, step)

    def varies(suspects: Suspects) -> NDArray[np.bool_]:
        *sets, windows, columns = suspects
        used, columns = np.unique(columns, return_inverse=True)
        values = rows.values[..., used]
        changes = np.cumsum(values != np.roll(values, 1, axis=-2), axis=-2)
        first, last = windows * step, windows * step + window - 1
        return np.asarray(changes[*sets, last, columns] > changes[*sets, first, columns])

    if not regular:
        settle(rows, sums, tolerant, varies)
    return sums, regular
