"""The names that `minari_reader` offered in release 0.1."""

from acf_jax.data.arrays import Column
from acf_jax.data.minari_reader import INSTALL, is_minari, open_minari
from acf_jax.errors import InputError, require
