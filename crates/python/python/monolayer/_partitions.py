"""Reading Dask collections whose rows belong together, such as X, y and the weights.

A shuffle may order its rows differently each time it runs, and Dask's optimizer gives each selection of
columns a shuffle of its own. So the collections are computed in one graph, which is not optimized,
and a partition that Dask computes again must have the checksum that it had the first time.
"""

import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import Task
from distributed import Client, default_client, wait
from scipy.sparse import csr_matrix, issparse

from . import _native
from ._inputs import as_matrix, check_values, float_type, is_dask, joined
from ._model import Array, Data

T = TypeVar("T")
#: Arguments with a value for each row, by name. Some may be in memory, or None.
Inputs: TypeAlias = Mapping[str, Data]
#: For each of them, what turns a partition into a checked NumPy array.
Converters: TypeAlias = Mapping[str, Callable[[Data], Array]]

#: The tasks of a shuffle that returns rows in the order of their arrival: the default without a cluster.
_DISK_SHUFFLE = "diskshuffle-"
#: The order of the others depends on their input's partitions, which depend on the columns that are read.
_SHUFFLES = (_DISK_SHUFFLE, "p2pshuffle-", "hashjoinp2p-", "taskshuffle-", "simpleshuffle-", "broadcastjoin-")
_ADVICE = "Call persist() on the data frame, and take X, y and the weights from the result."


