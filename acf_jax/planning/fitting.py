"""Fitting the factored model to transitions of the variables."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.planning.dynamics import LEAF, NODE, Model
from acf_jax.planning.grid import MOVE, Rows, fit_grid
from acf_jax.planning.questions import Questions, questions
from acf_jax.planning.trees import Grower, Indices, Split

OUTCOMES = 16  # the most that one tree tells apart
# The least probability of a change that a plan counts on:
WORTH_TRYING = 0.25  # for what an action mainly does, as it can be tried again
LIKELY = 0.5  # for its side effects
CERTAIN = 0.9  # for what is not steered: a clock ticks, but a ball that wanders is held still
Column = Float[np.ndarray, " N"]
Actions = Int[np.ndarray, " N"]


def outcomes_of(moves: Column) -> Int[np.ndarray, " N"]:
    """Number the changes, the commonest first. The last number takes all the rare ones."""
    _, kinds, counts = np.unique(moves, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), OUTCOMES)[kinds]


def verdict(change: Column, moves: Column, least: float) -> tuple[float, float]:
    """The change that a leaf predicts for its rows, and the −log of its probability."""
    kinds, counts = np.unique(moves, return_counts=True)
    best = np.argmax(counts * (kinds != 0))
    chosen = moves == (kinds[best] if counts[best] >= least * len(moves) else 0)
    mean = change[chosen].mean() if chosen.any() else 0.0
    surprise = -np.log((chosen.sum() + 0.5) / (len(moves) + 1))
    return mean if abs(mean) > 0.2 * MOVE else 0.0, surprise


def flatten(
    tree: Split | Indices, asked: Questions, start: int
) -> tuple[np.ndarray, dict[int, Indices], dict[int, float]]:
    """A tree's nodes, to stand from `start` on; each leaf's rows; and each question's saving."""
    queue, nodes, leaves, saved = [tree], [], {}, {}
    for place, node in enumerate(queue):
        if isinstance(node, Split):
            first, second, sign = (part[node.question] for part in asked[:3])
            yes = start + len(queue)
            nodes.append((0, first, second, yes, yes + 1, sign, node.low, node.high, 0, 0))
            queue += [node.yes, node.no]
            saved[place] = node.saved
        else:
            nodes.append((0, 0, 0, LEAF, LEAF, 0, 0, 0, 0, 0))
            leaves[place] = node
    return np.array(nodes, NODE), leaves, saved


def drifts(change: Column, actions: Actions) -> bool:
    """Whether a variable keeps moving much the same under every action, as an opponent does."""
    counts = np.maximum(np.bincount(actions), 1)
    told = [(np.bincount(actions, x) / counts)[actions].var() for x in (change, np.abs(change))]
    return bool(np.mean(np.abs(change) > 0.5) > 0.2 and max(told) < 0.05 * change.var())


def steered(
    entries: list[dict[str, Any]], change: Rows, actions: Actions
) -> Bool[np.ndarray, " V"]:
    """The controllable variables, less any that drift while there are others to steer."""
    controllable = np.array([bool(entry["controllable"]) for entry in entries], bool)
    firm = controllable & ~np.array([drifts(column, actions) for column in change.T], bool)
    return firm if firm.any() else controllable


def fit(
    entries: list[dict[str, Any]], values: Rows, next_values: Rows, actions: Actions, count: int
) -> Model:
    """`entries` is the list in variables.json, and `count` the number of actions."""
    size, grid = len(entries), fit_grid(entries, values, next_values, actions)
    nodes, links = np.zeros(0, NODE), np.zeros((size, size))
    roots = np.full((size, count), LEAF)
    if not (size and len(actions)):
        return Model(grid, nodes, roots[:0], np.zeros(size, bool), links)
    states = grid.place(values)
    change = grid.change(states, grid.place(next_values))
    moves = np.rint(change / np.where(grid.discrete, 1, MOVE))
    matched = steered(entries, change, actions)
    asked = questions(grid, matched)
    ranges = asked.ranges()
    for action in np.unique(actions):
        taken = actions == action
        grower = Grower(asked, ranges, np.hstack([states[taken], change[taken]]))
        often = np.count_nonzero(moves[taken], axis=0) * (matched | grid.discrete)
        known: list[int] = []  # the variables whose changes later trees may ask about
        for v in np.lexsort((-often, ~matched))[: size if matched.any() else 0]:
            if not often[v]:
                continue
            usual = np.isin(np.arange(2 * size) % size, [v, *known, *entries[v]["parents"]])
            allowed = (asked.first < size) | np.isin(asked.first - size, known)
            own, own_moves = change[taken, v], moves[taken, v]
            prices = np.where(allowed, asked.prices(usual), np.inf)
            tree, leaves, saved = flatten(
                grower.grow(outcomes_of(own_moves), prices), asked, len(nodes)
            )
            least = CERTAIN if not matched[v] else LIKELY if known else WORTH_TRYING
            for place, rows in leaves.items():
                tree[["change", "surprise"]][place] = verdict(own[rows], own_moves[rows], least)
            if not tree["change"].any():
                continue
            tree["variable"], tree["surprise"] = v, tree["surprise"] * matched[v]
            for place, nats in saved.items():
                links[v, [tree["first"][place] % size, tree["second"][place] % size]] += nats
            roots[len(known), action], nodes = len(nodes), np.concatenate([nodes, tree])
            known.append(v)
    return Model(grid, nodes, roots[(roots != LEAF).any(1)], matched, links)
