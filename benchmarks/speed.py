"""Speed beside PyTorch and Gymnasium, and the time and memory of whole runs.

Needs `torch`, `minigrid` and `ale-py`. It measures on a GPU where JAX has one. Use an idle machine.
"""

import json
import os
import platform
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jax
import numpy as np

from acf_jax.commands import command
from acf_jax.cores import usable_cores
from acf_jax.files import write_json
from acf_jax.store import runs
from benchmarks import races, records, render
from benchmarks.measure import measure
from benchmarks.speed_tables import ON_CPU, ON_GPU, Results, blocks

Part = Literal["updates", "frames", "commands", "memory"]


@dataclass(frozen=True)
class Args:
    out: Path | None = None
    """the JSON to write; None is the committed one for this kind of device"""
    parts: tuple[Part, ...] = get_args(Part)
    """what to measure; other parts already in --out are kept"""
    repeats: int = 5
    """rounds of the side-by-side comparisons"""


def commands(_: int) -> Results:
    five, pong = "acf --env taxi --num-seeds 5 --no-variables", "acf_sparse --env ALE/Pong-v5"
    lines = ["acf --env taxi", five, pong]
    if jax.default_backend() == "cpu":
        lines.append("acf_sparse --env Taxi-v4")  # its time goes to rendering, on any device
    return {"commands": {line: measure("-m", *line.split()) for line in lines}}


def memory(_: int) -> Results:
    """A short run on a stream of noise, which no patch index can shrink."""
    results, rng = {}, np.random.default_rng(0)
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            images = rng.integers(256, size=(count, 24, 24, 3), dtype=np.uint8)
            images[:, :6] = images[::50, :6].repeat(50, 0)  # or it is refused as shuffled
            steps = {"actions": rng.integers(5, size=count), "dones": np.arange(count) % 50 == 49}
            np.savez(file := Path(folder, "data.npz"), observations=images, **steps)
            run = measure("-m", "acf", "--data", file, "--noop", 0, "--steps", 20)
            results[str(count)] = run | {"frame_gigabytes": images.nbytes / 1e9}
    return {"memory": results}


def main(args: Args) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the GPU is shared
    cache = tempfile.TemporaryDirectory()  # empty, so that torch.compile's times are a first run's
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache.name
    parts = dict(zip(get_args(Part), (races.updates, races.frames, commands, memory), strict=True))
    out = args.out or (ON_CPU if jax.default_backend() == "cpu" else ON_GPU)
    results = json.loads(out.read_bytes()) if out.exists() else {}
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
        results["parts"] = results.get("parts", {}) | {
            part: {"commit": records.commit(), "rounds": args.repeats}
        }
        write_json(out, results)
    if args.out is None:
        render.publish(blocks())


if __name__ == "__main__":
    command(main, Args)
