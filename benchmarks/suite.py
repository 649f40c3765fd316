"""The public suite, further environments, and the ablations of Sparse ACF's terms."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np

from acf_jax.commands import command
from benchmarks import datasets, render
from benchmarks.cells import Row
from benchmarks.grid import BESIDE, FURTHER, OURS, PARTS, SUITE, SUITE_BESIDE, Grid
from benchmarks.selection import Selection, run_and_publish


def figures(grid: Grid, row: Row, metric: str) -> list[str]:
    """The mean over seeds in each environment, and then over the environments, if all have one."""
    found = [render.values(grid.at(row, env), metric) for env in grid.envs]
    means = [float(np.mean(each)) if each and None not in each else np.nan for each in found]
    return ["–" if np.isnan(mean) else f"{mean:.2f}" for mean in (*means, np.mean(means))]


def table(corner: str, envs: tuple[str, ...], columns: dict[str, list[str]]) -> render.Table:
    lines = zip((*map(render.title, envs), "mean"), *columns.values(), strict=True)
    return [[corner, *columns], *map(list, lines)]


def beside(metric: str, corner: str) -> render.Table:
    columns = {f"{OURS.label}: variables": figures(SUITE, OURS, f"variables/{metric}")}
    columns["its latents"] = figures(SUITE, OURS, metric)
    for row in BESIDE[:2]:
        columns[f"{row.label}: variables"] = figures(SUITE_BESIDE, row, f"variables/{metric}")
        columns[f"{row.label}: latents"] = figures(SUITE_BESIDE, row, metric)
    columns |= {row.label: figures(SUITE_BESIDE, row, f"variables/{metric}") for row in BESIDE[2:]}
    return table(corner, SUITE.envs, columns)


def each_factor(grid: Grid, envs: tuple[str, ...]) -> render.Table:
    lines = [["", "mean diagonal, by seed", "mean row max", "variables", "each factor's R²"]]
    for env in envs:
        if runs := [result["metrics"] for result in render.finished(grid.at(OURS, env))]:
            scores = [run["variable_scores"] or {} for run in runs]
            names = runs[0]["factor_names"]
            each = np.array([s.get("diagonal", [0] * len(names)) for s in scores], float).mean(0)
            lines.append(
                [
                    render.title(env),
                    ", ".join(f"{s.get('mean_diagonal', 0):.2f}" for s in scores),
                    f"{np.mean([s.get('mean_row_max') or 0 for s in scores]):.2f}",
                    ", ".join(str(len(run["variables"])) for run in runs),
                    ", ".join(f"{n} {r:.2f}" for n, r in zip(names, each, strict=True) if r == r),
                ]
            )
    return lines


def blocks() -> dict[str, render.Table]:
    parts = {row.label: figures(PARTS, row, "mean_diagonal") for row in (OURS, *PARTS.rows)}
    return {
        "suite": beside("mean_diagonal", "mean diagonal"),
        "suite-row-max": beside("mean_row_max", "mean row max"),
        "suite-factors": each_factor(SUITE, SUITE.envs),
        "tuned": each_factor(FURTHER, tuple(datasets.TUNED)),
        "untuned": each_factor(FURTHER, tuple(datasets.UNTUNED)),
        "parts": table("the latents' mean diagonal", PARTS.envs, parts),
    }


def main(args: Selection) -> None:
    run_and_publish((SUITE, SUITE_BESIDE, FURTHER, PARTS), args, blocks)


if __name__ == "__main__":
    command(main, Selection)
