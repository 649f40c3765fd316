"""What solve.py is compared with: its agent on the true state or on latents, and PPO on pixels."""

# Stable-Baselines3 is large and only this benchmark needs it, so it may be absent.
# pyright: reportMissingImports=false

import collections
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np
from jaxtyping import Float

import gcl
import solve
from acf_jax.control import playing
from acf_jax.control.experience import Experience
from acf_jax.gym import episodes, ids
from acf_jax.gym.true_state import TrueState, is_minigrid
from acf_jax.store.configs import read_config
from acf_jax.store.encoders import read_encoder, table_of
from acf_jax.variables.readout import OFF_SCREEN
from acf_jax.worlds import sources

Table = Float[np.ndarray, "N F"]
ENTRY = {"controllable": True, "reward_parent": False, "static": False, "period": None}


class Factors(gymnasium.Wrapper):
    """Observes the true factors. MiniGrid's leave out the layout, so its things' cells follow."""

    def values(self, info: dict[str, Any]) -> Float[np.ndarray, " F"]:
        values, bare = list(info["factors"].values()), self.unwrapped
        if is_minigrid(bare):
            kinds = [cell and cell.type for cell in bare.grid.grid]  # pyright: ignore[reportAttributeAccessIssue]
            for kind in ("door", "key"):
                cell = kinds.index(kind) if kind in kinds else 0
                values += divmod(cell, bare.width)  # pyright: ignore[reportAttributeAccessIssue]
        return np.nan_to_num(np.array(values, np.float32), nan=OFF_SCREEN)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        info = self.env.reset(seed=seed)[1]
        return self.values(info), info

    def step(self, action: Any) -> Any:
        _, *rest, info = self.env.step(action)
        return self.values(info), *rest, info


class Reader:
    """What `perception.Reader` is to a run."""

    def __init__(self, args: solve.Args, discrete: bool) -> None:
        self.args, self.discrete, self.recent = args, discrete, collections.deque(maxlen=1)
        values, info = self.make().reset(seed=0)
        names, entry = list(info["factors"]), ENTRY | {"levels": discrete, "actions": range(99)}
        axes = [name[-1] if name[-2:].strip() in ("x", "y") else None for name in names]
        axes += [None] * (len(values) - len(axes))
        self.entries = [entry | {"axis": axis, "pixels": axis and (0, 1)} for axis in axes]

    def make(self) -> gymnasium.Env:
        env = episodes.create(ids.register(self.args.env or ""), ids.keywords(self.args.gym))
        return Factors(TrueState(env, pixels=False))

    def table(self, frames: list[np.ndarray]) -> Table:
        return np.stack(frames)

    def variables(self, table: Table) -> Table:
        return table

    def seen(self, table: Table) -> tuple[Table, int]:
        return table, 0


class Latents(Reader):
    def __init__(self, folder: Path) -> None:
        self.config, self.encoder = read_config(folder), jax.device_put(read_encoder(folder))
        self.discrete, self.recent = False, collections.deque(maxlen=1)
        self.entries = [ENTRY] * self.config["args"]["latent_dim"]

    def make(self) -> Any:
        return ids.make(self.config)

    def table(self, frames: list[np.ndarray]) -> Table:
        return np.asarray(table_of(self.encoder, np.stack(frames)))


def solved(read: Reader, args: solve.Args, spent: int, start: float) -> dict[str, Any]:
    memory = Experience.empty(2 * args.steps + 4 * solve.COPIES, len(read.entries))
    choices: Any = ids.choices(asdict(args))
    agent, curve, steps = solve.learn(read, memory, choices, spent, args, None, start)
    seconds, returns = time.time() - start, playing.trial(read, agent, args.episodes, args.seed)[0]
    return {"steps": steps, "seconds": seconds, "returns": returns, "curve": curve}


def on_true_state(args: solve.Args, discrete: bool) -> dict[str, Any]:
    return solved(Reader(args, discrete), args, 0, time.time())


def on_latents(args: solve.Args, folder: Path) -> dict[str, Any]:
    """GCL's, with its own encoder and frames, from as many random steps as the variables take."""
    start, own = time.time(), gcl.Args(args.env, seed=args.seed, figures=False, variables=False)
    own = replace(own, gym=replace(args.gym, image_size=own.gym.image_size), out=folder)
    gcl.main(replace(own, resume=True))
    return solved(Latents(folder), args, sum(sources.usual_sizes(asdict(own))), start)


def on_pixels(args: solve.Args) -> dict[str, Any]:
    """PPO with the RL Zoo's Atari settings, on four grey 84×84 frames and clipped rewards."""
    import stable_baselines3 as sb3
    from stable_baselines3.common import atari_wrappers, evaluation, monitor, vec_env

    start, monitors = time.time(), []

    def make() -> gymnasium.Env:
        name, keywords = ids.register(args.env or ""), ids.keywords(args.gym)
        monitors.append(
            env := monitor.Monitor(gymnasium.make(name, render_mode="rgb_array", **keywords))
        )
        if len(env.observation_space.shape or ()) < 3:
            env = gymnasium.wrappers.AddRenderObservation(env)
        return atari_wrappers.ClipRewardEnv(atari_wrappers.WarpFrame(env))

    def copies(count: int) -> Any:
        return vec_env.VecFrameStack(vec_env.DummyVecEnv([make] * count), 4)

    zoo: Any = {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "ent_coef": 0.01}
    falling: Any = {
        "learning_rate": lambda left: 2.5e-4 * left,
        "clip_range": lambda left: 0.1 * left,
    }
    model = sb3.PPO("CnnPolicy", copies(8), seed=args.seed, **zoo, **falling)
    steps = model.learn(args.steps // 1024 * 1024).num_timesteps
    curve = sorted(
        (8 * int(n), t, total)
        for m in monitors
        for n, t, total in zip(
            np.cumsum(m.episode_lengths), m.episode_times, m.episode_returns, strict=True
        )
    )
    result = {"steps": steps, "seconds": time.time() - start, "curve": curve}
    returns = evaluation.evaluate_policy(model, copies(1), 10, False, return_episode_rewards=True)[
        0
    ]
    return result | {"returns": np.asarray(returns, float).tolist()}
