"""Scoring the models of one fold, with any of scikit-learn's scorers."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from ._base import LinearModel
from ._inputs import class_codes
from ._least_squares import Ridge
from ._logistic import LogisticRegression
from ._model import Array, Data, Model, Output

Scoring: TypeAlias = str | Callable[..., float] | None


class _Eager(LinearModel):
    """A model as a scorer sees it. Scorers need predictions that are not lazy."""

    def _apply(self, X: Data, output: Output, offset: Data = None) -> Array:
        return np.asarray(super()._apply(X, output, offset))


class EagerLogisticRegression(LogisticRegression, _Eager):
    pass


class EagerRidge(Ridge, _Eager):
    pass


class Predicted(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer score predictions that are already made, by passing them as ``X``."""

    def predict(self, X: Array) -> Array:
        return X


def scorer_for(scoring: Scoring) -> Any:
    """The scorer that ``scoring`` names. "warn" is a default that scikit-learn's ``get_params`` returns."""
    return get_scorer("accuracy" if scoring in (None, "warn") else scoring)


class FoldScorer:
    """Scores models on held-out rows.

    As in scikit-learn, a metric that takes ``labels`` is told all the classes, since a fold may lack one,
    and if it also takes ``pos_label``, the second of two classes is the positive one.
    """

    def __init__(
        self, scoring: Scoring, classes: Array, X: Data, y: Array, metadata: Mapping[str, Data]
    ) -> None:
        self._scorer = scorer_for(scoring)
        self._is_accuracy = scoring in (None, "warn", "accuracy") and set(metadata) <= {"sample_weight"}
        if (
            not self._is_accuracy
            and len(classes) == 2
            and self._needs_positive_class(isinstance(scoring, str))
        ):
            # A scorer's positive class cannot be set once it is made, but by default it is 1.
            classes, y = np.arange(2), class_codes(y, classes)
        self._classes, self._X, self._y, self._metadata = classes, X, y, metadata
        self._needs_labels = (
            not self._is_accuracy and self._leaves_unset("labels") and len(set(y.tolist())) < len(classes)
        )

    def __call__(self, model: Model, parameters: Mapping[str, Any]) -> float:
        """The score of a model that `LogisticRegression` would fit with these parameters."""
        candidate = EagerLogisticRegression(**parameters)
        candidate.classes_, candidate.n_features_in_ = self._classes, self._X.shape[1]
        candidate._keep_model(model)
        if self._is_accuracy:
            # scikit-learn's accuracy_score would take longer than a small fit.
            weights = self._metadata.get("sample_weight")
            return float(np.average(candidate.predict(self._X) == self._y, weights=weights))
        if self._needs_labels:
            # With routing on, a scorer hands its arguments to its metric, which may not take this one.
            with sklearn.config_context(enable_metadata_routing=True), contextlib.suppress(TypeError):
                return float(
                    self._scorer(candidate, self._X, self._y, labels=self._classes, **self._metadata)
                )
        return float(self._scorer(candidate, self._X, self._y, **self._metadata))

    def _leaves_unset(self, argument: str) -> bool:
        """Whether the scorer is from ``make_scorer``, without this argument. Only its repr tells."""
        text = repr(self._scorer)
        return text.startswith("make_scorer(") and f", {argument}=" not in text

    def _needs_positive_class(self, is_named: bool) -> bool:
        if not (self._leaves_unset("labels") and self._leaves_unset("pos_label")):
            return False
        arguments = set(self._scorer.get_metadata_routing().score.requests)
        # Older releases do not list a metric's arguments, and give every scorer encoded labels.
        return {"labels", "pos_label"} <= arguments or (is_named and not arguments)
