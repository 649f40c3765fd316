"""The pictures in the README and the docs. It trains any run that it needs and cannot find."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jax
import numpy as np
from matplotlib.figure import Figure

import envs
import evaluate
from acf_jax.commands import command
from acf_jax.report import latents as report
from acf_jax.report import plots
from acf_jax.store.configs import METRICS, STATE
from benchmarks import ROOT, cells, crane, render
from benchmarks.cells import Cell, Row
from benchmarks.grid import DMS, SPARSE, TABLE


@dataclass(frozen=True)
class Args:
    out: Path = ROOT / "docs" / "images"
    """the folder for the pictures"""


def holds_recorded_run(cell: Cell) -> bool:
    path, [recorded] = cell.folder / METRICS, render.values([cell], "mean_diagonal")
    return path.exists() and abs(json.loads(path.read_bytes())["mean_diagonal"] - recorded) < 1e-5


def median_run(row: Row, env: str) -> Cell:
    seeds = [cell for cell in TABLE.at(row, env) if cell.is_current()]
    cell = seeds[np.argsort(render.values(seeds, "mean_diagonal"))[len(seeds) // 2]]
    if not holds_recorded_run(cell):
        cells.train(cell)
    if not holds_recorded_run(cell):
        print(f"{cell.name} scores otherwise on these cores: its picture will not match the table")
    return cell


def draw_worlds(figure: Figure) -> None:
    worlds = {name: envs.make(name) for name in envs.ENV_NAMES} | {"crane": crane.ENV}
    for axes, (name, env) in zip(
        figure.subplots(1, 5, width_ratios=(1, 1, 1, 1, 44 / 30)), worlds.items(), strict=True
    ):
        axes.imshow(envs.collect(env, 1, seed=2).frames[0], interpolation="none")
        axes.set_title(name)
        axes.axis("off")


def main(args: Args) -> None:
    boxing = median_run(SPARSE, "boxing").folder
    evaluate.main(evaluate.Args(ckpt=boxing, rescore=True))  # draws its figures
    shutil.copy(boxing / "variables.png", args.out)
    plots.save(args.out / "worlds", (8, 1.8), draw_worlds)
    dms = median_run(DMS, "taxi")
    edges = np.asarray(jax.nn.sigmoid(np.load(dms.folder / STATE)["model.edge_logits"]))
    report.draw_graph(args.out, edges, envs.make(dms.env).action_names)
    for name in ("worlds", "graph"):  # the docs show only the PNG
        (args.out / f"{name}.pdf").unlink()


if __name__ == "__main__":
    command(main, Args)
