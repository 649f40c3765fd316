"""How a variable is read from the latents. Levels, curves and straight lines share one form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float


def with_powers(x: Float[Any, "... C"]) -> Float[Any, "... 3*C"]:
    """With squares and cubes, which undo the bend that a tanh puts in a mixture of things."""
    return x.__array_namespace__().concat([x, x * x, x * x * x], axis=-1)


@dataclass(frozen=True)
class Readout:
    """A piecewise linear function of the standardised latents, with a 1 appended to them.

    The piece whose row of `choice` scores highest applies, and its row of `value` gives the
    result. A discrete variable's pieces are flat, at the heights 0, 1, 2, … Rows that are three
    times as long take `with_powers` of the latents.
    """

    choice: Float[np.ndarray, "pieces columns"]
    value: Float[np.ndarray, "pieces columns"]

    def __call__(self, x: Float[Any, "... K+1"]) -> Float[Any, "..."]:
        xp = x.__array_namespace__()  # NumPy, or JAX under jit
        x = x if x.shape[-1] == self.choice.shape[1] else with_powers(x)
        return (xp.asarray(self.value)[(x @ self.choice.T).argmax(-1)] * x).sum(-1)


def nearest(weights: Float[np.ndarray, " C"], centres: np.ndarray, levels: np.ndarray) -> Readout:
    """Gives the level of whichever centre is nearest to the reading with these weights."""
    choice, value = np.outer(centres, weights), np.zeros((len(centres), len(weights)))
    choice[:, -1] -= centres**2 / 2
    value[:, -1] = levels
    return Readout(choice, value)


@dataclass(frozen=True)
class Variables:
    """Maps latents (N, K) to values (N, V), or (K,) to (V,). `entries` is variables.json."""

    entries: list[dict[str, Any]]
    readouts: list[Readout]
    mean: Float[np.ndarray, " K"]
    scale: Float[np.ndarray, " K"]

    def __call__(self, latents: Float[Any, "... K"]) -> Float[Any, "... V"]:
        xp = latents.__array_namespace__()
        x = (latents - self.mean) / self.scale
        x = xp.concat([x, xp.ones_like(x[..., :1])], axis=-1)
        columns = [readout(x)[..., None] for readout in self.readouts]
        return xp.concat([x[..., :0], *columns], axis=-1).astype(np.float32)
