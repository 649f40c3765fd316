"""What is checked of a source, before anything is collected from it."""

from acf_jax.cores import usable_memory
from acf_jax.errors import require

BESIDE_THE_FRAME = 200  # bytes a transition, at most: its action, reward, factors and indices


def check_seed(seed: int) -> None:
    require(0 <= seed < 2**31, f"--seed must be between 0 and {2**31 - 1}, not {seed}")


def check_room(transitions: int, frame_bytes: float, max_gigabytes: float) -> None:
    needed, free = transitions * int(frame_bytes + BESIDE_THE_FRAME), usable_memory()
    cause = f"{transitions:,} transitions need {needed // 10**7 / 100:,} GB, over the limit of"
    require(
        needed <= max_gigabytes * 1e9,
        f"{cause} {max_gigabytes:g} GB: lower --transitions, or raise --max-gigabytes",
    )
    require(needed <= free, f"{cause} {free / 1e9:.1f} GB of free memory: lower --transitions")


def check_actions(count: int, continuous: bool, noop: int | None, takes_continuous: bool) -> None:
    require(
        takes_continuous or not continuous,
        "these actions are continuous, and this method needs discrete actions: "
        "use acf_sparse.py, or bin them first",
    )
    require(
        noop is None or continuous or 0 <= noop < count,
        f"--noop {noop} is out of range or never occurs: "
        f"the data's actions run from 0 to {count - 1}",
    )
