"""The true factors of the environments that we know, for scoring only.

Atari's are the bytes of memory that AtariARI labels (Anand et al. 2019, "Unsupervised State
Representation Learning in Atari") and, for the games that it lacks, OCAtari (Delfosse et al. 2023).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium


class Factor(NamedTuple):
    read: Callable[[Any], float]  # from the unwrapped environment; NaN where it is not visible
    controllable: bool = True
    angle: bool = False
    drawn: bool = True  # a velocity is not, so it counts only in a state vector


def byte(
    address: int, controllable: bool = True, shown: Callable[[Any], bool] = lambda ram: True
) -> Factor:
    def read(env: Any) -> float:
        ram = env.ale.getRAM()
        return ram[address] if shown(ram) else math.nan

    return Factor(read, controllable)


def state(index: int, **kind: bool) -> Factor:
    return Factor(lambda env: env.state[index], **kind)


def joint(index: int, **kind: bool) -> Factor:
    return Factor(lambda env: env.data.qpos[index], **kind)


def joint_velocity(index: int) -> Factor:
    return Factor(lambda env: env.data.qvel[index], drawn=False)


def taxi(index: int, **kind: bool) -> Factor:
    return Factor(lambda env: list(env.decode(env.s))[index], **kind)


def pong_ball(ram: Any) -> bool:
    return ram[54] > 0 and 50 <= ram[49] <= 204


def breakout_ball(ram: Any) -> bool:
    return 1 <= ram[101] <= 195


GAMES = {
    "pong": {
        "y": byte(51),
        "opponent y": byte(50, False),
        "ball x": byte(49, False, pong_ball),
        "ball y": byte(54, False, pong_ball),
    },
    "boxing": {
        "x": byte(32),
        "y": byte(34),
        "opponent x": byte(33, False),
        "opponent y": byte(35, False),
    },
    "breakout": {
        "x": byte(72),
        "ball x": byte(99, False, breakout_ball),
        "ball y": byte(101, False, breakout_ball),
    },
    "frostbite": {"x": byte(102), "y": byte(100)},
    "montezuma_revenge": {
        "x": byte(42),
        "y": byte(43),
        "skull x": byte(47, False, lambda ram: ram[3] == 1),  # in the first room
    },
    "seaquest": {"x": byte(70), "y": byte(97)},
    "ms_pacman": {"x": byte(10), "y": byte(16)},
    "yars_revenge": {"x": byte(32), "y": byte(31)},
    "space_invaders": {"x": byte(28)},
    "riverraid": {"x": byte(51)},
    "freeway": {"y": byte(14)},
    "berzerk": {"x": byte(19), "y": byte(11)},
    "tennis": {
        "x": byte(26),
        "y": byte(24),
        "opponent x": byte(27, False),
        "opponent y": byte(25, False),
        "ball x": byte(16, False),
        "ball y": byte(17, False),
    },
    # OCAtari's
    "phoenix": {"x": byte(94)},
    "galaxian": {"x": byte(100)},
    "gopher": {"x": byte(31)},
    "carnival": {"x": byte(2)},
    "donkey_kong": {"x": byte(19), "y": byte(27)},
    "mario_bros": {"x": byte(44), "y": byte(42)},
    "centipede": {
        "x": byte(111, shown=lambda ram: ram[35] == 22),
        "y": byte(113, shown=lambda ram: ram[35] == 22),
    },
    "chopper_command": {"x": byte(71), "y": byte(72)},
}
# By how the id begins
OTHERS = {
    "Taxi-": {
        "row": taxi(0),
        "column": taxi(1),
        "passenger": taxi(2),
        "destination": taxi(3, controllable=False),
    },
    "FrozenLake": {
        "row": Factor(lambda env: env.s // env.ncol),
        "column": Factor(lambda env: env.s % env.ncol),
    },
    "CliffWalking": {
        "row": Factor(lambda env: env.s // env.shape[1]),
        "column": Factor(lambda env: env.s % env.shape[1]),
    },
    "CartPole-": {
        "cart": state(0),
        "cart velocity": state(1, drawn=False),
        "pole": state(2),
        "pole velocity": state(3, drawn=False),
    },
    "MountainCar": {"position": state(0), "velocity": state(1, drawn=False)},
    "Pendulum-": {"angle": state(0, angle=True), "velocity": state(1, drawn=False)},
    "Acrobot-": {
        "first joint": state(0, angle=True),
        "second joint": state(1, angle=True),
        "first velocity": state(2, drawn=False),
        "second velocity": state(3, drawn=False),
    },
    "Reacher-": {
        "first joint": joint(0, angle=True),
        "second joint": joint(1, angle=True),
        "target x": joint(2, controllable=False),
        "target y": joint(3, controllable=False),
        "first velocity": joint_velocity(0),
        "second velocity": joint_velocity(1),
    },
    "PointMaze_": {
        "x": joint(0),
        "y": joint(1),
        "x velocity": joint_velocity(0),
        "y velocity": joint_velocity(1),
    },
}


def is_minigrid(env: gymnasium.Env) -> bool:
    return any(kind.__name__ == "MiniGridEnv" for kind in type(env.unwrapped).__mro__)


def doors(env: Any) -> list[Any]:
    return [cell for cell in env.grid.grid if cell and cell.type == "door"]


def minigrid(env: Any) -> dict[str, Factor]:
    """The agent, and what the layout that was just reset lets it change."""
    found = {
        "column": Factor(lambda env: env.agent_pos[0]),
        "row": Factor(lambda env: env.agent_pos[1]),
        "direction": Factor(lambda env: env.agent_dir),
    }
    if any(cell and cell.can_pickup() for cell in env.grid.grid):
        found["carrying"] = Factor(lambda env: env.carrying is not None)
    if len(doors(env)) == 1 and type(env).__name__ != "UnlockEnv":  # which ends as it opens
        found["door open"] = Factor(lambda env: next((d.is_open for d in doors(env)), math.nan))
    return found


def known_factors(env: Any) -> dict[str, Factor]:
    if is_minigrid(env):
        return minigrid(env)
    if env.spec is None:
        return {}
    if env.spec.entry_point == "ale_py.env:AtariEnv":
        return GAMES.get(env.spec.kwargs["game"], {})
    return next((found for start, found in OTHERS.items() if env.spec.id.startswith(start)), {})


class TrueState(gymnasium.Wrapper):
    """Reports a known environment's factors in `info`, unless it reports factors of its own."""

    def __init__(self, env: gymnasium.Env, pixels: bool = True) -> None:
        super().__init__(env)
        self.pixels = pixels
        self.known: dict[str, Factor] | None = None

    def values(self) -> dict[str, Any]:
        bare, known = self.unwrapped, self.known or {}
        return (
            {"factors": {name: float(f.read(bare)) for name, f in known.items()}} if known else {}
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if self.known is None:
            found = {} if "factors" in info else known_factors(self.unwrapped)
            self.known = {name: f for name, f in found.items() if f.drawn or not self.pixels}
        if self.known:
            info = info | {
                "controllable": [name for name, f in self.known.items() if f.controllable],
                "angles": [name for name, f in self.known.items() if f.angle],
            }
        return observation, info | self.values()

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info | self.values()
