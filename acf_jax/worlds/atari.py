"""Atari's frames at little more than the emulator's cost. They equal a plain environment's."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec

from acf_jax.data.preparation import Preparation, overlaps

if TYPE_CHECKING:  # every process that plays waits for this file's imports
    from jaxtyping import Float, Int, UInt8

    # A frame, the reward that came with it, and whether it is its episode's last
    Step = tuple[UInt8[np.ndarray, "H W 3"], float, bool]

AT_ONCE = 64  # steps that are handed over together


def fits(spec: EnvSpec, preparation: Preparation) -> bool:
    """Whether a run's frames are just the game's screen in colour, shrunk."""
    return (
        spec.entry_point == "ale_py.env:AtariEnv"
        and not (spec.additional_wrappers or spec.kwargs.get("sound_obs"))
        and (preparation["source"], preparation["stack"]) == ("image", 1)
        and preparation["shape"][2] == 3
    )


def few(
    shares: Float[np.ndarray, "N M"],
) -> tuple[Int[np.ndarray, "N F"], Float[np.ndarray, "N F"]]:
    """The columns that each row has a share of, padded with one of them, and those shares."""
    at = np.argsort(shares == 0, axis=1, kind="stable")[:, : np.count_nonzero(shares, 1).max()]
    kept = np.take_along_axis(shares, at, 1)
    return np.where(kept > 0, at, at[:, :1]), kept


def few_pixels(
    down: Float[np.ndarray, "H I"], across: Float[np.ndarray, "W J"]
) -> tuple[Int[np.ndarray, "H*W F"], Float[np.ndarray, "H*W F"]]:
    """`few` between two flattened pictures, from the shares of their rows and of their columns."""
    (rows, tall), (columns, wide) = few(down), few(across)
    at = rows[:, None, :, None] * across.shape[1] + columns[:, None]
    shares = np.kron(tall, wide)
    return at.reshape(shares.shape), shares


class Screen(gymnasium.ObservationWrapper):
    """Observes the screen, and shrinks again only the pixels that have changed, which are few.

    It reads the emulator's colour numbers, a third of the bytes, and learns each one's RGB.
    """

    def __init__(self, env: gymnasium.Env, shape: tuple[int, ...]) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        self.ale = env.get_wrapper_attr("ale")
        down, across = map(overlaps, self.ale.getScreenDims(), shape)
        self.under, self.shares = few_pixels(down, across)  # the large pixels under each small one
        self.over = few_pixels(down.T, across.T)[0]  # and the small ones over each large one
        self.area = self.shares[0].sum()
        self.palette = np.full((256, 3), np.nan, np.float32)
        self.numbers = np.full(len(self.over), -1)
        self.small = np.zeros(shape, np.uint8)

    def redraw(self, changed: Int[np.ndarray, " C"]) -> None:
        touched = np.zeros(len(self.under), bool)
        touched[self.over.take(changed, 0)] = True
        (stale,) = touched.nonzero()
        colours = self.palette.take(self.numbers.take(self.under.take(stale, 0)), 0)
        sums = self.shares.take(stale, 0)[:, None] @ colours
        if np.isnan(sums).any():  # a new colour
            self.palette[self.numbers] = self.ale.getScreenRGB().reshape(-1, 3)
            return self.redraw(changed)
        self.small.reshape(-1, 3)[stale] = np.rint(sums[:, 0] / self.area)

    def observation(self, observation: Any) -> UInt8[np.ndarray, "H W 3"]:
        before, self.numbers = self.numbers, self.ale.getScreen().ravel()
        (changed,) = (self.numbers != before).nonzero()
        self.redraw(changed)
        return self.small.copy()


def make(spec: EnvSpec, preparation: Preparation, cut: int) -> gymnasium.Env:
    from ale_py import ALEInterface, LoggerMode

    ALEInterface.setLoggerMode(LoggerMode.Error)  # or each process prints a banner
    env = gymnasium.make(spec, obs_type="ram")  # the cheapest observation to ignore
    if preparation["repeat"] > 1:
        env = wrappers.RepeatAction(env, preparation["repeat"])
    return wrappers.TimeLimit(Screen(env, tuple(preparation["shape"])), cut)


def steps(env: gymnasium.Env, seed: int, actions: np.ndarray) -> Iterator[Step]:
    ends = True
    for number, action in enumerate(actions):
        if ends:
            yield env.reset(seed=None if number else seed)[0], 0.0, False
        frame, reward, terminated, truncated, _ = env.step(action)
        yield frame, float(reward), (ends := terminated or truncated)


def play(
    spec: EnvSpec, preparation: Preparation, cut: int, lanes: dict[int, tuple[int, np.ndarray]]
) -> Iterator[tuple[int, list[Step]]]:
    """Each lane's number with its next few steps, given its seed and all its actions."""
    with make(spec, preparation, cut) as env:
        for number, lane in lanes.items():
            stream = steps(env, *lane)
            while some := list(itertools.islice(stream, AT_ONCE)):
                yield number, some
