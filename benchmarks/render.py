"""Tables from the stored results, and the marked places in the docs where they stand."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from acf_jax.files import write_text
from acf_jax.report import formats, plots
from acf_jax.report.formats import Table
from acf_jax.report.headline import mean_and_std
from benchmarks import ROOT, datasets, records
from benchmarks.cells import RESULTS, WORK, Cell
from benchmarks.grid import Grid

TITLES = {
    "taxi": "Taxi",
    "doorkey": "DoorKey",
    "fourrooms": "FourRooms",
    "fourrooms-ball": "FourRooms-ball",
    "crane": "Crane",
    "CartPole-state": "CartPole-v1, `--observe state`",
}
METRICS = {
    "variables/mean_diagonal": "variables' diagonal",
    "variables/mean_row_max": "their row max",
    "mean_diagonal": "mean diagonal",
    "controllable_diagonal": "controllable diagonal",
    "mean_row_max": "mean row max",
    "max_off_diagonal": "max off-diagonal",
    "mcc": "MCC",
    "dci_disentanglement": "DCI disentanglement",
    "mig": "MIG",
}
# Table 1 of the paper, as (Taxi, DoorKey). It calls MSA "markov".
PAPER = {
    "mean_diagonal": {
        "acf": ("0.698 ± 0.084", "0.565 ± 0.042"),
        "gcl": ("0.606 ± 0.054", "0.459 ± 0.067"),
        "dms": ("0.309 ± 0.058", "0.301 ± 0.029"),
        "msa": ("0.373 ± 0.049", "0.169 ± 0.116"),
    },
    "max_off_diagonal": {
        "acf": ("0.251 ± 0.044", "0.250 ± 0.021"),
        "gcl": ("0.281 ± 0.034", "0.227 ± 0.076"),
        "dms": ("0.153 ± 0.027", "0.250 ± 0.028"),
        "msa": ("0.178 ± 0.058", "0.115 ± 0.085"),
    },
}
IMAGES = ROOT / "docs" / "images"
BLOCK = re.compile(r"(<!-- results: (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def markdown(table: Table) -> str:
    """For the docs, whose labels are our own, and may hold code."""
    return formats.formatted(table, "github") + "\n"


def title(env: str) -> str:
    return TITLES.get(env) or datasets.flags(env)["env"]


def standing(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    """The results of these cells, but for those of other settings than today's."""
    return [result for cell in cells if (result := cell.result()) and not cell.is_stale(result)]


def finished(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    return [result for result in standing(cells) if result["status"] == "done"]


def values(cells: Sequence[Cell], metric: str) -> list[float]:
    """The metric of each finished cell."""
    return [records.figure(result, metric) for result in finished(cells)]


def entry(cells: Sequence[Cell], metric: str) -> str:
    """Mean ± standard deviation, with the number of seeds if some have not run."""
    if not cells:
        return "needs discrete actions"
    if failed := sum(result["status"] == "failed" for result in standing(cells)):
        return f"failed ({failed} of {len(cells)})"
    scores = values(cells, metric)
    if not scores or None in scores:
        return "undefined" if scores else "not run"
    count = f" ({len(scores)} seed{'s' * (len(scores) > 1)})"
    return mean_and_std(scores) + count * (len(scores) < len(cells))


def by_env(grid: Grid, metric: str, paper: bool = False) -> Table:
    context = PAPER.get(metric, {}) if paper else {}
    table = [
        [
            METRICS[metric],
            *(TITLES[env] for env in grid.envs),
            *["paper: Taxi", "paper: DoorKey"] * bool(context),
        ]
    ]
    for row in grid.rows:
        beside = context.get(row.name, ("", "")) if context else ()
        table.append([row.label, *(entry(grid.at(row, env), metric) for env in grid.envs), *beside])
    return table


def by_env_and_metric(grid: Grid, *metrics: str) -> Table:
    columns = [(env, metric) for env in grid.envs for metric in metrics]
    header = ["", *(f"{TITLES[env]}: {METRICS[metric]}" for env, metric in columns)]
    return [
        header,
        *([row.label, *(entry(grid.at(row, e), m) for e, m in columns)] for row in grid.rows),
    ]


def search_means(grid: Grid) -> list[float]:
    """Each setting's mean diagonal over environments and seeds. A failed run disqualifies it."""
    scores = [
        values([c for env in grid.envs for c in grid.at(row, env)], "mean_diagonal")
        for row in grid.rows
    ]
    return [
        float(np.mean(s)) if len(s) == len(grid.envs) * len(grid.seeds) else -np.inf for s in scores
    ]


def picture(name: str, size: tuple[float, float], draw: Callable[..., None]) -> None:
    plots.save(IMAGES / name, size, draw)
    (IMAGES / f"{name}.pdf").unlink()  # the docs show only the PNG


def pages() -> list[Path]:
    return [ROOT / "README.md", RESULTS / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def publish(blocks: dict[str, Table]) -> None:
    """Put each table between its `<!-- results: name -->` and `<!-- end -->` in the docs."""

    def filled(block: re.Match[str]) -> str:
        return (
            block[1] + (markdown(blocks[block[2]]) if block[2] in blocks else block[3]) + block[4]
        )

    WORK.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(WORK / ".publishing"):  # two scripts may end at once
        for page in pages():
            old = page.read_text("utf-8")
            if (new := BLOCK.sub(filled, old)) != old:
                write_text(page, new)
