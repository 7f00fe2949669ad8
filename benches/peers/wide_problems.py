"""The work of the comparison on wide data and L1. Columns are standardised."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from problems import from_csv
from wide_solvers import Task

Data = Callable[[bool], tuple[np.ndarray, np.ndarray]]
"""Given whether the target is classes, the features and the target."""


@dataclass(frozen=True)
class Case:
    group: str
    kind: str
    source: str
    data: Data
    share: float = 0.01
    """Of `a`, the least L1 penalty at which all weights are zero. A path ends there."""

    @property
    def name(self) -> str:
        if self.kind in ("ridge", "L2 logistic"):
            return f"{self.kind}, {self.source}"
        work = {"path": "path to", "folds": "folds of a path to"}.get(self.kind, f"{self.kind} at")
        return f"{work} {self.share:g} a, {self.source}"

    def task(self) -> Task:
        x, y = self.data("logistic" in self.kind)
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        if self.kind in ("ridge", "L2 logistic"):
            return Task(self.kind, x, y, np.array([1 / len(x)]))
        strongest = np.abs(x.T @ (y - y.mean())).max() / len(x)
        shares = (
            np.geomspace(1, self.share, 100) if self.kind in ("path", "folds") else np.array([self.share])
        )
        return Task(self.kind, x, y - y.mean() * (self.kind == "path"), strongest * shares)


@cache
def leukemia(is_classes: bool) -> tuple[np.ndarray, np.ndarray]:
    if "MONOLAYER_DATA" not in os.environ:
        raise SystemExit("set MONOLAYER_DATA to a folder that holds leukemia.csv.gz")
    problem = from_csv(Path(os.environ["MONOLAYER_DATA"], "leukemia.csv.gz"))
    return problem.x, problem.y if is_classes else 2 * problem.y - 1


def chained(
    rows: int, features: int, correlation: float, seed: int, is_classes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Neighbouring columns are correlated. A few have an effect, three times the noise in all."""
    random = np.random.default_rng(seed)
    columns = random.standard_normal((features, rows))
    for index in range(1, features):
        columns[index] = correlation * columns[index - 1] + np.sqrt(1 - correlation**2) * columns[index]
    effects = min(rows // 20, features // 5)
    signal = random.standard_normal(effects) @ columns[random.choice(features, effects, replace=False)]
    y = signal / signal.std() + random.standard_normal(rows) / 3
    return np.ascontiguousarray(columns.T), (y > 0).astype(float) if is_classes else y


def drawn(seed: int) -> list[Case]:
    """Shapes that nobody chose."""
    random, cases = np.random.default_rng(seed), []
    for kind in ("lasso", "L1 logistic", "path"):
        rows, features = (int(np.exp(random.uniform(*np.log(ends)))) for ends in [(50, 500), (1000, 20_000)])
        data = partial(chained, rows, features, random.uniform(0, 0.9), seed)
        cases.append(Case("drawn", kind, f"seed {seed}", data, float(random.choice([0.1, 0.03, 0.01]))))
    return cases


def cases(seed: int) -> list[Case]:
    wide, tall = partial(chained, 1000, 5000, 0.6, 0), partial(chained, 100_000, 200, 0.6, 0)
    return [
        Case("L1", "lasso", "leukemia", leukemia, 0.1),
        Case("L1", "lasso", "leukemia", leukemia),
        Case("L1", "lasso", "correlated", wide),
        Case("L1", "lasso", "tall", tall),
        Case("L1", "L1 logistic", "leukemia", leukemia, 0.03),
        Case("L1", "path", "leukemia", leukemia),
        Case("L1", "folds", "leukemia", leukemia),
        Case("L2", "ridge", "leukemia", leukemia),
        Case("L2", "L2 logistic", "leukemia", leukemia),
        Case("L2", "L2 logistic", "correlated", wide),
        *drawn(seed),
    ]
