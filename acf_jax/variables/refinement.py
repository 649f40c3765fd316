"""Mending a discrete candidate's misread frames, from its own steps and the whole table.

This is expectation-maximisation in a hidden Markov model: the actions and the neighbouring frames
say which levels are unlikely, and a linear classifier is fitted to the corrected ones.
"""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from acf_jax.variables.readout import Readout
from acf_jax.variables.steps import Candidate, Steps

ROUNDS, CHAIN, COVERED = 6, 50, 20


def bridged(labels: Int[np.ndarray, " M"], last: np.ndarray, absent: int) -> Int[np.ndarray, " M"]:
    """A thing that soon comes back where it vanished, in one episode, was probably only covered."""
    rows, known = np.arange(len(labels)), (labels != absent) | last | np.roll(last, 1)
    before = np.maximum.accumulate(rows * known)
    after = np.minimum.accumulate(np.where(known, rows, rows[-1])[::-1])[::-1]
    return np.where(
        (labels[before] == labels[after]) & (after - before < COVERED), labels[before], labels
    )


class Refiner:
    def __init__(self, steps: Steps, columns: slice) -> None:
        self.steps, self.columns, x = steps, columns, steps.x[:, columns]
        self.mean, self.scale = x.mean(0), np.hypot(x.std(0), 0.02)
        self.x = np.c_[(x - self.mean) / self.scale, steps.x[:, -1]]
        gram = (self.x.T @ self.x).astype(float) + 2e-3 * len(x) * np.eye(self.x.shape[1])
        self.gram, self.inverse = gram, np.linalg.inv(gram).astype(np.float32)
        # The action that leads from each frame to the one after it, or a further one for none
        data, (source, target) = steps.data, steps.ends
        self.actions = 1 if data.continuous else len(data.action_names)
        self.links, follows = np.full(len(x), self.actions), target == source + 1
        self.links[source[follows]] = 0 if data.continuous else data.actions[follows]

    def smoothed(
        self, labels: Int[np.ndarray, " M"], scores: Float[np.ndarray, "M L"]
    ) -> np.ndarray:
        """Each frame's likeliest level, by the forward-backward algorithm on short chains."""
        size, count = scores.shape
        pairs = (self.links * count + labels) * count + np.roll(labels, -1)
        moves = np.bincount(pairs, minlength=(self.actions + 1) * count**2).reshape(
            -1, count, count
        )
        prior = np.bincount(labels, minlength=count) / size + 1e-4
        moves = (moves + 0.01) / (moves + 0.01).sum(-1, keepdims=True)
        moves[:-1] **= 1.5  # or the misreadings would be learned as moves
        moves[-1] = prior
        rows = np.minimum(np.arange(size + -size % CHAIN), size - 1).reshape(-1, CHAIN).T
        fits, links = (scores.clip(0.04, 1) / prior**0.5)[rows], self.links[rows]
        forward, backward = fits * prior**0.5, np.ones_like(fits)
        for t in range(1, CHAIN):
            forward[t] = fits[t] * np.einsum("ni,nij->nj", forward[t - 1], moves[links[t - 1]])
            backward[~t] = np.einsum("nij,nj->ni", moves[links[~t]], fits[-t] * backward[-t])
            for message in (forward[t], backward[~t]):
                message /= message.sum(1, keepdims=True)
        return (forward * backward).argmax(-1).T.ravel()[:size]

    def fitted(
        self, labels: Int[np.ndarray, " M"], scores: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ridge regression that is not charged for being too sure, and so acts as a hinge loss."""
        right, weights = labels[:, None] == np.arange(scores.shape[1]), scores
        for _ in range(3):
            errors = np.where(right, 1 - scores, scores).clip(0) * (2 * right - 1).astype(
                np.float32
            )
            weights = self.inverse @ (self.x.T @ (scores + 1.5 * errors))
            scores = self.x @ weights
        return weights, scores

    def readout(self, weights: Float[np.ndarray, "C+1 L"]) -> Readout:
        choice = self.steps.weights(self.columns, weights[:-1].T / self.scale)
        choice[:, -1] = weights[-1] - (self.mean / self.scale) @ weights[:-1]
        return Readout(choice, self.steps.weights([-1], np.arange(len(choice))[:, None]))

    def __call__(self, candidate: Candidate) -> Candidate:
        """The mended candidate, if its steps are clearly simpler and it is still much the same."""
        given = dataclasses.replace(candidate, seen=None)  # as a user would get it
        if not candidate.levels or not 1e-3 < given.noise < 0.6 or candidate.shown.mean() < 0.7:
            return candidate
        first = labels = candidate.readout(self.steps.x).astype(int)
        one_hot = np.eye(candidate.levels, dtype=np.float32)
        shown = np.zeros(len(labels), bool)
        shown[self.steps.ends] = candidate.shown
        hides = candidate.reads == "site" and candidate.seen is None  # its last level is absence
        guesses = np.where(shown[:, None], one_hot[labels], one_hot[labels[shown]].mean(0))
        weights = self.inverse @ (self.x.T @ guesses)
        labels = np.where(shown, labels, (self.x @ weights).argmax(1))
        for _ in range(ROUNDS):
            scores = self.x @ weights
            labels, before = self.smoothed(labels, scores), labels
            labels = (
                bridged(labels, self.links == self.actions, len(one_hot) - 1) if hides else labels
            )
            weights, scores = self.fitted(labels, scores)
            missed = np.mean(scores.argmax(1) != labels)
            if missed > 0.1 or (missed < 1e-3 and np.mean(labels != before) < 1e-3):
                break
        labels = (self.x @ weights).argmax(1)
        kept = shown * (labels == first) @ one_hot[first] >= 0.4 * shown @ one_hot[first]
        values = labels[self.steps.ends] * 1.0
        mended = dataclasses.replace(given, readout=self.readout(weights), values=values)
        simpler = mended.noise < given.noise and mended.moved.sum() <= given.moved.sum() * 1.02
        return mended if simpler and kept.all() else candidate
