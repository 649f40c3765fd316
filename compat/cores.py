"""The names that `cores` offered in release 0.1."""

from acf_jax.cores import usable_cores
from acf_jax.training.devices import device_count, share_cores
