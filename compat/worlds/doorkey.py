"""The names that `worlds.doorkey` offered in release 0.1."""

from acf_jax.worlds.doorkey import (
    ACTIONS,
    AHEAD,
    ENV,
    KEY_CELL,
    NAVIX,
    POSES,
    edit,
    factors,
    render,
    reset,
    step,
)
from acf_jax.worlds.env import Env
