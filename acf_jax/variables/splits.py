"""Joining levels that only repeat what the other variables say.

Where another thing leaks into a latent, one true level can show as several.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from acf_jax.scoring.information import entropy
from acf_jax.variables.levels import natural_order
from acf_jax.variables.steps import Candidate, Steps, thinned

ROWS, TRIES = 1500, 4
Tally = Float[np.ndarray, "A levels levels"]  # steps by their action, their level and the next


def tally(steps: Steps, variable: Candidate) -> Tally:
    (before, after), size = variable.values.astype(int), variable.levels or 0
    shape = steps.actions.shape[1], size, size
    codes = np.ravel_multi_index((steps.actions.argmax(1), before, after), shape)
    return np.bincount(codes, minlength=np.prod(shape)).reshape(shape).astype(float)


def surprise(counts: Tally) -> float:
    """The nats that the next level takes to write down, given this one and the action."""
    return float(np.average(entropy(counts), weights=counts.sum(-1)))


def nats(steps: Steps, variable: Candidate) -> float:
    """A step's share of writing the variable down by itself, given the actions, in episodes of 10.

    A mixture, or a reading with a leak, takes more: its own level and the action foretell less.
    """
    counts = tally(steps, variable)
    return surprise(counts) + 0.1 * float(entropy(counts.sum((0, 2))))


def renaming(size: int, low: int, high: int) -> Int[np.ndarray, " levels"]:
    """Each level's number once `high` has joined `low`."""
    levels = np.arange(size)
    return np.where(levels == high, low, levels - (levels > high))


def relabelled(steps: Steps, variable: Candidate, names: Int[np.ndarray, " levels"]) -> Candidate:
    """The variable with these new levels, once they are in their natural order."""
    labels, count = names[variable.values.astype(int)], int(names.max()) + 1
    ordered, cyclic, _ = natural_order(labels)
    place = np.arange(count)
    place[labels] = ordered
    one, value = len(steps.scale), variable.readout.value.copy()
    value[:, one] = place[names[value[:, one].astype(int)]]
    readout, period = replace(variable.readout, value=value), count if cyclic else None
    return Candidate(variable.latents, readout, ordered.astype(float), count, period)


def is_split(variable: Candidate, others: Sequence[Candidate], pair: tuple[int, int]) -> bool:
    """Whether two levels swap only as something else moves, and the others tell which it is."""
    from sklearn.tree import DecisionTreeClassifier

    within = np.isin(variable.values, pair)
    alone = variable.moved & ~np.any([other.moved for other in others], axis=0)
    rows = [np.flatnonzero(variable.values[0] == level) for level in pair]
    rows = [some[thinned(len(some), ROWS)] for some in rows]
    if min(map(len, rows)) < 4 or np.sum(alone & within.all(0)) > 0.002 * within[0].sum():
        return False
    x, y = np.stack([other.values[0] for other in others], 1), variable.values[0]
    fit, test = zip(*(np.array_split(some, 2) for some in rows), strict=True)
    tree = DecisionTreeClassifier(random_state=0).fit(x[np.r_[fit]], y[np.r_[fit]])
    return all(tree.score(x[some], y[some]) > 0.9 for some in test)


def likely_splits(counts: Tally) -> list[tuple[int, int]]:
    """The few pairs of levels whose joining would most simplify the steps."""
    size, near = counts.shape[1], counts.sum(0) + counts.sum(0).T > 0
    gains, before = [], surprise(counts)
    for low, high in np.argwhere(np.triu(near @ near, 1)).tolist():  # up to two steps apart
        join = np.eye(size - 1)[renaming(size, low, high)]
        gains.append((surprise(join.T @ counts @ join) - before, low, high))
    return [(low, high) for change, low, high in sorted(gains)[:TRIES] if change < -1e-4]


def one_way(steps: Steps, variable: Candidate) -> bool:
    """Whether each action only ever takes it to the next level up, or only to the next one down."""
    up, down = np.stack([variable.step == 1, variable.step == -1]) @ steps.actions
    return np.maximum(up, down).sum() > 0.98 * variable.moved.sum()


def unsplit(steps: Steps, variable: Candidate, known: Sequence[Candidate]) -> Candidate:
    """The variable with as few levels as it needs beside the known ones."""
    # A continuous leftover can hold a little of everything, and would explain any level away.
    others = [other for other in known if other.levels and other is not variable]
    while others and (size := variable.levels or 0) > 2:
        if variable.static or one_way(steps, variable):
            break
        pairs = likely_splits(tally(steps, variable))
        if not (pair := next((p for p in pairs if is_split(variable, others, p)), None)):
            break
        variable = relabelled(steps, variable, renaming(size, *pair))
    return variable
