"""What variables.json and metrics.json say of each variable that the search kept."""

from typing import Any

import numpy as np

from acf_jax.variables import graph
from acf_jax.variables.control import controls
from acf_jax.variables.steps import Candidate, Steps, firsts

Entry = dict[str, Any]


def described(steps: Steps, found: list[Candidate]) -> tuple[list[Candidate], list[Entry]]:
    """What the agent moves comes first, by action, then what moves by itself, then the rest."""
    pairs = sorted(
        zip(found, controls(steps, found) if found else [], strict=True),
        key=lambda p: (not p[1].actions, p[1].actions, p[0].static, p[0].thing or 0, p[0].reads),
    )
    found = [variable for variable, _ in pairs]
    parents = [graph.parents(steps, found, i) for i in range(len(found))]
    rewarded, complete = graph.reward_parents(steps, found) if found else ([], False)
    relevant, entries = graph.ancestors(rewarded, parents), []
    first = firsts(steps.data)
    for i, (variable, control) in enumerate(pairs):
        # What follows something that the agent moves is the agent's to move too.
        inherited = {a for j in graph.ancestors([i], parents) for a in pairs[j][1].actions}
        entries.append(
            {
                "latents": list(variable.columns) if variable.reads == "latent" else [],
                "levels": variable.levels,
                "controllable": bool(inherited),
                "actions": control.actions or sorted(inherited),
                "parents": parents[i],
                "reward_relevant": i in relevant or (False if complete else None),
                "reliability": None,
                "reads": variable.reads,
                "thing": variable.thing,
                "inputs": list(variable.columns) if variable.reads == "input" else [],
                "adds": list(variable.adds),
                "period": variable.period,
                "axis": variable.reads if variable.reads in ("row", "column") else None,
                "persists": bool(inherited) and variable.thing is not None and not variable.levels,
                "start": float(np.quantile(variable.values[1, first], 0.5, method="lower")),
                "static": variable.static,
                "delay": control.delay,
                "directions": control.directions,
                "reward_parent": i in rewarded,
            }
        )
    return found, entries
