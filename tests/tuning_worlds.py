"""Two worlds for tuning and testing Sparse ACF: one with inertia, one with continuous actions."""

import numpy as np
from jaxtyping import Float, UInt8

from acf_jax.data.transitions import Transitions

SIZE, STEPS = 48, 50
PUSHES = np.array([(0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])


def render(state: Float[np.ndarray, "N 3"]) -> UInt8[np.ndarray, "N H W 3"]:
    """A disc at the first two factors, and a bar as long as the third. Each lies in 0-1."""
    y, x = np.mgrid[:SIZE, :SIZE].astype(np.float32)
    row, column, length = state.T.astype(np.float32)[..., None, None]
    disc = np.clip(3 - np.hypot(y - 3 - 21 * row, x - 3 - 25 * column), 0, 1)
    bar = (abs(y - 30) < 2) * np.clip(2 + 28 * length - x, 0, 1)
    return np.stack([30 + 220 * disc, 30 + 120 * disc + 100 * bar, 30 + 220 * bar], -1).astype("u1")


def collect(transitions: int, seed: int, *, inertia: bool, continuous: bool) -> Transitions:
    """With inertia, an action changes a velocity that no frame shows, and moves things later."""
    rng, episodes = np.random.default_rng(seed), transitions // STEPS
    shape = episodes, STEPS
    actions = rng.uniform(-1, 1, (*shape, 3)) if continuous else rng.integers(7, size=shape)
    pushes = actions if continuous else PUSHES[actions.astype(int)]
    states, velocity = [rng.random((episodes, 3))], np.zeros((episodes, 3))
    for push in pushes.swapaxes(0, 1):
        moved = states[-1] + (velocity if inertia else 0.1 * push)
        states.append(np.clip(moved, 0, 1))
        velocity = 0.8 * velocity * (moved == states[-1]) + 0.03 * push
    factors = np.stack(states, 1).reshape(-1, 3)
    episode = np.arange(episodes).repeat(STEPS)
    source = np.arange(len(episode)) + episode
    return Transitions(
        np.concatenate([render(piece) for piece in np.array_split(factors, 50)]),
        source,
        source + 1,
        actions.reshape(-1, 3).astype(np.float32) if continuous else actions.ravel(),
        episode,
        tuple(map(str, range(3 if continuous else 7))),
        None if continuous else 0,
        factors[source],
        ("row", "column", "length"),
        (True,) * 3,
    )
