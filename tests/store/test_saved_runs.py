"""Run folders in `saved/`, one a format version, must open in every later version of the code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, python, saved, unlabelled

import common
import envs
import evaluate
from acf_jax.scoring.scores import mcc
from acf_jax.store.configs import FORMAT_VERSION, VERDICT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, in_an_empty_folder):
    return shutil.copytree(ROOT / "tests" / "saved" / f"format{request.param}", Path("run"))


def test_its_encoder_gives_the_latents_that_it_gave(folder):
    data = envs.collect("taxi", 10_000, held_out=True)
    latents = np.asarray(common.load_encoder(folder)(data.frames[data.source]))
    recorded = json.loads((folder / "metrics.json").read_bytes())["latent_std"]
    np.testing.assert_allclose(latents.std(0), recorded, rtol=2e-3)


def test_it_is_scored_and_drawn_again(folder):
    before = json.loads((folder / "metrics.json").read_bytes())
    kept = {path: path.read_bytes() for path in (*folder.glob("*.npz"), *folder.glob("v*.json"))}
    evaluate.main(evaluate.Args(ckpt=folder, rescore=True))
    after = json.loads((folder / "metrics.json").read_bytes())
    assert after["mean_diagonal"] == pytest.approx(before["mean_diagonal"], abs=0.02)
    assert after["held_out_losses"] == before["held_out_losses"] and (folder / "r2.png").exists()
    assert after["verdict_version"] == VERDICT_VERSION and 0 <= after["verdict"] <= 1
    assert len(after["variables"]) == len(before.get("variables", after["variables"]))
    assert kept == {path: path.read_bytes() for path in kept}


@pytest.mark.parametrize("method", ["acf", "dms", "acstate"])
def test_a_copy_of_a_released_method_file_trains_as_todays_does(method):
    shutil.copy(ROOT / f"tests/saved/released/{method}.py.txt", "mine.py")
    flags = "--noop 2 --steps 10 --no-figures --out run".split()
    done = python("mine.py", "--data", saved(unlabelled()), *flags)
    assert done.returncode == 0, done.stderr
    pinned = json.loads((ROOT / "tests/saved/first_losses.json").read_bytes())[method]
    total = json.loads(Path("run/metrics.json").read_bytes())["held_out_losses"]["total"]
    assert total == pytest.approx(pinned["held-out total"], rel=5e-3)


def test_saved_variables_and_their_model_are_read_as_they_were():
    folder, data = ROOT / "tests/saved/format2", envs.collect("taxi", 10_000, held_out=True)
    values = common.load_variables(folder)(data.frames[data.source])
    entries = json.loads((folder / "variables.json").read_bytes())
    recorded = json.loads((folder / "metrics.json").read_bytes())["variable_scores"]["mcc"]
    assert values.shape == (10_000, len(entries))
    assert mcc(values, data.factors) == pytest.approx(recorded, abs=2e-3)
    assert common.load_planner(folder).search.model.matched.tolist() == [True, False]
