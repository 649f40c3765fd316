"""Decision trees that keep a question only if it saves more nats than it takes to name.

That one rule learns a wall from a few bumps, and leaves noise alone. scikit-learn's trees cannot
price their questions or ask for equality, and they sort every pair of variables at every node.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import xlogy

from acf_jax.planning.questions import Questions

DEPTH = 16
CREDIT = 4.0  # nats that a branch may owe while it grows: a conjunction pays at its last question
Indices = Int[np.ndarray, " R"]
Counts = Int[np.ndarray, "C B"]  # rows of each outcome in each bin


class Split(NamedTuple):
    question: int
    low: float
    high: float
    saved: float  # nats, by this question and those below it
    yes: "Split | Indices"  # a leaf is the rows that reach it
    no: "Split | Indices"


class Grower:
    """Grows the trees of one action's transitions."""

    def __init__(
        self, asked: Questions, ranges: Int[np.ndarray, "3 R"], rows: Float[np.ndarray, "N 2V"]
    ) -> None:
        self.asked, self.bins = asked, asked.bins(rows)
        self.owner, self.first, self.after = ranges
        self.x_log_x = xlogy(*[np.arange(len(rows) + 1)] * 2)
        self.totals = np.bincount(self.bins.ravel(), minlength=asked.count.sum())

    def nats(self, counts: Int[np.ndarray, "C ..."]) -> Float[np.ndarray, "..."]:
        """What it takes to write down outcomes with these counts."""
        return self.x_log_x.take(counts.sum(0)) - self.x_log_x.take(counts).sum(0)

    def grow(
        self, outcomes: Int[np.ndarray, " N"], prices: Float[np.ndarray, " Q"]
    ) -> Split | Indices:
        kinds, size, price = outcomes.max() + 1, len(self.totals), prices[self.owner]

        def count(rows: Indices) -> Counts:
            places = self.bins[rows] + size * outcomes[rows, None]
            return np.bincount(places.ravel(), minlength=kinds * size).reshape(kinds, size)

        def branch(rows: Indices, counts: Counts, debt: float, depth: int) -> Split | Indices:
            total = counts[:, : self.asked.count[0]].sum(1)
            if depth == DEPTH or self.nats(total) < price.min():
                return rows
            profit, best = self.best(counts[total > 0], total[total > 0, None], price)
            debt = max(0, debt - profit + 0.5)
            bins = self.bins[rows, self.owner[best]]
            inside = (self.first[best] <= bins) & (bins < self.after[best])
            if debt > CREDIT or inside.all() or not inside.any():
                return rows
            # Count the smaller side, and subtract.
            part = count(rows[inside]) if inside.mean() < 0.5 else counts - count(rows[~inside])
            yes = branch(rows[inside], part, debt, depth + 1)
            no = branch(rows[~inside], counts - part, debt, depth + 1)
            saved = profit + sum(side.saved for side in (yes, no) if isinstance(side, Split))
            return Split(*self.question(best), saved, yes, no) if saved > 0 else rows

        commonest = np.bincount(outcomes).argmax()
        counts = count(np.flatnonzero(outcomes != commonest))
        counts[commonest] = self.totals - counts.sum(0)
        return branch(np.arange(len(outcomes)), counts, 0, 0)

    def best(
        self, counts: Counts, total: Int[np.ndarray, "C 1"], price: Float[np.ndarray, " R"]
    ) -> tuple[float, int]:
        """The most nats that a range saves, less its price, and which range that is."""
        below = np.zeros((len(counts), counts.shape[1] + 1), int)
        counts.cumsum(1, out=below[:, 1:])
        inside = below.take(self.after, 1) - below.take(self.first, 1)
        left = self.nats(inside) + self.nats(total - inside) + price
        chance = 0.75 * (len(total) - 2)  # more outcomes give more ways to gain by luck
        return float(self.nats(total)[0] - left.min() - chance), int(left.argmin())

    def question(self, number: int) -> tuple[int, float, float]:
        """A range's quantity, and the values that it covers. The outer bins reach on for ever."""
        asked, q = self.asked, self.owner[number]
        inner = asked.low[q] + asked.width[q] * np.arange(1, asked.count[q])
        edges, start = np.r_[-np.inf, inner, np.inf], asked.start[q]
        return q, edges[self.first[number] - start], edges[self.after[number] - start]
