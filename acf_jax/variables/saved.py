"""A run's variables on disk: variables.json says what they are, variables.npz how to read them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from jax.core import Tracer
from jaxtyping import Float

from acf_jax.errors import reading, require
from acf_jax.files import write_json
from acf_jax.modules import in_float32
from acf_jax.slots.things import COLUMNS, PLACE, SEEN
from acf_jax.store.archives import read_arrays, save_arrays
from acf_jax.store.loading import load_encoder
from acf_jax.variables.readout import Readout, Variables

VARIABLES, READOUT = "variables.json", "variables.npz"
KEYS = ("latents", "levels", "controllable", "actions", "parents", "reward_relevant")
PARTS = ("choice", "value", "bends", "turns")  # of a readout; format 2 has no turns


def save_variables(folder: Path, variables: Variables) -> None:
    arrays: dict[str, Any] = {"mean": variables.mean, "scale": variables.scale}
    for i, readout in enumerate(variables.readouts):
        arrays |= {f"{part}.{i}": getattr(readout, part) for part in PARTS}
    save_arrays(folder / READOUT, arrays)
    write_json(folder / VARIABLES, variables.entries)


def read_variables(folder: Path) -> Variables:
    for name in (VARIABLES, READOUT):
        require(
            (folder / name).is_file(),
            f"{folder} has no {name}: finish the run, or run evaluate.py --ckpt on it",
        )
    with reading(folder / VARIABLES, "a list of variables"):
        entries = json.loads((folder / VARIABLES).read_bytes())
        require(
            isinstance(entries, list) and all(set(KEYS) <= set(entry) for entry in entries),
            f"it must be a list, and each entry needs {', '.join(KEYS)}",
        )
    saved = read_arrays(folder / READOUT, "the variables' readout")
    with reading(folder / READOUT, "the variables' readout"):
        count = sum(name.startswith("choice.") for name in saved)
        require(count == len(entries), f"it reads {count} variables, not those of {VARIABLES}")
        parts = [{p: saved[f"{p}.{i}"] for p in PARTS if f"{p}.{i}" in saved} for i in range(count)]
        entries = [{"reliability": None} | entry for entry in entries]
        return Variables(
            entries, [Readout(**each) for each in parts], saved["mean"], saved["scale"]
        )


def places(
    entries: list[dict[str, Any]], table: Float[Any, "... C"], latents: int, zoom: Any = 1
) -> Float[Any, "... V 2"]:
    """The row and column of each variable's thing, or −1 if it has none or that is not seen."""
    known = np.array([entry.get("thing") is not None for entry in entries], bool)
    starts = latents + COLUMNS * np.array([entry.get("thing") or 0 for entry in entries], int)
    columns = known[:, None] * (starts[:, None] + [SEEN, *PLACE])
    seen = known[:, None] * table[..., columns[:, :1]]
    return (seen * ((table[..., columns[:, 1:]] + 0.5) * zoom + 0.5) - 1).astype(np.float32)


class LoadedVariables:
    """Whatever `load_encoder` takes, to float32 values (N, V). `entries` is variables.json."""

    def __init__(self, folder: Path) -> None:
        self.encoder, self.variables = load_encoder(folder), read_variables(folder)
        self.entries = self.variables.entries

    def table(self, observations: Any) -> Float[Any, "*N C"]:
        table = self.encoder.table(observations)
        return table if isinstance(table, Tracer) else np.asarray(table)

    @in_float32
    def __call__(self, observations: Any) -> Float[Any, "*N V"]:
        return self.variables(self.table(observations))

    def places(self, observations: Any) -> Float[Any, "*N V 2"]:
        """Where each variable's thing is, as a row and a column of the observation's own pixels."""
        return places(self.entries, self.table(observations), self.encoder.size, self.encoder.zoom)


def load_variables(run: Path | str) -> LoadedVariables:
    """A run's variables, in the order of variables.json. A level is 0, 1, 2, …"""
    return LoadedVariables(Path(run).expanduser())
