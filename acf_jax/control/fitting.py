"""Fitting the factored model to transitions of the variables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.control.dynamics import NODE, NONE, Model
from acf_jax.control.grid import MOVE, Rows, fit_grid
from acf_jax.control.questions import Questions
from acf_jax.control.trees import Grower, Indices, Split, Tree

OUTCOMES = 16  # the most that one tree tells apart
# The least probability of a change that a plan counts on:
WORTH_TRYING = 0.25  # for what an action mainly does, as it can be tried again
LIKELY = 0.5  # for its side effects
CERTAIN = 0.9  # for what is not steered: a clock ticks, but a ball that wanders is held still
Column = Float[np.ndarray, " N"]
Actions = Int[np.ndarray, " N"]
Entries = list[dict[str, Any]]  # the list in variables.json


def outcomes_of(moves: Column) -> Int[np.ndarray, " N"]:
    """Number the changes, the commonest first. The last number takes all the rare ones."""
    _, kinds, counts = np.unique(moves, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), OUTCOMES)[kinds]


def verdict(change: Column, moves: Column, least: float, rows: Indices) -> tuple[float, float]:
    """The change that a leaf predicts for its rows, and the −log of its probability."""
    kinds, counts = np.unique(moves[rows], return_counts=True)
    best = np.argmax(counts * (kinds != 0))
    chosen = rows[moves[rows] == (kinds[best] if counts[best] >= least * len(rows) else 0)]
    mean = change[chosen].mean() if len(chosen) else 0.0
    surprise = -np.log((len(chosen) + 0.5) / (len(rows) + 1))
    return mean if abs(mean) > 0.2 * MOVE else 0.0, surprise


def with_tree(model: Model, variable: int, tree: Tree, asked: Questions, leaf: Callable) -> Model:
    """`model` with a tree's nodes after its own, unless the tree predicts no change at all."""
    queue, nodes, sets, links = [tree], [], model.sets, model.links.copy()
    places: dict[int, int] = {}
    for node in queue:
        if not isinstance(node, Split):
            change, surprise = leaf(node)
            surprise *= model.matched[variable]
            nodes.append((variable, 0, 0, NONE, NONE, NONE, 0, 0, 0, change, surprise))
            continue
        quantity, members = asked.quantities[node.question.quantity], node.question.members
        low, high = quantity.edges()[np.flatnonzero(members)[[0, -1]] + [0, 1]]
        where = NONE
        if node.question.unseen is not None:
            where, sets = len(sets), np.r_[sets, np.c_[members, node.question.unseen]]
        for side in (node.yes, node.no):
            if places.setdefault(id(side), len(queue)) == len(queue):  # branches may join
                queue.append(side)
        yes, no = (len(model.nodes) + places[id(side)] for side in (node.yes, node.no))
        nodes.append((variable, *quantity[:2], yes, no, where, quantity.gain, low, high, 0, 0))
        links[variable, np.remainder(quantity[:2], len(links))] += max(node.saved, 1)
    added = np.array(nodes, NODE)
    if not added["change"].any():
        return model
    return model._replace(nodes=np.concatenate([model.nodes, added]), sets=sets, links=links)


def with_action(
    model: Model, action: int, entries: Entries, asked: Questions, states: Rows, change: Rows
) -> Model:
    """`model` with the trees of one action's transitions, its main effect first."""
    size, matched, grower = len(entries), model.matched, Grower(asked, np.hstack([states, change]))
    moves = np.rint(change / np.where(model.grid.discrete, 1, MOVE))
    often = np.count_nonzero(moves, axis=0) * (matched | model.grid.discrete)
    order = np.lexsort((-often, ~matched))
    known: list[int] = []  # the variables whose changes later trees may ask about
    for v in order[often[order] > 0]:
        usual = np.isin(np.arange(2 * size) % size, [v, *known, *entries[v]["parents"]])
        allowed = (asked.first < size) | np.isin(asked.first - size, known)
        tree = grower.grow(outcomes_of(moves[:, v]), np.where(allowed, asked.prices(usual), np.inf))
        least = CERTAIN if not matched[v] else LIKELY if known else WORTH_TRYING
        root, leaf = len(model.nodes), partial(verdict, change[:, v], moves[:, v], least)
        model = with_tree(model, v, tree, asked, leaf)
        if len(model.nodes) > root:
            model.roots[len(known), action] = root
            known.append(v)
    return model


def drifts(change: Column, actions: Actions) -> bool:
    """Whether a variable keeps moving much the same under every action, as an opponent does."""
    counts = np.maximum(np.bincount(actions), 1)
    told = [(np.bincount(actions, x) / counts)[actions].var() for x in (change, np.abs(change))]
    return bool(np.mean(np.abs(change) > 0.5) > 0.2 and max(told) < 0.05 * change.var())


def steered(entries: Entries, change: Rows, actions: Actions) -> Bool[np.ndarray, " V"]:
    """The controllable variables, less any that drift or are unreliable, while others are left."""
    chosen = np.array([bool(entry["controllable"]) for entry in entries], bool)
    firm = np.array([not (len(column) and drifts(column, actions)) for column in change.T], bool)
    # A door's state has no landmark to vouch for it, and so may be right and yet unreliable.
    reliable = np.array([e["levels"] or (e.get("reliability") or 1) > 0.3 for e in entries], bool)
    for better in (firm, reliable):
        chosen = chosen & better if (chosen & better).any() else chosen
    return chosen


def fit(entries: Entries, values: Rows, next_values: Rows, actions: Actions, count: int) -> Model:
    """`count` is the number of actions."""
    size, grid = len(entries), fit_grid(entries, values, next_values, actions)
    states = grid.place(values)
    change = grid.change(states, grid.place(next_values))
    matched = steered(entries, change, actions)
    nodes, sets, roots = np.zeros(0, NODE), np.zeros((0, 2), bool), np.full((size, count), NONE)
    model = Model(grid, nodes, sets, roots, matched, np.zeros((size, size)))
    if matched.any():
        asked = Questions(grid, matched)
        for action in np.unique(actions):
            taken = actions == action
            model = with_action(model, action, entries, asked, states[taken], change[taken])
    return model._replace(roots=roots[(roots != NONE).any(1)])
