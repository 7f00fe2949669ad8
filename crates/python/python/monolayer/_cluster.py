"""Fitting rows that stay on the workers of a Dask cluster.

The rows are cut into pieces of whole blocks, which are persisted and shared among the workers. The
solver runs on the client. Each of its questions is one graph: a task per worker, which adds its rows
as far up the block tree as it can, then tasks that add the rest. Where a node is added never changes
its value, so Dask may run any task anywhere, and again after losing a worker.
"""

import copy
import itertools
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import dask
import dask.array as da
import numpy as np
from dask.task_spec import DataNode, List, Task, TaskRef
from distributed import Future, default_client, futures_of, get_worker
from scipy.sparse import issparse

from . import _native
from ._inputs import (
    as_rows,
    check_labels,
    check_values,
    class_codes,
    find_classes,
    float_type,
    in_place,
    joined,
    some_rows,
)
from ._interrupt import run_interruptibly
from ._model import Array, Data, Fit, Fold, Path, Settings
from ._partitions import chunked_like, no_rows
from ._rows import Rows, Search, Split, settle_classes, weights_shape
from ._tree import Nodes, cut, merge

T = TypeVar("T")

#: The most results that one task, or the client, takes in.
_FAN_IN = 8


class Remote(NamedTuple):
    """Rows as the native module asks about them, and the shape of their weights."""

    ask: Callable[[bytes], _native.Answer]
    shape: tuple[int, int]


