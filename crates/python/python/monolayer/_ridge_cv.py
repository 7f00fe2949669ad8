"""Ridge, with the penalty chosen by leaving out each row in turn, or by any splitter."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import sklearn
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping

from ._base import Regressor
from ._folds import pick, route, router, scoring_inputs, splits
from ._inputs import check_values
from ._least_squares import LeastSquares, stacked
from ._model import Array, Data, Settings
from ._parameters import one_of
from ._paths import given_alphas, warn_of_unfinished
from ._rows import Source, Split
from ._scoring import EagerRidge, Predicted, Scoring
from ._sources import rows_of_values


class RidgeCV(LeastSquares):
    """`Ridge` with ``alpha`` chosen by cross-validation. The final model is exactly ``Ridge(alpha_)``.

    Parameters
    ----------
    alphas : float or array-like, default=(0.1, 1.0, 10.0)
        The penalties to try.
    cv : int, splitter or iterable of (train, test), default=None
        By default each row is left out in turn, in closed form.
    scoring : str or callable, default=None
        By default the negated mean squared error, or with ``cv``, R².
    store_cv_results : bool, default=False
        Keep each row's weighted squared error while it was left out, or with ``scoring``, its prediction.
    alpha_per_target : bool, default=False
        Choose a penalty for each target.
    {shared}
    gcv_mode
        Accepted; the method follows from the shape of ``X``.

    Attributes
    ----------
    {fitted}
    alpha_, best_score_, cv_results_
        As in scikit-learn.
    """

    # It is the splitter's to request.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}

    def __init__(
        self,
        alphas: float | Sequence[float] | Array = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Scoring = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Data) -> Self:
        """Chooses the penalty and fits. ``X`` may be a Dask array.

        ``groups`` goes to the splitter, and ``sample_weight`` to the scorer too. With scikit-learn's
        metadata routing on, those two and ``params`` go wherever they were requested.
        """
        alphas = self._alphas()
        X = self._features(X, y)
        X, y, metadata = scoring_inputs(
            check_values, X, y, sample_weight=sample_weight, groups=groups, **params
        )
        for_splitter, for_scorer = route(self, "fit", metadata)
        weights = metadata["sample_weight"]
        if self.cv is None and (len(y) if weights is None else np.count_nonzero(weights)) == 1:
            raise ValueError("Leave-one-out needs two rows with weight, but there is only 1 sample.")
        rows, settings = rows_of_values(X, y, weights), self._settings(X)
        if self.cv is None:
            scores = self._scores_of_rows(
                rows.leave_one_out(settings, alphas.tolist()), y, weights, for_scorer
            )
            _check_resolved(alphas, scores)
        else:
            folds = splits(self, self.cv, X, y, for_splitter)
            scores = self._scores_of_folds(rows, settings, alphas, folds, X, y, for_scorer)
        best = np.argmax(np.where(np.isnan(scores), -np.inf, scores), axis=0)
        chosen, best_scores = alphas[best], scores[best, np.arange(len(best))]
        self.alpha_, self.best_score_ = (
            (chosen, best_scores) if len(best) > 1 else (chosen[0], best_scores[0])
        )
        if len(best) > 1:
            fit = stacked(self._solve_ridge(X, y, weights, chosen.tolist()))
        else:
            fit = rows.fit(settings | {"l2": self.alpha_})
        self._keep_shaped(fit, y, flatten_column=True)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Where metadata goes: to this estimator, its splitter and its scorer."""
        scorer = self._scorer()
        if self.scoring is None and sklearn.get_config()["enable_metadata_routing"]:
            scorer.set_score_request(sample_weight=True)
        to_scorer = MethodMapping().add(caller="fit", callee="score")
        return router(self, self.cv).add(scorer=scorer, method_mapping=to_scorer)

    def _settings(self, X: Data) -> Settings:
        # It has no max_iter, tol or positive.
        return Regressor._settings(self, X) | {"penalise_sum": True}

    def _scorer(self) -> Any:
        return get_scorer("r2" if self.scoring is None else self.scoring)

    def _alphas(self) -> Array:
        """The penalties to try, once the parameters are found to go together."""
        alphas = given_alphas(self.alphas)
        one_of("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        if self.cv is None and not alphas.all():
            raise ValueError("alphas must be above 0 for leave-one-out; to try 0, set cv.")
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        return alphas

    def _scores_of_rows(
        self, residuals: Array, y: Array, weights: Array | None, metadata: dict[str, Data]
    ) -> Array:
        """For each alpha, one score or one for each target, from the residuals of the rows left out."""
        columns = y.reshape(len(y), -1)
        is_apart = self.alpha_per_target and y.ndim == 2
        if self.scoring is None:
            # A row of weight zero has no effect, whatever it holds.
            results = (
                residuals**2
                if weights is None
                else np.where(weights[:, None] > 0, residuals, 0) ** 2 * weights[:, None]
            )
            scores = -results.mean(axis=1 if is_apart else (1, 2))
        else:
            results, scorer = columns - residuals, self._scorer()

            def score(predicted: Array, wanted: Array) -> float:
                if np.isnan(predicted).any():
                    return np.nan
                return float(scorer(Predicted(), predicted.reshape(wanted.shape), wanted, **metadata))

            scores = np.array(
                [list(map(score, each.T, y.T)) if is_apart else score(each, y) for each in results]
            )
        if self.store_cv_results:
            self.cv_results_ = np.moveaxis(results, 0, -1).reshape(*y.shape, -1)
        return np.reshape(scores, (len(residuals), -1))

    def _scores_of_folds(
        self,
        rows: Source,
        settings: Settings,
        alphas: Array,
        folds: list[Split],
        X: Data,
        y: Array,
        metadata: dict[str, Data],
    ) -> Array:
        """A column with each alpha's mean score."""
        order, scorer = np.argsort(-alphas, kind="stable"), self._scorer()
        # The scorer, not the library, reads the test rows.
        training = [(train, test[:0]) for train, test in folds]
        [paths] = rows.validate([(settings, alphas[order].tolist())], training, keeps_fits=True)
        warn_of_unfinished(type(self).__name__, sum(path.unfinished for path in paths))
        scores = np.empty((len(alphas), len(folds)))
        for fold, ((_, test), path) in enumerate(zip(folds, paths, strict=True)):
            held_out, wanted, held_metadata = X[test], y[test], pick(metadata, test, len(y))
            for at, fit in zip(order, path.fits, strict=True):
                candidate = EagerRidge(alphas[at], fit_intercept=self.fit_intercept, n_threads=self.n_threads)
                candidate.n_features_in_ = X.shape[1]
                candidate._keep_shaped(fit._replace(warnings=[]), y, flatten_column=True)
                scores[at, fold] = scorer(candidate, held_out, wanted, **held_metadata)
        return np.asarray(scores.mean(axis=1, keepdims=True))


def _check_resolved(alphas: Array, scores: Array) -> None:
    """Speaks of the penalties whose leave-one-out errors could not be computed."""
    hidden = np.isnan(scores).any(axis=1)
    message = (
        f"RidgeCV: rounding hides the leave-one-out errors at alphas {alphas[hidden].tolist()}, which are "
        "too slight for these rows. Scale the features, raise those alphas, or set cv."
    )
    if hidden.all():
        raise ValueError(message)
    if hidden.any():
        warnings.warn(message, stacklevel=3)
