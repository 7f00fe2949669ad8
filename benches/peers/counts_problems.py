"""The work of the comparison on counts and amounts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import mean_tweedie_deviance
from sklearn.preprocessing import OneHotEncoder

from problems import residuals_of
from sparse_problems import public

RATING_FACTORS = ["Area", "VehPower", "VehAge", "DrivAge", "VehBrand", "VehGas", "Region"]
POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


@dataclass(frozen=True)
class Table:
    model: str
    frame: Any
    """Columns of categories, and then standardised numbers."""
    y: np.ndarray
    weights: np.ndarray | None = None

    @staticmethod
    def of(model: str, categories: Any, numbers: Any, y: Any, weights: Any = None) -> "Table":
        frame = categories.astype(str).astype("category").join((numbers - numbers.mean()) / numbers.std())
        return Table(model, frame, y.to_numpy(float), None if weights is None else weights.to_numpy(float))

    def matrix(self) -> Any:
        """The categories as one-hot columns, and then the numbers."""
        one_hot = OneHotEncoder().fit_transform(self.frame.select_dtypes("category"))
        return sparse.hstack([one_hot, self.frame.select_dtypes("number").to_numpy()], "csr")

    def mean_loss(self, scores: np.ndarray) -> float:
        if self.model == "logistic":
            return float(residuals_of(self.model, scores, self.y)[0].mean())
        options = {"sample_weight": self.weights, "power": POWERS[self.model]}
        return float(mean_tweedie_deviance(self.y, np.exp(scores), **options) / 2)


def insurance(model: str) -> Table:
    """scikit-learn has no offset, so exposures and numbers of claims are row weights, for everyone."""
    policies = pd.read_parquet(public("fremtpl2_freq.parquet"))
    claims = pd.read_parquet(public("fremtpl2_sev.parquet")).groupby("IDpol").ClaimAmount
    paid, count = (policies.IDpol.astype(int).map(each).fillna(0) for each in (claims.sum(), claims.count()))
    y, weights = {
        "poisson": (policies.ClaimNb / policies.Exposure, policies.Exposure),
        "tweedie": (paid / policies.Exposure, policies.Exposure),
        "gamma": (paid / count, count),
        "logistic": (policies.ClaimNb > 0, None),
    }[model]
    numbers = np.log(policies[["BonusMalus", "Density"]].astype(float))
    parts = (policies[RATING_FACTORS], numbers, y, weights)
    return Table.of(model, *(None if part is None else part[y.notna()] for part in parts))


def bicycles(model: str) -> Table:
    hours = pd.read_csv(public("bike_hour.csv"))
    categories = hours[["season", "yr", "mnth", "hr", "holiday", "weekday", "weathersit"]]
    return Table.of(model, categories, hours[["temp", "atemp", "hum", "windspeed"]], hours.cnt)


SOURCES: dict[str, Callable[[str], Table]] = {"freMTPL2": insurance, "bicycles": bicycles}


@dataclass(frozen=True)
class Case:
    model: str
    source: str
    l1_ratio: float
    alpha: float
    start: str
    """What each library is handed: the "frame" or the "matrix"."""

    @property
    def name(self) -> str:
        return f"{'L1' if self.l1_ratio else 'L2'} {self.model}, {self.source}, from the {self.start}"


STARTS = ("frame", "matrix")
CASES = [
    *(Case("poisson", "freMTPL2", l1_ratio, 1e-4, start) for l1_ratio in (0, 1) for start in STARTS),
    *(Case("gamma", "freMTPL2", l1_ratio, 1e-2, start) for l1_ratio in (0, 1) for start in STARTS),
    *(Case("poisson", "bicycles", l1_ratio, 0.1, start) for l1_ratio in (0, 1) for start in STARTS),
    Case("tweedie", "freMTPL2", 0, 1e-2, "matrix"),
    Case("logistic", "freMTPL2", 0, 1e-4, "matrix"),
]
