from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Self, final

from ._model import Array, Model, Settings
from ._rows import Rows

__all__ = [
    "BLOCK",
    "VERSION",
    "Answer",
    "ask",
    "classify",
    "digest",
    "fit",
    "fit_remote",
    "load",
    "predict",
    "save",
    "transposed",
]

BLOCK: int
VERSION: str

@final
class Answer:
    def __new__(cls, bytes: bytes) -> Self: ...
    def __getnewargs__(self) -> tuple[bytes]: ...
    def join(self, right: Answer) -> Answer: ...

def fit(
    rows: Rows, settings: Settings, strengths: Sequence[float] | None, poll: Callable[[], None] | None
) -> list[dict[str, Any]]: ...
def fit_remote(
    ask: Callable[[bytes], Answer], settings: Settings, strengths: Sequence[float] | None
) -> list[dict[str, Any]]: ...
def ask(question: bytes, rows: Rows, first_row: int, backend: str, threads: int | None) -> Answer: ...
def predict(model: Model, matrix: Array, scores: bool, single: bool, threads: int | None) -> Array: ...
def classify(model: Model, matrix: Array, threads: int | None) -> Array: ...
def transposed(matrix: Array, threads: int | None) -> Array: ...
def digest(model: Model) -> str: ...
def save(model: Model, names: list[str] | None, encoding: str | None, path: str | PathLike[str]) -> None: ...
def load(path: str | PathLike[str]) -> tuple[dict[str, Any], list[str], str | None]: ...
