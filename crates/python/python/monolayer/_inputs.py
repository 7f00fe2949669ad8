"""Arrays as the library takes them. Values are not scanned here: the library does so as it reads them."""

import numbers
import sys
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, column_or_1d, validate_data

from ._model import Array, Data

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
#: Values copied at a time from a column-major matrix, few enough to stay in cache.
_TRANSPOSED_AT_ONCE = 1 << 15


def is_dask(data: Data) -> bool:
    """Whether this is a Dask collection, without importing Dask."""
    return "dask" in sys.modules and hasattr(data, "__dask_graph__")


def row_major(matrix: Array) -> Array:
    """The matrix itself if it is C-contiguous float32 or float64, or else such a copy."""
    if matrix.dtype in FLOATS and matrix.flags.c_contiguous and matrix.flags.aligned:
        return matrix
    copy = np.empty(matrix.shape, float_type(matrix.dtype))
    step = max(_TRANSPOSED_AT_ONCE // matrix.shape[1], 32)
    for first in range(0, len(matrix), step):
        copy[first : first + step] = matrix[first : first + step]
    return copy


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which to compute: float32 stays so, as in scikit-learn."""
    return FLOATS[dtype.kind == "f" and dtype.itemsize == 4]


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool) -> Data:
    """``X`` as a row-major matrix or a Dask array. Its width and names are recorded, or compared."""
    is_plain = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"
    if is_plain and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn's checks take longer than a small fit.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", None) == X.shape[1]:
            return row_major(X)
    if is_dask(X):
        from . import _dask

        return _dask.check_features(estimator, X, reset=reset)
    return row_major(
        validate_data(estimator, dense(X), reset=reset, dtype="numeric", ensure_all_finite=False)
    )


def dense(X: Data) -> Data:
    """``X``, unless it is stored in a way whose meaning a plain array would lose."""
    if issparse(X):
        raise TypeError("Sparse input is not supported; pass X.toarray() if that fits in memory.")
    if np.ma.is_masked(X):
        raise ValueError("X has masked values; fill them, or leave their rows out.")
    return X


def check_values(y: Data) -> Array:
    """A regression target as float64, in one or two dimensions."""
    if type(y) is not np.ndarray or y.dtype.kind not in "fiub" or y.ndim not in (1, 2):
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y")
    return np.require(y, np.float64, "CA")


def check_labels(y: Data) -> Array:
    """A classification target in one dimension."""
    return y if type(y) is np.ndarray and y.ndim == 1 else np.asarray(column_or_1d(y, warn=True))


def check_weights(sample_weight: Data, rows: int) -> Array | None:
    """Row weights as float64."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        return np.full(rows, float(sample_weight))
    weights = check_values(sample_weight)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {rows} rows.")
    return weights


def find_classes(y: Array) -> Array:
    """The sorted distinct labels."""
    if _are_small_counts(y):
        return np.flatnonzero(np.bincount(y.astype(np.intp, copy=False))).astype(y.dtype)
    if y.dtype != object:
        classes = np.unique(y)
    else:
        distinct = set(y.tolist())
        if not all(isinstance(label, str) for label in distinct):
            strays = sorted({repr(label) for label in distinct if not isinstance(label, str)})
            raise ValueError(
                f"Unknown label type: y has dtype object, so it must hold only strings, "
                f"but it holds {', '.join(strays[:3])}. Drop rows without a label, or convert y."
            )
        classes = np.array(sorted(distinct), dtype=object)
    if classes.dtype.kind == "f":
        assert_all_finite(classes, input_name="y")
    if classes.dtype.kind not in "iubUO" and not (classes.dtype.kind == "f" and (classes % 1 == 0).all()):
        check_classification_targets(y)
    return classes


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
