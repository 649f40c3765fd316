"""How far a goal is, from small groups of variables that depend on each other.

Each group is solved exactly, as if the other variables were always where it needs them. The sum
of the groups' distances guides the search through a space far too large to list.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from acf_jax.planning.dynamics import Model
from acf_jax.planning.grid import MOVE, Rows

GROUP = 5_000  # the most states of one group
TRIED = 12_000  # about how many states are stepped to map a group
SETTINGS = 24  # the most settings of the other variables that are tried with each of its states
FAR = 1_000.0  # where a group's map shows no way. The map is a sample, so the search still tries.
State = Float[np.ndarray, " V"]
Group = Int[np.ndarray, " G"]


def groups(model: Model) -> list[Group]:
    """Join the matched variables, the most strongly linked first, while a group stays small."""
    sizes, links = model.grid.sizes, model.links + model.links.T
    label = np.arange(len(sizes))
    pairs = np.argwhere(np.triu(links * np.outer(model.matched, model.matched), 1))
    for a, b in pairs[np.argsort(-links[tuple(pairs.T)], kind="stable")]:
        joined = np.isin(label, label[[a, b]])
        if sizes[joined].prod(dtype=float) <= GROUP:
            label[joined] = label[a]
    return [np.flatnonzero(label == name) for name in np.unique(label[model.matched])]


class Distances:
    def __init__(self, model: Model) -> None:
        self.model, self.groups, self.sizes = model, groups(model), model.grid.sizes
        self.moving = np.isin(np.arange(len(self.sizes)), model.nodes["variable"])
        self.graph = lru_cache(64)(self.backward_graph)
        self.to(*np.zeros((2, len(self.sizes))))  # maps the groups now, and not in the first plan

    def index(self, cells: Float[np.ndarray, "... G"], group: Group) -> Int[np.ndarray, "..."]:
        cells = np.moveaxis(np.rint(cells).astype(int), -1, 0)
        return np.ravel_multi_index(tuple(cells), tuple(self.sizes[group]), mode="clip")

    def backward_graph(self, number: int, fixed: tuple[float, ...]) -> csr_array:
        """The cheapest step between any two of a group's states, from its end to its start."""
        group = self.groups[number]
        own = np.indices(tuple(self.sizes[group])).reshape(len(group), -1).T
        others = self.model.links[group].any(0) & self.moving
        others[group] = False
        settings = int(np.clip(TRIED // len(own), 2, SETTINGS)) if others.any() else 1
        # Each state meets the others' values in turn, so that few settings cover many of them.
        first = np.random.default_rng(0).integers(self.sizes, size=(len(own), len(self.sizes)))
        drawn = (first + np.arange(settings)[:, None, None]) % self.sizes
        states = np.where(others, drawn, fixed).astype(np.float32)
        states[..., group] = own
        after, cost = self.model.step(states.reshape(-1, len(self.sizes)))
        start = np.tile(np.arange(len(own)), settings)[:, None]
        edges, order = (
            (self.index(after[..., group], group) * len(own) + start).ravel(),
            cost.argsort(None),
        )
        edges, cheapest = np.unique(edges[order], return_index=True)
        return csr_array(
            (cost.ravel()[order[cheapest]], np.divmod(edges, len(own))), (len(own), len(own))
        )

    def table(self, number: int, start: State, goal: State) -> Float[np.ndarray, " S"]:
        """The distance to the goal from each of a group's states."""
        group = self.groups[number]
        fixed = np.where(self.model.links[group].any(0) & ~self.moving, np.rint(start), 0)
        slack = np.where(self.model.grid.discrete[group], 0, MOVE / 2 + 0.25)
        own = np.indices(tuple(self.sizes[group])).reshape(len(group), -1).T
        ends = np.flatnonzero((np.abs(own - goal[group]) <= slack).all(1))
        graph = self.graph(number, tuple(fixed.tolist()))
        found = dijkstra(graph, indices=ends, min_only=True)
        return np.where(np.isfinite(found), found, FAR + np.abs(own - goal[group]).sum(1))

    def to(self, start: State, goal: State) -> Callable[[Rows], Float[np.ndarray, " N"]]:
        """The estimate for one task. Variables that nothing moves stay as they are in `start`."""
        tables = [self.table(number, start, goal) for number in range(len(self.groups))]
        return lambda states: np.sum(
            [t[self.index(states[:, g], g)] for t, g in zip(tables, self.groups, strict=True)], 0
        )
