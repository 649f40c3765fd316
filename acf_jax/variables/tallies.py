"""Variables that have no place, but that the actions count: a heading, or whether a key is held.

Such a variable is the sum of what each effective action added to it, modulo its number of levels.
So the actions label every frame of an episode, but for where the count began. The labels are a
variable if a classifier can read them from single frames.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int

from acf_jax.variables.levels import MOST_POSES
from acf_jax.variables.refinement import ROUNDS, Refiner
from acf_jax.variables.steps import Candidate, Pair, Steps, explained, firsts

COMPONENTS = 256  # principal ones, among which a cycle is looked for
SELDOM, FEWEST = 0.25, 4  # the share and the number of an action's steps that may flip a switch
Adds = tuple[int, ...]  # what each action adds
Beliefs = Float[np.ndarray, "M L"]  # a score for each level in each frame


def added(steps: Steps, adds: Sequence[int]) -> Int[np.ndarray, " N"]:
    return np.array(adds)[steps.data.actions] * steps.effective


def accuracy(steps: Steps, values: Pair, adds: Sequence[int], levels: int) -> float:
    """Of the steps in which the values change or should, the share that they get right."""
    due, change = added(steps, adds), (values[1] - values[0]) % levels
    return float(((change == due) & (due > 0)).sum() / max(1, ((change > 0) | (due > 0)).sum()))


def cycles(steps: Steps, refine: Refiner) -> dict[Adds, Beliefs]:
    """An action that turns something by 1/n has a linear model with the eigenvalue e^(2πi/n)."""
    variances, axes = np.linalg.eigh(refine.gram[:-1, :-1] / len(refine.x))
    x = refine.x[:, :-1] @ (axes / np.sqrt(variances + 0.1))[:, -COMPONENTS:].astype(np.float32)
    (before, after), found = steps.ends, {}
    for taken in steps.actions.T > 0:
        now, then = x[before[taken]], x[after[taken]]
        ridge = (1 + 0.02 * len(now)) * np.eye(x.shape[1])
        roots, modes = np.linalg.eig(np.linalg.solve(now.T @ now + ridge, now.T @ then))
        turning = (np.imag(roots) > 0) & (np.angle(roots) > 2 * np.pi / (MOST_POSES + 0.5))
        best = np.argmax(lasting := np.abs(roots) * turning)
        if lasting[best] < 0.7:
            continue
        levels, phase = round(2 * np.pi / np.angle(roots[best])), x @ modes[:, best]
        turns = np.angle((phase[after] * phase[before].conj()) @ steps.actions) / (2 * np.pi)
        adds = np.round(turns * levels).astype(int) % levels
        if np.ptp(adds) and tuple(-adds % levels) not in found:  # a clock ticks under every action
            first = np.angle(np.mean(phase**levels))
            angles = (first + 2 * np.pi * np.arange(levels)) / levels
            found[tuple(adds.tolist())] = (phase[:, None] * np.exp(-1j * angles)).real
    return found


def switches(steps: Steps) -> Iterator[Adds]:
    """An action that seldom does anything may flip something, alone or with one that undoes it."""
    times, taken = steps.effective @ steps.actions, steps.actions.sum(0)
    rare = np.flatnonzero((times >= FEWEST) & (times < SELDOM * taken))
    for pair in itertools.combinations_with_replacement(rare, 2):
        yield tuple(int(action in pair) for action in range(len(taken)))


def sparse_classifier(refine: Refiner, labels: Int[np.ndarray, " M"], levels: int) -> np.ndarray:
    """A hinge loss with a lasso, by reweighted ridge. A dense one learns the layouts by heart."""
    signs = 2 * np.eye(levels, dtype=np.float32)[labels] - 1
    targets, ridge, weights = signs, np.full(len(refine.gram), 0.02), np.empty(0)
    for _ in range(5):
        inverse = np.linalg.inv(refine.gram + len(labels) * np.diag(ridge)).astype(np.float32)
        for _ in range(3):
            scores = refine.x @ (weights := inverse @ (refine.x.T @ targets))
            targets = scores + 1.5 * signs * (1 - signs * scores).clip(0)
        ridge[:-1] = 0.003 / (np.abs(weights[:-1]).max(1) + 1e-3)
    return weights


def labelled(
    steps: Steps, refine: Refiner, adds: Adds, beliefs: Beliefs | None
) -> Int[np.ndarray, " M"]:
    """Each frame's count. A switch begins at 0, and a cycle where the `beliefs` agree best."""
    levels, due = 2 if beliefs is None else beliefs.shape[1], added(steps, adds)
    starts = firsts(steps.data)
    episode, total = np.cumsum(starts) - 1, np.cumsum(due) - due
    counts, labels = total - total[starts][episode], np.zeros(len(refine.x), int)
    labels[steps.ends] = np.stack([counts, counts + due]) % levels
    if beliefs is None:
        return labels
    # So much ridge that an episode is judged by what all share, and not by its own layout
    gram = refine.gram + 3 * len(labels) * np.eye(len(refine.gram))
    for _ in range(ROUNDS):
        fits = beliefs[steps.ends[0, :, None], (counts[:, None] + np.arange(levels)) % levels]
        first = np.add.reduceat(fits, np.flatnonzero(starts)).argmax(1)[episode]
        labels[steps.ends] = (first + np.stack([counts, counts + due])) % levels
        sums = refine.x.T @ np.eye(levels, dtype=np.float32)[labels]
        beliefs = np.asarray(refine.x @ np.linalg.solve(gram, sums).astype(np.float32))
    return labels


def tallies(steps: Steps, refine: Refiner, others: list[Candidate]) -> Iterator[Candidate]:
    """Any of `others` that counts as well takes a count's place, as it reads less of the frame."""
    for adds, beliefs in (dict.fromkeys(switches(steps)) | cycles(steps, refine)).items():
        levels = 2 if beliefs is None else beliefs.shape[1]
        labels = labelled(steps, refine, adds, beliefs)
        readout = refine.readout(sparse_classifier(refine, labels, levels))
        values, period = readout(steps.x)[steps.ends], levels if levels > 2 else None
        found = Candidate(steps, readout, values, "count", levels, period, adds=adds)
        rivals = [
            dataclasses.replace(other, adds=each)
            for other in others
            for each in (adds, tuple(-n % levels for n in adds))
            if other.levels == levels and other.thing is not None
        ]
        scores = {c: accuracy(steps, c.values, c.adds, levels) for c in (*rivals, found)}
        scores = {c: score for c, score in scores.items() if score > 0.75}
        if beliefs is None:  # one that misses a whole episode loses few flips, but many frames
            first = labels[steps.ends[0]]
            scores = {c: explained(c.values[0].astype(int), first) for c in scores}
        if scores:
            yield next(c for c, score in scores.items() if score > max(scores.values()) - 0.005)
