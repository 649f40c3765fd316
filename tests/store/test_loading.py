import json
import os
import pickle
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import ROOT, python

from acf_jax.errors import InputError
from acf_jax.store.loading import load_encoder

SAVED = ROOT / "tests" / "saved" / "format1"
CONFIG = json.loads((SAVED / "config.json").read_text())
FRAMES = np.random.default_rng(0).integers(256, size=(3, *CONFIG["image_shape"]), dtype=np.uint8)


class Tensor:
    def __array__(self, dtype=None, copy=None):
        return FRAMES


def test_raw_observations_alone_in_a_batch_and_under_jit():
    expected, raw = load_encoder(SAVED)(FRAMES), FRAMES.repeat(3, 1).repeat(2, 2)
    shutil.copytree(SAVED, "run")
    preparation = {
        "parts": [{"keys": [], "shape": raw.shape[1:]}],
        "shape": FRAMES.shape[1:],
        "stack": 1,
    }
    Path("run/config.json").write_text(json.dumps(CONFIG | {"preparation": preparation}))
    encode = load_encoder("run")
    np.testing.assert_allclose(jax.jit(encode)(raw), expected, atol=1e-5)  # the first call
    for given in (raw, list(raw), FRAMES, Tensor()):
        np.testing.assert_array_equal(encode(given), expected)
    np.testing.assert_allclose(encode(raw[1]), expected[1], atol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encode))(raw), expected)
    for given, cause in ((raw * 1.0, "uint8"), (raw[:, 1:], "shape"), ("text", "numbers")):
        with pytest.raises(InputError, match=cause):
            encode(given)


def test_a_bad_folder_is_reported_at_once():
    shutil.copytree(SAVED, "run", ignore=shutil.ignore_patterns("encoder.npz"))
    with pytest.raises(InputError, match="encoder.npz is missing"):
        load_encoder("run")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("imported_first", [True, False])
def test_a_forked_worker_works_or_stops_with_the_fix(imported_first):
    script = f"""
import multiprocessing, jax, numpy as np

def load():
    from acf_jax.store.loading import load_encoder
    return load_encoder({str(SAVED)!r})

def work():
    print("latents", (encode or load())(np.zeros({FRAMES.shape}, np.uint8)).shape, flush=True)

def fork():
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start(), worker.join(120), worker.kill()

encode = {imported_first} and load()
if encode:
    fork()
jax.numpy.ones(2).block_until_ready()
fork()
"""
    done = python("-c", script)
    assert done.stdout.count("latents (3, ") == imported_first, done.stderr
    assert done.stderr.count("start workers with 'spawn'") == 1
