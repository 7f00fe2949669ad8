"""Arrays as the library takes them. Values are not scanned here: the library does so as it reads them."""

import numbers
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack, issparse, vstack
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from . import _native, _sparse
from ._model import Array, Data

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def is_dask(data: Data) -> bool:
    """Whether this is a Dask collection, without importing Dask."""
    return (
        hasattr(data, "__dask_graph__")
        and "dask" in sys.modules
        and sys.modules["dask"].is_dask_collection(data)
    )


def contiguous(matrix: Data) -> Data:
    """The matrix as row-major, column-major or CSR float32 or float64, copied only if it is none of those."""
    if not isinstance(matrix, np.ndarray):
        return _sparse.canonical(matrix, float_type(matrix.dtype))
    if matrix.dtype in FLOATS and matrix.flags.forc and matrix.flags.aligned:
        return matrix
    return np.array(matrix, float_type(matrix.dtype), order="K")


def row_major(matrix: Data, threads: int | None = 1) -> Data:
    """A `contiguous` matrix as a fit takes it, copied only if it is not so already."""
    return matrix if issparse(matrix) or matrix.flags.c_contiguous else _native.transposed(matrix, threads)


def as_rows(X: Data) -> Data:
    """A part of ``X`` as a fit takes it."""
    return row_major(as_matrix(X))


def some_rows(matrix: Data, rows: slice) -> Data:
    """Consecutive rows of a matrix that a fit takes, as Rust can borrow them."""
    return _sparse.view(matrix, rows) if issparse(matrix) else in_place(matrix[rows])


def joined(parts: list[Data]) -> Data:
    """The rows of some arrays, one after another; sparse if any of them is."""
    return (
        vstack([csr_array(part) for part in parts], "csr")
        if any(map(issparse, parts))
        else np.concatenate(parts)
    )


def with_constant(X: Data, value: float) -> Data:
    """A part of ``X`` with one more feature, which is constant."""
    matrix = as_matrix(X)
    constant = np.full((matrix.shape[0], 1), value, matrix.dtype)
    return as_rows(
        hstack([matrix, csr_array(constant)], "csr") if issparse(matrix) else np.hstack([matrix, constant])
    )


def in_place(array: Data, dtype: type | None = None) -> Array:
    """The array, or a copy if Rust could not borrow it. One that was unpickled may be unaligned."""
    array = np.asarray(array, dtype, order="C")
    return np.asarray(array if array.flags.aligned else array.copy())


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which to compute: float32 stays so, as in scikit-learn."""
    return FLOATS[dtype.kind == "f" and dtype.itemsize == 4]


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool) -> Data:
    """``X`` as a contiguous matrix. Its width and names are recorded, or compared."""
    if issparse(X):
        rows = contiguous(X)
        if rows.shape[0] == 0:
            raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
        return validate_data(estimator, rows, reset=reset, skip_check_array=True)
    # scikit-learn's checks take longer than a small fit, so they are left for the unusual.
    matrix, names = _plain(X)
    if matrix is not None and matrix.ndim == 2 and matrix.size > 0 and matrix.dtype.kind in "fiub":
        if reset:
            estimator.n_features_in_ = matrix.shape[1]
            if names is not None:
                estimator.feature_names_in_ = np.array(names, dtype=object)
        known = getattr(estimator, "feature_names_in_", None)
        same_names = names == (None if known is None else list(known))
        if same_names and getattr(estimator, "n_features_in_", None) == matrix.shape[1]:
            return contiguous(matrix)
    return contiguous(
        validate_data(
            estimator, dense(X), reset=reset, accept_sparse=True, dtype="numeric", ensure_all_finite=False
        )
    )


def as_matrix(X: Data) -> Data:
    """A part of ``X`` as the contiguous matrix that `check_features` would make of it."""
    if issparse(X):
        return contiguous(X)
    matrix, _ = _plain(X)
    if matrix is None or matrix.dtype.kind not in "fiub":
        matrix = check_array(
            dense(X), accept_sparse=True, dtype="numeric", ensure_all_finite=False, ensure_min_samples=0
        )
    return contiguous(matrix)


def converters(check_target: Callable[[Data], Array]) -> dict[str, Callable[[Data], Array]]:
    """For each argument of ``fit``, what makes a checked array of a part of it."""
    others = {name: partial(check_values, name=name) for name in ("sample_weight", "offset")}
    return {"X": as_rows, "y": check_target, **others}


def _plain(X: Data) -> tuple[Array | None, list[str] | None]:
    """The values and column names of a NumPy array, or of a pandas frame of NumPy's numbers."""
    if type(X) in (np.ndarray, np.memmap):
        return X, None
    if _is_pandas(X, "DataFrame"):
        names, dtypes = X.columns.tolist(), set(X.dtypes.tolist())
        is_named = all(type(name) is str for name in names) and len(set(names)) == len(names) > 0
        if is_named and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
            return X.to_numpy(np.result_type(*dtypes)), names
    return None, None


