"""Reading a thing on a grid from all the latents, so that every step is 0 or exactly one level.

Another thing that leaks into a latent shifts, splits or blurs its levels. The steps show that: the
reading then changes under actions that should leave it alone, or by part of a stride.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.variables.levels import MOST_LEVELS
from acf_jax.variables.readout import Readout, bends_of, with_bends
from acf_jax.variables.steps import Candidate, Steps, in_strides, thinned

ROWS, ROUNDS = 6000, 8
CALM = 0.01  # the weight of a reading's variance: the one that varies least holds nothing else
BEND = 1e-3  # the price of a bend, against that of missing a jump
SELDOM = 0.2  # of the commonest jump's rate: a rarer one under some action is a misreading
Column = Float[np.ndarray, " N"]
Weights = Float[np.ndarray, " C"]


def retraces(steps: Steps, step: Column) -> bool:
    """Whether a step there and a step back mostly end on the very same latents."""
    jumps = np.round(in_strides(step)[0])
    rows = np.flatnonzero((steps.data.ahead() > 1) & (jumps * np.roll(jumps, -1) == -1))
    apart = np.abs(steps.x[1, rows + 1] - steps.x[0, rows])[:, :-1][:, steps.live].max(1)
    return len(rows) >= 10 and bool(np.mean(apart < 1e-3) > 0.7)


def nearest_level(value: Column) -> Int[np.ndarray, " N"]:
    """The whole numbers from 0 that the values crowd round. A rare end is an overshoot."""
    whole = np.round(value - np.angle(np.exp(2j * np.pi * value).mean()) / (2 * np.pi))
    whole = (whole - whole.min()).clip(0, 10 * MOST_LEVELS).astype(int)
    counts = np.bincount(whole)
    low, high = np.flatnonzero(counts > 0.15 * np.median(counts[counts > 0]))[[0, -1]]
    return whole.clip(low, high) - low


def jumps_of(strides: Column, allowed: Bool[np.ndarray, "2 N"]) -> Column:
    return 1.0 * (allowed[1] & (strides > 0.5)) - (allowed[0] & (strides < -0.5))


class Settler:
    """Fits readings of the latents and their bends to jumps, and then to their own levels."""

    def __init__(self, steps: Steps) -> None:
        self.steps, self.rows = steps, steps.changed[thinned(len(steps.changed), ROWS)]
        x, one = steps.x[:, self.rows], len(steps.scale)  # column `one` holds 1
        self.latents = steps.widest(steps.varies)
        self.bends = bends_of(x, self.latents)
        # The two columns of steps.x that each feature reads
        self.reads = np.r_[np.c_[range(one + 1), np.full(one + 1, one)], self.bends[:, :2]]
        x = with_bends(x, self.bends) * self.read_from(self.latents)
        self.now, self.change, self.actions = x[0], x[1] - x[0], steps.actions[self.rows]
        self.of_now, self.of_change = (a.T @ a / len(a) for a in (self.now, self.change))
        self.spread = self.of_now - np.outer(*[self.now.mean(0)] * 2)
        price = np.r_[np.full(one + 1, 1e-3), np.ones(len(self.bends))]
        self.ridge = np.diag(BEND * price * np.diag(self.spread) + 1e-8)

    def read_from(self, latents: list[int]) -> Bool[np.ndarray, " C"]:
        """The features that need no other latent."""
        return np.isin(self.reads, [*latents, len(self.steps.scale)]).sum(1) == 2

    def allowed(self, strides: Column) -> Bool[np.ndarray, "2 N"]:
        """Whether each row's action ever lowers the reading, and whether it ever raises it."""
        rates = np.stack([strides < -0.5, strides > 0.5]) @ self.actions
        rates /= self.actions.sum(0) + 1e-12
        steered = rates - rates[::-1]
        if steered.max() > 0.4 * rates.max():  # then what goes both ways alike is a leak
            rates = steered
        return (rates > SELDOM * rates.max()) @ self.actions.T > 0

    def __call__(self, step: Column, doubtful: float) -> Candidate | None:
        """The levels of what roughly makes these steps.

        None if more than a `doubtful` share of the frames then lies between two levels.
        """
        strides = in_strides(step[self.rows])[0]
        allowed = self.allowed(strides)
        jumps = jumps_of(strides, allowed)
        if np.count_nonzero(jumps) < 20 or (weights := self.to_jumps(jumps, allowed)) is None:
            return None
        weights, top = self.to_levels(weights, allowed, float(np.mean(jumps**2)))
        value, strides = self.now @ weights, self.change @ weights
        before, after = np.round([value, value + strides]).clip(0, top)
        jumps = jumps_of(strides, allowed)
        missed = np.sum(after - before != jumps) > 1.5 * doubtful * np.count_nonzero(jumps)
        if missed or np.mean(np.abs(value - before) > 0.25) > doubtful or not 0 < top < MOST_LEVELS:
            return None
        return self.candidate(self.simplest(before, top, weights), top + 1)

    def to_jumps(self, jumps: Column, allowed: Bool[np.ndarray, "2 N"]) -> Weights | None:
        """Fit the jumps, and read them anew, in turn."""
        solver = np.linalg.inv(self.of_change / np.mean(jumps**2) + CALM * self.spread + self.ridge)
        weights = None
        for _ in range(ROUNDS):
            weights = solver @ (jumps @ self.change)
            strides = self.change @ weights
            if (stride := np.median((strides * jumps)[jumps != 0])) <= 0:
                return None
            weights, last, jumps = weights / stride, jumps, jumps_of(strides / stride, allowed)
            if np.array_equal(last, jumps):
                break
        return weights

    def to_levels(
        self, weights: Weights, allowed: Bool[np.ndarray, "2 N"], rate: float
    ) -> tuple[Weights, int]:
        """Fit the nearest levels, while the jumps hold the scale. Also gives the highest level."""
        solver = np.linalg.inv(self.of_now + self.of_change / rate + 0.1 * self.ridge)
        levels = nearest_level(self.now @ weights)
        for _ in range(ROUNDS):
            jumps = jumps_of(self.change @ weights, allowed)
            weights = solver @ (levels @ self.now + jumps @ self.change / rate) / len(levels)
            last, levels = levels, nearest_level(self.now @ weights)
            if np.array_equal(last, levels):
                break
        return weights, int(levels.max())

    def simplest(self, levels: Column, top: int, otherwise: Weights) -> Weights:
        """A reading of these levels from five latents or fewer, if there is one."""
        wanted, gram = levels @ self.now / len(levels), self.of_now + 0.01 * self.ridge

        def fit(latents: list[int]) -> Weights:
            used, weights = self.read_from(latents), np.zeros(len(wanted))
            weights[used] = np.linalg.solve(gram[np.ix_(used, used)], wanted[used])
            return weights

        chosen, left = [], list(self.latents)
        while len(chosen) < 5 and left:
            chosen.append(left.pop(np.argmax([fit([*chosen, i]) @ wanted for i in left])))
            weights = fit(chosen)
            if np.mean(np.abs((self.now @ weights).clip(0, top) - levels) > 0.4) < 5e-4:
                return weights
        return otherwise

    def candidate(self, weights: Weights, count: int) -> Candidate:
        """Its value is the whole number nearest to the reading, from 0 to `count` − 1."""
        one, heights = len(self.steps.scale), np.arange(count)
        bent = weights[one + 1 :] != 0
        choice = np.outer(heights, np.r_[weights[: one + 1], weights[one + 1 :][bent]])
        value = np.zeros_like(choice)
        choice[:, one] -= heights**2 / 2
        value[:, one] = heights
        return self.steps.candidate(Readout(choice, value, self.bends[bent]), count)
