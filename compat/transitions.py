"""The names that `transitions` offered in release 0.1."""

from acf_jax.data.dataset import Transitions
from acf_jax.data.transitions import ReadOptions, load
