"""From a table of the training frames to variables: propose, refine, and keep the fewest.

A candidate is kept if its own past describes it more briefly than the other variables do. That
drops copies and mixtures, which the others predict, and noise, which nothing predicts.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from acf_jax.variables.proposals import proposals
from acf_jax.variables.refinement import Refiner
from acf_jax.variables.steps import Candidate, Steps, explained, fitted, thinned
from acf_jax.variables.tallies import tallies

MOST = 20  # variables
ROWS = 6000
# The share of its variance that a candidate must add. What is measured directly is believed
# sooner than what may be a side effect of other things, or a mixture of them.
PLACES = ("row", "column", "site", "angle")
PRICES = {"input": 0.005, "latent": 0.6, "height": 0.35, "width": 0.35}
PRICES |= dict.fromkeys(PLACES, 0.04)
COUNT_PRICE, OTHER_PRICE = 0.07, 0.25
MOST_NOISE = 0.85


def filled(candidate: Candidate, rows: np.ndarray) -> Float[np.ndarray, "R D"]:
    """With other frames' values where it is unseen, so that it does not give away an absence."""
    values, shown = candidate.values[1, rows], candidate.shown[1, rows]
    values = np.where(shown, values, np.resize(np.roll(values[shown], 997), len(rows)))
    return candidate.coded(values) if candidate.period and not candidate.levels else values[:, None]


def novelty(candidate: Candidate, others: Sequence[Candidate]) -> float:
    """The share of its variance that the others leave open, in episodes that were held out."""
    from sklearn.tree import DecisionTreeRegressor

    rows = np.flatnonzero(candidate.shown[1])
    rows = rows[thinned(len(rows), ROWS)]
    test = candidate.steps.groups[rows] % 3 == 1
    if not others or min(test.sum(), (~test).sum()) < 10:
        return 1.0
    x = np.hstack([*(filled(other, rows) for other in others), np.ones((len(rows), 1))])
    y = candidate.coded(candidate.values[1, rows])
    errors = []
    for rest in (y, y - x @ fitted(x[~test], y[~test]))[: 1 if candidate.levels else 2]:
        tree = DecisionTreeRegressor(min_samples_leaf=3, max_depth=12, random_state=0)
        guess = tree.fit(x[~test], rest[~test]).predict(x[test]).reshape(-1, y.shape[1])
        errors += [((rest[test] - each) ** 2).sum(1).mean() for each in (guess, 0)]
    return float(min(1, min(errors) / (y.var(0).sum() + 1e-12)))


def side_effect(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    """Whether it moves, but within an episode only with the discrete others, as a shadow does."""
    rows, thing = np.flatnonzero(candidate.shown[1]), candidate.thing
    episodes, y = candidate.steps.data.episodes[rows], candidate.coded(candidate.values[1, rows])
    state = episodes
    for other in others:  # a row often gives away the column, and is no cause of it
        if other.levels and not (other.thing == thing and candidate.reads in PLACES):
            joint = state * other.levels + filled(other, rows)[:, 0]
            state = np.unique(joint, return_inverse=True)[1]

    def left(keys: np.ndarray) -> float:
        cells = np.unique(keys, return_inverse=True)[1]
        repeats = 1 - (cells.max() + 1) / len(y)
        variance = sum(each.var() * (1 - explained(cells, each)) for each in y.T)
        return variance / repeats if repeats > 0.3 else np.nan

    # A thing may tremble in a shadow and still have a place, but a latent that does is a mixture.
    least = 1e-6 if thing is None else 0.1
    return (moving := left(episodes)) > least * y.var(0).sum() and left(state) < 0.05 * moving


def price(candidate: Candidate) -> float:
    unsteady = 2 * min(candidate.flicker, 3 * candidate.noise + 0.02)
    return COUNT_PRICE if candidate.adds else PRICES.get(candidate.reads, OTHER_PRICE) + unsteady


def doubt(candidate: Candidate) -> float:
    return candidate.noise * (not candidate.adds) + price(candidate) - np.log1p(candidate.area) / 50


def is_coordinate(candidate: Candidate) -> bool:
    return candidate.reads in ("row", "column") and not candidate.levels


def worth_keeping(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    least = price(candidate) + candidate.noise
    beside = {other.reads for other in others if other.thing == candidate.thing}
    if is_coordinate(candidate) and beside & {"row", "column"} - {candidate.reads}:
        least = 0.003  # a ball's row counts beside its column, whatever follows it
    return max(least, candidate.noise) < MOST_NOISE and novelty(candidate, others) > least


def briefest(candidate: Candidate, others: list[Candidate], among: list[Candidate]) -> Candidate:
    """The one that brings the candidate's news in the fewest levels."""
    fewer = (c for c in among if c not in others and 0 < (c.levels or 0) < (candidate.levels or 0))
    for rival in sorted(fewer, key=lambda c: c.levels or 0):
        if worth_keeping(rival, others) and not worth_keeping(candidate, [*others, rival]):
            return rival
    return candidate


def chosen(candidates: list[Candidate]) -> list[Candidate]:
    """The least doubtful are tried first. Then each must hold its own against the later ones."""
    kept, ranked = [], sorted(candidates, key=doubt)
    for candidate in (*ranked, *filter(is_coordinate, ranked)):
        if candidate not in kept and worth_keeping(candidate, kept):
            kept.append(candidate)
    for candidate in kept[::-1]:
        others, cost = [other for other in kept if other is not candidate], price(candidate)
        peers = [other for other in others if price(other) < cost + 0.1]
        causes = [other for other in others if price(other) <= cost]
        if not worth_keeping(candidate, peers) or (cost > 0.1 and side_effect(candidate, causes)):
            kept = others
        elif candidate.levels and novelty(candidate, others) < 0.7:
            kept = [*others, briefest(candidate, others, ranked)]
    return kept


def without_copies(latents: list[Candidate]) -> list[Candidate]:
    """Latents may all be mixtures, and then any follows from the rest: only copies and noise go."""
    kept: list[Candidate] = []

    def is_new(latent: Candidate) -> bool:
        return all(novelty(latent, [other]) > OTHER_PRICE for other in kept if other is not latent)

    for latent in sorted(latents, key=doubt):
        if latent.noise < MOST_NOISE and is_new(latent):
            kept.append(latent)
    for latent in kept[::-1]:
        if not is_new(latent):
            kept.remove(latent)
    return kept


def search(steps: Steps, latents: int, anchors: np.ndarray | None) -> list[Candidate]:
    candidates = [c for c in proposals(steps, latents, anchors) if c.values.std() > 0]
    refine = Refiner(steps, slice(0 if anchors is None else latents, steps.x.shape[1] - 1))
    candidates = [c if c.reads == "input" else refine(c) for c in candidates]
    if anchors is not None and not steps.data.continuous:
        candidates += list(tallies(steps, refine, candidates))

    def importance(c: Candidate) -> float:
        return c.steering + c.moved.mean() * (c.reads in PLACES) + bool(c.adds)

    keep = without_copies if all(c.reads == "latent" for c in candidates) else chosen
    return sorted(keep(candidates), key=importance, reverse=True)[:MOST]
