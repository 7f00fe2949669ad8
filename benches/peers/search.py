"""Finds each peer's quickest settings for the fits, and writes them to solvers.json.

It counts the processor time of one thread, so a busy machine misleads it little. Every solver that
comes near its library's best is kept, and the timed run chooses among those.
"""

import json
import multiprocessing
import signal
import time
import timeit
from typing import Any

import numpy as np

import native
import solvers
import watched
from fits import SETTINGS, TOLERANCE, chosen, objectives
from machine import Run
from problems import Problem
from solvers import Setting

NEAR = 2
"""A solver this many times slower than its library's best is stopped, after a second's grace."""
FAR = 4
"""So is one this many times slower than another library's."""
MOST_SECONDS = 300
TOLS = [float(f"{digit}e-{power}") for power in range(2, 13) for digit in (3, 1)]
FIRST_TOL = {"f32": 1e-4, "f64": 1e-5}


def attempt(fit: solvers.Fit, most_seconds: float) -> tuple[float, list[np.ndarray]] | None:
    """The time and the result, unless it takes too long. It runs in a process, which can be stopped."""

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, most_seconds)
        start = time.process_time()
        fitted = fit()
        seconds = time.process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
        if seconds < 0.1:
            seconds = min(timeit.repeat(fit, timer=time.process_time, number=1, repeat=3))
        sender.send((seconds, fitted))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        result: tuple[float, list[np.ndarray]] = receiver.recv()
        return result
    except EOFError:
        return None
    finally:
        child.join()


def least_objectives(run: Run, problem: Problem, penalties: list[float]) -> np.ndarray:
    """From a far tighter fit. The search lowers them if any peer does better."""
    timer, out = native.fit(run, problem, penalties, tolerance=TOLERANCE[problem.dtype] / 100)
    timer(1)
    return objectives(problem, penalties, out[:, :-2])


def search(run: Run, problem: Problem, penalties: list[float]) -> dict[str, Any]:
    least = least_objectives(run, problem, penalties)
    libraries = {} if watched.is_large(problem) else solvers.candidates(problem)
    found: dict[tuple[str, str], tuple[float, float]] = {}

    def limit(library: str) -> float:
        rivals = [seconds * (NEAR if name == library else FAR) for (name, _), (seconds, _) in found.items()]
        return min([MOST_SECONDS, *rivals])

    def reaches(library: str, solver: str, tol: float) -> bool | None:
        """None if it was stopped."""
        fit = solvers.LIBRARIES[library](problem, penalties, Setting(solver, tol))
        print(f"  {library}, {solver}, tol {tol:g}: ", end="", flush=True)
        if (result := attempt(fit, limit(library) + 1)) is None:
            print("stopped", flush=True)
            return None
        seconds, reached = result[0], objectives(problem, penalties, result[1])
        np.fmin(least, reached, out=least)
        gap = float(np.max(reached / least - 1))
        print(f"{seconds:.3g} s, {gap:.1e} above the optimum", flush=True)
        if gap <= TOLERANCE[problem.dtype]:
            found[library, solver] = seconds, tol
        return gap <= TOLERANCE[problem.dtype]

    for library, names in libraries.items():
        for solver in names:
            # Loosen while the optimum is reached, or tighten until it is.
            first = TOLS.index(FIRST_TOL[problem.dtype])
            outcome = reaches(library, solver, TOLS[first])
            for tol in [] if outcome is None else TOLS[first - 1 :: -1] if outcome else TOLS[first + 1 :]:
                if reaches(library, solver, tol) != outcome:
                    break

    def is_near_best(library: str, seconds: float) -> bool:
        return seconds <= NEAR * min(other for (name, _), (other, _) in found.items() if name == library)

    peers = [
        {"library": library, "solver": solver, "tol": tol, "seconds": float(f"{seconds:.2g}")}
        for (library, solver), (seconds, tol) in found.items()
        if is_near_best(library, seconds)
    ]
    return {"least": list(least), "tried": list(libraries), "peers": peers}


def renew(run: Run, only: str) -> None:
    for name, _, problem, penalties in chosen(run, only):
        print(name, flush=True)
        known = search(run, problem, penalties)
        SETTINGS.write_text(json.dumps({**json.loads(SETTINGS.read_text()), name: known}, indent=1) + "\n")
