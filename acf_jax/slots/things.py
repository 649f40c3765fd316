"""From a frame's points to a table of its things: where each one is, and how it looks."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from acf_jax.nets.layers import product
from acf_jax.slots.points import COLOURS, NEIGHBOURS, Points

PARTS, THINGS, HIDDEN = 32, 16, 48  # the last thing is the whole foreground
CELLS = 16  # a side of the grid that records where each thing has been seen
UNFAMILIAR = 0.02  # the weight of a thing anywhere else
# The columns of a thing's description. All are 0 where it is not seen.
SEEN, AREA, PLACE, SIZE, COLOUR, SHAPE = 0, 1, [2, 3], [4, 5], [6, 7, 8], [9, 10, 11, 12, 13, 14]
BEARING, COLUMNS = [15, 16], 17  # the direction in which it leaves its anchor, as an arm its pivot

Shares = Float[Array, "N P K"]
Places = Float[Array, "N 2 P"]
Centres = Float[Array, "N 2 K"]
Widths = Float[Array, "2 K"]


def distances(places: Places, centres: Centres, widths: Widths) -> Shares:
    """The squared distance from each point to each slot's centre, in that slot's widths."""
    down, across = ((places[:, i, :, None] - centres[:, None, i]) / widths[i] for i in (0, 1))
    return down**2 + across**2


def centroids(places: Places, weights: Shares) -> Centres:
    sums = jnp.hstack([places, jnp.ones_like(places[:, :1])]) @ weights
    return sums[:, :2] / (sums[:, 2:] + 1e-12)


def modes(places: Places, weights: Shares, widths: Widths, steps: int) -> Centres:
    """Mean shift: each centre climbs to where its slot's points are densest, past stray ones."""
    centres = centroids(places, weights**2)
    for _ in range(steps):
        centres = centroids(places, weights / (1 + distances(places, centres, widths) / 4) ** 2)
    return centres


def stem(places: Places, areas: Shares, anchor: Float[Array, "2 K"], reach: Array) -> Shares:
    """The part of each thing that is next to its anchor."""
    return areas / (1 + 4 * distances(places, anchor[None], reach * np.ones((2, 1)))) ** 4


