"""One library's process. It answers a line of JSON with a line of JSON, and does its own timing."""

import json
import os
import sys
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import metadata
from typing import Any

from attempts import attempt
from timing import settle


class Worker(ABC):
    def __init__(self, library: str) -> None:
        self.library = library

    @abstractmethod
    def prepared(self, *arguments: Any, **setting: Any) -> Callable[[], Any]:
        """The work to time."""

    @abstractmethod
    def summary(self, answer: Any) -> list[float]:
        """The numbers that an answer is checked by."""

    def version(self) -> str:
        return metadata.version(self.library)

    def attempt(self, most_seconds: float, **setting: Any) -> Any:
        return attempt(self.prepared(**setting), most_seconds, self.summary)

    def time(self, repeats: int, **setting: Any) -> float:
        fit = self.prepared(**setting)
        start = time.perf_counter()
        for _ in range(repeats):
            answer = fit()
        seconds = time.perf_counter() - start
        self.answer = answer
        return seconds

    def objectives(self) -> list[float]:
        return self.summary(self.answer)

    def settle(self) -> None:
        settle()

    def serve(self) -> None:
        # What a library prints must not be taken for an answer.
        answers = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        warnings.simplefilter("ignore")
        for line in sys.stdin:
            name, arguments = json.loads(line)
            print(json.dumps(getattr(self, name)(**arguments)), file=answers, flush=True)
