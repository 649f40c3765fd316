"""More candidates for things on a grid: each rough reading of one, once it has settled."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from acf_jax.variables.settling import Settler, retraces
from acf_jax.variables.steps import Candidate, Steps

# The share of frames that may lie between two levels; by chance, it is a half. Bends could cut a
# continuous thing into levels too, so only one whose steps have proved exact gets the benefit.
DOUBTFUL, IF_EXACT = 0.03, 0.15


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


def by_actions(steps: Steps) -> list[Candidate]:
    """One reading for each direction in which some action pushes the latents."""
    change, pushes = (steps.x[1] - steps.x[0]) * np.r_[steps.live, False], []
    for taken in steps.actions.T.astype(bool):
        push = change[taken].sum(0) / max(taken.sum(), 1)
        along = change[taken] @ push
        if taken.sum() >= 20 and along.mean() > 0.3 * along.std():  # or it pushes no one way
            push /= np.linalg.norm(push)
            pushes += [push] * all(abs(push @ other) <= 0.95 for other in pushes)
    return [stillest(steps, push) for push in pushes]


def starts(steps: Steps, known: Sequence[Candidate]) -> list[Candidate]:
    """Rough readings that differ in their steps."""
    moving = [v for v in known if not v.static and not v.period]
    lines: list[Candidate] = []
    latents = [steps.latent(i) for i in np.flatnonzero(steps.live).tolist()]
    for new in [*moving, *by_actions(steps), *latents]:
        lines += [new] * all(
            (new.step @ old.step) ** 2 < 0.98 * (new.step @ new.step) * (old.step @ old.step)
            for old in lines
        )
    return lines


def same(a: Candidate, b: Candidate) -> bool:
    return a.levels == b.levels and min(a.explains(b), b.explains(a)) > 0.9995


def settled(steps: Steps, known: Sequence[Candidate]) -> list[Candidate]:
    """Discrete candidates that differ from the known variables."""
    if len(steps.changed) < 20:
        return []
    settle, found = Settler(steps), []
    for line in starts(steps, known):
        exact = line.levels or retraces(steps, line.step)
        new = settle(line.step, IF_EXACT if exact else DOUBTFUL)
        if not new or any(same(new, old) for old in [*known, *found]):
            continue
        # Nearly any latent can be bent into two levels, so those must be part of a known variable.
        if new.levels != 2 or any(old.levels and old.explains(new) > 0.99 for old in known):
            found.append(new)
    return found
