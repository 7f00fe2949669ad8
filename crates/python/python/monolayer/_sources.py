"""From the arguments of ``fit`` to its rows, in this process or on a cluster.

Dask is optional and slow to import, so its modules are imported only once its data is seen.
"""

from collections.abc import Callable

from sklearn.base import BaseEstimator

from . import _inputs
from ._inputs import check_labels, check_values, check_weights, class_codes, converters, find_classes, is_dask
from ._model import Array, Data
from ._parameters import threads
from ._rows import Rows, Source, settle_classes


def check_features(estimator: BaseEstimator, X: Data, *, reset: bool) -> Data:
    """``X`` as a contiguous matrix or one of Dask's. Its width and names are recorded, or compared."""
    if is_dask(X):
        from . import _dask

        return _dask.check_features(estimator, X, reset=reset)
    return _inputs.check_features(estimator, X, reset=reset)


def training_features(
    estimator: BaseEstimator, X: Data, y: Data, n_threads: int | None, *, reset: bool = True
) -> Data:
    """`check_features`, laid out as a fit takes it."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    X = check_features(estimator, X, reset=reset)
    return X if is_dask(X) else _inputs.row_major(X, threads(n_threads))


def materialize(check_target: Callable[[Data], Array], **inputs: Data) -> dict[str, Data]:
    """The inputs, with those that are Dask's computed once and together."""
    if not any(map(is_dask, inputs.values())):
        return inputs
    from . import _partitions

    return _partitions.materialize(inputs, converters(check_target))


def rows_of_values(X: Data, y: Data, sample_weight: Data, offset: Data = None) -> Source:
    """Checked features with a regression target."""
    inputs = materialize(check_values, X=X, y=y, sample_weight=sample_weight, offset=offset)
    X, y, sample_weight, offset = inputs.values()
    if is_dask(X):
        from . import _cluster

        return _cluster.Pieces(X, y, sample_weight, classify=False, offset=offset)
    values = check_values(y)
    target = values[:, None] if values.ndim == 1 else values
    rows = X.shape[0]
    return Rows(X, target, None, check_weights(sample_weight, rows), check_weights(offset, rows, "offset"))


def rows_of_classes(
    X: Data,
    y: Data,
    sample_weight: Data,
    classes: Array | None = None,
    transform: Callable[[Data], Data] | None = None,
) -> Source:
    """Checked features, after any ``transform``, with labels from among any given ``classes``."""
    X, y, sample_weight = materialize(check_labels, X=X, y=y, sample_weight=sample_weight).values()
    X = transform(X) if transform else X
    if is_dask(X):
        from . import _cluster

        return _cluster.Pieces(X, y, sample_weight, classify=True, classes=classes)
    labels = check_labels(y)
    classes = settle_classes(find_classes(labels), classes)
    if len(labels) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(labels)}.")
    return Rows(X, class_codes(labels, classes), classes, check_weights(sample_weight, X.shape[0]))
