"""solve.py's learner for discrete variables: counts, a model's guesses, and value iteration."""

from typing import Any

import numpy as np
from jaxtyping import Int

from acf_jax.control.agent import Arrays, Greedy
from acf_jax.control.experience import Experience, Rows
from acf_jax.control.guesses import modelled
from acf_jax.control.playing import COPIES
from acf_jax.control.tabular import following


class ModelLearner:
    """Most copies seek actions that are seldom tried, wherever they are."""

    def __init__(self, entries: list, memory: Experience, choices: np.ndarray, args: Any) -> None:
        self.memory, self.choices, self.rng = memory, choices, np.random.default_rng(args.seed)
        self.used = np.flatnonzero([entry["levels"] for entry in entries])
        before, after = memory.values[np.stack([memory.steps, memory.following[memory.steps]])]
        self.slow = (before != after).mean(0)[self.used] < 0.05
        self.states, self.known = np.zeros((len(memory.values), 2 * len(self.used) + 1), int), 0
        self.state: Any = ()  # all that it knows is in the experience
        self.owed, self.greedy = np.inf, [Greedy() for _ in range(COPIES)]
        self.learn(0)

    @property
    def policy(self) -> Arrays:
        table = {"states": self.table.states, "q": self.q[0], "firm": self.firm}
        return table | {"choices": self.choices, "used": self.used, "slow": self.slow}

    def act(self, rows: Rows, progress: float) -> Int[np.ndarray, " copies"]:
        """More and more of the copies stop exploring, and go for the reward alone."""
        actions, memory = self.rng.integers(len(self.choices), size=COPIES), self.memory
        has_a_goal = self.firm and bool(np.ptp(self.table.rewards))
        greedy = max(2, COPIES * (3 * progress - 0.6) * has_a_goal)
        for n, row in enumerate(rows):
            if memory.previous[row] == row:
                self.greedy[n] = Greedy()
            if n < greedy:
                actions[n] = self.greedy[n](self.policy, self.states[row])
            elif (state := self.numbers.get(self.states[row].tobytes())) is not None:
                q = self.q[1][state]
                actions[n] = action = np.argmax(q + 1e-6 * self.rng.random(len(q)))
                # Its bonus is spent: without this it would go round until the next plan.
                q[action] -= 0.02 * self.scale + self.bonus[state, action] / 2
        return actions

    def learn(self, steps: int) -> None:
        memory, self.owed = self.memory, self.owed + steps
        for row, last in enumerate(memory.previous[self.known : memory.size], self.known):
            before = self.states[last] if last < row else None
            values = memory.values[row, self.used]
            self.states[row] = following(before, values, memory.actions[last], self.slow)
        self.known = memory.size
        if self.owed < max(512, memory.size / 50):
            return
        self.table = table = modelled(memory, self.states, len(self.choices))
        self.owed, self.numbers = 0, {row.tobytes(): n for n, row in enumerate(table.states)}
        self.scale, self.firm = np.ptp(table.rewards) or 1.0, table.chance < 0.2
        # One try shows what a deterministic action does. A random one takes many.
        self.bonus = self.scale * (table.tries == 0 if self.firm else 0.3 / (1 + table.tries))
        doubt = 0.02 * self.scale * (table.tries == 0)  # in the factored model's guesses
        self.q = [table.values(table.rewards + more, 0.99) for more in (-doubt, self.bonus)]
        tries = table.tries[table.tries.any(1) & (table.states[:, -1] < 0)]
        unsure = tries < (1 if self.firm else 300)
        self.settled = np.ptp(table.rewards) > 0 and unsure.mean() < 0.02
