"""How well runs find their variables, and how well the verdict ranks runs.

It trains wander, the shuffled control, Boxing with its opponent labelled and the runs that the
verdict ranks. The rest comes from the results of table.py and real.py.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from scipy.stats import rankdata

from acf_jax.commands import command
from acf_jax.report.headline import mean_and_std
from benchmarks import render
from benchmarks.cells import Cell, Row
from benchmarks.grid import REAL, SEEDS, SPARSE, TABLE, TRUE, Grid
from benchmarks.selection import Selection, run_and_publish
from benchmarks.shuffled import ShuffledGrid

Metrics = dict[str, Any]
WANDER = Grid((SPARSE,), ("wander",), SEEDS)
SHUFFLED = ShuffledGrid(
    (Row("acf_sparse-shuffled", "actions shuffled", SPARSE.method),), ("taxi",), SEEDS
)
# Runs of their own, so that a change to the variables leaves the methods' cited scores alone.
RANKED = Grid(
    tuple(replace(r, name=f"ranked/{r.name}") for r in TABLE.rows if r != TRUE),
    TABLE.envs,
    SEEDS,
)
BOXERS = Grid((SPARSE,), ("boxing-both",), SEEDS)
TRUE_BOXERS = Grid((TRUE,), BOXERS.envs, SEEDS[:1])
GAMES = ("pong", "boxing", "breakout")
HOLDS = 0.5  # a variable with a higher R² holds that factor, whole or in part
NOT_RUN = "not run"
# Each factor's number of levels, or None if it is continuous.
LEVELS = {
    "taxi": (5, 5, 5, 5, 4, 2),
    "doorkey": (6, 6, 4, 2, 2),
    "fourrooms": (None, None),
    "fourrooms-ball": (None, None, None, None),
    "crane": (7, 5, 6, 3),
    "wander": (5, 6, 6, 6, 6),
}
UNCONTROLLED = {"goal", "ball row", "ball column", "red", "green", "blue"}
REWARDED = {"column", "green"}  # in wander, the one world with rewards


@dataclass(frozen=True)
class Args(Selection):
    pass


def runs(cells: Sequence[Cell]) -> list[Metrics]:
    return [r["metrics"] for r in render.finished(cells) if "variables" in r["metrics"]]


def ours(world: str) -> list[Metrics]:
    return runs(TABLE.at(SPARSE, world))


def held_factors(run: Metrics) -> list[str | None]:
    """The factor that each variable holds most of. DoorKey's layout is not scored, so is none."""
    scores = run["variable_scores"] or {"r2": []}
    return [run["factor_names"][np.argmax(r2)] if max(r2) > HOLDS else None for r2 in scores["r2"]]


def right_count(run: Metrics) -> bool:
    found = sum(variable["controllable"] for variable in run["variables"])
    return found == len(set(run["factor_names"]) - UNCONTROLLED)


def right_levels(run: Metrics, world: str) -> list[bool]:
    """For each discrete factor: exactly one variable holds it, with its number of levels."""
    held = list(zip(held_factors(run), run["variables"], strict=True))
    return [
        [variable["levels"] for factor, variable in held if factor == name] == [levels]
        for name, levels in zip(run["factor_names"], LEVELS[world], strict=True)
        if levels
    ]


def right_labels(run: Metrics, key: str, true_of: set[str]) -> list[bool]:
    held = zip(held_factors(run), run["variables"], strict=True)
    return [variable[key] == (name in true_of) for name, variable in held]


def tally(right: Sequence[bool]) -> str:
    return f"{sum(right)} of {len(right)}" if right else "–"


def checks(world: str) -> list[list[bool]]:
    count, levels, control, reward = [], [], [], []
    for run in ours(world):
        count.append(right_count(run))
        levels += right_levels(run, world)
        control += right_labels(run, "controllable", set(run["factor_names"]) - UNCONTROLLED)
        reward += right_labels(run, "reward_relevant", REWARDED) if world == "wander" else []
    return [count, levels, control, reward]


