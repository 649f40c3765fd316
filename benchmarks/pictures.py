"""The pictures in the README and the docs. It trains any run that it needs and cannot find."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jax
import numpy as np
from matplotlib.figure import Figure

import envs
from acf_jax.commands import command
from acf_jax.data.dataset import HELD_OUT
from acf_jax.report import latents as report
from acf_jax.report import plots
from acf_jax.store.configs import METRICS, STATE
from acf_jax.store.encoders import read_encoder
from benchmarks import ROOT, cells, crane, render
from benchmarks.cells import Cell, Row
from benchmarks.grid import ACF, DMS, SPARSE, TABLE


@dataclass(frozen=True)
class Args:
    out: Path = ROOT / "docs" / "images"
    """the folder for the pictures"""


def holds_recorded_run(cell: Cell) -> bool:
    path, [recorded] = cell.folder / METRICS, render.values([cell], "mean_diagonal")
    return path.exists() and abs(json.loads(path.read_bytes())["mean_diagonal"] - recorded) < 1e-5


def median_run(row: Row) -> Cell:
    seeds = TABLE.at(row, "taxi")
    cell = seeds[np.argsort(render.values(seeds, "mean_diagonal"))[len(seeds) // 2]]
    if not holds_recorded_run(cell):
        cells.train(cell)
    if not holds_recorded_run(cell):
        print(f"{cell.name} scores otherwise on these cores: its picture will not match the table")
    return cell


def draw_comparison(figure: Figure) -> None:
    halves = figure.subfigures(1, 2, squeeze=False, wspace=0.04)[0]
    for row, half in zip((ACF, SPARSE), halves, strict=True):
        cell = median_run(row)
        data = envs.collect(cell.env, HELD_OUT, cell.seed, held_out=True)
        metrics, latents = report.measure(read_encoder(cell.folder), data)
        order, labels = plots.latent_order(0, metrics)  # only the matched latents
        half.suptitle(f"{row.label} on Taxi, median seed ({cell.seed})", weight="bold")
        top, bottom = half.subfigures(2, 1, squeeze=False, height_ratios=(1.15, 1))[:, 0]
        plots.draw_r2(top, metrics)
        plots.draw_traversals(bottom, data.frames, data.source, latents, order, labels)


def draw_worlds(figure: Figure) -> None:
    worlds = {name: envs.make(name) for name in envs.ENV_NAMES} | {"crane": crane.ENV}
    for axes, (name, env) in zip(
        figure.subplots(1, 5, width_ratios=(1, 1, 1, 1, 44 / 30)), worlds.items(), strict=True
    ):
        axes.imshow(envs.collect(env, 1, seed=2).frames[0], interpolation="none")
        axes.set_title(name)
        axes.axis("off")


def main(args: Args) -> None:
    plots.save(args.out / "comparison", (10.5, 8), draw_comparison)
    plots.save(args.out / "worlds", (8, 1.8), draw_worlds)
    dms = median_run(DMS)
    edges = np.asarray(jax.nn.sigmoid(np.load(dms.folder / STATE)["model.edge_logits"]))
    report.draw_graph(args.out, edges, envs.make(dms.env).action_names)
    for name in ("comparison", "worlds", "graph"):  # the docs show only the PNG
        (args.out / f"{name}.pdf").unlink()


if __name__ == "__main__":
    command(main, Args)
