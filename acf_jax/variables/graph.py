"""What each variable's next value depends on, and what reward does.

A tree predicts the outcome from the variables and the action. A variable is a parent if the tree
does worse on held-out steps when it is fitted without it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from acf_jax.variables.steps import Candidate, Steps, explained, thinned

EACH = 4000  # steps in which something happened, and steps in which nothing did
LEAST_ROWS = 40


class Prediction:
    """Held-out errors of trees that see the action and some of the inputs."""

    def __init__(
        self,
        inputs: Float[np.ndarray, "V N columns"],
        actions: Float[np.ndarray, "N A"],
        outcome: Float[np.ndarray, "N O"],
        happened: Bool[np.ndarray, " N"],
    ) -> None:
        # Sampling by the outcome shows rare events, and makes no independent input dependent.
        kinds = map(np.flatnonzero, (happened, ~happened))
        rows = np.sort(np.concatenate([kind[thinned(len(kind), EACH)] for kind in kinds]))
        self.inputs, self.actions = inputs[:, rows], actions[rows]
        self.outcome = outcome[rows] / (outcome[rows].std(0) + 1e-12)
        # Neighbouring steps are alike, so whole stretches are held out.
        self.test = np.arange(len(rows)) * 12 // len(rows) % 3 == 1
        # A full tree finds exact rules, such as "both are in one cell". A pruned one bears noise.
        settings = {"min_samples_leaf": 2}, {"min_samples_leaf": 15, "min_impurity_decrease": 5e-4}
        everything = range(len(inputs))
        trees = [self.fit(everything, setting) for setting in settings]
        best = int(np.argmin([self.errors(tree, everything).mean() for tree in trees]))
        self.setting, self.tree = settings[best], trees[best]

    def table(self, used: Iterable[int], rows: np.ndarray, mixed: int | None = None) -> np.ndarray:
        order = np.random.default_rng(0).permutation(rows.sum())
        columns = [self.inputs[i, rows][order if i == mixed else slice(None)] for i in used]
        return np.hstack([self.actions[rows], *columns])

    def fit(self, used: Iterable[int], setting: dict[str, Any]) -> Any:
        from sklearn.tree import DecisionTreeRegressor

        tree = DecisionTreeRegressor(random_state=0, **setting)
        return tree.fit(self.table(used, ~self.test), self.outcome[~self.test])

    def errors(self, tree: Any, used: Iterable[int], mixed: int | None = None) -> np.ndarray:
        guess = tree.predict(self.table(used, self.test, mixed)).reshape(self.test.sum(), -1)
        return ((guess - self.outcome[self.test]) ** 2).mean(1)


def worse(errors: np.ndarray, before: np.ndarray) -> bool:
    """By enough to matter, and by more than chance."""
    rise = errors - before
    return rise.mean() > max(0.002 + 0.04 * before.mean(), 2.5 * rise.std() / len(rise) ** 0.5)


def needed(model: Prediction, kept: Sequence[int] = ()) -> list[int]:
    """Shuffling an input shortlists it. Refitting then drops those that others can stand in for."""
    everything = range(len(model.inputs))
    errors = model.errors(model.tree, everything)
    shuffled = [model.errors(model.tree, everything, mixed=i) for i in everything]
    used = [i for i in everything if i in kept or worse(shuffled[i], errors)]
    doubtful = sorted(set(used) - set(kept), key=lambda i: shuffled[i].mean())
    if doubtful:
        errors = model.errors(model.fit(used, model.setting), used)
    for i in doubtful:
        fewer = [j for j in used if j != i]
        without = model.errors(model.fit(fewer, model.setting), fewer)
        if not worse(without, errors):
            used, errors = fewer, without
    return used


def parents(steps: Steps, variables: Sequence[Candidate], i: int) -> list[int]:
    variable = variables[i]
    if variable.static:
        return [i]
    rows = np.arange(len(steps.data))
    if not steps.data.continuous:  # an action under which it never moves has nothing to show
        rates = variable.moved @ steps.actions / (steps.actions.sum(0) + 1e-12)
        rows = rows[(rates > 0.02 * rates.max())[steps.data.actions]]
    if len(rows) < LEAST_ROWS:
        return [i]
    inputs = np.stack([v.values[0, rows, None] for v in variables])
    outcome = np.c_[variable.step, np.abs(variable.step)][rows]
    found = needed(Prediction(inputs, steps.actions[rows], outcome, variable.moved[rows]), kept=[i])
    forgets = explained(variable.cells, variable.values[1]) < 0.01  # as a die that is thrown anew
    return [] if forgets and found == [i] else found


def reward_parents(steps: Steps, variables: Sequence[Candidate]) -> list[int] | None:
    """The variables that reward depends on directly, before or after the step."""
    rewards = steps.data.rewards
    if rewards is None or not rewards.any():
        return None
    if len(rewards) < LEAST_ROWS or np.ptp(rewards) == 0:
        return []
    inputs = np.stack([variable.values.T for variable in variables])
    unusual = rewards != np.median(rewards)
    return needed(Prediction(inputs, steps.actions, rewards[:, None].astype(float), unusual))


def ancestors(start: Iterable[int], graph: Sequence[Sequence[int]]) -> set[int]:
    """`start`, its parents, theirs, and so on."""
    found = set(start)
    while more := {parent for i in found for parent in graph[i]} - found:
        found |= more
    return found
