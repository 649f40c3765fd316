"""Taking out of a latent what leaks into it from others."""

from collections.abc import Iterable, Sequence

import numpy as np

from acf_jax.variables.discrete import as_discrete
from acf_jax.variables.steps import Candidate, Steps, fitted, thinned


def latents_of(variables: Iterable[Candidate]) -> list[int]:
    return sorted({i for variable in variables for i in variable.latents})


def unmixed(steps: Steps, i: int, others: Iterable[int]) -> Candidate:
    """Latent i less a linear function of the others.

    The fit is of changes, by least absolute error, which makes the rest stand still most often.
    Least squares would also take out true dependence, such as a passenger's on the taxi.
    """
    change = steps.some_changes
    others = [j for j in others if j != i and steps.live[j] and change[:, j].std() > 0.05]
    x, y, weights = change[:, others], change[:, i], np.zeros(steps.x.shape[2])
    floor = 0.01 * y.std() + 1e-12
    for _ in range(25):  # reweighted least squares
        trust = x.T / (np.abs(y - x @ weights[others]) + floor)
        weights[others] = np.linalg.solve(trust @ x + 1e-3 * np.eye(len(others)), trust @ y)
    weights = -weights * (np.abs(weights) > 0.03)
    weights[i] = 1
    return steps.linear(weights)


def fewer_levels(steps: Steps, line: Candidate, old: Candidate | None) -> Candidate | None:
    new = as_discrete(steps, line)
    return new if new and (not old or (new.levels or 0) < (old.levels or 0)) else None


def without_known(steps: Steps, new: Candidate, known: Sequence[Candidate]) -> Candidate:
    """A discrete candidate, or its latent less the known ones' if that has fewer levels."""
    if len(new.latents) > 1 or new.static:
        return new
    return fewer_levels(steps, unmixed(steps, new.latents[0], latents_of(known)), new) or new


def common_ratios(change: np.ndarray, partner: np.ndarray) -> list[float]:
    """The ratios, of at most about 1, in which two latents most often change together."""
    ratios = (change / np.where(np.abs(partner) > 0.3 * partner.std(), partner, np.nan)).ravel()
    ratios = np.sort(ratios[np.abs(ratios) < 1.2])
    found = []
    while len(ratios) > 10 and len(found) < 2:
        crowd = np.searchsorted(ratios, ratios + 0.08) - np.arange(len(ratios))
        found.append(ratios[crowd.argmax() + crowd.max() // 2])
        ratios = ratios[np.abs(ratios - found[-1]) > 0.1]
    return found


def without_partner(steps: Steps, i: int, old: Candidate | None) -> Candidate | None:
    """Latent i's levels, or fewer if it and one other latent hold two things at an angle.

    When just one of the two things moves, the latents change in a fixed ratio.
    """
    if old and (old.static or old.levels == 2):
        return old
    change, values = steps.some_changes, steps.x[0, thinned(len(steps.data), 3000)]

    def still(step: np.ndarray) -> float:
        return float(np.mean(np.abs(step) < 0.1 * step.std()))

    trials, least = [], still(change[:, i]) + 0.1
    for j in set(np.flatnonzero(steps.live & (change.std(0)[:-1] > 0.05))) - {i}:
        for ratio in common_ratios(change[:, i], change[:, j]):
            weights = np.zeros(change.shape[1])
            weights[[i, j]] = 1, -ratio
            rest = values @ weights
            same_thing = np.mean(rest * values[:, i]) > 0.65 * rest.std() > 0.35
            if same_thing and (share := still(change @ weights)) > least:
                trials.append((-share, weights.tolist()))
    for _, weights in sorted(trials)[:3]:
        old = fewer_levels(steps, steps.linear(np.array(weights)), old) or old
    return old


def by_jumps(steps: Steps, i: int) -> Candidate | None:
    """The levels of something that jumps in equal strides in latent i, which blurs them.

    All the latents are fitted to the jumps. Of the readings that fit, the one that varies least
    holds no offset from anything else, and rounding it to whole strides sharpens it.
    """
    step = steps.latent(i).step
    long = np.abs(step) >= 0.5 * np.sqrt(np.sum(step**4) / (np.sum(step**2) + 1e-12))
    strides = step / (np.median(np.abs(step[long])) + 1e-12)
    jumps = np.round(strides)
    if long.sum() < 20 or np.sum(np.abs(strides - jumps) > 0.35) > 0.5 * long.sum():
        return None
    x = steps.x * np.r_[steps.varies, True]
    change, both = x[1] - x[0], x.reshape(-1, x.shape[2])
    gram = change.T @ change + 0.2 * step.var() * x[0].T @ x[0] + 1e-6 * np.eye(x.shape[2])
    weights = np.linalg.solve(gram, change.T @ jumps)
    weights *= jumps @ jumps / (jumps @ change @ weights + 1e-12)
    for _ in range(4):
        phase = np.exp(2j * np.pi * (both @ weights)).mean()
        if abs(phase) < 0.15:  # the values fall anywhere between whole strides
            return None
        weights = fitted(both, np.round(both @ weights - np.angle(phase) / (2 * np.pi)))
    return as_discrete(steps, steps.linear(weights * (np.abs(weights) > 0.01 * np.abs(weights[i]))))


def fixed_parts(steps: Steps) -> list[Candidate]:
    """Levels in the directions in which the live latents all but never change."""
    from scipy.linalg import eigh

    x, live = steps.x[..., :-1][..., steps.live], np.flatnonzero(steps.live)
    change, found = x[1] - x[0], []
    paces, directions = eigh(
        change.T @ change, x[0].T @ x[0] + 1e-3 * len(change) * np.eye(len(live))
    )
    for direction in directions.T[paces < 0.02]:
        weights = np.zeros(steps.x.shape[2])
        weights[live] = direction * (np.abs(direction) > 0.02 * np.abs(direction).max())
        found.append(as_discrete(steps, steps.linear(weights)))
    return [part for part in found if part and part.static]
