"""What every estimator shares: the fitted attributes, prediction and the model file."""

import inspect
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import ClassVar

import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._inputs import check_labels, check_values, check_weights, contiguous, in_place, is_dask, row_major
from ._model import NO_SHIFT, Array, Data, Fit, Model, Output, Settings
from ._parameters import class_factors, common_settings, threads
from ._rows import Rows, Source, weights_shape
from ._sources import check_features, materialize, rows_of_classes, rows_of_values, training_features
from ._summary import Groups, summary

_SHARED_PARAMETERS = """fit_intercept : bool, default=True
    Whether the model has an intercept, which is not penalised.
backend : str, default="auto"
    Who computes the passes: "auto", "per-sample", "batch", "simd", "parallel" or "cuda".
    It never changes the result.
n_threads : int, default=None
    The most threads to use. By default one per core, or ``OMP_NUM_THREADS`` if that is set;
    on a Dask worker, that worker's. It never changes the result."""

_STOPPING_PARAMETERS = """max_iter : int
    Under 100, the most passes over the data. Otherwise the fit goes on to the optimum, for up
    to 10,000 passes or ``max_iter``, whichever is more.
tol : float
    Below its default, tightens the fit to a relative gap of ``tol ** 2`` in the objective.
    Nothing loosens it beyond 1e-6 or tightens it beyond 1e-20; for float32 data, 1e-4 and 1e-10."""

_SHARED_ATTRIBUTES = """coef_, intercept_ : ndarray of float64
    The weights, in the units of ``X`` and in scikit-learn's shapes.
digest_ : str
    Their SHA-256, which is the same for every back end, thread count, cluster and machine.
objective_ : float
    The weighted mean loss plus the penalty, at those weights.
gap_ : float or None
    A proved bound on ``objective_ / optimum - 1``; None without a penalty, and for gradient descent.
backend_ : str
    The back end that ran.
n_features_in_ : int
feature_names_in_ : ndarray of str
    Only if ``X`` had column names."""


