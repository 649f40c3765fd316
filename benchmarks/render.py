"""Tables from the stored results, and the marked places in the docs where they stand."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.files import write_text
from acf_jax.report.latents import mean_and_std
from benchmarks import ROOT
from benchmarks.cells import Cell
from benchmarks.grid import Grid

Table = list[list[str]]
TITLES = {
    "taxi": "Taxi",
    "doorkey": "DoorKey",
    "fourrooms": "FourRooms",
    "fourrooms-ball": "FourRooms-ball",
    "crane": "Crane",
}
METRICS = {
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
BLOCK = re.compile(r"(<!-- results: (\S+) -->\n)(.*?)(<!-- end -->)", re.DOTALL)


def finished(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    return [result for cell in cells if (result := cell.result()) and result["status"] == "done"]


def values(cells: Sequence[Cell], metric: str) -> list[float]:
    """The metric of each finished cell."""
    return [result["metrics"][metric] for result in finished(cells)]


def entry(cells: Sequence[Cell], metric: str) -> str:
    """Mean ± standard deviation over all the cells, or else what went wrong with them."""
    statuses = [(cell.result() or {"status": "not run"})["status"] for cell in cells]
    for status in ("failed", "not run"):
        if status in statuses:
            return f"{status} ({statuses.count(status)} of {len(cells)})"
    scores = values(cells, metric)
    return "undefined" if None in scores else mean_and_std(scores)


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


def markdown(table: Table) -> str:
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows
    )


def latex(table: Table) -> str:
    header, *rows = (
        " & ".join(re.sub(r"([_&%$#])", r"\\\1", cell) for cell in row).replace("±", r"$\pm$")
        + r" \\"
        for row in table
    )
    start = r"\begin{tabular}{l" + "c" * (len(table[0]) - 1) + "}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def publish(blocks: dict[str, Table]) -> None:
    """Put each table between its `<!-- results: name -->` and `<!-- end -->` in the docs."""
    for page in pages():
        old = page.read_text("utf-8")
        new = BLOCK.sub(
            lambda m: m[1] + (markdown(blocks[m[2]]) if m[2] in blocks else m[3]) + m[4], old
        )
        if new != old:
            write_text(page, new)
