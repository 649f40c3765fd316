"""Learning slots from pairs of frames: no actions, rewards or labels.

A slot's centre in one frame must say where its pixels are in the next. Many small parts are
learned that way, then joined into things, and then the things are learned by the same loss.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from acf_jax.slots.grouping import STRAY, Parts, grouped
from acf_jax.slots.points import COLOURS, Points
from acf_jax.slots.things import (
    CELLS,
    PARTS,
    THINGS,
    UNFAMILIAR,
    Places,
    Shares,
    Slots,
    cells,
    centroids,
    distances,
    modes,
    stem,
)
from acf_jax.training.compiling import jit

BATCH = 8  # pairs of frames
EVEN_USE = 0.3  # the reward for using all parts, without which one takes every pixel
MOVING = 4  # a point that moved counts so many times, as what stands still fits any slot
FOREIGN = 0.2  # a colour that is so much less a thing's own than its usual ones is no part of it
Scalar = Float[Array, ""]
Shape = tuple[int, ...]


class Examples(NamedTuple):
    """The first frame of each transition, and then the second of each."""

    points: Points
    moved: Bool[Array, "N P"]  # whether the step changed the point's pixel


def weight(points: Points) -> Float[Array, "N P"]:
    """A point counts for less if it is faint, or one of a wide area: things are small."""
    return jnp.minimum(10 * points.contrast, 1) / points.pixels**0.4


def slot_loss(slots: Slots, examples: Examples, shape: Shape, joined: bool) -> Scalar:
    points, moved = examples
    shares, widths = slots.shares(points, shape) if joined else slots.parts(points), slots.widths
    weights = weight(points) * jnp.where(moved, MOVING, 1)
    centres = modes(points.place, *jax.lax.stop_gradient((shares * weights[..., None], widths)), 2)
    away = distances(points.place, jnp.roll(centres, len(centres) // 2, 0), widths)
    # Student's t, and a share of strays, as a ratio to the uniform density.
    density = STRAY + shape[0] * shape[1] / (2 * np.pi * widths.prod(0)) / (1 + away / 4) ** 3
    weights = weights.ravel() / (weights.sum() + 1e-6)
    if joined:  # a point must commit to one thing
        return -weights @ (shares * jnp.log(density)).sum(-1).ravel()
    use = weights @ shares.reshape(len(weights), -1)
    entropy = -(use * jnp.log(use + 1e-8)).sum()
    return -weights @ jnp.log((shares * density).sum(-1)).ravel() - EVEN_USE * entropy


def pairs(examples: Examples, rows: Int[Array, " B"]) -> Examples:
    return jax.tree.map(lambda a: a[jnp.r_[rows, rows + len(a) // 2]], examples)


@jit
def train(
    slots: Slots, examples: Examples, shape: Shape, joined: bool, steps: int, key: PRNGKeyArray
) -> Slots:
    optimiser = optax.adam(optax.warmup_cosine_decay_schedule(0, 1e-2, steps // 20, steps))

    def step(carry: tuple, rows: Int[Array, " B"]) -> tuple[tuple, None]:
        slots, state = carry
        grads = jax.grad(slot_loss)(slots, pairs(examples, rows), shape, joined)
        changes, state = optimiser.update(grads, state)
        return (eqx.apply_updates(slots, changes), state), None

    batches = jax.random.randint(key, (steps, BATCH), 0, len(examples.moved) // 2)
    state = optimiser.init(jax.tree.map(jnp.asarray, slots))
    return jax.lax.scan(step, (slots, state), batches)[0][0]


@jit
def measured_parts(slots: Slots, examples: Examples) -> Parts:
    def measure(points: Points) -> tuple[Array, Array, Array]:
        points = jax.tree.map(lambda a: a[None], points)
        shares = slots.parts(points) * weight(points)[..., None]
        centres = modes(points.place, shares, slots.widths, 3)
        shares /= 1 + (distances(points.place, centres, slots.widths) / 16) ** 4
        centres = centroids(points.place, shares)
        spread = jnp.maximum(centroids(points.place**2, shares) - centres**2, 0)
        return shares[0].sum(0), centres[0], spread[0]

    some = pairs(examples, jnp.arange(640) % (len(examples.moved) // 2))
    found = jax.lax.map(measure, some.points, batch_size=32)
    return Parts(*(a.reshape(2, -1, *a.shape[1:]).swapaxes(1, -1).swapaxes(0, 1) for a in found))


def pivot(places: Places, areas: Shares, anchor: Array, reach: Array) -> Float[Array, "2 K"]:
    """Where the long axes of each thing's stem meet, over the frames.

    The nearest pixels alone fall short of a pivot, which never moves and so is background.
    """
    weights = stem(places, areas, anchor, reach)
    centres = centroids(places, weights)
    offsets = places[..., None] - centres[:, :, None]
    spread = jnp.einsum("nipk,njpk,npk->nkij", offsets, offsets, weights)
    sizes, axes = jnp.linalg.eigh(spread)
    oblong = (sizes[..., 1] - sizes[..., 0]) / (sizes[..., 1] + 1e-9)
    normals = axes[..., 0] * oblong[..., None] / len(places) ** 0.5
    gram = jnp.einsum("nki,nkj->kij", normals, normals) + 0.003 * jnp.eye(2)
    pull = jnp.einsum("nki,nkj,njk->ki", normals, normals, centres - anchor)
    return anchor + jnp.linalg.solve(gram, pull[..., None])[..., 0].T


def areas_of(slots: Slots, points: Points, shape: Shape) -> Shares:
    def one(frame: Points) -> Float[Array, "P K"]:
        return slots.areas(jax.tree.map(lambda a: a[None], frame), shape)[0]

    return jax.lax.map(one, points, batch_size=32)


def sightings(areas: Shares, least: Array) -> Float[Array, "N K"]:
    """Weights for a mean over the frames that show each thing."""
    seen = areas.sum(1) > least
    return seen / jnp.maximum(seen.sum(0), 1)


def visited(places: Places, areas: Shares, least: Array, shape: Shape) -> Float[Array, "cells K"]:
    """1 in the cells where each thing is often seen, and in those next to them."""
    shares = areas * (sightings(areas, least) / (areas.sum(1) + 1e-6))[:, None]
    grid = jnp.zeros((CELLS**2, THINGS)).at[cells(places, shape)].add(shares)
    often = (grid > 0.03 * grid.max(0)).reshape(CELLS, CELLS, THINGS).astype(float)
    visits = jax.lax.reduce_window(often, 0.0, jax.lax.max, (3, 3, 1), (1, 1, 1), "SAME")
    return visits.reshape(-1, THINGS)


@jit
def ranged(slots: Slots, points: Points, shape: Shape) -> Slots:
    """With each thing's ground widened, a cell at a time, to wherever these frames lead it."""

    def wider(_: int, slots: Slots) -> Slots:
        visits = visited(points.place, areas_of(slots, points, shape), slots.least, shape)
        return eqx.tree_at(lambda s: s.visits, slots, jnp.maximum(slots.visits, visits))

    return jax.lax.fori_loop(0, CELLS // 2, wider, slots)


def palette(slots: Slots, points: Points, shape: Shape) -> Float[Array, "colours K"]:
    """How far each colour is a thing's own.

    Its outskirts take in some of what lies around it, whose colours are commoner there. One stray
    point of a wide area can outweigh a whole sprite, so those must count for nothing.
    """
    there = UNFAMILIAR + slots.visits[cells(points.place, shape)]
    areas, whole = areas_of(slots, points, shape), (points.contrast * points.pixels)[..., None]
    own, everyone, weights = (
        jnp.zeros((COLOURS, THINGS)).at[points.colour].add(there * amounts)
        for amounts in (areas, whole, areas * weight(points)[..., None] / (whole + 1e-9))
    )
    shares = (own + 0.5) / (everyone + 1)
    shares /= (weights * shares).sum(0) / (weights.sum(0) + 1e-6) + 1e-6
    return jnp.minimum(shares, 1) * (shares > FOREIGN)


@jit
def calibrated(slots: Slots, points: Points, shape: Shape) -> Slots:
    """With the statistics of each thing in these frames."""
    slots = eqx.tree_at(lambda s: s.palette, slots, palette(slots, points, shape))
    areas = areas_of(slots, points, shape)
    area, centres = areas.sum(1), centroids(points.place, areas)
    area = jnp.minimum(area, jnp.quantile(area, 0.97, axis=0))  # a flash or a new room is no guide
    least = 0.1 * (area**2).sum(0) / (area.sum(0) + 1e-6)
    seen = sightings(areas, least)

    def nearer(_: int, anchor: Array) -> Array:
        away = distances(points.place[:256], anchor[None], jnp.ones((2, THINGS)))
        nearest = centroids(points.place[:256], areas[:256] * (30 / (2 + away)) ** 4)
        # The frames in which it is farthest count most, or an arm's usual pose would draw it away.
        pull = seen[:256, None] * (1 + ((nearest - anchor) ** 2).sum(1, keepdims=True)) ** 2
        return (anchor + (pull * nearest).sum(0) / (pull.sum(0) + 1e-9)) / 2

    anchor = jax.lax.fori_loop(0, 40, nearer, (seen[:, None] * centres).sum(0))
    reach = 1 + (seen * jnp.linalg.norm(centres - anchor, axis=1)).sum(0)
    anchor = jax.lax.fori_loop(
        0, 8, lambda _, at: pivot(points.place[:256], areas[:256], at, reach), anchor
    )
    statistics = visited(points.place, areas, least, shape), least, anchor, reach
    return eqx.tree_at(lambda s: (s.visits, s.least, s.anchor, s.reach), slots, statistics)


def learned(slots: Slots, examples: Examples, shape: Shape, steps: int, key: PRNGKeyArray) -> Slots:
    keys, some = jax.random.split(key), jax.tree.map(lambda a: a[:1536], examples.points)
    if steps < 3:
        return calibrated(slots, some, shape)
    parts = eqx.tree_at(lambda s: s.log_widths, slots, jnp.tile(slots.log_widths, PARTS // THINGS))
    parts = train(parts, examples, shape, False, steps - steps // 3, keys[0])
    measured = jax.device_get(measured_parts(parts, examples))
    members, widths = grouped(measured, shape[0] * shape[1], THINGS)
    things = (jnp.asarray(members), jnp.log(jnp.maximum(widths - 1, 0.2)))
    slots = eqx.tree_at(lambda s: (s.members, s.log_widths), parts, things)
    slots = eqx.tree_at(lambda s: s.visits, slots, calibrated(slots, some, shape).visits)
    return calibrated(train(slots, examples, shape, True, steps // 3, keys[1]), some, shape)
