"""A run's encoder as a function of observations, as the environment or the file gave them."""

import functools
import os
import threading
from pathlib import Path
from typing import Any

import jax
import psutil
from jax._src.xla_bridge import backends_are_initialized  # no public way to ask
from jaxtyping import Array, Float

from acf_jax.data.preparation import prepare
from acf_jax.errors import require
from acf_jax.store.checkpoints import read_config
from acf_jax.store.encoders import SavedEncoder, encode, read_encoder

STRANDED: set[int] = set()  # processes that were forked from one where JAX had started


def note_fork() -> None:
    if backends_are_initialized():
        STRANDED.add(os.getpid())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=note_fork)
    if psutil.Process().num_threads() <= threading.active_count():
        note_fork()  # it came before this import, if JAX has started and has no threads


def check_not_forked() -> None:
    require(
        os.getpid() not in STRANDED,
        "this process was forked after JAX started, so JAX would hang: start workers with 'spawn' "
        "(DataLoader's multiprocessing_context, AsyncVectorEnv's context, "
        "SubprocVecEnv's start_method)",
    )


class LoadedEncoder:
    """Its files are read and checked at once, but JAX starts only when it is first called."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.preparation = read_config(folder).get("preparation")
        self.encoder = read_encoder(folder)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.folder,)  # a spawned worker reads the files for itself

    @functools.cached_property
    def on_device(self) -> SavedEncoder:
        with jax.ensure_compile_time_eval():  # the first call may come under jit
            return jax.device_put(self.encoder)

    def __call__(self, observations: Any) -> Float[Array, "*N K"]:
        check_not_forked()
        return encode_any(self.on_device, prepare(self.preparation, observations))


@jax.jit
def encode_any(encoder: SavedEncoder, frames: Array) -> Float[Array, "*N K"]:
    shape = tuple(encoder.input_shape)
    grey = shape[:2] if shape[2:] == (1,) else shape
    if frames.shape in (shape, grey):
        return encode(encoder, frames[None])[0]
    return encode(encoder, frames)


def load_encoder(folder: Path | str) -> LoadedEncoder:
    """A run's encoder: a batch of observations to latents (N, K), or one observation to (K,)."""
    return LoadedEncoder(Path(folder).expanduser())
