"""The tables in docs/speed.md, from the published output of speed.py."""

import json
from typing import Any

from benchmarks import render
from benchmarks.cells import RESULTS

PUBLISHED = RESULTS / "speed.json"
Results = dict[str, Any]


def blocks() -> dict[str, render.Table]:
    r = json.loads(PUBLISHED.read_bytes())
    labels = {
        "jax": "`acf.py`",
        "jax_ynnpack": "`acf.py`, with YNNPACK",
        "same_eager": "PyTorch, same model, eager",
        "same_compiled": "PyTorch, same model, `torch.compile`",
        "jax_whole_images": "whole images, `acf.py`",
        "jax_whole_images_ynnpack": "whole images, `acf.py`, with YNNPACK",
        "same_eager_whole_images": "whole images, PyTorch, same model, eager",
        "same_compiled_whole_images": "whole images, PyTorch, same model, `torch.compile`",
        "literal": "whole images, PyTorch, literal",
    }
    targets = {
        "speedup_over_literal_torch": (
            "updates a second, against literal PyTorch",
            "{:.0f} ×",
            "10 × or more",
        ),
        "speedup_over_same_torch": (
            "against the same model in PyTorch",
            "{:.2f} ×",
            "1.5 × or more",
        ),
        "speedup_over_same_torch_whole_images": ("… on whole images", "{:.2f} ×", "1.5 × or more"),
        "share_of_matrix_product_flops": (
            "an update's FLOP/s, against a large matrix product's",
            "{:.0%}",
            "30% or more",
        ),
        "share_of_matrix_product_flops_whole_images": (
            "… on whole images",
            "{:.0%}",
            "30% or more",
        ),
        "speedup_over_minigrid": (
            "DoorKey frames a second, against Gymnasium MiniGrid",
            "{:.0f} ×",
            "20 × or more",
        ),
        "share_outside_training": (
            "share of a default Taxi run outside training",
            "{:.0%}",
            "25% or less",
        ),
    }

    def spread(label: str, rate: Results) -> list[str]:
        return [
            label,
            f"{rate['median']:,.1f}",
            f"{rate['min']:,.1f}–{rate['max']:,.1f}",
            f"{rate['compile_seconds']:.1f}",
        ]

    def both(label: str, key: str, form: str) -> list[str]:
        values = (r["default_run"][name][key] for name in ("cold", "cached"))
        return [
            label,
            *(f"{v['median']:{form}} ({v['min']:{form}}–{v['max']:{form}})" for v in values),
        ]

    return {
        "speed": [
            ["", "measured", "target"],
            *([label, form.format(r[k]), aim] for k, (label, form, aim) in targets.items()),
        ],
        "rates": [
            ["", "median a second", "range", "compile (s)"],
            *(
                spread(f"updates: {label}", r["updates_per_second"][k])
                for k, label in labels.items()
            ),
            spread("frames: `envs.collect`", r["frames_per_second"]["jax"]),
            spread("frames: Gymnasium MiniGrid", r["frames_per_second"]["minigrid"]),
        ],
        "default-run": [
            ["`python acf.py`", "as it comes", "with a full compilation cache"],
            both("whole run (s)", "seconds", ".0f"),
            both("updates (s)", "training_seconds", ".0f"),
            both("share outside training", "share", ".0%"),
            both("processor time over both cores (s)", "processor_seconds", ".0f"),
        ],
        "runs": [
            ["command", "whole run (s)", "updates (s)", "peak memory (GB)"],
            *(
                [
                    f"`{k}`",
                    f"{v['seconds']:.0f}",
                    f"{v['training_seconds']:.0f}",
                    f"{v['gigabytes']:.1f}",
                ]
                for k, v in (r["runs"] | r["scaling"]).items()
            ),
        ],
        "collection": [
            [
                "Taxi transitions",
                "collection (s)",
                "with imports and compilation (s)",
                "peak memory (GB)",
            ],
            *(
                [
                    f"{int(k):,}",
                    f"{v['collection_seconds']:.2f}",
                    f"{v['seconds']:.0f}",
                    f"{v['gigabytes']:.1f}",
                ]
                for k, v in r["collection"].items()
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
