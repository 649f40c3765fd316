"""Counts of what each action did in each discrete state, and value iteration on them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_array

State = Int[np.ndarray, " V"]
States = Int[np.ndarray, "S V"]


class Table(NamedTuple):
    states: States
    moves: csr_array  # (S·A, S): how often each action led on from each state to each
    tries: Float[np.ndarray, "S A"]
    rewards: Float[np.ndarray, "S A"]

    @property
    def chance(self) -> float:
        """The share of steps that did not have their action's commonest result."""
        return float(1 - self.moves.max(axis=1).sum() / self.moves.sum())

    def route(self, start: int, goals: Bool[np.ndarray, " S"]) -> list[int] | None:
        """The policy's actions, for as long as luck takes it to the best state each time."""
        arrives = (self.moves @ goals).reshape(self.tries.shape) / np.maximum(self.tries, 1)
        q = self._replace(moves=self.moves.multiply(~goals).tocsr()).values(arrives, 0.99)
        worth, plan, seen = np.where(goals, 2, q.max(1)), [], set()
        while not goals[start] and worth[start] > 0 and start not in seen:
            seen.add(start)
            plan.append(int(q[start].argmax()))
            results = self.moves[[start * q.shape[1] + plan[-1]]].indices
            start = int(results[worth[results].argmax()])
        return plan if plan or goals[start] else None

    def values(
        self, rewards: Float[np.ndarray, "S A"], discount: float
    ) -> Float[np.ndarray, "S A"]:
        chances = self.moves.multiply(1 / np.maximum(self.tries, 1).reshape(-1, 1)).tocsr()
        q = rewards
        for _ in range(int(8 / (1 - discount))):
            q, last = rewards + discount * (chances @ reduce(np.maximum, q.T)).reshape(q.shape), q
            if np.abs(q - last).max() <= 1e-4 * np.abs(rewards).max():
                break
        return q


def keys(rows: States) -> Int[np.ndarray, " S"]:
    """A 64-bit hash of each row."""
    return rows.astype(np.int64) @ np.random.default_rng(0).integers(2**63, size=rows.shape[1])


def counted(
    before: States,
    actions: np.ndarray,
    after: States,
    count: int,
    rewards: np.ndarray,
    ends: np.ndarray,
) -> Table:
    both = np.r_[before, after]
    _, first, where = np.unique(keys(both), return_index=True, return_inverse=True)
    states = both[first]
    (source, target), size = where.reshape(2, -1), len(states) * count
    pairs = source * count + actions
    moves = csr_array((1.0 - ends, (pairs, target)), (size, len(states)))
    tries, paid = (np.bincount(pairs, w, size).reshape(-1, count) for w in (None, rewards))
    return Table(states, moves, tries, paid / np.maximum(tries, 1))


def nearest(states: States, values: Float[np.ndarray, "N V"]) -> Int[np.ndarray, " N"]:
    """The state that differs in the fewest variables."""
    return np.array([(states != row).sum(1).argmin() for row in values])


def following(state: State | None, values: np.ndarray, action: Any, slow: np.ndarray) -> State:
    """The variables, then the last value of each `slow` one that just changed, and the last action.

    That memory lasts until any variable changes. It tells a covered thing from one that was taken.
    """
    values = values.astype(int)
    last, kept = (values, 0 * values - 1) if state is None else state[:-1].reshape(2, -1)
    kept = np.where(slow & (last != values), last, -1) if (last != values).any() else kept
    return np.concatenate([values, kept, [action if kept.max() >= 0 else -1]])
