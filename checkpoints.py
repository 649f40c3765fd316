"""The files of a run folder: config.json, and pytrees as .npz archives of named arrays."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree, Shaped

from arrays import open_npz
from encoder import Encoder
from errors import reading, require
from files import whole

FORMAT_VERSION = 1
CONFIG, ENCODER, STATE = "config.json", "encoder.npz", "state.npz"
LOSSES, METRICS = "losses.csv", "metrics.json"
CONFIG_KEYS = (
    "method",
    "method_hash",
    "data_hash",
    "args",
    "image_shape",
    "action_names",
    "created",
    "versions",
)
Tree = TypeVar("Tree")


def named_leaves(tree: PyTree) -> dict[str, Any]:
    leaves = jax.tree_util.tree_leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def save_tree(path: Path, tree: PyTree) -> None:
    with whole(path) as file:
        np.savez(file, **named_leaves(tree))


def load_tree(path: Path, like: Tree) -> Tree:
    """The arrays of `path` in the structure of `like`, with every name, shape and type checked."""
    require(path.is_file(), f"{path} is missing")
    with reading(path, "a checkpoint"):
        saved, wanted = open_npz(path), named_leaves(like)
        odd = sorted(saved.keys() ^ wanted.keys())
        require(
            not odd, f"this is not a checkpoint of this model: they differ in {', '.join(odd[:3])}"
        )
        for name, leaf in wanted.items():
            found = f"{saved[name].dtype}{list(saved[name].shape)}"
            expected = f"{leaf.dtype}{list(leaf.shape)}"
            require(found == expected, f"{name} is {found}, but the run's settings need {expected}")
        with np.load(path, allow_pickle=False) as archive:
            return jax.tree.unflatten(jax.tree.structure(like), [archive[name] for name in wanted])


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    require(path.is_file(), f"{folder} is not a run folder: it has no {CONFIG}")
    with reading(path, "a run's settings"):
        config = json.loads(path.read_bytes())
        version = config.get("format_version") if isinstance(config, dict) else None
        require(isinstance(version, int), "this is not a run's config: it has no format_version")
        require(
            config["format_version"] <= FORMAT_VERSION,
            f"format version {version} is newer than this code's {FORMAT_VERSION}: upgrade it",
        )
        missing = [key for key in CONFIG_KEYS if key not in config]
        require(not missing, f"it lacks {', '.join(missing)}")
    return config


def read_encoder(folder: Path) -> Encoder:
    config = read_config(folder)

    def build() -> Encoder:
        mean = jnp.zeros(config["image_shape"])
        scale = jnp.zeros(()) if mean.ndim == 3 else mean
        return Encoder(mean, scale, config["args"]["latent_dim"], key=jax.random.key(0))

    with reading(folder / CONFIG, "a run's settings"):
        like = jax.eval_shape(build)
    return load_tree(folder / ENCODER, like)


@jax.jit
def encode(encoder: Encoder, observations: Shaped[Array, "N ..."]) -> Float[Array, "N K"]:
    shape, images = encoder.input_mean.shape, encoder.input_mean.ndim == 3
    if images and shape[2] == 1 and observations.shape[1:] == shape[:2]:
        observations = observations[..., None]
    require(
        observations.shape[1:] == shape,
        f"this encoder takes a batch of observations of shape {shape}, "
        f"not an array of shape {observations.shape}",
    )
    require(
        not images or jnp.issubdtype(observations.dtype, jnp.integer),
        f"images must be uint8, not {observations.dtype}",
    )
    return encoder(observations)


def load_encoder(folder: Path | str) -> Callable[[Any], Float[Array, "N K"]]:
    """A run's encoder: uint8 images (N, H, W, C), or vectors (N, D), to latents (N, K)."""
    return partial(encode, jax.device_put(read_encoder(Path(folder).expanduser())))
