"""SciPy's sparse matrices as the compressed rows that the core reads."""

from __future__ import annotations

import sys
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from .._inputs._arguments import RealArray, real_array
from .._inputs._types import CsrArray, SparseMatrix

Indices: TypeAlias = NDArray[np.uint32]

MAX_ENTRIES = 2**31 - 1


class SparseRows(NamedTuple):
    """A square matrix, or its transpose, with each row's columns ascending."""

    starts: NDArray[np.uint32 | np.int64]
    columns: NDArray[np.uint32 | np.int64]
    values: RealArray


def is_sparse(value: object) -> bool:
    # Whoever holds a sparse matrix has imported scipy.sparse, which is slow to load.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def indices(values: ArrayLike) -> Indices:
    return np.ascontiguousarray(values, dtype=np.int32).view(np.uint32)


def require_square(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"{name} must be a square matrix, but has shape {shape}")


def stored_rows(matrix: SparseMatrix, name: str, *, padding: bool = False) -> SparseRows:
    """The stored entries of a sparse matrix, zeros included, with repeats added up.

    BSR and DIA fill their blocks and diagonals with zeros that the user never gave. Those are
    left out, unless `padding` is wanted. A diagonal of nothing but zeros is no padding.
    """
    require_square(matrix.shape, name)
    if max(matrix.nnz, matrix.shape[0]) > MAX_ENTRIES:
        raise ValueError(f"{name} may have at most {MAX_ENTRIES} rows and stored entries")
    if matrix.format == "dia":
        # SciPy drops this format's zeros when it converts, so convert the entries' numbers.
        data = real_array(matrix.data, name)
        numbers = np.arange(1, data.size + 1).reshape(data.shape)
        if not padding:
            numbers[(data == 0) & data.any(axis=1, keepdims=True)] = 0
        rows = stored_rows(type(matrix)((numbers, matrix.offsets), matrix.shape).tocsr(), name)
        return rows._replace(values=data.ravel()[rows.values - 1])
    if matrix.format == "bsr" and matrix.blocksize != (1, 1) and not padding:
        matrix = matrix.tocsr(copy=True)
        matrix.eliminate_zeros()
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    used = slice(matrix.nnz)
    values = real_array(matrix.data[used], name)
    return SparseRows(_either_width(matrix.indptr), _either_width(matrix.indices[used]), values)


def _either_width(numbers: RealArray) -> NDArray[np.uint32 | np.int64]:
    return np.ascontiguousarray(numbers) if numbers.dtype == np.int64 else indices(numbers)


def marked_rows(mask: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """The starts and columns of the true entries of a square matrix."""
    p, places = len(mask), mask.ravel().nonzero()[0]
    return indices(places.searchsorted(np.arange(p + 1) * p)), indices(places % max(p, 1))


def sparse_array(starts: Indices, columns: Indices, values: RealArray) -> CsrArray:
    shape = (len(starts) - 1,) * 2
    matrix = scipy.sparse.csr_array(
        (values, columns.view(np.int32), starts.view(np.int32)), shape=shape
    )
    matrix.has_canonical_format = True
    return matrix