def found() -> render.Table:
    rows = {render.TITLES[world]: checks(world) for world in LEVELS}
    rows["all"] = [[ok for row in rows.values() for ok in row[c]] for c in range(4)]
    return [
        ["right", "number of controllable variables", "levels", "controllable", "reward-relevant"],
        *([title, *map(tally, row)] for title, row in rows.items()),
    ]


def spread(scores: Sequence[Metrics | None], metric: str) -> str:
    """A run with no variables scores 0."""
    return mean_and_std([(s or {}).get(metric) or 0 for s in scores]) if scores else NOT_RUN


def scores() -> render.Table:
    table = [["", "", *(render.TITLES[world] for world in LEVELS)]]
    for metric in ("mean_diagonal", "max_off_diagonal", "mig"):
        true = [[r["metrics"] for r in render.finished(TABLE.at(TRUE, w))] for w in TABLE.envs]
        variables = [[run["variable_scores"] for run in ours(world)] for world in LEVELS]
        table += [
            [render.METRICS[metric], "latents", *(spread(ours(w), metric) for w in LEVELS)],
            ["", "variables", *(spread(each, metric) for each in variables)],
            ["", "true factors", *(spread(each, metric) for each in true), "–", "–"],
        ]
    return table


def one_each(run: Metrics) -> bool:
    """Whether each of the player's coordinates is held by exactly one controllable variable."""
    held = zip(held_factors(run), run["variables"], strict=True)
    names = [name for name, variable in held if name and variable["controllable"]]
    return all(names.count(name) == 1 for name in run["factor_names"] if "enemy" not in name)


def sees_nothing(run: Metrics) -> bool:
    warned = any(warning.startswith("nothing controllable") for warning in run["warnings"])
    return warned and not any(variable["controllable"] for variable in run["variables"])


def elsewhere() -> render.Table:
    games = [
        [
            f"{render.TITLES[game]}: each of the player's coordinates is one controllable variable",
            tally([*map(one_each, runs(REAL[0].at(SPARSE, game)))]),
        ]
        for game in GAMES
    ]
    control = tally([*map(sees_nothing, runs(SHUFFLED.cells()))])
    label = "Taxi with shuffled actions: nothing is called controllable, and the warning appears"
    both = tally([*map(one_each, runs(BOXERS.cells()))])
    games.insert(2, ["… where a variable may hold the opponent's coordinates instead", both])
    return [["", "seeds"], *games, [label, control]]


def boxers() -> render.Table:
    """How well the opponent's true coordinates predict the player's."""
    true = [result["metrics"]["r2"] for result in render.finished(TRUE_BOXERS.cells())]
    shares = [f"{true[0][2 + i][i]:.2f}" if true else NOT_RUN for i in (0, 1)]
    return [["Boxing", "column", "row"], ["R² of the player's from the opponent's", *shares]]


def rank_correlation(a: Sequence[float], b: Sequence[float]) -> float:
    return float(np.corrcoef(rankdata(a), rankdata(b))[0, 1])


def ranking() -> render.Table:
    table = [["the verdict's rank correlation with the mean diagonal", "runs", "of latents"]]
    table[0].append("of variables")
    for world in RANKED.envs:
        done = runs([cell for row in RANKED.rows for cell in RANKED.at(row, world)])
        verdicts = [run["verdict"] for run in done]
        diagonals = (
            [run["mean_diagonal"] for run in done],
            [(run["variable_scores"] or {"mean_diagonal": 0})["mean_diagonal"] for run in done],
        )
        ranks = [f"{rank_correlation(verdicts, diagonal):.2f}" for diagonal in diagonals]
        table.append([render.TITLES[world], str(len(done)), *ranks])
    return table


def blocks() -> dict[str, render.Table]:
    return {
        "variables-found": found(),
        "variables-scores": scores(),
        "variables-elsewhere": elsewhere(),
        "variables-boxers": boxers(),
        "variables-verdict": ranking(),
        "trained-again": render.by_env(RANKED, "mean_diagonal"),
    }


def main(args: Args) -> None:
    run_and_publish((WANDER, SHUFFLED, BOXERS, TRUE_BOXERS, RANKED), args, blocks)


if __name__ == "__main__":
    command(main, Args)
