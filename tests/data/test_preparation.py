import jax
import numpy as np
import pytest

from acf_jax.data.preparation import prepare
from acf_jax.errors import InputError

RNG = np.random.default_rng(0)


def of_images(raw, shape, keys=(), **more):
    return {"parts": [{"keys": keys, "shape": raw, **more}], "shape": shape, "stack": 1}


@pytest.mark.parametrize(("old", "new"), [((21, 16), (6, 6)), ((8, 12), (4, 3)), ((7, 5), (7, 2))])
def test_shrinking_is_the_mean_of_each_area_in_numpy_and_under_jit(old, new):
    images = RNG.integers(256, size=(2, *old, 3), dtype=np.uint8)
    fine = images.repeat(new[0], 1).repeat(new[1], 2)
    exact = fine.reshape(2, new[0], old[0], new[1], old[1], 3).mean((2, 4))
    preparation = of_images((*old, 3), (*new, 3))
    for frames in (
        prepare(preparation, images),
        jax.jit(lambda x: prepare(preparation, x))(images),
    ):
        assert frames.dtype == np.uint8 and np.abs(frames - exact).max() < 0.501
        np.testing.assert_array_equal(prepare(preparation, frames), frames)
    np.testing.assert_array_equal(prepare(preparation, images[1]), prepare(preparation, images)[1])


def test_floats_with_channels_first_and_alpha_from_a_dictionary():
    frames = RNG.integers(256, size=(2, 5, 6, 3), dtype=np.uint8)
    raw = np.concatenate([frames / 255, np.ones((2, 5, 6, 1))], -1).transpose(0, 3, 1, 2)
    preparation = of_images((4, 5, 6), (5, 6, 3), ["a", "b"], channels_first=True, gain=255)
    for given in (raw, {"a": {"b": raw}, "text": "go"}, frames):
        np.testing.assert_array_equal(prepare(preparation, given), frames)
    for given, cause in ((raw * 255, "0 to 1"), ({"c": raw}, "lacks 'a'"), (raw[..., 1:], "shape")):
        with pytest.raises(InputError, match=cause):
            prepare(preparation, given)
    with pytest.raises(InputError, match="0 to 255"):
        prepare(of_images((4, 5, 6), (5, 6, 3), channels_first=True, gain=1), raw)


def test_a_state_of_categories_and_numbers_is_stacked_oldest_first():
    parts = [{"keys": ["k"], "shape": [], "levels": 2, "start": 5}, {"keys": ["x"], "shape": [1]}]
    preparation = {"parts": parts, "shape": [3], "stack": 2}
    raw = {"k": [5, 6], "x": [[0.5], [0.25]]}
    assert prepare(preparation, raw).tolist() == [1, 0, 0.5, 0, 1, 0.25]
    with pytest.raises(InputError, match="FrameStackObservation"):
        prepare(preparation, {"k": 5, "x": [0.5]})
