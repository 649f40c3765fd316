"""The search behind each published method's defaults, on seeds 100 and 101."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np

from acf_jax.commands import command
from benchmarks import render
from benchmarks.grid import SEARCHES, Grid
from benchmarks.selection import Selection, run_and_publish


def ranking(grid: Grid) -> render.Table:
    table, means = render.by_env(grid, "mean_diagonal"), render.search_means(grid)
    marks = [f"**{m:.3f}**" if n == np.argmax(means) else f"{m:.3f}" for n, m in enumerate(means)]
    marks = [mark if np.isfinite(mean) else "" for mark, mean in zip(marks, means, strict=True)]
    return [[*row, mark] for row, mark in zip(table, ["both", *marks], strict=True)]


def blocks() -> dict[str, render.Table]:
    return {f"search-{method}": ranking(grid) for method, grid in SEARCHES.items()}


def main(args: Selection) -> None:
    run_and_publish(list(SEARCHES.values()), args, blocks)


if __name__ == "__main__":
    command(main, Selection)
