"""Undoing levels that only repeat what the other variables say.

Where another thing leaks into a latent, one true level shows as several, or the levels shift.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from acf_jax.variables.levels import centres_of, links, natural_order
from acf_jax.variables.readout import Readout
from acf_jax.variables.steps import Candidate, Steps, thinned

ROWS, MOST_PIECES = 1500, 512


def relabelled(
    steps: Steps, choice: Float[np.ndarray, "pieces columns"], levels: Int[np.ndarray, " pieces"]
) -> Candidate:
    """The candidate whose pieces have these levels, once they are in their natural order."""
    value = np.zeros_like(choice)
    value[:, -1] = levels
    labels, count = Readout(choice, value)(steps.x).round().astype(int), int(levels.max()) + 1
    ordered, cyclic, _ = natural_order(labels)
    renamed = np.arange(count)
    renamed[labels] = ordered
    value[:, -1] = renamed[levels]
    return steps.candidate(Readout(choice, value), count, count if cyclic else None)


def centres(steps: Steps, variable: Candidate) -> Float[np.ndarray, "levels latents"]:
    labels = variable.values.astype(int)
    return np.stack([centres_of(labels, steps.x[..., i]) for i in variable.latents], 1)


def unshifted(steps: Steps, variable: Candidate, other: Candidate) -> Candidate | None:
    """Each level's rank among those that occur with the other's level, if they are equally many."""
    assert variable.levels and other.levels
    mine, theirs = variable.values.astype(int), other.values.astype(int)
    counts = np.zeros((other.levels, variable.levels))
    np.add.at(counts, (theirs, mine), 1)
    occurs = counts > 2 + 0.002 * counts.sum(1, keepdims=True)
    sizes = set(occurs.sum(1).tolist())
    if len(sizes) > 1 or not 2 <= sizes.pop() < variable.levels or counts.size > MOST_PIECES:
        return None
    rank = (occurs.cumsum(1) - 1).clip(0)
    ranks = rank[theirs, mine]
    crossed = np.zeros((other.levels, rank.max() + 1), bool)
    moved = ranks[0] != ranks[1]
    crossed[theirs[0, moved], ranks.max(0)[moved]] = True
    # A gap that no step jumps is a place where the other one stands, and no shift.
    after_gap = occurs & ~np.roll(occurs, 1, axis=1) & (rank > 0)
    blocked = ~np.take_along_axis(crossed, rank, 1)[after_gap]
    if blocked.sum() > 0.1 * len(blocked) or moved.sum() > variable.moved.sum():
        return None
    runs = [np.diff(centres(steps, variable)[present][[0, -1]], axis=0)[0] for present in occurs]
    if np.min(np.inner(runs, runs)) <= 0:  # the ranks would run in opposite ways
        return None
    # The best pair of pieces is the pair of the best pieces, so their scores add.
    readouts = other.readout, variable.readout
    width = max(r.choice.shape[1] for r in readouts)
    first, second = (np.pad(r.choice, ((0, 0), (0, width - r.choice.shape[1]))) for r in readouts)
    levels = rank[np.ix_(*(r.value[:, -1].astype(int) for r in readouts))]
    return relabelled(steps, (first[:, None] + second).reshape(-1, width), levels.ravel())


def is_split(variable: Candidate, others: Sequence[Candidate], pair: tuple[int, int]) -> bool:
    """Whether two levels swap only as something else moves, and the others tell which it is."""
    from sklearn.tree import DecisionTreeClassifier

    within = np.isin(variable.values, pair)
    alone = variable.moved & ~np.any([other.moved for other in others], axis=0)
    rows = [np.flatnonzero(variable.values[0] == level) for level in pair]
    rows = [some[thinned(len(some), ROWS)] for some in rows]
    fewest = min(map(len, rows))
    if fewest < 4 or np.sum(alone & within.all(0)) > 0.002 * within[0].sum():
        return False
    x, y = np.stack([other.values[0] for other in others], 1), variable.values[0]
    fit, test = zip(*(np.array_split(some, 2) for some in rows), strict=True)
    tree = DecisionTreeClassifier(random_state=0).fit(x[np.r_[fit]], y[np.r_[fit]])
    return all(tree.score(x[some], y[some]) > 0.85 for some in test)


def unsplit(steps: Steps, variable: Candidate, others: Sequence[Candidate]) -> Candidate | None:
    """The variable with its split levels joined. They lie close, or else steps link them."""
    from scipy.sparse.csgraph import connected_components

    places, linked = centres(steps, variable), links(variable.values.astype(int))
    apart = np.linalg.norm(places[:, None] - places, axis=-1)
    close = apart < 0.5 * np.average(apart, weights=linked)
    joins = np.triu(close | (linked > 2), 1)
    for low, high in np.argwhere(joins):
        joins[low, high] = is_split(variable, others, (low, high))
    count, merged = connected_components(joins, directed=False)
    if not 1 < count < len(merged):
        return None
    levels = merged[variable.readout.value[:, -1].astype(int)]
    return relabelled(steps, variable.readout.choice, levels)


def without_splits(steps: Steps, known: Sequence[Candidate]) -> list[Candidate]:
    """The variables with as few levels as they need. Those with the most are tried first."""
    known = list(known)
    for i in np.argsort([-(variable.levels or 0) for variable in known], kind="stable"):
        # A continuous leftover can hold a little of everything, and would explain any level away.
        others = [other for other in known if other.levels and other is not known[i]]
        if (known[i].levels or 0) > 2 and others and not known[i].static:
            for other in others:
                known[i] = unshifted(steps, known[i], other) or known[i]
            known[i] = unsplit(steps, known[i], others) or known[i]
    return known
