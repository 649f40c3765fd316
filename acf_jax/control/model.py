"""A run's model of its variables, in model.npz: factored trees, and counts where chance rules."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool
from scipy.sparse import csr_array

from acf_jax.control import tabular
from acf_jax.control.dynamics import Model
from acf_jax.control.fitting import Entries, fit
from acf_jax.control.grid import Grid, Rows
from acf_jax.data.transitions import Transitions
from acf_jax.errors import reading, require
from acf_jax.store.archives import read_arrays, save_arrays
from acf_jax.store.configs import MODEL, read_config
from acf_jax.store.encoders import latent_count
from acf_jax.variables.saved import places, read_variables

DEAD_END = 5  # arrivals in a state that no step ever left
HIDDEN = -1  # the counts' values in a frame that hides what the agent moves


def are_hidden(entries: Entries, table: Rows, latents: int) -> Bool[np.ndarray, " N"]:
    """The frames that show none of these variables' things, so that their values mean nothing."""
    on_things = bool(entries) and all(e.get("thing") is not None or e.get("adds") for e in entries)
    return (places(entries, table, latents)[..., 0] <= -1).all(1) & on_things


def counts_of(table: Transitions, values: Rows, hidden: Bool[np.ndarray, " M"]) -> dict[str, Any]:
    """Trees can hold neither chance nor a hole that swallows the agent, so those get counts."""
    arrivals, departures = hidden[table.target].sum(), hidden[table.source].sum()
    if holes := arrivals >= DEAD_END + 2 * departures:
        values = np.where(hidden[:, None], HIDDEN, values)
    steps = values[table.source], table.actions, values[table.target]
    counts = tabular.counted(*steps, len(table.action_names), *np.zeros((2, len(table))))
    found = {"dead_ends": counts.states[(counts.moves.sum(0) >= DEAD_END) & ~counts.tries.any(1)]}
    if counts.chance > 0.3 or holes:
        moves = counts.moves.tocoo()
        found |= {"states": counts.states, "moves": np.c_[moves.row, moves.col, moves.data]}
    return found


def save_model(folder: Path, table: Transitions) -> None:
    """Fit the model to transitions whose frames are what the run's variables are read from."""
    arrays: dict[str, Any] = {"continuous_actions": table.continuous}
    if not table.continuous:
        variables = read_variables(folder)
        values = variables(table.frames).astype(float)
        steps = values[table.source], values[table.target], table.actions
        model = fit(variables.entries, *steps, len(table.action_names))
        arrays |= model._asdict() | model.grid._asdict()
        del arrays["grid"]
        if model.matched.any() and model.grid.discrete[model.matched].all():
            steered = [*itertools.compress(variables.entries, model.matched)]
            hidden = are_hidden(steered, table.frames, latent_count(read_config(folder)))
            arrays |= counts_of(table, values[:, model.matched], hidden)
    save_arrays(folder / MODEL, arrays, compressed=True)


def read_model(folder: Path) -> tuple[Model, tabular.States, tabular.Table | None]:
    """The trees, the states that end an episode, and the counts of a world that needs them."""
    require(
        (folder / MODEL).exists(),
        f"{folder} has no model of its variables yet: run python evaluate.py --ckpt {folder}",
    )
    arrays = read_arrays(folder / MODEL, "a model of the variables")
    with reading(folder / MODEL, "a model of the variables"):
        require(
            not arrays["continuous_actions"],
            "planning needs discrete actions, and this run's are continuous",
        )
        grid = Grid(*(arrays[name] for name in Grid._fields))
        model, counts = Model(grid, *(arrays[name] for name in Model._fields[1:])), None
        if "moves" in arrays:
            (pairs, targets, times), size = arrays["moves"].T.astype(int), len(arrays["states"])
            moves = csr_array((times, (pairs, targets)), (size * model.roots.shape[1], size))
            tries = moves.sum(1).reshape(size, -1)
            counts = tabular.Table(arrays["states"], moves, tries, 0.0 * tries)
        return model, arrays.get("dead_ends", np.zeros((0, model.matched.sum()))), counts
