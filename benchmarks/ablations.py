"""Ablations of ACF, of Sparse ACF and of MSA's loss weights."""

import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from acf_jax.commands import command
from benchmarks import cells, render
from benchmarks.grid import ABLATIONS, MSA_WEIGHTS, PARTS


@dataclass(frozen=True)
class Args:
    workers: int | None = None
    """runs at a time; None is one a core"""


def blocks() -> dict[str, render.Table]:
    return {
        "ablations": render.by_env_and_metric(ABLATIONS, "mean_diagonal", "mean_row_max"),
        "parts": render.by_env(PARTS, "mean_diagonal"),
        "parts-row-max": render.by_env(PARTS, "mean_row_max"),
        "msa-weights": render.by_env(MSA_WEIGHTS, "mean_diagonal"),
    }


def main(args: Args) -> None:
    cells.run(ABLATIONS.cells() + PARTS.cells() + MSA_WEIGHTS.cells(), args.workers)
    render.publish(blocks())
    print(*map(render.markdown, blocks().values()), sep="\n")


if __name__ == "__main__":
    command(main, Args)
