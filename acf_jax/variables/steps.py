"""What the search works on: a table of the frames before and after each step, and candidates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from acf_jax.data.transitions import Transitions
from acf_jax.variables.readout import Readout

STRETCH = 100  # rows that stay together in a sample, so that later effects can be followed
Pair = Float[np.ndarray, "2 N"]  # before and after each step


def sample(data: Transitions, size: int) -> Transitions:
    """At most `size` transitions, in stretches that are spread evenly over the data."""
    if len(data) <= size:
        return data
    starts = np.linspace(0, len(data) - STRETCH, size // STRETCH).astype(int)
    return data.take((starts[:, None] + np.arange(STRETCH)).ravel())


def thinned(rows: int, most: int) -> Int[np.ndarray, " R"]:
    """At most `most` row numbers, in order. They are drawn, as a stride could match a period."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def firsts(data: Transitions) -> Bool[np.ndarray, " N"]:
    """The rows that follow no other in their episode."""
    return np.roll(data.ahead() == 1, 1)


def earlier(table: Float[np.ndarray, "N C"], data: Transitions) -> Float[np.ndarray, "N C"]:
    """Each row's predecessor in its episode, or zeros where it has none."""
    return np.roll(table, 1, axis=0) * ~firsts(data)[:, None]


def fitted(inputs: Float[np.ndarray, "N C"], target: np.ndarray) -> np.ndarray:
    """Least-squares weights. A trace of ridge settles columns that repeat or are empty."""
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), inputs.T @ target)


def short_way(change: np.ndarray, period: float | np.ndarray | None) -> np.ndarray:
    """A difference, which in a cycle goes the short way round."""
    return change if period is None else change - period * np.round(change / period)


def common_move(sizes: Float[np.ndarray, " N"]) -> float:
    """The size of a usual change, however many steps make none and however far a respawn goes."""
    return np.quantile(sizes, 0.4, weights=sizes**0.5 + 1e-12, method="inverted_cdf")


def explained(cells: Int[np.ndarray, " N"], y: Float[np.ndarray, " N"]) -> float:
    """The share of the variance of y that lies between the cells."""
    counts, sums = np.bincount(cells), np.bincount(cells, y - y.mean())
    return float((sums**2 / np.maximum(counts, 1)).sum() / (len(y) * y.var() + 1e-12))


