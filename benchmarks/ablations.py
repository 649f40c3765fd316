"""Ablations of ACF and of MSA's loss weights."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from acf_jax.commands import command
from benchmarks import render
from benchmarks.grid import ABLATIONS, MSA_WEIGHTS
from benchmarks.selection import Selection, run_and_publish


def blocks() -> dict[str, render.Table]:
    return {
        "ablations": render.by_env_and_metric(ABLATIONS, "mean_diagonal", "mean_row_max"),
        "msa-weights": render.by_env(MSA_WEIGHTS, "mean_diagonal"),
    }


def main(args: Selection) -> None:
    run_and_publish((ABLATIONS, MSA_WEIGHTS), args, blocks)


if __name__ == "__main__":
    command(main, Selection)
