"""Times L2 logistic regression on 30 generated categories, at 1,000,000 rows and at 10,000,000.

It needs the Python package and about 8 GB. The smaller fit is also given to scikit-learn's `newton-cg`,
at the loosest tolerance that comes within 1e-6 of the optimum.
"""

import time
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import linear_model

import monolayer

LEVELS = np.geomspace(3, 30_000, 30).astype(int)


def generated(rows: int) -> tuple[Any, np.ndarray]:
    """In each category the first levels are by far the commonest."""
    random, columns = np.random.default_rng(0), np.empty((rows, len(LEVELS)), np.int32)
    weights = 0.3 * random.standard_normal(LEVELS.sum())
    for category, count in enumerate(LEVELS):
        columns[:, category] = (count * random.random(rows) ** 3).astype(int) + LEVELS[:category].sum()
    starts = np.arange(0, columns.size + 1, len(LEVELS), dtype=np.int32)
    x = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), shape=(rows, LEVELS.sum()))
    return x, x @ weights + random.logistic(size=rows) > 0


def timed(estimator: Any, x: Any, y: np.ndarray) -> tuple[float, float]:
    """The seconds of a fit, and its objective."""
    start = time.perf_counter()
    weights = estimator.fit(x, y).coef_[0]
    seconds, scores = time.perf_counter() - start, x @ weights + estimator.intercept_
    return seconds, float((np.logaddexp(0, scores) - y * scores).sum() + weights @ weights / 2)


def compare(rows: int, with_peer: bool) -> None:
    (x, y), ours = generated(rows), monolayer.LogisticRegression()
    seconds, least = timed(ours, x, y)
    print(f"{rows:,} rows: {seconds:.2f} s, {ours.n_iter_[0]} passes, gap {ours.gap_:.0e}", flush=True)
    for tol in [1e-6, 1e-7, 1e-8, 1e-9] * with_peer:
        seconds, objective = timed(linear_model.LogisticRegression(solver="newton-cg", tol=tol), x, y)
        if objective <= least * (1 + 1e-6):
            print(f"  scikit-learn, newton-cg, tol {tol:.0e}: {seconds:.2f} s", flush=True)
            break


if __name__ == "__main__":
    compare(1_000_000, with_peer=True)
    compare(10_000_000, with_peer=False)
