"""The one way in for data, and the names that travel with it.

=========================  ==========================================================
`read(x)`                  One sample as `Data`: its rows, moments, names and count
`read_groups(samples, by)` Several samples of the same variables, given or split by `by`
`read_side_by_side(x, y)`  Two sets of variables measured on the same rows
`read_points(x, p, names)` Points of shape ``(..., p)``, aligned by name
`read_matrix(cov, names)`  Square matrices, aligned by name, and their names
`Named`, `to_frame`        What gives a result ``.names`` and ``.to_frame()``
=========================  ==========================================================
"""

from ._groups import read_groups
from ._moments import Moments
from ._names import Named, Names, checked_names, column_label, names_at, order_by_name, to_frame
from ._points import point_names, read_matrix, read_points
from ._rows import NanPolicy
from ._samples import Data, read, read_side_by_side

__all__ = [
    "Data",
    "Moments",
    "Named",
    "Names",
    "NanPolicy",
    "checked_names",
    "column_label",
    "names_at",
    "order_by_name",
    "point_names",
    "read",
    "read_groups",
    "read_matrix",
    "read_points",
    "read_side_by_side",
    "to_frame",
]
