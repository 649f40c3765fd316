"""The tables in docs/speed.md, from the published output of speed.py."""

import json
from itertools import starmap
from statistics import fmean
from typing import Any

from benchmarks import render
from benchmarks.cells import RESULTS

ON_CPU, ON_GPU = RESULTS / "speed.json", RESULTS / "speed-gpu.json"
Results = dict[str, Any]


RATIOS = {
    "speedup_over_same_torch": "updates on Taxi, against the same model in PyTorch",
    "speedup_whole_images": "updates on Seaquest's whole images, against `torch.compile`",
    "speedup_cnn": "updates with `--encoder cnn` on Seaquest, against `torch.compile`",
    "speedup_over_literal_torch": "updates on Taxi, against literal PyTorch",
    "speedup_atari_collection": "Seaquest transitions collected, against a plain Gymnasium loop",
    "speedup_over_minigrid": "DoorKey frames collected, against Gymnasium MiniGrid",
}
UPDATES = {
    "jax": "Taxi: `acf.py`",
    "same_eager": "Taxi: PyTorch, eager",
    "same_compiled": "Taxi: `torch.compile`",
    "literal": "Taxi: PyTorch, literal",
    "jax_indexed_seaquest": "Seaquest: `acf.py`",
    "jax_whole_images": "Seaquest, whole images: `acf.py`",
    "same_eager_whole_images": "Seaquest, whole images: PyTorch, eager",
    "same_compiled_whole_images": "Seaquest, whole images: `torch.compile`",
    "jax_cnn": "Seaquest, CNN: `acf.py`",
    "same_eager_cnn": "Seaquest, CNN: PyTorch, eager",
    "same_compiled_cnn": "Seaquest, CNN: `torch.compile`",
}


def ratio(results: Results, key: str) -> str:
    if key not in results:
        return "–"
    return "{:.2f} ({:.2f}–{:.2f})".format(results[key], *results[f"{key}_range"])


def rate(found: Results) -> list[str]:
    forms = "{median:,.0f} ({min:,.0f}–{max:,.0f})", "{compile_seconds:.0f}"
    return [form.format(**found) for form in forms]


def cost(found: Results | None) -> list[str]:
    if found is None:
        return ["–"] * 3
    return [f"{found['seconds']:.0f}", f"{found['gigabytes']:.1f}", f"{fmean(found['scores']):.2f}"]


def memory(frames: str, found: Results) -> list[str]:
    sizes = found["frame_gigabytes"], found["gigabytes"], 2 * found["frame_gigabytes"] + 1.5
    return [f"{int(frames):,}", *(f"{size:.2f}" for size in sizes)]


def blocks() -> dict[str, render.Table]:
    cpu, gpu = (json.loads(path.read_bytes()) for path in (ON_CPU, ON_GPU))
    speed = [["times as fast", "two cores", "H100"]]
    speed += [[label, ratio(cpu, key), ratio(gpu, key)] for key, label in RATIOS.items()]
    rates = [["updates a second", "two cores", "compile (s)", "H100", "compile (s)"]]
    for key, label in UPDATES.items():
        on_cpu, on_gpu = (rate(each["updates_per_second"][key]) for each in (cpu, gpu))
        rates.append([label, *on_cpu, *(["–"] * 2 if "indexed" in key else on_gpu)])
    commands = [["", "two cores (s)", "GB", "score", "H100 (s)", "GB", "score"]]
    for line, found in cpu["commands"].items():
        typed = f"`python {line.replace(' ', '.py ', 1)}`"
        commands.append([typed, *cost(found), *cost(gpu["commands"].get(line))])
    sizes = ["frames", "as uint8 (GB)", "peak memory (GB)", "twice the frames + 1.5 (GB)"]
    memories = [sizes, *starmap(memory, cpu["memory"].items())]
    return {"speed": speed, "rates": rates, "commands": commands, "memory": memories}
