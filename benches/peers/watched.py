"""scikit-learn on the large fits, where searching for a tolerance would take an hour.

Its solver runs with no tolerance at all, and is stopped at the first evaluation of the objective
that is near enough to the least. No `tol` could do better.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

from sklearn.linear_model import LogisticRegression

from arrival import OBJECTIVE_OF, descend
from problems import Problem
from records import UNFINISHED
from solvers import MOST_ITERATIONS, flat
from timing import Contender

LEAST_WEIGHTS = 10_000
CAP_SECONDS, PATH_CAP_SECONDS = 90, 120

winners: dict[tuple[int, ...], str] = {}
"""The solver that won one penalty on a shape. A path on that shape tries no other."""


def is_large(problem: Problem) -> bool:
    return problem.outputs * problem.x.shape[1] > LEAST_WEIGHTS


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
