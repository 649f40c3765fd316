"""The last resort for a thing on a grid whose latents are too blurred to show its levels."""

import numpy as np
from jaxtyping import Float

from acf_jax.variables.levels import MOST_LEVELS
from acf_jax.variables.readout import nearest, with_powers
from acf_jax.variables.steps import Candidate, Steps, fitted, in_strides, thinned

ROWS = 6000
DOUBTFUL = 0.12  # the share of values that may lie between two levels; by chance, it is 0.3
JUMP_WEIGHT = 1.7  # of a step's jump against a frame's level, in the fit
Column = Float[np.ndarray, " N"]


def retraces(steps: Steps, jumps: Column) -> bool:
    """Whether a step there and a step back mostly end on the very same latents."""
    rows = np.flatnonzero((steps.data.ahead() > 1) & (jumps * np.roll(jumps, -1) == -1))
    apart = np.abs(steps.x[1, rows + 1] - steps.x[0, rows])[:, :-1][:, steps.live].max(1)
    return len(rows) >= 10 and bool(np.mean(apart < 1e-3) > 0.7)


def nearest_level(value: Column) -> Column:
    """The whole numbers from 0 that the values crowd round. A rare end is an overshoot."""
    whole = np.round(value - np.angle(np.exp(2j * np.pi * value).mean()) / (2 * np.pi))
    heights, counts = np.unique(whole, return_counts=True)
    low, high = heights[counts > 0.4 * np.median(counts)][[0, -1]]
    return whole.clip(low, high) - low


def snapped(steps: Steps, variable: Candidate) -> Candidate | None:
    """Levels for a continuous candidate, read from the powers of all live latents.

    The reading is fitted to the candidate's jumps, and then to its own rounded values. That would
    cut a truly continuous thing into levels too, so the steps must first prove to be exact.
    """
    jumps = np.round(in_strides(variable.step)[0]).clip(-1, 1)
    if variable.period or not retraces(steps, jumps):
        return None
    rows = thinned(len(jumps), ROWS)
    x, jumps = with_powers(steps.x[:, rows] * np.r_[steps.live, True]), jumps[rows]
    now, change, weights = x[0], x[1] - x[0], np.zeros(x.shape[2])
    for _ in range(3):  # of the readings that fit, the one that varies least holds nothing else
        calm = 0.22 * jumps.std() * (now - now.mean(0))
        weights = fitted(np.r_[change, calm], np.r_[jumps, 0 * jumps])
        weights *= jumps @ jumps / (jumps @ change @ weights + 1e-12)
        jumps = np.round(change @ weights).clip(-1, 1)
    for weight in [JUMP_WEIGHT] * 10 + [0] * 3:  # the jumps hold the scale while the levels settle
        levels = nearest_level(now @ weights)
        weights = fitted(np.r_[now, weight * change], np.r_[levels, weight * jumps])
    value, count = now @ weights, int(nearest_level(now @ weights).max()) + 1
    inner = value[(0 < value) & (value < count - 1)]
    doubtful = np.sum(np.abs(inner - np.round(inner)) > 0.35) > DOUBTFUL * len(inner)
    if doubtful or not 2 < count <= MOST_LEVELS:
        return None
    return steps.candidate(nearest(weights, np.arange(count), np.arange(count)), count)
