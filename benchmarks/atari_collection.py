"""Atari transitions collected a second, by `--env` and by a plain loop with the same preparation.

    python benchmarks/atari_collection.py

Both times include making the environments, and neither includes imports.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from acf_jax.data.preparation import Preparation, prepare
from acf_jax.data.transitions import ReadOptions
from acf_jax.worlds import gym, sources


def plain_loop(env_id: str, preparation: Preparation, transitions: int) -> list[np.ndarray]:
    """The frames of one `gymnasium.make` environment, under the same policy and episode cut."""
    import gymnasium

    env = gymnasium.make(env_id, max_episode_steps=gym.GymOptions.episode_steps)
    rng, action = np.random.default_rng(0), 0
    frames = [prepare(preparation, env.reset(seed=0)[0])]
    for _ in range(transitions):
        action = action if rng.random() < 0.5 else env.action_space.sample()
        observation, _, terminated, truncated, _ = env.step(action)
        frames.append(prepare(preparation, observation))
        if terminated or truncated:
            frames.append(prepare(preparation, env.reset()[0]))
    env.close()
    return frames


def collection_speed(
    env_id: str = "ALE/Seaquest-v5",
    training: int = gym.TRANSITIONS,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Transitions a second, for as many as a run collects with this --transitions."""
    args = {"env": env_id, "seed": 0, "read": asdict(ReadOptions())}
    preparation = sources.draw(args, (1, 0))[0].preparation or {}
    sizes = sources.usual_sizes(env_id, training)
    plain_loop(env_id, preparation, 1)

    def rate(collect: Callable[[], object]) -> float:
        start = clock()
        collect()
        return sum(sizes) / (clock() - start)

    ours = rate(lambda: sources.draw(args, sizes))
    plain = rate(lambda: plain_loop(env_id, preparation, sum(sizes)))
    return {"ours": ours, "plain": plain, "speedup": ours / plain}


if __name__ == "__main__":
    print(json.dumps(collection_speed()))
