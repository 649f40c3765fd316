"""The tables in docs/speed.md, from the published output of speed.py."""

import json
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
    "jax_ynnpack": "Taxi: `acf.py`, with YNNPACK",
    "same_eager": "Taxi: PyTorch, eager",
    "same_compiled": "Taxi: `torch.compile`",
    "literal": "Taxi: PyTorch, literal",
    "jax_indexed_seaquest": "Seaquest: `acf.py`",
    "jax_whole_images": "Seaquest, whole images: `acf.py`",
    "jax_whole_images_ynnpack": "Seaquest, whole images: `acf.py`, with YNNPACK",
    "same_eager_whole_images": "Seaquest, whole images: PyTorch, eager",
    "same_compiled_whole_images": "Seaquest, whole images: `torch.compile`",
    "jax_cnn": "Seaquest, CNN: `acf.py`",
    "same_eager_cnn": "Seaquest, CNN: PyTorch, eager",
    "same_compiled_cnn": "Seaquest, CNN: `torch.compile`",
    "convolution_in_python": "one `lax` convolution, in a Python loop",
    "convolution_in_scan": "the same, in `lax.scan`",
}


def with_range(value: Results, form: str) -> str:
    return f"{value['median']:{form}} ({value['min']:{form}}–{value['max']:{form}})"


def blocks() -> dict[str, render.Table]:
    r = json.loads(ON_CPU.read_bytes())
    rates = r["updates_per_second"]
    return {
        "speed": [
            ["", "times as fast", "range over rounds"],
            *(
                [label, f"{r[key]:.2f}", "{:.2f}–{:.2f}".format(*r[f"{key}_range"])]
                for key, label in RATIOS.items()
            ),
        ],
        "rates": [
            ["", "updates a second", "compile (s)"],
            *(
                [label, with_range(rates[key], ",.1f"), f"{rates[key]['compile_seconds']:.0f}"]
                for key, label in UPDATES.items()
            ),
        ],
        "commands": [
            ["", "whole run (s)", "peak memory (GB)"],
            *(
                [
                    f"`python {line.replace(' ', '.py ', 1)}`",
                    f"{v['seconds']:.0f}",
                    f"{v['gigabytes']:.1f}",
                ]
                for line, v in r["commands"].items()
            ),
        ],
        "memory": [
            ["frames", "as uint8 (GB)", "peak memory (GB)", "twice the frames + 1.5 (GB)"],
            *(
                [
                    f"{int(k):,}",
                    f"{v['frame_gigabytes']:.2f}",
                    f"{v['gigabytes']:.2f}",
                    f"{2 * v['frame_gigabytes'] + 1.5:.2f}",
                ]
                for k, v in r["memory"].items()
            ),
        ],
    }
