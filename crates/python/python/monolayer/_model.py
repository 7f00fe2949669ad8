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


class Model(NamedTuple):
    """A row of weights and a bias for each output."""

    loss: str
    labels: Sequence[object]
    weights: Array
    bias: Array
    shift: Sequence[float] = ()

    @classmethod
    def unlabelled(cls, weights: Array, bias: Array) -> Self:
        """Only weights, as a starting point for any loss and classes."""
        return cls("linear", (), weights, bias)

    def apply(self, matrix: Array, output: Output, threads: int | None) -> Array:
        """A row of numbers, or a class index, for each row of a contiguous matrix."""
        if output == "classes":
            return _native.classify(self, matrix, threads)[:, 0]
        # Values stay float64: float32 would round away a target that lies far from zero.
        single = matrix.dtype == np.float32 and bool(self.labels)
        return _native.predict(self, matrix, output == "scores", single, threads)


class Fit(NamedTuple):
    """A model and how it came about."""

    model: Model
    objective: float
    finished: bool
    passes: int
    gap: float | None
    separable: bool
    losses: list[float]
    backend: str
    learning_rate: float | None
    warnings: list[str]


def as_fits(results: list[dict[str, Any]]) -> list[Fit]:
    """The fits that the native module describes."""
    return [Fit(Model(**fields.pop("model")), **fields) for fields in results]
