"""A run's config.json, and the names of its other files. This imports no JAX, so it is quick."""

import json
from pathlib import Path
from typing import Any

from acf_jax.errors import reading, require

FORMAT_VERSION = 3
VERDICT_VERSION = 8  # raise it with any change to the verdict: older ones are then not compared
CONFIG, ENCODER, STATE = "config.json", "encoder.npz", "state.npz"
LOSSES, METRICS, MODEL = "losses.csv", "metrics.json", "model.npz"
CONFIG_KEYS = (
    "method",
    "method_hash",
    "data_hash",
    "args",
    "image_shape",
    "action_names",
    "created",
    "versions",
)
# Arguments that say where and how a run happens, and change nothing that it learns.
INCIDENTAL = {"out": None, "resume": False, "num_seeds": 1, "max_memory": None, "figures": True}
INCIDENTAL |= {"variables": True}
# What made a run. Formats 1 and 2 have only the first three.
MAKERS = {
    "method": "the method",
    "method_hash": "the method's file",
    "data_hash": "the data",
    "code_hash": "the code that the method imports",
    "env_hash": "the environment's code",
    "content_hash": "the rewards, true factors or held-out data",
}
DATA_FLAGS = ("data", "read", "gym")  # the data's hash stands for these


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    require(path.is_file(), f"{folder} is not a run folder: it has no {CONFIG}")
    with reading(path, "a run's settings"):
        config = json.loads(path.read_bytes())
        version = config.get("format_version") if isinstance(config, dict) else None
        require(isinstance(version, int), "this is not a run's config: it has no format_version")
        require(
            config["format_version"] <= FORMAT_VERSION,
            f"format version {version} is newer than this code's {FORMAT_VERSION}: upgrade it",
        )
        missing = [key for key in CONFIG_KEYS if key not in config]
        require(not missing, f"it lacks {', '.join(missing)}")
    return config


def check_not_a_run(out: Path) -> None:
    require(not out.is_file(), f"--out {out} is a file: name a folder")
    require(not (out / CONFIG).exists(), f"{out} is a run folder: choose another --out")


def identity(config: dict[str, Any]) -> dict[str, Any]:
    """What two runs must share to be the same run. A file counts by its contents, not its path."""
    settings = {k: v for k, v in config["args"].items() if k not in (*INCIDENTAL, *DATA_FLAGS)}
    return settings | {key: config[key] for key in MAKERS if key in config}


def learning_args(args: dict[str, Any]) -> dict[str, Any]:
    """The arguments that decide what a run learns, as JSON gives them back."""
    kept = {name: value for name, value in args.items() if name not in INCIDENTAL}
    return json.loads(json.dumps(kept, default=str))


def flattened(args: dict[str, Any]) -> dict[str, Any]:
    """Arguments by their flags' names, with groups such as `read` opened up."""
    groups = (value if isinstance(value, dict) else {name: value} for name, value in args.items())
    return {name.replace("_", "-"): value for group in groups for name, value in group.items()}
