"""Logistic and softmax regression."""

from typing import Self

import numpy as np
from sklearn.utils import Tags

from ._base import ProbabilisticClassifier
from ._model import Array, Data, Settings
from ._parameters import ClassWeight, RandomState, class_factors, number, one_of, stopping
from ._penalised import PenalisedClassifier, strength
from ._sources import rows_of_classes

_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga", "auto")


class LogisticBase(ProbabilisticClassifier, PenalisedClassifier):
    """What `LogisticRegression` and `LogisticRegressionCV` share."""

    penalty: str | None
    solver: str
    max_iter: int
    tol: float

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.solver != "liblinear"
        return tags

    def _l1_share(self, name: str, l1_ratio: float | None) -> float:
        """The older ``penalty`` overrules ``l1_ratio``, as in scikit-learn."""
        one_of("penalty", self.penalty, ("l1", "l2", "elasticnet", None, "deprecated"))
        if l1_ratio is None and self.penalty == "elasticnet":
            raise ValueError(f"{name} must be specified when penalty is elasticnet.")
        share = 0.0 if l1_ratio is None else number(name, l1_ratio, 1)
        return {"l1": 1.0, "l2": 0.0}.get(self.penalty or "l2", share)

    def _logistic_settings(self, X: Data, classes: Array, class_weight: ClassWeight) -> Settings:
        one_of("solver", self.solver, _SOLVERS)
        if self.solver == "liblinear" and len(classes) > 2:
            raise ValueError(
                "Only binary classification is supported by solver='liblinear'. Leave solver out to "
                "fit a softmax, or wrap the estimator in OneVsRestClassifier."
            )
        settings = self._settings(X) | stopping(self.max_iter, self.tol)
        if self._penalises_intercept():
            settings["fit_intercept"] = False
        return settings | {"penalise_sum": True, "class_weight": class_factors(class_weight, classes)}

    def _penalises_intercept(self) -> bool:
        return self.solver == "liblinear" and self.fit_intercept


class LogisticRegression(LogisticBase):
    """Logistic regression for two classes and softmax for more, with scikit-learn's objective.

    It minimises ``C * sum(loss) + l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|_2^2``, and reaches
    the optimum on unscaled features.

    Parameters
    ----------
    penalty : str or None
        The older way to choose "l1", "l2", "elasticnet" or no penalty. It overrules ``l1_ratio``.
    C : float, default=1.0
        The inverse of the penalty's strength; ``np.inf`` for none.
    l1_ratio : float, default=0.0
        The share of the penalty that is L1.
    class_weight : dict or "balanced", default=None
        Factors on the weights of each class's rows.
    solver : str, default="lbfgs"
        There is one solver, for every penalty. Only "liblinear" matters: as in scikit-learn, it
        takes two classes and penalises the intercept, which costs a copy of ``X``.
    intercept_scaling : float, default=1
        With "liblinear", the value of the constant feature whose weight gives the intercept.
    warm_start : bool, default=False
        Start from ``coef_`` and ``intercept_``, as the last fit left them or as you set them.
    {stopping}
    {shared}
    dual, random_state, verbose, n_jobs
        Accepted; they cannot change the optimum.

    Attributes
    ----------
    {fitted}
    classes_ : ndarray
    n_iter_ : ndarray of shape (1,)
        Passes over the data.

    Examples
    --------
    >>> from monolayer import LogisticRegression
    >>> model = LogisticRegression().fit([[1, 5], [2, 8], [7, 6], [9, 5]], ["no", "no", "yes", "yes"])
    >>> model.predict([[8, 7]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        random_state: RandomState = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the rows of ``X``, which may be a Dask array, to the labels ``y``."""
        total = 0.0 if self.penalty is None else strength("C", self.C)
        share = self._l1_share("l1_ratio", self.l1_ratio)
        X = self._features(X, y)
        rows = rows_of_classes(X, y, sample_weight, transform=self._with_constant)
        assert rows.classes is not None
        settings = self._logistic_settings(X, rows.classes, self.class_weight)
        settings |= {"l1": total * share, "l2": total * (1 - share)}
        if self.warm_start and hasattr(self, "coef_") and self.solver != "liblinear":
            settings["init"] = self._start(rows)
        fit = rows.fit(settings)
        self.classes_, self.n_iter_ = rows.classes, np.array([fit.passes], np.int32)
        self._keep(self._without_constant(fit))
        return self
