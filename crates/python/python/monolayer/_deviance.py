"""The share of the deviance that a model explains, D², from runs of rows that are scored apart."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from sklearn.metrics import mean_tweedie_deviance
from sklearn.utils.validation import column_or_1d

from ._inputs import check_weights
from ._model import Array, Data


class Deviances(NamedTuple):
    """Some rows' weight and mean target, and their mean deviance from the model and from that mean."""

    weight: float
    mean: float
    of_model: float
    of_mean: float

    @classmethod
    def of(cls, power: float, y: Data, predictions: Array, sample_weight: Data) -> Self:
        y, weights = column_or_1d(y, dtype=np.float64), check_weights(sample_weight, len(predictions))
        total = len(y) if weights is None else weights.sum()
        if total == 0:
            return cls(0, 0, 0, 0)
        of_model = mean_tweedie_deviance(y, predictions, sample_weight=weights, power=power)
        return cls(total, np.average(y, weights=weights), of_model, _from_mean(power, y, weights))


def _from_mean(power: float, y: Array, weights: Array | None) -> float:
    mean = np.average(y, weights=weights)
    if power > 0 and mean == 0:
        return 0.0
    return float(mean_tweedie_deviance(y, np.full(len(y), mean), sample_weight=weights, power=power))


def explained(power: float, runs: Sequence[Deviances]) -> float:
    """Like a variance, the deviance from the mean is that within the runs plus that between them."""
    weighted = [run for run in runs if run.weight > 0]
    if not weighted:
        raise ValueError("the row weights are all zero")
    weights, means, of_model, within = np.transpose(weighted)
    left = np.average(of_model, weights=weights)
    whole = np.average(within, weights=weights) + _from_mean(power, means, weights)
    return float(1 - left / whole) if whole > 0 else float(left == 0)
