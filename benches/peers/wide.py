"""Times Monolayer against other libraries on wide data and L1. docs/benchmarks.md describes the method."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import machine
import records
from attempts import FAR, loosest
from machine import ROOT, Run
from problems import Problem
from tables import COMMAND_LINE
from timing import EFFORTS, Contender, FellShortError, race
from wide_problems import Case, cases
from wide_solvers import LIBRARIES, Task, candidates

SETTINGS = Path(__file__).with_name("wide-solvers.json")
TOLERANCE = 1e-6
#: A held-out loss moves with the first power of an error in the weights, and the objective with the second.
HELD_OUT_TOLERANCE = 1e-2
PYTHONS = {"monolayer": "MONOLAYER_PYTHON", "adelie": "ADELIE_PYTHON"}


class Library:
    """A process of wide_worker.py."""

    def __init__(self, name: str) -> None:
        python = os.environ[PYTHONS[name]] if name in PYTHONS else sys.executable
        command = [python, str(Path(__file__).with_name("wide_worker.py")), name]
        self.name = name
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, question: str, **arguments: Any) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps([question, arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.name} failed"))


started = cache(Library)


class Bench:
    """One task, in files from which each library's process and the command line read it."""

    def __init__(self, task: Task, folder: str) -> None:
        self.task, self.folder, self.loaded = task, folder, set[str]()
        np.save(Path(folder, "x.npy"), task.x)
        np.save(Path(folder, "y.npy"), task.y)

    def library(self, name: str) -> Library:
        if name not in self.loaded:
            started(name).ask(
                "load", folder=self.folder, kind=self.task.kind, penalties=list(self.task.penalties)
            )
            self.loaded.add(name)
        return started(name)

    def distance(self, reached: list[float], least: list[float]) -> float:
        distances = np.abs(np.divide(reached, least) - 1)
        if self.task.kind == "folds":
            distances[1] *= TOLERANCE / HELD_OUT_TOLERANCE
        return float(distances.max())

    def attempt(self, name: str, solver: str, tol: float, most_seconds: float, layout: str = "F") -> Any:
        setting = {"solver": solver, "tol": tol, "layout": layout, "threads": 1}
        return self.library(name).ask("attempt", most_seconds=most_seconds, **setting)

    def search(self, path_peers: list[dict[str, Any]]) -> dict[str, Any]:
        """Folds take the settings that solve the path, since their own answer would pass looser ones."""
        libraries = candidates(replace(self.task, kind="path") if self.task.kind == "folds" else self.task)
        first, [its_solver, *_] = next(iter(libraries.items()))
        least = self.attempt(first, its_solver, 1e-11, 300)[1]

        def run(name: str, solver: str, tol: float, most_seconds: float) -> tuple[float, float] | None:
            result = self.attempt(name, solver, tol, most_seconds)
            return result and (result[0], self.distance(result[1], least))

        peers = path_peers if self.task.kind == "folds" else loosest(libraries, run, 1e-5, TOLERANCE)
        quickest, kept = min(peer["seconds"] for peer in peers), []
        for peer in (peer for peer in peers if peer["seconds"] <= FAR * quickest):
            tries = {
                order: self.attempt(peer["library"], peer["solver"], peer["tol"], 30, order) for order in "CF"
            }
            seconds, layout = min((result[0], order) for order, result in tries.items() if result)
            kept.append({**peer, "layout": layout, "seconds": float(f"{seconds:.2g}")})
        return {"least": least, "tried": list(libraries), "peers": kept}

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

    def command_line(self, least: list[float]) -> Contender:
        command = [os.environ["MONOLAYER_BINARY"], "train", "x.npy", "--labels", "y.npy", "--json"]
        command += ["--model", "linear" if self.task.kind == "ridge" else "logistic"]
        command += ["--l2", str(self.task.penalties[0])]
        reports: list[Any] = []

        def timer(repeats: int) -> float:
            reports[:] = (
                json.loads(subprocess.check_output(command, cwd=self.folder)) for _ in range(repeats)
            )
            return float(sum(report["seconds"] for report in reports))

        def check() -> None:
            if not (distance := self.distance([reports[-1]["objective"]], least)) <= TOLERANCE:
                raise AssertionError(f"the command line ends {distance:.1e} from the optimum")

        return Contender(COMMAND_LINE, "other", timer, check=check)

    def contenders(self, run: Run, known: dict[str, Any], who: list[str]) -> Iterator[Contender]:
        least = known["least"]
        if "python" in who:
            yield self.contender("monolayer", least, solver="", tol=0, layout="C", threads=run.threads)
        if "command" in who and self.task.kind in ("ridge", "L2 logistic"):
            yield self.command_line(least)
        for peer in known["peers"] * ("peers" in who):
            name, solver, layout = peer["library"], peer["solver"], peer["layout"]
            for threads in sorted({1, run.threads}):
                # Other rounding can stop a solver sooner than it stopped in the search.
                for tol in (peer["tol"] / factor for factor in (1, 3, 10, 100)):
                    words = [solver, *[f"tol {tol:.0e}"] * (solver not in ("lars", "cholesky", "svd"))]
                    detail = ", ".join(words + ["one thread"] * (threads == 1))
                    setting = {"solver": solver, "tol": tol, "layout": layout, "threads": threads}
                    yield (contender := self.contender(name, least, detail, **setting))
                    if not contender.fell_short:
                        break
                else:
                    raise AssertionError(f"{name}'s {solver} no longer reaches the optimum; search again")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/peers/run-wide", description=__doc__)
    add, everyone = parser.add_argument, ["python", "command", "peers"]
    add("--record", metavar="NAME", help="write to results/NAME and renew the docs, not to target/peers")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="only the work whose name holds one of these")
    add("--who", nargs="+", choices=everyone, default=everyone, help="time only these")
    add("--seed", type=int, default=1, help="of the drawn shapes; a new one is searched first")
    add("--search", action="store_true", help="find each peer's settings again, and time nothing")
    options = parser.parse_args()
    options.is_whole = options.only == [""] and set(options.who) == set(everyone) and not options.search
    if options.record and not options.is_whole:
        parser.error("--record replaces the whole section, so it takes no --only, --who or --search")
    return options


