"""Continuous candidates: the position along a curve or a ring that several latents trace."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from acf_jax.variables.readout import Readout
from acf_jax.variables.steps import (
    Candidate,
    Pair,
    Steps,
    explained,
    fitted,
    quantile_bins,
    thinned,
)

PIECES, SECTORS, ROWS = 24, 24, 8000
Choice = Float[np.ndarray, "pieces K+1"]


def cells_of(steps: Steps, latents: Sequence[int]) -> Choice:
    """The `choice` of a readout whose pieces are k-means cells of these latents."""
    from sklearn.cluster import KMeans

    x = np.unique(steps.x[0][thinned(len(steps.data), 2000)][:, latents].round(4), axis=0)
    count = int(np.clip(len(x) // 40, 1, PIECES))
    centres = KMeans(count, max_iter=15, random_state=0).fit(x).cluster_centers_
    choice = np.zeros((count, steps.x.shape[2]))
    choice[:, latents], choice[:, -1] = centres, -(centres**2).sum(1) / 2
    return choice


def companions(steps: Steps, lead: int, free: Sequence[int], share: float) -> list[int]:
    """The latents that lie on one curve with `lead`: functions of it, or it of them.

    A place on the curve must explain this `share` of a latent's variance.
    """
    x = steps.x[0][thinned(len(steps.data), ROWS)]
    bins = int(np.clip(len(x) // 40, 2, PIECES))

    def follows(j: int, i: int) -> bool:
        return explained(quantile_bins(x[:, i], bins), x[:, j]) > share

    group = sorted(j for j in free if j == lead or follows(j, lead) or follows(lead, j))
    while True:
        cells = (x @ cells_of(steps, group).T).argmax(1)
        more = [j for j in free if j not in group and explained(cells, x[:, j]) > share]
        if not more:
            return group
        group = sorted(group + more)


def evened(position: Pair) -> Pair:
    """A position stretched so that steps are about as long everywhere."""
    ranks = position.ravel().argsort().argsort().reshape(position.shape) / position.size
    length = np.abs(ranks[1] - ranks[0])
    moved = length >= 0.2 * np.sqrt(np.mean(length**2))
    cells = (8 * ranks.mean(0)).astype(int)[moved]
    usual = length[moved].mean() + 1e-12
    pace = (np.bincount(cells, length[moved], 8) + 10 * usual) / (np.bincount(cells, None, 8) + 10)
    even = np.interp(ranks, np.linspace(0, 1, 9), np.r_[0, np.cumsum(1 / pace)])
    return (even - even.mean()) / even.std()


def straightened(
    steps: Steps, rows: np.ndarray, basis: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Refit a position so that each action moves it equally far wherever it is not blocked."""
    change, actions = basis[1] - basis[0], steps.recent[rows]
    gram = basis[0].T @ basis[0]
    for _ in range(2):
        step = change @ weights
        free = np.abs(step) > 0.4 * np.abs(actions @ fitted(actions, step))
        wanted = actions[free] @ fitted(actions[free], step[free])
        wanted *= np.abs(wanted) > 0.1 * np.abs(wanted).max(initial=0)  # less is another's leak
        # Steps say nothing of an offset, or of what never changes, so those stay as they were.
        anchor = 0.002 * step.var() * gram + 1e-3 * np.eye(len(gram))
        weights = np.linalg.solve(
            change[free].T @ change[free] + anchor, change[free].T @ wanted + anchor @ weights
        )
    return weights


def in_pieces(
    x: Float[np.ndarray, "2 R K+1"], choice: Choice, latents: Sequence[int]
) -> Float[np.ndarray, "2 R C"]:
    """Columns in which a function that is linear in these latents, piece by piece, is linear."""
    piece = np.eye(len(choice))[(x @ choice.T).argmax(-1)]
    return (piece[..., None] * x[..., None, [*latents, -1]]).reshape(*x.shape[:2], -1)


def from_pieces(
    steps: Steps, choice: Choice, latents: Sequence[int], weights: Float[np.ndarray, " C"]
) -> Candidate:
    value = np.zeros_like(choice)
    value[:, [*latents, -1]] = weights.reshape(len(choice), -1)
    return steps.candidate(Readout(choice, value))


def curve(steps: Steps, latents: list[int]) -> Candidate:
    """The position along the latents' curve. Of all functions of them it changes most slowly."""
    from scipy.linalg import eigh

    rows, choice = thinned(len(steps.data), ROWS), cells_of(steps, latents)
    basis = in_pieces(steps.x[:, rows], choice, latents)
    change, centred = basis[1] - basis[0], basis[0] - basis[0].mean(0)
    ridge = 1e-5 * len(rows) * np.eye(change.shape[1])
    slowest = eigh(centred.T @ centred, change.T @ change + ridge)[1][:, -1]
    position = evened(basis @ slowest)[0]
    weights = np.linalg.solve(basis[0].T @ basis[0] + ridge / 10, basis[0].T @ position)
    rough = from_pieces(steps, choice, latents, weights)
    if steps.steering(rough.step) <= 0.3:
        return rough
    return from_pieces(steps, choice, latents, straightened(steps, rows, basis, weights))


def corrected(steps: Steps, line: Candidate) -> Candidate:
    """A curve that actions steer closely, with all live latents taking out its leaks and ripples.

    With fewer rows or noisier steps, so many weights would add more error than they remove.
    """
    choice, live = line.readout.choice, np.flatnonzero(steps.live).tolist()
    is_curve = len(choice) > 1 and not (line.levels or line.period)
    if not is_curve or len(steps.changed) < ROWS or steps.steering(line.step) < 0.7:
        return line
    rows = steps.changed[thinned(len(steps.changed), ROWS)]
    basis = in_pieces(steps.x[:, rows], choice, live)
    weights = straightened(steps, rows, basis, fitted(basis[0], line.values[0, rows]))
    return replace(from_pieces(steps, choice, live, weights), latents=line.latents)


def ring(steps: Steps, i: int, j: int) -> Candidate | None:
    """The angle, from 0 to 2π, if two latents go all the way round an empty middle."""
    x = steps.x[0][thinned(len(steps.data), 2000)][:, [i, j]]
    low, high = np.quantile(x, [0.002, 0.998], axis=0)
    middle, reach = (low + high) / 2, (high - low) / 2 + 1e-12
    point = (x - middle) / reach @ [1, 1j]
    sector = ((np.angle(point) + np.pi) / (2 * np.pi) * SECTORS).astype(int) % SECTORS
    counts, radius = np.bincount(sector, minlength=SECTORS), np.abs(point)
    usual = np.bincount(sector, radius, SECTORS) / np.maximum(counts, 1)
    if counts.min() < 2 or np.quantile(np.abs(radius / (usual[sector] + 1e-12) - 1), 0.95) > 0.2:
        return None
    if not steps.same_actions(steps.latent(i), steps.latent(j)):  # two positions that saturate
        return None
    # In each sector, the angle is near enough linear. It starts where the data is thinnest.
    middles = (np.arange(SECTORS) + 0.5) * 2 * np.pi / SECTORS
    facing = np.exp(1j * (middles - np.pi))
    choice, value = np.zeros((2, SECTORS, steps.x.shape[2]))
    for table, direction in ((choice, facing), (value, 1j * facing / usual)):
        table[:, [i, j]] = np.c_[np.real(direction), np.imag(direction)] / reach
        table[:, -1] = -table[:, [i, j]] @ middle
    value[:, -1] += np.roll(middles, counts.argmin())
    return steps.candidate(Readout(choice, value), period=2 * np.pi)
