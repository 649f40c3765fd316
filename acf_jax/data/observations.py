"""Observations as users store them, turned into uint8 (N, H, W, C) or float32 (N, D)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from acf_jax.data.arrays import Column
from acf_jax.errors import require

Layout = Literal["auto", "channels-last", "channels-first"]
PixelRange = Literal["auto", "0-1", "0-255"]
MAX_CHANNELS = 4  # a longer axis is taken for channels only when --layout says so


def stored_bytes(column: Column) -> int:
    """The size of these observations once loaded."""
    return math.prod(column.shape) * (1 if len(column.shape) > 2 else 4)


def is_channels_first(shape: tuple[int, ...], layout: Layout) -> bool:
    if len(shape) < 3 or layout != "auto":
        return len(shape) == 3 and layout == "channels-first"
    first, last = shape[0] <= MAX_CHANNELS, shape[2] <= MAX_CHANNELS
    require(
        first != last,
        f"the channel axis of images of shape {shape} is ambiguous: "
        "pass --layout channels-last or --layout channels-first",
    )
    return first


@dataclass(frozen=True)
class Format:
    """How to turn the rows of a file into frames."""

    shape: tuple[int, ...]
    dtype: type
    channels_first: bool = False
    gain: int = 1

    def frames(self, column: Column) -> Iterator[np.ndarray]:
        for piece in column.pieces():
            if self.dtype is np.float32:
                yield piece.reshape(len(piece), -1).astype(np.float32)
                continue
            if piece.dtype.kind == "f" or self.gain != 1:
                piece = np.rint(piece.astype(np.float32) * self.gain)
            yield channels_last(piece, self.channels_first)[..., : self.shape[2]].astype(np.uint8)


def channels_last(images: np.ndarray, channels_first: bool) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    return np.moveaxis(images, 1, -1) if channels_first else images


def inspect(columns: list[Column], layout: Layout, pixel_range: PixelRange) -> Format:
    """Check every value, and settle one format for all of `columns`."""
    shape = columns[0].shape[1:]
    for column in columns:
        name = repr(column.name)
        require(
            column.dtype.kind in "buif",
            f"{name} must hold numbers, not {column.dtype} values; nothing is unpickled",
        )
        require(
            column.shape[1:] == shape, f"{name} has rows of shape {column.shape[1:]}, not {shape}"
        )
        require(
            len(shape) <= 3 and all(shape),
            f"{name} must be images (N, H, W, C) or vectors (N, D), not {column.shape}",
        )
    first = is_channels_first(shape, layout)
    image = channels_last(np.empty((0, *shape)), first).shape[1:] if len(shape) > 1 else None
    has_alpha = image is not None and image[2] in (2, 4)

    low, high, least_alpha, whole = math.inf, -math.inf, math.inf, True
    for column in columns:
        if column.dtype == np.uint8 and not has_alpha:
            low, high = min(low, 0), max(high, 0)
            continue
        for piece in column.pieces():
            low, high = min(float(piece.min()), low), max(float(piece.max()), high)
            require(-3e38 < low <= high < 3e38, f"{column.name!r} holds NaN or infinity")
            whole = whole and (piece.dtype.kind != "f" or bool((piece == np.rint(piece)).all()))
            if has_alpha:
                least_alpha = min(least_alpha, float(channels_last(piece, first)[..., -1].min()))
    if image is None:
        return Format((math.prod(shape),), np.float32)

    kinds = {column.dtype.kind for column in columns}
    span = f"pixels run from {low:g} to {high:g}"
    require(
        kinds <= set("ui") or len(kinds) == 1 or pixel_range == "0-255",
        "observations and next_observations have different types: save both alike",
    )
    unit = pixel_range == "0-1" or (pixel_range == "auto" and kinds <= set("fb") and high <= 1.001)
    if pixel_range == "auto" and not unit:
        require(
            whole or high > 4 or low < 0,
            f"{span}, which is ambiguous: clip them to 0-1, or pass --pixel-range 0-255",
        )
    gain = 255 if unit else 1
    require(low * gain > -0.5 and high * gain < 255.5, f"{span}: rescale them to 0-1 or 0-255")
    opaque = has_alpha and least_alpha * gain > 254.5
    return Format((*image[:2], image[2] - opaque), np.uint8, first, gain)
