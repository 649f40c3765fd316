"""An update loop for a method file that has none of its own."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax

from acf_jax.data.batches import Data
from acf_jax.training.loop import Losses, State, jit_over_seeds


@jit_over_seeds
def scanned(
    state: State, data: Data, how: tuple[Callable, Any], steps: int
) -> tuple[State, Losses]:
    (update, args), (arrays, rest) = how, eqx.partition(state, eqx.is_array)

    def step(arrays: State, _: None) -> tuple[State, Losses]:
        return eqx.filter(update(eqx.combine(arrays, rest), data, args), eqx.is_array)

    arrays, losses = jax.lax.scan(step, arrays, length=steps)
    return eqx.combine(arrays, rest), losses


def repeat(
    update: Callable, state: State, data: Data, args: Any, steps: int
) -> tuple[State, Losses]:
    """`steps` calls of `update(state, data, args)`, compiled as one loop."""
    return scanned(state, data, (update, args), steps)
