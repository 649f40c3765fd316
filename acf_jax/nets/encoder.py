"""The patch encoder, which the published methods share, so that their losses are compared."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

from acf_jax.nets.layers import MLP, Linear
from acf_jax.nets.patches import GRID, PLACES, Patches, cut
from acf_jax.nets.standard import Observations, StandardEncoder

WIDTH, HIDDEN = 48, 64
COORDINATES = np.mgrid[-1 : 1 : GRID * 1j, -1 : 1 : GRID * 1j].reshape(2, -1).T.astype(np.float32)


def sum_rows(table: Float[Array, "V W"], rows: Int[Array, "N S"]) -> Float[Array, "N W"]:
    """`table[rows].sum(1)`, which XLA's CPU back end runs several times faster as a loop."""
    if jax.default_backend() != "cpu":
        return table[rows].sum(1)
    zero = jnp.zeros((len(rows), table.shape[1]))
    return jax.lax.scan(lambda total, row: (total + table[row], None), zero, rows.T)[0]


class Encoder(StandardEncoder):
    """Observations to latents in (−1, 1). A vector is treated as one patch, so it meets an MLP."""

    first: Linear
    second: Linear
    position: Linear
    head: MLP
    input_mean: Float[Array, " ..."]
    input_scale: Float[Array, " ..."]
    feature_mean: Float[Array, " W"]
    feature_variance: Float[Array, " W"]

    def __init__(
        self,
        mean: Float[Array, " ..."],
        scale: Float[Array, " ..."],
        latent_dim: int,
        *,
        key: PRNGKeyArray,
    ) -> None:
        keys = jax.random.split(key, 4)
        inputs = cut(mean[None]).shape[-1] if mean.ndim == 3 else len(mean)
        self.first = Linear(inputs, WIDTH, key=keys[0])
        self.second = Linear(WIDTH, WIDTH, key=keys[1])
        self.position = Linear(2, 2 * WIDTH, key=keys[2])
        self.head = MLP(WIDTH, HIDDEN, latent_dim, key=keys[3])
        self.input_mean, self.input_scale = mean, scale
        self.feature_mean, self.feature_variance = jnp.zeros(WIDTH), jnp.ones(WIDTH)

    def embed(
        self, patches: Shaped[Array, "... P"], places: Int[Array, " ..."]
    ) -> Float[Array, "... W"]:
        """Features of each patch, modulated by its place in the grid."""
        mean, scale = jax.lax.stop_gradient((cut(self.input_mean[None])[0], self.input_scale))
        gain, shift = jnp.split(self.position(jnp.asarray(COORDINATES)[places]), 2, axis=-1)
        hidden = jax.nn.silu(self.first((patches - mean[places]) / scale)) * (1 + gain)
        return jax.nn.silu(self.second(hidden) + shift)

    def features(self, x: Observations) -> Float[Array, "N W"]:
        """The mean over an image's patches. Indexed patches give the same value with less work."""
        if isinstance(x, Patches):
            if len(x.table) <= x.rows.size:
                table = self.embed(x.table, x.places)
                background = table[:PLACES]
                change = sum_rows(table - background[x.places], x.rows)
            else:
                background, places = (
                    self.embed(x.table[:PLACES], x.places[:PLACES]),
                    x.places[x.rows],
                )
                change = (self.embed(x.table[x.rows], places) - background[places]).sum(1)
            return background.mean(0) + change / PLACES
        if x.ndim == 4:
            return self.embed(cut(x), jnp.arange(PLACES)).mean(1)
        mean, scale = jax.lax.stop_gradient((self.input_mean, self.input_scale))
        return jax.nn.silu(self.second(jax.nn.silu(self.first((x - mean) / scale))))
