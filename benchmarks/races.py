"""Side-by-side timings in one process: updates beside PyTorch, and collection beside Gymnasium."""

# PyTorch is large and only this benchmark needs it, so it may be absent.
# pyright: reportMissingImports=false

import dataclasses
import importlib.metadata
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import acf
import envs
from acf_jax.cores import usable_cores
from acf_jax.data import batches
from acf_jax.data.transitions import Transitions
from acf_jax.gym.observing import observed
from acf_jax.store import runs
from acf_jax.training import devices
from acf_jax.training.compiling import jit
from acf_jax.training.seeds import initial_state
from acf_jax.worlds import sources
from benchmarks.speed_tables import Results

Contender = tuple[Callable[[], object], float]  # a call, and the units of work in it
SEAQUEST = runs.checked(acf.Args(env="ALE/Seaquest-v5"))


def spread(values: list[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def race(contenders: dict[str, Contender], repeats: int) -> Results:
    """Units a second of each contender, in turns. The first call is set apart."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + repeats):
        for name, (call, _) in contenders.items():
            time.sleep(0.2)  # lets the last contender's threads stop spinning
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    results = {}
    for name, (first, *rest) in seconds.items():
        rates = [contenders[name][1] / s for s in rest]
        compile_seconds = max(0, first - statistics.median(rest))
        results[name] = spread(rates) | {"compile_seconds": compile_seconds, "rounds": rates}
    return results


def speedup(key: str, rates: Results, ours: str, *theirs: str) -> Results:
    """The ratio of medians to the fastest of `theirs`, and the range of the rounds' own ratios."""
    rival = max((rates[name] for name in theirs), key=lambda rate: rate["median"])
    ratios = np.divide(rates[ours]["rounds"], rival["rounds"])
    return {
        key: rates[ours]["median"] / rival["median"],
        f"{key}_range": [min(ratios), max(ratios)],
    }


class Setting:
    """One model on one dataset, which JAX and PyTorch then both train."""

    def __init__(self, transitions: Transitions, indexed: bool, encoder: Any = "patches") -> None:
        self.args, self.data = acf.Args(encoder=encoder), batches.Data.of(transitions)
        shapes = dataclasses.replace(self.data, frames=None)
        self.state = initial_state(acf.init, self.args, shapes, np.int32(0))
        if indexed:
            self.data = batches.indexed(self.data, self.state.model.encoder)

    def check(self) -> dict[str, float]:
        """Both losses on the same weights, batch and noise."""
        from benchmarks import torch_acf

        args, data, state = self.args, self.data, self.state
        rows, key = np.arange(args.batch_size), jax.random.key(0)
        ours = jit(lambda d: acf.loss(state.model, d.batch(rows, state.step), args, key))(data)
        noise = args.latent_noise * jax.random.normal(key, (2 * args.batch_size, args.latent_dim))
        batch = np.r_[data.source[rows], data.target[rows]], data.actions[rows].astype("i8"), noise
        theirs = torch_acf.Same(state.model, data)(*map(torch_acf.tensor, batch)).item()
        np.testing.assert_allclose(theirs, ours[0], rtol=1e-4)
        return {"jax": float(ours[0]), "torch": theirs}

    def in_jax(self, steps: int) -> Contender:
        state, data = jax.device_put((devices.stack([self.state]), devices.stack([self.data])))
        return lambda: jax.block_until_ready(acf.train_chunk(state, data, self.args, steps)), steps

    def in_torch(self, steps: int, compiled: bool, literal: bool = False) -> Contender:
        from benchmarks import torch_acf

        model = (torch_acf.Literal if literal else torch_acf.Same)(self.state.model, self.data)
        device = "cpu" if jax.default_backend() == "cpu" else "cuda"
        train = torch_acf.trainer(model, self.data, self.args, device, compiled)
        return lambda: train(steps), steps


def updates(repeats: int) -> Results:
    import torch

    torch.set_num_threads(len(usable_cores()))
    frames = dataclasses.replace(sources.draw(SEAQUEST, (10_000, 0))[0], noop=0)
    taxi, taxi_whole = (Setting(envs.collect("taxi"), indexed) for indexed in (True, False))
    whole, cnn = Setting(frames, False), Setting(frames, False, "cnn")
    settings = {"indexed": taxi, "whole": whole, "cnn": cnn}
    checks = {name: setting.check() for name, setting in settings.items()}
    n = 1 if jax.default_backend() == "cpu" else 10  # so that a round lasts about a second
    contenders = {
        "jax": taxi.in_jax(300 * n),
        "same_eager": taxi.in_torch(100, False),
        "same_compiled": taxi.in_torch(100, True),
        "literal": taxi_whole.in_torch(2 * n, False, literal=True),
        "jax_indexed_seaquest": Setting(frames, True).in_jax(80 * n),
        "jax_whole_images": whole.in_jax(40 * n),
        "same_eager_whole_images": whole.in_torch(20 * n, False),
        "same_compiled_whole_images": whole.in_torch(20 * n, True),
        "jax_cnn": cnn.in_jax(30 * n),
        "same_eager_cnn": cnn.in_torch(20 * n, False),
        "same_compiled_cnn": cnn.in_torch(20 * n, True),
    }
    rates, on_images = race(contenders, repeats), ("jax_whole_images", "same_compiled_whole_images")
    return {
        "updates_per_second": rates,
        "loss_on_the_same_weights": checks,
        **speedup("speedup_over_literal_torch", rates, "jax", "literal"),
        **speedup("speedup_over_same_torch", rates, "jax", "same_compiled", "same_eager"),
        **speedup("speedup_whole_images", rates, *on_images),
        **speedup("speedup_cnn", rates, "jax_cnn", "same_compiled_cnn"),
        "torch": importlib.metadata.version("torch"),
    }


def plain_loop(env: Any, steps: int) -> Contender:
    def loop() -> None:
        for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
            if any(env.step(action)[2:4]):
                env.reset()

    env.reset(seed=0)
    return loop, steps


def frames(repeats: int) -> Results:
    import gymnasium
    from minigrid.wrappers import RGBImgObsWrapper

    preparation: Any = sources.draw(SEAQUEST, (100, 0))[0].preparation
    minigrid = RGBImgObsWrapper(gymnasium.make("MiniGrid-DoorKey-8x8-v0"), tile_size=8)
    rates = race(
        {
            "jax": (lambda: envs.collect("doorkey", 20_000), 25_000),
            "minigrid": plain_loop(minigrid, 1000),
            "atari": (lambda: sources.draw(SEAQUEST, (20_000, 0)), 20_000),  # start-up included
            "atari_plain": plain_loop(observed(gymnasium.make(SEAQUEST["env"]), preparation), 2000),
        },
        repeats,
    )
    return {
        "frames_per_second": rates,
        **speedup("speedup_over_minigrid", rates, "jax", "minigrid"),
        **speedup("speedup_atari_collection", rates, "atari", "atari_plain"),
    }
