"""The rows of a fit, and those that are in this process."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from . import _native
from ._interrupt import run_interruptibly
from ._model import Array, Data, Fit, Fold, Path, Settings

T = TypeVar("T")
#: The numbers of some training rows, and of their test rows.
Split: TypeAlias = tuple[Array, Array]
#: Settings, with the strengths of the penalty to try under them.
Search: TypeAlias = tuple[Settings, list[float]]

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

    def fit(self, settings: Settings) -> Fit:
        """One fit."""

    def path(self, settings: Settings, strengths: list[float]) -> Path:
        """One target's weights for each strength of the penalty."""

    def strongest_penalty(self, settings: Settings) -> float:
        """The least L1 penalty that makes every weight zero."""

    def validate(
        self, searches: Sequence[Search], splits: Sequence[Split], *, keeps_fits: bool
    ) -> list[list[Fold]]:
        """For each search, its path on each split."""

    def leave_one_out(self, settings: Settings, strengths: list[float]) -> Array:
        """Ridge's residual of each row while it is left out, indexed by strength, row and target."""


class Rows(NamedTuple):
    """A `Source` in this process. ``target`` is class codes, or a column of values per output."""

    matrix: Data
    target: Array
    classes: Array | None
    weights: Array | None
    offsets: Array | None = None

    @property
    def labels(self) -> list[object]:
        """The classes as Python's own values."""
        return [] if self.classes is None else list(self.classes.tolist())

    @property
    def widths(self) -> tuple[int, int]:
        return self.matrix.shape[1], self.target.shape[1] if self.classes is None else 1

    def fit(self, settings: Settings) -> Fit:
        return Fit.of(self._run(_native.fit, settings))

    def path(self, settings: Settings, strengths: list[float]) -> Path:
        return Path(**self._run(_native.path, settings, strengths))

    def strongest_penalty(self, settings: Settings) -> float:
        return self._run(_native.strongest_penalty, settings)

    def validate(
        self, searches: Sequence[Search], splits: Sequence[Split], *, keeps_fits: bool
    ) -> list[list[Fold]]:
        return [
            [Fold.of(fold) for fold in self._run(_native.validate, settings, splits, strengths, keeps_fits)]
            for settings, strengths in searches
        ]

    def leave_one_out(self, settings: Settings, strengths: list[float]) -> Array:
        return self._run(_native.leave_one_out, settings, strengths).reshape(-1, *self.target.shape)

    def _run(self, native: Callable[..., T], *arguments: object) -> T:
        """Calls a native function, on a thread of its own if one step might keep Ctrl-C waiting."""
        rows, features = self.matrix.shape
        outputs = self.target.shape[1] if self.classes is None else len(self.classes)
        # The largest matrix that a solver factors has about so many rows.
        side = min(features, 3 * rows * outputs)
        if (self.matrix.size + side * side) * (side + outputs + 100) < _QUICK_STEP:
            return native(self, *arguments, None)
        return run_interruptibly(lambda poll: native(self, *arguments, poll))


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
