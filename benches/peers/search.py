"""Finds each peer's quickest settings for the fits, and writes them to solvers.json.

It counts the processor time of one thread, so a busy machine misleads it little. Every solver that
comes near its library's best is kept, and the timed run chooses among those.
"""

import json
from functools import partial
from typing import Any

import numpy as np

import native
import solvers
import watched
from attempts import attempt, loosest
from fits import SETTINGS, TOLERANCE, chosen, objectives
from machine import Run
from problems import Problem
from solvers import Setting

FIRST_TOL = {"f32": 1e-4, "f64": 1e-5}


def least_objectives(run: Run, problem: Problem, penalties: list[float]) -> np.ndarray:
    """From a far tighter fit. The search lowers them if any peer does better."""
    timer, out = native.fit(run, problem, penalties, tolerance=TOLERANCE[problem.dtype] / 100)
    timer(1)
    return objectives(problem, penalties, out[:, :-2])


def search(run: Run, problem: Problem, penalties: list[float]) -> dict[str, Any]:
    least = least_objectives(run, problem, penalties)
    libraries = {} if watched.is_large(problem) else solvers.candidates(problem)

    def run_once(library: str, solver: str, tol: float, most_seconds: float) -> tuple[float, float] | None:
        fit = solvers.LIBRARIES[library](problem, penalties, Setting(solver, tol))
        if (result := attempt(fit, most_seconds, partial(objectives, problem, penalties))) is None:
            return None
        seconds, reached = result
        np.fmin(least, reached, out=least)
        return seconds, float(np.max(reached / least - 1))

    peers = loosest(libraries, run_once, FIRST_TOL[problem.dtype], TOLERANCE[problem.dtype])
    return {"least": list(least), "tried": list(libraries), "peers": peers}


def renew(run: Run, only: str) -> None:
    for name, _, problem, penalties in chosen(run, only):
        print(name, flush=True)
        known = search(run, problem, penalties)
        SETTINGS.write_text(json.dumps({**json.loads(SETTINGS.read_text()), name: known}, indent=1) + "\n")
