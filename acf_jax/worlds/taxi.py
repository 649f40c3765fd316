"""Dietterich's 5×5 Taxi, drawn at 32×32."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from acf_jax.worlds.env import Env

CELL, SIZE, INTERACT = 6, 32, 5
MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])
DEPOTS = np.array([(0, 0), (0, 4), (4, 0), (4, 3)])
COLOURS = np.array([(230, 50, 50), (50, 200, 70), (240, 210, 40), (60, 110, 250)], np.uint8)
WALL_ON_LEFT = np.zeros((5, 5), bool)
WALL_ON_LEFT[:2, 2] = WALL_ON_LEFT[3:, 1] = WALL_ON_LEFT[3:, 3] = True


class State(NamedTuple):
    taxi: Int[Array, " 2"]
    passenger: Int[Array, " 2"]
    goal: Int[Array, ""]
    in_taxi: Bool[Array, ""]


def reset(key: PRNGKeyArray) -> State:
    """The taxi starts on the passenger half the time, and carries them in half of those."""
    u = jax.random.uniform(key, (6,))
    taxi, passenger = (5 * u[:4]).astype(int).reshape(2, 2)
    taxi = jnp.where(u[4] < 0.5, passenger, taxi)
    return State(taxi, passenger, (4 * u[5]).astype(int), u[4] < 0.25)


def step(state: State, action: Int[Array, ""], key: PRNGKeyArray) -> State:
    target = jnp.clip(state.taxi + jnp.asarray(MOVES)[action], 0, 4)
    wall = jnp.asarray(WALL_ON_LEFT)[target[0], jnp.maximum(target[1], state.taxi[1])]
    taxi = jnp.where(wall & (target[1] != state.taxi[1]), state.taxi, target)
    passenger = jnp.where(state.in_taxi, taxi, state.passenger)
    swap = (action == INTERACT) & jnp.all(taxi == passenger)
    return State(taxi, passenger, state.goal, state.in_taxi ^ swap)


def render(state: State) -> UInt8[Array, "32 32 3"]:
    y, x = np.mgrid[:SIZE, :SIZE]
    border = (np.minimum(y, x) == 0) | (np.maximum(y, x) == SIZE - 1)
    row, column = np.clip((np.stack([y, x]) - 1) // CELL, 0, 4)
    walls = border | (WALL_ON_LEFT[row, column] & ((x - 1) % CELL == 0))

    def offset(cell: Int[Array, " 2"]) -> Float[Array, "2 32 32"]:
        return jnp.abs(jnp.stack([y, x]) - (CELL * cell[:, None, None] + 3.5))

    colour = jnp.asarray(COLOURS)[state.goal]
    layers = [
        (offset(jnp.asarray(DEPOTS)[state.goal]).max(0) < 3, colour // 3),
        (walls, 128),
        (state.in_taxi & border & ((y + x) // 2 % 2 == 0), 255),
        (offset(state.taxi).max(0) == 2.5, 255),
        ((offset(state.passenger) ** 2).sum(0) < 4, colour),
    ]
    image = jnp.zeros((SIZE, SIZE, 3), jnp.uint8)
    for mask, paint in layers:
        image = jnp.where(mask[..., None], paint, image)
    return image


def factors(state: State) -> Float[Array, " 6"]:
    return jnp.hstack(list(state)).astype(float)


ENV = Env(
    reset,
    step,
    render,
    factors,
    factor_names=(
        "taxi row",
        "taxi column",
        "passenger row",
        "passenger column",
        "goal",
        "in taxi",
    ),
    controllable=(True, True, True, True, False, True),
    action_names=("no-op", "up", "down", "left", "right", "interact"),
    noop=0,
    episode_length=10,
)
