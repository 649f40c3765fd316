"""Taking out of a latent what leaks into it from others."""

from collections.abc import Iterable, Sequence

import numpy as np

from acf_jax.variables.discrete import as_discrete
from acf_jax.variables.steps import Candidate, Steps, thinned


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
    if len(new.latents) != 1 or new.static:
        return new
    return fewer_levels(steps, unmixed(steps, new.latents[0], latents_of(known)), new) or new


def common_ratios(change: np.ndarray, partner: np.ndarray) -> list[float]:
    """The ratios, of at most about 1, in which two latents most often change together."""
    moved = np.abs(partner) > 0.3 * partner.std()
    ratios: np.ndarray = change[moved] / partner[moved]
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
