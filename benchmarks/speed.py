"""Speed beside PyTorch and Gymnasium MiniGrid, and the time and memory of whole runs.

Needs `torch` and `minigrid`. It measures on a GPU where JAX has one. Use an idle machine.
"""

# PyTorch is large and only this benchmark needs it, so it may be absent.
# pyright: reportMissingImports=false

import importlib.metadata
import json
import os
import platform
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jax
import jax.numpy as jnp
import numpy as np

import acf
import envs
from acf_jax.commands import command
from acf_jax.cores import usable_cores
from acf_jax.files import write_json
from acf_jax.store import runs
from acf_jax.training import batches
from acf_jax.training.compiling import WITHOUT_YNNPACK, known
from acf_jax.training.seeds import initial_state
from benchmarks import render
from benchmarks.measure import measure, timed_run
from benchmarks.speed_tables import PUBLISHED, Results, blocks

Part = Literal["updates", "frames", "runs", "scaling", "memory"]
METHODS = ("acf", "acf_sparse", "gcl", "dms", "msa")


@dataclass(frozen=True)
class Args:
    out: Path = PUBLISHED
    """the JSON to write; the default also updates the docs"""
    parts: tuple[Part, ...] = get_args(Part)
    """what to measure; other parts already in --out are kept"""
    repeats: int = 9
    """rounds of the side-by-side comparisons"""


