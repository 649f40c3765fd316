"""Fit reliability on some environments, and check it and the verdict on others.

It prints the weights for `acf_jax/variables/trust.py`. Results hold all that both figures
are computed from, so the check is always of the weights that are in that file now.
"""

import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.stats import spearmanr

from acf_jax.commands import command
from acf_jax.variables import trust
from benchmarks import render
from benchmarks.grid import CALIBRATION, CHECK, Grid
from benchmarks.selection import Selection, run_and_publish

Run = dict[str, Any]
GOOD, POOR = 0.8, 0.6


def runs(grids: tuple[Grid, ...]) -> list[Run]:
    return [result["metrics"] for grid in grids for result in render.finished(grid.cells())]


def variables(found: list[Run]) -> tuple[list[trust.Entry], np.ndarray]:
    """The controllable variables, and whether each follows a true factor."""
    pairs = [
        (entry, max(r or 0 for r in run["variable_scores"]["r2"][i]) > GOOD)
        for run in found
        for i, entry in enumerate(run["variables"])
        if entry["controllable"]
    ]
    return [entry for entry, _ in pairs], np.array([right for _, right in pairs])


def fit() -> tuple[float, ...]:
    """The weights of greatest likelihood."""
    entries, right = variables(runs(CALIBRATION))
    x = np.array([[1, entry["agreement"]] for entry in entries])
    best = minimize(lambda w: np.logaddexp(0, (1 - 2 * right) * (x @ w)).sum(), 0 * x[0]).x
    return tuple(best.round(2).tolist())


def checked(grids: tuple[Grid, ...] = CHECK) -> tuple[np.ndarray, ...]:
    entries, right = variables(found := runs(grids))
    true = [(run["variable_scores"] or {}).get("controllable_diagonal") or 0 for run in found]
    rated, verdicts = [*map(trust.reliability, entries)], [*map(trust.verdict, found)]
    return np.array(rated), right, np.array(verdicts), np.array(true)


def figures(grids: tuple[Grid, ...]) -> dict[str, str]:
    def share(flags: np.ndarray) -> str:
        return f"{flags.sum() / max(len(flags), 1):.0%} of {len(flags)}"

    rated, right, verdicts, true = checked(grids)
    warned, rank = verdicts < trust.DOUBTFUL, np.array(spearmanr(verdicts, true))[0]
    return {
        "controllable variables rated 0.8 or more that follow a factor": share(
            right[rated >= GOOD]
        ),
        "those that follow a factor and are rated so": share(rated[right] >= GOOD),
        "rank correlation of the verdict with the truth": f"{rank:.2f} over {len(true)} runs",
        "mean error of the verdict": f"{np.abs(verdicts - true).mean():.2f}",
        "runs under 0.6 that warn": share(warned[true < POOR]),
        "runs over 0.8 that warn": share(warned[true > GOOD]),
    }


def blocks() -> dict[str, render.Table]:
    seen, unseen = figures(CHECK[:-1]), figures(CHECK[-1:])
    lines = ([name, unseen[name], seen[name]] for name in seen)
    return {"calibration": [["", "outside tuning", "tuned on, with other seeds"], *lines]}


def draw(figure: Figure) -> None:
    (rated, right, verdicts, true), (left, other) = checked(), figure.subplots(1, 2)
    bins = np.minimum(rated * 5, 4).astype(int)
    points = [(rated[bins == b].mean(), right[bins == b].mean(), sum(bins == b)) for b in set(bins)]
    left.scatter(*np.transpose(points))
    left.set(xlabel="reliability", ylabel="share that follow a factor", title="Variables")
    other.scatter(verdicts, true, 12, alpha=0.6)
    other.set(xlabel="verdict", ylabel="controllable diagonal", title="Runs")
    for axes in (left, other):
        axes.plot([0, 1], [0, 1], color="0.8", zorder=0)


def main(args: Selection) -> None:
    run_and_publish(CALIBRATION + CHECK, args, blocks)
    print(f"RELIABILITY = {fit()}")
    render.picture("calibration", (7, 3.2), draw)


if __name__ == "__main__":
    command(main, Selection)
