"""The names that `compiling` offered in release 0.1."""

import functools
from collections.abc import Callable

import jax

from acf_jax.training.compiling import WITHOUT_YNNPACK, jit, known


def compile_quickly(level: int) -> Callable:
    """`jax.jit` for f(function, args, ...), at one of XLA's optimisation levels."""
    options = {"xla_backend_optimization_level": level}
    return functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=options)
