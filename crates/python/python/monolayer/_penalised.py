"""What the classifiers with scikit-learn's ``C`` share."""

import math
from functools import partial
from typing import Self

from sklearn.utils.validation import check_is_fitted

from ._base import Classifier
from ._inputs import float_type, is_dask, with_constant
from ._model import Data, Fit, Model
from ._parameters import number


def strength(name: str, C: object) -> float:
    """The library's ``l1 + l2`` for scikit-learn's ``C``."""
    if number(name, C) == 0:
        raise ValueError(f"{name} must be above 0, not {C!r}")
    return 1 / number(name, C)


class PenalisedClassifier(Classifier):
    """A classifier that may penalise its intercept, as liblinear does."""

    _l2_is = " (l2 goes as 1 / C)"

    intercept_scaling: float

    def sparsify(self) -> Self:
        """Stores ``coef_`` as a sparse matrix, or array if scikit-learn's ``sparse_interface`` says so."""
        check_is_fitted(self)
        self.coef_ = self._sparse_coef()
        return self

    def densify(self) -> Self:
        """Undoes `sparsify`."""
        check_is_fitted(self)
        self.coef_ = self._dense_coef()
        return self

    def _penalises_intercept(self) -> bool:
        """liblinear's intercept is the weight of one more, constant, feature."""
        return self.fit_intercept

    def _with_constant(self, X: Data) -> Data:
        if not self._penalises_intercept():
            return X
        if not 0 < number("intercept_scaling", self.intercept_scaling) < math.inf:
            raise ValueError(f"intercept_scaling must be finite and above 0, not {self.intercept_scaling}")
        widen = partial(with_constant, value=self.intercept_scaling)
        if not is_dask(X):
            return widen(X)
        chunks, meta = (X.chunks[0], (X.shape[1] + 1,)), X._meta.astype(float_type(X.dtype))
        return X.rechunk({1: -1}).map_blocks(widen, chunks=chunks, meta=meta)

    def _without_constant(self, fit: Fit) -> Fit:
        if not self._penalises_intercept():
            return fit
        loss, labels, weights, _, shift, _ = fit.model
        bias = weights[:, -1] * self.intercept_scaling
        return fit._replace(model=Model(loss, labels, weights[:, :-1].copy(), bias, shift[:-1]))
