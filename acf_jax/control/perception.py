"""What an agent sees of a run's frames: its variables, which the agent's play can refit."""

import collections
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from acf_jax.control.experience import Experience
from acf_jax.control.model import save_model
from acf_jax.control.tabular import keys
from acf_jax.errors import require
from acf_jax.files import write_json
from acf_jax.gym import ids
from acf_jax.store.checkpoints import save_tree
from acf_jax.store.configs import ENCODER, METRICS, read_config
from acf_jax.store.encoders import read_encoder, table_of
from acf_jax.variables import conclusion
from acf_jax.variables.readout import OFF_SCREEN
from acf_jax.variables.saved import read_variables
from acf_jax.variables.steps import Candidate, Steps, sample
from acf_jax.variables.trust import DOUBTFUL

RECENT = 200  # of the agent's own frames, kept for a refit


def on_a_grid(entries: list[dict[str, Any]]) -> bool:
    """Whether what the actions move is discrete, counting a reliable variable for more."""
    weights = [
        (0.01 + bool(e["delay"])) * max(e.get("reliability") or 0, 0.5) ** 2 for e in entries
    ]
    return bool(np.average([bool(e["levels"]) for e in entries], weights=weights) > 0.7)


def misses_changes(memory: Experience) -> bool:
    """Whether an action mostly changes the frame and no variable, as when a door first opens."""
    rows = memory.steps
    ends, actions = np.stack([rows, memory.following[rows]]), memory.actions[rows]
    looks, values = (
        (np.diff(a[ends], axis=0)[0] != 0).reshape(len(rows), -1).any(1)
        for a in (memory.looks, memory.values)
    )
    return bool(any(np.bincount(actions, looks & ~values) > 5 + np.bincount(actions, looks) / 2))


def confusion(
    memory: Experience, values: Float[np.ndarray, "N V"], entries: list[dict[str, Any]]
) -> float:
    """The steps of which the action and the discrete values do not tell if the frame will change.

    Each distinct pair of those costs a little too, or a variable for every frame would be best.
    """
    rows, read = memory.steps, [bool(entry["levels"]) for entry in entries]  # as the learner does
    pairs = keys(np.c_[values[rows][:, read], memory.actions[rows]])
    pairs = np.unique(pairs, return_inverse=True)[1]
    still = memory.looks[rows] == memory.looks[memory.following[rows]]
    errors = np.minimum(np.bincount(pairs, still), np.bincount(pairs, ~still))
    return float(errors.sum() + len(errors) / 50)


class Reader:
    """A run's frames to its variables, which it can refit to what the agent's play has shown."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, read_config(folder)
        self.encoder, self.variables = jax.device_put(read_encoder(folder)), read_variables(folder)
        self.metrics = json.loads((folder / METRICS).read_bytes())
        self.entries: list[dict[str, Any]] = self.metrics["variables"]
        require(self.entries, f"{folder} has no variables to act on: raise --transitions")
        self.discrete = on_a_grid(self.entries)
        self.recent: collections.deque = collections.deque(maxlen=RECENT)
        self.looks: dict[bytes, int] = {}  # in a discrete world, each distinct row of the table
        self.rows: dict[int, np.ndarray] = {}  # and each frame's, as frames come back

    def make(self) -> Any:
        return ids.make(self.config)

    def table(self, frames: list[np.ndarray]) -> Float[np.ndarray, "N C"]:
        if not self.discrete:
            return np.asarray(table_of(self.encoder, np.stack(frames)))
        for frame, key in zip(frames, known := [hash(f.tobytes()) for f in frames], strict=True):
            if key not in self.rows:
                self.rows[key] = np.array(table_of(self.encoder, frame[None]))[0]
        return np.stack([self.rows[key] for key in known])

    def seen(self, table: Float[np.ndarray, "N C"]) -> tuple[Float[np.ndarray, "N V"], Any]:
        rows = table.astype(np.float16) if self.discrete else ()
        looks = [self.looks.setdefault(row.tobytes(), len(self.looks)) for row in rows]
        return self.variables(table), np.array(looks or 0)

    def distinct(self) -> Float[np.ndarray, "U C"]:
        width = len(next(iter(self.looks), b"..")) // 2
        return np.frombuffer(b"".join(self.looks), np.float16).reshape(-1, width)

    def widen(self) -> None:
        """Expect each thing wherever the recent frames show it, too."""
        if hasattr(self.encoder, "refitted") and len(self.recent) == RECENT:
            self.encoder = self.encoder.refitted(np.array(self.recent, np.uint8))
            save_tree(self.folder / ENCODER, self.encoder)

    def search_again(self, memory: Experience, stuck: bool) -> bool:
        """Gives whether the variables are new ones. `memory` then holds those.

        They are taken unless they confuse more steps than the old.
        """
        if not (stuck or misses_changes(memory)):
            return False
        table = self.distinct().astype(np.float32)
        data = memory.transitions(table, tuple(self.config["action_names"]))
        # Whole episodes, as a switch is counted from their starts
        order = np.random.default_rng(0).permutation(memory.size)[data.episodes]
        searched = data.take(np.sort(np.argsort(order, kind="stable")[: conclusion.SEARCHED]))
        found = conclusion.discover(self.folder, self.encoder, searched)
        values, old = found(table)[memory.looks], confusion(memory, memory.values, self.entries)
        if confusion(memory, values, found.entries) > old:
            return False
        # The frames are gone, so the old variables that were reliable stand in for landmarks.
        steps = Steps(sample(data, 10_000))
        known = np.moveaxis(self.variables(steps.x[:, :-1])[steps.ends], -1, 0)
        marks = [
            Candidate(steps, readout, pair, "input", seen=pair != OFF_SCREEN)
            for readout, pair, e in zip(self.variables.readouts, known, self.entries, strict=True)
            if (e.get("reliability") or 0) >= DOUBTFUL
        ]
        conclusion.adopt(self.folder, found, steps, marks)
        self.variables, self.entries, memory.values = found, found.entries, values
        save_model(self.folder, data)
        write_json(
            self.folder / METRICS,
            self.metrics | {"variables": self.entries, "variable_scores": None},
        )
        return True
