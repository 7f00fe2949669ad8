"""Times Monolayer against other libraries on sparse rows. docs/benchmarks.md describes the method."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from attempts import MOST_SECONDS, loosest
from machine import Run
from processes import TOLERANCE, Bench, compare, parser_of, worth_timing
from records import Workload
from sparse_problems import CASES, Case
from sparse_solvers import CANDIDATES, ON_ARRIVAL, thread_counts
from tables import WITH_BIAS
from timing import Contender

#: For each kind of fit, a tolerance that gives the least objective, and one to start the search from.
TOLS = {
    "L2 logistic": (1e-7, 1e-3),
    "L1 logistic": (1e-8, 1e-4),
    "squared hinge": (1e-7, 1e-2),
    "softmax": (1e-9, 0),
}


class SparseBench(Bench):
    section = "sparse"

    def __init__(self, case: Case, _: str) -> None:
        super().__init__(str(case.folder()), kind=case.kind, c=case.c)
        self.case = case

    def search(self) -> dict[str, Any]:
        kind, libraries = self.case.kind, CANDIDATES[self.case.kind]
        first, solvers = next(iter(libraries.items()))
        tight, usual = TOLS.get(kind, (0, 0))
        least = self.attempt(first, solvers[0], tight, MOST_SECONDS)[1]
        known = {"least": least, "tried": list(libraries)}
        if kind == "pass":
            return {**known, "peers": [{"library": first, "solver": solver, "tol": 0} for solver in solvers]}
        if kind == "softmax":
            return {
                **known,
                "peers": [{"library": first, "solver": ON_ARRIVAL, "tol": least[0] * (1 + TOLERANCE)}],
            }
        if kind == "L2 logistic":
            known["least with a bias"] = self.attempt(
                "scikit-learn", "newton-cg with a bias", 1e-10, MOST_SECONDS
            )[1]
        return {**known, "peers": worth_timing(loosest(libraries, self.trial(least), usual, TOLERANCE))}

    def contenders(self, run: Run, known: dict[str, Any], who: list[str]) -> Iterator[Contender]:
        ours = partial(self.contender, "monolayer", tol=0, threads=run.threads)
        if "python" in who:
            yield ours(known["least"], solver="")
            if least := known.get("least with a bias"):
                yield replace(ours(least, solver="with a bias"), name=WITH_BIAS, role="other")
        for peer in known["peers"] * ("peers" in who):
            for threads in thread_counts(peer["library"], peer["solver"], run.threads):
                yield from self.peer(peer, known["least"], threads)

    def workload(self, run: Run, known: dict[str, Any], who: list[str]) -> Workload:
        return Workload(
            self.case.group, self.case.task().problem, self.contenders(run, known, who), self.case.name
        )


if __name__ == "__main__":
    options = parser_of("sparse", __doc__).parse_args()
    compare(options, {case.name: partial(SparseBench, case) for case in CASES}, "quick")
