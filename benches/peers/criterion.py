"""Runs `cargo bench`, and keeps its medians beside the other measurements."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import records
from machine import ROOT, Run


@dataclass(frozen=True)
class Estimate:
    group: str
    contender: str
    median_seconds: float
    least_seconds: float
    most_seconds: float


def estimate(folder: Path) -> Estimate:
    names, sample = (json.loads((folder / name).read_text()) for name in ("benchmark.json", "sample.json"))
    times = [time / 1e9 / count for time, count in zip(sample["times"], sample["iters"], strict=True)]
    return Estimate(names["group_id"], names["function_id"], *records.summary(times))


def collect(run: Run, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        command = ["cargo", "bench", "--bench", "backends"]
        subprocess.run(command, cwd=ROOT, env={**os.environ, "CRITERION_HOME": home}, check=True)
        samples = sorted(Path(home).glob("**/new/sample.json"), key=lambda path: path.stat().st_mtime_ns)
        estimates = [estimate(path.parent) for path in samples]
    records.save(folder, "criterion", estimates, run.describe())
