import jax
import numpy as np
import pytest
from conftest import clean_arrays, saved

from acf_jax.data import batches
from acf_jax.nets import cnn, encoder, patches
from acf_jax.nets.encoder import Encoder
from acf_jax.nets.layers import Linear, product
from acf_jax.readers import load as transitions
from acf_jax.training import devices


def outputs(data, rows):
    batch = data.batch(rows, 0)
    encoder = Encoder(data.mean, data.scale, 3, key=jax.random.key(0))
    value, grads = jax.value_and_grad(lambda e: (e.features(batch.frames) ** 2).sum())(encoder)
    return value, grads.first.weight, grads.position.weight, batch.values(np.arange(data.mean.size))


@pytest.mark.parametrize(("size", "block"), [(100, 512), (3, 8), (100, 8)])
def test_the_patch_index_changes_no_value_or_gradient(size, block, monkeypatch):
    data = transitions.load(saved(clean_arrays()))
    plain = batches.Data.of(data)
    like = encoder.Encoder(plain.mean, plain.scale, 3, key=jax.random.key(0))
    indexed = batches.indexed(plain, like)
    assert isinstance(indexed.frames, patches.Patches)
    other = batches.indexed(batches.Data.of(transitions.load(saved(clean_arrays(seed=1)))), like)
    monkeypatch.setattr(encoder, "BLOCK", block)  # a table of many blocks is embedded in part
    padded = jax.tree.map(lambda a: a[0], devices.stack([indexed, other]))
    for a, b in zip(
        *(jax.jit(lambda d: outputs(d, np.arange(size)))(d) for d in (plain, padded)), strict=True
    ):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4)


def test_a_gpu_gets_whole_images_in_place_of_a_large_index(monkeypatch):
    frames = clean_arrays()["observations"]
    like = Encoder(frames.mean(0), 1.0, 3, key=jax.random.key(0))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert isinstance(like.index(frames), patches.Patches)
    monkeypatch.setattr(encoder, "BLOCK", 8)
    assert like.index(frames) is frames


def test_noisy_images_are_not_indexed():
    assert (
        patches.index(np.random.default_rng(0).integers(256, size=(500, 16, 16, 3), dtype=np.uint8))
        is None
    )


@pytest.mark.parametrize("shape", [(84, 84, 1), (210, 160, 3), (3, 5, 3)])
def test_cutting_keeps_every_pixel_of_any_size(shape):
    images = np.random.default_rng(0).integers(1, 256, (2, *shape), dtype=np.uint8)
    cut = patches.cut(images)
    assert cut.shape[:2] == (2, 64)
    np.testing.assert_array_equal(np.sort(cut[cut > 0]), np.sort(images.ravel()))


@pytest.mark.parametrize(("kernel", "stride"), [(4, 4), (4, 2)])
def test_the_cnns_matrix_product_is_a_convolution(kernel, stride):
    x = jax.random.normal(jax.random.key(0), (2, 8, 12, 3))
    layer, form = Linear(kernel**2 * 3, 5, key=jax.random.key(1)), ("NHWC", "HWIO", "NHWC")
    weight = cnn.kernel_of(layer, kernel, stride)
    expected = jax.lax.conv_general_dilated(x, weight, (stride,) * 2, "SAME", None, None, form)
    np.testing.assert_allclose(
        cnn.convolve(x, layer, kernel, stride), expected + layer.bias, atol=1e-4
    )


def test_the_cnn_gives_a_frame_the_same_features_in_a_batch_of_any_size():
    images = np.random.default_rng(0).integers(256, size=(131, 16, 20, 3), dtype=np.uint8)
    network = cnn.CNN(images.mean(0), 70.0, 3, key=jax.random.key(0))
    few, features = [0, 65, 66, 130], jax.jit(cnn.CNN.features)
    whole = np.asarray(features(network, images))
    np.testing.assert_allclose(whole[few], features(network, images[few]), atol=1e-5)


@pytest.mark.parametrize("derivative", [jax.jacrev, jax.jacfwd])
def test_the_fast_product_has_a_plain_ones_derivatives(derivative):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(2, 3, 4)), rng.normal(size=(4, 5))
    found, expected = (derivative(f, (0, 1))(x, weight) for f in (product, jax.numpy.matmul))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-6)
