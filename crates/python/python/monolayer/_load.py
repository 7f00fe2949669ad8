"""Reading a model file as an estimator."""

from os import PathLike

import numpy as np

from . import _native
from ._base import Classifier, Regressor
from ._descent import GradientDescentClassifier, GradientDescentRegressor
from ._least_squares import LinearRegression
from ._logistic import LogisticRegression
from ._model import Model


def load(path: str | PathLike[str]) -> Classifier | Regressor:
    """Reads a model file written by ``save``, by Rust or by the command line.

    The file holds a model, not the parameters that fitted it. So the result is a fitted
    `LogisticRegression` or `LinearRegression` with default parameters, or a gradient descent
    estimator for a model that those two cannot fit. To keep the parameters, pickle the estimator.

    If the command line trained it on a table, the estimator takes a pandas or Polars frame with that
    table's columns, and reads it as ``monolayer predict`` would. It also takes the encoded features
    that ``feature_names_in_`` lists.
    """
    parts, names, encoding = _native.load(path)
    model = Model(**parts)
    outputs = len(model.bias)
    estimator: Classifier | Regressor
    if model.labels:
        is_usual = (model.loss, outputs) == ("logistic", 1) or (model.loss == "softmax" and outputs > 2)
        estimator = LogisticRegression() if is_usual else GradientDescentClassifier(loss=model.loss)
        estimator.classes_ = np.array(model.labels)
    else:
        estimator = (
            LinearRegression() if model.loss == "linear" else GradientDescentRegressor(loss=model.loss)
        )
    estimator._keep_model(model)
    if isinstance(estimator, Regressor) and outputs == 1:
        estimator._flatten()
    estimator._encoding, estimator.n_features_in_ = encoding, len(names)
    if names != [f"x{number + 1}" for number in range(len(names))]:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return estimator
