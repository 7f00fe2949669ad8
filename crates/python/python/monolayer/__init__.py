"""scikit-learn's linear models: faster, converged, and identical to the bit on every machine."""

from . import _native
from ._descent import GradientDescentClassifier, GradientDescentRegressor
from ._lasso_cv import ElasticNetCV, LassoCV
from ._least_squares import ElasticNet, Lasso, LinearRegression, Ridge
from ._load import load
from ._log_link import GammaRegressor, PoissonRegressor, TweedieRegressor
from ._logistic import LogisticRegression
from ._logistic_cv import LogisticRegressionCV
from ._margins import LinearSVC, Perceptron
from ._paths import enet_path, lasso_path
from ._ridge_cv import RidgeCV
from ._table_encoder import TableEncoder

__version__ = _native.VERSION
__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "GradientDescentClassifier",
    "GradientDescentRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
    "TableEncoder",
    "TweedieRegressor",
    "enet_path",
    "lasso_path",
    "load",
]
