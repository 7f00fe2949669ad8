"""Each library's solvers for an L2-penalised fit, behind one signature."""

import ctypes
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import glum
import numpy as np
from sklearn import linear_model
from threadpoolctl import ThreadpoolController

from problems import Problem

Fit = Callable[[], list[np.ndarray]]
"""Returns the parameters for each penalty."""

MOST_ITERATIONS = 1_000_000
MOST_FOR_A_HESSIAN = 4000

warnings.simplefilter("ignore")


@dataclass(frozen=True)
class Setting:
    solver: str
    tol: float


def estimator_fit(kinds: Any, problem: Problem, penalties: list[float], **settings: Any) -> Fit:
    """For scikit-learn's estimators, and for Monolayer's of the same names. A path is warm-started."""
    x, y = problem.x, problem.y if problem.model == "linear" else problem.y.astype(np.int64)

    def fit() -> list[np.ndarray]:
        if problem.model == "linear":
            return [flat(kinds.Ridge(alpha=l2 * len(x), **settings).fit(x, y)) for l2 in penalties]
        estimator = kinds.LogisticRegression(warm_start=True, **settings)
        return [flat(estimator.set_params(C=1 / (l2 * len(x))).fit(x, y)) for l2 in penalties]

    return fit


def flat(estimator: Any) -> np.ndarray:
    return np.concatenate([np.ravel(estimator.coef_), np.ravel(estimator.intercept_)])


def scikit_learn(problem: Problem, penalties: list[float], setting: Setting) -> Fit:
    # liblinear penalises the bias, less so the larger its constant feature is.
    extra = {"intercept_scaling": 1e4} if setting.solver == "liblinear" else {}
    settings = {**vars(setting), **extra, "max_iter": MOST_ITERATIONS, "random_state": 0}
    return estimator_fit(linear_model, problem, penalties, **settings)


def intelex(problem: Problem, penalties: list[float], _: Setting) -> Fit:
    """Its ridge solves the normal equations, so it has no tolerance."""
    from sklearnex import linear_model as accelerated

    return estimator_fit(accelerated, problem, penalties)


def glum_fit(problem: Problem, penalties: list[float], setting: Setting) -> Fit:
    family = "normal" if problem.model == "linear" else "binomial"
    settings = {"family": family, "solver": setting.solver, "gradient_tol": setting.tol, "max_iter": 10_000}
    return lambda: [
        flat(glum.GeneralizedLinearRegressor(alpha=l2, l1_ratio=0, **settings).fit(problem.x, problem.y))
        for l2 in penalties
    ]


def linfa(problem: Problem, penalties: list[float], setting: Setting) -> Fit:
    entry = getattr(ctypes.CDLL(os.environ["MONOLAYER_LINFA"]), f"fit_{problem.dtype}")
    entry.restype = ctypes.c_bool
    entry.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_double, ctypes.c_double, ctypes.c_void_p]
    (rows, features), classes = problem.x.shape, problem.y.astype(np.uintp)
    shape = np.array([rows, features, problem.outputs], np.uintp)

    def fit(l2: float) -> np.ndarray:
        out = np.empty(problem.outputs * (features + 1))
        # Its objective is a sum over the rows, not a mean.
        arrays = (array.ctypes.data for array in (problem.x, classes, shape))
        if not entry(*arrays, l2 * rows, setting.tol * rows, out.ctypes.data):
            out.fill(np.nan)
        return out

    return lambda: [fit(l2) for l2 in penalties]


def alone(fit: Fit) -> Fit:
    """`fit` on one thread."""
    pools = ThreadpoolController()

    def run() -> list[np.ndarray]:
        with pools.limit(limits=1):
            return fit()

    return run


LIBRARIES = {"scikit-learn": scikit_learn, "scikit-learn-intelex": intelex, "glum": glum_fit, "linfa": linfa}


def candidates(problem: Problem) -> dict[str, list[str]]:
    """The solvers that can take this problem, the likely winners first."""
    if problem.model == "linear":
        accelerated = {"scikit-learn-intelex": ["auto"]} if find_spec("sklearnex") else {}
        return {
            **accelerated,
            "scikit-learn": ["cholesky", "lsqr", "sparse_cg"],
            "glum": ["irls-ls", "lbfgs"],
        }
    is_small = problem.outputs * problem.x.shape[1] <= MOST_FOR_A_HESSIAN
    general = [*["newton-cholesky"] * is_small, "newton-cg", "lbfgs", "sag", "saga"]
    if problem.outputs > 1:
        return {"scikit-learn": general, "linfa": ["lbfgs"]}
    return {"scikit-learn": [*general, "liblinear"], "glum": ["irls-ls", "lbfgs"], "linfa": ["lbfgs"]}
