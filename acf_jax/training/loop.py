"""The state of training, and compiling a method's update loop for the seeds that train together."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from acf_jax.data.batches import Data
from acf_jax.training.compiling import jit

Losses = dict[str, Float[Array, "..."]]


class State(NamedTuple):
    """Everything that --resume needs. The model must have an `encoder`."""

    model: Any
    optimiser: Any
    key: PRNGKeyArray
    step: Int[Array, ""]


Chunk = Callable[[State, Any, Any, int], tuple[State, Losses]]


def on_arrays(function: Callable, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: function(leaf) if eqx.is_array(leaf) else leaf, tree)


def jit_over_seeds(train_chunk: Chunk) -> Chunk:
    """`jit(vmap(train_chunk))`, over the leading axis of seeds that `state` and `data` have."""

    @jit
    def compiled(state: State, data: Data, args: Any, steps: int) -> tuple[State, Losses]:
        if len(state.step) > 1:
            return eqx.filter_vmap(train_chunk)(state, data, args, steps)
        # Under `vmap`, a `cond` takes both branches, so that the encoder could skip no work.
        state, data = on_arrays(lambda a: a[0], (state, data))
        return on_arrays(lambda a: a[None], train_chunk(state, data, args, steps))

    @functools.wraps(train_chunk)
    def run(state: State, data: Data, args: Any, steps: int) -> tuple[State, Losses]:
        kernels = any(eqx.is_array(w) and w.ndim > 4 for w in jax.tree.leaves(state.model))
        if jax.default_backend() != "cpu" or not kernels:
            return compiled(state, data, args, steps)
        # XLA's CPU back end runs a convolution's gradient many times slower inside a loop.
        history = []
        for _ in range(steps):
            state, losses = compiled(state, data, args, 1)
            history.append(losses)
        return state, jax.tree.map(lambda *each: jnp.concat(each, axis=1), *history)

    return run
