"""The one way in for rows of data, and their moments.

=========================  ==========================================================
`read(x)`                  One sample as `Data`: its rows, moments, names and count
`read_groups(samples, by)` Several samples of the same variables, given or split by `by`
`rows_side_by_side(x, y)`  Two sets of variables measured on the same rows
`with_columns(x, columns)` Some columns of data, chosen before they are converted
=========================  ==========================================================
"""

from typing import TypeAlias

from numpy.typing import ArrayLike

# Threads can deadlock if one enters a package by a private module, so the package comes first.
from .. import linalg  # noqa: F401
from ._data import Data, read, rows_side_by_side
from ._groups import read_groups
from ._moments import Moments
from ._rows import NanPolicy
from ._shrinkage import Shrinkage, shrink
from ._table import with_columns

#: Rows as an array or a frame, their moments, or a sample that is already read.
DataLike: TypeAlias = ArrayLike | Moments | Data

__all__ = [
    "Data",
    "DataLike",
    "Moments",
    "NanPolicy",
    "Shrinkage",
    "read",
    "read_groups",
    "rows_side_by_side",
    "shrink",
    "with_columns",
]