class Pieces:
    """A `Source` on a cluster, from arrays of known shape. Its rows are released with this object."""

    _targets: list[Future]

    def __init__(
        self,
        X: Data,
        y: Data,
        sample_weight: Data,
        *,
        classify: bool,
        classes: Array | None = None,
        offset: Data = None,
    ) -> None:
        self._distribute(X, y, (sample_weight, offset), check_labels if classify else _columns)
        self.widths = X.shape[1], 1 if classify or np.ndim(y) == 1 else np.shape(y)[1]
        self.classes = None
        if classify:
            labels = [(List(*(self._targets[piece] for piece in run)),) for run in self._runs]
            self.classes = settle_classes(self._reduce(_find_classes, labels, _merge_classes), classes)
            self._targets = self._client.map(partial(class_codes, classes=self.classes), self._targets)

    def fit(self, settings: Settings) -> Fit:
        return Fit.of(self._run(_native.fit_remote, settings))

    def path(self, settings: Settings, strengths: list[float]) -> Path:
        return Path(**self._run(_native.path_remote, settings, strengths))

    def strongest_penalty(self, settings: Settings) -> float:
        return self._run(_native.strongest_penalty_remote, settings)

    def validate(
        self, searches: Sequence[Search], splits: Sequence[Split], *, keeps_fits: bool
    ) -> list[list[Fold]]:
        by_split = [self._validate(searches, split, keeps_fits) for split in splits]
        return [list(folds) for folds in zip(*by_split, strict=True)]

    def leave_one_out(self, settings: Settings, strengths: list[float]) -> Array:
        equations = self._run(_native.normal_equations, settings, strengths)
        weights = self._weights or [None] * len(self._matrices)
        if equations is None:
            X, y, w = (self._client.gather(each) for each in (self._matrices, self._targets, weights))
            rows = Rows(as_rows(joined(X)), joined(y), None, joined(w) if self._weights else None)
            return rows.leave_one_out(settings | {"n_threads": None}, strengths)
        # As one task, the equations are sent to each worker once.
        work = partial(_leave_one_out, equations, settings["n_threads"])
        shared = dask.delayed(work, pure=False, traverse=False)
        parts = [shared(*piece) for piece in zip(self._matrices, self._targets, weights, strict=True)]
        return np.concatenate(_run(lambda _: self._client.compute(parts, sync=True)), axis=1)

    def _validate(self, searches: Sequence[Search], split: Split, keeps_fits: bool) -> list[Fold]:
        training, test = self._picked(split[0]), self._picked(split[1]) if len(split[1]) else None

        def solve(settings: Settings, strengths: list[float], poll: Callable[[], None]) -> dict[str, Any]:
            parts = training._remote(settings, poll), test._remote(settings, poll) if test else None
            return _native.validate_remote(
                self._remote(settings, poll), settings, parts, strengths, keeps_fits
            )

        return [Fold.of(_run(partial(solve, *search))) for search in searches]

    def _picked(self, rows: Array) -> Self:
        """A copy of some rows, on the workers."""
        if len(rows) == 0:
            raise ValueError("there are no rows")
        lengths = np.diff(self._first_rows).tolist()

        def pick(pieces: list[Future], meta: Data, *width: int) -> Data:
            chunks = zip(pieces, lengths, strict=True)
            whole = da.concatenate(
                [da.from_delayed(piece, (length, *width), meta=meta) for piece, length in chunks]
            )
            return whole[rows]

        X = pick(self._matrices, self._meta, self.widths[0])
        weights, offsets = (each and pick(each, np.empty(0)) for each in (self._weights, self._offsets))
        if self.classes is None:
            y = pick(self._targets, np.empty(0), self.widths[1])
        else:
            y = pick(self._targets, np.empty(0, np.uint32))
        picked = copy.copy(self)
        picked._distribute(X, y, (weights, offsets), in_place)
        return picked

    def _distribute(
        self, X: Data, y: Data, weights_and_offsets: tuple[Data, Data], prepare: Callable[[Array], Array]
    ) -> None:
        """Cuts the rows into pieces, and persists each on its worker."""
        self._client = default_client()
        # An adaptive cluster may have no workers until it is given work.
        threads = dict(sorted(self._client.nthreads().items())) or {None: 1}
        addresses = list(threads)
        self._workers = [worker for worker in addresses if worker] or None
        # The size of sparse rows is not known, so only the chunks that were given limit their pieces.
        row_bytes = 1 if issparse(X._meta) else X.shape[1] * float_type(X.dtype).itemsize
        pieces = cut(X.chunks[0], row_bytes, list(threads.values()), self._chunk_locations(X, addresses))
        lengths, owners = zip(*pieces, strict=True)
        X, destinations = X.rechunk((lengths, -1)), [addresses[owner] for owner in owners]
        self._first_rows = [0, *itertools.accumulate(lengths)]
        self._runs = [np.flatnonzero(np.equal(owners, owner)).tolist() for owner in sorted(set(owners))]
        y = chunked_like(X, y, "y")
        weights, offsets = map(
            partial(_one_for_each_row, X), weights_and_offsets, ("sample_weight", "offset")
        )

        self._meta = no_rows(float_type(X.dtype), is_sparse=issparse(X._meta))
        self._matrices = self._place(as_rows, destinations, X)
        self._targets = self._place(prepare, destinations, y)
        self._weights = None if weights is None else self._place(check_values, destinations, weights)
        self._offsets = None if offsets is None else self._place(check_values, destinations, offsets)

    def _run(self, native: Callable[..., T], settings: Settings, *arguments: object) -> T:
        return _run(lambda poll: native(self._remote(settings, poll), settings, *arguments))

    def _remote(self, settings: Settings, poll: Callable[[], None]) -> Remote:
        rows, arrays = self._first_rows[-1], (self._matrices, self._targets, self._weights, self._offsets)
        work = partial(_answer, self.classes, rows)
        options = settings["backend"], settings["n_threads"]
        shares = [
            ([self._first_rows[piece] for piece in run], *(_refer(each, run) for each in arrays))
            for run in self._runs
        ]

        def ask(question: bytes) -> _native.Answer:
            poll()
            # A few workers get the question with their tasks; many pass it among themselves.
            shared = DataNode(f"question-{uuid.uuid4().hex}", question) if len(shares) > _FAN_IN else None
            arguments = [(shared.ref() if shared else question, *options, *share) for share in shares]
            nodes: Nodes = self._reduce(work, arguments, partial(merge, rows), shared)
            [answer] = nodes.values()
            return answer

        return Remote(ask, weights_shape(self, settings.get("model")))

    def _chunk_locations(self, X: Data, addresses: list[str | None]) -> list[int | None]:
        """For each chunk of rows, the index of a worker that already has it in memory."""
        futures = futures_of(X)
        held = self._client.who_has(futures) if futures else {}
        index = {address: index for index, address in enumerate(addresses)}
        return [index.get(min(held.get(keys[0], ()), default="")) for keys in X.__dask_keys__()]

    def _place(
        self, prepare: Callable[[Array], Array], destinations: list[str | None], array: Data
    ) -> list[Future]:
        """Persists each chunk, prepared, at its destination for as long as that worker lives."""
        placed, name = [], f"piece-{uuid.uuid4().hex}"
        for index, (destination, chunk) in enumerate(
            zip(destinations, array.to_delayed().ravel(), strict=True)
        ):
            with dask.annotate(workers=destination and [destination], allow_other_workers=True):
                placed.append(dask.delayed(prepare)(chunk, dask_key_name=(name, index)))
        return list(self._client.compute(placed, optimize_graph=False))

    def _reduce(
        self,
        work: Callable[..., Any],
        arguments: Sequence[tuple[Any, ...]],
        combine: Callable[[list[Any]], Any],
        shared: DataNode | None = None,
    ) -> Any:
        """One round trip: ``work`` on each of ``arguments``, and ``combine`` over consecutive results."""
        token = uuid.uuid4().hex
        level = [Task((f"monolayer-{token}", index), work, *each) for index, each in enumerate(arguments)]
        graph = {task.key: task for task in (*level, shared) if task is not None}
        while len(level) > _FAN_IN:
            groups = [level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN)]
            level = [
                Task((f"combine-{token}", len(graph) + index), combine, List(*(task.ref() for task in group)))
                for index, group in enumerate(groups)
            ]
            graph |= {task.key: task for task in level}
        # Naming the workers keeps Dask from spreading the tasks out regardless of where their rows are.
        keys = [task.key for task in level]
        return combine(self._client.get(graph, keys, workers=self._workers, allow_other_workers=True))


