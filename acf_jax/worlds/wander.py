"""An agent on a grid, under three things that wander along lanes. Reward depends on one of them.

The agent is paid for standing in the green one's column. So of five factors it controls two, and
reward depends on two: its own column, but not its row, and the green wanderer, but not the others.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt8

from acf_jax.worlds.env import Env

LANES, ROWS, COLUMNS = 3, 5, 6
SIZES = np.array([ROWS, COLUMNS, *[COLUMNS] * LANES])
MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
COLOURS = np.array([(255, 255, 255), (230, 50, 50), (50, 200, 70), (60, 110, 250)], np.uint8)
SIZE, CELL_HEIGHT, CELL_WIDTH = 32, 4, 5

# The agent's row and column, then the columns of the red, the green and the blue wanderer.
State = Int[Array, " 5"]


def reset(key: PRNGKeyArray) -> State:
    return jax.random.randint(key, SIZES.shape, 0, SIZES)


def step(state: State, action: Int[Array, ""], key: PRNGKeyArray) -> State:
    """Each wanderer goes left, stays or goes right, whatever the agent does."""
    drift = jax.random.randint(key, (LANES,), -1, 2)
    return jnp.clip(state + jnp.hstack([jnp.asarray(MOVES)[action], drift]), 0, SIZES - 1)


def render(state: State) -> UInt8[Array, "32 32 3"]:
    y, x = np.mgrid[:SIZE, :SIZE]
    rows = jnp.hstack([LANES + state[0], jnp.arange(LANES)])
    image = jnp.zeros((SIZE, SIZE, 3), jnp.uint8)
    for row, column, colour in zip(rows, state[1:], COLOURS, strict=True):
        inside = (y // CELL_HEIGHT == row) & ((x - 1) // CELL_WIDTH == column)
        image = jnp.where(inside[..., None], colour, image)
    return image


def factors(state: State) -> Float[Array, " 5"]:
    return state.astype(float)


def reward(
    before: Float[Array, " 5"], action: Int[Array, ""], after: Float[Array, " 5"]
) -> Float[Array, ""]:
    return (after[1] == after[3]).astype(float)


ENV = Env(
    reset,
    step,
    render,
    factors,
    factor_names=("row", "column", "red", "green", "blue"),
    controllable=(True, True, False, False, False),
    action_names=("no-op", "up", "down", "left", "right"),
    noop=0,
    episode_length=10,
    reward=reward,
)
