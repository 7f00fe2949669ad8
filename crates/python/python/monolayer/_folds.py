"""What the cross-validated estimators share: splitters, and the metadata for them and for scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from ._inputs import check_weights, is_dask
from ._model import Array, Data
from ._rows import Split
from ._sources import materialize


def scoring_inputs(
    check_target: Callable[[Data], Array], X: Data, y: Data, **metadata: Data
) -> tuple[Data, Array, dict[str, Data]]:
    """The arguments, computed together, with all but ``X`` in this process for splitters and scorers."""
    inputs = materialize(check_target, X=X, y=y, **metadata)
    X = inputs.pop("X")
    metadata = {name: value.compute() if is_dask(value) else value for name, value in inputs.items()}
    y = check_target(metadata.pop("y"))
    if "sample_weight" in metadata:
        metadata["sample_weight"] = check_weights(metadata["sample_weight"], len(y))
    return X, y, metadata


def router(estimator: BaseEstimator, cv: Any) -> MetadataRouter:
    """Routes metadata to an estimator and its splitter."""
    to_splitter = MethodMapping().add(caller="fit", callee="split")
    own = MetadataRouter(owner=type(estimator).__name__).add_self_request(estimator)
    return own.add(splitter=cv, method_mapping=to_splitter)


def route(
    estimator: BaseEstimator, method: str, metadata: dict[str, Data]
) -> tuple[dict[str, Data], dict[str, Data]]:
    """The metadata for the splitter, and that for any scorer."""
    given = {name: value for name, value in metadata.items() if value is not None}
    if given and sklearn.get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, method, **given)
        return dict(routed["splitter"].get("split", {})), dict(routed.get("scorer", {}).get("score", {}))
    for_splitter = {"groups": given.pop("groups")} if method == "fit" and "groups" in given else {}
    if extra := sorted(set(given) - {"sample_weight"}):
        raise ValueError(f"Passing {extra} to {method} is only supported if enable_metadata_routing=True.")
    return for_splitter, given


def splits(estimator: BaseEstimator, cv: Any, X: Data, y: Array, metadata: dict[str, Data]) -> list[Split]:
    """The training and test rows of each fold, as numbers."""
    if X.shape[0] != len(y):
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(y)}.")
    numbers, splitter = (
        np.arange(len(y), dtype=np.uint32),
        check_cv(cv, y, classifier=is_classifier(estimator)),
    )
    if found := [(numbers[train], numbers[test]) for train, test in splitter.split(X, y, **metadata)]:
        return found
    raise ValueError("cv gave no folds")


def pick(metadata: dict[str, Data], picked: Array, rows: int) -> dict[str, Data]:
    """Some rows of the metadata that has a value for each row; the rest as it is."""

    def part(value: Data) -> Data:
        if not hasattr(value, "__len__") or isinstance(value, str | dict) or len(value) != rows:
            return value
        return value.iloc[picked] if hasattr(value, "iloc") else np.asarray(value)[picked]

    return {name: part(value) for name, value in metadata.items()}
