"""Object permanence: what the agent moves stays where it was last seen until it shows again.

Anything else that vanishes, such as an enemy, is gone, and reads as `OFF_SCREEN`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from acf_jax.data.transitions import Transitions
from acf_jax.variables.readout import OFF_SCREEN
from acf_jax.variables.steps import firsts

Entries = Sequence[dict[str, Any]]
Values = Float[np.ndarray, "*N V"]


def remembered(entries: Entries, last: Values | None, now: Values) -> Values:
    """`now` is read from a frame alone, and `last` is what this gave a step earlier, if any.

    A reset's frame may not show the player yet, which is then where episodes usually begin.
    """
    persists = np.array([entry.get("persists", False) for entry in entries], bool)
    if last is None:
        last = np.array([entry.get("start", OFF_SCREEN) for entry in entries], now.dtype)
    return np.where(persists & (now == OFF_SCREEN), last, now)


def along(entries: Entries, values: Values, data: Transitions) -> Float[np.ndarray, "2 N V"]:
    """Before and after each step, from the `values` of the data's frames."""
    before, after, first = values[data.source], values[data.target], firsts(data)
    before[first] = remembered(entries, None, before[first])
    for row in np.flatnonzero((data.ahead() > 1) & (after == OFF_SCREEN).any(1)):
        before[row + 1] = remembered(entries, before[row], before[row + 1])
    return np.stack([before, remembered(entries, before, after)])
