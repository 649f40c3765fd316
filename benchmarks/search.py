"""The search behind each published method's defaults, on seeds 100 and 101."""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np

from acf_jax.commands import command
from benchmarks import cells, render
from benchmarks.grid import SEARCHES, Grid


@dataclass(frozen=True)
class Args:
    workers: int | None = None
    """runs at a time; None is one a core"""


def ranking(grid: Grid) -> render.Table:
    table, means = render.by_env(grid, "mean_diagonal"), render.search_means(grid)
    marks = [f"**{m:.3f}**" if n == np.argmax(means) else f"{m:.3f}" for n, m in enumerate(means)]
    return [[*row, mark] for row, mark in zip(table, ["both", *marks], strict=True)]


def blocks() -> dict[str, render.Table]:
    return {f"search-{method}": ranking(grid) for method, grid in SEARCHES.items()}


def main(args: Args) -> None:
    cells.run([cell for grid in SEARCHES.values() for cell in grid.cells()], args.workers)
    render.publish(blocks())
    print(*map(render.markdown, blocks().values()), sep="\n")


if __name__ == "__main__":
    command(main, Args)
