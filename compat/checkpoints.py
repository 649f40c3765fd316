"""The names that `checkpoints` offered in release 0.1."""

from acf_jax.data.arrays import open_npz
from acf_jax.errors import reading, require
from acf_jax.files import whole
from acf_jax.nets.encoder import Encoder
from acf_jax.store.checkpoints import (
    CONFIG,
    CONFIG_KEYS,
    ENCODER,
    FORMAT_VERSION,
    LOSSES,
    METRICS,
    STATE,
    Tree,
    load_tree,
    named_leaves,
    read_config,
    save_tree,
)
from acf_jax.store.encoders import encode, read_encoder
from acf_jax.store.loading import load_encoder