class LinearModel(BaseEstimator):  # type: ignore[misc]
    """Predictions always follow ``coef_`` and ``intercept_``, so those may be edited."""

    fit_intercept: bool
    backend: str
    n_threads: int | None

    coef_: Array
    intercept_: Array | float
    digest_: str
    objective_: float
    gap_: float | None
    backend_: str
    n_features_in_: int
    feature_names_in_: Array

    #: Added to the library's warnings, which speak of l2.
    _l2_is: ClassVar[str] = ""
    _fitted_loss: str | None = None
    _fitted_power: float | None = None
    _was_penalised = False
    _shift: Array = NO_SHIFT
    _encoding: str | None = None

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__ and cls.__module__.startswith("monolayer."):
            cls.__doc__ = inspect.cleandoc(cls.__doc__).format(
                shared=_SHARED_PARAMETERS, stopping=_STOPPING_PARAMETERS, fitted=_SHARED_ATTRIBUTES
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model file, which `monolayer.load`, Rust and the command line all read."""
        model, names = self._model(), getattr(self, "feature_names_in_", None)
        _native.save(model, None if names is None else list(names), self._encoding, path)

    def summary(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        offset: Data = None,
        robust: bool = False,
        groups: Groups = (),
        encoder: Data = None,
    ) -> Data:
        """A pandas frame of the weights, by feature, with their standard errors, p-values and 95% intervals.

        Pass the rows of the fit, in memory. Row weights count as frequencies. A fit with a penalty has
        no errors: its weights are listed, and a warning says why.

        Parameters
        ----------
        robust : bool, default=False
            Sandwich standard errors, as statsmodels' HC0.
        groups : list of lists
            The one-hot columns of each category, by name or number. Its commonest level is the reference.
        encoder : TableEncoder, default=None
            The one that made the features, which gives their names and groups. ``X`` is then the raw frame.
        """
        model = self._model()
        if any(map(is_dask, (X, y, sample_weight, offset))):
            raise TypeError("summary needs the rows in this process; compute() them first.")
        names = getattr(self, "feature_names_in_", None)
        if encoder is not None:
            X, names = encoder.transform(X), encoder.get_feature_names_out()
            groups = filter(None, _frames.parsed(encoder._encoding).categories())
        X = self._features(X, y, reset=False)
        classes = getattr(self, "classes_", None)
        rows = (
            rows_of_values(X, y, sample_weight)
            if classes is None
            else rows_of_classes(X, y, sample_weight, np.asarray(classes))
        )
        assert isinstance(rows, Rows)
        settings = common_settings(self.fit_intercept, "auto", self.n_threads, is_lazy=False)
        settings |= {"l2": float(self._was_penalised), "positive": getattr(self, "positive", False)}
        if classes is not None:
            settings["class_weight"] = class_factors(getattr(self, "class_weight", None), np.asarray(classes))
        rows = rows._replace(offsets=check_weights(offset, X.shape[0], "offset"))
        return summary(model, rows, settings, names, robust=robust, groups=groups)

    def _dense_coef(self) -> Array:
        coef: Data = self.coef_
        return in_place(coef.toarray() if sparse.issparse(coef) else coef, np.float64)

    def _sparse_coef(self) -> Data:
        """``coef_`` in the kind of sparse container that scikit-learn is set to return."""
        is_array = sklearn.get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if is_array else sparse.csr_matrix)(np.atleast_2d(self._dense_coef()))

    def _features(self, X: Data, y: Data, *, reset: bool = True) -> Data:
        return training_features(self, X, y, self.n_threads, reset=reset)

    def _settings(self, X: Data) -> Settings:
        return common_settings(self.fit_intercept, self.backend, self.n_threads, is_lazy=is_dask(X))

    def _loss_and_labels(self) -> tuple[str, Sequence[object]]:
        return self._fitted_loss or _native.default_loss(0), ()

    def _model(self) -> Model:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        weights = np.atleast_2d(self._dense_coef())
        bias = np.full(len(weights), self.intercept_, np.float64)
        # The weights may have been replaced by some for other features.
        shift = in_place(self._shift, np.float64) if len(self._shift) == weights.shape[1] else NO_SHIFT
        return Model(*self._loss_and_labels(), weights, bias, shift, self._fitted_power)

    def _start(self, rows: Source, loss: str | None = None, cause: str = "warm_start") -> Model:
        """``coef_`` and any ``intercept_`` as a starting point, whoever set them and for whatever labels."""
        weights, shape = np.atleast_2d(self._dense_coef()), weights_shape(rows, loss)
        bias = np.ravel(getattr(self, "intercept_", 0.0))
        if weights.shape != shape or len(bias) not in (1, len(weights)):
            raise ValueError(
                f"{cause} continues from coef_ and intercept_, which have shapes {weights.shape} and "
                f"{bias.shape}, but this data needs {shape} and {shape[:1]}."
            )
        return Model.unlabelled(weights, np.full(len(weights), bias, np.float64))

    def _keep_model(self, model: Model) -> None:
        self.coef_, self.intercept_, self.digest_ = model.weights, model.bias, _native.digest(model)
        # The usual loss is not kept, so that it follows classes_ if that is set by hand.
        is_usual = model.loss == _native.default_loss(len(model.labels))
        self._fitted_loss, self._shift, self._encoding = None if is_usual else model.loss, model.shift, None
        self._fitted_power = model.power

    def _keep(self, fit: Fit) -> None:
        self._keep_model(fit.model)
        self.objective_, self.gap_, self.backend_ = fit.objective, fit.gap, fit.backend
        self._was_penalised = fit.penalised
        for warning in fit.warnings:
            category = UserWarning if fit.finished else ConvergenceWarning
            warnings.warn(f"{type(self).__name__}: {warning}{self._l2_is}", category, stacklevel=3)

    def _apply(self, X: Data, output: Output, offset: Data = None) -> Data:
        model = self._model()
        if self._encoding and _frames.is_frame(X):
            rows = _frames.encode_if_raw(self._encoding, X, threads(self.n_threads))
            if rows is not None:
                if rows.offsets is not None and offset is not None:
                    raise ValueError(
                        "The model reads its exposure or offset from X, so offset= would count twice."
                    )
                offset = rows.offsets if offset is None else offset
                return self._apply_here(model, contiguous(rows.features), output, offset)
        X = check_features(self, X, reset=False)
        if offset is not None and (is_dask(X) or is_dask(offset)):
            from . import _partitions

            X, offset = _partitions.paired(X, offset)
        if is_dask(X):
            from . import _dask

            return _dask.apply(model, X, output, self.n_threads, offset)
        return self._apply_here(model, X, output, offset)

    def _apply_here(self, model: Model, matrix: Data, output: Output, offset: Data) -> Array:
        if offset is None:
            return model.apply(matrix, output, threads(self.n_threads))
        offsets = check_weights(offset, matrix.shape[0], "offset")
        return model.apply(row_major(matrix), output, threads(self.n_threads), offsets)


class Classifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    """A linear model of classes."""

    classes_: Array

    def _loss_and_labels(self) -> tuple[str, Sequence[object]]:
        return self._fitted_loss or _native.default_loss(len(self.classes_)), np.asarray(
            self.classes_
        ).tolist()

    def decision_function(self, X: Data) -> Data:
        """The scores ``X @ coef_.T + intercept_``; for two classes, one score for the second."""
        scores = self._apply(X, "scores")
        if scores.shape[1] == 1:
            return scores[:, 0]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Data) -> Data:
        """The class that each row's scores choose."""
        codes, classes = self._apply(X, "classes"), np.asarray(self.classes_)
        return codes.map_blocks(classes.take, meta=classes[:0]) if is_dask(codes) else classes.take(codes)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The accuracy of the predictions."""
        if is_dask(X):
            from . import _dask

            model, X = self._model(), check_features(self, X, reset=False)
            return _dask.accuracy(model, np.asarray(self.classes_), X, y, sample_weight, self.n_threads)
        return float(super().score(**materialize(check_labels, X=X, y=y, sample_weight=sample_weight)))


class ProbabilisticClassifier(Classifier):
    """One whose scores give probabilities."""

    def predict_proba(self, X: Data) -> Data:
        """Each row's probability of each class, in the order of ``classes_``."""
        return self._apply(X, "predictions")

    def predict_log_proba(self, X: Data) -> Data:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


class Regressor(MultiOutputMixin, RegressorMixin, LinearModel):  # type: ignore[misc]
    """A linear model of one or more values."""

    def _flatten(self) -> None:
        """Gives one output the shapes that go with a one-dimensional target."""
        self.coef_, self.intercept_ = self.coef_[0], np.ravel(self.intercept_)[0]

    def predict(self, X: Data) -> Data:
        """The predicted values, as float64."""
        predictions = self._apply(X, "predictions")
        return predictions[:, 0] if np.ndim(self.coef_) == 1 else predictions

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The coefficient of determination, R², averaged over the outputs."""
        if is_dask(X):
            from . import _dask

            model, X = self._model(), check_features(self, X, reset=False)
            return _dask.r2(model, X, y, sample_weight, self.n_threads)
        return float(super().score(**materialize(check_values, X=X, y=y, sample_weight=sample_weight)))
