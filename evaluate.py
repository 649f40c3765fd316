"""Score saved runs, a saved encoder on other data, or any representation."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tyro.conf import OmitArgPrefixes

from acf_jax.commands import command
from acf_jax.data import tables, transitions
from acf_jax.data.arrays import open_npz
from acf_jax.data.transitions import ReadOptions
from acf_jax.errors import reading, require
from acf_jax.files import whole, write_json
from acf_jax.report import latents as report
from acf_jax.report.headline import mean_and_std
from acf_jax.scoring.scores import score
from acf_jax.store import runs
from acf_jax.store.checkpoints import CONFIG, METRICS, STATE, read_config
from acf_jax.store.encoders import read_encoder
from acf_jax.store.logs import read_losses
from acf_jax.worlds import sources

__all__ = ["Args", "main", "score"]


@dataclass(frozen=True)
class Args:
    ckpt: Path | None = None
    """a run folder, or any folder above several"""
    data: str | None = None
    """other transitions to encode and score with --ckpt; needs --out"""
    read: OmitArgPrefixes[ReadOptions] = ReadOptions()
    latents: Path | None = None
    """any representation, (N, K), as .npy or CSV"""
    factors: Path | None = None
    """its true factors, (N, F), as .npy, CSV or an .npz from envs.py"""
    episodes: Path | None = None
    """each row's episode, as .npy or CSV, to fit and test on different episodes"""
    out: Path | None = None
    """the folder for metrics.json and figures, with --data or --latents"""
    rescore: bool = False
    """score --ckpt again even where it has its metrics.json and figures"""


def check_not_a_run(out: Path) -> None:
    require(not (out / CONFIG).exists(), f"{out} is a run folder: choose another --out")


def score_files(args: Args) -> None:
    assert args.latents and args.factors
    latents, _ = tables.read_table(args.latents, "latents")
    factors, names = tables.read_table(args.factors, "factors")
    labels: dict[str, Any] = {"factor_names": names} | tables.read_labels(args.factors)
    if args.episodes:
        labels["episodes"], _ = tables.read_table(args.episodes, "episodes")
    metrics = score(latents, factors, **labels)
    print(report.summary(metrics))
    if args.out:
        report.draw_scores(args.out, metrics)
        write_json(args.out / METRICS, metrics)


def score_other_data(folders: list[Path], args: Args) -> None:
    assert args.ckpt and args.data and args.out
    encoders = {folder: read_encoder(folder) for folder in folders}
    data = transitions.load(args.data, args.read)
    print(data.describe())
    for folder, encoder in encoders.items():
        out, shapes = (
            args.out / folder.relative_to(args.ckpt),
            (encoder.input_shape, data.frames.shape[1:]),
        )
        require(
            shapes[0] == shapes[1],
            f"{folder} takes observations of shape {shapes[0]}, and {args.data} has {shapes[1]}",
        )
        check_not_a_run(out)
        metrics, latents = report.write(out, encoder, data, {}, {})
        with whole(out / "latents.npy") as file:
            np.save(file, latents)
        print(f"{folder}, written to {out}\n{report.summary(metrics)}")


def score_run(folder: Path, config: dict[str, Any], rescore: bool) -> dict[str, Any] | None:
    """A finished run's metrics, computed afresh if they or the figures are missing."""
    encoder, saved = read_encoder(folder), {}
    if (folder / METRICS).exists():
        with reading(folder / METRICS, "a run's scores"):
            saved = json.loads((folder / METRICS).read_bytes())
            require("r2" in saved, "these are not a run's scores: delete the file to score again")
        if not rescore and (folder / "traversals.png").exists():
            return saved
    else:
        with reading(folder / STATE, "a checkpoint"):
            require("step" in open_npz(folder / STATE), "this is not a run's training state")
            with np.load(folder / STATE, allow_pickle=False) as state:
                if state["step"] < config["args"]["steps"]:
                    return None
    train, held_out = sources.load(config["args"])
    require(
        train.digest() == config["data_hash"],
        f"the data of {folder} has changed since it trained: score it with --data and --out",
    )
    kept = {key: saved[key] for key in ("held_out_losses",) if key in saved}
    return report.write(folder, encoder, held_out, kept, read_losses(folder))[0]


def group_key(config: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    """Equal for runs that differ only in their seed, which also draws an environment's data."""
    settings = runs.identity(config)
    del settings["seed"]
    if config["args"]["data"] is None:
        settings["data_hash"] = None
    if config["args"]["env"] == "doorkey":
        settings["navix"] = config["versions"]["navix"]
    return tuple((name, str(value)) for name, value in settings.items())


def score_runs(folders: list[Path], rescore: bool) -> None:
    configs = {folder: read_config(folder) for folder in folders}
    groups: dict[tuple, dict[int, dict[str, Any]]] = defaultdict(dict)
    titles = {}
    for folder, config in sorted(configs.items(), key=lambda item: item[1]["created"]):
        metrics = score_run(folder, config, rescore)
        if metrics is None:
            print(f"{folder} is unfinished, and left out: continue it with --resume")
            continue
        print(f"{folder}\n{report.summary(metrics)}\n")
        groups[group_key(config)][config["args"]["seed"]] = metrics  # the newest of a repeated seed
        titles[group_key(config)] = config["method"], config["data_name"]
    require(groups, "no finished run to score")
    for key, seeds in groups.items():
        rivals = [dict(other) for other in groups if titles[other] == titles[key]]
        apart = [
            f"{name}={value}" for name, value in key if any(r.get(name) != value for r in rivals)
        ]
        count = f"{len(seeds)} seed{'s' * (len(seeds) > 1)} ({', '.join(map(str, sorted(seeds)))})"
        print(", ".join([" on ".join(titles[key]), *apart, count]))
        for name, label in report.HEADLINE.items():
            values = [metrics[name] for metrics in seeds.values()]
            if None not in values:
                print(f"  {label:22} {mean_and_std(values)}")


def main(args: Args) -> None:
    if args.out:
        require(not args.out.is_file(), f"--out {args.out} is a file: name a folder")
        check_not_a_run(args.out)
    if args.ckpt is None:
        require(
            args.latents and args.factors and not args.data,
            "pass --ckpt, or both --latents and --factors",
        )
        return score_files(args)
    require(
        not (args.latents or args.factors or args.episodes),
        "pass --ckpt or --latents and --factors, not both",
    )
    require(
        bool(args.data) == bool(args.out),
        "with --ckpt, --data and --out go together: pass both or neither",
    )
    folders = sorted(path.parent for path in args.ckpt.rglob(CONFIG))
    require(
        folders,
        f"there is no run in {args.ckpt}: --ckpt takes a folder with a {CONFIG} in it or below it",
    )
    return score_other_data(folders, args) if args.data else score_runs(folders, args.rescore)


if __name__ == "__main__":
    command(main, Args)
