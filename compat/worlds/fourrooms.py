"""The names that `worlds.fourrooms` offered in release 0.1."""

from acf_jax.worlds.env import Env
from acf_jax.worlds.fourrooms import (
    BALL_NOISE,
    MOVES,
    RADIUS,
    SIZE,
    STEP_NOISE,
    STRIDE,
    WALLS,
    State,
    make,
    render,
    reset,
    step,
)
