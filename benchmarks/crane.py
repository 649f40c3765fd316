"""A world that took no part in any tuning. The methods get it as a file, through --data."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, UInt8

from acf_jax.worlds.env import Env

SIZES = np.array([7, 5, 6, 3])
# The factor that each action moves, and by how much. The lamp cycles; the rest stop at their ends.
EFFECTS = np.array([(0, -1), (0, 1), (1, -1), (0, 0), (1, 1), (2, -1), (2, 1), (3, 1)])
LAMP = np.array([(240, 70, 60), (250, 200, 50), (70, 220, 120)], np.uint8)
State = Int[Array, " 4"]


def reset(key: PRNGKeyArray) -> State:
    return jax.random.randint(key, (4,), 0, SIZES)


def step(state: State, action: Int[Array, ""], key: PRNGKeyArray) -> State:
    factor, change = jnp.asarray(EFFECTS)[action]
    moved = state.at[factor].add(change)
    return jnp.clip(moved.at[3].set(moved[3] % 3), 0, SIZES - 1)


def render(state: State) -> UInt8[Array, "30 44 3"]:
    y, x = np.mgrid[:30, :44]
    trolley, hook, truck, lamp = state
    across, down = jnp.abs(x - 4 - 5 * trolley), y - 7 - 3 * hook
    layers = [
        (y == 2, (110, 110, 110)),
        ((across == 0) & (y > 2) & (down < 0), (170, 170, 170)),
        ((across < 3) & (abs(y - 2) < 2), (250, 150, 30)),
        ((across < 2) & (down >= 0) & (down < 3), (245, 245, 245)),
        ((jnp.abs(x - 6 - 6 * truck) < 5) & (abs(y - 26) < 2), (60, 140, 250)),
        ((abs(x - 40) < 2) & (abs(y - 9) < 2), jnp.asarray(LAMP)[lamp]),
    ]
    image = jnp.full((30, 44, 3), 25, jnp.uint8)
    for mask, colour in layers:
        image = jnp.where(mask[..., None], jnp.asarray(colour, jnp.uint8), image)
    return image


ENV = Env(
    reset,
    step,
    render,
    lambda state: state.astype(float),
    factor_names=("trolley", "hook", "truck", "lamp"),
    controllable=(True,) * 4,
    action_names=("left", "right", "raise", "no-op", "lower", "reverse", "drive", "switch"),
    noop=3,
    episode_length=15,
)
TRANSITIONS = 30_000
