"""Checking, predicting and scoring Dask collections. Nothing here needs a cluster."""

from collections.abc import Callable
from functools import partial, reduce

import dask
import dask.array as da
import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import validate_data

from . import _native
from ._deviance import Deviances
from ._inputs import (
    as_matrix,
    as_rows,
    check_labels,
    check_values,
    check_weights,
    converters,
    dense,
    in_place,
)
from ._model import Array, Data, Model, Output
from ._partitions import Inputs, chunked_like, collection, map_rows, whole_rows


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool) -> Data:
    """``X`` as a Dask array or frame. Its width and names are recorded, or compared; no row is read."""
    X = collection(X)
    if X.ndim != 2 or X.shape[1] == 0:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s) or no column.")
    heading = X._meta if issparse(X._meta) else dense(X._meta)
    if isinstance(X, da.Array):
        if X.dtype.kind not in "fiubO":
            raise ValueError(f"X must hold real numbers, not {X.dtype}.")
        heading = np.empty((0, X.shape[1]))
    validate_data(estimator, heading, reset=reset, skip_check_array=True)
    return X


def apply(model: Model, X: Data, output: Output, threads: int | None, offset: Data = None) -> Data:
    """`Model.apply` on each chunk, lazily. With an offset, both must have known chunks."""
    if not isinstance(X, da.Array):
        X = X.astype(as_matrix(X._meta).dtype).to_dask_array()
    X = whole_rows(X.copy().compute_chunk_sizes() if np.isnan(X.size) else X)
    meta = _apply(model, output, 1, np.empty((0, X.shape[1]), X.dtype))
    # As one task, a large model is sent to each worker once.
    shared = dask.delayed(partial(_apply, model, output, threads), pure=False, traverse=False)
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    offsets = None if offset is None else chunked_like(X, offset, "offset").reshape(-1, 1)
    return da.map_blocks(_apply_chunk, X, offsets, shared, meta=meta, **shape)


def _apply(
    model: Model, output: Output, threads: int | None, chunk: Array, offset: Array | None = None
) -> Array:
    model = model._replace(
        weights=in_place(model.weights), bias=in_place(model.bias), shift=in_place(model.shift)
    )
    matrix = as_matrix(chunk) if offset is None else as_rows(chunk)
    offsets = None if offset is None else check_values(np.ravel(offset), "offset")
    # Dask runs chunks side by side, so by default each gets one thread.
    return model.apply(matrix, output, None if threads == -1 else threads or 1, offsets)


def _apply_chunk(
    chunk: Array,
    offset: Array | None,
    function: Callable[[Array, Array | None], Array],
    block_id: tuple[int, ...],
) -> Array:
    try:
        return function(chunk, offset)
    except ValueError as error:
        raise ValueError(f"within chunk {block_id[0] + 1} of the rows: {error}") from None


def accuracy(
    model: Model, classes: Array, X: Data, y: Data, sample_weight: Data, threads: int | None
) -> float:
    """The weighted share of right labels."""
    inputs = {"X": X, "y": y, "sample_weight": sample_weight}
    parts = map_rows(partial(_count_right, model, classes, threads), inputs, converters(check_labels))
    right, total = np.sum(parts, axis=0)
    _require_weight(total)
    return float(right / total)


def _count_right(
    model: Model, classes: Array, threads: int | None, X: Array, y: Array, sample_weight: Array | None = None
) -> tuple[float, float]:
    predicted, weights = (
        classes.take(_apply(model, "classes", threads, X)),
        _finite_weights(sample_weight, len(y)),
    )
    # This refuses labels of another type, which scikit-learn 1.6 would count as wrong.
    unique_labels(y, classes)
    if weights is not None and not weights.any():
        # scikit-learn refuses such weights, but other chunks may have some.
        return 0, 0
    right = accuracy_score(y, predicted, normalize=False, sample_weight=weights)
    return right, len(y) if weights is None else weights.sum()


def r2(model: Model, X: Data, y: Data, sample_weight: Data, threads: int | None) -> float:
    """The coefficient of determination, averaged over the outputs."""
    inputs = {"X": X, "y": y, "sample_weight": sample_weight}
    parts = map_rows(partial(_sum_squares, model, threads), inputs, converters(check_values))
    sums, totals = zip(*parts, strict=True)
    _require_weight(sum(totals))
    return float(reduce(_native.SquareSums.merge, sums).r2())


def _sum_squares(
    model: Model, threads: int | None, X: Array, y: Array, sample_weight: Array | None = None
) -> tuple[_native.SquareSums, float]:
    assert_all_finite(y, input_name="y")
    predicted, y = _apply(model, "predictions", threads, X), y.reshape(len(y), -1)
    if y.shape != predicted.shape:
        raise ValueError(f"y has {y.shape[1]} column(s), but the model has {predicted.shape[1]} output(s).")
    weights = _finite_weights(sample_weight, len(y))
    return _native.square_sums(predicted, in_place(y), weights), len(y) if weights is None else weights.sum()


def deviances(model: Model, power: float, inputs: Inputs, threads: int | None) -> list[Deviances]:
    """Those of each run of rows."""
    return map_rows(partial(_deviances, model, power, threads), inputs, converters(check_values))


def _deviances(
    model: Model,
    power: float,
    threads: int | None,
    X: Array,
    y: Array,
    sample_weight: Array | None = None,
    offset: Array | None = None,
) -> Deviances:
    return Deviances.of(power, y, _apply(model, "predictions", threads, X, offset)[:, 0], sample_weight)


def _require_weight(total: float) -> None:
    if total == 0:
        raise ValueError("the row weights are all zero")


def _finite_weights(sample_weight: Array | None, rows: int) -> Array | None:
    weights = check_weights(sample_weight, rows)
    if weights is not None:
        assert_all_finite(weights, input_name="sample_weight")
    return weights
