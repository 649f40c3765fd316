"""Discrete candidates: from one latent, or from several that hold parts of one thing."""

from collections.abc import Sequence

import numpy as np

from acf_jax.variables.levels import MOST_LEVELS, Labels, find_levels, least_count, natural_order
from acf_jax.variables.readout import Readout
from acf_jax.variables.steps import Candidate, Steps


def classifier(steps: Steps, latents: Sequence[int], labels: Labels) -> Candidate:
    """Read the levels by linear discriminants: the nearest centre, measured against the noise."""
    labels, cyclic, _ = natural_order(labels)
    x, count = steps.x[..., latents].reshape(-1, len(latents)), int(labels.max()) + 1
    sums = np.stack([np.bincount(labels.ravel(), column) for column in x.T], 1)
    centres = sums / np.maximum(np.bincount(labels.ravel()), 1)[:, None]
    noise = x - centres[labels.ravel()]
    weights = np.linalg.solve(noise.T @ noise / len(x) + 1e-4 * np.eye(len(latents)), centres.T).T
    choice, value = np.zeros((2, count, steps.x.shape[2]))
    choice[:, latents], choice[:, -1] = weights, -(weights * centres).sum(1) / 2
    value[:, -1] = range(count)
    return steps.candidate(Readout(choice, value), count, count if cyclic else None)


def as_discrete(steps: Steps, line: Candidate) -> Candidate | None:
    """A continuous candidate's levels, if it has any."""
    labels = find_levels(line.values, steps.leading[:, line.latents].any(1))
    return None if labels is None else classifier(steps, line.latents, labels)


def joint_levels(a: Candidate, b: Candidate) -> Labels:
    """The pairs of levels that occur, numbered. A rare pair joins the nearest common one."""
    codes = (a.values * MOST_LEVELS + b.values).astype(int)
    counts = np.bincount(codes.ravel(), minlength=MOST_LEVELS**2)
    table = counts.reshape(MOST_LEVELS, -1)
    # A pair that is rare although both its levels are common is a misreading.
    least = np.maximum(0.03 * np.minimum.outer(table.sum(1), table.sum(0)), least_count(codes.size))
    likely = counts * (counts >= np.minimum(least.ravel(), counts.max()))
    common = np.sort(
        np.argsort(-likely, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(likely))]
    )
    return np.abs(np.arange(len(counts))[:, None] - common).argmin(1)[codes]


def shared_information(a: Candidate, b: Candidate) -> float:
    """Their mutual information, as a share of the smaller entropy."""

    def entropy(values: np.ndarray) -> float:
        p = np.bincount(values.astype(int)) / len(values)
        return float(-p @ np.log(p + 1e-300))

    first, second = entropy(a.values[0]), entropy(b.values[0])
    both = entropy(a.values[0] * MOST_LEVELS + b.values[0])
    return (first + second - both) / (min(first, second) + 1e-12)


def one_thing(steps: Steps, a: Candidate, b: Candidate) -> bool:
    """Whether two discrete candidates are copies, or parts, of one variable."""
    assert a.levels and b.levels
    if a.static or b.static:
        return a.static and b.static and shared_information(a, b) > 0.1
    if not steps.same_actions(a, b):
        return False
    labels = joint_levels(a, b)
    count = labels.max() + 1
    if count == a.levels == b.levels or max(a.levels, b.levels) < count < a.levels + b.levels:
        return shared_information(a, b) > 0.3
    # Together they still run along one line or ring. Two separate things would span a grid.
    in_line = natural_order(labels)[2] < 0.03 * min(a.moved.sum(), b.moved.sum())
    return in_line and count < MOST_LEVELS


def together(steps: Steps, a: Candidate, b: Candidate) -> Candidate:
    labels = joint_levels(a, b)
    return classifier(steps, sorted({*a.latents, *b.latents}), labels)


def joined(steps: Steps, candidates: list[Candidate]) -> list[Candidate]:
    """The candidates, with those that hold one thing made into one."""
    done: list[Candidate] = []
    for new in candidates:
        while old := next((old for old in done if one_thing(steps, old, new)), None):
            done.remove(old)
            new = together(steps, old, new)
        done.append(new)
    return done
