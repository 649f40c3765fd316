"""The patch encoder, which the published methods share, so that their losses are compared."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, Shaped

from acf_jax.nets.layers import MLP, Linear, product, worth_splitting
from acf_jax.nets.patches import GRID, PLACES, Patches, cut, index
from acf_jax.nets.standard import Observations, PixelEncoder

WIDTH, HIDDEN = 48, 64
BLOCK, AT_ONCE = 512, 16  # rows of a patch index, and places of whole images, that go together
COORDINATES = np.mgrid[-1 : 1 : GRID * 1j, -1 : 1 : GRID * 1j].reshape(2, -1).T.astype(np.float32)


def sum_rows(table: Float[Array, "V W"], rows: Int[Array, "N S"]) -> Float[Array, "N W"]:
    """`table[rows].sum(1)`, which XLA's CPU back end runs several times faster as a loop."""
    if jax.default_backend() != "cpu":
        return table[rows].sum(1)
    zero = jnp.zeros((len(rows), table.shape[1]))
    return jax.lax.scan(lambda total, row: (total + table[row], None), zero, rows.T)[0]


def is_small(table: Shaped[Any, "V P"]) -> bool:
    """Whether a patch index is embedded whole, with no loop over blocks."""
    return len(table) <= 4 * BLOCK


def distinct(rows: Int[Array, "N S"], size: int) -> tuple[Int[Array, " U"], Int[Array, "N S"]]:
    """`jnp.unique` without a sort: the values, padded to whole blocks with −1, and the inverse."""
    order = jnp.arange(rows.size).reshape(rows.shape)
    chosen = jnp.zeros(size, int).at[rows].max(order)[rows]  # one of each value's occurrences
    inverse = jnp.cumsum(chosen == order)[chosen] - 1
    most = min(rows.size, size)
    return jnp.full(most + -most % BLOCK, -1).at[inverse].set(rows), inverse


class Place(NamedTuple):
    """What a patch's place in the grid gives it. The bias also subtracts the mean image."""

    bias: Float[Array, "... W"]
    gain: Float[Array, "... W"]
    shift: Float[Array, "... W"]

    def at(self, places: Any) -> "Place":
        return Place(*(term[places] for term in self))


class Encoder(PixelEncoder):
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

    def index(self, frames: Shaped[np.ndarray, "N ..."]) -> Any:
        """The frames to train on: a patch index where one pays, which on a GPU is a small one."""
        fields: Any = index(frames) if frames.ndim == 4 else None
        pays = fields and (jax.default_backend() == "cpu" or is_small(fields[0]))
        return Patches(*fields) if pays else frames

    def place_terms(self) -> Place:
        mean, scale = jax.lax.stop_gradient((cut(self.input_mean[None])[0], self.input_scale))
        gain, shift = jnp.split(self.position(jnp.asarray(COORDINATES)), 2, axis=-1)
        return Place(self.first.bias - mean / scale @ self.first.weight, 1 + gain, shift)

    def through_layers(
        self, patches: Shaped[Array, "... P"], place: Place
    ) -> Float[Array, "... W"]:
        weight = self.first.weight / jax.lax.stop_gradient(self.input_scale)
        times = product if patches.ndim > 2 else jnp.matmul  # an index has too few rows to gain
        hidden = jax.nn.silu(times(patches.astype(float), weight) + place.bias) * place.gain
        return jax.nn.silu(times(hidden, self.second.weight) + self.second.bias + place.shift)

    def embed(
        self, patches: Shaped[Array, "... P"], places: Int[Array, " ..."]
    ) -> Float[Array, "... W"]:
        """Features of each patch, modulated by its place in the grid."""
        return self.through_layers(patches, self.place_terms().at(places))

    def indexed_features(self, x: Patches) -> Float[Array, "N W"]:
        """The background's mean, corrected by each patch that differs from the background."""
        terms = self.place_terms()
        background = self.through_layers(x.table[:PLACES], terms)

        def changes(patches: Shaped[Array, "V P"], places: Int[Array, " V"]) -> Array:
            return self.through_layers(patches, terms.at(places)) - background[places]

        if is_small(x.table):
            table, rows = changes(x.table, x.places), x.rows
        else:  # only the rows that this batch uses, in blocks, so that the padding can be skipped

            @jax.checkpoint
            def block(used: Int[Array, " V"]) -> Float[Array, "V W"]:
                return jax.lax.cond(
                    used[0] >= 0,
                    lambda: changes(x.table[used], x.places[used]),
                    lambda: jnp.zeros((BLOCK, WIDTH)),
                )

            used, rows = distinct(x.rows, len(x.table))
            table = jax.lax.map(block, used.reshape(-1, BLOCK)).reshape(-1, WIDTH)
        return background.mean(0) + sum_rows(table, rows) / PLACES

    def image_features(self, images: Shaped[Array, "N H W C"]) -> Float[Array, "N W"]:
        """On a CPU, a large batch goes in groups of places, which the cores take side by side."""
        patches, terms = cut(images), self.place_terms()
        size = AT_ONCE if worth_splitting(images) else PLACES
        groups = [slice(start, start + size) for start in range(0, PLACES, size)]
        totals = [self.through_layers(patches[:, at], terms.at(at)).sum(1) for at in groups]
        return sum(totals[1:], totals[0]) / PLACES

    def features(self, x: Observations) -> Float[Array, "N W"]:
        """The mean of `embed` over an image's patches, or an MLP of a vector."""
        if isinstance(x, Patches):
            return self.indexed_features(x)
        if x.ndim == 4:
            return self.image_features(x)
        mean, scale = jax.lax.stop_gradient((self.input_mean, self.input_scale))
        return jax.nn.silu(self.second(jax.nn.silu(self.first((x - mean) / scale))))
