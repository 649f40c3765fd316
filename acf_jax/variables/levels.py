"""Whether a quantity is discrete, and the natural order of its levels."""

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.variables.steps import Pair, negligible

MOST_LEVELS, BINS = 64, 512
VALLEY = 0.2  # between two levels, the density falls under this share of the lower peak
SMALL_GAP = 0.4  # of the usual gap between levels
Labels = Int[np.ndarray, "2 N"]


def least_count(rows: int) -> float:
    """Fewer frames than this make no level."""
    return 4 + 5e-4 * rows


def valleys(counts: Int[np.ndarray, " BINS"], width: float) -> Int[np.ndarray, " C"]:
    """The bins that part a histogram's peaks, once it is smoothed by `width` bins."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    density = np.pad(gaussian_filter1d(counts.astype(float), width, mode="constant"), 1)
    peaks, found = find_peaks(density, prominence=0)
    peaks = peaks[found["prominences"] > (1 - VALLEY) * density[peaks]]
    cuts, below = [], np.r_[0, 0, counts.cumsum()]
    for low, high in zip(peaks, peaks[1:], strict=False):
        floor = low + np.flatnonzero(density[low:high] == density[low:high].min())
        cuts.append(floor[len(floor) // 2])
    # A stray cluster loses the cut on the side of its nearer neighbour.
    peaks = peaks.tolist()
    while cuts:
        sizes = np.diff(below[[0, *cuts, -1]])
        if sizes[stray := int(sizes.argmin())] >= least_count(counts.sum()):
            break
        gaps = np.diff([-np.inf, *peaks, np.inf])
        del cuts[stray - int(gaps[stray] < gaps[stray + 1])], peaks[stray]
    return np.array(cuts, int) - 1


def centres_of(labels: np.ndarray, values: np.ndarray) -> Float[np.ndarray, " L"]:
    counts = np.bincount(labels.ravel())
    return np.bincount(labels.ravel(), values.ravel()) / np.maximum(counts, 1)


def without_strays(labels: Labels, values: Pair) -> Labels:
    """A rare cluster well within a step of a common one is that one, misread in a rare scene."""
    centres, sizes = centres_of(labels, values), np.bincount(labels.ravel())
    jumps = np.abs(np.diff(centres[labels[:, labels[0] != labels[1]]], axis=0))
    if negligible(jumps.size, labels.shape[1]):
        return labels
    distance = np.where(sizes > 12 * sizes[:, None], np.abs(centres - centres[:, None]), np.inf)
    near = distance.min(1) < 0.65 * np.median(jumps)
    kept = np.flatnonzero(~near)
    return np.abs(centres[:, None] - centres[kept]).argmin(1)[labels]


def without_leaks(labels: Labels, values: Pair, leading: Bool[np.ndarray, " N"]) -> Labels:
    """Join clusters that are one level, shifted a little by some other thing.

    Such a gap is small, and is crossed only as another latent makes a larger move. In something
    that never moves, even a small gap counts, as long as no step crosses it.
    """
    gaps = np.diff(centres_of(labels, values))
    ranked = np.sort(gaps)
    small = gaps < SMALL_GAP * ranked[np.searchsorted(ranked.cumsum(), ranked.sum() / 2)]
    low, high, rows = labels.min(0), labels.max(0), labels.shape[1]
    across = high == low + 1
    crossed = np.bincount(low[across], minlength=len(gaps))
    led = np.bincount(low[across & leading], minlength=len(gaps))
    coarse = np.r_[0, np.cumsum(~small)][labels]
    if negligible(np.sum(coarse[0] != coarse[1]), rows):
        return np.r_[0, np.cumsum(~small | (crossed == 0))][labels]
    own = (led > crossed / 2) & ~negligible(led, rows)
    return np.r_[0, np.cumsum(~small | own)][labels]


def tight(labels: Labels, values: Pair) -> bool:
    """Whether nearly every value is much nearer its own level than the next, and steps jump.

    A continuous position in a latent that saturates piles up at two ends, but creeps between them.
    """
    centres = centres_of(labels, values)
    gaps = np.pad(np.diff(centres), 1, mode="edge")
    offset = values - centres[labels]
    near = np.abs(offset) < 0.3 * gaps[labels + (offset > 0)]
    crossing = labels[0] != labels[1]
    jumps = np.abs(np.diff(offset[:, crossing], axis=0)) < 0.3 * gaps[labels.max(0)[crossing]]
    creeps = jumps.size - jumps.sum() > 3 + 0.25 * jumps.size
    return bool(near.mean() > 0.95 and offset.var() < 0.1 * values.var() and not creeps)


def find_levels(values: Pair, leading: Bool[np.ndarray, " N"]) -> Labels | None:
    """Each value's level, from low to high, at the finest scale that gives clear ones."""
    low, high = np.quantile(values, [2e-4, 1 - 2e-4])
    if high <= low:
        return None
    bins = np.clip((values - low) / (high - low) * BINS, 0, BINS - 1).astype(int)
    counts = np.bincount(bins.ravel(), minlength=BINS)
    for width in (1, 3, 9):
        cuts = valleys(counts, width)
        if 0 < len(cuts) < MOST_LEVELS:
            labels = without_strays(np.searchsorted(cuts, range(BINS), "right")[bins], values)
            if labels.any() and tight(labels := without_leaks(labels, values, leading), values):
                return labels
    return None


def links(labels: Labels) -> Float[np.ndarray, "L L"]:
    """How many steps join each two levels, in either direction."""
    size = labels.max() + 1
    counts = np.bincount(size * labels[0] + labels[1], minlength=size**2).reshape(size, size)
    return (counts + counts.T) * (1 - np.eye(size))


def natural_order(labels: Labels) -> tuple[Labels, bool, float]:
    """Levels renumbered so that steps join neighbours; whether they close a cycle; and how many
    steps still jump. The present order competes with the graph's spectral line and ring."""
    graph = links(labels)
    if len(graph) < 3 or not graph.any():
        return labels, False, 0
    _, modes = np.linalg.eigh(np.diag(np.sqrt(graph).sum(1)) - np.sqrt(graph))
    orders = [range(len(graph)), modes[:, 1], np.arctan2(modes[:, 2], modes[:, 1])]
    rings = [(order, graph[order, np.roll(order, 1)]) for order in map(np.argsort, orders)]
    order, joins = max(rings, key=lambda ring: ring[1].sum())
    cyclic = bool(joins.min() > 0.05 * np.median(joins))
    order = order if cyclic or joins[0] == joins.min() else np.roll(order, -joins.argmin())
    return np.argsort(order)[labels], cyclic, graph.sum() / 2 - joins.sum()
