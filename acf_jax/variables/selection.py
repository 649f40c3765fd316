"""Choosing one variable for each thing: a candidate stays only if it adds to the others."""

from collections.abc import Sequence

import numpy as np

from acf_jax.variables import curves
from acf_jax.variables.discrete import as_discrete, joined
from acf_jax.variables.lattice import by_actions, by_jumps
from acf_jax.variables.leaks import latents_of, unmixed, without_known, without_partner
from acf_jax.variables.snapping import snapped
from acf_jax.variables.splits import without_splits
from acf_jax.variables.steps import Candidate, Steps, short_way, thinned

ROWS = 5000


def predicted(new: Candidate, known: Sequence[Candidate]) -> tuple[float, float]:
    """The held-out R² of a tree that reads `new` from `known`: of its value, and of its changes."""
    from sklearn.tree import DecisionTreeRegressor

    x = np.stack([variable.values for variable in known], -1)
    half = x.shape[1] // 2
    if not half:
        return 0, 0
    fit, test = thinned(half, ROWS), half + thinned(x.shape[1] - half, ROWS)
    tree = DecisionTreeRegressor(min_samples_leaf=1 if new.levels else 4, random_state=0)
    tree.fit(x[0, fit], new.values[0, fit])
    before, after, y = tree.predict(x[0, test]), tree.predict(x[1, test]), new.values[0, test]
    step_error = short_way(after - before, new.period) - new.step[test]
    return (
        float(1 - np.mean((before - y) ** 2) / (new.values.var() + 1e-12)),
        float(1 - np.mean(step_error**2) / (np.mean(new.step**2) + 1e-12)),
    )


def shadows(new: Candidate, known: Sequence[Candidate]) -> bool:
    """Whether `new` moves just when some known variables do, as their mixture would."""
    often = 0.9 if new.levels else 0.5
    causes = [v.moved for v in known if not v.static and new.moved[v.moved].mean() > often]
    apart = ~np.any(causes, axis=0)
    if not causes or apart.mean() < 0.05:  # things that always move show nothing by it
        return False
    return bool(np.mean(new.step[apart] ** 2) < 0.1 * np.mean(new.step[~apart] ** 2))


def partly_copies(new: Candidate, old: Candidate) -> bool:
    """Whether `old` explains half of `new`, and they move together, be it folded or straight."""

    def alike(a: np.ndarray, b: np.ndarray) -> bool:
        return abs(np.mean(a * b) - a.mean() * b.mean()) > 0.25 * a.std() * b.std()

    together = alike(new.step, old.step) or alike(np.abs(new.step), np.abs(old.step))
    return together and old.explains(new) > 0.5


def redundant(new: Candidate, known: Sequence[Candidate]) -> bool:
    if not known:
        return False
    value, change = predicted(new, known)
    if new.levels:  # a door is mostly open where the agent is beyond it, but opens by itself
        follows = value > 0.9 and (new.static or change > 0.5)
    else:
        follows = value > 0.7 or any(partly_copies(new, old) for old in known)
    return follows or (value > 0.2 and shadows(new, known))


def choose_discrete(steps: Steps) -> tuple[list[Candidate], list[int]]:
    """The discrete variables, and the live latents that have no levels."""
    found = {i: as_discrete(steps, steps.latent(i)) for i in np.flatnonzero(steps.varies).tolist()}
    free = [i for i, levels in found.items() if not levels and steps.live[i]]
    # A nearly dead latent counts only for what is fixed: the rest of it is faint echoes.
    clear = [c for i, c in found.items() if c and (steps.live[i] or c.static)]
    turned = [without_partner(steps, i, found[i]) for i in np.flatnonzero(steps.live).tolist()]
    clear += [c for c in turned if c and c not in clear]
    clear += by_actions(steps, clear)
    known: list[Candidate] = []
    # A mixture has more levels and more moves than its parts, so they come before it.
    for new in sorted(joined(steps, clear), key=lambda c: c.moved.sum() * (c.levels or 0)):
        if not redundant(new, known):
            known.append(without_known(steps, new, known))
    for i in sorted(free, key=lambda i: steps.latent(i).step.var()):
        line = unmixed(steps, i, latents_of(known))
        if new := (len(line.latents) > 1 and as_discrete(steps, line)) or by_jumps(
            steps, line.step
        ):
            free.remove(i)
            known += [new] * (not redundant(new, known))
    return joined(steps, known), free


def curve_or(steps: Steps, best: Candidate, group: list[int], margin: float) -> Candidate:
    """The position along these latents' curve, if actions steer it better by `margin`."""
    whole = curves.curve(steps, group)
    # Latents that fan out over a plane each follow their neighbours too, but lie on no one curve.
    on_curve = np.mean([whole.explains(steps.latent(i)) for i in group]) > 0.7
    better = steps.steering(whole.step) > steps.steering(best.step) + margin
    return whole if on_curve and better else best


def grown(steps: Steps, lead: int, free: list[int]) -> Candidate:
    """The best reading of the thing that latent `lead` holds all or part of."""
    for other in free:
        if other != lead and (angle := curves.ring(steps, lead, other)):
            return angle
    best, group = steps.latent(lead), curves.companions(steps, lead, free, 0.88)
    if len(group) > 1:
        best = curve_or(steps, best, group, margin=-0.02)
    # A latent that saturates predicts its companions badly. Actions can vouch for looser ones.
    loose = curves.companions(steps, lead, free, 0.6) if steps.steering(best.step) > 0.05 else []
    return curve_or(steps, best, loose, margin=0.05) if len(loose) > len(group) else best


def promise(steps: Steps, line: Candidate) -> tuple[float, float]:
    """The best steered go first, and then the slowest: a folded copy is neither.

    A mixture of two things is as well steered as they are, so moving more often counts against it.
    """
    steering = steps.steering(line.step)
    steering = steering / max(line.moved.mean(), 0.3) if steering > 0.05 else 0
    return -steering, line.step.var() / (line.values.var() + 1e-12)


def coarsens(steps: Steps, old: Candidate, new: Candidate) -> bool:
    return new.explains(old) > 0.9 and steps.same_actions(old, new)


def add_continuous(steps: Steps, known: list[Candidate], free: list[int]) -> list[Candidate]:
    free, lines = sorted(free, key=lambda i: promise(steps, steps.latent(i))), []
    while free:
        lines.append(grown(steps, free[0], free))
        free = [i for i in free[1:] if i not in lines[-1].latents]
    for line in sorted(lines, key=lambda line: promise(steps, line)):
        new = as_discrete(steps, line) or line
        # A bit that only says which half of the room it is in gives way to the position.
        rest = [old for old in known if not (old.levels and coarsens(steps, old, new))]
        if redundant(new, rest) or (len(rest) < len(known) - 1 and redundant(new, known)):
            continue
        if len(new.latents) == 1 and not new.levels:
            clean = unmixed(steps, new.latents[0], latents_of(rest))
            new = clean if np.abs(clean.step).mean() < 0.9 * np.abs(new.step).mean() else new
        known = [*rest, new]
    return known


def choose(steps: Steps) -> list[Candidate]:
    known = add_continuous(steps, *choose_discrete(steps))
    known = [v if v.levels else snapped(steps, v) or v for v in known]
    known = without_splits(steps, known)
    for old in known[::-1]:  # later ones may have made an early one needless
        others = [variable for variable in known if variable is not old]
        if others and not old.static and min(predicted(old, others)) > 0.9:
            known = others
    return known
