"""Choosing one variable for each thing: a candidate stays only if it adds to the others."""

import numpy as np

from acf_jax.variables import curves
from acf_jax.variables.discrete import as_discrete, joined
from acf_jax.variables.leaks import latents_of, unmixed, without_known, without_partner
from acf_jax.variables.redundancy import needed, redundant
from acf_jax.variables.rivals import settled
from acf_jax.variables.sliding import on_screen
from acf_jax.variables.splits import nats, unsplit
from acf_jax.variables.steps import Candidate, Steps

HEAD_START = 0.01  # nats, for levels that the latents show plainly over those that were fitted


def choose_discrete(steps: Steps) -> tuple[list[Candidate], list[int]]:
    """The discrete variables, and the live latents that have no levels."""
    found = {i: as_discrete(steps, steps.latent(i)) for i in np.flatnonzero(steps.varies).tolist()}
    free = [i for i, levels in found.items() if not levels and steps.live[i]]
    # A nearly dead latent counts only for what is fixed: the rest of it is faint echoes.
    clear = [c for i, c in found.items() if c and (steps.live[i] or c.static)]
    turned = [without_partner(steps, i, found[i]) for i in np.flatnonzero(steps.live).tolist()]
    clear += [c for c in turned if c and c not in clear]
    known: list[Candidate] = []
    # A mixture has more levels and more moves than its parts, so they come before it.
    for new in sorted(joined(steps, clear), key=lambda c: c.moved.sum() * (c.levels or 0)):
        if not redundant(new, known):
            known.append(without_known(steps, new, known))
    for i in sorted(free, key=lambda i: steps.latent(i).step.var()):
        line = unmixed(steps, i, latents_of(known))
        if new := len(line.latents) > 1 and as_discrete(steps, line):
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


def add_settled(steps: Steps, known: list[Candidate]) -> list[Candidate]:
    """The simplest set among these variables and their rivals from all the latents."""
    fixed = [v for v in known if v.levels and v.static]
    pool = [v for v in known if v.levels and not v.static] + settled(steps, known)
    pool.sort(key=lambda v: nats(steps, v) - HEAD_START * (v in known))
    # Backwards first: a reading that lacks an end level is simpler than the whole one.
    pool = [v for v in needed(fixed + pool) if v not in fixed]
    kept = fixed
    for new in pool + [v for v in known if not v.levels]:
        kept = kept if redundant(new, kept) else [*kept, new]
    # Two latents that each saturate over half a room give readings that are simple, but partial.
    kept = joined(steps, [v for v in kept if v.levels]) + [v for v in kept if not v.levels]
    for i in np.argsort([-(variable.levels or 0) for variable in kept], kind="stable"):
        kept[i] = unsplit(steps, kept[i], kept)
    fixed = [v for v in kept if v.levels and v.static]  # one may have become so
    return joined(steps, fixed) + [v for v in kept if v not in fixed]


def choose(steps: Steps) -> list[Candidate]:
    known = add_continuous(steps, *choose_discrete(steps))
    if not steps.data.continuous and steps.live.any():
        known = add_settled(steps, known)
    return on_screen(steps, [curves.corrected(steps, variable) for variable in needed(known)])
