"""Copies of a run's environment, seen through its variables, and the record of an agent's run."""

import dataclasses
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.control.agent import Agent
from acf_jax.control.experience import Experience, Rows
from acf_jax.control.perception import Reader
from acf_jax.files import write_json, write_text
from acf_jax.report import films, plots
from acf_jax.variables.memory import remembered

COPIES = 8  # of the environment. The first two hardly explore, and give the learning curve.


@dataclasses.dataclass
class Copies:
    """Environments that step in turn, each into its own thread of the experience."""

    read: Any
    memory: Experience
    seed: int

    def __post_init__(self) -> None:
        self.envs = [self.read.make() for _ in range(COPIES)]
        self.rng = np.random.default_rng(self.seed)
        self.lives = np.zeros(COPIES)
        self.rows, self.returns = np.zeros(COPIES, int), np.zeros(COPIES)
        for n in range(COPIES):
            self.reset(n)

    def close(self) -> None:
        while self.envs:
            self.envs.pop().close()

    def reset(self, n: int) -> None:
        frame, info = self.envs[n].reset(seed=int(self.rng.integers(2**31)))
        self.lives[n], self.returns[n] = info.get("lives", 0), 0
        values, looks = self.read.seen(self.read.table([frame]))
        self.rows[n] = self.memory.see(remembered(self.read.entries, None, values), looks)[0]

    def step(self, actions: Rows, choices: np.ndarray) -> dict[int, tuple[float, bool]]:
        """Gives the copies whose episodes ended: each one's return, and whether time ran out."""
        results = [env.step(choices[a]) for env, a in zip(self.envs, actions, strict=True)]
        frames, rewards, terminated, truncated, infos = map(list, zip(*results, strict=True))
        lives = np.array([info.get("lives", 0) for info in infos])
        values, looks = self.read.seen(self.read.table(frames))
        values = remembered(self.read.entries, self.memory.values[self.rows], values)
        rows = self.memory.see(values, looks)
        self.memory.link(
            self.rows, actions, np.array(rewards), (lives < self.lives) | terminated, rows
        )
        if (turn := self.rng.integers(2 * COPIES)) < COPIES:
            self.read.recent.append(frames[turn])
        self.lives, self.rows = lives, rows
        self.returns += rewards
        over = np.flatnonzero(np.logical_or(terminated, truncated)).tolist()
        ended = {n: (float(self.returns[n]), not terminated[n]) for n in over}
        for n in over:
            self.reset(n)
        return ended


def trial(
    read: Any, agent: Agent, episodes: int, seed: int, most: int = 10_000
) -> tuple[list[float], list]:
    """Returns on fresh episodes, until `most` steps are spent, and the best one's frames."""
    env, returns, best, steps = read.make(), [], [], 0
    while len(returns) < episodes and (steps < most or len(returns) < 3):
        frames, total, ended = [env.reset(seed=2**31 + 1000 * seed + len(returns))[0]], 0.0, False
        values, length = remembered(read.entries, None, read.variables(read.table(frames))[0]), 0
        agent.reset()
        while not ended and length < 27_000:  # half an hour of Atari
            frame, reward, *ends, _ = env.step(agent(values))
            values = remembered(read.entries, values, read.variables(read.table([frame]))[0])
            frames += [frame] * (length < 400)
            total, ended, length = total + float(reward), any(ends), length + 1
        best = frames if total > max(returns, default=-np.inf) else best
        returns, steps = [*returns, total], steps + length
    env.close()
    return returns, best


def draw_curve(figure: Any, curve: np.ndarray, final: float) -> None:
    axes, width = figure.subplots(), max(1, len(curve) // 15)
    axes.plot(curve[:, 0], curve[:, 2], ".", ms=3, color="0.7")
    if len(curve):
        axes.plot(curve[width - 1 :, 0], np.convolve(curve[:, 2], np.ones(width) / width, "valid"))
    axes.set(xlabel="environment steps, all counted", ylabel="return", xlim=(0, None))
    axes.set_title(f"The saved agent scores {final:.3g}")


def report(read: Reader, agent: Agent, curve: list, about: dict[str, Any], start: float) -> None:
    """Try the saved agent, and write its curve, its film and agent.json."""
    about, folder, args = about | {"seconds": time.time() - start}, read.folder, about["args"]
    returns, frames = trial(read, agent, args["episodes"], args["seed"])
    lines = ["steps,seconds,return", *(f"{n:.0f},{t:.1f},{total:g}" for n, t, total in curve)]
    write_text(folder / "returns.csv", "\n".join(lines) + "\n")
    if args["figures"]:
        plots.save(
            folder / "returns", (5, 3), draw_curve, np.reshape(curve, (-1, 3)), np.mean(returns)
        )
        if frames and frames[0].ndim == 3:
            pages = [films.captioned({f"step {n}": f}, read.config) for n, f in enumerate(frames)]
            films.save_gif(folder / "agent.gif", pages, 60 if len(pages) > 100 else 250)
    write_json(
        folder / "agent.json", about | {"returns": returns, "return": float(np.mean(returns))}
    )


def summary(folder: Path) -> str:
    result = json.loads((folder / "agent.json").read_bytes())
    episodes, steps = len(result["returns"]), result["steps"]
    return f"return {result['return']:.3g} over {episodes} fresh episodes, after {steps:,} steps"
