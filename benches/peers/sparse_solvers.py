"""Each library's solvers for sparse rows. A library is imported only in its own process.

A solver first puts the matrix in the form that its library likes best, and returns the work to time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from problems import Problem, residuals_of

MOST_ITERATIONS = 1_000_000
ON_ARRIVAL = "newton-cg, stopped on arrival"
"""Its `tol` is the objective to reach."""


@dataclass(frozen=True)
class Task:
    kind: str
    """L2 logistic, L1 logistic or squared hinge, without a bias; softmax, with one; or pass."""
    x: Any
    y: np.ndarray
    c: float
    """The inverse of the penalty on the summed loss."""

    @staticmethod
    def load(folder: str, kind: str, c: float) -> "Task":
        return Task(kind, sparse.load_npz(Path(folder, "x.npz")), np.load(Path(folder, "y.npy")), c)

    @property
    def problem(self) -> Problem:
        classes = int(self.y.max()) + 1
        return (
            Problem("softmax", self.x, self.y, classes)
            if classes > 2
            else Problem("svm" if self.kind == "squared hinge" else "logistic", self.x, self.y, 1)
        )

    def losses_and_residuals(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return residuals_of(self.problem.model, scores, self.y[:, None])


Fitted = tuple[Any, Any]
"""The weights, as a row for each output, and the biases. From a pass, the weights' gradient comes first."""
Work = Callable[[], Fitted]


def fitting(estimator: Any, x: Any, y: np.ndarray) -> Work:
    return lambda: (estimator.fit(x, y).coef_, estimator.intercept_)


def logistic_regression(kinds: Any, task: Task, has_bias: bool = False, **settings: Any) -> Work:
    """For scikit-learn's estimator, and for Monolayer's."""
    settings |= {
        "l1_ratio": float(task.kind == "L1 logistic"),
        "fit_intercept": has_bias or task.kind == "softmax",
    }
    return fitting(kinds.LogisticRegression(C=task.c, **settings), task.x, task.y)


def ours(task: Task, solver: str, tol: float, threads: int) -> Work:
    import monolayer

    if task.kind == "squared hinge":
        return fitting(monolayer.LinearSVC(C=task.c, fit_intercept=False), task.x, task.y)
    return logistic_regression(monolayer, task, solver == "with a bias")


def until_arrival(task: Task, goal: float) -> Work:
    from sklearn.linear_model import LogisticRegression

    from arrival import descend

    estimator = LogisticRegression(C=task.c, solver="newton-cg", tol=0, max_iter=MOST_ITERATIONS)

    def work() -> Fitted:
        descend(estimator, task.problem, goal, np.inf)
        return estimator.coef_, estimator.intercept_

    return work


def scikit_learn(task: Task, solver: str, tol: float, threads: int) -> Work:
    from sklearn import linear_model, svm

    if task.kind == "squared hinge":
        limits = {"tol": tol, "max_iter": MOST_ITERATIONS, "random_state": 0}
        estimator = svm.LinearSVC(C=task.c, dual="dual" in solver, fit_intercept=False, **limits)
        return fitting(estimator, task.x, task.y)
    if solver == ON_ARRIVAL:
        return until_arrival(task, goal=tol)
    name = solver.removeprefix("dual ").removesuffix(" with a bias")
    options = {
        "solver": name,
        "dual": "dual" in solver,
        "tol": tol,
        "max_iter": MOST_ITERATIONS,
        "random_state": 0,
    }
    return logistic_regression(linear_model, task, "bias" in solver, **options)


def liblinear(task: Task, solver: str, tol: float, threads: int) -> Work:
    from liblinear import liblinearutil

    primal, dual = {"L1 logistic": (6, 6), "L2 logistic": (0, 7), "squared hinge": (2, 1)}[task.kind]
    number = dual if solver == "dual" else primal
    options = f"-q -s {number} -c {task.c} -e {tol}" + f" -m {threads}" * (threads > 1)
    problem, parameter = liblinearutil.problem(2 * task.y - 1, task.x), liblinearutil.parameter(options)

    def work() -> Fitted:
        model = liblinearutil.train(problem, parameter)
        return np.ctypeslib.as_array(model.w, (task.x.shape[1],)) * model.label[0], 0

    return work


