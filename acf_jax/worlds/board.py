"""A board of 7⁸ = 5,764,801 states, drawn at 32×32: four pieces on 7×7 cells.

Where one piece stands decides whether another can move, so a plan has to order their moves.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt8

from acf_jax.worlds import Env

SIDE, CELL, SIZE = 7, 4, 32
PIECES = {
    "red": (240, 70, 60),
    "green": (70, 220, 90),
    "blue": (80, 140, 255),
    "gold": (250, 210, 50),
}
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
RED, GREEN, BLUE, GOLD = range(4)
GAP = 3  # red meets a wall left of this column
# Factors that depend on each other. No action serves two parts, so their shortest plans add up.
PARTS = ([0, 1, 2], [3, 5, 6], [4], [7])
State = Int[Array, "4 2"]  # each piece's row and column


def reset(key: PRNGKeyArray) -> State:
    return jax.random.randint(key, (len(PIECES), 2), 0, SIDE)


def step(state: State, action: Int[Array, ""], key: PRNGKeyArray) -> State:
    """Red passes its wall only in green's row. Gold changes rows only while blue is out of the
    last two columns, and green changes columns only while gold is out of the last two rows."""
    piece, way = jnp.divmod(action - 1, len(MOVES))
    move = jnp.asarray(list(MOVES.values()))[way]
    target = jnp.clip(state[piece] + move, 0, SIDE - 1)
    crosses = (state[RED, 1] < GAP) != (target[1] < GAP)
    blocked = (
        ((piece == RED) & crosses & (state[RED, 0] != state[GREEN, 0]))
        | ((piece == GOLD) & (move[0] != 0) & (state[BLUE, 1] > 4))
        | ((piece == GREEN) & (move[1] != 0) & (state[GOLD, 0] > 4))
    )
    return jnp.where((action == 0) | blocked, state, state.at[piece].set(target))


def render(state: State) -> UInt8[Array, "32 32 3"]:
    """Each piece fills its own quarter of a cell, so none hides another."""
    y, x = np.mgrid[:SIZE, :SIZE]
    piece = 2 * (y % CELL >= CELL // 2) + (x % CELL >= CELL // 2)
    there = (state[piece] == np.stack([y, x], -1) // CELL).all(-1, keepdims=True)
    margin = 60 * (np.maximum(y, x) >= SIDE * CELL)[..., None]
    return jnp.where(there, np.array(list(PIECES.values()))[piece], margin).astype(jnp.uint8)


ENV = Env(
    reset,
    step,
    render,
    lambda state: state.ravel().astype(float),
    factor_names=tuple(f"{piece} {axis}" for piece in PIECES for axis in ("row", "column")),
    controllable=(True,) * 8,
    action_names=("no-op", *(f"{piece} {way}" for piece in PIECES for way in MOVES)),
    noop=0,
    episode_length=10,
)
