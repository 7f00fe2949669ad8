"""The command line's encoding of tables, as a transformer."""

import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Literal, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _frames, _native
from ._inputs import check_weights
from ._model import Array, Data
from ._parameters import threads

Columns: TypeAlias = str | int | Sequence[str | int] | None


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a pandas or Polars frame into the features that the command line makes of a file.

    Numbers stay, and their gaps are filled with the mean. Categories become 0/1 features, and text becomes
    tf-idf features of words and word pairs. Identifiers and dates are left out, with a warning.
    `transform` finds the columns by name, and gives a category that `fit` never saw no feature.

    Parameters
    ----------
    categorical : str or list, default=None
        Columns that hold categories whatever they look like. So does any of a categorical type.
        Here and below, a column is given by its name, or by its position from 0.
    text : str or list, default=None
        Columns of text.
    drop, keep : str or list, default=None
        Columns to leave out; columns to use though they look like identifiers, dates or codes.
    missing : list, default=None
        Further texts or numbers that stand for a missing value.
    decimal : "point" or "comma", default=None
        The decimal mark of numbers that are stored as text, where they do not show it.
    sparse_output : bool or "auto", default="auto"
        Whether the features come as CSR. "auto" decides in `fit`: they do if at most an eighth are filled.
    n_threads : int, default=None
        The most threads to use. It never changes the result.

    Attributes
    ----------
    notes_ : list of str
        What `fit` inferred. Like those of `transform`, they also go to the logger "monolayer", at INFO.
    sparse_output_ : bool
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if ``X`` had column names.
    """

    def __init__(
        self,
        *,
        categorical: Columns = None,
        text: Columns = None,
        drop: Columns = None,
        keep: Columns = None,
        missing: str | float | Sequence[str | float] | None = None,
        decimal: Literal["point", "comma"] | None = None,
        sparse_output: bool | Literal["auto"] = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.categorical, self.text, self.drop, self.keep = categorical, text, drop, keep
        self.missing, self.decimal = missing, decimal
        self.sparse_output, self.n_threads = sparse_output, n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learns how to read each column. ``y`` is not used, and ``sample_weight`` weighs the means."""
        self._learn(X, _named_columns(X), sample_weight)
        return self

    def transform(self, X: Data) -> Data:
        """A row of features for each row, as float64."""
        check_is_fitted(self)
        return self._encode(_named_columns(X))

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Data:
        """`fit`, then `transform`."""
        named = _named_columns(X)
        self._learn(X, named, sample_weight)
        return self._encode(named)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """A name for each feature: the column's, ``column=value`` or ``column: term``."""
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        if input_features is not None and known is not None and list(input_features) != list(known):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(_frames.parsed(self._encoding).feature_names(), dtype=object)

    def _learn(self, X: Data, named: list[tuple[str, _frames.Column]], sample_weight: Data) -> None:
        if self.sparse_output not in ("auto", True, False):
            raise ValueError(f'sparse_output must be True, False or "auto", not {self.sparse_output!r}.')
        names = [name for name, _ in named]
        choices: dict[str, Data] = {
            parameter: [_name(column, names) for column in _listed(getattr(self, parameter))]
            for parameter in ("categorical", "text", "drop", "keep")
        }
        typed = (name for name, is_typed in zip(names, _frames.are_categories(X), strict=True) if is_typed)
        choices["categorical"] += [name for name in typed if name not in choices["text"]]
        choices |= {"missing": list(map(str, _listed(self.missing))), "decimal": self.decimal}
        weights = check_weights(sample_weight, X.shape[0])
        self._encoding, is_sparse, self.notes_ = _native.learn_encoding(
            named, choices, weights, threads(self.n_threads)
        )
        self.sparse_output_ = is_sparse if self.sparse_output == "auto" else bool(self.sparse_output)
        self.n_features_in_ = len(names)
        if _frames.column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        _frames.log(self.notes_)
        if left_out := _frames.parsed(self._encoding).left_out():
            listed = ", ".join(f"{name!r} as {reason}" for name, reason in left_out)
            warnings.warn(f"TableEncoder left out {listed}. Give each to drop, keep or text.", stacklevel=3)

    def _encode(self, named: list[tuple[str, _frames.Column]]) -> Data:
        return _frames.encode(self._encoding, named, self.sparse_output_, threads(self.n_threads)).features


def _named_columns(X: Data) -> list[tuple[str, _frames.Column]]:
    if not _frames.is_frame(X):
        raise TypeError(f"TableEncoder takes a DataFrame of pandas or Polars, not {type(X).__name__}.")
    names = _frames.column_names(X) or [f"x{label}" for label in X.columns]
    return list(zip(names, _frames.columns(X), strict=True))


def _listed(given: Data) -> list[Data]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _name(column: object, names: list[str]) -> str:
    if isinstance(column, str):
        return column
    if (
        isinstance(column, bool)
        or not isinstance(column, Integral)
        or not -len(names) <= int(column) < len(names)
    ):
        raise ValueError(
            f"{column!r} is neither the name nor the position of a column of X, which has {len(names)}."
        )
    return names[int(column)]
