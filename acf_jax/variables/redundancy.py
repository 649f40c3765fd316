"""Whether a candidate says anything that the known variables do not."""

from collections.abc import Sequence

import numpy as np

from acf_jax.variables.steps import Candidate, short_way, thinned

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


def needed(known: list[Candidate]) -> list[Candidate]:
    """Without those that the rest foretell, step by step. The last ones are the first to go."""
    for old in known[::-1]:
        others = [variable for variable in known if variable is not old]
        if others and not old.static and min(predicted(old, others)) > 0.9:
            known = others
    return known
