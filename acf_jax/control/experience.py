"""What an agent has seen and done, in terms of the variables."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.data.transitions import Transitions

CLIP = 2  # the largest reward that a network learns from
Rows = Int[np.ndarray, " R"]


@dataclass
class Experience:
    """One row an observation. A row that starts or ends an episode is its own neighbour there."""

    values: Float[np.ndarray, "N V"]
    looks: Rows  # which distinct frame it was, where those are kept
    actions: Rows  # taken from the row, or −1
    rewards: Float[np.ndarray, " N"]
    terminals: Bool[np.ndarray, " N"]  # nothing after that action counts
    previous: Rows
    following: Rows
    size: int = 0

    @staticmethod
    def empty(room: int, variables: int) -> "Experience":
        values, rewards = np.zeros((room, variables), np.float32), np.zeros(room, np.float32)
        links = np.arange(room), np.arange(room)
        return Experience(
            values, np.zeros(room, int), np.full(room, -1), rewards, np.zeros(room, bool), *links
        )

    def see(self, values: Float[np.ndarray, "R V"], looks: Rows | int = 0) -> Rows:
        rows = self.size + np.arange(len(values))
        self.values[rows], self.looks[rows], self.size = values, looks, self.size + len(values)
        return rows

    def link(
        self, rows: Rows, actions: Rows, rewards: np.ndarray, terminals: np.ndarray, to: Rows
    ) -> None:
        self.actions[rows], self.rewards[rows], self.terminals[rows] = actions, rewards, terminals
        self.following[rows], self.previous[to] = to, rows

    def include(
        self, data: Transitions, values: Float[np.ndarray, "M V"], looks: Rows | int
    ) -> None:
        """`values` are those of each of the data's frames."""
        assert data.rewards is not None and data.terminals is not None
        rows = self.see(values, looks)
        self.link(rows[data.source], data.actions, data.rewards, data.terminals, rows[data.target])

    @property
    def steps(self) -> Rows:
        return np.flatnonzero(self.actions[: self.size] >= 0)

    def transitions(self, table: Float[np.ndarray, "U C"], names: tuple[str, ...]) -> Transitions:
        """The steps, episode by episode, with each look's row of `table` as its frame."""
        first = self.previous[: self.size]
        while (first != first[first]).any():
            first = first[first]
        order = np.argsort(first, kind="stable")
        source = np.flatnonzero(self.actions[order] >= 0)
        rows = order[source]
        steps = source, source + 1, self.actions[rows], first[rows], names
        return Transitions(table[self.looks[order]], *steps, rewards=self.rewards[rows])

    def history(
        self, rows: Rows, depth: int
    ) -> tuple[Float[np.ndarray, "R depth+1 V"], Int[np.ndarray, "R depth"]]:
        """The last observations and the actions between them, newest first. −1 is no action."""
        back = np.stack([rows, *(rows := self.previous[rows] for _ in range(depth))], 1)
        return self.values[back], np.where(
            back[:, 1:] == back[:, :-1], -1, self.actions[back[:, 1:]]
        )

    def returns(
        self,
        values: Float[np.ndarray, "size K"],
        discounts: Float[np.ndarray, " K"],
        decay: Float[np.ndarray, "size 1"] | float,
        ending: Float[np.ndarray, " K"] | float,
    ) -> Float[np.ndarray, "size K"]:
        """Peng's λ-returns of the clipped rewards, over 64 steps. A terminal step earns `ending`.

        A row with no action keeps its value.
        """
        ahead, acted = self.following[: self.size], self.actions[: self.size, None] >= 0
        ended, rewards = self.terminals[: self.size, None], self.rewards[: self.size, None]
        later = np.where(ended, ending, discounts * values[ahead])
        errors = acted * (rewards.clip(-CLIP, CLIP) + later - values)
        traces = decay * discounts * (acted & ~ended)
        for _ in range(6):  # each doubles the steps that are summed
            errors = errors + traces * errors.take(ahead, 0)
            traces, ahead = traces * traces.take(ahead, 0), ahead[ahead]
        return values + errors
