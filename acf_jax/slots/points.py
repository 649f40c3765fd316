"""A frame as a fixed number of points: pixels that differ from the background."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int8, UInt8

POINTS = 256
COLOURS = 512  # eight levels of three channels
UNIT = 4096  # a chance of 1, as a whole number, so that every processor picks the same pixels
RADII = (1, 2, 4, 7)  # of the rings of four neighbours that a point sees, in a frame 128 wide
NEIGHBOURS = 1 + 4 * len(RADII)
Image = UInt8[Array, "H W C"]


class Points(NamedTuple):
    look: Int8[Array, "*N P L"]  # the colour of the foreground at the point and its neighbours
    place: Float[Array, "*N 2 P"]  # row and column
    contrast: Float[Array, "*N P"]  # with the background, from 0 to 1; 0 pads a sparse frame
    pixels: Float[Array, "*N P"]  # how many pixels it stands for
    colour: Int[Array, "*N P"]  # one of `COLOURS`


def apart(a: UInt8[np.ndarray, "... C"], b: UInt8[np.ndarray, "... C"]) -> UInt8[np.ndarray, "..."]:
    """The largest difference between two pixels' channels."""
    return functools.reduce(np.maximum, np.moveaxis(np.maximum(a, b) - np.minimum(a, b), -1, 0))


def grounds(image: UInt8[np.ndarray, "H W C"]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The commonest colour around each pixel, and then of all, with the pixels of rare ones."""
    from scipy.ndimage import uniform_filter

    _, kinds, counts = np.unique(
        image.reshape(-1, image.shape[2]) >> 4, axis=0, return_inverse=True, return_counts=True
    )
    kinds, common = kinds.reshape(image.shape[:2]), np.argsort(-counts, kind="stable")[:8]
    near = np.argmax([uniform_filter((kinds == k) * 1.0, 1 + len(kinds) // 4) for k in common], 0)
    colours = np.array([np.median(image[kinds == k], 0) for k in common], np.uint8)
    yield colours[near], counts[kinds] < counts[common[near]] / 25
    yield colours[0], counts[kinds] < counts.max() / 5


def background_of(frames: UInt8[np.ndarray, "N H W C"]) -> tuple[np.ndarray, np.float32]:
    """The frame without its things, and the contrast that noise alone stays under.

    It is the median frame, but for pixels of a rare colour that now and then show the ground's:
    there the median is a thing that seldom leaves its place. Frames of another scene, such as the
    next room, have no say in that.
    """
    median = background = np.sort(frames, axis=0, kind="stable")[len(frames) // 2]
    # Noise is what the two most alike frames differ by: others may show different scenes.
    floor = 12 + 1.8 * np.median(apart(frames[:32], np.roll(frames[:32], 1, 0)), (1, 2)).min()
    changed = (apart(frames, median) > floor).mean((1, 2))
    scene = frames[changed <= 3 * np.median(changed) + 0.02]
    for ground, rare in grounds(median):
        shows = (apart(scene, ground) <= floor / 2).mean(0) > 0.01
        hidden = rare & shows & (apart(median, ground) > floor)
        background = np.where(hidden[..., None], ground, background)
    return background, np.float32(floor)


def bared(
    background: UInt8[np.ndarray, "H W C"],
    floor: float,
    frames: UInt8[np.ndarray, "N H W C"],
    bare: Bool[np.ndarray, "N H W"],
) -> UInt8[np.ndarray, "H W C"]:
    """With the colour that a pixel has whenever no thing covers it, if that is another.

    A thing that seldom left its place is partly in the background, and that ghost pulls its centre.
    """
    other = (bare & (apart(frames, background) > floor)).sum(0)
    stale, background = other > np.maximum(10, 0.9 * bare.sum(0)), background.copy()
    shown = np.where(bare[:, stale, None], frames[:, stale], np.nan)
    background[stale] = np.nanmedian(shown, 0)
    return background


def neighbours(side: int) -> Int[np.ndarray, "neighbours 2"]:
    plus, cross = [(1, 0), (-1, 0), (0, 1), (0, -1)], [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    rings = [
        max(1 + ring // 2, round(radius * side / 128)) * np.array(cross if ring % 2 else plus)
        for ring, radius in enumerate(RADII)
    ]
    return np.vstack([(0, 0), *rings])


def chances(counts: Float[Array, " colours"]) -> Float[Array, " colours"]:
    """How likely a pixel of each colour is to be a point. Small things keep all their pixels."""
    most = jnp.zeros(())
    for _ in range(6):  # share out the points that the rarer colours leave over
        most += (POINTS - jnp.minimum(counts, most).sum()) / jnp.maximum((counts > most).sum(), 1)
    return jnp.minimum(1, most / jnp.maximum(counts, 1))


def spaced(units: Int[Array, "H W"]) -> tuple[Int[Array, " P"], Int[Array, " P"], Array]:
    """Systematic sampling: the rows and columns where the running total passes each half `UNIT`."""
    (height, width), ends = units.shape, jnp.cumsum(units.sum(1))
    marks = jnp.arange(POINTS) * UNIT + UNIT // 2
    rows = jnp.minimum((ends <= marks[:, None]).sum(1), height - 1)
    # Far quicker than `cumsum` on a CPU.
    along = jnp.matmul(units.astype(float), jnp.tri(width).T, precision="highest")[rows]
    columns = (along <= (marks - jnp.r_[0, ends][rows])[:, None]).sum(1)
    return rows, jnp.minimum(columns, width - 1), marks < ends[-1]


def points_of(frame: Image, background: Image, floor: Float[Array, ""]) -> Points:
    height, width, channels = frame.shape
    difference = jnp.maximum(frame, background) - jnp.minimum(frame, background)
    contrast = functools.reduce(jnp.maximum, [difference[..., c] for c in range(channels)])
    colour = sum((frame[..., -1 - c] >> 5).astype(int) * 8**c for c in range(min(3, channels)))
    colour = jnp.where(contrast > floor, colour, COLOURS)
    counts = jnp.zeros(COLOURS + 1).at[colour].add(1, mode="promise_in_bounds")
    units = jnp.r_[jnp.ceil(UNIT * chances(counts[:-1])), 0].astype(int)
    rows, columns, real = spaced(units.at[colour].get(mode="promise_in_bounds"))

    down, across = neighbours(max(height, width)).T
    near = jnp.clip(rows[:, None] + down, 0, height - 1) * width
    near += jnp.clip(columns[:, None] + across, 0, width - 1)
    excess = jnp.maximum(contrast.ravel()[near] - floor, 0)
    shown = jnp.minimum(excess / 24, 1)
    planes = [(frame[..., c].ravel()[near] - 127.5) * shown for c in range(channels)]
    # Likeness to the point's own colour gives a sprite's outline, whatever that colour is.
    unlike = functools.reduce(jnp.maximum, [jnp.abs(plane - plane[:, :1]) for plane in planes])
    return Points(
        jnp.hstack([*planes, 64 * shown, 96 * shown * jnp.maximum(1 - unlike / 48, 0)]).astype(
            jnp.int8
        ),
        jnp.stack([rows, columns]).astype(float),
        real * excess[:, 0] / 255,
        UNIT / jnp.maximum(units[colour[rows, columns]], 1),
        colour[rows, columns] % COLOURS,
    )
