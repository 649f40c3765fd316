"""The slot encoder: a table of the frame's things and a thumbnail, then a head to the latents."""

import functools
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt8

from acf_jax.data.batches import spread
from acf_jax.data.preparation import overlaps
from acf_jax.data.transitions import Transitions
from acf_jax.modules import in_pieces
from acf_jax.nets.layers import MLP
from acf_jax.nets.standard import Observations, StandardEncoder
from acf_jax.slots.learning import Examples, learned, ranged, weight
from acf_jax.slots.points import Points, apart, background_of, bared, points_of
from acf_jax.slots.things import AREA, COLUMNS, PLACE, SIZE, THINGS, Slots, covered
from acf_jax.training.compiling import jit

THUMBNAIL, HIDDEN = 12, 64  # the thumbnail holds what has no place, such as the light in a room
Frames = UInt8[Array, "N H W C"]


class SlotEncoder(StandardEncoder):
    """`fitted` learns the slots from the frames alone. A method's loss then trains the head."""

    slots: Slots
    background: UInt8[Array, "H W C"]
    floor: Float[Array, ""]
    head: MLP
    feature_mean: Float[Array, " F"]
    feature_variance: Float[Array, " F"]

    def __init__(self, shape: tuple[int, ...], latent_dim: int, *, key: PRNGKeyArray) -> None:
        keys, width = jax.random.split(key), THINGS * COLUMNS + THUMBNAIL**2 * shape[2]
        self.slots = Slots(shape, key=keys[0])
        self.background, self.floor = jnp.zeros(shape, jnp.uint8), jnp.zeros(())
        self.head = MLP(width, HIDDEN, HIDDEN, latent_dim, key=keys[1])
        self.feature_mean, self.feature_variance = jnp.zeros(width), jnp.ones(width)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.background.shape

    def points(self, frames: Frames) -> Points:
        one = functools.partial(points_of, background=self.background, floor=self.floor)
        if jax.default_backend() == "cpu":  # whose cache holds one frame
            return jax.lax.map(one, frames.astype(jnp.uint8))
        return jax.vmap(one)(frames.astype(jnp.uint8))

    def features(self, x: Observations) -> Float[Array, "N F"]:
        """Each thing's description, the thumbnail, and then how much the frame has of each part.

        The head does not read those amounts. Features come back as they are.
        """
        x = jnp.asarray(x)
        if x.ndim == 2:
            return x
        (height, width, channels), size = self.input_shape, len(x)
        things = self.slots.describe(points := self.points(x), self.input_shape)
        amounts = jnp.stack([points.pixels * (points.contrast > 0), weight(points)], 1)
        amounts = jnp.sqrt(amounts @ self.slots.parts(points))
        down, across = (overlaps(side, THUMBNAIL) for side in (height, width))
        across = np.kron(across, np.eye(channels, dtype=np.float32)).T / across[0].sum()
        small = down / down[0].sum() @ x.reshape(size, height, -1).astype(float) @ across / 255
        return jnp.hstack([part.reshape(size, -1) for part in (things, small, amounts)])

    def __call__(self, x: Observations, *, training: bool = False) -> Float[Array, "N K"]:
        mean, variance = jax.lax.stop_gradient((self.feature_mean, self.feature_variance))
        features = self.features(x)[:, : len(mean)]
        return jnp.tanh(self.head((features - mean) * jax.lax.rsqrt(variance)))

    def calibrated(self, features: Float[Array, "N F"]) -> Self:
        return self  # the slots do not change as the head trains

    def index(self, frames: UInt8[np.ndarray, "N H W C"]) -> Float[np.ndarray, "N F"]:
        """What the head trains on."""
        return in_pieces(features_of, self, frames)

    def fitted(self, data: Transitions, steps: int, key: PRNGKeyArray) -> Self:
        rows = spread(len(data), 3072)
        scene = background_of(data.frames[data.source[rows[:255]]])
        encoder = eqx.tree_at(
            lambda e: (e.background, e.floor), self, tuple(map(jnp.asarray, scene))
        )
        both: Int[np.ndarray, " R"] = np.r_[data.source[rows], data.target[rows]]
        points = in_pieces(points_in, encoder, data.frames, both)
        at, others = points.place.astype(int).swapaxes(0, 1), np.roll(both, len(rows))
        here, there = (data.frames[each[:, None], *at] for each in (both, others))
        examples = Examples(points, apart(here, there) > encoder.floor)
        slots = learned(self.slots, jax.device_put(examples), self.input_shape, steps, key)
        encoder = eqx.tree_at(lambda e: e.slots, encoder, slots)
        read = len(self.feature_mean)
        sample = in_pieces(features_of, encoder, data.frames, both[:1024])[:, :read]
        # The least spread that counts, so that the noise of a still thing is not magnified
        units = np.full(sample.shape[1], 0.15, np.float32)
        units[: THINGS * COLUMNS].reshape(THINGS, -1)[:, [AREA, *PLACE, *SIZE]] = 8, 1, 1, 1, 1
        statistics = sample.mean(0), sample.var(0) + units**2
        return eqx.tree_at(lambda e: (e.feature_mean, e.feature_variance), encoder, statistics)

    def refitted(self, frames: UInt8[np.ndarray, "N H W C"]) -> Self:
        """The same things, also expected where they go in these frames, and on what they bare."""
        points = jax.device_put(in_pieces(points_in, self, frames))
        wider = eqx.tree_at(lambda e: e.slots, self, ranged(self.slots, points, self.input_shape))
        things = wider.index(frames)[:, : THINGS * COLUMNS].reshape(len(frames), THINGS, COLUMNS)
        bare = ~covered(things, self.input_shape)
        background = bared(np.array(self.background), float(self.floor), frames, bare)
        return eqx.tree_at(lambda e: e.background, wider, jnp.asarray(background))


points_in, features_of = jit(SlotEncoder.points), jit(SlotEncoder.features)
