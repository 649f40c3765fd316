"""solve.py's returns, beside its agent on other inputs and Stable-Baselines3 on pixels."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from matplotlib.figure import Figure

import solve
from acf_jax.commands import command
from acf_jax.cores import usable_cores
from benchmarks import cells, other_agents, records, render

GAMES = ("Pong", "Boxing", "Breakout")
GRIDS = ("Taxi-v4", "FrozenLake-v1", "MiniGrid-DoorKey-6x6-v0")
ENVS = {env: env for env in (*GRIDS, "CartPole-v1")} | {game: f"ALE/{game}-v5" for game in GAMES}
ROWS = {
    "variables": "on the variables",
    "true-state": "on the true state",
    "latents": "on GCL's latents",
    "pixels": "PPO on pixels",
}
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Args:
    rows: tuple[str, ...] = tuple(ROWS)
    """the agents to run; `pixels` needs stable-baselines3 and opencv-python-headless"""
    envs: tuple[str, ...] = tuple(ENVS)
    """the environments to run them in; trials with a result are skipped"""
    seeds: tuple[int, ...] = SEEDS
    """the seeds to run"""


class Trial(NamedTuple):
    row: str
    env: str
    seed: int

    @property
    def path(self) -> Path:
        return cells.RESULTS / "agents" / self.row / f"{self.env}-seed{self.seed}.json"


def complete(trial: Trial) -> None:
    folder = cells.WORK / trial.path.relative_to(cells.RESULTS).with_suffix("")
    plain = '{"repeat_action_probability": 0}' if trial.env in GAMES else "{}"
    gym, commit = replace(solve.Args.gym, env_kwargs=plain), records.commit()
    args = solve.Args(ENVS[trial.env], seed=trial.seed, gym=gym)
    if trial.row == "variables":
        solve.main(replace(args, out=folder, resume=True))
        result = json.loads((folder / solve.RESULT).read_bytes())
        result["curve"] = np.loadtxt(folder / "returns.csv", delimiter=",", skiprows=1, ndmin=2)
    elif trial.row == "true-state":
        result = other_agents.on_true_state(args, trial.env in GRIDS)
    elif trial.row == "latents":
        result = other_agents.on_latents(args, folder)
    else:
        result = other_agents.on_pixels(args)
    curve = np.reshape(result["curve"], (-1, 3))
    means = [part.mean(0).round(2).tolist() for part in np.array_split(curve, 25) if len(part)]
    kept = {name: result[name] for name in ("steps", "seconds", "returns")} | {"curve": means}
    settings = {"env": args.env, "env_kwargs": plain, "cores": len(usable_cores())}
    records.write(trial.path, {"commit": commit, "settings": settings} | kept)


def results(row: str, env: str) -> list[dict[str, Any]]:
    paths = [Trial(row, env, seed).path for seed in SEEDS]
    return [json.loads(path.read_bytes()) for path in paths if path.exists()]


def blocks() -> dict[str, render.Table]:
    def returns(found: list[dict[str, Any]]) -> str:
        each = [np.mean(result["returns"]) for result in found]
        seeds = f" ({', '.join(f'{r:.3g}' for r in each)})" * (len(each) > 1)
        return f"{np.mean(each):.3g}{seeds}" if found else "not run"

    def mean(found: list[dict[str, Any]], name: str, unit: int) -> str:
        return f"{np.mean([result[name] for result in found]) / unit:.0f}" if found else "not run"

    def table(entry: Any) -> render.Table:
        return [["", *ROWS.values()], *([e, *(entry(results(r, e)) for r in ROWS)] for e in ENVS)]

    ours = [(env, results("variables", env)) for env in ENVS]
    return {
        "agents": table(returns),
        "agents-cost": table(
            lambda f: f"{mean(f, 'steps', 1000)}k in {mean(f, 'seconds', 1)} s" if f else "not run"
        ),
        "agents-headline": [
            ["", "return (each seed)", "thousands of steps", "minutes of one core"],
            *([e, returns(f), mean(f, "steps", 1000), mean(f, "seconds", 60)] for e, f in ours),
        ],
    }


def draw(figure: Figure) -> None:
    panels = figure.subplots(2, len(ENVS), sharey="col")
    for env, pair in zip(ENVS, panels.T, strict=True):
        for n, row in enumerate(ROWS):
            for curve in (np.reshape(result["curve"], (-1, 3)) for result in results(row, env)):
                for axes, x in zip(pair, (curve[:, 0] / 1000, curve[:, 1] / 60), strict=True):
                    axes.plot(x, curve[:, 2], color=f"C{n}", lw=1, zorder=9 - n)
        pair[0].set(title=env.removeprefix("MiniGrid-"), xlabel="thousands of steps", xlim=(0, 100))
        pair[1].set(xlabel="minutes", xlim=(0, None))
    keys = [panels[0, 0].plot([], color=f"C{n}")[0] for n in range(len(ROWS))]
    figure.legend(keys, ROWS.values(), loc="outside upper center", ncols=4, frameon=False)
    figure.supylabel("return")


def main(args: Args) -> None:
    for trial in (Trial(r, e, s) for s in args.seeds for r in args.rows for e in args.envs):
        if not trial.path.exists():
            complete(trial)
    render.publish(blocks())
    render.picture("agents", (14, 4.6), draw)


if __name__ == "__main__":
    command(main, Args)
