"""The pictures in the README and the docs. It trains any run that it needs and cannot find."""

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
from acf_jax.report import plots
from acf_jax.report.graphs import draw_graph
from acf_jax.store.configs import METRICS, STATE
from benchmarks import cells, crane, render
from benchmarks.cells import Cell, Row
from benchmarks.grid import DMS, ENV_NAMES, OURS


@dataclass(frozen=True)
class Args:
    out: Path = render.IMAGES
    """the folder for the pictures"""


def run_of(row: Row, env: str) -> Cell:
    """Seed 0's, whatever it scored."""
    if not ((cell := Cell(row, env, 0)).folder / METRICS).exists():
        cells.train(cell)
    return cell


def draw_worlds(figure: Figure) -> None:
    worlds = {name: envs.make(name) for name in ENV_NAMES} | {"crane": crane.ENV}
    for axes, (name, env) in zip(
        figure.subplots(1, 5, width_ratios=(1, 1, 1, 1, 44 / 30)), worlds.items(), strict=True
    ):
        axes.imshow(envs.collect(env, 1, seed=2).frames[0], interpolation="none")
        axes.set_title(name)
        axes.axis("off")


def main(args: Args) -> None:
    pong = run_of(OURS, "Pong").folder
    evaluate.main(evaluate.Args(ckpt=pong, rescore=True))  # draws its figures
    for name in ("variables.png", "variables.gif"):
        shutil.copy(pong / name, args.out)
    plots.save(args.out / "worlds", (8, 1.8), draw_worlds)
    dms = run_of(DMS, "taxi")
    edges = np.asarray(jax.nn.sigmoid(np.load(dms.folder / STATE)["model.edge_logits"]))
    draw_graph(args.out, edges, envs.make(dms.env).action_names)
    for name in ("worlds", "graph"):  # the docs show only the PNG
        (args.out / f"{name}.pdf").unlink()


if __name__ == "__main__":
    command(main, Args)
