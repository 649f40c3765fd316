"""A board of 7⁸ = 5,764,801 states, drawn at 32×32: four pieces, each on its own 7×7 field.

The pieces get in each other's way, so no plan can treat them one at a time in any order.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt8

from acf_jax.worlds import Env

SIDE, FIELD, CELL = 7, 16, 2
PIECES = {
    "red": (240, 70, 60),
    "green": (70, 220, 90),
    "blue": (80, 140, 255),
    "gold": (250, 210, 50),
}
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
RED, GREEN, BLUE, GOLD = range(4)
GAP = 3  # the wall in red's field lies left of this column, and is open in green's row
# Factors that depend on each other. No action serves two parts, so their shortest plans add up.
PARTS = ([0, 1, 2], [3, 5, 6], [4], [7])
State = Int[Array, "4 2"]  # each piece's row and column


def reset(key: PRNGKeyArray) -> State:
    return jax.random.randint(key, (len(PIECES), 2), 0, SIDE)


def step(state: State, action: Int[Array, ""], key: PRNGKeyArray) -> State:
    """Red passes its wall only in green's row. Gold changes rows only while blue is on the left,
    and green changes columns only while gold is in the upper part."""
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
    y, x = np.mgrid[: 2 * FIELD, : 2 * FIELD]
    image = jnp.zeros((2 * FIELD, 2 * FIELD, 3), jnp.uint8)
    image = jnp.where(((x == CELL * GAP + 1) & (y < FIELD))[..., None], 70, image)
    for piece, colour in enumerate(PIECES.values()):
        top, left = FIELD * np.array(divmod(piece, 2)) + CELL * state[piece]
        covered = (abs(y - top - 1) <= 1) & (abs(x - left - 1) <= 1)
        image = jnp.where(covered[..., None], jnp.asarray(colour, jnp.uint8), image)
    return image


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
