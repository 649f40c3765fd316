"""Whether a thing swings: about a fixed point, about another thing, or as an arm of two links."""

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares

from acf_jax.variables.steps import fitted

Points = Float[np.ndarray, "N 2"]


def circle(points: Points, slack: float = 0.15) -> Float[np.ndarray, " 2"] | None:
    """The centre of a circle that the points lie on, if they go a good way round it."""
    middle = points.mean(0)
    centred = points - middle
    centre = fitted(np.c_[2 * centred, np.ones(len(points))], (centred**2).sum(1))[:2]
    radii = np.hypot(*(centred - centre).T)
    far_round = np.hypot(*centre) < 0.9 * radii.mean()
    return centre + middle if far_round and radii.std() < slack * centred.std(0).max() else None


def hinged(arm: Points, sizes: Points, other_size: float) -> bool:
    """Whether the way from another thing to this one turns, and spans the two from end to end."""
    lengths, travel = np.hypot(*arm.T), arm.std(0).max()
    along = np.median(np.hypot(*(sizes * arm).T) / (lengths + 1e-9))
    steady = 1 < travel and lengths.std() < 0.3 * travel
    return bool(steady and along < lengths.mean() < 2.5 * (along + other_size / 2))


def two_links(arm: Points, bearing: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """If a centre goes round a point that lies some way along `bearing`: how far along.

    With it come corrections: a shift of the pivot, and a stretch that undoes a slanted view.
    """
    lengths = np.hypot(*arm.T)

    def errors(guess: np.ndarray) -> np.ndarray:
        return np.hypot(*((arm + guess[2:4] - guess[:2] * bearing) * [guess[4], 1]).T) - guess[5]

    ranges = [(0.4, 0.7, 1.5)] * 2 + [(-0.1, 0, 0.1)] * 2 + [(0.8, 1, 1.5), (0.1, 0.3, 0.7)]
    low, start, high = np.transpose(ranges) * np.where(np.arange(6) == 4, 1, lengths.mean())
    fit = least_squares(errors, start, bounds=(low, high), loss="soft_l1", f_scale=high[2] / 2)
    if np.median(np.abs(fit.fun)) > 0.35 * lengths.std():
        return None
    return fit.x[:2, None], fit.x[2:4], np.c_[[fit.x[4], 1]]
