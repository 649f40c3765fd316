"""The names that `worlds.taxi` offered in release 0.1."""

from acf_jax.worlds.env import Env
from acf_jax.worlds.taxi import (
    CELL,
    COLOURS,
    DEPOTS,
    ENV,
    INTERACT,
    MOVES,
    SIZE,
    WALL_ON_LEFT,
    State,
    factors,
    render,
    reset,
    step,
)
