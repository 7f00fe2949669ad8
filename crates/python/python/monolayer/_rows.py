"""The rows of a fit, in this process or on a cluster."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np

from . import _native
from ._inputs import check_labels, check_values, check_weights, class_codes, find_classes, is_dask, row_major
from ._model import Array, Data, Fit, Settings, as_fits

#: Below so many multiply-adds, no one step of a fit comes near a second.
_QUICK_STEP = 1e9


class Source(Protocol):
    """Rows that can be fitted."""

    @property
    def classes(self) -> Array | None:
        """The sorted labels; None for a target of values."""

    def fit(self, settings: Settings, strengths: Sequence[float] | None = None) -> list[Fit]:
        """One fit, or one for each strength of the penalty."""


class Rows(NamedTuple):
    """Rows in this process. ``target`` is class codes, or a column of values per output."""

    matrix: Array
    target: Array
    classes: Array | None
    weights: Array | None
    picked: Array | None = None

    @property
    def labels(self) -> list[object]:
        """The classes as Python's own values."""
        return [] if self.classes is None else list(self.classes.tolist())

    def fit(self, settings: Settings, strengths: Sequence[float] | None = None) -> list[Fit]:
        """One fit, or one for each strength of the penalty."""
        rows, features = self.matrix.shape
        outputs = self.target.shape[1] if self.classes is None else len(self.classes)
        is_quick = (rows + features) * features * (features + outputs + 100) < _QUICK_STEP
        if is_quick or threading.current_thread() is not threading.main_thread():
            return as_fits(_native.fit(self, settings, strengths, None))
        return self._fit_aside(settings, strengths)

    def _fit_aside(self, settings: Settings, strengths: Sequence[float] | None) -> list[Fit]:
        """Fits on another thread, so that Ctrl-C need not wait for the end of a long step."""
        abandoned = threading.Event()

        def poll() -> None:
            if abandoned.is_set():
                raise CancelledError

        executor = ThreadPoolExecutor(1, "monolayer-fit")
        try:
            return as_fits(executor.submit(_native.fit, self, settings, strengths, poll).result())
        finally:
            abandoned.set()
            executor.shutdown(wait=False)


def rows_of_values(X: Data, y: Data, sample_weight: Data) -> Source:
    """Checked features with a regression target."""
    if is_dask(X):
        from . import _cluster

        if _cluster.is_connected():
            return _cluster.Pieces(X, y, sample_weight, classify=False)
        X = row_major(X.compute())
    values = check_values(y)
    target = values[:, np.newaxis] if values.ndim == 1 else values
    return Rows(X, target, None, check_weights(sample_weight, len(X)))


def rows_of_classes(X: Data, y: Data, sample_weight: Data, classes: Array | None = None) -> Source:
    """Checked features with labels, which must be among ``classes`` if those are given."""
    if is_dask(X):
        from . import _cluster

        if _cluster.is_connected():
            return _cluster.Pieces(X, y, sample_weight, classify=True, classes=classes)
        X = row_major(X.compute())
    labels = check_labels(y)
    classes = settle_classes(find_classes(labels), classes)
    if len(labels) != len(X):
        raise ValueError(f"X has {len(X)} rows, but y has {len(labels)}.")
    return Rows(X, class_codes(labels, classes), classes, check_weights(sample_weight, len(X)))


def settle_classes(found: Array, declared: Array | None) -> Array:
    """The classes of a fit: those declared, if any, and otherwise those found."""
    if declared is None:
        return found
    if unknown := sorted(set(found.tolist()) - set(declared.tolist())):
        raise ValueError(f"y has the labels {unknown[:10]}, which are not among the classes {declared}.")
    return declared