def settings_of(case: Case, bench: Bench, renew: bool) -> dict[str, Any]:
    known = json.loads(SETTINGS.read_text())
    if renew or case.name not in known:
        print(case.name, flush=True)
        path_peers = known[replace(case, kind="path").name]["peers"] if case.kind == "folds" else []
        known[case.name] = bench.search(path_peers)
        SETTINGS.write_text(json.dumps(known, indent=1) + "\n")
    return dict(known[case.name])


def main() -> None:
    options = parse()
    run = Run(machine.best_isa(), len(machine.cores()), "full")
    run.impose()
    chosen = [case for case in cases(options.seed) if any(text in case.name for text in options.only)]
    if not chosen:
        sys.exit(f"the work is named: {'; '.join(case.name for case in cases(options.seed))}")
    measurements = []
    for case in chosen:
        with tempfile.TemporaryDirectory() as files:
            bench = Bench(task := case.task(), files)
            known = settings_of(case, bench, options.search)
            if options.search:
                continue
            problem = Problem("logistic" if "logistic" in case.kind else "linear", task.x, task.y, 1)
            workload = records.Workload(
                case.group, problem, bench.contenders(run, known, options.who), case.name
            )
            entries = [
                records.Measurement.of(workload, each) for each in race(workload.contenders, EFFORTS["full"])
            ]
        if entries:
            print(records.Race(entries), flush=True)
        measurements += entries
    if options.is_whole:
        import report

        folder = ROOT / "results" / options.record if options.record else ROOT / "target/peers/wide"
        conditions = run.describe()
        conditions["packages"] |= {name: started(name).ask("version") for name in [*LIBRARIES, "monolayer"]}
        records.save(folder, f"wide-{run.isa}-{run.threads}", measurements, conditions)
        report.publish() if options.record else report.write(folder)


if __name__ == "__main__":
    main()
