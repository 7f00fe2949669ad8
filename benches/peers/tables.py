"""Markdown tables of measurements, and the targets that they are held to."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import geometric_mean

from records import UNFINISHED, Measurement, Race, duration

LEAST_RATIO = {
    "memory": 2,
    "arithmetic": 1,
    "odd": 1,
    "classifier": 6,
    "embeddings": 6,
    "ridge": 2,
    "2,000 epochs of Iris": 3,
    "5 epochs of SGD, batch 1": 5,
    "probabilities": 2,
    "reading CSV": 2,
    "L1": 1.5,
    "L2": 1.5,
    "drawn": 1.5,
    "sparse softmax": 15,
    "sparse pass": 2,
    "text": 5,
    "counts and amounts": 2,
}
LEAST_MEAN = {
    "memory": 4,
    "classifier": 10,
    "L1": 3,
    "L2": 3,
    "drawn": 3,
    "sparse binary": 2,
    "counts and amounts": 3,
}
FINISHED, LEAST_OF_PEAK = 0.85, 0.85
PYTHON = "Monolayer from Python"
UNSCALED = "Monolayer with --scale none"
WITH_BIAS = "Monolayer with a bias"
COMMAND_LINE = "Monolayer's command line"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def spread(entry: Measurement) -> str:
    """The median, and half the range of the samples as a share of it."""
    if isinstance(entry, Measurement) and entry.samples == 1:
        return f"{duration(entry.median_seconds)} (once)"
    half_range = (entry.most_seconds - entry.least_seconds) / 2 / entry.median_seconds
    return f"{duration(entry.median_seconds)} ± {half_range:.0%}"


def times(factor: float) -> str:
    return f"{factor:.{2 if factor < 3.995 else 1 if factor < 19.95 else 0}f}×"


def ratio(race: Race) -> str:
    return f"**{'over ' * (UNFINISHED in race.best('peer').detail)}{times(race.ratio)}**"


def target(race: Race) -> tuple[str, bool]:
    """The target in words, and whether it is met."""
    group = race.ours.group
    least = {**LEAST_RATIO, "cache": 2 if race.ours.outputs == 1 else 3}.get(group, 1)
    if group == "arithmetic":
        return f"{least}× and {LEAST_OF_PEAK:.0%}", race.ratio >= least and race.share >= LEAST_OF_PEAK
    if group == "memory" and race.ratio < least and race.share >= FINISHED:
        return f"{FINISHED:.0%} of the ceiling", True
    return f"{least}×", race.ratio >= least


def verdict(race: Race) -> str:
    words, is_met = target(race)
    return f"{words}: {'met' if is_met else '**missed**'}"


def means(races: list[Race]) -> str:
    lines = []
    for (group, dtype), members in groupby(races, lambda race: (race.ours.group, race.ours.dtype)):
        if group in LEAST_MEAN:
            mean, least = geometric_mean(race.ratio for race in members), LEAST_MEAN[group]
            outcome = "met" if mean >= least else "**missed**"
            lines.append(
                f"Geometric mean of the {group} group in {dtype}: {times(mean)} ({least}×: {outcome})."
            )
    return "\n".join(["\n", *lines]) if lines else ""


def against_peer(race: Race) -> list[str]:
    peer = race.best("peer")
    return [spread(race.ours), f"{spread(peer)}, {peer.contender}", ratio(race)]


def of_ceiling(race: Race) -> str:
    return f"{race.share:.0%} of {race.ceiling.contender}"


def passes(races: list[Race]) -> str:
    heading = ["group", "shape", "type", "Monolayer", "fastest peer", "ratio", "ceiling", "target"]
    rows = (
        [r.ours.group, r.ours.shape, r.ours.dtype, *against_peer(r), of_ceiling(r), verdict(r)] for r in races
    )
    return table(heading, rows) + means(races)


def sweep(races: list[Race]) -> str:
    ordered = sorted(races, key=lambda race: race.ratio)
    losses = sum(race.ratio < 1 for race in races)
    behind = [race.ours.median_seconds / race.seconds("simd") for race in races]
    summary = (
        f"Over {len(races)} shapes the geometric mean is {times(geometric_mean(r.ratio for r in races))}, "
        f"and a peer is faster on {losses}. `auto` is more than 10% behind one thread of `simd` on "
        f"{sum(factor > 1.1 for factor in behind)}; at worst it takes {times(max(behind))} as long. "
        "The lowest ratios:"
    )
    rows = (
        [
            r.ours.shape,
            f"{r.ours.dtype} {r.ours.model} {r.ours.note}".strip(),
            *against_peer(r),
            of_ceiling(r),
        ]
        for r in ordered[: max(losses, 6)]
    )
    return f"{summary}\n\n{table(['shape', 'kind', 'Monolayer', 'fastest peer', 'ratio', 'ceiling'], rows)}"


def batches(races: list[Race]) -> str:
    rows = (
        [name, *(f"{duration(race.ours.median_seconds)}, **{times(race.ratio)}**" for race in members)]
        for name, members in groupby(races, lambda race: f"{race.ours.shape}, {race.ours.dtype}")
    )
    return table(["shape", *dict.fromkeys(race.ours.note for race in races)], rows)


def scaling(races: list[Race]) -> str:
    def row(race: Race) -> list[str]:
        one, *more = (entry for entry in race.entries if entry.role == "ours")
        speeds = (times(one.median_seconds / entry.median_seconds) for entry in more)
        return [one.shape, spread(one), *speeds, of_ceiling(race)]

    counts = [entry.contender for entry in races[0].entries if entry.role == "ours"]
    return table(["shape, f32", *counts, "ceiling, at best"], map(row, races))


def whole_jobs(races: list[Race]) -> str:
    def row(race: Race) -> list[str]:
        ours, best, wrapped = race.ours, race.best("peer"), race.named(PYTHON)
        others = [entry for entry in race.entries if entry.role == "peer" and entry != best]
        return [
            f"{ours.note or ours.group}: {ours.shape}, {ours.dtype}",
            ", ".join(filter(None, [spread(ours), ours.detail])),
            duration(wrapped.median_seconds) if wrapped else "",
            ", ".join(filter(None, [spread(best), best.contender, best.detail])),
            ratio(race),
            "; ".join(f"{entry.contender} {duration(entry.median_seconds)}" for entry in others),
            verdict(race),
        ]

    heading = ["work", "Monolayer", "from Python", "fastest peer", "ratio", "other peers", "target"]
    return table(heading, map(row, races)) + means(races)


def with_second(races: list[Race], headings: tuple[str, str], name: str, is_same_work: bool) -> str:
    """Beside the usual columns, one for `name`, a second way to run Monolayer."""

    def row(race: Race) -> list[str]:
        best, cells = race.best("peer"), []
        if second := race.named(name):
            cells = [
                spread(second),
                *[f"**{times(best.median_seconds / second.median_seconds)}**"] * is_same_work,
            ]
        others = [entry for entry in race.entries if entry.role == "peer" and entry != best]
        return [
            f"{race.ours.note}: {race.ours.rows:,} × {race.ours.features:,}",
            spread(race.ours),
            f"{spread(best)}, {best.contender}, {best.detail}",
            ratio(race),
            ", ".join(cells),
            "; ".join(f"{entry.contender} {duration(entry.median_seconds)}" for entry in others),
            verdict(race),
        ]

    heading = ["work", headings[0], "fastest peer", "ratio", headings[1], "other peers", "target"]
    return table(heading, map(row, races)) + means(races)


def wide(races: list[Race]) -> str:
    return with_second(races, ("Monolayer, from Python", "command line"), COMMAND_LINE, is_same_work=True)


def sparse(races: list[Race]) -> str:
    return with_second(races, ("Monolayer", "with a bias"), WITH_BIAS, is_same_work=False)


def counts(races: list[Race]) -> str:
    def row(race: Race) -> list[str]:
        best = race.best("peer")
        others = [entry for entry in race.entries if entry.role == "peer" and entry != best]
        return [
            f"{race.ours.note}: {race.ours.rows:,} × {race.ours.features:,}",
            spread(race.ours),
            f"{spread(best)}, {best.contender}, {best.detail}",
            ratio(race),
            "; ".join(f"{entry.contender} {duration(entry.median_seconds)}" for entry in others),
            verdict(race),
        ]

    heading = ["work", "Monolayer", "fastest peer", "ratio", "other peers", "target"]
    return table(heading, map(row, races)) + means(races)


def text(races: list[Race]) -> str:
    return with_second(races, ("`monolayer train`", "with `--scale none`"), UNSCALED, is_same_work=True)
