"""Timing contenders in turn, so that a slow moment of the machine falls on all of them."""

import math
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal

Timer = Callable[[int], float]
"""Runs the work so many times, and returns the seconds that took."""

Role = Literal["ours", "peer", "ceiling", "other"]

WELL_BEHIND = 1.2


class FellShortError(Exception):
    """A solver stopped before the optimum, which puts it out of the race."""


@dataclass
class Contender:
    name: str
    role: Role
    timer: Timer | None
    """None if it has brought its one sample along."""
    detail: str = ""
    check: Callable[[], object] = lambda: None
    """Raises unless the latest run's answer is right."""
    scale: float = 1.0
    """What a run's time is multiplied by when it is recorded."""
    samples: list[float] = field(default_factory=list)
    repeats: int = 1
    fell_short: bool = False
    settle: Callable[[], object] = lambda: None
    """Waits for its threads, if they are in another process."""

    @staticmethod
    def of(
        name: str, role: Role, work: Callable[[], Any], check: Callable[[str, Any], None], detail: str = ""
    ) -> "Contender":
        """For work done in Python. `check` is given the name and a run's result."""
        results: list[Any] = []

        def timer(repeats: int) -> float:
            start = time.perf_counter()
            for _ in range(repeats):
                result = work()
            seconds = time.perf_counter() - start
            results[:] = [result]
            return seconds

        return Contender(name, role, timer, detail, lambda: check(name, results.pop()))


@dataclass(frozen=True)
class Effort:
    rounds: int
    sample: float
    """Quick work is repeated until a sample takes about this many seconds."""
    patience: float
    """A contender that has had this many seconds sits out the remaining rounds."""


EFFORTS = {"smoke": Effort(1, 0.0001, 0.5), "quick": Effort(3, 0.01, 1.0), "full": Effort(5, 0.02, 2.0)}


def settle() -> None:
    """Waits until the last contender's threads stop spinning, which would slow the next one."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def warm_up(contender: Contender, effort: Effort) -> float:
    """Checks the answer, sizes a sample, and returns a first estimate of the time."""
    if contender.timer is None:
        return contender.samples[0]
    first = contender.timer(1)
    contender.check()
    # So long a run owes nothing to a cold start, and is too dear to throw away.
    if first > effort.patience / 2:
        contender.samples.append(first)
    if first > 10 * effort.sample:
        return first
    once = contender.timer(1)
    if once < effort.sample / 4:
        repeats = math.ceil(effort.sample / 4 / once)
        once = min(once, contender.timer(repeats) / repeats)
    contender.repeats = max(1, round(effort.sample / once))
    return once


def sample(contender: Contender, effort: Effort) -> None:
    if contender.timer and sum(contender.samples) * contender.repeats < effort.patience:
        # Wakes its threads, and brings back to the cache what the others pushed out.
        if contender.repeats > 1:
            contender.timer(math.ceil(contender.repeats / 4))
        contender.samples.append(contender.timer(contender.repeats) / contender.repeats)


def race(contenders: Iterable[Contender], effort: Effort) -> list[Contender]:
    """The fastest contender of each name. Variants that start out well behind theirs are dropped."""
    trials: dict[str, list[tuple[float, Contender]]] = {}
    for contender in contenders:
        if contender.name not in trials:
            settle()
        try:
            seconds = warm_up(contender, effort)
        except FellShortError:
            contender.fell_short = True
        else:
            trials.setdefault(contender.name, []).append((seconds, contender))
        contender.settle()
    teams = []
    for tried in trials.values():
        tried.sort(key=itemgetter(0))
        teams.append([contender for seconds, contender in tried[:2] if seconds < WELL_BEHIND * tried[0][0]])
    for _ in range(effort.rounds):
        for team in teams:
            settle()
            for contender in team:
                sample(contender, effort)
                contender.settle()
    return [min(team, key=lambda contender: statistics.median(contender.samples)) for team in teams]
