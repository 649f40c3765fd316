"""What each action does to a quantity, at once or later, against what happens anyway.

The quantity's change is regressed on the action, beside the state, the last change and the last
actions. Those explain what drifts by itself, and what a policy's habits would pass for an effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from acf_jax.variables.steps import (
    Candidate,
    Steps,
    common_move,
    earlier,
    fitted,
    quantile_bins,
    short_way,
)

HORIZONS = (1, 2, 4, 8)
FALSE_ALARMS = 0.01  # a bound on the chance of any, in a whole run
LEAST_EFFECT = 0.2  # of the usual change: with much data, a slight leak would be significant too
LEAST_ROBUST_EFFECT = 0.5  # the same where jumps are cut, which makes the usual change small
LIKELY = 4  # −log p for a further action, once one is known to move the quantity


@dataclass(frozen=True)
class Effects:
    """Of each action on each quantity, over one horizon."""

    size: Float[np.ndarray, "V A"]  # in the quantity's units; NaN for an action never taken
    signed: Float[np.ndarray, "V A"]  # the mean shift alone
    strength: Float[np.ndarray, "V A"]  # as a share of the usual change; 0 unless significant
    evidence: Float[np.ndarray, "V A"]  # −log p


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
    limit = common_move(size) if robust else 3 * np.sum(size**2) / (size.sum() + 1e-12)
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
        return Effects(*np.zeros((4, len(variables), len(seen))))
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
        size, strength, evidence = (
            seen * each.reshape(-1, len(seen), 3).max((0, 2))
            for each in (np.abs(slope) * telling, np.abs(slope) * sure / usual, evidence * telling)
        )
        found.append([np.where(seen, size, np.nan), slope[: len(seen), 0], strength, evidence])
    return Effects(*np.array(found, float).swapaxes(0, 1))


@dataclass(frozen=True)
class Control:
    actions: list[int]
    delay: int | None  # the steps after which their effect is clear; None if there is none
    directions: list[int]  # 1 for an action that mostly raises it, −1 for one that lowers it


def control(tests: list[tuple[int, float, Effects]], i: int) -> Control | None:
    """From tests with their horizons and least effects. The actions are those of the surest."""
    clear = [(h, at) for h, least, at in tests if at.strength[i].max() >= least]
    if not clear:
        return None
    strongest = max(at.strength[i].max() for _, at in clear)
    delay = min(h for h, at in clear if at.strength[i].max() >= strongest / 3)
    best = max((at for _, at in clear), key=lambda at: at.evidence[i].sum())
    strength, signed, size = best.strength[i], best.signed[i], best.size[i]
    moves = strength >= max(LEAST_EFFECT, 0.15 * strength.max())
    moves |= (best.evidence[i] > LIKELY) & (size > size[strength.argmax()] / 3)
    directions = np.sign(signed) * (np.abs(signed) > 0.6 * size) * moves
    return Control(np.flatnonzero(moves).tolist(), delay, directions.astype(int).tolist())


def controls(steps: Steps, variables: Sequence[Candidate]) -> list[Control]:
    """The actions that move each variable, and the first horizon at which they clearly do."""
    known, none = circumstances(steps, variables), Control([], None, [0] * steps.actions.shape[1])

    def tested(pooled: bool, robust: bool) -> list[tuple[int, float, Effects]]:
        least = LEAST_ROBUST_EFFECT if robust else LEAST_EFFECT
        return [(h, least, effects(steps, variables, known, h, pooled, robust)) for h in HORIZONS]

    tests = tested(False, False)
    if pooled := all(at.strength.max() < least for _, least, at in tests):
        tests = tested(True, False)
    # A rare effect shows only at its full size, and a common one only once the jumps are cut.
    tests += tested(pooled, True)
    return [none if v.static else control(tests, i) or none for i, v in enumerate(variables)]
