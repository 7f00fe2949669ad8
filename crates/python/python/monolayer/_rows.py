"""The rows of a fit, and those that are in this process."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from . import _native
from ._interrupt import run_interruptibly
from ._model import Array, Fit, Settings, as_fits

#: Below so many multiply-adds, no one step of a fit comes near a second.
_QUICK_STEP = 1e9


class Source(Protocol):
    """Rows that can be fitted."""

    @property
    def classes(self) -> Array | None:
        """The sorted labels; None for a target of values."""

    @property
    def widths(self) -> tuple[int, int]:
        """The number of features, and of the target's columns."""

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

    @property
    def widths(self) -> tuple[int, int]:
        """The number of features, and of the target's columns."""
        return self.matrix.shape[1], self.target.shape[1] if self.classes is None else 1

    def fit(self, settings: Settings, strengths: Sequence[float] | None = None) -> list[Fit]:
        """One fit, or one for each strength of the penalty."""
        rows, features = self.matrix.shape
        outputs = self.target.shape[1] if self.classes is None else len(self.classes)
        is_quick = (rows + features) * features * (features + outputs + 100) < _QUICK_STEP
        fit = partial(_native.fit, self, settings, strengths)
        return as_fits(fit(None) if is_quick else run_interruptibly(fit))


def weights_shape(rows: Source, loss: str | None) -> tuple[int, int]:
    """The outputs and features of a model of these rows."""
    features, targets = rows.widths
    return targets if rows.classes is None else _native.outputs(loss, len(rows.classes)), features


def settle_classes(found: Array, declared: Array | None) -> Array:
    """The classes of a fit: those declared, if any, and otherwise those found."""
    if declared is None:
        return found
    if unknown := sorted(set(found.tolist()) - set(declared.tolist())):
        raise ValueError(f"y has the labels {unknown[:10]}, which are not among the classes {declared}.")
    return declared
