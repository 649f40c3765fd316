"""Taking out of a latent what leaks into it from others."""

from collections.abc import Iterable, Sequence

import numpy as np

from acf_jax.variables.discrete import as_discrete
from acf_jax.variables.steps import Candidate, Steps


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


def without_partner(steps: Steps, i: int, old: Candidate | None) -> Candidate | None:
    """Latent i's levels, or fewer if it and one other latent hold two things at an angle."""
    if old and old.static:
        return old
    change, values = steps.some_changes, steps.x[0, : 5 * len(steps.some_changes)]

    def still(step: np.ndarray) -> float:
        return float(np.mean(np.abs(step) < 0.1 * step.std()))

    best, most = None, still(change[:, i]) + 0.1
    for j in np.flatnonzero(steps.live & (change.std(0)[:-1] > 0.05)):
        # With one partner, the least absolute error is at a weighted median.
        ratios = change[:, i] / np.where(change[:, j] == 0, 1, change[:, j])
        order = ratios.argsort()
        mass = np.abs(change[order, j]).cumsum()
        weights = np.zeros(change.shape[1])
        weights[[i, j]] = 1, -ratios[order[np.searchsorted(mass, mass[-1] / 2)]]
        rest = values @ weights
        same_thing = j != i and np.cov(rest, values[:, i])[0, 1] > 0.7 * rest.std() > 0.35
        if same_thing and (share := still(change @ weights)) > most:
            best, most = weights, share
    return (best is not None and fewer_levels(steps, steps.linear(best), old)) or old