def _is_pandas(data: Data, kind: str) -> bool:
    return type(data) is getattr(sys.modules.get("pandas"), kind, None)


def _unwrapped(y: Data) -> Data:
    """The array inside a pandas series of one of NumPy's types."""
    return y.to_numpy() if _is_pandas(y, "Series") and isinstance(y.dtype, np.dtype) else y


def dense(data: Data, name: str = "X") -> Data:
    """The data, unless it is stored in a way whose meaning a plain array would lose."""
    if issparse(data):
        raise TypeError(f"Only X may be sparse; pass {name}.toarray().")
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(f"{name} has masked values; fill them, or leave their rows out.")
    return data


def check_values(y: Data, name: str = "y") -> Array:
    """A regression target or row weights as float64, in one or two dimensions."""
    y = _unwrapped(y)
    if type(y) is not np.ndarray or y.dtype.kind not in "fiub" or y.ndim not in (1, 2):
        y = check_array(dense(y, name), ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
    return in_place(y, np.float64)


def check_labels(y: Data) -> Array:
    """A classification target in one dimension."""
    y = _unwrapped(y)
    return y if type(y) is np.ndarray and y.ndim == 1 else np.asarray(column_or_1d(dense(y, "y"), warn=True))


def check_weights(sample_weight: Data, rows: int, name: str = "sample_weight") -> Array | None:
    """Row weights, or offsets, as float64."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        return np.full(rows, float(sample_weight))
    weights = check_values(sample_weight, name)
    if weights.shape != (rows,):
        raise ValueError(f"{name} has shape {weights.shape}, but there are {rows} rows.")
    return weights


def find_classes(y: Array) -> Array:
    """The sorted distinct labels."""
    if _are_small_counts(y):
        return np.flatnonzero(np.bincount(y.astype(np.intp, copy=False))).astype(y.dtype)
    classes = _distinct_objects(y) if y.dtype == object else np.unique(y)
    if classes.dtype.kind == "f":
        assert_all_finite(classes, input_name="y")
    if classes.dtype.kind not in "iubUO" and not (classes.dtype.kind == "f" and (classes % 1 == 0).all()):
        check_classification_targets(y)
    return classes


def _distinct_objects(y: Array) -> Array:
    """Hashing is far quicker than sorting every row's object."""
    distinct = set(y.tolist())
    kinds = {type(label) for label in distinct}
    if all(issubclass(kind, str) for kind in kinds):
        return np.array(sorted(distinct), dtype=object)
    if len(kinds) == 1 and all(issubclass(kind, numbers.Integral | np.bool_) for kind in kinds):
        return np.array(sorted(distinct))
    raise ValueError(
        f"Unknown label type: y holds objects of type {', '.join(sorted(kind.__name__ for kind in kinds))}, "
        "but they must be all strings or all integers. Perhaps some rows have no label."
    )


def class_codes(y: Array, classes: Array) -> Array:
    """Each label's index among the sorted ``classes``, which hold them all."""
    if y.dtype == object:
        code_of = {label: code for code, label in enumerate(classes.tolist())}
        return np.fromiter(map(code_of.__getitem__, y.tolist()), np.uint32, len(y))
    if (
        y.dtype.kind in "iub"
        and classes.dtype.kind in "iub"
        and classes[0] == 0
        and classes[-1] < len(classes)
    ):
        return y.astype(np.uint32)
    return np.searchsorted(classes, y).astype(np.uint32)


def _are_small_counts(y: Array) -> bool:
    """Whether the labels can be tallied, which is far quicker than sorting them."""
    return y.dtype.kind in "iub" and len(y) > 0 and bool(y.min() >= 0 and y.max() < 1 << 16)
