"""One library's process, for sparse rows."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import machine
import native
from sparse_solvers import LIBRARIES, Fitted, Task
from timing import Timer
from worker import Worker


def bridged_pass(task: Task, threads: int) -> tuple[Timer, np.ndarray]:
    """A timer of Monolayer's pass, and where it leaves the weights' gradient."""
    problem, x = task.problem, task.x
    parameters, run = problem.start(), machine.Run(machine.best_isa(), threads, "")
    out = np.empty(len(parameters) + 1)
    fields = {"columns": x.indices.astype(np.uint32), "starts": x.indptr.astype(np.uint32), "out": out}
    described = {**problem.for_bridge(), "x": x.data}
    timer = native.job(run, problem.dtype, "sparse-pass", problem=described, parameters=parameters, **fields)
    return timer, problem.split(out[:-1])[0]


class SparseWorker(Worker):
    def load(self, folder: str, kind: str, c: float) -> None:
        self.task = Task.load(folder, kind, c)
        self.works = cache(partial(LIBRARIES[self.library], self.task))
        self.passes = cache(partial(bridged_pass, self.task))

    def prepared(self, solver: str, tol: float, threads: int) -> Callable[[], Fitted]:
        work = self.works(solver, tol, threads)
        threadpool_limits(threads)
        return work

    def attempt(self, most_seconds: float, **setting: Any) -> Any:
        # Each setting holds its own copy of the matrix.
        self.works.cache_clear()
        return super().attempt(most_seconds, **setting)

    def time(self, repeats: int, **setting: Any) -> float:
        if (self.library, self.task.kind) != ("monolayer", "pass"):
            return super().time(repeats, **setting)
        timer, gradient = self.passes(setting["threads"])
        self.answer = gradient, 0
        return timer(repeats)

    def summary(self, answer: Fitted) -> list[float]:
        """The objective; or for a pass, the gradient's length and its product with fixed weights."""
        task = self.task
        weights = np.reshape(answer[0], (-1, task.x.shape[1])).astype(np.float64)
        if task.kind == "pass":
            probe = task.problem.split(task.problem.start())[0]
            return [float(np.linalg.norm(weights)), float(np.vdot(weights, probe))]
        losses = task.losses_and_residuals(task.x @ weights.T + answer[1])[0]
        size = np.abs(weights).sum() if task.kind == "L1 logistic" else np.vdot(weights, weights) / 2
        return [float((losses.sum() + size / task.c) / len(task.y))]


if __name__ == "__main__":
    SparseWorker(sys.argv[1]).serve()
