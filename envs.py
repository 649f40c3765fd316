"""Collect transitions from an environment, and export them as an .npz."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt8

from dataset import HELD_OUT, Transitions
from errors import command, require
from files import whole
from worlds import Env, fourrooms, taxi

EnvName = Literal["taxi", "doorkey", "fourrooms", "fourrooms-ball"]
Policy = Literal["uniform", "skewed"]
ENV_NAMES: tuple[str, ...] = get_args(EnvName)
TRANSITIONS = 50_000
EPISODES_AT_ONCE = 250


@functools.cache
def make(name: str) -> Env:
    require(name in ENV_NAMES, f"unknown environment {name!r}: choose from {', '.join(ENV_NAMES)}")
    if name == "doorkey":
        from worlds import doorkey  # importing navix takes seconds

        return doorkey.ENV
    return taxi.ENV if name == "taxi" else fourrooms.make(ball=name == "fourrooms-ball")


def skewed_logits(factors: Float[Array, " F"], num_actions: int) -> Float[Array, " A"]:
    """A policy with full support whose favourite action changes with the first two factors."""
    phase = 2 * jnp.pi * jnp.arange(num_actions) / num_actions
    return 1.5 * jnp.cos(phase + 0.9 * factors[0] + 0.4 * factors[1])


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def rollouts(
    env: Env, noise: float, policy: str, key: PRNGKeyArray, batch: int
) -> tuple[UInt8[Array, "E T H W 3"], Int[Array, "E T"], Float[Array, "E T F"]]:
    """Frames, actions and factors of a batch of episodes. Each episode's last action is unused."""

    def advance(state: Any, key: PRNGKeyArray) -> tuple[Any, tuple[Array, Array, Array]]:
        action_key, step_key, noise_key = jax.random.split(key, 3)
        frame, factors = env.render(state), env.factors(state)
        if noise:
            noisy = frame + 255 * noise * jax.random.normal(noise_key, frame.shape)
            frame = jnp.clip(jnp.round(noisy), 0, 255).astype(jnp.uint8)
        logits = (policy == "skewed") * skewed_logits(factors, len(env.action_names))
        action = jax.random.categorical(action_key, logits)
        return env.step(state, action, step_key), (frame, action, factors)

    def episode(key: PRNGKeyArray) -> tuple[Array, Array, Array]:
        keys = jax.random.split(key, env.episode_length + 2)
        return jax.lax.scan(advance, env.reset(keys[0]), keys[1:])[1]

    return jax.vmap(episode)(jax.random.split(jax.random.fold_in(key, batch), EPISODES_AT_ONCE))


def collect(
    env: Env | str,
    transitions: int = TRANSITIONS,
    seed: int = 0,
    *,
    noise: float = 0.0,
    policy: Policy = "uniform",
    held_out: bool = False,
) -> Transitions:
    """Short episodes from exploring starts. `held_out` draws them from a separate random stream."""
    require(transitions > 0, f"--transitions must be at least 1, not {transitions}")
    require(0 <= noise < np.inf, f"--noise must be 0 or more, not {noise}")
    require(0 <= seed < 2**31, f"--seed must be between 0 and {2**31 - 1}, not {seed}")
    env = make(env) if isinstance(env, str) else env
    length = env.episode_length
    episodes = -(-transitions // length)
    key = jax.random.fold_in(jax.random.key(seed), 1 + held_out)
    arrays: list[np.ndarray] = []
    for batch, start in enumerate(range(0, episodes, EPISODES_AT_ONCE)):
        parts = jax.device_get(rollouts(env, noise, policy, key, batch))
        arrays = arrays or [np.empty((episodes, *p.shape[1:]), p.dtype) for p in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[start : start + EPISODES_AT_ONCE] = part[: episodes - start]
    frames, actions, factors = (array.reshape(-1, *array.shape[2:]) for array in arrays)
    episode = np.arange(transitions) // length
    source = np.arange(transitions) + episode
    return Transitions(
        frames,
        source,
        source + 1,
        actions[source],
        episode,
        env.action_names,
        env.noop,
        factors[source],
        env.factor_names,
        env.controllable,
    )


def export(data: Transitions, path: Path) -> None:
    arrays = {
        "observations": data.frames[data.source],
        "next_observations": data.frames[data.target],
        **{name: getattr(data, name) for name in ("actions", "episodes", "action_names")},
        **{name: getattr(data, name) for name in ("factors", "factor_names", "controllable")},
    }
    with whole(path) as file:
        np.savez_compressed(file, **arrays)


@dataclass(frozen=True)
class Args:
    out: Path
    """the .npz to write"""
    env: EnvName = "taxi"
    """the environment"""
    seed: int = 0
    """gives the data that a run with this seed gets"""
    split: Literal["train", "test"] = "train"
    """the episodes that a run trains on, or the ones that it is scored on"""
    transitions: int | None = None
    """how many; None is what a run uses: 50,000 to train and 10,000 to test"""
    noise: float = 0.0
    """standard deviation of pixel noise, where white is 1"""
    policy: Policy = "uniform"
    """the policy that collects the data"""


def main(args: Args) -> None:
    require(not args.out.exists(), f"{args.out} exists: remove it or choose another --out")
    test = args.split == "test"
    size = (HELD_OUT if test else TRANSITIONS) if args.transitions is None else args.transitions
    data = collect(args.env, size, args.seed, noise=args.noise, policy=args.policy, held_out=test)
    export(data, args.out)
    print(f"{data.describe()}\nwrote {args.out}; train on it with --noop {data.noop}")


if __name__ == "__main__":
    command(main, Args)
