"""A run's variables, verdict and warnings as text, from its metrics.json."""

from collections.abc import Sequence
from typing import Any

from acf_jax.report.formats import formatted
from acf_jax.report.headline import headline
from acf_jax.store.configs import VERDICT_VERSION

MOST_NAMED = 4  # actions in one cell of the table


def reads(variable: dict[str, Any]) -> str:
    if variable.get("thing") is not None:
        return f"{variable['reads']} of thing {variable['thing']}"
    if variable.get("reads") == "count":
        return "the whole frame"
    inputs = [f"obs[{i}]" for i in variable.get("inputs", ())]
    return " ".join(inputs + [f"z{i}" for i in variable["latents"]])


def kind(variable: dict[str, Any]) -> str:
    if variable["levels"] is None:
        return "angle" if variable["period"] else "continuous"
    return (
        f"cycle of {variable['levels']}" if variable["period"] else f"{variable['levels']} levels"
    )


def control(variable: dict[str, Any]) -> str:
    if not variable["controllable"]:
        return "no, fixed" if variable["static"] else "no"
    return {1: "at once", None: "by a parent"}.get(
        variable["delay"], f"in {variable['delay']} steps"
    )


def movers(variable: dict[str, Any], action_names: Sequence[str]) -> str:
    names = [action_names[int(a)] for a in variable["actions"]]
    more = f" and {len(names) - MOST_NAMED + 1} more" * (len(names) > MOST_NAMED)
    return ", ".join(names[: MOST_NAMED - bool(more)]) + more or "–"


def reward(variable: dict[str, Any]) -> str:
    if variable["reward_parent"]:
        return "directly"
    return {True: "indirectly", False: "no", None: "unknown"}[variable["reward_relevant"]]


def true_factors(metrics: dict[str, Any]) -> dict[int, str]:
    """The factor that scoring matched to each variable, with its R²."""
    scores = metrics["variable_scores"] or dict.fromkeys(
        ("matching", "factor_names", "diagonal"), ()
    )
    matches = zip(scores["matching"], scores["factor_names"], scores["diagonal"], strict=True)
    return {i: f"{name} ({r2:.3f})" for i, name, r2 in matches if i is not None}


def table(metrics: dict[str, Any]) -> list[str]:
    variables, factors = metrics["variables"], true_factors(metrics)
    columns = {
        "variable": [f"v{i}" for i in range(len(variables))],
        "kind": [kind(v) for v in variables],
        "read from": [reads(v) for v in variables],
        "reliability": [
            "–" if (r := v.get("reliability")) is None else f"{r:.2f}" for v in variables
        ],
        "controllable": [control(v) for v in variables],
        "actions": [movers(v, metrics["action_names"]) for v in variables],
        "depends on": [" ".join(f"v{i}" for i in v["parents"]) or "–" for v in variables],
    }
    if any(v["reward_relevant"] is not None for v in variables):
        columns["reward"] = [reward(v) for v in variables]
    if factors:
        columns["true factor (R²)"] = [factors.get(i, "–") for i in range(len(variables))]
    rows = [[*columns], *map(list, zip(*columns.values(), strict=True))]
    return ["  " + line for line in formatted(rows).splitlines()]


def summary(metrics: dict[str, Any]) -> list[str]:
    count, scores = len(metrics["variables"]), metrics["variable_scores"]
    title = f"{count or 'no'} variable{'s' * (count != 1)}"
    return [
        f"{title}: {headline(scores)}" if scores else title,
        *(table(metrics) if count else []),
        f"verdict: {metrics['verdict']:.3f} of 1, from held-out steps and no labels"
        + " (by an earlier version)" * (metrics.get("verdict_version") != VERDICT_VERSION),
        *(f"warning: {warning}" for warning in metrics["warnings"]),
    ]
