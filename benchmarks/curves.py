"""A figure of curves over the number of transitions: the mean of the seeds, and their range."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from acf_jax.files import whole

Curve = dict[int, list[float]]  # each seed's value, at each number of transitions
MARKERS = "osD^v"


def draw_curves(path: Path, curves: dict[str, Curve], x: str, y: str, log: bool = False) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for n, (label, curve) in enumerate(curves.items()):
        if points := {place: seeds for place, seeds in curve.items() if seeds}:
            places, seeds = list(points), list(points.values())
            style = {"color": f"C{n}", "marker": MARKERS[n], "markersize": 4, "zorder": 9 - n}
            axes.plot(places, [np.mean(s) for s in seeds], label=label, **style)
            low, high = [min(s) for s in seeds], [max(s) for s in seeds]
            axes.fill_between(places, low, high, color=f"C{n}", alpha=0.15, linewidth=0)
    if log:
        axes.set_xscale("log")
        axes.set_xticks(sorted({place for curve in curves.values() for place in curve}))
        axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel=x, ylabel=y, ylim=(-0.03, 1.03))
    axes.spines[["top", "right"]].set_visible(False)
    if axes.lines:
        figure.legend(loc="outside right center", frameon=False)
    with whole(path) as file:
        figure.savefig(file, format="png", dpi=130)
