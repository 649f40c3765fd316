"""Which variables to trust, and whether any is missing, from held-out steps and no labels.

Both rest on the landmarks. The verdict has no weights. `benchmarks/calibration.py` fits those of
reliability on some environments, and checks both figures on others.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from acf_jax.data.transitions import Transitions
from acf_jax.variables.description import Entry
from acf_jax.variables.landmarks import UNKNOWN
from acf_jax.variables.steps import thinned

RELIABILITY = -9.08, 11.98  # the bias and the slope
DOUBTFUL = 0.8  # a verdict under this prints a warning, and a reliability is not relied on
RECALLED = 500  # held-out frames, for the coverage
LEAST_STEPS = 10


def reliability(entry: Entry) -> float:
    """A logistic function of the variable's agreement with a landmark."""
    bias, slope = RELIABILITY
    return float(1 / (1 + np.exp(-bias - slope * entry["agreement"])))


def missed_actions(entries: Sequence[Entry], data: Transitions) -> list[int]:
    """The actions that move no variable, yet change the frame more than happens anyway."""
    from scipy.stats import mannwhitneyu

    moving = {action for variable in entries for action in variable["actions"]}
    idle = [a for a in range(len(data.action_names)) if a not in moving and a != data.noop]
    if not idle:
        return []
    changes = data.changes()
    if data.continuous:  # a component's large values against its small ones
        large = np.abs(data.actions) > np.median(np.abs(data.actions), axis=0)
        pairs = [(changes[large[:, a]], changes[~large[:, a]]) for a in idle]
    else:
        under = {a: changes[data.actions == a] for a in np.unique(data.actions).tolist()}
        anyway = under.get(data.noop, min(under.values(), key=np.mean))
        pairs = [(under.get(a, changes[:0]), anyway) for a in idle]
    return [
        action
        for action, (taken, anyway) in zip(idle, pairs, strict=True)
        if min(len(taken), len(anyway)) >= LEAST_STEPS
        and taken.mean() > 1.2 * anyway.mean()
        and np.array(mannwhitneyu(taken, anyway, alternative="greater"))[1] < 1e-4
    ]


def coverage(
    values: Float[np.ndarray, "N V"],
    data: Transitions,
    train_values: Float[np.ndarray, "T V"],
    train: Transitions,
) -> float:
    """The share of a frame's difference from any other that is gone if their variables agree."""
    from scipy.spatial import KDTree

    if not values.shape[1]:
        return 0.0
    rows, spread = thinned(len(data), RECALLED), train_values.std(0) + 1e-12
    nearest = train.source[KDTree(train_values / spread).query(values[rows] / spread)[1]]
    unit = 1.0
    if train.frames.ndim == 2:  # a vector's entries have units of their own
        unit = np.where(np.ptp(train.frames, axis=0), train.frames.std(0), np.inf)

    def apart(partners: np.ndarray) -> float:
        pairs = zip(data.source[rows], partners, strict=True)
        gaps = ((data.frames[a].astype(np.float32) - train.frames[b]) / unit for a, b in pairs)
        return float(sum(np.vdot(gap, gap) for gap in gaps))

    by_chance = apart(np.random.default_rng(0).permutation(nearest))
    return max(0, 1 - apart(nearest) / by_chance) if by_chance else 0.0


def verdict(metrics: dict[str, Any]) -> float:
    """An estimate of the controllable diagonal: that of the landmarks, less the missed actions."""
    followed = 1 - len(metrics["missed_actions"]) / len(metrics["action_names"])
    return metrics["agreement"] * followed * any(e["controllable"] for e in metrics["variables"])


def warnings(metrics: dict[str, Any]) -> list[str]:
    """What looks wrong in a run with a low verdict, and what to try."""
    entries, agreement, covered = (metrics[n] for n in ("variables", "agreement", "coverage"))
    if not any(entry["controllable"] for entry in entries):
        return [
            "nothing controllable was found: check that each action is paired with the step "
            "that it caused, or train for longer or on more data"
        ]
    if verdict(metrics) >= DOUBTFUL:
        return []
    missed = [metrics["action_names"][action] for action in metrics["missed_actions"]]
    doubtful = [
        f"v{i}" for i, e in enumerate(entries) if e["controllable"] and reliability(e) < DOUBTFUL
    ]
    latents = all(entry.get("thing") is None and not entry.get("inputs") for entry in entries)
    remedy = "acf_sparse.py with its defaults" if latents else "another seed or more --transitions"
    found = [
        (agreement == UNKNOWN, "the observations have no landmark to check the variables by"),
        (UNKNOWN != agreement < DOUBTFUL, "the actions move something that no variable holds"),
        (missed, f"{', '.join(missed)} changed the frame but no variable"),
        (doubtful, f"{', '.join(doubtful)} may mix several things, or follow none"),
        (covered < 0.6, f"the variables explain only {covered:.0%} of what varies in the frames"),
    ]
    return [f"{'; '.join(text for holds, text in found if holds)}: try {remedy}"]
