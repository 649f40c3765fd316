"""A run's agent: what it reads from the variables, how it acts, and its file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from acf_jax.control.experience import Experience
from acf_jax.control.tabular import following, nearest
from acf_jax.errors import reading, require
from acf_jax.store.archives import read_arrays
from acf_jax.variables.readout import OFF_SCREEN
from acf_jax.variables.steps import short_way

AGENT = "agent.npz"
SLIP = 0.001  # a network's chance of a random action, so that no game waits for it for ever
NEVER = 1e9  # the period of a variable that does not come round
FIRST_FORM = {"periods": NEVER, "depth": 2, "waves": (), "normed": False}  # of a file without them
Arrays = dict[str, Any]


class Inputs(NamedTuple):
    """A network's inputs: values, their last changes, offsets between things, the last actions."""

    used: Int[np.ndarray, " U"]
    centre: Float[np.ndarray, " U"]
    spread: Float[np.ndarray, " U"]
    stride: Float[np.ndarray, " U"]
    offsets: Float[np.ndarray, "U+1 O"]  # each is a difference of two places, in units of 12 pixels
    choices: np.ndarray  # what the environment takes for each action
    periods: Float[np.ndarray, " U"]
    depth: int = 4  # steps of history
    waves: tuple[int, ...] = (1, 2, 4)  # of Fourier features, with which a sharp edge is learned

    def __call__(
        self, values: Float[np.ndarray, "N depth+1 V"], last: Int[np.ndarray, "N depth"]
    ) -> Float[np.ndarray, "N D"]:
        seen = (values := values[..., self.used]) != OFF_SCREEN
        changes = short_way(values[:, :-1] - values[:, 1:], self.periods) / self.stride
        both_seen = ~seen[:, 0] @ (self.offsets[:-1] != 0) == 0
        offsets = (values[:, 0] @ self.offsets[:-1] + self.offsets[-1]) * both_seen
        now = (values[:, 0] - self.centre) / self.spread * seen[:, 0]
        phases = np.c_[now, offsets][..., None] * self.waves
        parts = (
            np.arcsinh(now),
            ~seen[:, 0],
            changes.clip(-4, 4) * (seen[:, :-1] & seen[:, 1:]),
            np.tanh(offsets),
            offsets / 4,
            last[..., None] == np.arange(len(self.choices)),
            *(wave(phases) * np.c_[seen[:, 0], both_seen][..., None] for wave in (np.sin, np.cos)),
        )
        return np.hstack([part.reshape(len(values), -1) for part in parts], dtype=np.float32)

    @property
    def last_change(self) -> slice:
        return slice(2 * len(self.used), 3 * len(self.used))


def inputs_for(entries: list[Arrays], memory: Experience, choices: np.ndarray) -> Inputs:
    """From random play. A score or a clock, which starts alike and hardly travels, is left out."""
    ahead = memory.following[memory.steps]
    before, after, later = memory.values[np.stack([memory.steps, ahead, memory.following[ahead]])]
    periods = np.array([entry["period"] or NEVER for entry in entries])
    starts = before[memory.previous[memory.steps] == memory.steps]
    unseen = (before == OFF_SCREEN) | (after == OFF_SCREEN)
    change = np.ma.array(np.abs(short_way(after - before, periods)), mask=unseen)
    before, stride = np.ma.array(before, mask=unseen), np.sqrt((change**2).mean(0).filled(0)) + 1e-6
    spread = np.where(periods < NEVER, periods / (2 * np.pi), before.std(0).filled(0) + 1e-6)
    lively = (change.mean(0).filled(0) / stride) ** 2 > 0.2  # about the share of steps that move it
    # Two steps give twice the squared change of one in a random walk, and no more in jitter.
    farther = np.ma.array(short_way(later - before, periods), mask=unseen | (later == OFF_SCREEN))
    lively &= (farther**2).mean(0).filled(0) > 1.5 * stride**2
    drawn = (np.abs(starts - np.median(starts, 0)) > 0.1 * spread).mean(0) > 0.2  # as a goal is
    wanted = [
        e["controllable"] or e["reward_parent"] or (e["static"] and differs)
        for e, differs in zip(entries, drawn, strict=True)
    ]
    # A latent reads the whole frame, so it drifts when good play shows something new.
    direct = np.array([e.get("reads", "latent") != "latent" for e in entries])
    kept = (lively | wanted) & (direct | (not any(direct & [e["controllable"] for e in entries])))
    used = np.flatnonzero(kept) if kept.any() else np.arange(len(entries))
    lines = [entries[i].get("pixels") for i in used]
    offsets = np.zeros((len(used) + 1, 0))
    for a, b in zip(*np.triu_indices(len(used), 1), strict=True):
        if (
            (first := lines[a])
            and (second := lines[b])
            and entries[used[a]]["axis"] == entries[used[b]]["axis"]
        ):
            offsets = np.c_[offsets, np.zeros(len(offsets))]
            offsets[[a, b, -1], -1] = first[1], -second[1], first[0] - second[0]
    scale = before.mean(0).filled(0)[used], spread[used], stride[used]
    return Inputs(used, *scale, offsets / 12, choices, periods[used])


