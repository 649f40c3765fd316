"""Collect transitions from an environment, and export them as an .npz."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from acf_jax.commands import command
from acf_jax.data.dataset import HELD_OUT, Transitions
from acf_jax.errors import require
from acf_jax.files import whole
from acf_jax.worlds import Env
from acf_jax.worlds.builtin import (
    ENV_NAMES,
    EPISODES_AT_ONCE,
    TRANSITIONS,
    EnvName,
    Policy,
    collect,
    make,
    rollouts,
    skewed_logits,
)

__all__ = [
    "ENV_NAMES", "EPISODES_AT_ONCE", "HELD_OUT", "TRANSITIONS", "Args", "Env", "EnvName", "Policy",
    "Transitions", "collect", "export", "main", "make", "rollouts", "skewed_logits",
]  # fmt: skip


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
