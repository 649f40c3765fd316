"""A run's variables on disk: variables.json says what they are, variables.npz how to read them."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jax.core import Tracer
from jaxtyping import Float

from acf_jax.errors import reading, require
from acf_jax.files import whole, write_json
from acf_jax.store.loading import load_encoder
from acf_jax.variables.readout import Readout, Variables

VARIABLES, READOUT = "variables.json", "variables.npz"
KEYS = ("latents", "levels", "controllable", "actions", "parents", "reward_relevant")
PARTS = ("choice", "value", "bends")  # of a readout


def save_variables(folder: Path, variables: Variables) -> None:
    arrays: dict[str, Any] = {"mean": variables.mean, "scale": variables.scale}
    for i, readout in enumerate(variables.readouts):
        arrays |= {f"{part}.{i}": getattr(readout, part) for part in PARTS}
    with whole(folder / READOUT) as file:
        np.savez(file, **arrays)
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
    with (
        reading(folder / READOUT, "the variables' readout"),
        np.load(folder / READOUT, allow_pickle=False) as saved,
    ):
        count = sum(name.startswith("choice.") for name in saved.files)
        require(
            count == len(entries),
            f"it reads {count} variables, but {VARIABLES} lists {len(entries)}: "
            "run evaluate.py --ckpt with --rescore",
        )
        readouts = [Readout(*(saved[f"{part}.{i}"] for part in PARTS)) for i in range(count)]
        return Variables(entries, readouts, saved["mean"], saved["scale"])


def observe(encode: Callable, variables: Variables, observations: Any) -> Float[Any, "... V"]:
    latents = encode(observations)
    return variables(latents if isinstance(latents, Tracer) else np.asarray(latents))


def load_variables(run: Path | str) -> Callable[[Any], Float[Any, "... V"]]:
    """A run's variables: whatever `load_encoder` takes, to float32 values (N, V).

    They come in the order of variables.json, and a level is 0, 1, 2, … It works under jit.
    """
    return partial(observe, load_encoder(run), read_variables(Path(run).expanduser()))