def heads(layers: list[Any], x: Float[Any, "N D"], normed: bool = True) -> Float[Any, "N 1+A *K"]:
    """A value and then advantages, in NumPy or JAX. A layer is its bias and then its weights."""
    for layer in layers[:-1]:
        x = x @ layer[1:] + layer[0]
        x = x * (x > 0) / ((x * x).mean(-1, keepdims=True) + 1e-6) ** (0.5 * normed)
    return x.__array_namespace__().tensordot(x, layers[-1][1:], axes=1) + layers[-1][0]


def best_actions(policy: Arrays, values: np.ndarray, last: np.ndarray) -> Int[np.ndarray, " N"]:
    """`policy` holds a network and its `Inputs`."""
    layers = [policy[name] for name in sorted(policy) if name.startswith("layer")]
    x = Inputs(*(policy[name] for name in Inputs._fields))(values, last)
    return heads(layers, x, policy["normed"])[:, 1:].argmax(1)


class Greedy:
    """A table's best actions in one episode. In a `firm` world, it drops those that got nowhere."""

    def __init__(self) -> None:
        self.failures: dict[bytes, np.ndarray] = {}
        self.last: tuple[np.ndarray, int, float] | None = None

    def __call__(self, policy: Arrays, state: np.ndarray) -> int:
        q = policy["q"][nearest(policy["states"], state[None])[0]]
        if self.last and policy["firm"] and q.max() <= self.last[2]:
            self.last[0][self.last[1]] += 1
        failures = self.failures.setdefault(state.tobytes(), np.zeros(len(q)))
        action = int(np.where(failures == failures.min(), q, -np.inf).argmax())
        self.last = failures, action, q.max()
        return action


class Agent:
    """From `VariableObservation`'s observation to an action. `reset` it at each episode's start."""

    def __init__(self, policy: Arrays) -> None:
        self.policy, self.rng = FIRST_FORM | policy, np.random.default_rng(0)
        self.reset()

    def reset(self) -> None:
        self.values: list[np.ndarray] = []
        self.last, self.state, self.greedy = [-1] * int(self.policy["depth"]), None, Greedy()

    def __call__(self, observation: Float[np.ndarray, " V"]) -> Any:
        values, choices = np.array(observation, np.float32), self.policy["choices"]
        require(
            values.shape == (self.policy["variables"],),
            f"the agent takes {self.policy['variables']} variables, not an array of shape "
            f"{values.shape}: wrap the environment in VariableObservation(env, run)",
        )
        self.values = [values, *(self.values[:-1] or [values] * len(self.last))]
        if "states" in self.policy:
            used, slow = self.policy["used"], self.policy["slow"]
            self.state = following(self.state, values[used], self.last[0], slow)
            action = self.greedy(self.policy, self.state)
        elif self.rng.random() < SLIP:
            action = self.rng.integers(len(choices))
        else:
            (action,) = best_actions(self.policy, np.array([self.values]), np.array([self.last]))
        self.last = [int(action), *self.last[:-1]]
        return choices[action] if choices.ndim > 1 else int(choices[action])


def load_agent(run: Path | str) -> Agent:
    """The agent of a run of solve.py."""
    path = Path(run).expanduser() / AGENT
    require(path.exists(), f"{path.parent} has no {AGENT}: solve.py --ckpt learns one from a run")
    policy = read_arrays(path, "an agent")
    with reading(path, "an agent"):
        require({"choices", "variables"} <= policy.keys(), "this is not an agent's file")
    return Agent(policy)
