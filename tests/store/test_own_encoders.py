"""Encoders other than the patch encoder: they train, resume, load and are scored."""

import dataclasses
import json
import re
import runpy
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import ROOT, SMALL, clean_arrays, same_weights, saved, unlabelled

import acf
import common
import dms
import evaluate
from acf_jax.errors import InputError
from acf_jax.training import group

ARRAYS = clean_arrays()
IMAGES = ARRAYS["observations"]


def test_the_documented_encoder_trains_resumes_and_loads_without_its_script(monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/runs.md").read_text("utf-8"), re.S)
    copy = (ROOT / "acf.py").read_text("utf-8").replace("def init(", f"{code}\n\ndef init(")
    copy = copy.replace("common.ENCODERS[args.encoder]", "MyEncoder")
    head = "eqx.nn.MLP(k, a, 32, 1, key=keys[1])"  # which is written for one example
    Path("mine.py").write_text(copy.replace("MLP(k, 32, a, key=keys[1])", head), "utf-8")
    mine, args = runpy.run_path("mine.py"), acf.Args(data=saved(ARRAYS), noop=2, **SMALL)
    monkeypatch.setattr(group, "CHUNK", 10)
    mine["main"](dataclasses.replace(args, out=Path("whole")))
    [run] = common.start(args, "mine.py", mine["init"])
    untrained = common.load_encoder(run.folders[0])(IMAGES)
    run.log(*mine["train_chunk"](run.state, run.data, run.args, run.chunk))
    run.close()
    halfway = jax.tree.map(lambda a: a[0] if eqx.is_array(a) else a, run.state.model.encoder)
    encode = common.load_encoder(run.folders[0])
    np.testing.assert_allclose(jax.jit(encode)(IMAGES[:7]), halfway(IMAGES[:7]), atol=1e-5)
    assert np.abs(encode(IMAGES) - untrained).max() > 0.01

    mine["main"](dataclasses.replace(args, resume=True))
    assert same_weights("whole", run.folders[0])
    Path("mine.py").unlink()
    Path("whole/metrics.json").unlink()
    evaluate.main(evaluate.Args(ckpt=Path("whole")))
    assert json.loads(Path("whole/metrics.json").read_text())["mean_diagonal"] > 0

    expected = common.load_encoder("whole")(IMAGES[:7])
    monkeypatch.setattr("jax.export.minimum_supported_calling_convention_version", 10**6)
    np.testing.assert_allclose(common.load_encoder("whole")(IMAGES[:7]), expected, atol=1e-5)
    Path("whole/encoder.stablehlo").write_bytes(b"a form that this JAX no longer reads")
    np.testing.assert_allclose(common.load_encoder("whole")(IMAGES[:7]), expected, atol=1e-5)


def test_the_cnn_trains_and_loads_under_dms_which_draws_its_graph():
    flags = SMALL | {"encoder": "cnn", "figures": True}
    dms.main(dms.Args(data=saved(unlabelled()), out=Path("run"), **flags))
    assert Path("run/graph.png").exists()
    assert json.loads(Path("run/config.json").read_text())["encoder"] == "cnn"
    encode = common.load_encoder("run")
    assert encode(IMAGES).std(0).min() > 0.01
    np.testing.assert_allclose(encode(IMAGES[3:4]), encode(IMAGES)[3:4], atol=1e-4)


class Own(eqx.Module):
    weight: jax.Array
    after: object = eqx.field(static=True)

    def __call__(self, images):
        return self.after(images.reshape(len(images), -1) @ self.weight)


@pytest.mark.parametrize(
    ("kind", "after", "cause"),
    [
        ("float32", lambda z: z - z.mean(0), "depend on the rest of its batch"),
        ("float32", lambda z: z[:, 0], "must give each observation a vector"),
        ("float32", lambda z: jax.pure_callback(np.tanh, z, z), "jax.export failed"),
        ("bfloat16", lambda z: z, "encoder.weight cannot be saved"),
    ],
)
def test_a_model_that_cannot_be_saved_fails_before_training(kind, after, cause):
    def init(key, data, args):
        encoder = Own(jax.random.normal(key, (data.mean.size, 3), kind), after)
        return common.State(acf.Model(encoder, None, None), None, key, jnp.int32(0))

    with pytest.raises(InputError, match=cause):
        next(common.start(acf.Args(data=saved(ARRAYS), **SMALL), acf.__file__, init))
    assert not Path("runs").exists()


def test_a_module_for_one_example_is_mapped_even_over_a_square_batch():
    layer, x = eqx.nn.Linear(4, 4, key=jax.random.key(0)), jnp.arange(16.0).reshape(4, 4)
    np.testing.assert_allclose(common.apply(layer, x), x @ layer.weight.T + layer.bias, rtol=1e-5)
