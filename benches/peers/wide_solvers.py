"""Each library's solvers for wide data and L1. A library is imported only in its own process."""

import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

FOLDS = 5
MOST_ITERATIONS = 1_000_000


@dataclass(frozen=True)
class Task:
    kind: str
    """lasso, L1 logistic, ridge or L2 logistic, with a bias; path, with none; or folds, with one."""
    x: np.ndarray
    y: np.ndarray
    penalties: np.ndarray
    """On the mean loss, from strong to weak."""

    @property
    def is_tall(self) -> bool:
        return bool(self.x.shape[0] > self.x.shape[1])


Fitted = tuple[Any, Any]
"""The weights, as a column for each penalty, and the biases."""
Solver = Callable[[Task, str, float], Fitted]


@dataclass(frozen=True)
class Chosen:
    """The outcome of cross-validation."""

    penalty: float
    held_out_loss: float
    fitted: Fitted


def fitted_by(estimator: Any, task: Task) -> Fitted:
    estimator.fit(task.x, task.y)
    return estimator.coef_.reshape(-1, 1), estimator.intercept_


def estimator_of(kinds: Any, task: Task, **settings: Any) -> Any:
    """For scikit-learn's estimators, and for those of the same names."""
    penalty, summed = task.penalties[0], task.penalties[0] * len(task.x)
    if task.kind == "lasso":
        return kinds.Lasso(alpha=penalty, **settings)
    if task.kind == "ridge":
        return kinds.Ridge(alpha=summed, **settings)
    return kinds.LogisticRegression(C=1 / summed, l1_ratio=float(task.kind == "L1 logistic"), **settings)


def ours(monolayer: Any, task: Task) -> Fitted | Chosen:
    if task.kind == "path":
        return monolayer.lasso_path(task.x, task.y, alphas=task.penalties)[1], 0
    if task.kind == "folds":
        model = monolayer.LassoCV(alphas=task.penalties, cv=FOLDS)
        fitted = fitted_by(model, task)
        return Chosen(model.alpha_, model.mse_path_.mean(axis=1).min(), fitted)
    return fitted_by(estimator_of(monolayer, task), task)


def scikit_learn(task: Task, solver: str, tol: float) -> Fitted:
    from sklearn import linear_model

    x, y, penalties = task.x, task.y, task.penalties
    if solver == "lars" and task.kind == "lasso":
        # It reorders the columns, so it needs its copy.
        return fitted_by(linear_model.LassoLars(alpha=penalties[0], fit_path=False, max_iter=10_000), task)
    if solver == "lars":
        knots, _, weights = linear_model.lars_path(
            x, y, method="lasso", alpha_min=penalties[-1], max_iter=10_000
        )
        # The path is straight between its knots.
        path = np.zeros((len(weights), len(penalties)))
        for feature in np.flatnonzero(weights.any(axis=1)):
            path[feature] = np.interp(-penalties, -knots, weights[feature])
        return path, 0
    options: dict[str, Any] = {"tol": tol, "max_iter": MOST_ITERATIONS}
    # The columns are centred already, so centring them in place does no harm.
    if task.kind in ("lasso", "path"):
        options |= {"precompute": solver == "gram", "copy_X": False}
    elif task.kind == "ridge":
        options |= {"solver": solver, "copy_X": False}
    else:
        options |= {"solver": solver.removeprefix("dual "), "dual": "dual" in solver, "random_state": 0}
        # liblinear penalises the bias, less so the larger its constant feature is.
        options |= {"intercept_scaling": 1e3} if "liblinear" in solver else {}
    if task.kind == "path":
        return linear_model.lasso_path(x, y, alphas=penalties, **options)[1], 0
    return fitted_by(estimator_of(linear_model, task, **options), task)


def with_bias(task: Task, solve: Callable[[np.ndarray, np.ndarray], Any]) -> Fitted:
    """Least squares by a solver that has no bias. The columns are centred in place, as for scikit-learn."""
    centre, mean = task.x.mean(axis=0), task.y.mean()
    weights = solve(np.subtract(task.x, centre, out=task.x), task.y - mean)
    return weights, mean - centre @ weights


def first_set(solver: str) -> int:
    """The size of the first working set, from a name such as "subdiff from 100"."""
    return int(solver.split()[-1])


def celer(task: Task, solver: str, tol: float) -> Fitted:
    from celer import celer_path

    options = {"p0": first_set(solver), "prune": solver.startswith("pruned"), "max_iter": 1000, "tol": tol}

    def solve(x: np.ndarray, y: np.ndarray) -> Any:
        return celer_path(x, y, "lasso", alphas=task.penalties, **options)[1]

    return (solve(task.x, task.y), 0) if task.kind == "path" else with_bias(task, solve)