def _run(solve: Callable[[Callable[[], None]], T]) -> T:
    # Weights are large and change with every pass, so Dask's advice to load them lazily is void.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return run_interruptibly(solve)


def _refer(futures: list[Future] | None, run: list[int]) -> List | None:
    return futures and List(*(TaskRef(futures[piece].key) for piece in run))


def _one_for_each_row(X: Data, numbers: Data, name: str) -> Data:
    chunked = None if numbers is None else chunked_like(X, numbers, name)
    if chunked is not None and chunked.ndim != 1:
        raise ValueError(f"{name} has shape {chunked.shape}, but there are {len(X)} rows.")
    return chunked


def _columns(chunk: Array) -> Array:
    return check_values(chunk).reshape(len(chunk), -1)


def _find_classes(labels: list[Array]) -> Array:
    return _merge_classes([find_classes(piece) for piece in labels])


def _merge_classes(parts: list[Array]) -> Array:
    return find_classes(np.concatenate(parts))


def _threads(asked: int | None) -> int:
    return get_worker().state.nthreads if asked is None else asked


def _leave_one_out(
    equations: bytes, threads: int | None, matrix: Data, target: Array, weights: Array | None
) -> Array:
    weights = None if weights is None else in_place(weights)
    rows = Rows(some_rows(matrix, slice(0, len(target))), in_place(target), None, weights)
    return _native.leave_one_out_of_piece(equations, rows, _threads(threads)).reshape(-1, *target.shape)


def _answer(
    classes: Array | None,
    all_rows: int,
    question: bytes,
    backend: str,
    threads: int | None,
    first_rows: list[int],
    matrices: list[Data],
    targets: list[Array],
    weights: list[Array] | None,
    offsets: list[Array] | None,
) -> Nodes:
    """One worker's task."""
    nodes: Nodes = {}
    for index, (first_row, matrix, target) in enumerate(zip(first_rows, matrices, targets, strict=True)):
        for first, count in _native.cover((first_row, len(target)), all_rows):
            part = slice(first - first_row, first - first_row + count)
            weight, offset = (in_place(each[index][part]) if each else None for each in (weights, offsets))
            rows = Rows(some_rows(matrix, part), in_place(target[part]), classes, weight, offset)
            answer = _native.ask(question, rows, first, backend, _threads(threads))
            nodes = merge(all_rows, [nodes, {(first, count): answer}])
    return nodes
