"""Resuming runs that an earlier release of a method's file began.

A run records the hash of its method's file, and any other file is another method. The exception is
today's shipped file, which continues the runs of its earlier releases.
"""

from typing import Any

# The hash of each file as it is shipped today. A test says when one needs updating.
SHIPPED = {
    "acf": "576c460924403d48",
    "acf_sparse": "be8facfa7dd5069f",
    "gcl": "698202c602a45ad4",
    "dms": "beaf85a3fcc6698c",
    "msa": "32a2ff2a0ca0625b",
}
FORMAT_1 = {"encoder": "patches"}
DMS_1 = {"prior_variance": "predicted", "masks": "hard", "decoder_log_variance": 0.0}
SPARSE_2 = {"forward_boost": 1.0, "turn_weight": 0.0, "saturation_weight": 0.0}
SPARSE_1 = SPARSE_2 | {"lag": 1, "balance": False, "track_weight": 0.0, "reward_weight": 0.0}
MSA_1 = {"latent_noise": 0.1, "smoothness_weight": 1.0, "threshold": 1.0, "distance": "length"}
# For each earlier file: its method, and the settings with which today's file behaves as it did.
EARLIER: dict[str, tuple[str, dict[str, Any]]] = {
    "b4ec64decd0a3f7d": ("acf", FORMAT_1),
    "9e414e758cf64e2d": ("acf_sparse", FORMAT_1 | SPARSE_1),
    "ba4b1b79b2549bde": ("acf_sparse", SPARSE_2),
    "54f8da9fd2681ea7": ("gcl", FORMAT_1),
    "3a86f75fd00337a4": ("dms", FORMAT_1 | DMS_1),
    "c5b74d65e98d463b": ("msa", FORMAT_1 | MSA_1),
}


def old_behaviour(saved: dict[str, Any], config: dict[str, Any]) -> dict[str, Any] | None:
    """The settings that `saved` implies, if an earlier release of `config`'s file wrote it."""
    method, settings = EARLIER.get(saved["method_hash"], ("", None))
    return settings if SHIPPED.get(method) == config["method_hash"] else None


def carried_over(saved: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """`saved` as today's file would have written it."""
    old = old_behaviour(saved, config)
    if old is None:
        return saved
    return saved | {"method_hash": config["method_hash"], "args": old | saved["args"]}


def settings(saved: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """The defaults that give way to the old ones, so that the old command resumes `saved`."""
    return {
        name: value
        for name, value in (old_behaviour(saved, config) or {}).items()
        if name in config.get("defaulted", ()) and saved["args"].get(name, value) == value
    }
