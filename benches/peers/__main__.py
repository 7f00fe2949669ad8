"""Times Monolayer against other libraries. docs/benchmarks.md describes the method."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import machine
import misses
import records
from machine import ROOT, Run
from timing import EFFORTS, race

SECTIONS = ["passes", "scaling", "sweep", "batches", "fits", "jobs"]
OTHER_STEPS = ["search", "report"]
SWEEP_SHAPES = {"smoke": 8, "quick": 15, "full": 30}
SHAPE = r"([1-9]\d*)x([1-9]\d*)x([1-9]\d*)(?:,(f32|f64)(?:,(linear|logistic|sigmoid-mse|softmax))?)?"


def shape(text: str) -> tuple[int, int, int, str, str]:
    found = re.fullmatch(SHAPE, text)
    if not found or (found[3], found[5]) == ("1", "softmax"):
        raise argparse.ArgumentTypeError(f"{text} is not like 5000x30x1 or 5000x30x4,f64,softmax")
    return int(found[1]), int(found[2]), int(found[3]), found[4] or "f32", found[5] or ""


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/peers/run", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"of {SECTIONS} (by default all, then the report) and {OTHER_STEPS}")
    add("--mode", choices=EFFORTS, default="full", help="smoke only shows that everything runs")
    add("--record", metavar="NAME", help="write to results/NAME and renew the docs, not to target/peers")
    add("--profile", action="store_true", help="say where each missed target's time goes; needs perf")
    add("--threads", type=int, default=len(machine.cores()), help="for every contender; by default all cores")
    add("--isa", choices=["avx2"], help="hold every contender to this instruction set")
    add("--shape", type=shape, action="append", default=[], help="for passes, like 5000x30x4,f64,linear")
    add("--only", default="", metavar="TEXT", help="only the groups or data sets whose name holds this")
    add("--seed", type=int, default=1, help="of the sweep's shapes")
    add("--count", type=int, help="of the sweep's shapes")
    options = parser.parse_args()
    if unknown := set(options.sections) - {*SECTIONS, *OTHER_STEPS}:
        parser.error(f"there is no section {min(unknown)}")
    if not 1 <= options.threads <= len(machine.cores()):
        parser.error(f"--threads must be from 1 to {len(machine.cores())}")
    if options.isa and set(options.sections or SECTIONS) - {"passes", "scaling", "sweep", "report"}:
        parser.error("--isa is for the sections passes, scaling and sweep")
    if options.record and (options.only or options.shape or options.mode == "smoke"):
        parser.error("--record replaces a whole section, so it takes no --only, --shape or --mode smoke")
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
    if section == "scaling":
        return passes.scaling(run)
    return passes.headline(run, [Shape(*parts) for parts in options.shape], options.only)


def measure(section: str, run: Run, folder: Path, options: argparse.Namespace) -> None:
    print(f"\n{section}, {run.isa}, {run.threads} threads: speed against the fastest peer", flush=True)
    measurements, profiles = [], []
    for workload in workloads(section, run, options):
        entrants = race(workload.contenders, EFFORTS[run.mode])
        entries = [records.Measurement.of(workload, entrant) for entrant in entrants]
        print(records.Race(entries), flush=True)
        measurements += entries
        if options.profile:
            profiles.append(misses.profile(records.Race(entries), entrants))
        del workload, entrants
    if not measurements:
        sys.exit(f"nothing in {section} is named like {options.only!r}, in the {run.mode} mode")
    name = f"{section}-{run.isa}-{run.threads}"
    records.save(folder, name, measurements, run.describe())
    misses.save(folder / f"{name}-profiles.txt", "".join(profiles))


def step(name: str, options: argparse.Namespace) -> None:
    folder = ROOT / "results" / options.record if options.record else ROOT / "target/peers" / options.mode
    run = Run(options.isa or machine.best_isa(), 1 if name == "search" else options.threads, options.mode)
    run.impose()
    if name == "report":
        import report

        report.publish() if options.record else report.write(folder)
    elif name == "search":
        import search

        search.renew(run, options.only)
    else:
        measure(name, run, folder, options)


def main() -> None:
    options = parse()
    steps = options.sections or [*SECTIONS, "report"]
    if len(steps) == 1:
        return step(steps[0], options)
    # A process each, so that no library's threads or memory outlast its section.
    flags = [argument for argument in sys.argv[1:] if argument not in options.sections]
    for name in steps:
        if subprocess.call([sys.executable, os.path.dirname(__file__), name, *flags]):
            sys.exit(f"{name} failed")


if __name__ == "__main__":
    main()
