"""What the comparisons on wide data and on sparse rows share. Each library works in a process of its own."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import machine
import records
from attempts import FAR, Try
from machine import ROOT, Run
from timing import EFFORTS, Contender, FellShortError, race

TOLERANCE = 1e-6
EVERYONE = ["python", "command", "peers"]
PYTHONS = {"monolayer": "MONOLAYER_PYTHON", "adelie": "SECOND_PYTHON", "liblinear-official": "SECOND_PYTHON"}
WITHOUT_TOL = ("lars", "cholesky", "svd", "by rows", "by rows and columns", "newton-cg, stopped on arrival")


class Library:
    """A process of a section's worker."""

    def __init__(self, section: str, name: str) -> None:
        python = os.environ[PYTHONS[name]] if name in PYTHONS else sys.executable
        command = [python, str(Path(__file__).with_name(f"{section}_worker.py")), name]
        self.name = name
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, question: str, **arguments: Any) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps([question, arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.name} failed"))


started = cache(Library)


class Bench(ABC):
    """One task, in files from which each library's process reads it."""

    section: str

    def __init__(self, folder: str, **description: Any) -> None:
        self.folder, self.description, self.loaded = folder, description, set[str]()

    @abstractmethod
    def search(self) -> dict[str, Any]:
        """The `least` objectives, the libraries `tried`, and the settings of the `peers` worth timing."""

    @abstractmethod
    def workload(self, run: Run, known: dict[str, Any], who: list[str]) -> records.Workload:
        """The contenders, given what the search found."""

    @classmethod
    def settings_file(cls) -> Path:
        return Path(__file__).with_name(f"{cls.section}-solvers.json")

    def settings(self, name: str, renew: bool) -> dict[str, Any]:
        path = self.settings_file()
        if renew or name not in json.loads(path.read_text()):
            print(name, flush=True)
            found = self.search()
            path.write_text(json.dumps({**json.loads(path.read_text()), name: found}, indent=1) + "\n")
        return dict(json.loads(path.read_text())[name])

    def library(self, name: str) -> Library:
        if name not in self.loaded:
            started(self.section, name).ask("load", folder=self.folder, **self.description)
            self.loaded.add(name)
        return started(self.section, name)

    def distance(self, reached: list[float], least: list[float]) -> float:
        return float(np.abs(np.divide(reached, least) - 1).max())

    def attempt(self, name: str, solver: str, tol: float, most_seconds: float, **setting: Any) -> Any:
        return self.library(name).ask(
            "attempt", most_seconds=most_seconds, solver=solver, tol=tol, threads=1, **setting
        )

    def trial(self, least: list[float]) -> Try:
        def run(name: str, solver: str, tol: float, most_seconds: float) -> tuple[float, float] | None:
            result = self.attempt(name, solver, tol, most_seconds)
            return result and (result[0], self.distance(result[1], least))

        return run

    def contender(self, name: str, least: list[float], detail: str = "", **setting: Any) -> Contender:
        library, is_ours = self.library(name), name == "monolayer"

        def timer(repeats: int) -> float:
            seconds: float = library.ask("time", repeats=repeats, **setting)
            return seconds

        def check() -> None:
            if not (distance := self.distance(library.ask("objectives"), least)) <= TOLERANCE:
                raise (AssertionError if is_ours else FellShortError)(
                    f"{name} ends {distance:.1e} from the optimum"
                )

        title, settle = "Monolayer" if is_ours else name, partial(library.ask, "settle")
        return Contender(title, "ours" if is_ours else "peer", timer, detail, check, settle=settle)

    def peer(self, peer: dict[str, Any], least: list[float], threads: int) -> Iterator[Contender]:
        name, solver = peer["library"], peer["solver"]
        setting = {key: peer[key] for key in ("solver", "layout") if key in peer}
        # Other rounding can stop a solver sooner than it stopped in the search.
        for tol in (peer["tol"] / factor for factor in (1, 3, 10, 100)):
            words = [
                solver,
                *[f"tol {tol:.0e}"] * (solver not in WITHOUT_TOL),
                *["one thread"] * (threads == 1),
            ]
            yield (
                contender := self.contender(
                    name, least, ", ".join(words), tol=tol, threads=threads, **setting
                )
            )
            if not contender.fell_short:
                return
        raise AssertionError(f"{name}'s {solver} no longer reaches the optimum; search again")


def worth_timing(peers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    quickest = min(peer["seconds"] for peer in peers)
    return [peer for peer in peers if peer["seconds"] <= FAR * quickest]


def parser_of(section: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"benches/peers/run-{section}", description=description)
    add = parser.add_argument
    add("--record", metavar="NAME", help="write to results/NAME and renew the docs, not to target/peers")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="only the work whose name holds one of these")
    add("--who", nargs="+", choices=EVERYONE, default=EVERYONE, help="time only these")
    add("--search", action="store_true", help="find each peer's settings again, and time nothing")
    return parser


def compare(options: argparse.Namespace, benches: dict[str, Callable[[str], Bench]], mode: str) -> None:
    """`benches` has the name of each piece of work, and how to set it up in a folder."""
    is_whole = options.only == [""] and set(options.who) == set(EVERYONE) and not options.search
    if options.record and not is_whole:
        sys.exit("--record replaces the whole section, so it takes no --only, --who or --search")
    run = Run(machine.best_isa(), len(machine.cores()), mode)
    run.impose()
    chosen = [name for name in benches if any(text in name for text in options.only)]
    if not chosen:
        sys.exit(f"the work is named: {'; '.join(benches)}")
    measurements, versions = [], dict[str, str]()
    for name in chosen:
        with tempfile.TemporaryDirectory() as files:
            bench = benches[name](files)
            known = bench.settings(name, options.search)
            if options.search:
                continue
            workload = bench.workload(run, known, options.who)
            entries = [
                records.Measurement.of(workload, each) for each in race(workload.contenders, EFFORTS[mode])
            ]
        if entries:
            print(records.Race(entries), flush=True)
        measurements += entries
        if is_whole:
            versions |= {library: bench.library(library).ask("version") for library in sorted(bench.loaded)}
    if is_whole:
        import report

        folder = (
            ROOT / "results" / options.record if options.record else ROOT / "target/peers" / bench.section
        )
        conditions = run.describe()
        conditions["packages"] |= versions
        records.save(folder, f"{bench.section}-{run.isa}-{run.threads}", measurements, conditions)
        report.publish() if options.record else report.write(folder)
