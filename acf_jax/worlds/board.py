"""Four pieces on a 7×7 board, drawn at 32×32. No two share a cell: 5,085,024 states."""

import heapq
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt8

from acf_jax.worlds.env import Env

SIDE, CELL, SIZE = 7, 4, 32
PIECES = ("red", "green", "blue", "gold")
COLOURS = np.array([(240, 50, 50), (50, 220, 70), (70, 110, 255), (250, 220, 50)])
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
State = Int[Array, "4 2"]  # each piece's row and column


def reset(key: PRNGKeyArray) -> State:
    cells = jax.random.choice(key, SIDE**2, (len(PIECES),), replace=False)
    return jnp.stack(jnp.divmod(cells, SIDE), 1)


def step(state: State, action: Int[Array, ""], key: PRNGKeyArray) -> State:
    """A piece stays where it is if the edge or another piece is in its way."""
    piece, way = jnp.divmod(action - 1, len(MOVES))
    target = jnp.clip(state[piece] + jnp.asarray(list(MOVES.values()))[way], 0, SIDE - 1)
    blocked = (action == 0) | (state == target).all(1).any()
    return jnp.where(blocked, state, state.at[piece].set(target))


def render(state: State) -> UInt8[Array, "32 32 3"]:
    cells = np.mgrid[:SIZE, :SIZE].transpose(1, 2, 0) // CELL
    covered = (cells[:, :, None] == state).all(-1)
    margin = 60 * (cells.max(-1, keepdims=True) >= SIDE)
    return (covered.astype(int) @ COLOURS + margin).astype(jnp.uint8)


def shortest(start: State, goal: State) -> int:
    """The fewest moves from one state to another, by A*: there are too many states to list."""
    first, last = (tuple(map(tuple, state.tolist())) for state in (start, goal))

    def ahead(cells: tuple) -> int:
        return sum(abs(r - y) + abs(c - x) for (r, c), (y, x) in zip(cells, last, strict=True))

    queue, seen = [(ahead(first), ahead(first), first)], set()
    while True:
        total, left, cells = heapq.heappop(queue)
        if not left:
            return total
        if cells in seen:
            continue
        seen.add(cells)
        for (piece, (row, column)), (down, right) in itertools.product(
            enumerate(cells), MOVES.values()
        ):
            target = row + down, column + right
            if target not in cells and 0 <= min(target) and max(target) < SIDE:
                after = (*cells[:piece], target, *cells[piece + 1 :])
                heapq.heappush(queue, (total - left + 1 + ahead(after), ahead(after), after))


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
