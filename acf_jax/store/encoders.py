"""A run's encoder: its kind, reading it back, and applying it to frames."""

import contextlib
import dataclasses
import itertools
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from acf_jax.data.transitions import Transitions
from acf_jax.errors import InputError, reading, require
from acf_jax.modules import apply, in_float32, in_pieces
from acf_jax.nets import ENCODERS
from acf_jax.store.checkpoints import load_tree
from acf_jax.store.configs import CONFIG, ENCODER, read_config

EXPORTED = "exported"  # the kind of a user's own encoder


def kind_of(encoder: Any, frames: Shaped[np.ndarray, "N ..."], latent_dim: int) -> tuple[str, int]:
    """A built-in encoder's name and the size that it was built with, if they build it again."""
    latents = jax.eval_shape(lambda x: apply(encoder, x, training=False), frames).shape
    require(
        latents[:-1] == (len(frames),),
        f"the encoder must give each observation a vector, not an array of shape {latents[1:]}",
    )
    shapes = eqx.filter_eval_shape(lambda e: e, encoder)
    for name, size in itertools.product(ENCODERS, {latent_dim, latents[1]}):
        with contextlib.suppress(InputError):  # some take only images
            if eqx.tree_equal(blank(name, frames.shape[1:], size), shapes):
                return name, size
    return EXPORTED, latents[1]


def blank(name: str, shape: tuple[int, ...], latent_dim: int) -> Any:
    def build() -> Any:
        mean = jnp.zeros(shape)
        scale = jnp.zeros(()) if mean.ndim == 3 else mean
        return ENCODERS[name](mean, scale, latent_dim, key=jax.random.key(0))

    return jax.eval_shape(build)


def read_encoder(folder: Path) -> Any:
    config = read_config(folder)
    kind = config.get("encoder", "patches")  # format 1 had no other
    if kind == EXPORTED:
        from acf_jax.store.exporting import read_exported

        encoder = read_exported(folder)
        saved = load_tree(folder / ENCODER, {"weights": encoder.weights})
        return dataclasses.replace(encoder, **saved)
    with reading(folder / CONFIG, "a run's settings"):
        require(kind in ENCODERS, f"its encoder, {kind!r}, is unknown to this code: upgrade it")
        like = blank(kind, tuple(config["image_shape"]), latent_count(config))
    return load_tree(folder / ENCODER, like)


def latent_count(config: dict[str, Any]) -> int:
    return config.get("encoder_size") or config["args"]["latent_dim"]


@jax.jit
@in_float32
def table_of(encoder: Any, x: Shaped[Array, "N ..."]) -> Float[Array, "N C"]:
    """What variables are read from: the latents, then a slot encoder's features or a vector."""
    if hasattr(encoder, "slots"):
        x = encoder.features(x)
    return jnp.hstack([encoder(x), x]) if x.ndim == 2 else encoder(x)


def tabulated(encoder: Any, data: Transitions, indexed: Any = None) -> Transitions:
    """`data` with each frame's row of the table in its place. `indexed` may have saved work."""
    frames = indexed if hasattr(encoder, "slots") and indexed is not None else data.frames
    used, where = np.unique([data.source, data.target], return_inverse=True)
    source, target = where.reshape(2, -1)
    table = in_pieces(table_of, encoder, frames, used)
    return dataclasses.replace(data, frames=table, source=source, target=target)
