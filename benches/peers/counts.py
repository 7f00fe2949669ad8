"""Times Monolayer against other libraries on counts and amounts. docs/benchmarks.md has the method."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from attempts import MOST_SECONDS, loosest
from counts_problems import CASES, Case
from counts_worker import table_of
from machine import Run
from problems import Problem
from processes import TOLERANCE, Bench, compare, parser_of, worth_timing
from records import Workload
from timing import Contender

#: The solvers for L2 and for L1. The very first also gives the least objective.
CANDIDATES = {0: {"glum": ["irls-ls"], "scikit-learn": ["newton-cholesky"]}, 1: {"glum": ["irls-cd"]}}


class CountsBench(Bench):
    section = "counts"

    def __init__(self, case: Case, folder: str) -> None:
        super().__init__(folder, **asdict(case))
        self.case = case

    def search(self) -> dict[str, Any]:
        libraries = CANDIDATES[int(self.case.l1_ratio)]
        least = self.attempt("glum", libraries["glum"][0], 1e-8, MOST_SECONDS)[1]
        peers = worth_timing(loosest(libraries, self.trial(least), 1e-3, TOLERANCE))
        return {"least": least, "tried": list(libraries), "peers": peers}

    def contenders(self, run: Run, known: dict[str, Any], who: list[str]) -> Iterator[Contender]:
        if "python" in who:
            yield self.contender("monolayer", known["least"], solver="", tol=0, threads=run.threads)
        for peer in known["peers"] * ("peers" in who):
            for threads in sorted({1, run.threads}):
                yield from self.peer(peer, known["least"], threads)

    def workload(self, run: Run, known: dict[str, Any], who: list[str]) -> Workload:
        table = table_of(self.case.source, self.case.model)
        problem = Problem(table.model, table.matrix(), table.y, 1)
        return Workload("counts and amounts", problem, self.contenders(run, known, who), self.case.name)


if __name__ == "__main__":
    options = parser_of("counts", __doc__).parse_args()
    compare(options, {case.name: partial(CountsBench, case) for case in CASES}, "quick")
