"""The library's model and fit, as plain values that pickle."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

Array: TypeAlias = NDArray[Any]
#: An array, a data frame, a nested list, or one of Dask's.
Data: TypeAlias = Any
#: The keys are those of ``src/settings.rs``.
Settings: TypeAlias = dict[str, Any]
Output: TypeAlias = Literal["scores", "predictions", "classes"]
NO_SHIFT = np.empty(0)


class Model(NamedTuple):
    """A row of weights and a bias for each output."""

    loss: str
    labels: Sequence[object]
    weights: Array
    bias: Array
    shift: Array = NO_SHIFT
    #: Tweedie's.
    power: float | None = None

    @classmethod
    def unlabelled(cls, weights: Array, bias: Array) -> Self:
        """Only weights, as a starting point for any loss and classes."""
        return cls("linear", (), weights, bias)

    def apply(self, matrix: Data, output: Output, threads: int | None, offsets: Array | None = None) -> Array:
        """Numbers, or a class index, for each row of a contiguous matrix; row-major if it has offsets."""
        if output == "classes":
            return _native.classify(self, matrix, offsets, threads)[:, 0]
        # Values stay float64: float32 would round away a target that lies far from zero.
        single = matrix.dtype == np.float32 and bool(self.labels)
        return _native.predict(self, matrix, offsets, output == "scores", single, threads)


class Fit(NamedTuple):
    """A model and how it came about."""

    model: Model
    objective: float
    finished: bool
    penalised: bool
    passes: int
    gap: float | None
    separable: bool
    losses: list[float]
    backend: str
    learning_rate: float | None
    warnings: list[str]

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """The fit that the native module describes."""
        return cls(Model(**fields.pop("model")), **fields)


class Path(NamedTuple):
    """One target's fits along a path. The last axis of each array is that of the penalties."""

    weights: Array
    objectives: Array
    gaps: Array
    passes: Array
    unfinished: int


class Fold(NamedTuple):
    """A path on some training rows, with its mean losses on the test rows, and its fits if they were kept."""

    fits: list[Fit]
    losses: Array
    passes: Array
    unfinished: int

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """The fold that the native module describes."""
        return cls([Fit.of(fit) for fit in fields.pop("fits")], **fields)


def absolute_gap(objective: Data, gap: Data) -> Data:
    """The bound on ``objective - optimum`` that goes with one on ``objective / optimum - 1``."""
    return objective * gap / (1 + gap)
