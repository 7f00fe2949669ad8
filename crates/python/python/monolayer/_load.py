"""Reading a model file as an estimator."""

from os import PathLike

import numpy as np

from . import _native
from ._base import Classifier, Regressor
from ._descent import GradientDescentClassifier, GradientDescentRegressor
from ._least_squares import LinearRegression
from ._log_link import GammaRegressor, PoissonRegressor, TweedieRegressor
from ._logistic import LogisticRegression
from ._margins import LinearSVC, Perceptron
from ._model import Model

_OWN_ESTIMATORS = {
    "poisson": PoissonRegressor,
    "gamma": GammaRegressor,
    "svm": LinearSVC,
    "perceptron": Perceptron,
}


def load(path: str | PathLike[str]) -> Classifier | Regressor:
    """Reads a model file written by ``save``, by Rust or by the command line.

    The file holds a model, not the parameters that fitted it. So the result is a fitted
    estimator of that model with default parameters, such as `LogisticRegression` or `PoissonRegressor`,
    or a gradient descent estimator if no other can fit it. To keep the parameters, pickle the estimator.

    If the command line trained it on a table, the estimator takes a pandas or Polars frame with that
    table's columns, and reads it as ``monolayer predict`` would. It also takes the encoded features
    that ``feature_names_in_`` lists.
    """
    parts, names, encoding = _native.load(path)
    model = Model(**parts)
    outputs = len(model.bias)
    estimator: Classifier | Regressor
    if model.loss in _OWN_ESTIMATORS:
        estimator = _OWN_ESTIMATORS[model.loss]()
    elif model.power is not None:
        estimator = TweedieRegressor(power=model.power)
    elif model.labels:
        is_usual = (model.loss, outputs) == ("logistic", 1) or (model.loss == "softmax" and outputs > 2)
        estimator = LogisticRegression() if is_usual else GradientDescentClassifier(loss=model.loss)
    else:
        estimator = (
            LinearRegression() if model.loss == "linear" else GradientDescentRegressor(loss=model.loss)
        )
    if isinstance(estimator, Classifier):
        estimator.classes_ = np.array(model.labels)
    estimator._keep_model(model)
    if isinstance(estimator, Regressor) and outputs == 1:
        estimator._flatten()
    estimator._encoding, estimator.n_features_in_ = encoding, len(names)
    if names != [f"x{number + 1}" for number in range(len(names))]:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    return estimator
