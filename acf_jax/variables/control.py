"""What each action does to a quantity, at once or later, against what happens anyway.

The quantity's change is regressed on the action, beside the state, the last change and the last
actions. Those explain what drifts by itself, and what a policy's habits would pass for an effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from acf_jax.variables.steps import Candidate, Steps, earlier, fitted, quantile_bins, short_way

HORIZONS = (1, 2, 4, 8)
FALSE_ALARMS = 0.01  # a bound on the chance of any, in a whole run
LEAST_EFFECT = 0.2  # of the usual change: with much data, a slight leak would be significant too
LEAST_ROBUST_EFFECT = 0.5  # the same where jumps are cut, which makes the usual change small


@dataclass(frozen=True)
class Effects:
    """Of each action on each quantity, over one horizon."""

    size: Float[np.ndarray, "V A"]  # in the quantity's units; NaN for an action never taken
    signed: Float[np.ndarray, "V A"]  # the mean shift alone
    strength: Float[np.ndarray, "V A"]  # as a share of the usual change; 0 unless significant


def circumstances(steps: Steps, variables: Sequence[Candidate]) -> Float[np.ndarray, "N C"]:
    """What is known before the action is chosen."""
    bins = int(np.clip(len(steps.data) // (40 * len(variables)), 1, 8))
    columns = [steps.recent[:, steps.actions.shape[1] :]]
    for variable in variables:
        now, step = variable.values[0], variable.step[:, None]
        cells = now.astype(int) if (variable.levels or np.inf) <= bins else quantile_bins(now, bins)
        last = earlier(np.hstack([step, np.abs(step)]), steps.data)
        columns += [np.eye(cells.max() + 1)[cells], now[:, None], last]
    return np.hstack(columns)


def outcomes(
    variable: Candidate, rows: np.ndarray, horizon: int, robust: bool
) -> Float[np.ndarray, "R 3"]:
    """Which way it went, how far, and whether towards its middle or away from it."""
    now = variable.values[0, rows]
    change = short_way(variable.values[1, rows + horizon - 1] - now, variable.period)
    change *= variable.shown[0, rows] & variable.shown[1, rows + horizon - 1]
    size = np.abs(change)
    limit = 3 * np.sum(size**2) / (size.sum() + 1e-12)
    if robust:  # a common move's size, however far a respawn goes
        limit = np.quantile(size, 0.4, weights=size**0.5 + 1e-12, method="inverted_cdf")
    change = np.clip(change, -limit, limit)
    return np.c_[change, np.abs(change), change * np.sign(now - now.mean())]


def reference(steps: Steps, taken: np.ndarray, distance: np.ndarray) -> int | None:
    """The action that shows what happens anyway: the no-op, or one under which all is still."""
    counts, noop = taken.sum(0), steps.data.noop
    if noop is not None and counts[noop] >= 0.1 * counts.mean():
        return noop
    usual = np.where(counts >= 0.1 * counts.mean(), distance @ taken / (counts + 1e-12), np.inf)
    return int(usual.argmin()) if usual.min() < 0.2 * distance.mean() else None


def surprise(effect: np.ndarray, variance: np.ndarray, largest: np.ndarray) -> np.ndarray:
    """−log p by Bennett's inequality, which unlike a t-test holds for a handful of rare events."""
    variance, largest = variance + 1e-30, largest + 1e-15
    u = largest * np.abs(effect) / variance
    return variance / largest**2 * ((1 + u) * np.log1p(u) - u)


