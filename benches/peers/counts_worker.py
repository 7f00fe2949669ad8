"""One library's process, for counts and amounts. A library is imported only in its own."""

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from counts_problems import POWERS, SOURCES, Case, Table
from worker import Worker

MOST_ITERATIONS = 1000
Fitted = tuple[Any, Any]
"""The estimator, and the features that it was fitted to."""
Work = Callable[[], Fitted]


def estimator_of(kinds: Any, case: Case, table: Table, **settings: Any) -> Any:
    """scikit-learn's, or Monolayer's."""
    if case.model == "logistic":
        return kinds.LogisticRegression(C=1 / (case.alpha * len(table.y)), **settings)
    return kinds.TweedieRegressor(power=POWERS[case.model], alpha=case.alpha, **settings)


def fitting(estimator: Any, table: Table, features: Callable[[], Any]) -> Work:
    return lambda: (estimator.fit(x := features(), table.y, sample_weight=table.weights), x)


def encoding(encoder: Any, case: Case, table: Table) -> Callable[[], Any]:
    """From the matrix, the features are made ahead."""
    matrix = table.matrix() if case.start == "matrix" else None
    return lambda: encoder.fit_transform(table.frame) if matrix is None else matrix


def ours(case: Case, table: Table, solver: str, tol: float) -> Work:
    import monolayer

    estimator = estimator_of(monolayer, case, table, l1_ratio=case.l1_ratio)
    return fitting(estimator, table, encoding(monolayer.TableEncoder(), case, table))


def scikit_learn(case: Case, table: Table, solver: str, tol: float) -> Work:
    from sklearn import compose, linear_model, preprocessing

    one_hot = preprocessing.OneHotEncoder(), compose.make_column_selector(dtype_include="category")
    encoder = compose.make_column_transformer(one_hot, remainder="passthrough", sparse_threshold=1)
    estimator = estimator_of(linear_model, case, table, solver=solver, tol=tol, max_iter=MOST_ITERATIONS)
    return fitting(estimator, table, encoding(encoder, case, table))


def glum(case: Case, table: Table, solver: str, tol: float) -> Work:
    import tabmat
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    family = {"logistic": "binomial", "tweedie": TweedieDistribution(POWERS["tweedie"])}.get(
        case.model, case.model
    )
    link = "logit" if case.model == "logistic" else "log"
    options = {"solver": solver, "gradient_tol": tol, "max_iter": MOST_ITERATIONS}
    estimator = GeneralizedLinearRegressor(
        family=family, link=link, alpha=case.alpha, l1_ratio=case.l1_ratio, **options
    )
    # Its own kind of matrix keeps each category as one column of codes.
    x = table.frame if case.start == "frame" else tabmat.from_df(table.frame)
    return fitting(estimator, table, lambda: x)


LIBRARIES = {"monolayer": ours, "scikit-learn": scikit_learn, "glum": glum}


@lru_cache(1)
def table_of(source: str, model: str) -> Table:
    return SOURCES[source](model)


class CountsWorker(Worker):
    def load(self, folder: str, **fields: Any) -> None:
        self.case = case = Case(**fields)
        self.table = table_of(case.source, case.model)
        self.works = cache(lambda solver, tol: LIBRARIES[self.library](case, self.table, solver, tol))

    def prepared(self, solver: str, tol: float, threads: int) -> Work:
        work = self.works(solver, tol)
        threadpool_limits(threads)
        return work

    def attempt(self, most_seconds: float, **setting: Any) -> Any:
        # Each setting holds its own copy of the matrix.
        self.works.cache_clear()
        return super().attempt(most_seconds, **setting)

    def summary(self, answer: Fitted) -> list[float]:
        (estimator, x), case = answer, self.case
        weights = np.ravel(estimator.coef_)
        scores = (
            estimator.linear_predictor(x) if self.library == "glum" else x @ weights + estimator.intercept_
        )
        size = np.abs(weights).sum() if case.l1_ratio else weights @ weights / 2
        return [self.table.mean_loss(scores) + case.alpha * float(size)]


if __name__ == "__main__":
    CountsWorker(sys.argv[1]).serve()
