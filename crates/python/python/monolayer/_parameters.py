"""What scikit-learn's parameters mean in the library's settings."""

import math
import numbers
import os
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np

from ._model import Array, Settings

ClassWeight: TypeAlias = Mapping[Any, float] | str | None
RandomState: TypeAlias = int | np.random.RandomState | None

#: scikit-learn's default for logistic regression. A lower ``max_iter`` asks for an early stop.
_USUAL_MAX_ITER = 100
#: The library's own cap on passes.
_MOST_PASSES = 10_000


def number(name: str, value: object, most: float = math.inf) -> float:
    """A parameter that the library never sees as it is, so that the message can name it."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= most:
        bounds = "of at least 0" if most == math.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    """Refuses a misspelt choice."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def stopping(max_iter: int | None, tol: float, usual_tol: float = 1e-4) -> Settings:
    """``max_iter`` and ``tol``. At their usual values the fit goes on to the optimum."""
    if isinstance(max_iter, numbers.Integral) and max_iter >= _USUAL_MAX_ITER:
        max_iter = max(max_iter, _MOST_PASSES)
    # tol bounds a gradient, and the objective's gap goes as the square of that.
    tolerance = max(tol * tol, 1e-300) if number("tol", tol) < usual_tol else None
    return {"max_iter": max_iter, "tolerance": tolerance}


def threads(n_threads: int | None) -> int | None:
    """By default, the limit that joblib gives each of its worker processes, or else every core."""
    if n_threads is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return min(int(limit), os.cpu_count() or 1) or None if limit.isdecimal() else None
    return None if n_threads == -1 else n_threads


def common_settings(fit_intercept: bool, backend: str, n_threads: int | None, *, is_lazy: bool) -> Settings:
    """The settings that every fit has."""
    # A worker's threads are its own business, whatever this process was told.
    n_threads = n_threads if is_lazy and n_threads != -1 else threads(n_threads)
    return {"scale": "none", "fit_intercept": fit_intercept, "backend": backend, "n_threads": n_threads}


def seed(random_state: RandomState) -> int:
    """None is seed 0, so that a default fit can be repeated."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return 0 if random_state is None else random_state


def class_factors(class_weight: ClassWeight, classes: Array) -> list[float] | str | None:
    """A factor for each class; or 'balanced' or None, which the library knows."""
    if not isinstance(class_weight, Mapping):
        one_of("class_weight", class_weight, (None, "balanced"))
        return class_weight
    labels = classes.tolist()
    # A spare key is harmless where a fold lacks its class, but not beside a class without one.
    unweighted = [label for label in labels if label not in class_weight]
    if unweighted and len(labels) - len(unweighted) != len(class_weight):
        raise ValueError(f"The classes, {unweighted}, are not in class_weight")
    return [class_weight.get(label, 1.0) for label in labels]
