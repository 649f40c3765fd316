"""Choosing one variable for each thing: a candidate stays only if it adds to the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acf_jax.variables import curves
from acf_jax.variables.discrete import as_discrete, joined, unmixed
from acf_jax.variables.steps import Candidate, Steps, thinned

ROWS = 5000


def predicted(new: Candidate, known: Sequence[Candidate]) -> tuple[float, float]:
    """The held-out R² of a tree that reads `new` from `known`: of its value, and of its changes."""
    from sklearn.tree import DecisionTreeRegressor

    x = np.stack([variable.values for variable in known], -1)
    half = x.shape[1] // 2
    fit, test = thinned(half, ROWS), half + thinned(x.shape[1] - half, ROWS)
    tree = DecisionTreeRegressor(min_samples_leaf=1 if new.levels else 4, random_state=0)
    tree.fit(x[0, fit], new.values[0, fit])
    before, after, y = tree.predict(x[0, test]), tree.predict(x[1, test]), new.values[0, test]
    step = new.step[test]
    return (
        1 - np.mean((before - y) ** 2) / (new.values.var() + 1e-12),
        1 - np.mean((new.change(before, after) - step) ** 2) / (np.mean(new.step**2) + 1e-12),
    )


def shadows(new: Candidate, known: Sequence[Candidate]) -> bool:
    """Whether `new` moves just when some known variables do, as their mixture would."""
    often = 0.9 if new.levels else 0.5
    causes = [v.moved for v in known if not v.static and new.moved[v.moved].mean() > often]
    apart = ~np.any(causes, axis=0)
    if not causes or apart.mean() < 0.05:  # things that always move show nothing by it
        return False
    return np.mean(new.step[apart] ** 2) < 0.1 * np.mean(new.step[~apart] ** 2)


def redundant(new: Candidate, known: Sequence[Candidate], enough: float = 0.7) -> bool:
    if not known:
        return False
    value, change = predicted(new, known)
    if new.levels:  # a door is mostly open where the agent is beyond it, but opens by itself
        follows = value > 0.9 and (new.static or change > 0.5)
    else:
        follows = value > enough
    return follows or (value > 0.2 and shadows(new, known))


def cleanest(steps: Steps, new: Candidate, known: Sequence[Candidate]) -> Candidate:
    """A discrete candidate, or its latent without leaks if that has fewer levels."""
    if len(new.latents) == 1 and not new.static:
        clean = as_discrete(steps, unmixed(steps, new.latents[0], known))
        if clean and (clean.levels or 0) < (new.levels or 0):
            return clean
    return new


def choose_discrete(steps: Steps) -> tuple[list[Candidate], list[int]]:
    """The discrete variables, and the live latents that have no levels."""
    found = {i: as_discrete(steps, steps.latent(i)) for i in np.flatnonzero(steps.varies).tolist()}
    free = [i for i, levels in found.items() if not levels and steps.live[i]]
    clear = [c for i, c in found.items() if c and (steps.live[i] or c.static or c.levels == 2)]
    known: list[Candidate] = []
    # A mixture moves whenever any of its parts does, so the parts come before it.
    for new in sorted(
        joined(steps, clear), key=lambda c: (not steps.live[list(c.latents)].any(), c.moved.sum())
    ):
        if not redundant(new, known):
            known.append(cleanest(steps, new, known))
    for i in sorted(free, key=lambda i: steps.latent(i).step.var()):
        line = unmixed(steps, i, known)
        if len(line.latents) > 1 and (new := as_discrete(steps, line)):
            free.remove(i)
            known += [new] * (not redundant(new, known))
    return joined(steps, known), free


def grown(steps: Steps, lead: int, free: list[int], known: list[Candidate]) -> Candidate:
    """The best reading of the thing that latent `lead` holds all or part of."""
    for other in free:
        if other != lead and (angle := curves.ring(steps, lead, other)):
            return angle
    alone, group = steps.latent(lead), curves.companions(steps, lead, free)
    if len(group) > 1:
        whole = curves.curve(steps, group)
        if steps.steering(whole.step) > steps.steering(alone.step) - 0.02:
            return whole
    clean = unmixed(steps, lead, known)
    return clean if np.abs(clean.step).mean() < 0.9 * np.abs(alone.step).mean() else alone


def add_continuous(steps: Steps, known: list[Candidate], free: list[int]) -> list[Candidate]:
    """Those that actions steer best go first, and then the slowest: a folded copy is neither."""

    def promise(i: int) -> tuple[float, float]:
        step = steps.latent(i).step
        return -max(steps.steering(step), 0.05), step.var()

    free = sorted(free, key=promise)
    while free:
        lead = free[0]
        if not redundant(steps.latent(lead), known, enough=0.9):
            new = grown(steps, lead, free, known)
            free = [i for i in free if i not in new.latents]
            new = as_discrete(steps, new) or new
            # A bit that only says which half of the room it is in gives way to the position.
            rest = [v for v in known if not (v.levels and coarsens(steps, v, new))]
            raw = replace(new, values=steps.latent(lead).values, levels=None, period=None)
            if not redundant(new if new.levels or len(new.readout.value) > 1 else raw, rest):
                known = [*rest, new]
        free = [i for i in free if i != lead]
    return known


def coarsens(steps: Steps, old: Candidate, new: Candidate) -> bool:
    cells = curves.quantile_bins(new.values[0], 2 * curves.PIECES)
    return curves.explained(cells, old.values[0]) > 0.9 and steps.same_actions(old, new)


def choose(steps: Steps) -> list[Candidate]:
    known = add_continuous(steps, *choose_discrete(steps))
    for old in known[::-1]:  # later ones may have made an early one needless
        others = [variable for variable in known if variable is not old]
        if others and not old.static and min(predicted(old, others)) > 0.9:
            known = others
    return known
