"""A run's model of its variables, in model.npz: factored trees, and counts where chance rules."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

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
Table = Float[np.ndarray, "N C"]


def are_hidden(entries: Entries, table: Table, latents: int) -> Bool[np.ndarray, " N"]:
    """The frames that show none of these variables' things, so that their values mean nothing."""
    on_things = bool(entries) and all(entry.get("thing") is not None for entry in entries)
    return (places(entries, table, latents)[..., 0] <= -1).all(1) & on_things


def by_look(table: Table, looks: Table) -> Float[np.ndarray, "N 1"]:
    """What stands for the values of a hidden frame: −1, −2, … for the nearest of `looks`."""
    return -1.0 - cdist(table, looks).argmin(1)[:, None]


def counts_of(table: Transitions, values: Rows, hidden: np.ndarray) -> dict[str, Any]:
    """Trees cannot hold chance, nor a hole that swallows the agent, so those worlds get counts."""
    _, first, times = np.unique(
        table.frames[hidden].astype(np.float16), axis=0, return_index=True, return_counts=True
    )
    ending = np.setdiff1d(np.flatnonzero(hidden), table.source)
    looks = table.frames[hidden][first[times >= DEAD_END]]
    looks = looks if len(ending) > 0.5 * hidden.sum() else looks[:0]
    if len(looks):
        values[hidden] = by_look(table.frames[hidden], looks)
    steps = values[table.source], table.actions, values[table.target]
    counts = tabular.counted(*steps, len(table.action_names), *np.zeros((2, len(table))))
    found = {"dead_ends": counts.states[(counts.moves.sum(0) >= DEAD_END) & ~counts.tries.any(1)]}
    if counts.chance <= 0.3 and not len(looks):
        return found
    moves = counts.moves.tocoo()
    return found | {
        "states": counts.states,
        "moves": np.c_[*moves.coords, moves.data],
        "looks": looks,
    }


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


def read_model(folder: Path) -> tuple[Model, tabular.States, tabular.Table | None, Table]:
    """The trees, the states that end an episode, any counts, and their hidden states' looks."""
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
        none = np.zeros((0, model.matched.sum()))
        return model, arrays.get("dead_ends", none), counts, arrays.get("looks", none)
