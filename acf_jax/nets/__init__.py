"""Layers and encoders."""

from collections.abc import Callable
from typing import Literal

from acf_jax.nets.cnn import CNN
from acf_jax.nets.encoder import Encoder
from acf_jax.nets.standard import StandardEncoder

EncoderName = Literal["patches", "cnn"]
# Each is built as `kind(mean, scale, latent_dim, key=key)`.
ENCODERS: dict[str, Callable[..., StandardEncoder]] = {"patches": Encoder, "cnn": CNN}
