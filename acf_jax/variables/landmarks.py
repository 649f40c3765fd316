"""A second opinion on the variables, which owes nothing to the run's encoder.

A landmark is the mean row or column of one colour's foreground pixels, or their tilt, or an entry
of a vector. Landmarks never become variables. But scoring the variables against them, as if they
were the true factors, estimates the real scores with no labels.
"""

import dataclasses
import functools

import numpy as np
from jaxtyping import Float, UInt8

from acf_jax.data.transitions import Transitions
from acf_jax.scoring.scores import diagonal
from acf_jax.slots.points import COLOURS, background_of
from acf_jax.variables.control import controls
from acf_jax.variables.description import Entry
from acf_jax.variables.proposals import MOST_INPUTS, Source, is_one_hot
from acf_jax.variables.readout import OFF_SCREEN
from acf_jax.variables.steps import Candidate, Steps, cells_of, explained, thinned

MOST_COLOURS, MOST_GROUPS = 32, 8
LIVELY = 0.05  # a pixel that changes less often than this, as a score's does, counts for less
ALIKE = 0.6  # the correlation from which two landmarks are taken for two colours of one thing
UNKNOWN = 0.5  # the agreement where there is no landmark, as in a one-hot vector
Values = Float[np.ndarray, "N V"]


def moments(frames: UInt8[np.ndarray, "N H W C"]) -> Float[np.ndarray, "N L"]:
    """The commonest colours' rows, then columns, then tilts, in pixels. NaN where one is absent."""
    background, floor = background_of(frames[thinned(len(frames), 127)])
    low, high = (np.clip(background + sign * floor, 0, 255).astype(np.uint8) for sign in (-1, 1))
    channels = (np.moveaxis((frame < low) | (frame > high), -1, 0) for frame in frames)
    foreground = np.array([functools.reduce(np.logical_or, each) for each in channels])
    pace = (foreground[1:] != foreground[:-1]).sum(0) / (foreground.sum(0) + 1)
    weights, sums = np.minimum(pace, LIVELY) ** 2, np.zeros((len(frames), 5, COLOURS))
    for frame, mask, total in zip(frames, foreground, sums, strict=True):
        y, x = np.divmod(np.flatnonzero(mask), mask.shape[1])
        colours = (frame[y, x, -3:] >> 5) @ 8 ** np.arange(min(3, frame.shape[2]))
        powers = weights[y, x] * [y**0, y, x, y * x, y**2 + x**2]
        total[:] = [np.bincount(colours, power, COLOURS) for power in powers]
    mass, *rest = sums[..., np.argsort(-sums[:, 0].mean(0))[:MOST_COLOURS]].swapaxes(0, 1)
    y, x, product, squares = rest / np.where(mass > 0.1 * mass.mean(0), mass, np.nan)
    return np.hstack([y, x, (product - y * x) / np.sqrt(squares - y**2 - x**2 + 1)])


def landmarks(data: Transitions) -> list[Candidate]:
    """Those that most frames show, that move, and that follow from their past."""
    images = data.frames.ndim == 4
    table = moments(data.frames) if images else data.frames[:, :MOST_INPUTS]
    steps, found = Steps(dataclasses.replace(data, frames=np.nan_to_num(table))), []
    for column, seen in enumerate([] if is_one_hot(table) else np.isfinite(table.T)):
        if seen.mean() > 0.5 and table[seen, column].std() > 0.5 * images:
            reads = "tilt" if images and column >= 2 * MOST_COLOURS else "input"
            pairs = seen[np.stack([data.source, data.target])]
            found.append(dataclasses.replace(Source(steps).linear(column, reads), seen=pairs))
    return [landmark for landmark in found if landmark.noise < 0.6]


def agreements(values: Values, entries: list[Entry], among: list[Candidate]) -> list[float]:
    """Each variable's best R² for one of these landmarks, in the frames that show it.

    What the agent moves has a state even while it is unseen, so those frames count against it.
    """
    shown = [(c.shown[0], c.values[0, c.shown[0]]) for c in among]
    lost = (values == OFF_SCREEN).mean(0) * [entry["controllable"] for entry in entries]
    return [
        max((explained(cells[rows], y) * (1 - share) for rows, y in shown), default=UNKNOWN)
        for cells, share in zip(map(cells_of, values.T), lost.tolist(), strict=True)
    ]


def merit(landmark: Candidate) -> float:
    return landmark.steering**0.5 * (1 - landmark.noise) ** 4 * landmark.shown.mean() + 1e-6


def correlation(a: Candidate, b: Candidate) -> float:
    both = [each.values[0, a.shown[0] & b.shown[0]] for each in (a, b)]
    return abs(np.corrcoef(both)[0, 1]) if len(both[0]) and all(map(np.ptp, both)) else 0


def steered(found: list[Candidate]) -> list[list[Candidate]]:
    """Groups of places that move together, less those that no action clearly moves, if any does.

    A tilt is left out, as it is mostly a sprite's pose.
    """
    groups: list[list[Candidate]] = []
    for landmark in sorted((c for c in found if c.reads != "tilt"), key=merit, reverse=True):
        alike = [correlation(landmark, group[0]) for group in groups]
        if max(alike, default=0) > ALIKE:
            groups[np.argmax(alike)].append(landmark)
        elif len(groups) < MOST_GROUPS:
            groups.append([landmark])
    moved = controls(found[0].steps, [group[0] for group in groups]) if groups else []
    return [g for g, control in zip(groups, moved, strict=True) if control.actions] or groups


def steered_diagonal(values: Values, entries: list[Entry], found: list[Candidate]) -> float:
    """The mean R² of the steered groups, when each needs a variable of its own.

    A colour that two things share is a group by itself, so large groups count for far more.
    """
    if not (entries and (groups := steered(found))):
        return UNKNOWN
    r2 = np.transpose([agreements(values, entries, group) for group in groups])
    weights = np.array([sum(map(merit, group)) ** 2 for group in groups])
    uses = [1 + (entry.get("reads") == "angle") for entry in entries]  # for a row and a column
    return float(diagonal(r2.repeat(uses, 0) * weights).sum() / weights.sum())