def quantile_bins(values: np.ndarray, count: int) -> Int[np.ndarray, "..."]:
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def cells_of(values: Float[np.ndarray, " N"], most: int = 32) -> Int[np.ndarray, " N"]:
    """Each value's level, or its quantile if the levels are too many for these rows."""
    (levels, codes), most = np.unique(values, return_inverse=True), min(2 + len(values) // 25, most)
    return codes if len(levels) <= most else quantile_bins(values, most)


class Steps:
    """Transitions whose frames are rows of a table. `x` holds those, with a 1 for a `Readout`."""

    def __init__(self, data: Transitions) -> None:
        used, where = np.unique([data.source, data.target], return_inverse=True)
        self.x = np.c_[data.frames[used], np.ones(len(used), np.float32)]
        self.ends, self.data = where.reshape(2, -1), data
        self.actions = np.eye(len(data.action_names))[0 if data.continuous else data.actions]
        if data.continuous:
            self.actions = (data.actions - data.actions.mean(0)) / (data.actions.std(0) + 1e-12)
        # With inertia, or an emulator that repeats actions, earlier ones move things too.
        last = earlier(self.actions, data)
        self.recent = np.c_[self.actions, last, earlier(last, data), np.ones(len(data))]
        # Neighbouring steps are alike, so whole episodes are held out, or else long stretches.
        episodes = np.unique(data.episodes, return_inverse=True)[1]
        self.groups = episodes if episodes.max() >= 8 else np.arange(len(data)) * 12 // len(data)

    @cached_property
    def effective(self) -> Bool[np.ndarray, " N"]:
        """Whether each step changed the frame."""
        return (np.abs(self.x[self.ends[1]] - self.x[self.ends[0]]) > 1e-3).any(1)

    def weights(self, columns: Any, values: Any = 1.0) -> Float[np.ndarray, "... C+1"]:
        """Rows of a readout, which are 0 outside `columns`. Column −1 is the constant."""
        rows = np.zeros((*np.shape(values)[:-1], self.x.shape[1]))
        rows[..., columns] = values
        return rows


@dataclass(frozen=True, eq=False)
class Candidate:
    """One quantity that might be a variable. `levels` is None if it is continuous."""

    steps: Steps
    readout: Readout
    values: Pair
    reads: str  # what it is of its thing, or "latent", "input" or "count"
    levels: int | None = None
    period: float | None = None  # of a cycle
    thing: int | None = None
    area: float = 0.0  # its thing's usual one
    flicker: float = 0.0  # how often that jumps, as it does where a slot holds no one thing
    columns: tuple[int, ...] = ()  # the latents or inputs that it reads
    seen: Bool[np.ndarray, "2 N"] | None = None  # where it means something, if not everywhere
    adds: tuple[int, ...] = ()  # what each action adds to a count

    @cached_property
    def shown(self) -> Bool[np.ndarray, "2 N"]:
        return np.ones(self.values.shape, bool) if self.seen is None else self.seen

    @cached_property
    def step(self) -> Float[np.ndarray, " N"]:
        return short_way(self.values[1] - self.values[0], self.period) * self.shown.all(0)

    @cached_property
    def moved(self) -> Bool[np.ndarray, " N"]:
        return np.abs(self.step) > (0 if self.levels else 0.2 * np.sqrt(np.mean(self.step**2)))

    @property
    def static(self) -> bool:
        """Whether it changes so seldom or so little that misread frames would account for it."""
        moves = np.abs(self.step) > 0.01 * self.values.std()
        return bool(moves.sum() <= 2 + 2e-4 * len(moves))

    def coded(self, values: Float[np.ndarray, " N"]) -> Float[np.ndarray, "N D"]:
        """Values as something whose squared error makes sense."""
        if self.levels and self.reads not in ("row", "column"):
            return np.eye(self.levels)[values.astype(int)]
        return (
            np.c_[np.cos(values), np.sin(values)]
            if self.period and not self.levels
            else values[:, None]
        )

    @cached_property
    def noise(self) -> float:
        """The share of its next value's variance that its past and the actions leave open.

        An action that changed nothing, as against a wall, counts as another one.
        """
        rows, data = self.shown.all(0), self.steps.data
        if rows.sum() < 4:
            return 1.0
        (now, after), last = self.values[:, rows], earlier(self.step[:, None], data)[rows]
        target = self.coded(after)
        if self.levels:
            actions = 0 if data.continuous else ((1 + data.actions) * self.steps.effective)[rows]
            cells = np.unique(now + self.levels * actions, return_inverse=True)[1]
            error = sum(y.var() * (1 - explained(cells, y)) for y in target.T)
        else:
            known, step = np.c_[self.steps.recent[rows], last, self.coded(now)], self.step[rows]
            error = np.var(step - known @ fitted(known, step))
        return float(min(1, error / (target.var(0).sum() + 1e-12)))

    @cached_property
    def steering(self) -> float:
        """The share of the variance of its step, or of the step's length, that actions explain.

        Jumps are cut to a common move's size, and what is explained by chance is taken off.
        """
        data, limit = self.steps.data, common_move(np.abs(self.step)) + 1e-12
        # An episode's first steps have no earlier actions, and may be odd for other reasons.
        begun = earlier(ones := np.ones((len(data), 1)), data)
        anyway = np.c_[ones, begun, earlier(begun, data)]
        known = np.c_[self.steps.recent, np.abs(self.steps.actions), anyway]
        step = np.clip(self.step / limit, -1, 1)
        both = np.c_[step, np.abs(step)]
        rest = both - anyway @ fitted(anyway, both)
        shares = (known @ fitted(known, rest)).var(0) / (rest.var(0) + 1e-12)
        return float(max(0, shares.max() - known.shape[1] / len(data)))