class Slots(eqx.Module):
    """A small network gives each point to a part, by its look alone. Parts make up things."""

    # Each layer's bias and then its weights. As no `Linear`, they escape a method's weight decay.
    first: Float[Array, "1+L hidden"]
    second: Float[Array, "1+hidden parts"]
    log_widths: Widths  # of where a slot's pixels lie a step later, less a pixel
    members: Float[Array, "parts K"]  # 1 where a part belongs to a slot
    # Statistics of each thing in training
    palette: Float[Array, "colours K"]  # how far each colour is its own
    visits: Float[Array, "cells K"]  # 1 where it was seen
    least: Float[Array, " K"]  # the smallest area at which it counts as seen
    anchor: Float[Array, "2 K"]  # the point that it stays closest to, or swings about
    reach: Float[Array, " K"]  # the usual distance from there to its centre

    def __init__(self, shape: tuple[int, ...], *, key: PRNGKeyArray) -> None:
        sizes = (NEIGHBOURS * (shape[2] + 2), HIDDEN), (HIDDEN, PARTS)
        self.first, self.second = (
            jax.random.uniform(key, (1 + inputs, outputs), minval=-1) / inputs**0.5
            for key, (inputs, outputs) in zip(jax.random.split(key), sizes, strict=True)
        )
        self.log_widths = jnp.log(jnp.array(shape[:2])[:, None] / 16) * jnp.ones(THINGS)
        self.members = jnp.tile(jnp.eye(THINGS), (PARTS // THINGS, 1))
        self.palette, self.visits = jnp.ones((COLOURS, THINGS)), jnp.ones((CELLS**2, THINGS))
        self.least, self.reach = jnp.zeros(THINGS), jnp.ones(THINGS)
        self.anchor = jnp.zeros((2, THINGS))

    @property
    def widths(self) -> Widths:
        return 1 + jnp.exp(self.log_widths)

    def parts(self, points: Points) -> Float[Array, "N P parts"]:
        hidden = jax.nn.relu(product(points.look / 64, self.first[1:]) + self.first[0])
        return jax.nn.softmax(product(hidden, self.second[1:]) + self.second[0])

    def shares(self, points: Points, shape: tuple[int, ...]) -> Shares:
        """Of look-alikes, such as a paddle and a digit, the one that is known there is likelier."""
        members, visits = jax.lax.stop_gradient((self.members, self.visits))
        shares = self.parts(points) @ members * (UNFAMILIAR + visits[cells(points.place, shape)])
        return shares / (shares.sum(-1, keepdims=True) + 1e-12)

    def areas(self, points: Points, shape: tuple[int, ...]) -> Shares:
        """What each point adds to each thing: nothing, unless it lies near the thing's centre."""
        shares, places = self.shares(points, shape), points.place
        areas = (shares == shares.max(-1, keepdims=True)) * self.palette[points.colour]
        areas *= (points.contrast * points.pixels)[..., None]
        familiar = areas * (UNFAMILIAR + self.visits[cells(places, shape)])
        centres = modes(places, familiar, self.widths, 4)
        areas /= 1 + (distances(places, centres, self.widths) / 16) ** 4
        return areas.at[..., -1].set(points.contrast * points.pixels)

    def describe(self, points: Points, shape: tuple[int, ...]) -> Float[Array, "N K columns"]:
        areas = self.areas(points, shape)
        area = areas.sum(1)
        weights, centres = areas / (area[:, None] + 1e-12), centroids(points.place, areas)
        down, across = (points.place[:, i, :, None] - centres[:, None, i] for i in (0, 1))

        def mean(values: Shares) -> Float[Array, "N K"]:
            return (weights * values).sum(1)

        # A pixel has a spread of its own, which keeps a speck's shape from being all noise.
        tall, wide = mean(down**2) + 0.25, mean(across**2) + 0.25
        squared = tall + wide
        second = [(wide - tall) / squared, 2 * mean(down * across) / squared]
        third = [mean(down**i * across ** (3 - i)) * 2 / squared**1.5 for i in range(4)]
        channels = np.arange(-3, 0) % shape[2] * NEIGHBOURS
        colour = [mean(points.look[..., c, None] / 255) for c in channels]
        columns = [jnp.ones_like(area), area, *centres.swapaxes(0, 1), tall**0.5, wide**0.5]
        away = distances(points.place, self.anchor[None], self.reach * np.ones((2, 1)))
        near = centroids(points.place, stem(points.place, areas, self.anchor, self.reach))
        bearing = (near - self.anchor).swapaxes(0, 1)
        bearing *= (mean(away < 0.25) > 0.01) / (jnp.hypot(*bearing) + 1e-6)  # or it has left it
        table = jnp.stack([*columns, *colour, *second, *third, *bearing], -1)
        return table * (area > self.least + 1e-3)[..., None]


def covered(
    things: Float[np.ndarray, "N K columns"], shape: tuple[int, ...]
) -> Bool[np.ndarray, "N H W"]:
    """The pixels in a box around any thing that is seen, but the whole foreground."""
    each = things[:, :-1, :, None]
    rows, columns = (
        each[:, :, SEEN] * (np.abs(np.arange(side) - each[:, :, at]) < 2 * each[:, :, size] + 2)
        for side, at, size in zip(shape[:2], PLACE, SIZE, strict=True)
    )
    return rows.swapaxes(1, 2) @ columns > 0


def cells(places: Places, shape: tuple[int, ...]) -> Array:
    rows, columns = ((places[:, i] * CELLS // shape[i]).astype(int) for i in (0, 1))
    return rows * CELLS + columns
