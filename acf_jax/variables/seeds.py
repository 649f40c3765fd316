"""What several seeds agree on, and which is best. No true factor is read."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.data.transitions import Transitions
from acf_jax.errors import reading
from acf_jax.scoring.scores import match
from acf_jax.store.archives import read_arrays, save_arrays
from acf_jax.store.configs import METRICS, VERDICT_VERSION
from acf_jax.variables.saved import load_variables
from acf_jax.variables.steps import cells_of, explained, thinned
from acf_jax.variables.table import kind, movers

SAME = 0.8  # the share of each other's variance that two variables of one thing explain
EXAMPLES = "examples.npz"
MOST_FRAMES, MOST_BYTES = 1000, 2**24


def save_examples(folder: Path, held_out: Transitions) -> None:
    """Some held-out frames. Each seed collects its own data, and comparing needs common ones."""
    count = int(np.clip(MOST_BYTES // held_out.frames[0].nbytes, 100, MOST_FRAMES))
    frames = held_out.frames[held_out.source[thinned(len(held_out), count)]]
    save_arrays(folder / EXAMPLES, {"frames": frames}, compressed=True)


def counterparts(first: np.ndarray, second: np.ndarray) -> dict[int, int]:
    """Variables of `first` to those of `second`, one to one, whatever their levels' order."""

    def table(causes: np.ndarray, results: np.ndarray) -> np.ndarray:
        shares = [explained(c, y) for c in map(cells_of, causes.T) for y in results.T.astype(float)]
        return np.reshape(shares, (causes.shape[1], results.shape[1]))

    alike = np.minimum(table(first, second), table(second, first).T)
    return {i: j for j, i in match(alike).items() if alike[i, j] > SAME}


def concluded(folders: list[Path]) -> dict[Path, dict[str, Any]]:
    found = {}
    for folder in folders:
        if (folder / METRICS).exists() and (folder / EXAMPLES).exists():
            with reading(folder / METRICS, "a run's scores"):
                found[folder] = json.loads((folder / METRICS).read_bytes())
    return {
        folder: metrics
        for folder, metrics in found.items()
        if metrics.get("verdict_version") == VERDICT_VERSION
    }


def agreement(folders: list[Path]) -> list[dict[Path, int]]:
    """For each thing that any run found, its variable in each run that has it."""
    frames, things = read_arrays(folders[0] / EXAMPLES, "a run's example frames")["frames"], []
    known = np.empty((len(frames), 0))
    for folder in folders:
        values = load_variables(folder)(frames)
        same = counterparts(values, known)
        for i in range(values.shape[1]):
            if i in same:
                things[same[i]][folder] = i
            else:
                things.append({folder: i})
                known = np.c_[known, values[:, i]]
    return things


def comparison(folders: list[Path]) -> list[str]:
    runs = concluded(folders)
    if len(runs) < 2:
        return []
    ranked = sorted(runs, key=lambda folder: -runs[folder]["verdict"])
    things = agreement(ranked)
    shared = sum(len(thing) == len(runs) for thing in things)
    lines = [f"variables that all {len(runs)} seeds agree on: {shared}"]
    for thing in things:
        folder, i = next(iter(thing.items()))
        variable = runs[folder]["variables"][i]
        if folder == ranked[0] or len(thing) > 1:
            lines.append(
                f"  in {len(thing)} of {len(runs)}: v{i} of {folder.name}, {kind(variable)}"
                + f", moved by {movers(variable, runs[folder]['action_names'])}"
                * variable["controllable"]
            )
    if alone := len(things) - len(lines) + 1:
        lines.append(f"  and {alone} more, each in just one of the other seeds")
    verdicts = ", ".join(f"{folder.name} {runs[folder]['verdict']:.3f}" for folder in ranked)
    return [*lines, f"verdicts: {verdicts}", f"best seed: {ranked[0]}"]
