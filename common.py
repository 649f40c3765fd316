"""Everything that a method file or a user's program imports. `acf_jax/` holds the code."""

import importlib
from typing import TYPE_CHECKING, Any

from acf_jax.data.batches import Batch, Data
from acf_jax.data.options import GymOptions, ReadOptions
from acf_jax.data.transitions import Transitions
from acf_jax.modules import apply
from acf_jax.nets import ENCODERS, EncoderName
from acf_jax.nets.encoder import Encoder
from acf_jax.nets.layers import MLP, add_noise, weights_only
from acf_jax.training.loop import Losses, State, jit_over_seeds
from acf_jax.training.start import command, start
from acf_jax.worlds.builtin import Policy

if TYPE_CHECKING:
    from acf_jax.control.agent import load_agent
    from acf_jax.control.planner import load_planner
    from acf_jax.store.loading import load_encoder
    from acf_jax.training.repeating import repeat
    from acf_jax.variables.saved import load_variables

__all__ = [
    # For a method's arguments
    "EncoderName", "GymOptions", "Policy", "ReadOptions",
    # For its model and loss
    "ENCODERS", "MLP", "Batch", "Encoder", "Losses", "add_noise", "apply", "weights_only",
    # For its data and its update loop
    "Data", "State", "Transitions", "command", "jit_over_seeds", "repeat", "start",
    # For using a run
    "load_agent", "load_encoder", "load_planner", "load_variables",
]  # fmt: skip

# Imported on first use, as the paper's methods need none of them.
LAZY = {
    "repeat": "acf_jax.training.repeating",
    "load_encoder": "acf_jax.store.loading",
    "load_variables": "acf_jax.variables.saved",
    "load_agent": "acf_jax.control.agent",
    "load_planner": "acf_jax.control.planner",
    "VariableObservation": "acf_jax.gym.wrapper",
}


def __getattr__(name: str) -> Any:
    if name not in LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(LAZY[name]), name)
