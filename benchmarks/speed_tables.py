"""The tables in docs/speed.md, from the published output of speed.py."""

import json
from itertools import starmap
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


def ratio(results: Results, key: str) -> list[str]:
    return [RATIOS[key], f"{results[key]:.2f}", "{:.2f}–{:.2f}".format(*results[f"{key}_range"])]


def rate(label: str, found: Results) -> list[str]:
    forms = "{median:,.1f} ({min:,.1f}–{max:,.1f})", "{compile_seconds:.0f}"
    return [label, *(form.format(**found) for form in forms)]


def cost(line: str, found: Results) -> list[str]:
    typed = f"`python {line.replace(' ', '.py ', 1)}`"
    return [typed, f"{found['seconds']:.0f}", f"{found['gigabytes']:.1f}"]


def memory(frames: str, found: Results) -> list[str]:
    sizes = found["frame_gigabytes"], found["gigabytes"], 2 * found["frame_gigabytes"] + 1.5
    return [f"{int(frames):,}", *(f"{size:.2f}" for size in sizes)]


def blocks() -> dict[str, render.Table]:
    r = json.loads(ON_CPU.read_bytes())
    rates = (rate(label, r["updates_per_second"][key]) for key, label in UPDATES.items())
    sizes = ["frames", "as uint8 (GB)", "peak memory (GB)", "twice the frames + 1.5 (GB)"]
    return {
        "speed": [["", "times as fast", "range over rounds"], *(ratio(r, key) for key in RATIOS)],
        "rates": [["", "updates a second", "compile (s)"], *rates],
        "commands": [
            ["", "whole run (s)", "peak memory (GB)"],
            *starmap(cost, r["commands"].items()),
        ],
        "memory": [sizes, *starmap(memory, r["memory"].items())],
    }
