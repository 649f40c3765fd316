"""What a JAX world is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt8


@dataclass(frozen=True)
class Env:
    """Pure functions of one state, ready for `jit` and `vmap`. Nothing resets by itself."""

    reset: Callable[[PRNGKeyArray], Any]
    step: Callable[[Any, Int[Array, ""], PRNGKeyArray], Any]
    render: Callable[[Any], UInt8[Array, "H W 3"]]
    factors: Callable[[Any], Float[Array, " F"]]
    factor_names: tuple[str, ...]
    controllable: tuple[bool, ...]
    action_names: tuple[str, ...]
    noop: int
    episode_length: int
    reward: Callable[..., Float[Array, ""]] | None = None  # of (factors, action, next factors)
