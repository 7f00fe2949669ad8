"""SciPy's sparse formats as the library takes them: compressed rows with ascending indices.

SciPy's conversions trust a matrix's indices, so those are checked first. Some of its methods, such as
``astype``, sort a matrix in place, so none of them is called on the caller's.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from . import _native
from ._model import Array, Data


class Compressed(NamedTuple):
    """Consecutive rows of a CSR matrix, which share its values and indices."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]


def canonical(X: Data, dtype: np.dtype[Any]) -> Data:
    """``X`` if it is canonical CSR of this type, and otherwise such a copy of what ``X.toarray()`` holds."""
    if X.ndim != 2 or X.shape[1] == 0:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    if X.dtype.kind not in "fiub":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    rows = _by_rows(X)
    if not _is_canonical(rows, *rows.shape):
        # Both conversions are stable sorts, so repeated entries add up in the order of the dense copy.
        rows = rows.tocsc().tocsr()
        rows.sum_duplicates()
    data, indices, indptr = (
        np.require(rows.data, dtype, ["C", "A"]),
        _integers(rows.indices),
        _integers(rows.indptr),
    )
    if data is rows.data and indices is rows.indices and indptr is rows.indptr:
        return rows
    return sparse.csr_array((data, indices, indptr), shape=rows.shape)


def view(matrix: Data, rows: slice) -> Compressed:
    """Some rows of a canonical matrix, without a copy unless it is unaligned, as it may be once unpickled."""
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    data, indices, indptr = (
        np.require(array, None, ["C", "A"]) for array in (matrix.data, matrix.indices, indptr)
    )
    return Compressed(data, indices, indptr, (len(indptr) - 1, matrix.shape[1]))


def _by_rows(X: Data) -> Data:
    """``X`` as CSR, with any repeated entries still apart and in their order."""
    if X.format == "coo":
        return _from_coordinates(X)
    if X.format == "csc":
        _is_canonical(X, X.shape[1], X.shape[0], "in the transpose of X, ")
    elif X.format == "bsr":
        height, width = X.blocksize
        _is_canonical(X, X.shape[0] // height, X.shape[1] // width, "counting the blocks of X, ")
    return X.tocsr()


def _from_coordinates(X: Data) -> Data:
    for axis, indices, size in zip(("row", "column"), (X.row, X.col), X.shape, strict=True):
        if len(indices) != len(X.data):
            raise ValueError(f"X has {len(indices)} {axis} indices but {len(X.data)} values")
        if len(indices) and not 0 <= indices.min() <= indices.max() < size:
            entry = np.argmax((indices < 0) | (indices >= size))
            raise ValueError(
                f"entry {entry + 1} of X has the {axis} index {indices[entry]}; "
                f"it must be from 0 to {size - 1}"
            )
    rows = X.tocsr()
    if rows.nnz == X.nnz:
        return rows
    # SciPy added the repeated entries, but in no set order.
    order, counts = np.argsort(X.row, kind="stable"), np.bincount(X.row, minlength=X.shape[0])
    return sparse.csr_array((X.data[order], X.col[order], np.append(0, np.cumsum(counts))), shape=X.shape)


def _is_canonical(X: Data, rows: int, width: int, where: str = "") -> bool:
    """Whether the indices of a compressed format ascend in each row. It raises if they cannot be read."""
    if len(X.indptr) != rows + 1 or X.indptr[0] != 0:
        raise ValueError(f"{where}the sparse matrix needs {rows + 1} row pointers, the first of which is 0")
    if len(X.indices) != len(X.data):
        raise ValueError(f"{where}the sparse matrix has {len(X.indices)} indices but {len(X.data)} values")
    try:
        return _native.is_canonical(_integers(X.indices), _integers(X.indptr), max(width, 1))
    except ValueError as error:
        raise ValueError(f"{where}{error}") from None


def _integers(indices: Array) -> Array:
    return np.require(indices, np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"])
