"""Least squares, plain and penalised."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED

from ._base import Regressor
from ._inputs import check_values, is_dask
from ._model import Array, Data, Fit, Settings, absolute_gap
from ._parameters import RandomState, number, one_of, stopping
from ._paths import enet_path, lasso_path
from ._sources import rows_of_values

_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class LeastSquares(Regressor):
    """What the estimators of least squares share."""

    _l2_is = " (l2 goes as alpha)"
    _usual_tol = 1e-4

    max_iter: int | None
    tol: float
    solver: str
    positive: bool

    def _checked(self, X: Data, y: Data) -> tuple[Data, Data]:
        one_of("solver", self.solver, _SOLVERS)
        X = self._features(X, y)
        return X, y if is_dask(y) else check_values(y)

    def _settings(self, X: Data) -> Settings:
        limits = stopping(self.max_iter, self.tol, self._usual_tol)
        return super()._settings(X) | limits | {"positive": self.positive}

    def _solve(self, X: Data, y: Data, sample_weight: Data, penalty: Settings, *, warm: bool = False) -> Fit:
        settings, rows = self._settings(X) | penalty, rows_of_values(X, y, sample_weight)
        return rows.fit(settings | {"init": self._start(rows) if warm else None})

    def _solve_ridge(self, X: Data, y: Data, sample_weight: Data, alphas: list[float]) -> list[Fit]:
        """One fit, or with an alpha for each target, a fit of each."""
        by_position: Data = getattr(y, "iloc", y)
        columns = [y] if len(alphas) == 1 else [by_position[:, target] for target in range(len(alphas))]
        return [
            self._solve(X, column, sample_weight, {"l2": alpha, "penalise_sum": True})
            for column, alpha in zip(columns, alphas, strict=True)
        ]

    def _keep_shaped(self, fit: Fit, y: Data, *, flatten_column: bool) -> None:
        """scikit-learn's shapes, which for a target of one column differ from one estimator to the next."""
        self._keep(fit)
        if y.ndim == 1:
            self._flatten()
        elif flatten_column and len(self.coef_) == 1:
            self.coef_ = self.coef_[0]
        if not self.fit_intercept:
            self.intercept_ = 0.0


class LinearRegression(LeastSquares):
    """Ordinary least squares, for one target or several.

    Parameters
    ----------
    {stopping}
    {shared}
    positive : bool, default=False
        Keep every weight at 0 or above.
    copy_X, n_jobs, solver
        Accepted; they cannot change the optimum, and ``X`` is never written to.

    Attributes
    ----------
    {fitted}
    n_iter_ : int
        Passes over the data.
    """

    _l2_is = " (Ridge has one)"
    _usual_tol = 1e-6

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        max_iter: int | None = None,
        solver: str = "auto",
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.max_iter = max_iter
        self.solver = solver
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the rows of ``X``, which may be a Dask array, to the values ``y``."""
        X, y = self._checked(X, y)
        fit = self._solve(X, y, sample_weight, {})
        self.n_iter_ = fit.passes
        self._keep_shaped(fit, y, flatten_column=False)
        return self


class Ridge(LeastSquares):
    """Least squares with an L2 penalty: it minimises ``|y - Xw|_2^2 + alpha * |w|_2^2``.

    Parameters
    ----------
    alpha : float or array-like, default=1.0
        The penalty's strength, or one for each target.
    {stopping}
    {shared}
    positive : bool, default=False
        Keep every weight at 0 or above.
    copy_X, solver, random_state
        Accepted; they cannot change the optimum, and ``X`` is never written to.

    Attributes
    ----------
    {fitted}
    n_iter_ : ndarray
        Passes over the data, for each target.
    solver_ : str
        Always "auto".
    """

    def __init__(
        self,
        alpha: float | Sequence[float] | Array = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: RandomState = None,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the rows of ``X``, which may be a Dask array, to the values ``y``."""
        X, y = self._checked(X, y)
        alphas = [number("alpha", alpha) for alpha in np.ravel(self.alpha).tolist()]
        targets = 1 if y.ndim == 1 else y.shape[1]
        if len(alphas) not in (1, targets):
            raise ValueError(f"alpha has {len(alphas)} values, but there are {targets} targets.")
        fits = self._solve_ridge(X, y, sample_weight, alphas)
        self.n_iter_, self.solver_ = np.full(targets, [fit.passes for fit in fits], np.int32), "auto"
        self._keep_shaped(stacked(fits), y, flatten_column=True)
        return self


