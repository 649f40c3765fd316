"""The state of training, and repeating a method's update on the device."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from acf_jax.training.batches import Data
from acf_jax.training.compiling import jit

Losses = dict[str, Float[Array, "..."]]


class State(NamedTuple):
    """Everything that --resume needs. The model must have an `encoder`."""

    model: Any
    optimiser: Any
    key: PRNGKeyArray
    step: Int[Array, ""]


Update = Callable[[State, Data, Any], tuple[State, Losses]]


def each_seed(function: Callable) -> Callable:
    """`function`, compiled and mapped over the leading axis of every array."""

    def mapped(update: Update, state: State, *more: Any) -> tuple[State, Losses]:
        if len(state.step) > 1:
            return eqx.filter_vmap(function)(update, state, *more)
        # Under `vmap`, a `cond` takes both branches, so that the encoder could skip no work.
        alone = function(update, *on_arrays(lambda a: a[0], (state, *more)))
        return on_arrays(lambda a: a[None], alone)

    return jit(functools.wraps(function)(mapped))


def on_arrays(function: Callable, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: function(leaf) if eqx.is_array(leaf) else leaf, tree)


@each_seed
def scanned(
    update: Update, state: State, data: Data, args: Any, steps: int
) -> tuple[State, Losses]:
    arrays, rest = eqx.partition(state, eqx.is_array)

    def step(arrays: State, _: None) -> tuple[State, Losses]:
        return eqx.filter(update(eqx.combine(arrays, rest), data, args), eqx.is_array)

    arrays, losses = jax.lax.scan(step, arrays, length=steps)
    return eqx.combine(arrays, rest), losses


@each_seed
def once(update: Update, state: State, data: Data, args: Any) -> tuple[State, Losses]:
    return update(state, data, args)


def has_kernels(model: Any) -> bool:
    """Whether a weight has a 2-D convolution's four axes, after the axis of seeds."""
    return any(eqx.is_array(leaf) and leaf.ndim > 4 for leaf in jax.tree.leaves(model))


def repeat(update: Update, state: State, data: Data, args: Any, steps: int) -> tuple[State, Losses]:
    """`steps` calls of `update` for each seed: `state` and `data` have a leading axis of seeds."""
    if jax.default_backend() != "cpu" or not has_kernels(state.model):
        return scanned(update, state, data, args, steps)
    # XLA's CPU back end runs a convolution's gradient many times slower inside `lax.scan`.
    history = []
    for _ in range(steps):
        state, losses = once(update, state, data, args)
        history.append(losses)
    return state, jax.tree.map(lambda *each: jnp.stack(each, 1), *history)
