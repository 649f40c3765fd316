"""How each world reaches a method: a built-in one through --env, and the rest through --data."""

from pathlib import Path
from typing import Any

import filelock

import envs
from acf_jax.worlds.builtin import WORLDS
from benchmarks import ROOT, crane, real_worlds


def flags(world: str) -> dict[str, Any]:
    if world in WORLDS:
        return {"env": world}
    if world == "crane":
        return {"noop": crane.ENV.noop}
    return {"noop": real_worlds.RECORDED[world].noop}


def file(world: str, seed: int, folder: Path) -> str | None:
    """The --data of the run in `folder`, recorded now if need be."""
    if world in WORLDS:
        return None
    if world == "crane":
        path = folder.with_suffix(".npz")
        envs.export(envs.collect(crane.ENV, crane.TRANSITIONS, seed), path)
        return str(path)
    with filelock.FileLock(ROOT / "runs" / f".recording-{world}"):  # once, for all seeds and jobs
        return str(real_worlds.dataset(world))
