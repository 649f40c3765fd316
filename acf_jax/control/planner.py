"""A run's planner: an observation and a goal in, a list of actions out."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.control.distances import State
from acf_jax.control.model import HIDDEN, are_hidden, read_model
from acf_jax.control.search import LIMIT, Search
from acf_jax.control.tabular import Table, nearest
from acf_jax.errors import require
from acf_jax.store.configs import MODEL, read_config
from acf_jax.variables.saved import VARIABLES, LoadedVariables


@dataclass(frozen=True)
class Planner:
    variables: LoadedVariables
    search: Search
    counts: Table | None  # in a world of chance, where only a plan's first action can be relied on

    def __call__(self, image: Any, goal_image: Any) -> list[int] | None:
        start, goal, matched = self.read(image), self.goal(goal_image), self.search.model.matched
        if self.arrived(start, goal):
            same = not np.isnan(goal).all() or np.array_equal(image, goal_image)
            return [] if same else None
        if self.counts is None or (np.abs(start - goal)[~matched] > 0).any():
            return self.search(start, goal)
        states = self.counts.states
        goals = ((states == goal[matched]) | np.isnan(goal[matched])).all(1)
        plan = self.counts.route(nearest(states, start[None, matched])[0], goals)
        return plan or (None if goals.any() else self.search(start, goal))

    @property
    def knows_holes(self) -> bool:
        return self.counts is not None and bool((self.counts.states == HIDDEN).any())

    def arrived(self, start: State, goal: State) -> bool:
        here, there = (state[self.search.model.matched] for state in (start, goal))
        if self.knows_holes and HIDDEN in (*here, *there):
            return np.array_equal(here, there)
        return self.search.arrived(start, goal)

    def read(self, image: Any, hidden: float | None = None) -> State:
        """`hidden` replaces the values of a frame that hides the agent, unless a hole does."""
        table, matched = np.atleast_2d(self.variables.table(image)), self.search.model.matched
        require(len(table) == 1, f"the planner takes one observation, not {len(table)} at once")
        values = self.variables.variables(table[0])
        steered = list(compress(self.variables.entries, matched))
        hidden = HIDDEN if self.knows_holes else hidden
        if hidden is not None and are_hidden(steered, table, self.variables.encoder.size)[0]:
            values[matched] = hidden
        return values

    def goal(self, given: Any) -> State:
        """From an observation, or from values such as {2: 3} or {"v2": 3}. NaN is any value."""
        entries = self.variables.entries
        named = given.items() if isinstance(given, Mapping) else ()
        values = {str(name).removeprefix("v"): value for name, value in named}
        if not isinstance(given, Mapping) or not all(name.isdecimal() for name in values):
            return np.where(self.search.model.matched, self.read(given, np.nan), np.nan)
        require(values, "the goal names no variable")
        goal = np.full(len(entries), np.nan)
        for name, value in values.items():
            require(
                int(name) < len(entries), f"there is no v{name}: the last is v{len(entries) - 1}"
            )
            levels = entries[int(name)]["levels"]
            known = value in range(levels) if levels else np.isfinite(value)
            kind = f"levels 0 to {levels - 1}" if levels else "finite values"
            require(known, f"v{name} cannot be {value}: it has {kind}")
            goal[int(name)] = value
        return goal


def load_planner(run: Path | str, limit: int = LIMIT) -> Planner:
    """A run's planner: `planner(image, goal_image)` or `planner(image, {2: 3})` gives actions.

    They lead to a state whose controllable variables are the goal's, so the list is empty if they
    already are. None says that no way was found within `limit` expanded states.
    """
    folder = Path(run).expanduser()
    read_config(folder)  # names the mistake if this is no run at all
    require(limit > 0, f"the limit of search must be at least 1 state, not {limit}")
    (model, dead_ends, counts), variables = read_model(folder), LoadedVariables(folder)
    require(
        len(model.matched) == len(variables.entries),
        f"{folder / MODEL} does not fit {VARIABLES}: delete it and run evaluate.py --ckpt {folder}",
    )
    return Planner(variables, Search(model, limit, dead_ends), counts)
