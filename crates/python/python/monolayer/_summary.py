"""The table of coefficients, as a pandas frame."""

import warnings
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from . import _native
from ._model import Array, Data, Model, Settings
from ._rows import Rows

#: The one-hot columns of each category, by name or number.
Groups: TypeAlias = Iterable[Sequence[str | int]]

_ESTIMATES = ("standard_error", "p_value", "low", "high")


def summary(
    model: Model, rows: Rows, settings: Settings, given_names: Array | None, *, robust: bool, groups: Groups
) -> Data:
    """With several outputs the frame also has a column that names each row's class, or numbers its target."""
    import pandas as pd

    width = model.weights.shape[1]
    names = [f"x{number + 1}" for number in range(width)] if given_names is None else list(given_names)
    table = _native.coefficients(rows, model, settings, robust, [_span(group, names) for group in groups])
    index = pd.Index(["(bias)" if each is None else names[each] for each in table["feature"]], name="feature")
    columns = {"weight": table["weight"]}
    if len(model.bias) > 1:
        labels = [model.labels[output] for output in table["output"]] if model.labels else None
        columns = {"class": labels, **columns} if labels else {"target": table["output"], **columns}
    if table["without_errors"]:
        warnings.warn(table["without_errors"], stacklevel=3)
    else:
        columns |= {name: table[name] for name in _ESTIMATES}
    if table["ratio"]:
        has_ratio = np.not_equal(table["note"], "separated")
        with np.errstate(over="ignore"):
            columns[table["ratio"]] = np.where(has_ratio, np.exp(table["weight"]), np.nan)
    if not table["without_errors"]:
        columns["reference"] = ["" if each is None else names[each] for each in table["reference"]]
        columns["note"] = table["note"]
    return pd.DataFrame(columns, index)


def _span(group: Sequence[str | int], names: list[str]) -> tuple[int, int]:
    if unknown := [
        each for each in group if each not in (names if isinstance(each, str) else range(len(names)))
    ]:
        raise ValueError(f"groups names {unknown[:10]}, which are not columns of X.")
    columns = sorted(names.index(each) if isinstance(each, str) else int(each) for each in group)
    if not columns or columns != list(range(columns[0], columns[-1] + 1)):
        raise ValueError(f"The columns of a group must stand side by side in X; {list(group)} do not.")
    return columns[0], columns[-1] + 1
