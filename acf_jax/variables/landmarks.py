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
from acf_jax.variables.steps import Candidate, Steps, cells_of, explained, thinned

MOST_GROUPS = 8
SELDOM = 0.1  # the share of frames that must show a landmark
LIVELY = 0.05  # a pixel that changes less often than this, as a score's does, counts for less
ALIKE = 0.75  # the correlation from which two landmarks are taken for two colours of one thing
ABSENCE = 0.1  # of many rare colours, one will agree with any patch of light
UNKNOWN = 0.5  # the agreement where there is no landmark, as in a one-hot vector
Values = Float[np.ndarray, "N V"]
Column = Float[np.ndarray, " N"]


def moments(frames: UInt8[np.ndarray, "N H W C"]) -> Float[np.ndarray, "N L"]:
    """The colours' rows, then columns, then tilts, in pixels. NaN where one is absent.

    Every colour that is often there counts, as a small player is among a busy scene's rarest.
    """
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
    mass, *rest = sums[..., (sums[:, 0] > 0).mean(0) > SELDOM].swapaxes(0, 1)
    y, x, product, squares = rest / np.where(mass > 0.1 * mass.mean(0), mass, np.nan)
    return np.hstack([y, x, (product - y * x) / np.sqrt(squares - y**2 - x**2 + 1)])


def landmarks(data: Transitions) -> list[Candidate]:
    """Those that are often shown, that move, and that follow from their past."""
    images = data.frames.ndim == 4
    table = moments(data.frames) if images else data.frames[:, :MOST_INPUTS]
    steps, found = Steps(dataclasses.replace(data, frames=np.nan_to_num(table))), []
    for column, seen in enumerate([] if is_one_hot(table) else np.isfinite(table.T)):
        if seen.mean() > SELDOM and table[seen, column].std() > 0.5 * images:
            pairs = seen[np.stack([data.source, data.target])]
            found.append(dataclasses.replace(Source(steps).linear(column, "input"), seen=pairs))
    return [landmark for landmark in found if landmark.noise < 0.6]


def is_common(landmark: Candidate) -> bool:
    """One that is not may still be a thing's, if that has another colour in each episode."""
    return bool(landmark.shown.mean() > 0.5)


def partial_r2(y: Column, own: Column, other: Column) -> float:
    """Of what the other variable leaves open of y, the share that the two explain together."""
    cells, side = cells_of(other), int(np.sqrt(len(y) / 25)) + 1
    rest = y - (np.bincount(cells, y) / np.maximum(np.bincount(cells), 1))[cells]
    pairs = side * cells_of(other, side) + cells_of(own, side)
    return explained(pairs, rest) if rest.var() > 0.01 * y.var() else 0.0


def r2_matrix(
    values: Values, entries: list[Entry], among: list[Candidate]
) -> Float[np.ndarray, "L V"]:
    """Each landmark's R² from each variable, in the frames that show the landmark.

    A latent may mix things, so it must explain a common landmark alone. What is measured on a
    thing need only be accurate, and may do so beside another, as an arm's two joints place its tip.
    """
    measured = np.array([entry.get("thing") is not None for entry in entries], bool)
    cells, scores = [*map(cells_of, values.T)], np.zeros((len(among), len(entries)))
    for landmark, r2 in zip(among, scores, strict=True):
        rows = landmark.shown[0]
        y = landmark.values[0, rows]
        r2[:] = [explained(each[rows], y) for each in cells] * (measured | is_common(landmark))
        ranked = [i for i in np.argsort(-r2) if measured[i]]
        for i in ranked if len(ranked) > 1 else ():
            other = ranked[int(i == ranked[0])]
            r2[i] = max(r2[i], partial_r2(y, values[rows, i], values[rows, other]))
    return scores


def agreements(values: Values, entries: list[Entry], found: list[Candidate]) -> list[float]:
    """Each variable's best R² for a landmark, less a little if none so good is in many frames."""
    if not found:
        return [UNKNOWN] * len(entries)
    shown = np.array([landmark.shown[0] for landmark in found])

    def best(r2: Float[np.ndarray, " L"]) -> float:
        order = np.argsort(-r2)
        covered = np.logical_or.accumulate(shown[order]).mean(1)
        return float((r2[order] * covered**ABSENCE).max())

    return [*map(best, r2_matrix(values, entries, found).T)]


def merit(landmark: Candidate) -> float:
    return landmark.steering**0.5 * (1 - landmark.noise) ** 4 * landmark.shown.mean() + 1e-6


def correlation(a: Candidate, b: Candidate) -> float:
    both = [each.values[0, a.shown[0] & b.shown[0]] for each in (a, b)]
    return abs(np.corrcoef(both)[0, 1]) if len(both[0]) and all(map(np.ptp, both)) else 0


def steered(found: list[Candidate]) -> list[list[Candidate]]:
    """Groups that move together, less those that no action clearly moves, if any does."""
    groups: list[list[Candidate]] = []
    for landmark in sorted(filter(is_common, found), key=merit, reverse=True):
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
    A group's best R² would not do: some colour in it mixes things just as a wrong variable does.
    """
    if not (entries and (groups := steered(found))):
        return UNKNOWN
    r2, weights = np.zeros((len(entries), len(groups))), np.zeros(len(groups))
    for n, group in enumerate(groups):
        merits = np.array([*map(merit, group)])
        r2[:, n] = np.average(r2_matrix(values, entries, group), 0, merits**2)
        weights[n] = merits.sum() ** 3
    uses = [3 if entry.get("reads") == "angle" else 1 for entry in entries]  # row, column and tilt
    return float(diagonal(r2.repeat(uses, 0) * weights).sum() / weights.sum())
