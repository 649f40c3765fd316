"""The table on environments that we did not draw: Atari, MiniGrid and PointMaze.

Stop it at any time and start it again: it runs only the cells that have no current result.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from acf_jax.commands import command
from benchmarks import real_worlds, render
from benchmarks.grid import REAL
from benchmarks.selection import Selection, run_and_publish


@dataclass(frozen=True)
class Args(Selection):
    pass


def by_world(metric: str) -> render.Table:
    """One world a line, as there are more worlds than methods."""
    columns = [(grid, row) for grid in REAL for row in grid.rows]
    table = [[render.METRICS[metric], *(row.label for _, row in columns)]]
    for name, world in real_worlds.WORLDS.items():
        title = world.title + " (outside all tuning)" * (name in real_worlds.UNTUNED)
        table.append([title, *(render.entry(grid.at(row, name), metric) for grid, row in columns)])
    return table


def blocks() -> dict[str, render.Table]:
    return {
        "real": by_world("mean_diagonal"),
        "real-off-diagonal": by_world("max_off_diagonal"),
    }


def main(args: Args) -> None:
    run_and_publish(REAL, args, blocks)


if __name__ == "__main__":
    command(main, Args)
