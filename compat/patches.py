"""The names that `patches` offered in release 0.1."""

from acf_jax.nets.patches import GRID, MAX_INDEX_BYTES, PLACES, Images, Patches, cut, index
