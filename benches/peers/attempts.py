"""Trying a solver at one tolerance after another, to find the loosest that reaches the optimum."""

import multiprocessing
import signal
import time
import timeit
from collections.abc import Callable
from typing import Any

NEAR = 2
"""A solver this many times slower than its library's best is stopped, after a second's grace."""
FAR = 4
"""So is one this many times slower than another library's."""
MOST_SECONDS = 300
TOLS = [float(f"{digit}e{power}") for power in range(1, -17, -1) for digit in (3, 1)]


def attempt(
    fit: Callable[[], Any], most_seconds: float, summarise: Callable[[Any], Any]
) -> tuple[float, Any] | None:
    """The time and the result's summary, or None if too slow. It runs in a process, which can be stopped."""

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, most_seconds)
        start = time.process_time()
        fitted = fit()
        seconds = time.process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
        if seconds < 0.1:
            # For a while after that timer, the process's clock moves only in ticks.
            seconds = min(timeit.repeat(fit, timer=time.thread_time, number=1, repeat=3))
        sender.send((seconds, summarise(fitted)))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=work)
    child.start()
    sender.close()
    try:
        result: tuple[float, Any] = receiver.recv()
        return result
    except EOFError:
        return None
    finally:
        child.join()


Try = Callable[[str, str, float, float], tuple[float, float] | None]
"""Takes a library, a solver, a tolerance and a time limit. Gives the time and the gap to the optimum."""


def loosest(libraries: dict[str, list[str]], run: Try, first_tol: float, goal: float) -> list[dict[str, Any]]:
    """The solvers that come near their library's best, each with its loosest tolerance."""
    found: dict[tuple[str, str], tuple[float, float]] = {}

    def limit(library: str) -> float:
        rivals = [seconds * (NEAR if name == library else FAR) for (name, _), (seconds, _) in found.items()]
        return min([MOST_SECONDS, *rivals])

    def reaches(library: str, solver: str, tol: float) -> bool | None:
        """None if it was stopped."""
        print(f"  {library}, {solver}, tol {tol:g}: ", end="", flush=True)
        if (result := run(library, solver, tol, limit(library) + 1)) is None:
            print("stopped", flush=True)
            return None
        seconds, gap = result
        print(f"{seconds:.3g} s, {gap:.1e} above the optimum", flush=True)
        if gap <= goal:
            found[library, solver] = seconds, tol
        return gap <= goal

    for library, names in libraries.items():
        for solver in names:
            # Loosen while the optimum is reached, or tighten until it is.
            first = TOLS.index(first_tol)
            outcome = reaches(library, solver, TOLS[first])
            for tol in [] if outcome is None else TOLS[first - 1 :: -1] if outcome else TOLS[first + 1 :]:
                if reaches(library, solver, tol) != outcome:
                    break

    def is_near_best(library: str, seconds: float) -> bool:
        return seconds <= NEAR * min(other for (name, _), (other, _) in found.items() if name == library)

    return [
        {"library": library, "solver": solver, "tol": tol, "seconds": float(f"{seconds:.2g}")}
        for (library, solver), (seconds, tol) in found.items()
        if is_near_best(library, seconds)
    ]
