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
from acf_jax.variables.proposals import MOST_INPUTS, Source, is_one_hot
from acf_jax.variables.steps import Candidate, Steps, cells_of, explained, thinned

FACTORS = 3  # that the verdict looks for
SELDOM = 0.1  # the share of frames that must show a landmark
LIVELY = 0.05  # a pixel that changes less often than this, as a score's does, counts for less
STANDING = 0.15  # of many poor landmarks, one will agree with any patch of light
UNKNOWN = 0.5  # the agreement where there is no landmark, as in a one-hot vector
Scores = Float[np.ndarray, "L V"]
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


def merit(quantity: Candidate) -> float:
    """How like a controllable factor it is: steered, smooth and often shown."""
    steps, values = quantity.step[quantity.shown.all(0)], quantity.values[quantity.shown]
    if not (len(steps) and values.std()):
        return 1e-9
    autocorrelation = max(0, 1 - np.mean(steps**2) / (2 * values.var()))
    return quantity.steering**0.5 * autocorrelation**4 * quantity.shown.mean() + 1e-9


def partial_r2(y: Column, own: Column, other: Column) -> float:
    """Of what the other variable leaves open of y, the share that the two explain together."""
    cells, side = cells_of(other), int(np.sqrt(len(y) / 25)) + 1
    rest = y - (np.bincount(cells, y) / np.maximum(np.bincount(cells), 1))[cells]
    pairs = side * cells_of(other, side) + cells_of(own, side)
    return explained(pairs, rest) if rest.var() > 0.01 * y.var() else 0.0


def r2_matrix(variables: list[Candidate], found: list[Candidate]) -> Scores:
    """Each landmark's R² from each variable, in the frames that show the landmark.

    A latent may mix things, so it must explain a landmark alone. What is measured on a thing need
    only be accurate, and may do so beside another, as an arm's two joints place its tip.
    """
    values = np.array([variable.values[0] for variable in variables])
    measured = np.array([variable.thing is not None for variable in variables], bool)
    cells, scores = [*map(cells_of, values)], np.zeros((len(found), len(variables)))
    for landmark, r2 in zip(found, scores, strict=True):
        rows = landmark.shown[0]
        y = landmark.values[0, rows]
        r2[:] = [explained(each[rows], y) for each in cells]
        ranked = [i for i in np.argsort(-r2) if measured[i]]
        for i in ranked if len(ranked) > 1 else ():
            other = ranked[int(i == ranked[0])]
            r2[i] = max(r2[i], partial_r2(y, values[i, rows], values[other, rows]))
    return scores


def blamed(r2: Scores, variables: list[Candidate], found: list[Candidate]) -> Scores:
    """The R² for the factor behind each landmark, which has errors of its own.

    Where the two differ, the one of less merit takes more of the blame, though never all. A latent
    was trained to be steered, so its merit says nothing.
    """
    ratios = np.clip(np.c_[[*map(merit, found)]] / [*map(merit, variables)], 0.25, 2)
    return r2 ** np.where([variable.thing is None for variable in variables], 1, ratios)


def agreements(
    variables: list[Candidate], controllable: list[bool], found: list[Candidate]
) -> list[float]:
    """Each variable's best R² for a landmark. What the agent moves needs one of some merit.

    Anything else needs landmarks that many frames show, though its colour may change by episode.
    """
    if not (variables and found):
        return [UNKNOWN] * len(variables)
    r2, merits = r2_matrix(variables, found), np.c_[[*map(merit, found)]]
    steered = blamed(r2, variables, found) * (merits / merits.max()) ** STANDING
    order, shown = np.argsort(-r2, 0), np.array([landmark.shown[0] for landmark in found])
    covered = np.transpose([np.logical_or.accumulate(shown[o]).mean(1) for o in order.T])
    others = np.take_along_axis(r2, order, 0) * covered**STANDING
    return np.where(controllable, steered.max(0), others.max(0)).tolist()


def correlation(a: Candidate, b: Candidate) -> float:
    both = [each.values[0, a.shown[0] & b.shown[0]] for each in (a, b)]
    return abs(np.corrcoef(both)[0, 1]) if len(both[0]) > 50 and all(map(np.ptp, both)) else 0


def factors(found: list[Candidate]) -> Float[np.ndarray, "F L"]:
    """The merit that each landmark gives each of a few factors, by matching pursuit.

    The best landmark stands for a factor, with those most like it. Any that resembles it then
    loses its merit, as a colour that two things share is no further factor.
    """
    left, shares = np.array([*map(merit, found)]), []
    for _ in range(FACTORS):
        alike = np.array([correlation(found[left.argmax()], landmark) for landmark in found])
        shares.append(left * alike**8)
        left = left * (1 - alike**2) ** 2
    return np.array(shares)


def steered_diagonal(variables: list[Candidate], found: list[Candidate]) -> float:
    """The factors' mean R², when each needs a variable of its own. The surer count for more."""
    if not (variables and found and (shares := factors(found)).any()):
        return UNKNOWN
    weights, r2 = shares.sum(1), blamed(r2_matrix(variables, found), variables, found)
    r2 = shares @ r2 * weights[:, None] / (weights**2).sum()
    uses = [3 if v.reads == "angle" else 1 for v in variables]  # for a row, a column and a tilt
    return float(diagonal(r2.T.repeat(uses, 0)).sum())
