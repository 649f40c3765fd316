"""The variables' part of a run's end: their files, their keys in metrics.json and their lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.data.preparation import zoom_of
from acf_jax.data.transitions import Transitions
from acf_jax.store.configs import METRICS, MODEL, VERDICT_VERSION, read_config
from acf_jax.store.encoders import latent_count
from acf_jax.variables import landmarks, seeds, trust
from acf_jax.variables.control import circumstances, effects
from acf_jax.variables.description import Entry, described
from acf_jax.variables.memory import along
from acf_jax.variables.proposals import Source
from acf_jax.variables.readout import OFF_SCREEN, Variables
from acf_jax.variables.saved import VARIABLES, places, read_variables, save_variables
from acf_jax.variables.scores import variable_scores
from acf_jax.variables.search import search
from acf_jax.variables.steps import Candidate, Steps, fitted, sample
from acf_jax.variables.tallies import accuracy

SEARCHED = 30_000  # transitions: enough to show an effect that one step in a thousand has
MODELLED = 100_000  # a rule such as a door's must be seen in each layout


def net_action_effects(steps: Steps, latents: int) -> list[list[float | None]]:
    """How far each action moves each latent beyond what happens anyway."""
    lines = [Source(steps).linear(i, "latent") for i in range(latents)]
    sizes = effects(steps, lines, circumstances(steps, lines), 1).size
    sizes *= steps.x[:, :latents].std(0)[:, None]
    return [[None if np.isnan(size) else size for size in row] for row in sizes.tolist()]


def pixel_lines(entries: list[Entry], values: np.ndarray, where: np.ndarray) -> Iterator[Any]:
    """For each row or column, the offset and scale from its value to the observation's pixels."""
    for entry, value, place in zip(entries, values.T, where.swapaxes(0, 1), strict=True):
        pixels, seen = place[:, int(entry["axis"] == "column")], place[:, 0] > -1
        line = np.c_[np.ones(seen.sum()), value[seen]]
        yield fitted(line, pixels[seen]).round(3).tolist() if entry["axis"] else None


def candidates(variables: Variables, entries: list[Entry], steps: Steps) -> list[Candidate]:
    """The variables on these steps, with the values that the wrapper would give."""
    read, data = variables(steps.data.frames), steps.data
    values, seen = along(entries, read, data), read[[data.source, data.target]] != OFF_SCREEN
    return [
        Candidate(
            steps,
            variables.readouts[i],
            values[..., i].astype(float),
            e.get("reads", "latent"),
            e["levels"],
            e.get("period"),
            e.get("thing"),
            seen=seen[..., i],
        )
        for i, e in enumerate(entries)
    ]


def measured(
    variables: Variables, entries: list[Entry], steps: Steps, marks: list[Candidate]
) -> list[Entry]:
    """The entries, each with its agreement with a second opinion on these steps."""
    own, found = candidates(variables, entries, steps), []
    agreements = landmarks.agreements(own, [e["controllable"] for e in entries], marks)
    for i, e in enumerate(entries):
        if e.get("adds"):  # a count has no place, but the actions are a second opinion on it
            agreements[i] = accuracy(steps, own[i].values, e["adds"], e["levels"])
        found.append({"reliability": None} | e | {"agreement": agreements[i]})
    return found


def discover(folder: Path, encoder: Any, table: Transitions) -> Variables:
    """A run's variables, not yet judged or saved. `table` has latents and features as frames."""
    config, steps = read_config(folder), Steps(sample(table, SEARCHED))
    latents, width = latent_count(config), table.frames.shape[1]
    slots = getattr(encoder, "slots", None)
    found, entries = described(steps, search(steps, latents, slots and np.asarray(slots.anchor)))
    variables = Variables(entries, [v.readout for v in found], np.zeros(width), np.ones(width))
    known, where = variables(table.frames), places(entries, table.frames, latents, zoom_of(config))
    for entry, line in zip(entries, pixel_lines(entries, known, where), strict=True):
        entry["pixels"] = line
    return variables


def adopt(
    folder: Path, variables: Variables, held_out: Steps, marks: list[Candidate]
) -> list[Entry]:
    """Rate new variables, and save them as the run's. Gives their measured entries."""
    entries = measured(variables, variables.entries, held_out, marks)
    for own, entry in zip(variables.entries, entries, strict=True):
        own["reliability"] = entry["reliability"] = round(trust.reliability(entry), 3)
    (folder / MODEL).unlink(missing_ok=True)  # it was of other variables
    save_variables(folder, variables)
    return entries


def conclude(
    folder: Path,
    encoder: Any,
    data: tuple[Transitions, Transitions],
    tables: tuple[Transitions, Transitions],
    figures: bool,
) -> dict[str, Any]:
    """Find the variables, unless the run has them, and judge them on held-out data."""
    (train, held_out), (table, held_table) = data, tables
    steps, latents = Steps(held_table), latent_count(read_config(folder))
    saved = json.loads((folder / METRICS).read_bytes()) if (folder / METRICS).exists() else {}
    keep = "variables" in saved and (folder / VARIABLES).exists()
    marks = landmarks.landmarks(held_out)
    if keep:
        variables = read_variables(folder)
        entries = measured(variables, saved["variables"], steps, marks)
    else:
        entries = adopt(folder, variables := discover(folder, encoder, table), steps, marks)
        seeds.save_examples(folder, held_out)
    known, values = (along(entries, variables(each.frames), each)[0] for each in tables)
    if figures and entries:
        from acf_jax.variables import figure, film

        figure.draw(folder, entries, values, held_out)
        where = places(entries, held_table.frames[held_table.source], latents)
        film.save(folder / "variables.gif", entries, values, where, held_out, read_config(folder))
    metrics = {
        "action_names": list(train.action_names),
        "net_action_effects": net_action_effects(steps, latents),
        "variables": entries,
        "agreement": landmarks.steered_diagonal(candidates(variables, entries, steps), marks),
        "coverage": trust.coverage(values, held_out, known, train),
        "missed_actions": trust.missed_actions(entries, sample(train, 10_000)),
        "variable_scores": variable_scores(values, entries, held_out),
        "verdict_version": VERDICT_VERSION,
    }
    return metrics | {"verdict": trust.verdict(metrics), "warnings": trust.warnings(metrics)}
