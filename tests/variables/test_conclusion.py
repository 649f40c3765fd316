"""What a finished run holds and prints of its variables, and loading them."""

import dataclasses
import json
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import SMALL, clean_arrays, saved

import acf
from acf_jax.data.transitions import Transitions
from acf_jax.errors import InputError
from acf_jax.scoring.scores import score
from acf_jax.variables.scores import r2_of_means, variable_scores
from acf_jax.worlds import builtin
from common import load_variables


def test_seeds_end_with_variables_that_load_and_are_compared(short_chunks, capsys):
    arrays = clean_arrays()
    arrays["action_names"] = np.array(["$x_1", "b", "no-op", "d", "e"])
    small = SMALL | {"figures": True, "variables": True, "num_seeds": 2}
    acf.main(acf.Args(data=saved(arrays), noop=2, out=Path("run"), **small))
    printed, folders = capsys.readouterr().out, sorted(Path("run").iterdir())
    metrics = [json.loads((folder / "metrics.json").read_text()) for folder in folders]
    best = folders[np.argmax([m["verdict"] for m in metrics])]
    assert "depends on" in printed and "seeds agree on" in printed
    assert f"best seed: {best}" in printed and (best / "variables.png").exists()

    entries, images = json.loads((best / "variables.json").read_text()), arrays["observations"]
    assert entries and all(0 <= entry["reliability"] <= 1 for entry in entries)
    read = load_variables(best)
    values = read(images)
    assert values.shape == (len(images), len(entries))
    assert read(images[7]) == pytest.approx(values[7], abs=1e-3)
    assert np.allclose(jax.jit(read)(images), values, atol=1e-3)

    (best / "variables.json").write_text(json.dumps(entries * 2))
    with pytest.raises(InputError, match="not those of variables.json"):
        load_variables(best)
    (best / "variables.npz").unlink()
    with pytest.raises(InputError, match=r"evaluate\.py --ckpt"):
        load_variables(best)


def test_the_shortcuts_in_scoring_variables_give_what_the_regressor_would():
    rng, rows = np.random.default_rng(0), np.arange(2000)
    level, latent = rng.integers(10, size=2000), rng.normal(size=2000)
    factors = np.c_[rng.permutation(10)[level] + rng.normal(size=2000), np.tanh(latent) + level / 9]
    data = Transitions(factors, rows, rows, rows * 0, rows // 10, ("a",), factors=factors)
    data = dataclasses.replace(data, factor_names=("a", "b"), controllable=(True, False))
    values = np.c_[level, latent]
    full = score(values, factors, data.episodes, controllable=data.controllable)
    entries = [{"levels": 10, "latents": [0]}, {"levels": None, "latents": [1]}]
    quick = variable_scores(values, entries, data)
    for key in ("r2", "mean_diagonal", "controllable_diagonal", "max_off_diagonal"):
        assert np.allclose(quick[key], full[key], atol=0.02), key


def test_a_level_that_the_fitting_half_never_saw_is_still_read():
    levels = np.arange(200) % 5
    fit = np.flatnonzero(levels < 4)
    assert r2_of_means(levels, 2.0 * levels[:, None], fit, np.arange(200)) > 0.99


def test_wander_pays_for_standing_under_the_green_wanderer():
    data = builtin.collect("wander", 2000, seed=100)
    frames = data.frames[data.target]
    white, green = (
        (frames == colour).all(-1).any(1).argmax(1) for colour in ((255,) * 3, (50, 200, 70))
    )
    assert np.array_equal(data.rewards, white == green) and 0.1 < data.rewards.mean() < 0.25
    assert len(np.unique(data.frames[data.source], axis=0)) == len(np.unique(data.factors, axis=0))
