"""`jit`, with the XLA options that suit this project's programs."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import platformdirs
from jax.core import Tracer

from acf_jax.modules import in_float32

# On a CPU, XLA hands products and sums to YNNPACK, which is slow at these small sizes.
WITHOUT_YNNPACK = {"xla_cpu_experimental_ynn_fusion_type": ""}


def known(options: dict[str, Any]) -> dict[str, Any]:
    """`options`, or none if this XLA refuses them: an experimental one can go in any release."""
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return options


def jit(function: Callable, on_cpu: dict[str, Any] | None = None) -> Callable:
    """`eqx.filter_jit` with options for the CPU. By default, those for an update loop."""
    function = in_float32(function)

    @functools.cache  # on the first call, so that an import starts no device
    def compiled() -> Callable:
        chosen = known(on_cpu or WITHOUT_YNNPACK) if jax.default_backend() == "cpu" else {}
        options: dict[str, Any] = {"compiler_options": chosen}
        return eqx.filter_jit(function, **options)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # Only the outermost `jit` may set options.
        nested = any(isinstance(x, Tracer) for x in jax.tree.leaves((args, kwargs)))
        return (function if nested else compiled())(*args, **kwargs)

    return call


def jit_quickly(level: int) -> Callable[[Callable], Callable]:
    """`jit` for a function that runs so little that optimising it is the cost."""
    return functools.partial(jit, on_cpu={"xla_backend_optimization_level": level})


def keep_compiled_programs() -> None:
    """Cache them in the user's cache folder, unless JAX has been told of another."""
    if jax.config.jax_compilation_cache_dir is None:  # pyright: ignore[reportAttributeAccessIssue]
        folder = platformdirs.user_cache_dir("acf-jax")
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
