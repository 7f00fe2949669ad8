"""Logistic regression whose penalty is chosen by cross-validation, with any splitter and scorer."""

import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping

from ._folds import pick, route, router, scoring_inputs, splits
from ._inputs import check_labels, is_dask
from ._logistic import LogisticBase
from ._model import Array, Data, Fit, Fold, Model, Settings
from ._parameters import ClassWeight, RandomState
from ._paths import warn_of_unfinished
from ._penalised import strength
from ._rows import Source, Split
from ._scoring import EagerLogisticRegression, FoldScorer, Scoring, scorer_for
from ._sources import check_features, rows_of_classes

#: The parameters that a fold's model has from the search.
_INHERITED = (
    "fit_intercept",
    "solver",
    "tol",
    "max_iter",
    "class_weight",
    "intercept_scaling",
    "backend",
    "n_threads",
)


class LogisticRegressionCV(LogisticBase):
    """`LogisticRegression` with ``C`` and ``l1_ratio`` chosen by cross-validation.

    The folds are fitted side by side, each along a path. With ``refit``, the final model is exactly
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

    # These are the splitter's and the scorer's to request.
    __metadata_request__fit: ClassVar = {"groups": UNUSED}
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        *,
        Cs: int | Sequence[float] | Array = 10,
        l1_ratios: Sequence[float] | Array | None = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Scoring = None,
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

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, **params: Data) -> Self:
        """Chooses the penalty and fits.

        ``groups`` goes to the splitter, and ``sample_weight`` to the scorer too. With scikit-learn's
        metadata routing on, those two and ``params`` go wherever they were requested.
        """
        Cs, shares = self._grid()
        X = self._features(X, y)
        X, y, metadata = scoring_inputs(
            check_labels, X, y, sample_weight=sample_weight, groups=groups, **params
        )
        for_splitter, for_scorer = route(self, "fit", metadata)
        rows = rows_of_classes(self._with_constant(X), y, metadata.get("sample_weight"))
        classes = rows.classes
        assert classes is not None
        y = y.astype(classes.dtype, copy=False)
        settings = self._logistic_settings(X, classes, self.class_weight)
        folds = splits(self, self.cv, X, y, for_splitter)
        # Both are indexed by fold, share of L1, and C.
        fits = self._paths(rows, settings, folds, Cs, shares)
        scores: list[list[list[float]]] = []
        inherited = {name: getattr(self, name) for name in _INHERITED}
        for (_, test), paths in zip(folds, fits, strict=True):
            score = FoldScorer(self.scoring, classes, X[test], y[test], pick(for_scorer, test, len(y)))
            scores.append(
                [
                    [
                        score(fit.model, inherited | {"C": C, "l1_ratio": share})
                        for C, fit in zip(Cs, path, strict=True)
                    ]
                    for share, path in zip(shares, paths, strict=True)
                ]
            )
        unfinished = sum(not fit.finished for fold in fits for path in fold for fit in path)
        warn_of_unfinished(type(self).__name__, unfinished)

        self.classes_, self.Cs_ = classes, Cs
        # With C before the share, a tie goes to the first C, as in scikit-learn.
        by_C = np.swapaxes(scores, 1, 2)
        tables = [by_C.sum(axis=0)] if self.refit else by_C
        best = np.array([np.unravel_index(np.argmax(table), table.shape) for table in tables])
        C, share = float(Cs[best[:, 0]].mean()), float(shares[best[:, 1]].mean())
        if self.refit:
            fit = rows.fit(settings | {"l1": 1 / C * share, "l2": 1 / C * (1 - share)})
            self._keep(self._without_constant(fit))
        else:
            self._keep_average([fold[j][i].model for fold, (i, j) in zip(fits, best, strict=True)])
            self.__dict__.pop("objective_", None)
            self.gap_ = None
            self.backend_ = fits[0][0][0].backend
        self._keep_search(fits, np.array(scores), C, share, shares)
        return self

    def score(self, X: Data, y: Data, sample_weight: Data = None, **params: Data) -> float:
        """The value of ``scoring``. ``params`` need scikit-learn's metadata routing."""
        _, metadata = route(self, "score", {"sample_weight": sample_weight, **params})
        if self.scoring in (None, "warn", "accuracy") and set(metadata) <= {"sample_weight"}:
            return super().score(X, y, **metadata)
        estimator: LogisticBase = self
        if is_dask(X):
            X = check_features(self, X, reset=False)
            estimator = EagerLogisticRegression(n_threads=self.n_threads)
            estimator.classes_ = self.classes_
            estimator._keep_model(self._model())
        X, y, metadata = scoring_inputs(check_labels, X, y, **metadata)
        return float(scorer_for(self.scoring)(estimator, X, y, **metadata))

    def get_metadata_routing(self) -> MetadataRouter:
        """Where metadata goes: to this estimator, its splitter and its scorer."""
        to_scorer = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return router(self, self.cv).add(scorer=scorer_for(self.scoring), method_mapping=to_scorer)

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

    def _paths(
        self, rows: Source, settings: Settings, folds: list[Split], Cs: Array, shares: Array
    ) -> list[list[list[Fit]]]:
        """A fit for each fold, share of L1 and C, solved from the strongest penalty to the weakest."""
        order = np.argsort(Cs, kind="stable")
        strengths = [strength("Cs", C) for C in Cs[order]]
        searches = [(settings | {"l1": share, "l2": 1 - share}, strengths) for share in shares]
        # The scorer, not the library, reads the test rows.
        found = rows.validate(searches, [(train, test[:0]) for train, test in folds], keeps_fits=True)

        def as_given(path: Fold) -> list[Fit]:
            return [
                self._without_constant(path.fits[at])._replace(passes=path.passes[at])
                for at in np.argsort(order)
            ]

        return [[as_given(path) for path in fold] for fold in zip(*found, strict=True)]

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
