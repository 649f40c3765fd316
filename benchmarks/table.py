"""The results table: every method on every environment over seeds 0-4, one run a core.

Stop it at any time and start it again: it runs only cells whose code, data or settings changed.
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
from acf_jax.report import plots
from benchmarks import cells, render
from benchmarks.cells import Row
from benchmarks.grid import ACF, DMS, EQUAL_TIME, HELD_OUT, MSA, SPARSE, TABLE, Grid
from benchmarks.render import Table


@dataclass(frozen=True)
class Args:
    methods: tuple[str, ...] = tuple(row.name for row in TABLE.rows + EQUAL_TIME.rows)
    """the rows to run"""
    envs: tuple[str, ...] = (*TABLE.envs, *HELD_OUT.envs)
    """the columns to run; crane is the held-out world"""
    seeds: tuple[int, ...] = TABLE.seeds
    """the seeds to run"""
    out: Path | None = None
    """write a table of just these cells here, and leave the published one alone"""
    steps: int | None = None
    """train for this many steps instead; needs --out"""
    workers: int | None = None
    """runs at a time; None is one a core"""


def draw_seeds(figure: Figure, grid: Grid) -> None:
    panels = figure.subplots(2, len(grid.envs), sharey=True, squeeze=False)
    for metric, line in zip(("mean_diagonal", "mean_row_max"), panels, strict=True):
        for env, axes in zip(grid.envs, line, strict=True):
            for y, row in enumerate(grid.rows):
                scores = render.values(grid.at(row, env), metric)
                axes.plot(
                    scores,
                    np.full(len(scores), y),
                    "o",
                    ms=5,
                    alpha=0.6,
                    color=f"C{y}",
                    clip_on=False,
                )
                if len(scores) == len(grid.seeds):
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
    tables = [render.by_env(grid, metric, paper=True) for metric in render.METRICS]
    write_text(grid.results / "table.md", "\n".join(map(render.markdown, tables)))
    write_text(grid.results / "table.tex", "\n".join(map(render.latex, tables)))
    plots.save(
        grid.results / "table",
        (2.4 + 1.9 * len(grid.envs), 2 + 0.45 * len(grid.rows)),
        draw_seeds,
        grid,
    )
    print(render.markdown(tables[0]))


def worst_seeds() -> Table:
    worst = [
        [
            f"{min(render.values(TABLE.at(row, env), 'mean_diagonal'), default=np.nan):.3f}"
            for env in TABLE.envs
        ]
        for row in (SPARSE, ACF)
    ]
    header = ["mean diagonal of the worst seed", *(render.TITLES[env] for env in TABLE.envs)]
    return [header, [SPARSE.label, *worst[0]], [ACF.label, *worst[1]]]


def objective(row: Row, *terms: str) -> Table:
    """Each term's mean over seeds, at the start of training and at its end."""
    table = [["start → end", *(render.TITLES[env] for env in TABLE.envs)]]
    for term in terms:
        line = [f"`{term}`"]
        for env in TABLE.envs:
            results = render.finished(TABLE.at(row, env))
            ends = np.mean([[r["first_losses"][term], r["last_losses"][term]] for r in results], 0)
            line.append("{:,.2f} → {:,.2f}".format(*ends) if results else "no finished run")
        table.append(line)
    return table


def blocks() -> dict[str, Table]:
    return {metric: render.by_env(TABLE, metric, paper=True) for metric in render.METRICS} | {
        "headline": render.by_env_and_metric(
            replace(EQUAL_TIME, rows=(SPARSE, *EQUAL_TIME.rows, *TABLE.rows[1:])),
            "mean_diagonal",
            "mean_row_max",
        ),
        "objective-dms": objective(DMS, "reconstruction", "transition_kl", "action_edges"),
        "objective-msa": objective(MSA, "inverse", "ratio"),
        "worst-seed": worst_seeds(),
        "held-out": render.by_env_and_metric(HELD_OUT, "mean_diagonal", "mean_row_max"),
    }


def main(args: Args) -> None:
    for flag, given, known in (
        ("methods", args.methods, Args.methods),
        ("envs", args.envs, Args.envs),
    ):
        require(given and set(given) <= set(known), f"--{flag} takes some of {', '.join(known)}")
    require(args.steps is None or args.out, "--steps needs --out, to keep the published table")
    require(args.workers is None or args.workers > 0, "--workers must be at least 1")
    steps = {} if args.steps is None else {"steps": args.steps}
    chosen = [
        Grid(
            tuple(
                replace(row, flags=steps | row.flags)
                for row in grid.rows
                if row.name in args.methods
            ),
            tuple(env for env in grid.envs if env in args.envs),
            args.seeds,
            args.out.resolve() if args.out else grid.results,
        )
        for grid in (TABLE, EQUAL_TIME, HELD_OUT)
    ]
    wanted = [cell for grid in chosen for cell in grid.cells()]
    cells.run(wanted, args.workers)
    if args.out is None:
        write(TABLE)
        render.publish(blocks())
        if stale := sum(not cell.is_current() for cell in TABLE.cells()):
            print(f"{stale} cells of the table are missing, failed or from other code or data")
    elif chosen[0].cells():
        write(chosen[0])
    failed = [cell.name for cell in wanted if not cell.is_current()]
    require(not failed, f"these runs failed, and their result files say why: {', '.join(failed)}")


if __name__ == "__main__":
    command(main, Args)
