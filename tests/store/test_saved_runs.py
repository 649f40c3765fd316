"""Run folders in `saved/`, one a format version, must open in every later version of the code."""

import dataclasses
import hashlib
import importlib
import json
import shutil
import typing
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, python

import acf
import common
import envs
import evaluate
from acf_jax.errors import InputError
from acf_jax.scoring.scores import mcc
from acf_jax.store import released
from acf_jax.store.checkpoints import FORMAT_VERSION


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


UNFINISHED = ROOT / "tests" / "saved" / "unfinished"  # stopped after 5 of 10 steps by release 0.1
FLAGS = {"data": "dots.npz", "noop": 2, "steps": 10, "batch_size": 32, "latent_dim": 3}


def unfinished(method):
    shutil.copy(UNFINISHED / "dots.npz", "dots.npz")
    return shutil.copytree(UNFINISHED / method, Path("runs", method, "dots-seed0"))


def assert_ends_as_it_did(folder):
    def weights(path):
        with np.load(path) as archive:
            return np.concatenate([archive[name].ravel() for name in names])

    names = np.load(folder / "finished.npz").files
    released, now = weights(folder / "finished.npz"), weights(folder / "state.npz")
    moved = np.abs(released - weights(UNFINISHED / folder.parent.name / "state.npz")).mean()
    assert np.abs(now - released).mean() < 0.01 * moved  # another processor rounds otherwise
    assert (folder / "metrics.json").exists() and list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("method", ["acf", "acf_sparse", "gcl", "dms", "msa"])
def test_the_old_command_resumes_a_released_run_to_the_released_weights(method):
    folder, module = unfinished(method), importlib.import_module(method)
    today = hashlib.sha256(Path(module.__file__).read_bytes()).hexdigest()[:16]
    assert released.SHIPPED[method] == today, "put today's hash in acf_jax/store/released.py"
    module.main(module.Args(**FLAGS, figures=False, resume=True))
    assert_ends_as_it_did(folder)


@pytest.mark.parametrize("method", ["acf", "dms"])
def test_a_released_method_file_trains_unchanged(method):
    folder = unfinished(method)
    shutil.copy(UNFINISHED / f"{method}.py.txt", f"{method}.py")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in FLAGS.items()]
    done = python(f"{method}.py", *flags, "--no-figures", "--resume")
    assert done.returncode == 0, done.stderr
    assert_ends_as_it_did(folder)


def test_an_edited_file_or_a_new_setting_does_not_resume_a_released_run():
    folder = unfinished("acf")
    args = acf.Args(**FLAGS, out=folder, resume=True)
    Path("acf.py").write_text(Path(acf.__file__).read_text("utf-8") + "# edited", "utf-8")
    with pytest.raises(InputError, match="the method's file"):
        next(common.start(args, "acf.py", acf.init))
    with pytest.raises(InputError, match="--encoder .it was patches"):
        acf.main(dataclasses.replace(args, encoder="cnn"))


def test_every_released_name_is_still_there():
    for module, names in json.loads((ROOT / "tests/saved/names.json").read_bytes()).items():
        found = importlib.import_module(module)
        assert not [name for name in names.split() if not hasattr(found, name)], module


def test_the_annotations_of_a_world_resolve_as_they_did_in_the_release():
    assert typing.get_type_hints(envs.Env)["factor_names"] == tuple[str, ...]


def test_saved_variables_and_their_model_are_read_as_they_were():
    folder, data = ROOT / "tests/saved/format2", envs.collect("taxi", 10_000, held_out=True)
    values = common.load_variables(folder)(data.frames[data.source])
    entries = json.loads((folder / "variables.json").read_bytes())
    recorded = json.loads((folder / "metrics.json").read_bytes())["variable_scores"]["mcc"]
    assert values.shape == (10_000, len(entries))
    assert mcc(values, data.factors) == pytest.approx(recorded, abs=2e-3)
    assert common.load_planner(folder).search.model.matched.tolist() == [True, False]
