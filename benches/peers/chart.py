"""The roofline: each pass's rate against its arithmetic per byte, under the machine's two ceilings."""

import statistics
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from records import Race

OURS, PEER = "#0b6bcb", "#c2571a"


def draw(axes: Axes, races: list[Race], dtype: str) -> None:
    size = int(dtype[1:]) // 8

    def operations(race: Race) -> float:
        return 4e-9 * race.ours.rows * race.ours.features * race.ours.outputs

    def intensity(race: Race) -> float:
        return 4 * race.ours.outputs / size

    peak = statistics.median(operations(race) / race.seconds("multiply-add") for race in races)
    bandwidth = statistics.median(operations(race) / intensity(race) / race.seconds("read") for race in races)
    across = np.geomspace(0.3, 2500, 200)
    label = f"ceilings: {bandwidth:.0f} GB/s, {peak:.0f} GFLOP/s"
    axes.plot(across, np.minimum(peak, bandwidth * across), color="0.35", label=label)
    for role, name, colour, marker in [("ours", "Monolayer", OURS, "o"), ("peer", "fastest peer", PEER, "s")]:
        rates = [operations(race) / race.best(role).median_seconds for race in races]
        axes.plot(list(map(intensity, races)), rates, marker, color=colour, label=name)
    for race in races:
        place = intensity(race), operations(race) / race.best("peer").median_seconds
        text = f"{race.ours.features} × {race.ours.outputs}"
        axes.annotate(text, place, xytext=(0, -13), textcoords="offset points", ha="center", size=8)
    axes.set(xscale="log", yscale="log", title=dtype, xlabel="operations per byte", ylabel="GFLOP/s")
    axes.margins(x=0, y=0.1)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.grid(color="0.92")
    axes.legend(loc="lower right")


def roofline(path: Path, races: list[Race], title: str) -> None:
    """Points are labelled features × outputs. The sloping ceiling is the median over these matrices."""
    dtypes = sorted({race.ours.dtype for race in races})
    # Fixed ids and no date, so that the same data gives the same file.
    with rc_context({"svg.hashsalt": "roofline", "svg.fonttype": "none"}):
        figure = Figure(figsize=(5.5 * len(dtypes), 4.2), layout="constrained")
        figure.suptitle(title, size=10)
        for axes, dtype in zip(figure.subplots(1, len(dtypes), squeeze=False)[0], dtypes, strict=True):
            draw(axes, [race for race in races if race.ours.dtype == dtype], dtype)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
