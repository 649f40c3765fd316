"""Levels that no latent shows by itself, read from all of them with the steps as a guide."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from acf_jax.variables.discrete import as_discrete
from acf_jax.variables.levels import centres_of, find_levels, natural_order
from acf_jax.variables.readout import nearest, with_powers
from acf_jax.variables.steps import Candidate, Steps, fitted, in_strides, thinned

ROWS = 6000


def rounded(steps: Steps, x: Float[np.ndarray, "N C"], value: np.ndarray) -> np.ndarray | None:
    """Weights on x that give whole numbers, by rounding `value` and refitting it in turn."""
    weights = np.zeros(x.shape[1])
    for _ in range(4):
        phase = np.exp(2j * np.pi * value).mean()
        if abs(phase) < 0.15:  # the values fall anywhere between whole strides
            return None
        whole = np.round(value - np.angle(phase) / (2 * np.pi))
        heights, counts = np.unique(whole, return_counts=True)
        whole = whole.clip(*heights[counts > 0.1 * np.median(counts)][[0, -1]])  # overshot ends
        # Only the latents that shift it by a noticeable part of a stride stay in.
        parts = (fitted(x, whole) * x).reshape(len(x), -1, steps.x.shape[2]).sum(1)
        kept = np.resize(np.r_[parts[:, :-1].std(0) > 0.03, True], x.shape[1])
        weights = fitted(x * kept, whole) * kept
        value = x @ weights
    return weights


def bent(steps: Steps, value: Float[np.ndarray, " N"]) -> Candidate | None:
    """The levels of a value that is near whole numbers, read from powers of the latents too."""
    x = with_powers(steps.x * np.r_[steps.live, True])
    rows = thinned(len(value), ROWS)
    weights = rounded(steps, x[0, rows], value[rows])
    if weights is None or (labels := find_levels(x @ weights, np.zeros(len(value), bool))) is None:
        return None
    centres, (ordered, cyclic, _) = centres_of(labels, x @ weights), natural_order(labels)
    readout = nearest(weights, centres, centres_of(labels, ordered))
    return steps.candidate(readout, len(centres), len(centres) if cyclic else None)


def by_jumps(steps: Steps, step: Float[np.ndarray, " N"]) -> Candidate | None:
    """The levels of something that makes these steps, if they are equal strides but for noise.

    The live latents are fitted to the strides. Of the readings that fit, the one that varies least
    holds no offset from anything else, and rounding it to whole strides sharpens it.
    """
    strides, long = in_strides(step)
    jumps = np.round(strides)
    if np.count_nonzero(jumps) < 20 or np.sum(np.abs(strides - jumps) > 0.35) > 0.5 * long.sum():
        return None
    x = steps.x * np.r_[steps.live, True]
    change, now = x[1] - x[0], x[0]
    gram = change.T @ change + 0.1 * step.var() * now.T @ now + 1e-6 * np.eye(x.shape[2])
    weights = np.linalg.solve(gram, change.T @ jumps)
    weights *= jumps @ jumps / (jumps @ change @ weights + 1e-12)
    some = now[thinned(len(now), ROWS)]
    line = rounded(steps, some, some @ weights)
    if line is None:
        return None
    return as_discrete(steps, steps.linear(line)) or bent(steps, now @ line)


def stillest(steps: Steps, push: Float[np.ndarray, " K+1"]) -> Candidate:
    """Of the linear readings that a push moves, the one with the least absolute change."""
    change = steps.some_changes * np.r_[steps.live, False]
    step, ridge = change @ push, 1e-3 * np.mean(change**2) * np.eye(len(push))
    weights = push
    for _ in range(20):  # reweighted least squares
        trust = 1 / (np.abs(step) + 0.02 * step.std() + 1e-12)
        weights = np.linalg.solve((change.T * trust) @ change / trust.sum() + ridge, push)
        step = change @ weights
    return steps.linear(weights / (np.std(steps.x[0] @ weights) + 1e-12))


def by_actions(steps: Steps, found: Sequence[Candidate]) -> list[Candidate]:
    """For each action, the one thing that it moves, where that is simpler than any yet found."""
    if steps.data.continuous:
        return []
    change, more, tried = (steps.x[1] - steps.x[0]) * np.r_[steps.live, False], [], []
    for taken in steps.actions.T.astype(bool):
        push = change[taken].sum(0) / max(taken.sum(), 1)
        along = change[taken] @ push
        if taken.sum() < 20 or along.mean() <= 0.3 * along.std():  # it pushes no one way
            continue
        push /= np.linalg.norm(push)
        if any(abs(push @ other) > 0.95 for other in tried):
            continue
        tried.append(push)
        line = stillest(steps, push)
        if not any(min(line.explains(old), old.explains(line)) > 0.9 for old in [*found, *more]):
            more += filter(None, [by_jumps(steps, line.step)])
    return more
