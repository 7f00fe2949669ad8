"""Measurements as data: a CSV file for each section of a run, and its conditions in runs.json."""

from __future__ import annotations

import csv
import json
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from timing import Contender

if TYPE_CHECKING:
    from problems import Problem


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
        median, least, most = (float(f"{pick(times):.4g}") for pick in (statistics.median, min, max))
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
        return min((entry for entry in self.entries if entry.role == role), key=lambda e: e.median_seconds)

    def named(self, name: str) -> Measurement | None:
        return next((entry for entry in self.entries if entry.contender == name), None)

    @property
    def ours(self) -> Measurement:
        return self.best("ours")

    @property
    def ratio(self) -> float:
        return self.best("peer").median_seconds / self.ours.median_seconds

    @property
    def ceiling(self) -> Measurement | None:
        """The one that binds, which is the slower."""
        ceilings = [entry for entry in self.entries if entry.role == "ceiling"]
        return max(ceilings, key=lambda entry: entry.median_seconds, default=None)

    def __str__(self) -> str:
        ours, ceiling = self.ours, self.ceiling
        share = (
            f" {ceiling.median_seconds / ours.median_seconds:4.0%} of {ceiling.contender:12}"
            if ceiling
            else ""
        )
        times = ", ".join(f"{entry.contender} {duration(entry.median_seconds)}" for entry in self.entries)
        return (
            f"{ours.shape:>23} {ours.dtype} {ours.model:11} {self.ratio:6.2f}×{share} {ours.note} | {times}"
        )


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
    types = {field.name: {"int": int, "float": float}.get(str(field.type), str) for field in fields(kind)}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            yield kind(**{name: types[name](text) for name, text in row.items()})


def races_of(folder: Path, name: str) -> list[Race]:
    def workload(entry: Measurement) -> tuple[str, ...]:
        return entry.group, entry.shape, entry.dtype, entry.model, entry.note

    return [
        Race(list(entries)) for _, entries in groupby(rows_of(folder / f"{name}.csv", Measurement), workload)
    ]
