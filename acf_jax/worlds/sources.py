"""From a run's arguments to its training and held-out transitions."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.data import transitions
from acf_jax.data.dataset import HELD_OUT, MIN_ROWS, Transitions, hold_out
from acf_jax.errors import require
from acf_jax.worlds import builtin

ENV_ONLY = {"noise": 0.0, "policy": "uniform"}


def data_name(args: dict[str, Any]) -> str:
    if args["data"] is None:
        return args["env"]
    path = Path(args["data"]).absolute()
    return path.stem if path.is_file() else (path.parent if path.name == "data" else path).name


def read(args: dict[str, Any], needs_noop: bool = False) -> tuple[Transitions, Transitions]:
    for name, default in ENV_ONLY.items():
        require(args[name] == default, f"--{name} applies to --env, not to --data")
    data = transitions.load(
        args["data"], transitions.ReadOptions(**args["read"]), args["transitions"]
    )
    print(data.describe())
    noop, count = args["noop"], len(data.action_names)
    require(
        noop is not None or not needs_noop,
        "this method needs to know which action does nothing: pass --noop",
    )
    require(
        noop is None or 0 <= noop < count,
        f"--noop {noop} is out of range or never occurs: "
        f"the data's actions run from 0 to {count - 1}",
    )
    require(len(data) >= 4, f"{len(data)} transitions are too few to train on and hold some out")
    train, held_out = hold_out(dataclasses.replace(data, noop=noop))
    require(
        not needs_noop or np.any(train.actions == noop),
        f"the no-op, action {noop}, never occurs in the training data: check --noop",
    )
    if held_out.factors is not None and len(held_out) < MIN_ROWS:
        print(f"not scored: {len(held_out)} held-out transitions are fewer than {MIN_ROWS}")
        held_out = dataclasses.replace(held_out, factors=None)
    return train, held_out


def collect(args: dict[str, Any]) -> tuple[Transitions, Transitions]:
    noop = builtin.make(args["env"]).noop
    require(args["noop"] in (None, noop), f"{args['env']}'s no-op is action {noop}: drop --noop")
    size = builtin.TRANSITIONS if args["transitions"] is None else args["transitions"]
    draw = functools.partial(
        builtin.collect, args["env"], seed=args["seed"], noise=args["noise"], policy=args["policy"]
    )
    train = draw(size)
    print(train.describe())
    return train, draw(HELD_OUT, held_out=True)


def load(args: dict[str, Any], needs_noop: bool = False) -> tuple[Transitions, Transitions]:
    return collect(args) if args["data"] is None else read(args, needs_noop)
