"""Times `auto` against one thread while other programs hold the cores, and with fits side by side.

It needs the Python package. A ratio above 1 is what the threads cost.
"""

import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from monolayer import LogisticRegression

SHAPES = [(1_797, 64, 10), (20_000, 50, 2), (5_000, 200, 20), (100_000, 64, 2)]
ROUNDS, SECONDS = 4, 0.4
CORES = os.sched_getaffinity(0)


def mean_seconds(shape: tuple[int, int, int], threads: int | None) -> float:
    """The mean, since a median would hide the rare long waits that are the whole trouble."""
    (rows, features, classes), random = shape, np.random.default_rng(0)
    x = random.standard_normal((rows, features))
    scores = x @ random.standard_normal((features, classes)) * 3 / features**0.5
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    start, fits = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        LogisticRegression(n_threads=threads).fit(x, y)
        fits += 1
    return elapsed / fits


def spin(core: int) -> None:
    os.sched_setaffinity(0, {core})
    while True:
        pass


@contextmanager
def spinning() -> Iterator[None]:
    programs = [multiprocessing.Process(target=spin, args=(core,), daemon=True) for core in CORES]
    for program in programs:
        program.start()
    try:
        yield
    finally:
        for program in programs:
            program.terminate()


def report(name: str, copies: int) -> None:
    with multiprocessing.Pool(copies) as pool:
        for shape in SHAPES:
            times = [
                [np.mean(pool.starmap(mean_seconds, [(shape, threads)] * copies)) for threads in (None, 1)]
                for _ in range(ROUNDS)
            ]
            auto, alone = np.mean(times, axis=0)
            print(f"{name}, {shape}: {auto * 1e3:.2f} ms against {alone * 1e3:.2f} ms, {auto / alone:.2f}")


if __name__ == "__main__":
    with spinning():
        report("a busy program on each core", 1)
    report("a fit on each core", len(CORES))