def skglm(task: Task, solver: str, tol: float) -> Fitted:
    from skglm import datafits, penalties, solvers

    penalty, features = penalties.L1(task.penalties[0]), task.x.shape[1]
    if solver == "gram":
        gram = solvers.GramCD(MOST_ITERATIONS, tol=tol, fit_intercept=False)
        return with_bias(task, lambda x, y: gram.solve(x, y, None, penalty)[0][:, None])
    options = {"tol": tol, "max_iter": 1000, "p0": first_set(solver), "fit_intercept": task.kind != "path"}
    if solver.startswith("newton"):
        method = solvers.ProxNewton(**options)
    else:
        method = solvers.AndersonCD(ws_strategy=solver.split()[0], **options)
    if task.kind == "path":
        return method.path(task.x, task.y, datafits.Quadratic(), penalty, task.penalties)[1], 0
    loss, y = (
        (datafits.Quadratic(), task.y) if task.kind == "lasso" else (datafits.Logistic(), 2 * task.y - 1)
    )
    weights = method.solve(task.x, y, loss, penalty)[0]
    return weights[:features, None], weights[features]


def adelie(task: Task, solver: str, tol: float, threads: int = 1) -> Fitted:
    from adelie import glm, grpnet

    is_l2 = task.kind in ("ridge", "L2 logistic")
    steps = np.geomspace(10, 1, 5) * task.penalties[0] if solver == "five steps" else task.penalties
    state = grpnet(
        task.x,
        glm.binomial(task.y) if "logistic" in task.kind else glm.gaussian(task.y),
        alpha=0 if is_l2 else 1,
        lmda_path=steps,
        intercept=task.kind != "path",
        screen_rule="strong" if solver == "strong" else "pivot",
        tol=tol,
        irls_tol=tol,
        max_iters=100 * MOST_ITERATIONS,
        n_threads=threads,
        early_exit=False,
        progress_bar=False,
    )
    return state.betas[-len(task.penalties) :].T, state.intercepts[-len(task.penalties) :]


LIBRARIES: dict[str, Solver] = {
    "skglm": skglm,
    "celer": celer,
    "adelie": adelie,
    "scikit-learn": scikit_learn,
}


def candidates(task: Task) -> dict[str, list[str]]:
    """The solvers that can take this task. The very first also gives the least objective."""
    if task.kind == "ridge":
        return {"scikit-learn": ["cholesky", "lsqr", "sparse_cg", "svd"], "adelie": ["pivot"]}
    if task.kind == "L2 logistic":
        return {"scikit-learn": ["newton-cg", "lbfgs", "liblinear", "dual liblinear"], "adelie": ["pivot"]}
    descents = [f"{rule} from {size}" for rule in ("subdiff", "fixpoint") for size in (10, 100)]
    screens = ["pivot", "strong", *["five steps"] * (task.kind != "path")]
    if task.kind == "L1 logistic":
        newtons = ["newton from 10", "newton from 100"]
        return {"skglm": [*newtons, descents[0]], "adelie": screens, "scikit-learn": ["liblinear", "saga"]}
    return {
        "skglm": descents + ["gram"] * (task.is_tall and task.kind == "lasso"),
        "celer": ["pruned from 10", "pruned from 100", "growing from 100"],
        "adelie": screens,
        "scikit-learn": [*["gram"] * task.is_tall, "lars", "descent"],
    }


class CrossValidation:
    """A peer's path on each fold, then its fit at the best penalty. Any processes start ahead."""

    current: "CrossValidation"

    def __init__(self, task: Task, path: Callable[[Task], Fitted], processes: int) -> None:
        self.task, self.path = task, path
        # Forked processes find the data here, so that it is not sent to them.
        CrossValidation.current = self
        self.pool = multiprocessing.get_context("fork").Pool(processes) if processes > 1 else None

    def fit(self, rows: np.ndarray, penalties: np.ndarray) -> Fitted:
        x, y = self.task.x[rows], self.task.y[rows]
        centre, mean = x.mean(axis=0), y.mean()
        centred = np.subtract(x, centre, order="F" if self.task.x.flags.f_contiguous else "C")
        weights, _ = self.path(replace(self.task, kind="path", x=centred, y=y - mean, penalties=penalties))
        return weights, mean - centre @ weights

    @staticmethod
    def held_out_losses(held_out: np.ndarray) -> Any:
        self = CrossValidation.current
        task = self.task
        weights, biases = self.fit(np.delete(np.arange(len(task.x)), held_out), task.penalties)
        return np.mean((task.x[held_out] @ weights + biases - task.y[held_out, None]) ** 2, axis=0)

    def __call__(self) -> Chosen:
        CrossValidation.current, rows = self, np.arange(len(self.task.x))
        each = partial(self.pool.map, chunksize=1) if self.pool else map
        losses = np.mean(list(each(self.held_out_losses, np.array_split(rows, FOLDS))), axis=0)
        best = losses.argmin()
        weights, biases = self.fit(rows, self.task.penalties[best % 10 : best + 1 : 10])
        return Chosen(self.task.penalties[best], losses[best], (weights[:, -1:], biases[-1:]))
