"""Measurements as data: a CSV file for each section of a run, and its conditions in runs.json."""

from __future__ import annotations

import csv
import json
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from timing import Contender

if TYPE_CHECKING:
    from problems import Problem

UNFINISHED = "cut off unfinished"
"""In a peer's detail, it says that the time, and so the ratio, is a lower bound."""


@dataclass
class Workload:
    group: str
    problem: Problem
    contenders: Iterable[Contender]
    note: str = ""


@dataclass(frozen=True)
class Measurement:
    group: str
    rows: int
    features: int
    outputs: int
    dtype: str
    model: str
    note: str
    contender: str
    role: str
    detail: str
    samples: int
    median_seconds: float
    least_seconds: float
    most_seconds: float

    @staticmethod
    def of(workload: Workload, contender: Contender) -> Measurement:
        problem, times = workload.problem, [sample * contender.scale for sample in contender.samples]
        median, least, most = summary(times)
        rows, features = problem.x.shape
        return Measurement(
            workload.group,
            rows,
            features,
            problem.outputs,
            problem.dtype,
            problem.model,
            workload.note,
            contender.name,
            contender.role,
            contender.detail,
            len(times),
            median,
            least,
            most,
        )

    @property
    def shape(self) -> str:
        return f"{self.rows:,} × {self.features:,} × {self.outputs:,}"


@dataclass
class Race:
    """The measurements of one workload."""

    entries: list[Measurement]

    def best(self, role: str) -> Measurement:
        return min((entry for entry in self.entries if entry.role == role), key=median_of)

    def named(self, name: str) -> Measurement | None:
        return next((entry for entry in self.entries if entry.contender == name), None)

    def seconds(self, name: str) -> float:
        return next(entry.median_seconds for entry in self.entries if entry.contender == name)

    @property
    def ours(self) -> Measurement:
        return self.best("ours")

    @property
    def ratio(self) -> float:
        return self.best("peer").median_seconds / self.ours.median_seconds

    @property
    def ceiling(self) -> Measurement:
        """The one that binds, which is the slower."""
        return max((entry for entry in self.entries if entry.role == "ceiling"), key=median_of)

    @property
    def share(self) -> float:
        return self.ceiling.median_seconds / self.ours.median_seconds

    def __str__(self) -> str:
        first, roles = self.entries[0], {entry.role for entry in self.entries}
        ratio = f"{self.ratio:6.2f}×" if {"ours", "peer"} <= roles else ""
        share = f"{self.share:4.0%} of {self.ceiling.contender:12}" if "ceiling" in roles else ""
        times = ", ".join(f"{entry.contender} {duration(entry.median_seconds)}" for entry in self.entries)
        return f"{first.shape:>23} {first.dtype} {first.model:11} {ratio} {share} {first.note} | {times}"


median_of = attrgetter("median_seconds")


def summary(times: list[float]) -> list[float]:
    """The median, the least and the most."""
    return [float(f"{value:.4g}") for value in (statistics.median(times), min(times), max(times))]


def duration(seconds: float) -> str:
    unit, factor = next(
        (pair for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6)] if seconds * pair[1] >= 0.9995), ("ns", 1e9)
    )
    value = seconds * factor
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {unit}"


def save(folder: Path, name: str, measurements: list[Any], conditions: dict[str, Any]) -> None:
    """Writes a list of dataclasses. A new run replaces the old one of its name."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(measurements[0])], lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(asdict, measurements))
    runs = {**runs_of(folder), name: conditions}
    (folder / "runs.json").write_text(json.dumps(dict(sorted(runs.items())), indent=1) + "\n")


def runs_of(folder: Path) -> dict[str, dict[str, Any]]:
    path = folder / "runs.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}


def rows_of(path: Path, kind: Any) -> Iterator[Any]:
    """The dataclasses that `save` wrote."""
    types = get_type_hints(kind)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            yield kind(**{name: types[name](text) for name, text in row.items()})


def races_of(folder: Path, name: str) -> list[Race]:
    def workload(entry: Measurement) -> tuple[str, ...]:
        return entry.group, entry.shape, entry.dtype, entry.model, entry.note

    return [
        Race(list(entries)) for _, entries in groupby(rows_of(folder / f"{name}.csv", Measurement), workload)
    ]
