"""The names that `worlds` offered in release 0.1."""

from acf_jax.worlds.env import Env
