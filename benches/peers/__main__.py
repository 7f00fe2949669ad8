"""Times Monolayer against other libraries. docs/benchmarks.md describes the method."""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import machine
import records
from machine import ROOT, Run
from timing import Effort, race

SECTIONS = ["passes", "sweep", "batches", "fits", "jobs"]
EFFORTS = {"smoke": Effort(1, 0.0001, 0.5), "quick": Effort(3, 0.01, 1.0), "full": Effort(5, 0.02, 2.0)}
SWEEP_SHAPES = {"smoke": 8, "quick": 20, "full": 40}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/peers/run", description=__doc__)
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"of {', '.join(SECTIONS)} (the default), search, criterion, report",
    )
    add("--mode", choices=EFFORTS, default="full", help="smoke only shows that everything runs")
    add("--record", metavar="NAME", help="write to results/NAME and renew the docs, not to target/peers")
    add("--threads", type=int, default=len(machine.cores()), help="for every contender; by default all cores")
    add("--isa", choices=["avx2"], help="hold every contender to this instruction set")
    add(
        "--shape",
        action="append",
        default=[],
        metavar="ROWSxFEATURESxOUTPUTS[,DTYPE[,MODEL]]",
        help="for passes",
    )
    add("--only", default="", metavar="TEXT", help="only the groups or data sets whose name holds this")
    add("--seed", type=int, default=1, help="of the sweep's shapes")
    add("--count", type=int, help="of the sweep's shapes")
    options = parser.parse_args()
    if unknown := set(options.sections) - {*SECTIONS, "search", "criterion", "report"}:
        parser.error(f"there is no section {min(unknown)}")
    if not 1 <= options.threads <= len(machine.cores()):
        parser.error(f"--threads must be from 1 to {len(machine.cores())}")
    if options.isa and not set(options.sections or SECTIONS) <= {"passes", "sweep", "batches", "report"}:
        parser.error("--isa is for the sections passes, sweep and batches")
    return options


def workloads(section: str, run: Run, options: argparse.Namespace) -> Iterator[records.Workload]:
    """Imports only the section's own peers, and only after `Run.impose`."""
    if section == "fits":
        import fits

        return fits.workloads(run, options.only)
    if section == "jobs":
        import jobs

        return jobs.workloads(run, options.only)
    if section == "batches":
        import batches

        return batches.workloads(run)
    import passes
    from problems import Shape

    if section == "sweep":
        return passes.sweep(run, options.seed, options.count or SWEEP_SHAPES[run.mode])
    parts = [text.split(",") for text in options.shape]
    return passes.headline(
        run, [Shape(*map(int, sizes.split("x")), *rest) for sizes, *rest in parts], options.only
    )  # type: ignore[arg-type]


def measure(section: str, run: Run, folder: Path, options: argparse.Namespace) -> None:
    print(f"{section}, {run.isa}, {run.threads} threads: speed against the fastest peer", flush=True)
    races = []
    for workload in workloads(section, run, options):
        entrants = race(workload.contenders, EFFORTS[run.mode])
        races.append(records.Race([records.Measurement.of(workload, entrant) for entrant in entrants]))
        print(races[-1], flush=True)
        del workload, entrants
    ratios = [each.ratio for each in races]
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}×, least {min(ratios):.2f}×\n")
    measurements = [entry for each in races for entry in each.entries]
    records.save(folder, f"{section}-{run.isa}-{run.threads}", measurements, run.describe())


def main() -> None:
    options = parse()
    folder = ROOT / "results" / options.record if options.record else ROOT / "target" / "peers"
    sections = options.sections or [*SECTIONS, "report"]
    if len(sections) > 1:
        # A process each, so that no library's threads or memory outlast its section.
        flags = [argument for argument in sys.argv[1:] if argument not in options.sections]
        for section in sections:
            if subprocess.run(
                [sys.executable, os.path.dirname(__file__), section, *flags], check=False
            ).returncode:
                sys.exit(f"the section {section} failed")
    elif sections == ["report"]:
        import report

        report.write(folder, publish=bool(options.record))
    elif sections == ["criterion"]:
        import criterion

        criterion.collect(folder)
    else:
        threads = 1 if sections == ["search"] else options.threads
        run = Run(options.isa or machine.best_isa(), threads, options.mode)
        run.impose()
        if sections == ["search"]:
            import search

            search.renew(run, options.only)
        else:
            measure(sections[0], run, folder, options)


main()
