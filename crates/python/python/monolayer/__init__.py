"""scikit-learn's linear models: faster, converged, and identical to the bit on every machine."""

from . import _native
from ._descent import GradientDescentClassifier, GradientDescentRegressor
from ._least_squares import ElasticNet, Lasso, LinearRegression, Ridge
from ._load import load
from ._logistic import LogisticRegression
from ._logistic_cv import LogisticRegressionCV

__version__ = _native.VERSION
__all__ = [
    "ElasticNet",
    "GradientDescentClassifier",
    "GradientDescentRegressor",
    "Lasso",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Ridge",
    "load",
]
