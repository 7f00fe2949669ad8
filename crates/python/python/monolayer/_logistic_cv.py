"""Logistic regression whose penalty is chosen by cross-validation, with any splitter and scorer."""

import inspect
import numbers
import warnings
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.class_weight import compute_class_weight

from ._inputs import check_labels, check_weights, is_dask
from ._logistic import LogisticBase, LogisticRegression, strength
from ._model import Array, Data, Fit, Model, Output, Settings
from ._parameters import ClassWeight, RandomState, class_factors
from ._rows import Rows, Source, rows_of_classes


class _Candidate(LogisticRegression):
    """One fold's model, as a scorer sees it. Scorers need predictions that are not lazy."""

    def _apply(self, X: Data, output: Output) -> Array:
        return np.asarray(super()._apply(X, output))


class LogisticRegressionCV(LogisticBase):
    """`LogisticRegression` with ``C`` and ``l1_ratio`` chosen by cross-validation.

    Each fold is fitted along a warm-started path. With ``refit``, the final model is exactly
    ``LogisticRegression(C=C_, l1_ratio=l1_ratio_)``. With a Dask array, the labels and the held-out
    predictions come to the client, since that is where splitters and scorers run.

    Parameters
    ----------
    Cs : int or array-like, default=10
        The values of ``C`` to try, or how many to space evenly in the logarithm from 1e-4 to 1e4.
    l1_ratios : array-like, default=None
        The shares of L1 to try; by default only 0.
    cv : int, splitter or iterable of (train, test), default=None
        By default five stratified folds, not shuffled.
    scoring : str or callable, default=None
        By default accuracy.
    refit : bool, default=True
        Fit all rows with the best parameters; otherwise average the best model of each fold,
        which sets no ``objective_``.
    use_legacy_attributes : bool, default=True
        Give the attributes below the forms of scikit-learn 1.9; if False, those of 1.10.
    penalty, class_weight, solver, intercept_scaling
        As in `LogisticRegression`.
    {stopping}
    {shared}
    dual, random_state, verbose, n_jobs
        Accepted; they cannot change the optimum.

    Attributes
    ----------
    {fitted}
    classes_, Cs_, l1_ratios_, C_, l1_ratio_, scores_, coefs_paths_, n_iter_
        As in scikit-learn; ``n_iter_`` counts passes over the data.
    """

    def __init__(
        self,
        *,
        Cs: int | Sequence[float] | Array = 10,
        l1_ratios: Sequence[float] | Array | None = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: str | Callable[..., float] | None = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: RandomState = None,
        use_legacy_attributes: bool = True,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Chooses the penalty and fits. ``groups`` goes to the splitter."""
        Cs, shares = self._grid()
        X = self._features(X, y)
        X = X.persist() if is_dask(X) else X
        y, weights, widened = check_labels(y), check_weights(sample_weight, len(X)), self._widened(X)
        rows = rows_of_classes(widened, y, weights)
        classes = rows.classes
        assert classes is not None
        y = y.astype(classes.dtype, copy=False)
        settings = self._logistic_settings(X, classes, self.class_weight)
        in_folds = dict(settings)
        if self.class_weight == "balanced":
            # Balanced once, for all rows, so that a weight means the same in every fold.
            with np.errstate(divide="ignore"):
                factors = compute_class_weight("balanced", classes=classes, y=y, sample_weight=weights)
            in_folds["class_weight"] = class_factors(
                dict(zip(classes.tolist(), np.nan_to_num(factors, posinf=1.0), strict=True)), classes
            )

        # Both are indexed by fold, share of L1, and C.
        fits: list[list[list[Fit]]] = []
        scores: list[list[list[float]]] = []
        for split in check_cv(self.cv, y, classifier=True).split(X, y, groups):
            train, test = (np.arange(len(y), dtype=np.uint32)[part] for part in split)
            if isinstance(rows, Rows):
                fold: Source = rows._replace(picked=train)
            else:
                fold = rows_of_classes(widened[train], y[train], _pick(weights, train), classes)
            fits.append([self._path(fold, in_folds, Cs, share) for share in shares])
            score = self._scorer(classes, X[test], y[test], _pick(weights, test))
            scores.append([[score(fit.model) for fit in path] for path in fits[-1]])
        if not fits:
            raise ValueError("cv gave no folds")
        if unfinished := sum(not fit.finished for fold in fits for path in fold for fit in path):
            message = f"LogisticRegressionCV: {unfinished} of the folds' fits did not converge"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

        self.classes_, self.Cs_ = classes, Cs
        # With C before the share, a tie goes to the first C, as in scikit-learn.
        by_C = np.swapaxes(scores, 1, 2)
        contests = [by_C.sum(axis=0)] if self.refit else by_C
        best = np.array([np.unravel_index(np.argmax(contest), contest.shape) for contest in contests])
        C, share = float(Cs[best[:, 0]].mean()), float(shares[best[:, 1]].mean())
        if self.refit:
            [fit] = rows.fit(settings | {"l1": 1 / C * share, "l2": 1 / C * (1 - share)})
            self._keep(self._narrowed(fit))
        else:
            self._keep_average([fold[j][i].model for fold, (i, j) in zip(fits, best, strict=True)])
            self.__dict__.pop("objective_", None)
            self.backend_ = fits[0][0][0].backend
        self._keep_search(fits, np.array(scores), C, share, shares)
        return self

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The value of ``scoring``."""
        if self.scoring in (None, "warn"):
            return super().score(X, y, sample_weight)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self.scoring)(self, X, y, **weights))

    def _has_l1_ratios(self) -> bool:
        # "warn" is the placeholder default that scikit-learn's get_params returns.
        return self.l1_ratios is not None and not isinstance(self.l1_ratios, str)

    def _grid(self) -> tuple[Array, Array]:
        Cs = np.asarray(self.Cs, np.float64)
        if isinstance(self.Cs, numbers.Integral):
            # The last bit of np.logspace depends on the CPU, and the digest would follow it.
            Cs = np.array([float(10 ** Decimal(power)) for power in np.linspace(-4, 4, max(int(Cs), 0))])
        ratios: Data = self.l1_ratios if self._has_l1_ratios() else [None]
        if Cs.ndim != 1 or len(Cs) == 0 or np.ndim(ratios) != 1 or len(ratios) == 0:
            raise ValueError("Cs and l1_ratios must each give at least one value, in one dimension")
        return Cs, np.array([self._l1_share("l1_ratios", ratio) for ratio in ratios])

    def _path(self, fold: Source, settings: Settings, Cs: Array, share: float) -> list[Fit]:
        """A fit for each C, solved from the strongest penalty to the weakest."""
        order = np.argsort(Cs, kind="stable")
        fits = fold.fit(settings | {"l1": share, "l2": 1 - share}, [strength("Cs", C) for C in Cs[order]])
        passes = np.diff([0] + [fit.passes for fit in fits])
        return [self._narrowed(fits[at])._replace(passes=passes[at]) for at in np.argsort(order)]

    def _scorer(self, classes: Array, X: Data, y: Array, weights: Array | None) -> Callable[[Model], float]:
        """Scores a model on one fold's held-out rows."""
        candidate = _Candidate(n_threads=self.n_threads)
        candidate.classes_, candidate.n_features_in_ = classes, X.shape[1]
        is_accuracy = self.scoring in (None, "warn", "accuracy")
        scorer = None if is_accuracy else _knowing(classes, get_scorer(self.scoring))
        weighted = {} if weights is None else {"sample_weight": weights}

        def score(model: Model) -> float:
            candidate._keep_model(model)
            if scorer is None:
                # scikit-learn's accuracy_score would take longer than a small fit.
                return float(np.average(candidate.predict(X) == y, weights=weights))
            return scorer(candidate, X, y, **weighted)

        return score

    def _keep_average(self, models: list[Model]) -> None:
        weights = sum(model.weights for model in models) / np.float64(len(models))
        bias = sum(model.bias for model in models) / np.float64(len(models))
        self._keep_model(models[0]._replace(weights=np.asarray(weights), bias=np.asarray(bias)))

    def _keep_search(
        self, fits: list[list[list[Fit]]], scores: Array, C: float, share: float, shares: Array
    ) -> None:
        def coefs(model: Model) -> Array:
            return np.column_stack([model.weights, model.bias]) if self.fit_intercept else model.weights

        paths = np.array([[[coefs(fit.model) for fit in path] for path in fold] for fold in fits])
        passes = np.array([[[fit.passes for fit in path] for path in fold] for fold in fits], np.int32)
        self.l1_ratios_ = shares if self._has_l1_ratios() else np.array([None])
        found: tuple[Data, ...] = C, share, scores, paths, passes
        if self.use_legacy_attributes:

            def legacy(array: Array) -> Array:
                return np.swapaxes(array, 1, 2) if self._has_l1_ratios() else array[:, 0]

            outputs = paths.shape[3]
            keys = self.classes_[-outputs:]
            found = (
                np.full(outputs, C),
                np.full(outputs, share if self._has_l1_ratios() or not self.refit else None),
                {key: legacy(scores) for key in keys},
                {key: legacy(paths[:, :, :, output]) for output, key in enumerate(keys)},
                legacy(passes)[np.newaxis],
            )
        self.C_, self.l1_ratio_, self.scores_, self.coefs_paths_, self.n_iter_ = found


def _pick(weights: Array | None, rows: Array) -> Array | None:
    return None if weights is None else weights[rows]


def _knowing(classes: Array, scorer: Any) -> Callable[..., float]:
    """The scorer, told all the classes if its metric takes them, since a fold may lack one."""
    metric = getattr(scorer, "_score_func", None)
    takes = inspect.signature(metric).parameters if metric else {}
    if "labels" in takes:
        told = {"labels": classes}
        if len(classes) == 2 and "pos_label" in takes:
            told["pos_label"] = classes[-1]
        scorer = make_scorer(
            metric,
            greater_is_better=scorer._sign == 1,
            response_method=scorer._response_method,
            **told | scorer._kwargs,
        )
    return scorer  # type: ignore[no-any-return]
