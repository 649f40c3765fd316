"""How a variable is read from the latents. Levels, curves and straight lines share one form."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float

HINGES = 8


def bends_of(x: Float[np.ndarray, "2 N C"], latents: Iterable[int]) -> Float[np.ndarray, "B 3"]:
    """Every product of these latents, and hinges over the range of each. x ends in a 1."""
    knots, latents = np.linspace(x.min((0, 1)), x.max((0, 1)), HINGES + 2)[1:-1], list(latents)
    products = [(i, j, -np.inf) for i in latents for j in latents if i <= j]
    return np.array(products + [(i, x.shape[2] - 1, knot) for i in latents for knot in knots[:, i]])


def with_bends(x: Float[Any, "... C"], bends: Float[np.ndarray, "B 3"]) -> Float[Any, "... C+B"]:
    """With max(xᵢ, floor) · xⱼ for each row (i, j, floor): a product of latents, or a hinge."""
    if not len(bends):
        return x
    xp, (first, second) = x.__array_namespace__(), bends[:, :2].T.astype(int)
    return xp.concat([x, xp.maximum(x[..., first], bends[:, 2]) * x[..., second]], axis=-1)


@dataclass(frozen=True)
class Readout:
    """A piecewise linear function of the standardised latents, a 1, and any `bends` of those.

    The piece whose row of `choice` scores highest applies, and its row of `value` gives the
    result. A discrete variable's pieces are flat, at the heights 0, 1, 2, …
    """

    choice: Float[np.ndarray, "pieces K+1+B"]
    value: Float[np.ndarray, "pieces K+1+B"]
    bends: Float[np.ndarray, "B 3"] = field(default_factory=lambda: np.zeros((0, 3)))

    def __call__(self, x: Float[Any, "... K+1"]) -> Float[Any, "..."]:
        xp = x.__array_namespace__()  # NumPy, or JAX under jit
        x = with_bends(x, self.bends)
        return (xp.asarray(self.value)[(x @ self.choice.T).argmax(-1)] * x).sum(-1)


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
