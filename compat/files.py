"""The names that `files` offered in release 0.1."""

from acf_jax.files import whole, write_json, write_text