def effects(
    steps: Steps,
    variables: Sequence[Candidate],
    known: Float[np.ndarray, "N C"],
    horizon: int,
    pooled: bool = False,
    robust: bool = False,
) -> Effects:
    """`pooled` tests the actions together, so that many slight effects add up to a clear one."""
    from scipy.special import gammaincc

    rows = np.flatnonzero(steps.data.ahead() >= horizon)
    taken, known, continuous = steps.actions[rows], known[rows], steps.data.continuous
    seen = np.count_nonzero(taken, axis=0) > 0
    spare = len(rows) - known.shape[1] - 2 * len(seen)  # degrees of freedom, at the least
    if spare < 10 or not seen.any():
        return Effects(*np.zeros((3, len(variables), len(seen))))
    # A continuous component may act by its size alone, as a speed does whatever the heading.
    causes = np.hstack([taken, np.abs(taken)]) / 2 if continuous else taken
    raw = np.hstack([outcomes(variable, rows, horizon, robust) for variable in variables])
    both = np.hstack([causes, raw])
    causes, results = np.hsplit(both - known @ fitted(known, both), [causes.shape[1]])
    weights = causes @ np.linalg.pinv(causes.T @ causes, hermitian=True, rtol=1e-6)
    slopes, variance, largest = weights.T @ results, (weights**2).sum(0), np.abs(weights).max(0)
    variance = variance * len(rows) / spare

    found = []
    for y, change, slope in zip(*(np.hsplit(a, len(variables)) for a in (results, raw, slopes))):  # noqa: B905
        doubt, telling = variance, np.ones(slope.shape, bool)
        still = None if continuous or pooled else reference(steps, taken, change[:, 1])
        if still is not None:
            slope, doubt = slope - slope[still], variance + variance[still]
        elif not continuous:  # the middle action stands in, and calmer ones are not to blame
            slope, doubt = slope - np.median(slope[seen], 0), variance + np.median(variance[seen])
            telling[:, 1:] = slope[:, 1:2] > 0.25 * np.abs(slope[:, 1:])
        evidence = surprise(slope, np.outer(doubt, y.var(0)), np.outer(largest, np.abs(y).max(0)))
        bound = FALSE_ALARMS / (slopes.size * len(HORIZONS))
        sure = telling & (evidence > -np.log(bound))
        if pooled:  # twice the evidence is at most a χ², and each action need only contribute
            sure = telling & (gammaincc(len(slope) / 2, evidence.sum(0)) < bound) & (evidence > 1)
        usual = min(np.abs(y[:, 0]).mean(), change[:, 1].mean()) + 1e-12
        size, strength = (
            (np.abs(slope) * mask).reshape(-1, len(seen), 3).max((0, 2)) for mask in (telling, sure)
        )
        found.append([np.where(seen, size, np.nan), slope[: len(seen), 0], seen * strength / usual])
    return Effects(*np.array(found, float).swapaxes(0, 1))


@dataclass(frozen=True)
class Control:
    actions: list[int]
    delay: int | None  # the steps after which their effect is clear; None if there is none
    directions: list[int]  # 1 for an action that mostly raises it, −1 for one that lowers it


def controls(steps: Steps, variables: Sequence[Candidate]) -> list[Control]:
    """The actions that move each variable, at the first horizon where they clearly do."""
    known = circumstances(steps, variables)

    def tested(pooled: bool, robust: bool) -> list[Effects]:
        return [effects(steps, variables, known, h, pooled, robust) for h in HORIZONS]

    def strongest(found: list[Effects]) -> Float[np.ndarray, " V"]:
        return np.max([at.strength for at in found], (0, 2))

    plain = tested(False, False)
    if pooled := bool(strongest(plain).max() < LEAST_EFFECT):
        plain = tested(True, False)
    # A rare effect shows only at its full size, and a common one only once the jumps are cut.
    robust, result = tested(pooled, True), []
    hidden = strongest(robust) > np.maximum(2 * strongest(plain), LEAST_ROBUST_EFFECT)
    for i, variable in enumerate(variables):
        found = robust if hidden[i] else plain
        best = np.array([at.strength[i].max() for at in found])
        if best.max() < LEAST_EFFECT or variable.static:
            result.append(Control([], None, [0] * steps.actions.shape[1]))
            continue
        first = int(np.argmax(best >= max(LEAST_EFFECT, best.max() / 3)))
        strength = found[first].strength[i]
        actions = np.flatnonzero(strength >= max(LEAST_EFFECT, 0.15 * strength.max())).tolist()
        signed, size = found[first].signed[i], found[first].size[i]
        directions = np.sign(signed) * (np.abs(signed) > 0.6 * size)
        directions = [int(sign) * (a in actions) for a, sign in enumerate(directions)]
        result.append(Control(actions, HORIZONS[first], directions))
    return result