def stacked(fits: list[Fit]) -> Fit:
    """Fits of one target each, as one fit of them all."""
    if len(fits) == 1:
        return fits[0]
    models, gaps = [fit.model for fit in fits], [fit.gap for fit in fits if fit.gap is not None]
    weights, bias = np.vstack([m.weights for m in models]), np.concatenate([m.bias for m in models])
    return fits[0]._replace(
        model=models[0]._replace(weights=weights, bias=bias),
        objective=sum(fit.objective for fit in fits),
        gap=max(gaps) if len(gaps) == len(fits) else None,
        finished=all(fit.finished for fit in fits),
        warnings=sorted({warning for fit in fits for warning in fit.warnings}),
    )


def dual_gap(fit: Fit) -> float:
    """scikit-learn's ``dual_gap_``, which is in the units of the objective."""
    return np.nan if fit.gap is None else float(absolute_gap(fit.objective, fit.gap))


class ElasticNet(LeastSquares):
    """Least squares with L1 and L2 penalties, with scikit-learn's objective.

    It minimises ``mean((y - Xw)^2) / 2 + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2)``.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty's strength.
    l1_ratio : float, default=0.5
        The share of the penalty that is L1.
    warm_start : bool, default=False
        Start from ``coef_`` and ``intercept_``, as the last fit left them or as you set them.
    {stopping}
    {shared}
    positive : bool, default=False
        Keep every weight at 0 or above.
    precompute, copy_X, random_state, selection, solver
        Accepted; they cannot change the optimum, and ``X`` is never written to.

    Attributes
    ----------
    {fitted}
    dual_gap_ : float or ndarray
        A proved bound on the objective less its optimum, for each target; NaN if there is none.
    sparse_coef_ : sparse matrix
    n_iter_ : int or list of int
        Passes over the data.
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool | Array = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
        solver: str = "auto",
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.solver = solver
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None, check_input: bool = True) -> Self:
        """Fits the rows of ``X``, which may be a Dask array, to the values ``y``.

        ``check_input`` is accepted; the checks cost next to nothing, and always run.
        """
        alpha, share = number("alpha", self.alpha), number("l1_ratio", self.l1_ratio, 1)
        one_of("selection", self.selection, ("cyclic", "random"))
        X, y = self._checked(X, y)
        penalty = {"l1": alpha * share, "l2": alpha * (1 - share)}
        fit = self._solve(X, y, sample_weight, penalty, warm=self.warm_start and hasattr(self, "coef_"))
        targets = len(fit.model.bias)
        self.n_iter_ = fit.passes if targets == 1 else [fit.passes] * targets
        self.dual_gap_ = dual_gap(fit) if targets == 1 else np.full(targets, dual_gap(fit))
        self._keep_shaped(fit, y, flatten_column=True)
        return self

    @property
    def sparse_coef_(self) -> Data:
        """``coef_`` with a row per target, as a sparse matrix, or array if ``sparse_interface`` says so."""
        return self._sparse_coef()


class Lasso(ElasticNet):
    """Least squares with an L1 penalty: it minimises ``mean((y - Xw)^2) / 2 + alpha * |w|_1``.

    It is `ElasticNet` with ``l1_ratio=1``, and has the same other parameters and attributes.
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | Array = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
        solver: str = "auto",
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            solver=solver,
            backend=backend,
            n_threads=n_threads,
        )
