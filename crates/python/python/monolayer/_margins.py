"""Classifiers that give scores and no probabilities."""

from typing import Self

from ._base import Classifier
from ._inputs import is_dask
from ._model import Data
from ._parameters import ClassWeight, RandomState, class_factors, number, one_of, seed, stopping
from ._penalised import PenalisedClassifier, strength
from ._sources import rows_of_classes


class LinearSVC(PenalisedClassifier):
    """A linear support vector machine with the squared hinge, and scikit-learn's objective.

    It minimises ``C * sum(max(0, 1 - y * (Xw + b))^2)`` plus ``|w|_2^2 / 2`` or ``|w|_1``, for each class
    against the rest. As in scikit-learn the intercept is penalised too, which costs a copy of ``X``.

    Parameters
    ----------
    penalty : str, default="l2"
        Or "l1".
    loss : str, default="squared_hinge"
    C : float, default=1.0
        The inverse of the penalty's strength.
    multi_class : str, default="ovr"
    intercept_scaling : float, default=1
        The value of the constant feature whose weight gives the intercept. A large one all but frees it.
    class_weight : dict or "balanced", default=None
        Factors on the weights of each class's rows. With more than two classes a row keeps its factor
        in every class's fit; scikit-learn applies it only in that of the row's own class.
    {stopping}
    {shared}
    dual, random_state, verbose
        Accepted; they cannot change the optimum.

    Attributes
    ----------
    {fitted}
    classes_ : ndarray
    n_iter_ : int
        Passes over the data.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: RandomState = None,
        max_iter: int = 1000,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the rows of ``X``, which may be a Dask array, to the labels ``y``."""
        one_of("penalty", self.penalty, ("l1", "l2"))
        one_of("loss", self.loss, ("squared_hinge",))
        one_of("multi_class", self.multi_class, ("ovr",))
        penalty = {"l1": 0.0, "l2": 0.0, self.penalty: strength("C", self.C), "penalise_sum": True}
        X = self._features(X, y)
        rows = rows_of_classes(X, y, sample_weight, transform=self._with_constant)
        assert rows.classes is not None
        settings = self._settings(X) | stopping(self.max_iter, self.tol) | penalty
        class_weight = class_factors(self.class_weight, rows.classes)
        fit = rows.fit(settings | {"model": "svm", "fit_intercept": False, "class_weight": class_weight})
        self.classes_, self.n_iter_ = rows.classes, fit.passes
        self._keep(self._without_constant(fit))
        return self


class Perceptron(Classifier):
    """Rosenblatt's rule, for each class against the rest.

    It takes a row at a time. If the row's score is on the wrong side of 0, or is 0, the row is added
    to the weights or subtracted from them. It ends when an epoch would have no mistake. On classes that
    no plane separates that never happens, and it warns after ``max_iter`` epochs.

    Parameters
    ----------
    max_iter : int, default=1000
        The most epochs.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    eta0 : float, default=1.0
        The step, for a row of average weight. From zeros it only sets the size of the weights.
    class_weight : dict or "balanced", default=None
    warm_start : bool, default=False
        Start from ``coef_`` and ``intercept_``, as the last fit left them or as you set them.
    random_state : int or RandomState, default=0
        Seeds the shuffles. None is seed 0.
    penalty : None
        The rule has none; see `LinearSVC`.
    {shared}
    tol, verbose, n_jobs
        Accepted, and not used.

    Attributes
    ----------
    {fitted}
    classes_ : ndarray
    loss_curve_ : list of float
        After each epoch, the weighted share of rows that are mistakes, added over the outputs.
    n_iter_ : int
        Epochs.
    """

    def __init__(
        self,
        *,
        penalty: None = None,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = None,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        class_weight: ClassWeight = None,
        warm_start: bool = False,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.backend = backend
        self.n_threads = n_threads

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the rows of ``X``, which must be in this process, to the labels ``y``."""
        one_of("penalty", self.penalty, (None,))
        if is_dask(X):
            raise ValueError(
                "Perceptron steps a row at a time, so not on Dask; compute() X, or use LinearSVC."
            )
        for name, value in {"eta0": self.eta0, "max_iter": self.max_iter}.items():
            if number(name, value) == 0:
                raise ValueError(f"{name} must be above 0, not {value!r}")
        X = self._features(X, y)
        rows = rows_of_classes(X, y, sample_weight)
        assert rows.classes is not None
        is_warm = self.warm_start and hasattr(self, "coef_")
        settings = {
            "model": "perceptron",
            "epochs": self.max_iter,
            "learning_rate": self.eta0,
            "shuffle": self.shuffle,
            "random_state": seed(self.random_state),
            "class_weight": class_factors(self.class_weight, rows.classes),
            "init": self._start(rows, "perceptron") if is_warm else None,
        }
        fit = rows.fit(self._settings(X) | settings)
        self.classes_, self.loss_curve_, self.n_iter_ = rows.classes, fit.losses, len(fit.losses)
        self._keep(fit)
        return self
