"""Copies of a Gymnasium environment as one vector environment, of the quickest kind that fits."""

import dataclasses
import functools
import multiprocessing
import sys
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from acf_jax.cores import usable_cores
from acf_jax.data.preparation import Preparation
from acf_jax.errors import require
from acf_jax.worlds.observing import observed

# The step after an episode's last one ignores its action, and gives the next one's first frame.
AUTORESET = AutoresetMode.NEXT_STEP
WORTH_PROCESSES = 5_000  # transitions: fewer are over before the processes have started


def factors_in(info: dict[str, Any]) -> dict[str, float]:
    factors = info.get("factors", {})
    require(
        isinstance(factors, Mapping) and all(np.ndim(value) == 0 for value in factors.values()),
        "info['factors'] must be a dictionary from each true factor's name to a number",
    )
    return dict(factors)


class OnlyFactors(gymnasium.Wrapper):
    """Cuts `info` down to an array of the true factors: the rest is slow to batch and to send."""

    def __init__(self, env: gymnasium.Env, names: tuple[str, ...]) -> None:
        super().__init__(env)
        self.names = names

    def cut(self, info: dict[str, Any]) -> dict[str, Any]:
        if not self.names:
            return {}
        require(
            set(self.names) <= set(info.get("factors", ())),
            f"info['factors'] must hold {', '.join(self.names)} after every reset and step",
        )
        return {"factors": np.array([info["factors"][name] for name in self.names], float)}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self.cut(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self.cut(info)


def recipe(env: Any) -> EnvSpec:
    """What makes `env` again, even in a process where its id was never registered."""
    made = env.unwrapped.spec
    return dataclasses.replace(
        gymnasium.spec(made.id), kwargs=made.kwargs, disable_env_checker=True
    )


def one_copy(
    spec: EnvSpec, preparation: Preparation, cut: int, factor_names: tuple[str, ...]
) -> gymnasium.Env:
    env = observed(gymnasium.make(spec), preparation)
    return OnlyFactors(gymnasium.wrappers.TimeLimit(env, cut), factor_names)


def native_fits(spec: EnvSpec, preparation: Preparation) -> bool:
    """Whether Atari's own vector environment gives the frames that `one_copy` would."""
    settings = {"game", "repeat_action_probability", "full_action_space", "frameskip"}
    return (
        spec.entry_point == "ale_py.env:AtariEnv"
        and spec.kwargs.keys() == settings | {"max_num_frames_per_episode"}
        and isinstance(spec.kwargs["frameskip"], int)
        and not (spec.additional_wrappers or spec.max_episode_steps)
        and (preparation["source"], preparation["stack"]) == ("image", 1)
    )


def native(spec: EnvSpec, preparation: Preparation, cut: int, copies: int) -> VectorEnv:
    """Atari in threads, without the preprocessing that it does by default.

    An episode's last step comes with an old frame and cannot be used, so it gets one step more.
    """
    from ale_py.vector_env import AtariVectorEnv

    skip = spec.kwargs["frameskip"] * preparation["repeat"]
    longest = min((cut + 1) * skip, spec.kwargs["max_num_frames_per_episode"] or 2**31 - 1)
    return AtariVectorEnv(
        **spec.kwargs | {"frameskip": skip, "max_num_frames_per_episode": longest},
        num_envs=copies,
        batch_size=(copies + 1) // 2,  # half go on stepping while the others are stored
        num_threads=min(copies, len(usable_cores())),
        autoreset_mode=AUTORESET,
        img_height=preparation["shape"][0],
        img_width=preparation["shape"][1],
        grayscale=False,
        stack_num=1,
        maxpool=False,
        noop_max=0,
        reward_clipping=False,
        use_fire_reset=False,
    )


@contextmanager
def main_hidden() -> Iterator[None]:
    """A spawned process runs the user's script again, unless it is told of none."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def vector_env(
    spec: EnvSpec,
    preparation: Preparation,
    cut: int,
    factor_names: tuple[str, ...],
    sizes: list[int],
) -> VectorEnv:
    """One copy for each of `sizes`. The number of cores changes nothing but the speed."""
    if native_fits(spec, preparation):
        return native(spec, preparation, cut, len(sizes))
    copies = [functools.partial(one_copy, spec, preparation, cut, factor_names)] * len(sizes)
    slow = preparation["source"] == "render" or "game" in spec.kwargs
    can_spawn = len(usable_cores()) > 1 and not multiprocessing.current_process().daemon
    if slow and can_spawn and sum(sizes) >= WORTH_PROCESSES:
        with main_hidden():  # and never a fork, which can hang once JAX has started
            return AsyncVectorEnv(copies, context="spawn", autoreset_mode=AUTORESET)
    return SyncVectorEnv(copies, autoreset_mode=AUTORESET)
