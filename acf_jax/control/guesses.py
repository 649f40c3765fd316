"""A factored model's guess for each action that a state has not seen.

It has a tree for each variable's change, and one for the reward and the episode's end together:
a last reward that was guessed without its end could be collected for ever.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from acf_jax.control.experience import Experience
from acf_jax.control.tabular import States, Table, counted, keys

DEPTH = 10  # steps that the guesses may lead beyond the states that were seen


def modelled(memory: Experience, states: States, count: int) -> Table:
    """The counts, with the guesses where there are none."""
    from sklearn.tree import DecisionTreeClassifier

    rows = memory.steps
    before, after = states[rows], states[memory.following[rows]]
    steps = before, memory.actions[rows], after
    table = counted(*steps, count, memory.rewards[rows], memory.terminals[rows])

    def inputs(states: States, actions: np.ndarray) -> np.ndarray:
        first, second = np.triu_indices(states.shape[1] // 2, 1)  # are two things side by side?
        return np.c_[np.eye(count)[actions], states, states[:, first] - states[:, second]]

    known = np.unique(keys(np.column_stack([*steps, memory.terminals[rows]])), return_index=True)[1]
    x = inputs(before[known], memory.actions[rows[known]])

    def guesser(outcomes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        kinds, labels = np.unique(outcomes[known], axis=0, return_inverse=True)
        tree = DecisionTreeClassifier(random_state=0).fit(x, labels)
        return lambda asked: kinds[np.asarray(tree.predict(asked), int)]

    outcomes = *(after - before).T, np.c_[memory.rewards[rows].round(1), memory.terminals[rows]]
    guessers, guesses = list(map(guesser, outcomes)), []
    states, (state, action) = table.states, np.nonzero(table.tries == 0)
    low, high = states.min(0), states.max(0)
    for _ in range(DEPTH if len(state) else 0):  # each round asks about the last one's new states
        asked = inputs(states[state], action).astype(np.float32)
        *changes, result = (guess(asked) for guess in guessers)
        reward, ends = result[:, 0], result[:, 1] > 0
        reached = np.clip(states[state] + np.transpose(changes), low, high)
        guesses.append((state * count + action, keys(reached), reward, ends))
        new, first = np.unique(keys(reached[~ends]), return_index=True)
        new = reached[~ends][first[~np.isin(new, keys(states))]][
            : 3 * len(table.states) - len(states)
        ]
        state, action = np.divmod(len(states) * count + np.arange(len(new) * count), count)
        states = np.r_[states, new]
        if not len(new):
            break
    tries, rewards = (np.pad(a, ((0, len(states) - len(a)), (0, 0))) for a in table[2:])
    table.moves.resize((tries.size, len(states)))
    if not guesses:
        return table
    pairs, reached, paid, ends = map(np.concatenate, zip(*guesses, strict=True))
    numbers = dict(zip(keys(states).tolist(), range(len(states)), strict=True))
    target = [numbers.get(*key) for key in zip(reached.tolist(), pairs // count, strict=True)]
    rewards[len(table.states) :] = rewards.min()
    rewards.flat[pairs] = paid
    return Table(
        states,
        table.moves + csr_array((1.0 - ends, (pairs, target)), table.moves.shape),
        tries,
        rewards,
    )
