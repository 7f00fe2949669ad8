"""Data frames as the columns that the Rust encoder reads, and its features as matrices.

Neither pandas nor Polars is imported: whoever passes a frame has done that.
"""

import logging
import sys
from collections.abc import Sequence
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sklearn
from scipy.sparse import csr_array, csr_matrix

from . import _native
from ._inputs import in_place
from ._model import Array, Data

#: Numbers with NaN for a gap; codes with -1 for a gap, and their texts; or None for lists and records.
Column: TypeAlias = Array | tuple[Array, list[str]] | None
#: From here on, whole numbers keep their digits, since neighbours may be the same float.
_LONG = 10**15

logger = logging.getLogger("monolayer")
#: A vocabulary takes far longer to parse than a few rows take to encode.
parsed = lru_cache(maxsize=4)(_native.Encoding)


class Encoded(NamedTuple):
    """Rows as a model takes them."""

    features: Data
    #: What the columns of exposure and offset add to the scores, if the encoding has any.
    offsets: Array | None


def _is_frame_of(library: str, X: Data) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "DataFrame", ()))


def is_frame(X: Data) -> bool:
    """Whether this is a frame of pandas or Polars."""
    return _is_frame_of("pandas", X) or _is_frame_of("polars", X)


def column_names(X: Data) -> list[str] | None:
    """The names, unless the columns are only numbered."""
    return None if all(isinstance(name, Integral) for name in X.columns) else list(map(str, X.columns))


def columns(X: Data) -> list[Column]:
    """The values of each column. Those that are stored as float64 are not copied."""
    if _is_frame_of("polars", X):
        return list(map(_of_polars, X.get_columns()))
    return [_of_pandas(series) for _, series in X.items()]


def are_categories(X: Data) -> list[bool]:
    """For each column, whether its type says that it holds categories."""
    return [type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum") for dtype in X.dtypes]


def _are_short(series: Data) -> bool:
    least, greatest = series.min(), series.max()
    return not isinstance(least, Integral) or -_LONG < int(least) <= int(greatest) < _LONG


def _of_pandas(series: Data) -> Column:
    kind = series.dtype.kind
    if kind == "f" or (kind in "iu" and _are_short(series)):
        return in_place(series.to_numpy(np.float64, na_value=np.nan))
    if series.dtype.name == "category":
        return _of_codes(series.array.codes, series.array.categories.tolist())
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):
        return None
    return _of_codes(codes, values.tolist())


def _of_polars(series: Data) -> Column:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_nested():
        return None
    if dtype == polars.Null or dtype.is_float() or (dtype.is_integer() and _are_short(series)):
        return in_place(series.cast(polars.Float64).to_numpy())
    if dtype == polars.Enum:
        return _of_codes(
            series.to_physical().cast(polars.Int32).fill_null(-1).to_numpy(), dtype.categories.to_list()
        )
    values = series.drop_nulls().unique()
    numbers = polars.int_range(len(values), dtype=polars.Int32, eager=True)
    codes = series.to_physical().replace_strict(values.to_physical(), numbers, default=-1)
    return _of_codes(codes.fill_null(-1).to_numpy(), values.to_list())


def _of_codes(codes: Array, values: list[Any]) -> Column:
    kinds = set(map(type, values))
    if kinds <= {str}:
        return in_place(codes, np.int32), values
    are_numbers = bool not in kinds and all(issubclass(kind, Real | Decimal) for kind in kinds)
    if are_numbers and not kinds <= {int} and not any(_is_long(value) for value in values):
        return np.array([*map(float, values), np.nan])[codes]
    return in_place(codes, np.int32), list(map(_spelled, values))


def _is_long(value: Real | Decimal) -> bool:
    return isinstance(value, Integral | Decimal) and abs(float(value)) >= _LONG


def _spelled(value: object) -> str:
    """A value as the reader of Parquet spells it."""
    if isinstance(value, datetime):
        value = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(value.date() if value.time() == time.min else value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def log(notes: Sequence[str]) -> None:
    """Tells what the command line would note."""
    for note in notes:
        logger.info("%s", note)


def encode(encoding: str, named: list[tuple[str, Column]], sparse: bool, threads: int | None) -> Encoded:
    """The features come as an array, or as the kind of CSR container that scikit-learn is set to return."""
    parts = parsed(encoding).encode(named, sparse, threads)
    log(parts["notes"])
    values, width = parts["values"], parsed(encoding).width
    if not sparse:
        return Encoded(values.reshape(-1, width), parts["offsets"])
    indices, starts = parts["columns"], parts["starts"]
    is_small = max(width, len(values)) < 2**31
    indices = indices.view(np.int32) if is_small else indices.astype(np.int64)
    container = csr_array if sklearn.get_config().get("sparse_interface") == "sparray" else csr_matrix
    matrix = container((values, indices, starts.astype(indices.dtype)), (len(starts) - 1, width))
    return Encoded(matrix, parts["offsets"])


def _plain_numbers(column: Column) -> Array | None:
    """A column as numbers, if it holds only those or booleans."""
    if not isinstance(column, tuple):
        return column
    codes, texts = column
    digits = [{"False": "0", "True": "1"}.get(text, text) for text in texts]
    if not all(text.removeprefix("-").isdecimal() for text in digits):
        return None
    numbers: Array = np.array([*map(float, digits), np.nan])[codes]
    return numbers


def encode_if_raw(encoding: str, X: Data, threads: int | None) -> Encoded | None:
    """The features of a frame like the model's training file, or None if the frame holds them already."""
    names, values, width = column_names(X), columns(X), parsed(encoding).width
    if len(values) == width and names in (None, features := parsed(encoding).feature_names()):
        numbers: list[Column] = list(map(_plain_numbers, values))
        if all(column is not None for column in numbers):
            if not parsed(encoding).takes_its_features():
                return None
            names, values = features, numbers
    named = list(zip(names or [""] * len(values), values, strict=True))
    return encode(encoding, named, sparse=width > 8 * len(values), threads=threads)
