"""The names that `arrays` offered in release 0.1."""

from acf_jax.data.arrays import PIECE, Column, member, open_npz, read_header
from acf_jax.errors import require
