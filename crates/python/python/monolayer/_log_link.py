"""Models of counts and amounts, whose mean is the exponential of the score."""

import numbers
from typing import Self

from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from ._base import Regressor
from ._deviance import Deviances, explained
from ._inputs import check_values, is_dask
from ._model import Data, Settings
from ._parameters import number, one_of, stopping
from ._sources import check_features, materialize, rows_of_values


class GeneralizedLinearRegressor(Regressor):
    """What the three share. A subclass has the ``power`` of the mean that its variance goes as."""

    _l2_is = " (l2 goes as alpha)"

    power: float

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.backend = backend
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        tags.target_tags.positive_only = self.power != 0
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> Self:
        """Fits the rows of ``X``, which may be a Dask array, to the values ``y``.

        ``offset`` is added to each row's score. For an exposure, pass its logarithm.
        """
        one_of("solver", self.solver, ("lbfgs", "newton-cholesky", "auto"))
        alpha, share = number("alpha", self.alpha), number("l1_ratio", self.l1_ratio, 1)
        settings = (
            self._family()
            | stopping(self.max_iter, self.tol)
            | {"l1": alpha * share, "l2": alpha * (1 - share)}
        )
        X = self._features(X, y)
        rows = rows_of_values(
            X, y if is_dask(y) else column_or_1d(check_values(y), warn=True), sample_weight, offset
        )
        if rows.widths[1] != 1:
            raise ValueError(f"y must have one column, not {rows.widths[1]}.")
        if self.warm_start and hasattr(self, "coef_"):
            settings["init"] = self._start(rows)
        fit = rows.fit(self._settings(X) | settings)
        self.n_iter_ = fit.passes
        self._keep(fit)
        self._flatten()
        return self

    def predict(self, X: Data, offset: Data = None) -> Data:
        """Each row's mean, as float64. Without an ``offset``, that is for an exposure of 1."""
        return self._apply(X, "predictions", offset)[:, 0]

    def score(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> float:
        """D²: the share of the deviance from the mean of ``y`` that the model explains."""
        if is_dask(X):
            from . import _dask

            model, X = self._model(), check_features(self, X, reset=False)
            inputs = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset}
            return explained(self.power, _dask.deviances(model, self.power, inputs, self.n_threads))
        y, sample_weight, offset = materialize(
            check_values, y=y, sample_weight=sample_weight, offset=offset
        ).values()
        return explained(self.power, [Deviances.of(self.power, y, self.predict(X, offset), sample_weight)])

    def _family(self) -> Settings:
        return {"model": "tweedie", "power": self.power}

    def _loss_and_labels(self) -> tuple[str, tuple[()]]:
        """Weights that were set by hand get the link of this estimator too."""
        return self._fitted_loss or ("linear" if self.power == 0 else "tweedie"), ()


class PoissonRegressor(GeneralizedLinearRegressor):
    """Counts or rates of at least 0, with a variance in proportion to their mean ``exp(Xw + b + offset)``.

    It minimises ``mean(deviance) / 2 + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2)``,
    as scikit-learn and glum do.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty's strength. Set it to 0 for standard errors from `summary`.
    l1_ratio : float, default=0.0
        The share of the penalty that is L1.
    warm_start : bool, default=False
        Start from ``coef_`` and ``intercept_``, as the last fit left them or as you set them.
    {stopping}
    {shared}
    solver, verbose
        Accepted; they cannot change the optimum.

    Attributes
    ----------
    {fitted}
    n_iter_ : int
        Passes over the data.

    Examples
    --------
    >>> import numpy as np
    >>> from monolayer import PoissonRegressor
    >>> claims, years = [0, 4, 7, 2], np.array([0.5, 1.5, 2, 1])
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], claims, offset=np.log(years))
    >>> model.predict([[0], [1]]).round(6).tolist()
    [2.0, 3.0]
    """

    power = 1.0


class GammaRegressor(GeneralizedLinearRegressor):
    """Amounts above 0, whose standard deviation is in proportion to their mean ``exp(Xw + b + offset)``.

    Its objective, parameters and attributes are those of `PoissonRegressor`, with the gamma deviance.
    """

    power = 2.0


class TweedieRegressor(GeneralizedLinearRegressor):
    """Values whose variance is in proportion to a power of their mean.

    Its objective and attributes are those of `PoissonRegressor`, with the Tweedie deviance, and so are its
    other parameters.

    Parameters
    ----------
    power : float, default=0.0
        0 is least squares, 1 Poisson and 2 gamma. Between 1 and 2 it is for amounts that are often 0.
    link : str, default="auto"
        "identity" for the power 0, and "log" for the others.
    """

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            l1_ratio=l1_ratio,
            fit_intercept=fit_intercept,
            solver=solver,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            verbose=verbose,
            backend=backend,
            n_threads=n_threads,
        )
        self.power = power
        self.link = link

    def _family(self) -> Settings:
        if not isinstance(self.power, numbers.Real) or not (self.power == 0 or 1 <= self.power <= 2):
            raise ValueError(f"power must be 0, or from 1 to 2, not {self.power!r}")
        one_of(
            f"With power={self.power}, link", self.link, ("auto", "identity" if self.power == 0 else "log")
        )
        return {"model": "linear"} if self.power == 0 else super()._family()
