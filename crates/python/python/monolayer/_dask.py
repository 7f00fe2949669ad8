"""Dask arrays as input, and lazy predictions. Nothing here needs a cluster."""

import numbers
from collections.abc import Callable
from functools import partial

import dask
import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ._inputs import contiguous, dense, in_place, is_dask
from ._model import Array, Data, Model, Output


def as_array(data: Data) -> Data:
    """A Dask array whose shape is known, from any of Dask's collections."""
    array = data if isinstance(data, da.Array) else data.to_dask_array()
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def beside(X: Data, data: Data, name: str) -> Data:
    """A target or weights as a Dask array, in whole rows chunked like those of ``X``."""
    if isinstance(data, numbers.Real):
        return da.full(len(X), float(data), chunks=X.chunks[:1])
    data = as_array(data) if is_dask(data) else np.asarray(data)
    if data.ndim not in (1, 2) or len(data) != len(X):
        raise ValueError(f"X has {len(X)} rows, but {name} has shape {data.shape}.")
    chunks = (X.chunks[0], -1)[: data.ndim]
    return data.rechunk(chunks) if is_dask(data) else da.from_array(data, chunks, name=False)


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool) -> Data:
    """``X`` as a Dask array. Its width and names are recorded, or compared, without reading a row."""
    array = as_array(X)
    dense(array._meta)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"X must have rows and columns, but its shape is {array.shape}.")
    if array.dtype.kind not in "fiubO":
        raise ValueError(f"X must hold real numbers, not {array.dtype}.")
    heading = np.empty((0, array.shape[1])) if isinstance(X, da.Array) else X._meta
    validate_data(estimator, heading, reset=reset, skip_check_array=True)
    return array


def apply(model: Model, X: Data, output: Output, threads: int | None) -> Data:
    """`Model.apply` on each chunk, lazily. Dask runs chunks side by side, so each gets one thread."""
    X, threads = X.rechunk({1: -1}), None if threads == -1 else threads or 1
    meta = model.apply(contiguous(np.empty((0, X.shape[1]), X.dtype)), output, 1)
    # As one task, a large model is sent to each worker once.
    shared = dask.delayed(partial(_apply, model, output, threads), pure=False, traverse=False)
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    return da.map_blocks(_apply_chunk, X, shared, meta=meta, **shape)


def _apply(model: Model, output: Output, threads: int | None, chunk: Array) -> Array:
    model = model._replace(weights=in_place(model.weights), bias=in_place(model.bias))
    return model.apply(contiguous(dense(chunk)), output, threads)


def _apply_chunk(chunk: Array, function: Callable[[Array], Array], block_id: tuple[int, ...]) -> Array:
    try:
        return function(chunk)
    except ValueError as error:
        raise ValueError(f"within chunk {block_id[0] + 1} of the rows: {error}") from None


def accuracy(predicted: Data, y: Data, sample_weight: Data) -> float:
    """The weighted share of right labels."""
    right = predicted == beside(predicted, y, "y").reshape(len(predicted))
    return float(da.average(right, weights=_weights(predicted, sample_weight)))


def r2(predicted: Data, y: Data, sample_weight: Data) -> float:
    """R² as scikit-learn has it: a constant target scores 1 if it is met exactly, and otherwise 0."""
    weights = _weights(predicted, sample_weight)
    y = beside(predicted, y, "y").reshape(predicted.shape)
    deviations = y - da.average(y, axis=0, weights=weights)
    error, spread = da.compute(
        *(da.average(e**2, axis=0, weights=weights) for e in (y - predicted, deviations))
    )
    return float(np.mean(np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error == 0)))


def _weights(X: Data, sample_weight: Data) -> Data:
    return None if sample_weight is None else beside(X, sample_weight, "sample_weight")
