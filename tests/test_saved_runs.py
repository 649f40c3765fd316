"""Run folders in `saved/`, one a format version, must open in every later version of the code."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import acf
import common
import envs
import evaluate
from checkpoints import FORMAT_VERSION, named_leaves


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
    evaluate.main(evaluate.Args(ckpt=folder, rescore=True))
    after = json.loads((folder / "metrics.json").read_bytes())
    assert after["mean_diagonal"] == pytest.approx(before["mean_diagonal"], abs=0.02)
    assert after["held_out_losses"] == before["held_out_losses"] and (folder / "r2.png").exists()


def test_its_whole_training_state_resumes(folder):
    config = json.loads((folder / "config.json").read_bytes())
    # An edit to acf.py makes it another method, which is no change of format.
    config["method_hash"] = hashlib.sha256(Path(acf.__file__).read_bytes()).hexdigest()[:16]
    (folder / "config.json").write_text(json.dumps(config))
    with np.load(folder / "state.npz") as archive:
        state = dict(archive)
    settings = {k: v for k, v in config["args"].items() if k != "read"}
    args = acf.Args(**settings | {"out": folder, "resume": True})
    [run] = common.start(args, acf.__file__, acf.init)
    run.close()
    loaded = {name: np.asarray(leaf)[0] for name, leaf in named_leaves(run.state).items()}
    np.testing.assert_equal(loaded, state)
