"""`jit`, with the XLA options that suit this project's programs."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
from jax.core import Tracer

# On a CPU, XLA hands products and sums to YNNPACK, which is slow at these small sizes.
WITHOUT_YNNPACK = {"xla_cpu_experimental_ynn_fusion_type": ""}


def known(options: dict[str, Any]) -> dict[str, Any]:
    """`options`, or none if this XLA refuses them: an experimental one can go in any release."""
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return options


def jit(function: Callable) -> Callable:
    """`eqx.filter_jit` for an update loop, without YNNPACK."""

    @functools.cache  # on the first call, so that an import starts no device
    def compiled() -> Callable:
        options: dict[str, Any] = {"compiler_options": known(WITHOUT_YNNPACK)}
        return eqx.filter_jit(function, **options)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # Only the outermost `jit` may set options.
        nested = any(isinstance(x, Tracer) for x in jax.tree.leaves((args, kwargs)))
        return (function if nested else compiled())(*args, **kwargs)

    return call


def compile_quickly(level: int) -> Callable:
    """`jax.jit` for f(function, args, ...) that runs so little that optimising it is the cost."""
    return functools.partial(
        jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": level}
    )
