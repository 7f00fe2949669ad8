"""Stopping scikit-learn's softmax regression as soon as its objective is low enough."""

import time
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model._linear_loss import LinearModelLoss

from problems import Problem

OBJECTIVE_OF = {"newton-cg": "loss", "lbfgs": "loss_gradient"}
"""The solvers that lead on the smaller sets, and the method that each calls for the objective."""


class ArrivedError(Exception):
    """Carries the point out of the solver."""


def descend(estimator: Any, problem: Problem, goal: float, deadline: float) -> None:
    """Fits until the objective is down to `goal`. Raises TimeoutError past `deadline`."""
    name = OBJECTIVE_OF[estimator.solver]
    original = getattr(LinearModelLoss, name)

    def watch(loss: Any, point: np.ndarray, *arguments: Any, **named: Any) -> Any:
        result = original(loss, point, *arguments, **named)
        if (result if name == "loss" else result[0]) <= goal:
            raise ArrivedError(point.reshape((problem.outputs, -1), order="F").copy())
        if time.perf_counter() > deadline:
            raise TimeoutError
        return result

    try:
        with patch.object(LinearModelLoss, name, watch):
            estimator.fit(problem.x, problem.y.astype(np.int64))
    except ArrivedError as arrival:
        estimator.coef_, estimator.intercept_ = arrival.args[0][:, :-1], arrival.args[0][:, -1]
