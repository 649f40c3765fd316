"""A run's encoder as a function of observations, as the environment or the file gave them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
from jaxtyping import Array, Float

from acf_jax.store.encoders import encode, read_encoder


def load_encoder(folder: Path | str) -> Callable[[Any], Float[Array, "N K"]]:
    """A run's encoder: uint8 images (N, H, W, C), or vectors (N, D), to latents (N, K)."""
    return partial(encode, jax.device_put(read_encoder(Path(folder).expanduser())))
