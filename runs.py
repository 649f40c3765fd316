"""One run's folder: choosing it, describing the run in it, and logging to it."""

import dataclasses
import functools
import hashlib
import importlib.metadata
import itertools
import math
import platform
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import sources
from checkpoints import CONFIG, ENCODER, FORMAT_VERSION, LOSSES, METRICS, STATE, read_config
from dataset import Transitions
from errors import InputError, reading, require
from files import write_json, write_text

if TYPE_CHECKING:
    from tensorboardX import SummaryWriter

# Arguments that say where and how a run happens, and change nothing that it learns.
INCIDENTAL = {"out": None, "resume": False, "num_seeds": 1, "max_memory": None, "figures": True}
LIBRARIES = ("jax", "jaxlib", "equinox", "optax", "navix", "numpy", "scikit-learn")
LOG_EVERY = 10  # a row of losses.csv is the mean over this many steps


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        n: importlib.metadata.version(n) for n in LIBRARIES
    }


def checked(args: Any) -> dict[str, Any]:
    """A method's `Args` as plain JSON values, or an error that names the flag at fault."""
    values = dataclasses.asdict(args)
    least = {"steps": 0, "batch_size": 2, "latent_dim": 1, "num_seeds": 1, "seed": 0}
    for name, value in values.items():
        flag = f"--{name.replace('_', '-')}"
        if name in least:
            require(
                least[name] <= value < 2**31,
                f"{flag} must be from {least[name]} to {2**31 - 1}, not {value}",
            )
        elif isinstance(value, float):
            require(math.isfinite(value), f"{flag} must be a finite number, not {value}")
            signed = not name.endswith(("weight", "noise", "learning_rate", "decay", "memory"))
            require(signed or value >= 0, f"{flag} must be 0 or more, not {value}")
    require(args.env is None or args.data is None, "pass --env or --data, not both")
    if args.data is None:
        values["env"] = args.env or "taxi"
    elif (path := Path(args.data).expanduser()).exists():
        values["data"] = path.resolve()
    return {
        name: str(value) if isinstance(value, Path) else value for name, value in values.items()
    }


def describe(
    script: Path, args: dict[str, Any], data: Transitions, data_hash: str
) -> dict[str, Any]:
    """The contents of config.json."""
    return {
        "format_version": FORMAT_VERSION,
        "method": script.stem,
        "method_hash": hashlib.sha256(script.read_bytes()).hexdigest()[:16],
        "data_name": sources.data_name(args),
        "data_hash": data_hash,
        "args": args,
        "image_shape": list(data.frames.shape[1:]),
        "action_names": list(data.action_names),
        "versions": versions(),
        "device": jax.devices()[0].device_kind,
        "created": datetime.now(UTC).isoformat(timespec="microseconds"),
    }


def identity(config: dict[str, Any]) -> dict[str, Any]:
    """What two runs must share to be the same run. A file counts by its contents, not its path."""
    settings = {k: v for k, v in config["args"].items() if k not in (*INCIDENTAL, "data", "read")}
    return settings | {key: config[key] for key in ("method", "method_hash", "data_hash")}


def differences(folder: Path, config: dict[str, Any]) -> list[str]:
    old, new = identity(read_config(folder)), identity(config)
    words = {"method_hash": "the method's file", "data_hash": "the data", "method": "the method"}
    changed = [name for name in new if old.get(name) != new[name]]
    return [words.get(n) or f"--{n.replace('_', '-')} (it was {old.get(n)})" for n in changed]


def check_out(folder: Path, resume: bool) -> None:
    require(not folder.is_file(), f"--out {folder} is a file: name a folder")
    if not (resume and (folder / CONFIG).exists()):
        taken = [
            name for name in (CONFIG, ENCODER, STATE, LOSSES, METRICS) if (folder / name).exists()
        ]
        require(
            CONFIG not in taken,
            f"{folder} already holds a run: pass --resume, or choose another --out",
        )
        require(not taken, f"{folder} already holds {', '.join(taken)}: choose another --out")


def newest_like(config: dict[str, Any], parent: Path) -> Path | None:
    same = {}
    for path in parent.glob(f"*/{CONFIG}"):
        try:
            if not differences(path.parent, config):
                same[path.parent] = read_config(path.parent)["created"]
        except InputError as error:
            print(f"passed over: {error}")
    return max(same, key=same.__getitem__, default=None)


def claim(config: dict[str, Any], out: Path | None, resume: bool) -> Path:
    """The folder to resume, or else a new one with its config.json written."""
    parent = Path("runs", config["method"])
    if resume:
        folder = out or newest_like(config, parent)
        if folder and (folder / CONFIG).exists():
            changed = differences(folder, config)
            require(not changed, f"cannot resume {folder}, as these differ: {', '.join(changed)}")
            return folder
        print("no run of this script, data and settings to resume: starting one")
    name, repeats = f"{config['data_name']}-seed{config['args']['seed']}", itertools.count(1)
    while out is None:
        repeat = next(repeats)
        folder = parent / (name if repeat == 1 else f"{name}-{repeat}")
        try:
            folder.mkdir(parents=True)  # fails if another process got there first
            out = folder
        except FileExistsError:
            pass
    write_json(out / CONFIG, config)
    return out


def read_losses(folder: Path) -> dict[str, np.ndarray]:
    with reading(folder / LOSSES, "a table of losses"):
        header, *lines = (folder / LOSSES).read_text().splitlines()
        names = header.split(",")
        values = np.array([line.split(",") for line in lines], float).reshape(-1, len(names))
    return dict(zip(names, values.T, strict=True))


class Log:
    """losses.csv and TensorBoard events, continued from `step`."""

    def __init__(self, folder: Path, step: int) -> None:
        self.path, self.first_step = folder / LOSSES, step
        self.lines = ["step"]
        if step:
            kept = int(np.sum(read_losses(folder)["step"] <= step))
            self.lines = self.path.read_text().splitlines()[: kept + 1]
        write_text(self.path, "\n".join(self.lines) + "\n")

    @functools.cached_property
    def board(self) -> "SummaryWriter":
        """Opened on first use, so that training need not wait for a slow import."""
        from tensorboardX import SummaryWriter

        # An absolute path, as tensorboardX reads anything before a colon as a URL scheme.
        folder, step = str(self.path.parent.absolute()), self.first_step
        return SummaryWriter(folder, purge_step=step + 1, filename_suffix=f".{step}")

    def add(self, start: int, losses: dict[str, np.ndarray]) -> None:
        self.lines[0] = ",".join(["step", *losses])
        table = np.stack(list(losses.values()), 1)
        for row in range(0, len(table), LOG_EVERY):
            step, means = (
                start + min(row + LOG_EVERY, len(table)),
                table[row : row + LOG_EVERY].mean(0),
            )
            self.lines.append(",".join([str(step), *(f"{mean:.6g}" for mean in means)]))
            for name, mean in zip(losses, means.tolist(), strict=True):
                self.board.add_scalar(f"losses/{name}", mean, step)
        write_text(self.path, "\n".join(self.lines) + "\n")
