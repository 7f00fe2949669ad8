"""Turns recorded measurements into the tables and charts of the docs."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chart
import tables
from machine import ROOT
from records import Race, duration, races_of, runs_of

SECTIONS: dict[str, tuple[str, Callable[[list[Race]], str]]] = {
    "passes": ("One pass", tables.passes),
    "scaling": ("Scaling", tables.scaling),
    "sweep": ("The sweep", tables.sweep),
    "batches": ("An epoch of mini-batches", tables.batches),
    "fits": ("Fits to the optimum", tables.whole_jobs),
    "jobs": ("Other jobs", tables.whole_jobs),
    "wide": ("Wide data and L1", tables.wide),
    "sparse": ("Sparse rows", tables.sparse),
    "counts": ("Counts and amounts", tables.counts),
    "text": ("From text to a model", tables.text),
}


def conditions(run: dict[str, Any]) -> str:
    isa = run["isa"].upper().replace("X5", "X-5")
    return f"{isa}, {run['threads']} thread{'s' * (run['threads'] > 1)}"


def machine_part(folder: Path, link: str) -> Iterator[str]:
    """The paragraphs about one machine. `link` leads to its folder from the page that they go on."""
    runs = runs_of(folder)
    packages = {name: version for run in runs.values() for name, version in run["packages"].items()}
    first = next(iter(runs.values()))
    yield f"### {first['cpu']}, {first['cores']} cores"
    versions = ", ".join(f"{name} {version}" for name, version in packages.items())
    yield (
        f"{first['rustc'].split(' (')[0]}; {versions}.\n"
        f"[The data]({link}) has every contender's times, and each run's date, commit and BLAS kernel."
    )
    for section, (title, make) in SECTIONS.items():
        for name in (name for name in runs if name.startswith(f"{section}-")):
            races = races_of(folder, name)
            yield f"#### {title}: {conditions(runs[name])}"
            yield make(races)
            far = [race for race in races if race.ours.group in ("memory", "arithmetic")]
            if far:
                image = f"{name.replace(section, 'roofline')}.svg"
                chart.roofline(folder / image, far, f"{first['cpu']}: {conditions(runs[name])}")
                yield f"![Roofline chart of the memory and arithmetic groups]({link}/{image})"


def headline(folder: Path) -> str:
    runs = runs_of(folder)
    races = [race for name in runs for race in races_of(folder, name)]
    picks: list[tuple[str, Callable[[Race], bool]]] = [
        (
            "one pass",
            lambda r: r.ours.group == "memory" and r.ours.dtype == "f32" and r.ours.features in (32, 784),
        ),
        (
            "one pass",
            lambda r: r.ours.group == "arithmetic" and r.ours.dtype == "f32" and r.ours.outputs == 100,
        ),
        ("fit to the optimum", lambda r: r.ours.note in ("MNIST 5k", "embeddings, one penalty", "ridge")),
    ]
    rows = (
        [
            ", ".join(filter(None, [work, race.ours.note.split(",")[0]])),
            f"{race.ours.shape}, {race.ours.dtype}",
            duration(race.ours.median_seconds),
            f"{duration(race.best('peer').median_seconds)}, {race.best('peer').contender}",
            tables.ratio(race),
        ]
        for work, is_picked in picks
        for race in filter(is_picked, races)
    )
    run = next(run for name, run in runs.items() if name.startswith("passes-"))
    table = tables.table(["work", "rows × features × outputs", "Monolayer", "fastest peer", "ratio"], rows)
    more = "[Method, all figures and the losses](docs/benchmarks.md)"
    return f"{table}\n\n{run['cpu']}, {conditions(run)}. {more}."


def replace(path: Path, marker: str, text: str) -> None:
    pattern = re.compile(f"(<!-- {marker} -->).*(<!-- /{marker} -->)", re.DOTALL)
    page, count = pattern.subn(lambda found: f"{found[1]}\n{text}\n{found[2]}", path.read_text("utf-8"))
    if count != 1:
        raise SystemExit(f"{path} lacks the markers <!-- {marker} --> and <!-- /{marker} -->")
    path.write_text(page, "utf-8")


def publish() -> None:
    """The machine with the most sections comes first, and gives the headline."""
    folders = sorted(path.parent for path in (ROOT / "results").glob("*/runs.json"))
    folders.sort(key=lambda folder: -len({name.split("-")[0] for name in runs_of(folder)}))
    parts = (part for folder in folders for part in machine_part(folder, f"../results/{folder.name}"))
    replace(ROOT / "docs/benchmarks.md", "results", "\n\n".join(parts))
    replace(ROOT / "README.md", "headline", headline(folders[0]))


def write(folder: Path) -> None:
    path = folder / "report.md"
    path.write_text("\n\n".join(machine_part(folder, ".")) + "\n", "utf-8")
    print(f"wrote {path}")
