"""How each column of a table reaches a method: crane through --data, the rest through --env."""

import dataclasses
from pathlib import Path
from typing import Any

import acf_sparse
import envs
from acf_jax.sweeps import grids
from benchmarks import crane


def public(*ids: str, **options: Any) -> dict[str, dict[str, Any]]:
    """Each id's flags, by a short name. Every method gets Sparse ACF's frames."""
    gym = dataclasses.replace(acf_sparse.Args.gym, **options)
    short = (i.removeprefix("ALE/").removeprefix("MiniGrid-").rpartition("-v")[0] for i in ids)
    names = ("-".join([name, *options.values()]) for name in short)
    return {name: {"env": i, "gym": gym} for name, i in zip(names, ids, strict=True)}


SUITE = {
    name: flags
    for env_id, own in grids.SUITE
    for name, flags in public(env_id, **{flag: value for flag, [value] in own.items()}).items()
}
GAMES = ("Seaquest", "MsPacman", "Berzerk", "Freeway", "YarsRevenge", "Riverraid", "ChopperCommand")
TUNED = public(*(f"ALE/{game}-v5" for game in GAMES), "MiniGrid-DoorKey-6x6-v0")
UNSEEN = "SpaceInvaders Phoenix Carnival Centipede DonkeyKong Galaxian Gopher MarioBros".split()
GRIDS = ("LavaGapS7", "DistShift1", "GoToDoor-6x6", "RedBlueDoors-6x6")
UNTUNED = public(
    *(f"ALE/{game}-v5" for game in UNSEEN),
    *(f"MiniGrid-{grid}-v0" for grid in GRIDS),
    *("MountainCar-v0", "CliffWalking-v1"),
)
PUBLIC = SUITE | TUNED | UNTUNED


def flags(world: str) -> dict[str, Any]:
    return {"noop": crane.ENV.noop} if world == "crane" else PUBLIC.get(world, {"env": world})


def file(world: str, seed: int, folder: Path) -> str | None:
    """The --data of the run in `folder`, recorded now."""
    if world != "crane":
        return None
    envs.export(envs.collect(crane.ENV, crane.TRANSITIONS, seed), folder.with_suffix(".npz"))
    return str(folder.with_suffix(".npz"))
