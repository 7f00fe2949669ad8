"""scikit-learn on the large fits, where searching for a tolerance would take an hour.

Its solver runs with no tolerance at all, and is stopped at the first evaluation of the objective
that is near enough to the least. No `tol` could do better.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._linear_loss import LinearModelLoss

from problems import Problem
from records import UNFINISHED
from solvers import MOST_ITERATIONS, flat
from timing import Contender

LEAST_WEIGHTS = 10_000
OBJECTIVE_OF = {"newton-cg": "loss", "lbfgs": "loss_gradient"}
"""The solvers that lead on the smaller sets, and the method that each calls for the objective."""
CAP_SECONDS, PATH_CAP_SECONDS = 90, 120

winners: dict[tuple[int, ...], str] = {}
"""The solver that won one penalty on a shape. A path on that shape tries no other."""


class ArrivedError(Exception):
    """Carries the point out of the solver."""


def is_large(problem: Problem) -> bool:
    return problem.outputs * problem.x.shape[1] > LEAST_WEIGHTS


def descend(estimator: Any, problem: Problem, goal: float, deadline: float) -> None:
    """Fits until the objective is down to `goal`. Raises TimeoutError past `deadline`."""
    name = OBJECTIVE_OF[estimator.solver]
    original = getattr(LinearModelLoss, name)

    def watch(loss: Any, point: np.ndarray, *arguments: Any, **named: Any) -> Any:
        result = original(loss, point, *arguments, **named)
        if (result if name == "loss" else result[0]) <= goal:
            raise ArrivedError(point.reshape((problem.outputs, -1), order="F").copy())
        if time.perf_counter() > deadline:
            raise TimeoutError
        return result

    try:
        with patch.object(LinearModelLoss, name, watch):
            estimator.fit(problem.x, problem.y.astype(np.int64))
    except ArrivedError as arrival:
        estimator.coef_, estimator.intercept_ = arrival.args[0][:, :-1], arrival.args[0][:, -1]


def contender(
    problem: Problem, goals: dict[float, float], solver: str, cap: float, check: Callable[[Any], None]
) -> Contender:
    """`goals` has the objective to reach for each penalty. One run is all that it is given."""
    estimator = LogisticRegression(solver=solver, tol=0, max_iter=MOST_ITERATIONS, warm_start=True)
    start, fitted, detail = time.perf_counter(), [], f"{solver}, stopped on arrival"
    try:
        for l2, goal in goals.items():
            descend(estimator.set_params(C=1 / (l2 * len(problem.x))), problem, goal, start + cap)
            fitted.append(flat(estimator))
    except TimeoutError:
        detail = f"{solver}, {UNFINISHED}" + f" after {len(fitted)} of {len(goals)}" * (len(goals) > 1)
    seconds = time.perf_counter() - start
    if len(fitted) == len(goals):
        check(fitted)
    return Contender("scikit-learn", "peer", None, detail, samples=[seconds])


def contenders(
    problem: Problem, goals: dict[float, float], check: Callable[[Any], None]
) -> Iterator[Contender]:
    cap = float(CAP_SECONDS if len(goals) == 1 else PATH_CAP_SECONDS)
    shape, runs = (*problem.x.shape, problem.outputs), {}
    for solver in [winners[shape]] if shape in winners else OBJECTIVE_OF:
        runs[solver] = contender(problem, goals, solver, cap, check)
        cap = min(cap, runs[solver].samples[0])
    winners[shape] = min(runs, key=lambda solver: (UNFINISHED in runs[solver].detail, runs[solver].samples))
    yield runs[winners[shape]]
