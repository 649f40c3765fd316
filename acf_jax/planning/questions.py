"""What a tree may ask about a transition: is `row[first] + sign · row[second]` in a range?

A row holds the variables, and then their changes in this step. With a difference, one question
asks whether a taxi is in its passenger's column. With a change, one asks whether the taxi moved.
"""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.planning.grid import MOVE, Grid

MOST_RELATED = 12  # variables whose pairs are tried
FINE, COARSE = 256, 48  # bins of a continuous variable that is controllable, and of one that is not
LONGEST = 24  # strides in a range with two ends
SLANT = 6.0  # extra nats for a pair of continuous variables, which can cut a corner by luck


class Questions(NamedTuple):
    """Quantities to ask about. Each is cut into equal bins, and all the bins form one list."""

    first: Int[np.ndarray, " Q"]
    second: Int[np.ndarray, " Q"]
    sign: Int[np.ndarray, " Q"]  # 0 where the quantity is one column
    low: Float[np.ndarray, " Q"]
    width: Float[np.ndarray, " Q"]
    count: Int[np.ndarray, " Q"]
    stride: Int[np.ndarray, " Q"]  # bins between the ends that a range may have; 0 for thresholds

    @property
    def start(self) -> Int[np.ndarray, " Q"]:
        return np.cumsum(self.count) - self.count

    def bins(self, rows: Float[np.ndarray, "N 2V"]) -> Int[np.ndarray, "N Q"]:
        sign, low, width = (a.astype(np.float32) for a in (self.sign, self.low, self.width))
        rows = rows.astype(np.float32)
        place = (rows[:, self.first] + sign * rows[:, self.second] - low) / width
        return np.ascontiguousarray(np.clip(place.astype(int), 0, self.count - 1) + self.start)

    def ranges(self) -> Int[np.ndarray, "3 R"]:
        """Every range that may be asked about: its quantity, its first bin, and the bin after it."""
        found = []
        for q, (start, count) in enumerate(zip(self.start, self.count, strict=True)):
            first, after = np.zeros(count, int), np.arange(1, count + 1)
            if stride := self.stride[q]:
                ends = np.arange(stride, count, stride)
                a, b = np.triu_indices(len(ends), 1)
                short = b - a <= (1 if self.sign[q] else LONGEST)  # pairs are asked for equality
                first, after = np.r_[first, ends[a[short]]], np.r_[after, ends[b[short]]]
            found.append([np.full(len(first), q), start + first, start + after])
        return np.concatenate(found, axis=1)

    def prices(self, usual: Bool[np.ndarray, " 2V"]) -> Float[np.ndarray, " Q"]:
        """The nats that it takes to name a question: more for pairs, and for unusual columns."""
        pair = self.sign != 0
        rivals = np.where(pair, pair.sum(), len(usual) / 2)
        unusual = ~(usual[self.first] & usual[self.second])
        return 0.75 * np.log(rivals * self.count) + unusual + SLANT * (pair & (self.stride == 0))


def questions(grid: Grid, controllable: Bool[np.ndarray, " V"]) -> Questions:
    sizes, found = grid.sizes.tolist(), []
    for v, size in enumerate(sizes):
        bins = size if grid.discrete[v] else FINE if controllable[v] else COARSE
        found.append((v, v, 0, -0.5, size / bins, bins, 1 + bins // 80))
    for v in range(len(sizes)):
        width, column = 1 if grid.discrete[v] else MOVE, len(sizes) + v
        found.append((column, column, 0, -2.5 * width, width, 5, 1))
    related = np.argsort(~controllable, kind="stable")[:MOST_RELATED]
    for a, b in itertools.combinations(related.tolist(), 2):
        levels = grid.discrete[[a, b]].all() and (sizes[a] > 2) == (sizes[b] > 2)
        if levels or (controllable & ~grid.discrete)[[a, b]].all():
            bins = sizes[a] + sizes[b] - 1
            # The sum is the difference, where the two variables count in opposite directions.
            found += [(a, b, -1, 0.5 - sizes[b], 1, bins, int(levels))]
            found += [(a, b, 1, -0.5, 1, bins, int(levels))]
    return Questions(*map(np.array, zip(*found, strict=True)))
