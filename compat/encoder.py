"""The names that `encoder` offered in release 0.1."""

from acf_jax.nets.encoder import COORDINATES, HIDDEN, WIDTH, Encoder, sum_rows
from acf_jax.nets.layers import MLP, Linear, weights_only
from acf_jax.nets.patches import GRID, PLACES, Patches, cut
from acf_jax.nets.standard import Observations
