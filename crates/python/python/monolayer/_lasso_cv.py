"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter
from sklearn.utils.validation import column_or_1d

from ._folds import route, router, scoring_inputs, splits
from ._inputs import check_values
from ._least_squares import LeastSquares, dual_gap
from ._model import Array, Data
from ._parameters import RandomState, number, one_of
from ._paths import Alphas, enet_path, grids, lasso_path, warn_of_unfinished
from ._sources import rows_of_values


class PathCV(LeastSquares):
    """What the two estimators below share."""

    # It is the splitter's to request.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

    eps: float
    alphas: Alphas
    cv: Any
    selection: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Data) -> Self:
        """Chooses the penalty and fits. ``X`` may be a Dask array.

        ``groups`` goes to the splitter. With scikit-learn's metadata routing on, that and ``params``
        go to it if it requested them.
        """
        shares = self._shares()
        one_of("selection", self.selection, ("cyclic", "random"))
        X = self._features(X, y)
        X, y, metadata = scoring_inputs(
            check_values, X, y, sample_weight=sample_weight, groups=groups, **params
        )
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(f"{type(self).__name__} takes one target, not {y.shape[1]}.")
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        folds = splits(self, self.cv, X, y, route(self, "fit", metadata)[0])
        rows, settings = rows_of_values(X, y, metadata["sample_weight"]), self._settings(X)
        alphas = grids(rows, settings, self.alphas, self.eps, shares)
        searches = [
            (settings | {"l1": share, "l2": 1 - share}, grid.tolist())
            for share, grid in zip(shares, alphas, strict=True)
        ]
        paths = rows.validate(searches, folds, keeps_fits=False)
        warn_of_unfinished(type(self).__name__, sum(fold.unfinished for each in paths for fold in each))

        # It is indexed by share of L1, fold and alpha. The library's loss is half the squared error.
        errors = 2 * np.array([[fold.losses for fold in each] for each in paths])
        best = np.unravel_index(np.argmin(errors.sum(axis=1)), alphas.shape)
        alpha, share = float(alphas[best]), shares[best[0]]
        fit = rows.fit(settings | {"l1": alpha * share, "l2": alpha * (1 - share)})
        self.alphas_ = alphas if len(shares) > 1 and np.ndim(self.alphas) == 0 else alphas[0]  # type: ignore[arg-type]
        self.alpha_, self.mse_path_ = alpha, np.squeeze(np.swapaxes(errors, 1, 2))
        self.dual_gap_, self.n_iter_ = dual_gap(fit), fit.passes
        self._keep_share(share)
        self._keep_shaped(fit, y, flatten_column=True)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Where metadata goes: to this estimator and its splitter."""
        return router(self, self.cv)

    def _shares(self) -> list[float]:
        return [1.0]

    def _keep_share(self, share: float) -> None:
        pass


class ElasticNetCV(PathCV):
    """`ElasticNet` with ``alpha`` and ``l1_ratio`` chosen by the held-out squared error.

    The folds are fitted side by side, each along a path. The final model is exactly
    ``ElasticNet(alpha_, l1_ratio=l1_ratio_)``.

    Parameters
    ----------
    l1_ratio : float or array-like, default=0.5
        The shares of L1 to try.
    alphas : int or array-like, default=100
        The penalties, or how many to try, from the least that makes every weight zero down to
        ``eps`` times that, evenly in the logarithm.
    eps : float, default=1e-3
    cv : int, splitter or iterable of (train, test), default=None
        By default five folds, not shuffled.
    positive : bool, default=False
        Keep every weight at 0 or above.
    {stopping}
    {shared}
    precompute, copy_X, verbose, n_jobs, random_state, selection
        Accepted; they cannot change the optimum, and ``X`` is never written to.

    Attributes
    ----------
    {fitted}
    alpha_, alphas_, l1_ratio_, mse_path_, dual_gap_, n_iter_
        As in scikit-learn; ``n_iter_`` counts the final fit's passes over the data.
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: float | Sequence[float] | Array = 0.5,
        eps: float = 1e-3,
        alphas: Alphas = 100,
        fit_intercept: bool = True,
        precompute: bool | str | Array = "auto",
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.backend = backend
        self.n_threads = n_threads

    def _shares(self) -> list[float]:
        if shares := [number("l1_ratio", share, 1) for share in np.ravel(self.l1_ratio).tolist()]:
            return shares
        raise ValueError("l1_ratio must give at least one value")

    def _keep_share(self, share: float) -> None:
        self.l1_ratio_ = share


class LassoCV(PathCV):
    """`Lasso` with ``alpha`` chosen by the held-out squared error.

    It is `ElasticNetCV` with ``l1_ratio=1``, and has the same other parameters and attributes.
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Alphas = 100,
        fit_intercept: bool = True,
        precompute: bool | str | Array = "auto",
        max_iter: int | None = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: RandomState = None,
        selection: str = "cyclic",
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.backend = backend
        self.n_threads = n_threads
