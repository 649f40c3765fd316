"""One row for each setting among some runs, with the published rows for their data beside them."""

import collections
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.report.formats import Table
from acf_jax.report.headline import HEADLINE, mean_and_std
from acf_jax.report.saved_runs import SavedRun
from acf_jax.store.configs import flattened, identity, learning_args
from acf_jax.store.released import EARLIER

PUBLISHED = Path(__file__).with_name("published.json")  # benchmarks/published.py writes it
NOT_FLAGS = ("seed", "env", "data", "max-gigabytes", "max-actions")
FIRST = {name: HEADLINE[name] for name in ("mean_diagonal", "max_off_diagonal")}  # the paper's two
WITHOUT_FACTORS = {
    "verdict": "verdict",
    "held_out_loss": "held-out loss",
    "dead_latents": "dead latents",
}
Group = list[SavedRun]


@dataclass(frozen=True)
class Row:
    method: str
    data: str
    flags: dict[str, str]
    seeds: list[int]
    scores: dict[str, list[float | None]]  # one a seed
    best: str = ""
    published: bool = False

    def values(self, score: str) -> list[float]:
        """Empty unless every seed has one, so that no mean hides a seed."""
        values = [value for value in self.scores.get(score, []) if value is not None]
        return values if len(values) == len(self.seeds) else []


def library_flags(config: dict[str, Any]) -> dict[str, Any]:
    """Other navix versions draw other frames."""
    return {"navix": config["versions"].get("navix")} if config["args"]["env"] == "doorkey" else {}


def group_key(config: dict[str, Any]) -> str:
    """Equal for runs that differ only in their seed, which also draws an environment's data."""
    args, settings = config["args"], identity(config) | library_flags(config) | {"seed": None}
    if args["data"] is None:
        settings["data_hash"] = [args.get("gym"), flattened(args).get("obs-key")]
    return json.dumps(settings, sort_keys=True)


def grouped(runs: Sequence[SavedRun]) -> list[Group]:
    """Each setting's runs in order of seed, with only the newest of a repeated seed."""
    groups: dict[str, dict[int, SavedRun]] = collections.defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.config["created"]):
        groups[group_key(run.config)][run.seed] = run
    return [[seeds[seed] for seed in sorted(seeds)] for seeds in groups.values()]


def flags_of(config: dict[str, Any]) -> dict[str, str]:
    implied = EARLIER.get(config["method_hash"], ("", {}))[1]
    flags = flattened(learning_args(implied | config["args"])) | library_flags(config)
    return {name: str(value) for name, value in flags.items() if name not in NOT_FLAGS}


def told_apart(names: list[tuple[str, str]]) -> list[str]:
    """Each (name, hash) as its name, with some of the hash where two files share a name."""
    files = collections.Counter(name for name, _ in set(names))
    return [f"{name} ({file[:6]})" if file and files[name] > 1 else name for name, file in names]


def scores_of(run: SavedRun) -> dict[str, float | None]:
    losses, dead = run.metrics.get("held_out_losses") or {}, run.metrics.get("dead_latents") or []
    others = {"held_out_loss": losses.get("total"), "dead_latents": len(dead)}
    return {name: run.metrics.get(name) for name in (*HEADLINE, "verdict")} | others


def best_seed(group: Group) -> str:
    """By its verdict, which reads no true factors."""
    if len(group) < 2 or any(run.metrics.get("verdict") is None for run in group):
        return ""
    return str(max(group, key=lambda run: run.metrics["verdict"]).seed)


def own_rows(groups: list[Group]) -> list[Row]:
    configs = [group[0].config for group in groups]
    methods = told_apart([(c["method"], c["method_hash"]) for c in configs])
    data = told_apart([(c["data_name"], c["args"]["data"] and c["data_hash"]) for c in configs])
    flags = [flags_of(config) for config in configs]
    values = collections.Counter(name for name, _ in {pair for f in flags for pair in f.items()})
    rows = []
    for n, group in enumerate(groups):
        differing = {name: value for name, value in flags[n].items() if values[name] > 1}
        each = [scores_of(run) for run in group]
        scores = {name: [seed[name] for seed in each] for name in each[0]}
        seeds = [run.seed for run in group]
        rows.append(Row(methods[n], data[n], differing, seeds, scores, best_seed(group)))
    return rows


def published_rows(config: dict[str, Any], data: str) -> list[Row]:
    """Those for a run's built-in world, or for the very file that it trained on."""
    return [
        Row(f"published: {row['label']}", data, {}, row["seeds"], row["scores"], published=True)
        for row in json.loads(PUBLISHED.read_bytes())
        if row["world"] == config["args"]["env"]
        and not row["data_hashes"]
        or config["data_hash"] in row["data_hashes"]
    ]


def in_order(row: Row) -> tuple[Any, ...]:
    def value(text: str) -> tuple[float, str]:
        try:
            return float(text), ""
        except ValueError:
            return np.inf, text

    return row.method, [value(text) for text in row.flags.values()]


def compare(groups: list[Group]) -> list[Row]:
    own = own_rows(groups)
    configs = {row.data: group[0].config for row, group in zip(own, groups, strict=True)}
    return [
        row
        for data in sorted(configs)
        for row in sorted((row for row in own if row.data == data), key=in_order)
        + published_rows(configs[data], data)
    ]


def score_columns(rows: list[Row]) -> dict[str, str]:
    """The scores that some run has. One without true factors brings measures that need none."""
    own = [row for row in rows if not row.published]
    unscored = not all(row.values("mean_diagonal") for row in own)
    labels = FIRST | (WITHOUT_FACTORS if unscored else {}) | HEADLINE
    return {name: label for name, label in labels.items() if any(row.values(name) for row in own)}


def table(rows: list[Row], for_machines: bool = False, most_scores: int | None = None) -> Table:
    """Means over seeds. `for_machines` gives each standard deviation a column of its own."""

    def figures(values: list[float]) -> list[str]:
        if not for_machines:
            return [mean_and_std(values) if values else ""]
        mean = f"{np.mean(values):.6g}" if values else ""
        return [mean, f"{np.std(values, ddof=1):.6g}" if len(values) > 1 else ""]

    flags = list(dict.fromkeys(name for row in rows for name in row.flags))
    scores = dict(list(score_columns(rows).items())[:most_scores])
    any_best = any(row.best for row in rows)
    titles = (
        [f"{s}{end}" for s in scores for end in ("", "_std")] if for_machines else scores.values()
    )
    lines = [["method", "data", *flags, "seeds", *titles, *["best seed"] * any_best]]
    for row in rows:
        about = [row.method, row.data, *(row.flags.get(f, "") for f in flags), str(len(row.seeds))]
        numbers = [text for name in scores for text in figures(row.values(name))]
        lines.append([*about, *numbers, *[row.best] * any_best])
    return lines
