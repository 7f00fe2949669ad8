"""Gradient descent for a set number of epochs, on all rows at once or in shuffled batches."""

from typing import Self

import numpy as np

from ._base import LinearModel, ProbabilisticClassifier, Regressor
from ._inputs import check_labels, check_values, find_classes, is_dask
from ._model import Data, Model, Settings
from ._parameters import ClassWeight, RandomState, class_factors, one_of, seed
from ._rows import Source, weights_shape
from ._sources import rows_of_classes, rows_of_values


class Descent(LinearModel):
    """What the classifier and the regressor share."""

    def __init__(
        self,
        *,
        loss: str = "auto",
        learning_rate: float | None = None,
        epochs: int = 100,
        batch_size: int | None = None,
        l2: float = 0.0,
        l1: float = 0.0,
        scale: str = "none",
        init: str = "zeros",
        fit_intercept: bool = True,
        warm_start: bool = False,
        random_state: RandomState = None,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.l2 = l2
        self.l1 = l1
        self.scale = scale
        self.init = init
        self.fit_intercept = fit_intercept
        self.warm_start = warm_start
        self.random_state = random_state
        self.backend = backend
        self.n_threads = n_threads

    def _begin(self, X: Data, y: Data, *, partial: bool) -> tuple[Data, Settings]:
        """The checked features, and the settings for a whole fit or for one more epoch."""
        if self.batch_size is not None and is_dask(X):
            raise ValueError(
                "batch_size cannot be set for a Dask array: every mini-batch would cost a round trip "
                "to the workers. Leave it out, or pass the chunks to partial_fit one by one."
            )
        is_fitted = hasattr(self, "coef_")
        X = self._features(X, y, reset=not (partial and is_fitted))
        random_state = seed(self.random_state)
        if partial and is_fitted:
            # Or every call would shuffle alike.
            random_state += len(getattr(self, "loss_curve_", ()))
        return X, self._settings(X) | {
            "solver": "gd",
            "model": None if self.loss == "auto" else self.loss,
            "learning_rate": self.learning_rate,
            "epochs": 1 if partial else self.epochs,
            "batch_size": self.batch_size,
            "l2": self.l2,
            "l1": self.l1,
            "scale": self.scale,
            "init": self.init,
            "random_state": random_state,
        }

    def _descend(self, rows: Source, settings: Settings, *, partial: bool) -> None:
        if hasattr(self, "coef_") and (partial or self.warm_start):
            settings["init"] = self._start(
                rows, settings["model"], "partial_fit" if partial else "warm_start"
            )
        fit = rows.fit(settings)
        curve: list[float] = getattr(self, "loss_curve_", []) if partial else []
        curve.extend(fit.losses)
        self.loss_curve_, self.n_iter_, self.learning_rate_ = curve, len(curve), fit.learning_rate
        self._keep(fit)


class GradientDescentClassifier(ProbabilisticClassifier, Descent):
    """A classifier trained by gradient descent, or by mini-batch SGD, for exactly ``epochs`` epochs.

    Each step follows the gradient of ``mean(loss) + l2 / 2 * |w|_2^2``, and then shrinks by ``l1``.

    Parameters
    ----------
    loss : str, default="auto"
        "logistic", "softmax" or "sigmoid-mse". By default logistic for two classes, else softmax.
    learning_rate : float, default=None
        The step. By default a stable one, derived from the data. Divergence is a ValueError.
    epochs : int, default=100
    batch_size : int, default=None
        Rows per step, reshuffled each epoch. By default all, in their order.
    l2, l1 : float, default=0.0
    scale : str, default="none"
        "standard" steps and penalises as if the features were standardised, which is far quicker
        on raw columns.
    init : str, default="zeros"
        Or "normal", for seeded random weights.
    class_weight : dict or "balanced", default=None
    warm_start : bool, default=False
        Start from ``coef_`` and ``intercept_``, as the last fit left them or as you set them.
    random_state : int or RandomState, default=None
        Seeds the shuffles and the start. None is seed 0.
    {shared}

    Attributes
    ----------
    {fitted}
    classes_ : ndarray
    loss_curve_ : list of float
        The objective after each epoch.
    n_iter_ : int
        Epochs so far.
    learning_rate_ : float
        The step that was taken.
    """

    def __init__(
        self,
        *,
        loss: str = "auto",
        learning_rate: float | None = None,
        epochs: int = 100,
        batch_size: int | None = None,
        l2: float = 0.0,
        l1: float = 0.0,
        scale: str = "none",
        init: str = "zeros",
        class_weight: ClassWeight = None,
        fit_intercept: bool = True,
        warm_start: bool = False,
        random_state: RandomState = None,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            loss=loss,
            learning_rate=learning_rate,
            epochs=epochs,
            batch_size=batch_size,
            l2=l2,
            l1=l1,
            scale=scale,
            init=init,
            fit_intercept=fit_intercept,
            warm_start=warm_start,
            random_state=random_state,
            backend=backend,
            n_threads=n_threads,
        )
        self.class_weight = class_weight

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Runs all the epochs. ``X`` may be a Dask array, unless ``batch_size`` is set."""
        return self._fit(X, y, sample_weight, None)

    def partial_fit(self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None) -> Self:
        """Runs one epoch on these rows. The first call must name all the ``classes``."""
        known = getattr(self, "classes_", None)
        if classes is None and known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        classes = known if classes is None else find_classes(check_labels(classes))
        if known is not None and not np.array_equal(classes, known):
            raise ValueError(f"classes={classes} differs from the first call's, {known}.")
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all the rows; give partial_fit a dict instead.")
        return self._fit(X, y, sample_weight, classes)

    def _fit(self, X: Data, y: Data, sample_weight: Data, declared: Data) -> Self:
        one_of("loss", self.loss, ("auto", "logistic", "softmax", "sigmoid-mse"))
        partial = declared is not None
        X, settings = self._begin(X, y, partial=partial)
        rows = rows_of_classes(X, y, sample_weight, declared)
        assert rows.classes is not None
        if partial and len(declared) > 1 and self.init == "zeros":
            # Only a descent from a model may be shown a single class.
            zeros = np.zeros(weights_shape(rows, settings["model"]))
            settings["init"] = Model.unlabelled(zeros, np.zeros(len(zeros)))
        settings["class_weight"] = class_factors(self.class_weight, rows.classes)
        self._descend(rows, settings, partial=partial)
        self.classes_ = rows.classes
        return self


class GradientDescentRegressor(Regressor, Descent):
    """A regressor trained by gradient descent, or by mini-batch SGD, for exactly ``epochs`` epochs.

    Its parameters and attributes are those of `GradientDescentClassifier`, without classes.
    ``loss`` is "linear" by default; "logistic" and "sigmoid-mse" fit targets from 0 to 1.
    """

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Runs all the epochs. ``X`` may be a Dask array, unless ``batch_size`` is set."""
        return self._fit(X, y, sample_weight, partial=False)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Runs one epoch on these rows."""
        return self._fit(X, y, sample_weight, partial=True)

    def _fit(self, X: Data, y: Data, sample_weight: Data, *, partial: bool) -> Self:
        one_of("loss", self.loss, ("auto", "linear", "logistic", "sigmoid-mse"))
        X, settings = self._begin(X, y, partial=partial)
        y = y if is_dask(y) else check_values(y)
        self._descend(rows_of_values(X, y, sample_weight), settings, partial=partial)
        if y.ndim == 1:
            self._flatten()
        return self
