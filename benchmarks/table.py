"""The results table: every method on every environment over seeds 0-4, one run a core.

Stop it at any time and start it again: it runs only the cells that have no current result.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from matplotlib.figure import Figure

from acf_jax.commands import command
from acf_jax.errors import require
from acf_jax.files import write_text
from acf_jax.report import formats, plots
from acf_jax.sweeps import methods
from benchmarks import cells, published, render
from benchmarks.cells import Row
from benchmarks.grid import DMS, HELD_OUT, LONGER, MSA, SPARSE, TABLE, Grid
from benchmarks.render import Table
from benchmarks.selection import Selection, choose


@dataclass(frozen=True)
class Args(Selection):
    methods: tuple[str, ...] = tuple(row.name for row in TABLE.rows + LONGER.rows)
    """the rows to run, and with --out any method files of your own, such as mine.py"""
    envs: tuple[str, ...] = (*TABLE.envs, *HELD_OUT.envs)
    """the columns to run; crane is the held-out world"""
    seeds: tuple[int, ...] = TABLE.seeds
    """the seeds to run; others than these need --out"""
    out: Path | None = None
    """write a table of just these cells here, and leave the published one alone"""
    steps: int | None = None
    """train for this many steps instead; needs --out"""


def draw_seeds(figure: Figure, grid: Grid) -> None:
    panels = figure.subplots(2, len(grid.envs), sharey=True, squeeze=False)
    for metric, line in zip(("mean_diagonal", "mean_row_max"), panels, strict=True):
        for env, axes in zip(grid.envs, line, strict=True):
            for y, row in enumerate(grid.rows):
                scores = render.values(grid.at(row, env), metric)
                if scores:
                    dots = np.full(len(scores), y)
                    axes.plot(scores, dots, "o", ms=5, alpha=0.6, color=f"C{y}", clip_on=False)
                    axes.plot(np.mean(scores), y, "k|", ms=11)
                else:
                    axes.text(0.02, y, render.entry(grid.at(row, env), metric), va="center")
            axes.set(
                xlim=(0, 1.02),
                xticks=[0, 0.5, 1],
                xlabel=render.METRICS[metric],
                title=render.TITLES[env],
            )
            axes.grid(axis="y", color="0.92")
    panels[0, 0].set_yticks(range(len(grid.rows)), [row.label for row in grid.rows])
    panels[0, 0].set_ylim(len(grid.rows) - 0.5, -0.5)


def write(grid: Grid) -> None:
    tables = [
        render.by_env(grid, metric, paper=True) for metric in render.METRICS if "/" not in metric
    ]
    write_text(grid.results / "table.md", "\n".join(map(formats.as_markdown, tables)))
    write_text(grid.results / "table.tex", "\n".join(map(formats.as_latex, tables)))
    plots.save(
        grid.results / "table",
        (2.4 + 1.9 * len(grid.envs), 2 + 0.45 * len(grid.rows)),
        draw_seeds,
        grid,
    )
    print(render.markdown(tables[0]))


def objective(row: Row, *terms: str) -> Table:
    """Each term's mean over seeds, at the start of training and at its end."""
    table = [["start → end", *(render.TITLES[env] for env in TABLE.envs)]]
    for term in terms:
        line = [f"`{term}`"]
        for env in TABLE.envs:
            results = render.finished(TABLE.at(row, env))
            ends = [[r["first_losses"][term], r["last_losses"][term]] for r in results]
            line.append("{:,.2f} → {:,.2f}".format(*np.mean(ends, 0)) if ends else "not run")
        table.append(line)
    return table


def blocks() -> dict[str, Table]:
    shown = ("mean_diagonal", "mean_row_max")
    return {metric: render.by_env(TABLE, metric, paper=True) for metric in shown} | {
        "variables": render.by_env_and_metric(
            replace(TABLE, rows=(SPARSE,)), "variables/mean_diagonal", "variables/mean_row_max"
        ),
        "headline": render.by_env_and_metric(
            replace(LONGER, rows=(SPARSE, *LONGER.rows, *TABLE.rows[1:])),
            "mean_diagonal",
            "max_off_diagonal",
        ),
        "objective-dms": objective(DMS, "reconstruction", "transition_kl", "action_edges"),
        "objective-msa": objective(MSA, "inverse", "ratio"),
        "held-out": render.by_env_and_metric(HELD_OUT, "mean_diagonal", "mean_row_max"),
    }


def own_row(file: str) -> Row:
    path = methods.locate(file)
    methods.load(path)
    return Row(path.name, path.name, str(path))


def own_table(args: Args, out: Path) -> Grid:
    """Any of our rows and the user's own files, on any of our worlds and any seeds."""
    own = {name: own_row(name) for name in args.methods if name.endswith(".py")}
    names = tuple(own[name].name if name in own else name for name in args.methods)
    require(len(set(names)) == len(names), "two of --methods have the same name: rename one")
    steps = {} if args.steps is None else {"steps": args.steps}
    rows = [replace(r, flags=steps | r.flags) for r in (*own.values(), *TABLE.rows, *LONGER.rows)]
    everything = Grid(tuple(rows), Args.envs, TABLE.seeds, out.resolve())
    return choose([everything], replace(args, methods=names), any_seed=True)[0]


def main(args: Args) -> None:
    ours = args.steps is None and not any(name.endswith(".py") for name in args.methods)
    require(
        args.out or (ours and set(args.seeds) <= set(TABLE.seeds)),
        "--steps, other --seeds and your own methods need --out, to keep the published table",
    )
    grids = [own_table(args, args.out)] if args.out else choose((TABLE, LONGER, HELD_OUT), args)
    try:
        cells.run([cell for grid in grids for cell in grid.cells()], args.workers, args.rerun)
    finally:
        write(grids[0] if args.out else TABLE)
        if not args.out:
            render.publish(blocks())
            published.write()


if __name__ == "__main__":
    command(main, Args)