class _Summary(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_sparse: bool
    checksums: list[int]


class _Partition(NamedTuple):
    """The partition with one number of every input that has rows there."""

    arrays: dict[str, Array]
    summaries: dict[str, _Summary]


def current_client() -> Client | None:
    """The cluster to run on, if there is one."""
    try:
        return default_client()
    except ValueError:
        return None


def collection(data: Data) -> Data:
    """A Dask array, data frame or series; from an xarray, the Dask array inside."""
    if isinstance(data, Delayed):
        raise TypeError("A delayed value has no shape; use dask.array.from_delayed, or compute it first.")
    return data if hasattr(data, "to_delayed") else da.asarray(data)


def no_rows(dtype: np.dtype[Any], *, is_sparse: bool) -> Data:
    """What stands for a chunk of a matrix, in Dask's ``meta``."""
    return csr_matrix((0, 0), dtype=dtype) if is_sparse else np.empty((0, 0), dtype)


def whole_rows(X: Data) -> Data:
    """A Dask matrix whose chunks have all the columns."""
    if issparse(X._meta) and X.numblocks[1] > 1:
        # Dask slices blocks to join them, which not every sparse format allows.
        X = X.map_blocks(as_matrix, meta=no_rows(float_type(X.dtype), is_sparse=True))
    return X.rechunk({1: -1})


def chunked_like(X: Data, data: Data, name: str) -> Data:
    """A target or weights of known length as a Dask array, in whole rows chunked like those of ``X``."""
    if isinstance(data, numbers.Real):
        return da.full(len(X), float(data), chunks=X.chunks[:1])
    data = data if is_dask(data) else np.asarray(data)
    if data.ndim not in (1, 2) or len(data) != len(X):
        raise ValueError(f"X has {len(X)} rows, but {name} has shape {data.shape}.")
    chunks = (X.chunks[0], -1)[: data.ndim]
    return data.rechunk(chunks) if is_dask(data) else da.from_array(data, chunks, name=False)


def materialize(inputs: Inputs, converters: Converters) -> dict[str, Data]:
    """The inputs, with Dask's computed once and together.

    They stay on the cluster, as Dask arrays of known shape, if there is one and ``X`` is Dask's.
    Otherwise they become NumPy arrays.
    """
    partitions = _read(inputs, converters)
    names = [name for name, data in inputs.items() if is_dask(data)]
    client = current_client()
    if client is None or "X" not in names:
        loaded = dask.compute(*partitions, optimize_graph=False)
        arrays = [joined(_nonempty(name, [each.arrays.get(name) for each in loaded])) for name in names]
        return {**inputs, **dict(zip(names, arrays, strict=True))}

    with _shuffled_only_once(inputs):
        futures = client.compute(partitions, optimize_graph=False)
        summaries = client.gather(client.map(_summaries, futures))
    arrays = dask.persist(*(_verified_array(name, futures, summaries) for name in names))
    wait(arrays)
    return {**inputs, **dict(zip(names, arrays, strict=True))}


def map_rows(function: Callable[..., T], inputs: Inputs, converters: Converters) -> list[T]:
    """``function(**arrays)`` on each run of rows. They are held in memory only if partitions differ."""
    given = {name: collection(data) if is_dask(data) else data for name, data in inputs.items()}
    if has_known_chunks(given["X"]):
        _check_same_shuffles(given)
        for name, data in given.items():
            if name != "X" and data is not None and (not is_dask(data) or has_known_chunks(data)):
                given[name] = chunked_like(given["X"], data, name)
    if all(data is None or is_dask(data) for data in given.values()):
        names = {name for name, data in given.items() if data is not None}
        # As one task, a large function is sent to each worker once.
        shared = dask.delayed(partial(_call_if_aligned, function, names), pure=False, traverse=False)
        calls = [shared(partition) for partition in _read(given, converters)]
        with _shuffled_only_once(given):
            results = dask.compute(*calls, optimize_graph=False)
        if None not in results:
            return list(_nonempty("X", [result for part in results for result in part]))
    held = materialize(inputs, converters)
    if not is_dask(held["X"]):
        held["X"] = da.from_array(held["X"], -1 if issparse(held["X"]) else ("auto", -1), name=False)
    return map_rows(function, held, converters)


def paired(X: Data, offset: Data) -> tuple[Data, Data]:
    """The rows and their offsets with known lengths. They are computed only if that needs it."""
    inputs = {"X": X, "offset": offset}
    if has_known_chunks(X) and (has_known_chunks(offset) or not is_dask(offset)):
        _check_same_shuffles(inputs)
    else:
        inputs = materialize(inputs, {"X": as_matrix, "offset": partial(check_values, name="offset")})
    return inputs["X"], inputs["offset"]


def _call_if_aligned(function: Callable[..., T], names: set[str], partition: _Partition) -> list[T] | None:
    if not partition.arrays:
        return []
    is_aligned = (
        set(partition.arrays) == names and len({array.shape[0] for array in partition.arrays.values()}) == 1
    )
    return [function(**partition.arrays)] if is_aligned else None


def has_known_chunks(data: Data) -> bool:
    return isinstance(data, da.Array) and not np.isnan(data.size)


def _nonempty(name: str, parts: Sequence[T | None]) -> list[T]:
    if found := [part for part in parts if part is not None]:
        return found
    raise ValueError(f"{name} has no rows.")


def _read(inputs: Inputs, converters: Converters) -> list[Delayed]:
    """A task for each `_Partition`."""
    _check_same_shuffles(inputs)
    lazy = {name: _row_chunks(name, collection(data)) for name, data in inputs.items() if is_dask(data)}
    convert = dask.delayed(partial(_convert, {name: converters.get(name, np.asarray) for name in lazy}))
    return [convert(*chunks) for chunks in itertools.zip_longest(*lazy.values())]


def _row_chunks(name: str, data: Data) -> list[Delayed]:
    if data.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, not {data.ndim}.")
    if not isinstance(data, da.Array):
        return list(data.to_delayed(optimize_graph=False))
    return list((whole_rows(data) if data.ndim == 2 else data).to_delayed(optimize_graph=False).ravel())


def _shuffles(data: Data) -> set[str]:
    """The steps of a collection's graph that reorder its rows."""
    graph = data.__dask_graph__() if is_dask(data) else {}
    # A persisted partition is no task, but keeps the name of the one that made it.
    names = {key[0] for key, task in graph.items() if type(key) is tuple and isinstance(task, Task | tuple)}
    return {name for name in names if str(name).startswith(_SHUFFLES)}


def _check_same_shuffles(inputs: Inputs) -> None:
    """Refuses inputs with separate shuffles, such as ``frame[columns].values`` and ``frame.y.values``."""
    shuffles = {
        name: _shuffles(data) for name, data in inputs.items() if is_dask(data) or hasattr(data, "__len__")
    }
    for (one, first), (other, second) in itertools.combinations(shuffles.items(), 2):
        is_shared = first and second and (first <= second or second <= first)
        if (first or second) and not is_shared:
            raise ValueError(
                f"{one} and {other} do not come from the same shuffle, merge or sort, and Dask does not "
                f"repeat the order of one, so their rows cannot be paired. {_ADVICE}"
            )


@contextmanager
def _shuffled_only_once(inputs: Inputs) -> Iterator[None]:
    """Before the checksums, a lost worker could leave X from one run of a shuffle and y from the next."""
    varies = any(name.startswith(_DISK_SHUFFLE) for data in inputs.values() for name in _shuffles(data))
    client = current_client() if varies else None
    workers = set(client.nthreads()) if client else set()
    yield
    if client and not workers <= set(client.nthreads()):
        raise RuntimeError("A worker was lost while the rows were being shuffled; try again.")


def _convert(converters: Converters, *chunks: Data) -> _Partition:
    named = zip(converters, chunks, strict=True)
    present = {name: chunk for name, chunk in named if chunk is not None and chunk.shape[0] > 0}
    indexes = {name: chunk.index for name, chunk in present.items() if hasattr(chunk, "index")}
    for (one, first), (other, second) in itertools.pairwise(indexes.items()):
        if len(first) == len(second) and not first.equals(second) and set(first) == set(second):
            raise ValueError(
                f"By their indexes, {one} and {other} have their rows in different orders. {_ADVICE}"
            )
    arrays = {name: converters[name](chunk) for name, chunk in present.items()}
    summaries = {name: _summary(array) for name, array in arrays.items()}
    return _Partition(arrays, summaries)


def _summary(array: Data) -> _Summary:
    parts = (array.data, array.indices, array.indptr) if issparse(array) else (array,)
    return _Summary(array.shape, array.dtype, issparse(array), [_checksum(part) for part in parts])


def _checksum(array: Array) -> int:
    if array.dtype.hasobject:
        array = np.frombuffer(repr(array.tolist()).encode(), np.uint8)
    return _native.checksum(array.ravel().view(np.uint8))


def _summaries(partition: _Partition) -> dict[str, _Summary]:
    return partition.summaries


def _verified_array(name: str, partitions: Sequence[Data], summaries: Sequence[dict[str, _Summary]]) -> Data:
    """One input as a Dask array, which fails if a partition is rebuilt and differs."""
    # Partitions may differ in type, as when a merge leaves gaps in only some.
    found = _nonempty(name, [each.get(name) for each in summaries])
    dtype, is_sparse = np.result_type(*{each.dtype for each in found}), any(each.is_sparse for each in found)
    meta = no_rows(dtype, is_sparse=is_sparse)
    chunks = [
        da.from_delayed(
            dask.delayed(partial(_verified, name, meta, first))(partition), first[name].shape, meta=meta
        )
        for partition, first in zip(partitions, summaries, strict=True)
        if name in first
    ]
    return da.concatenate(chunks)


def _verified(name: str, meta: Data, first: dict[str, _Summary], partition: _Partition) -> Data:
    if partition.summaries != first:
        raise RuntimeError(
            "A worker was lost, and Dask rebuilt its rows differently, as it may after a shuffle or a "
            "random step. Try again; rows that are read from files are always rebuilt the same."
        )
    array = partition.arrays[name].astype(meta.dtype, copy=False)
    return csr_matrix(array) if issparse(meta) else array
