"""The names that `errors` offered in release 0.1."""

from acf_jax.commands import T, command, parse
from acf_jax.errors import InputError, reading, require
