"""One library's process, for wide data and L1."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from wide_solvers import LIBRARIES, Chosen, CrossValidation, Fitted, Task, adelie, ours
from worker import Worker

Layout = Literal["C", "F"]


def objectives(task: Task, answer: Fitted | Chosen) -> list[float]:
    """One for each penalty. After cross-validation, the final fit's, and then the least held-out loss."""
    if isinstance(answer, Chosen):
        return [
            *objectives(replace(task, penalties=np.array([answer.penalty])), answer.fitted),
            answer.held_out_loss,
        ]
    weights = answer[0].toarray() if sparse.issparse(answer[0]) else answer[0]
    scores, y = task.x @ weights + answer[1], task.y[:, None]
    losses = np.logaddexp(0, (1 - 2 * y) * scores) if "logistic" in task.kind else (scores - y) ** 2 / 2
    sizes = weights**2 / 2 if task.kind in ("ridge", "L2 logistic") else np.abs(weights)
    return list(losses.mean(axis=0) + task.penalties * sizes.sum(axis=0))


class WideWorker(Worker):
    def __init__(self, library: str) -> None:
        super().__init__(library)
        self.fits: dict[tuple[Any, ...], Callable[[], Any]] = {}
        self.tasks: dict[str, Task] = {}
        self.pools: Any = None

    def load(self, folder: str, kind: str, penalties: list[float]) -> None:
        for fit in self.fits.values():
            if isinstance(fit, CrossValidation) and fit.pool:
                fit.pool.terminate()
        self.fits.clear()
        x, y = (np.load(Path(folder, f"{name}.npy")) for name in "xy")
        layouts: list[Layout] = ["C"] if self.library == "monolayer" else ["C", "F"]
        self.tasks = {
            order: Task(kind, np.asarray(x, order=order), y, np.array(penalties)) for order in layouts
        }

    def prepared(self, solver: str, tol: float, threads: int, layout: Layout = "F") -> Callable[[], Any]:
        key, task = (solver, tol, layout, threads), self.tasks[layout]
        if self.library == "monolayer":
            return partial(ours, import_module("monolayer"), task)
        if key not in self.fits:
            is_folds = task.kind == "folds"
            solve: Any = LIBRARIES[self.library]
            options = {"threads": threads} if solve is adelie and not is_folds else {}
            # A small fit first, so that no import and no compiling is timed.
            rows = slice(None, None, len(task.x) // 30)
            x, y = np.array(task.x[rows, :20], order=layout), task.y[rows].copy()
            solve(Task("path" if is_folds else task.kind, x, y, task.penalties[:1]), solver, 1e-2)
            self.pools = ThreadpoolController()
            fit = partial(solve, solver=solver, tol=tol, **options)
            self.pools.limit(limits=1)
            self.fits[key] = CrossValidation(task, fit, threads) if is_folds else partial(fit, task)
        self.pools.limit(limits=1 if task.kind == "folds" else threads)
        return self.fits[key]

    def summary(self, answer: Fitted | Chosen) -> list[float]:
        return objectives(self.tasks["C"], answer)


if __name__ == "__main__":
    WideWorker(sys.argv[1]).serve()