def snap_ml(task: Task, solver: str, tol: float, threads: int) -> Work:
    from snapml import LogisticRegression

    options = {
        "penalty": task.kind[:2].lower(),
        "dual": solver == "dual",
        "tol": tol,
        "max_iter": MOST_ITERATIONS,
    }
    estimator = LogisticRegression(regularizer=1 / task.c, n_jobs=threads, random_state=0, **options)
    # It computes in f32, by rows in the dual and by columns in the primal.
    x = task.x.astype(np.float32).asformat("csr" if solver == "dual" else "csc")
    return fitting(estimator, x, task.y.astype(np.float32))


def skglm(task: Task, solver: str, tol: float, threads: int) -> Work:
    from skglm import datafits, penalties, solvers

    method = solvers.ProxNewton(p0=int(solver.split()[-1]), tol=tol, max_iter=1000, fit_intercept=False)
    x, y, penalty = task.x.tocsc(), 2 * task.y - 1, penalties.L1(1 / (task.c * len(task.y)))
    # A small fit first, so that no compiling is timed.
    method.solve(x[:30, :20], y[:30], datafits.Logistic(), penalty)
    return lambda: (method.solve(x, y, datafits.Logistic(), penalty)[0], 0)


def celer(task: Task, solver: str, tol: float, threads: int) -> Work:
    from celer import celer_path

    x, y = task.x.tocsc(), 2 * task.y - 1
    options = {"p0": int(solver.split()[-1]), "use_PN": "newton" in solver, "tol": tol, "max_iter": 1000}
    return lambda: (celer_path(x, y, "logreg", alphas=[1 / task.c], **options)[1].T, 0)


def scipy(task: Task, solver: str, tol: float, threads: int) -> Work:
    """Only the two products of a pass. The residuals between them are computed ahead."""
    weights, bias = task.problem.split(task.problem.start())
    weights = np.ascontiguousarray(weights.T)
    residuals = task.losses_and_residuals(task.x @ weights + bias)[1]
    weights, residuals = weights.squeeze(), residuals.squeeze()
    transposed = task.x.T if solver == "by rows" else task.x.T.tocsr()
    return lambda: ((transposed @ residuals).T, task.x @ weights)


LIBRARIES: dict[str, Callable[[Task, str, float, int], Work]] = {
    "monolayer": ours,
    "liblinear-official": liblinear,
    "liblinear-multicore": liblinear,
    "snapml": snap_ml,
    "scikit-learn": scikit_learn,
    "skglm": skglm,
    "celer": celer,
    "scipy": scipy,
}

#: The solvers for each kind of work. The very first also gives the least objective.
CANDIDATES = {
    "L2 logistic": {
        "liblinear-official": ["dual", "primal"],
        "liblinear-multicore": ["primal"],
        "snapml": ["dual", "primal"],
        "scikit-learn": ["dual liblinear", "newton-cg", "lbfgs"],
    },
    "L1 logistic": {
        "liblinear-official": ["primal"],
        "liblinear-multicore": ["primal"],
        "snapml": ["primal"],
        "skglm": ["newton from 1000"],
        "celer": ["newton from 1000"],
        "scikit-learn": ["liblinear"],
    },
    # Snap ML's SVM has only the plain hinge.
    "squared hinge": {
        "liblinear-official": ["dual", "primal"],
        "liblinear-multicore": ["dual", "primal"],
        "scikit-learn": ["dual liblinear"],
    },
    "softmax": {"scikit-learn": ["newton-cg"]},
    "pass": {"scipy": ["by rows", "by rows and columns"]},
}


def thread_counts(library: str, solver: str, most: int) -> list[int]:
    """Those that can make a difference. One thread of the multi-core LIBLINEAR is the official one."""
    if library == "liblinear-multicore":
        return [most]
    return sorted({1, most}) if library == "snapml" or solver in ("newton-cg", "lbfgs", ON_ARRIVAL) else [1]
