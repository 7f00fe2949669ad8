"""Times Monolayer against other libraries on wide data and L1. docs/benchmarks.md describes the method."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from attempts import loosest
from machine import Run
from problems import Problem
from processes import TOLERANCE, Bench, compare, parser_of, worth_timing
from records import Workload
from tables import COMMAND_LINE
from timing import Contender
from wide_problems import Case, cases
from wide_solvers import candidates

#: A held-out loss moves with the first power of an error in the weights, and the objective with the second.
HELD_OUT_TOLERANCE = 1e-2


class WideBench(Bench):
    section = "wide"

    def __init__(self, case: Case, folder: str) -> None:
        self.case, self.task = case, case.task()
        super().__init__(folder, kind=self.task.kind, penalties=list(self.task.penalties))
        np.save(Path(folder, "x.npy"), self.task.x)
        np.save(Path(folder, "y.npy"), self.task.y)

    def distance(self, reached: list[float], least: list[float]) -> float:
        distances = np.abs(np.divide(reached, least) - 1)
        if self.task.kind == "folds":
            distances[1] *= TOLERANCE / HELD_OUT_TOLERANCE
        return float(distances.max())

    def search(self) -> dict[str, Any]:
        """Folds take the settings that solve the path, since their own answer would pass looser ones."""
        libraries = candidates(replace(self.task, kind="path") if self.task.kind == "folds" else self.task)
        first, [its_solver, *_] = next(iter(libraries.items()))
        least, kept = self.attempt(first, its_solver, 1e-11, 300)[1], []
        if self.task.kind == "folds":
            peers = json.loads(self.settings_file().read_text())[replace(self.case, kind="path").name][
                "peers"
            ]
        else:
            peers = loosest(libraries, self.trial(least), 1e-5, TOLERANCE)
        for peer in worth_timing(peers):
            setting = peer["library"], peer["solver"], peer["tol"]
            tries = {order: self.attempt(*setting, 30, layout=order) for order in "CF"}
            seconds, layout = min((result[0], order) for order, result in tries.items() if result)
            kept.append({**peer, "layout": layout, "seconds": float(f"{seconds:.2g}")})
        return {"least": least, "tried": list(libraries), "peers": kept}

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
            for threads in sorted({1, run.threads}):
                yield from self.peer(peer, least, threads)

    def workload(self, run: Run, known: dict[str, Any], who: list[str]) -> Workload:
        problem = Problem(
            "logistic" if "logistic" in self.task.kind else "linear", self.task.x, self.task.y, 1
        )
        return Workload(self.case.group, problem, self.contenders(run, known, who), self.case.name)


def main() -> None:
    parser = parser_of("wide", __doc__)
    parser.add_argument(
        "--seed", type=int, default=1, help="of the drawn shapes; a new one is searched first"
    )
    options = parser.parse_args()
    compare(options, {case.name: partial(WideBench, case) for case in cases(options.seed)}, "full")


if __name__ == "__main__":
    main()
