"""Calling any Equinox module on a batch."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped


def apply(module: Callable, x: Shaped[Array, "N ..."], **options: Any) -> Float[Array, "N ..."]:
    """`module` on a batch, whether it was written for a batch or, like `eqx.nn`, for one example.

    It gets those of `options` that it has a parameter for.
    """
    named = inspect.signature(module.__call__).parameters
    call = partial(module, **{name: value for name, value in options.items() if name in named})
    if not isinstance(x, jax.Array):
        return call(x)
    rows = max(x.shape) + 1  # unlike every other axis, so that the batch is taken for none of them
    try:
        batched = len(jax.eval_shape(call, jnp.zeros((rows, *x.shape[1:]), x.dtype))) == rows
    except (TypeError, ValueError):
        batched = False
    return call(x) if batched else jax.vmap(call)(x)


def in_float32(function: Callable) -> Callable:
    """Not in TF32, JAX's default on a GPU, with which a frame's latents depend on its batch."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        chosen = jax.config.values["jax_default_matmul_precision"]
        with jax.default_matmul_precision(chosen or "highest"):
            return function(*args, **kwargs)

    return call


def in_pieces(
    function: Callable, module: Any, frames: np.ndarray, rows: Int[np.ndarray, " R"] | None = None
) -> Any:
    """`function(module, frames[rows])` on the host, with little memory and one compilation.

    Equal frames are worked on once.
    """
    rows = np.arange(len(frames)) if rows is None else rows
    looks = [hash(frames[row].tobytes()) for row in rows]
    _, first, same = np.unique(looks, return_index=True, return_inverse=True)
    size, module = max(1, min(512, 2**21 // frames[0].size)), jax.device_put(module)
    pieces = np.resize(rows[first], (-(-len(first) // size), size))
    results = [jax.device_get(function(module, frames[piece])) for piece in pieces]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[same], *results)