def spread(values: list[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def race(contenders: dict[str, tuple[Callable[[], object], float]], repeats: int) -> Results:
    """Units a second of each (function, units a call), in turns. The first call is set apart."""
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
        results[name] = spread(rates) | {"compile_seconds": compile_seconds}
    return results


def updates(repeats: int) -> Results:
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks import torch_acf

    device, args = "cpu" if jax.default_backend() == "cpu" else "cuda", acf.Args()
    torch.set_num_threads(len(usable_cores()))
    transitions = envs.collect("taxi")
    indexed, whole = batches.prepare(transitions), batches.prepare(transitions, indexed=False)
    state = initial_state(acf.init, args, indexed, np.int32(0))

    # The same weights, batch and noise must give the same loss.
    rows, key = np.arange(args.batch_size), jax.random.key(0)
    with jax.default_matmul_precision("highest"):
        ours = float(
            jax.jit(lambda d: acf.loss(state.model, d.batch(rows, state.step), args, key)[0])(
                indexed
            )
        )
    noise = args.latent_noise * jax.random.normal(key, (2 * args.batch_size, args.latent_dim))
    batch = (
        np.r_[transitions.source[rows], transitions.target[rows]],
        transitions.actions[rows].astype(np.int64),
        noise,
    )
    flops, losses = {}, {"jax": ours}
    for name, data in (("indexed", indexed), ("whole", whole)):
        with FlopCounterMode(display=False) as counter:  # counts matrix products only
            theirs = torch_acf.Same(state.model, data)(*map(torch_acf.tensor, batch))
            theirs.backward()
        flops[name], losses[f"torch_{name}"] = counter.get_total_flops(), theirs.item()
        np.testing.assert_allclose(theirs.item(), ours, rtol=1e-4)

    def in_jax(
        data: batches.Data, steps: int, chunk: Callable = acf.train_chunk
    ) -> tuple[Callable[[], object], float]:
        inputs = jax.device_put(
            (jax.tree.map(lambda a: np.asarray(a)[None], state), batches.stack([data]))
        )
        return lambda: jax.block_until_ready(chunk(*inputs, args, steps)), steps

    def in_torch(
        kind: Any, data: batches.Data, steps: int, compiled: bool
    ) -> tuple[Callable[[], object], float]:
        train = torch_acf.trainer(kind(state.model, data), data, args, device, compiled)
        return lambda: train(steps), steps

    size = 2048 if device == "cpu" else 8192
    matrix = jnp.ones((size, size))

    def products(options: dict[str, Any]) -> tuple[Callable[[], object], float]:
        product = jax.jit(jnp.matmul, compiler_options=options)
        return lambda: [product(matrix, matrix).block_until_ready() for _ in range(4)], 8 * size**3

    with_ynnpack = jax.jit(acf.train_chunk, static_argnums=(2, 3))  # the outer jit's options hold
    rates = race(
        {
            "jax": in_jax(indexed, 300),
            "same_eager": in_torch(torch_acf.Same, indexed, 150, False),
            "same_compiled": in_torch(torch_acf.Same, indexed, 150, True),
            "jax_ynnpack": in_jax(indexed, 300, with_ynnpack),
            "jax_whole_images": in_jax(whole, 80),
            "jax_whole_images_ynnpack": in_jax(whole, 40, with_ynnpack),
            "same_eager_whole_images": in_torch(torch_acf.Same, whole, 40, False),
            "same_compiled_whole_images": in_torch(torch_acf.Same, whole, 40, True),
            "literal": in_torch(torch_acf.Literal, whole, 3, False),
            "matrix_product_flops": products(known(WITHOUT_YNNPACK)),
            "matrix_product_flops_ynnpack": products({}),
        },
        repeats,
    )
    rate = {name: result["median"] for name, result in rates.items()}
    peak = max(rate["matrix_product_flops"], rate["matrix_product_flops_ynnpack"])
    return {
        "updates_per_second": rates,
        "loss_on_the_same_weights": losses,
        "flops_per_update": flops,
        "speedup_over_literal_torch": rate["jax"] / rate["literal"],
        "speedup_over_same_torch": rate["jax"] / max(rate["same_eager"], rate["same_compiled"]),
        "speedup_over_same_torch_whole_images": rate["jax_whole_images"]
        / max(rate["same_eager_whole_images"], rate["same_compiled_whole_images"]),
        "share_of_matrix_product_flops": flops["indexed"] * rate["jax"] / peak,
        "share_of_matrix_product_flops_whole_images": flops["whole"]
        * rate["jax_whole_images"]
        / peak,
        "torch": importlib.metadata.version("torch"),
    }


def frames(repeats: int) -> Results:
    import gymnasium
    from minigrid.wrappers import RGBImgObsWrapper

    env = RGBImgObsWrapper(gymnasium.make("MiniGrid-DoorKey-8x8-v0"), tile_size=8)
    assert env.reset(seed=0)[0]["image"].shape == (64, 64, 3)

    def in_gymnasium() -> None:
        for action in np.random.default_rng(0).integers(7, size=1000):
            if any(env.step(action)[2:4]):
                env.reset()

    rates = race(
        {
            "jax": (lambda: envs.collect("doorkey", 20_000), 25_000),
            "minigrid": (in_gymnasium, 1000),
        },
        repeats,
    )
    return {
        "frames_per_second": rates,
        "speedup_over_minigrid": rates["jax"]["median"] / rates["minigrid"]["median"],
    }


def default_run(repeats: int) -> Results:
    """`acf.py` as it comes, in turns with a run that finds its programs already compiled."""
    with tempfile.TemporaryDirectory() as folder:
        cache = {
            "JAX_COMPILATION_CACHE_DIR": folder,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        timed_run("acf", [], **cache)
        rounds = [(timed_run("acf", []), timed_run("acf", [], **cache)) for _ in range(repeats)]
    results = {}
    for name, timings in zip(("cold", "cached"), zip(*rounds, strict=True), strict=True):
        timings = [t | {"share": 1 - t["training_seconds"] / t["seconds"]} for t in timings]
        results[name] = {key: spread([t[key] for t in timings]) for key in timings[0]}
    return results


def whole_runs(repeats: int) -> Results:
    default = default_run(repeats)
    taxi = {key: values["median"] for key, values in default["cold"].items()}
    # DoorKey's larger frames matter only to collection, which all share, and to DMS's decoder.
    pairs = [*((m, "taxi") for m in METHODS if m != "acf"), ("acf", "doorkey"), ("dms", "doorkey")]
    results = {f"{method} --env {env}": timed_run(method, ["--env", env]) for method, env in pairs}
    return {
        "runs": {"acf --env taxi": taxi} | results,
        "default_run": default,
        "share_outside_training": taxi["share"],
    }


COLLECT = """
import sys, time, envs
envs.collect("taxi", 10)
start = time.perf_counter()
envs.collect("taxi", int(sys.argv[1]))
print("#collection_seconds", time.perf_counter() - start)
"""


SCORE = """
import acf, json
acf.main(acf.Args(out="run"))
print("#mean_diagonal", json.load(open("run/metrics.json"))["mean_diagonal"])
"""


def scaling(_: int) -> Results:
    variants = ("--transitions 500000", "--batch-size 512", "--num-seeds 5")
    results = {f"acf --env taxi {flags}": timed_run("acf", flags.split()) for flags in variants}
    if jax.default_backend() != "cpu":  # for comparing scores with those under TF32, the default
        precisions = {
            p: measure("-c", SCORE, JAX_DEFAULT_MATMUL_PRECISION=p)
            for p in ("tensorfloat32", "highest")
        }
    else:
        precisions = None
        results["JAX_NUM_CPU_DEVICES=1 acf --env taxi --num-seeds 5"] = timed_run(
            "acf", ["--num-seeds", 5], JAX_NUM_CPU_DEVICES="1"
        )
    collection = {str(n): measure("-c", COLLECT, n) for n in (50_000, 500_000)}
    return {"scaling": results, "collection": collection, "matmul_precision": precisions}


def memory(_: int) -> Results:
    """A short run on a stream of noise, which no patch index can shrink."""
    results, rng = {}, np.random.default_rng(0)
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            images, file = (
                rng.integers(256, size=(count, 24, 24, 3), dtype=np.uint8),
                Path(folder, "data.npz"),
            )
            np.savez(
                file,
                observations=images,
                actions=rng.integers(5, size=count),
                terminals=np.arange(count) % 50 == 49,
            )
            run = measure("-m", "acf", "--data", file, "--noop", 0, "--steps", 20)
            results[str(count)] = run | {"frame_gigabytes": images.nbytes / 1e9}
    return {"memory": results}


def main(args: Args) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the GPU is shared
    parts = {
        "updates": updates,
        "frames": frames,
        "runs": whole_runs,
        "scaling": scaling,
        "memory": memory,
    }
    results = json.loads(args.out.read_bytes()) if args.out.exists() else {}
    machine = {
        "processor": platform.machine(),
        "cores": len(usable_cores()),
        "device": jax.devices()[0].device_kind,
    }
    for part in args.parts:
        print(f"measuring {part}")
        found = parts[part](args.repeats)
        print(json.dumps(found, indent=1))
        results |= found | {"machine": machine, "versions": runs.versions()}
        write_json(args.out, results)
    if args.out.resolve() == PUBLISHED and {
        "updates_per_second",
        "frames_per_second",
        "runs",
        "scaling",
        "memory",
    } <= set(results):
        render.publish(blocks())


if __name__ == "__main__":
    command(main, Args)
