"""The background, a thing's place, and the point that it swings about."""

import equinox as eqx
import jax
import numpy as np
import pytest

from acf_jax.slots.learning import calibrated, pivot
from acf_jax.slots.points import Points, background_of
from acf_jax.slots.things import PLACE, Slots


def test_a_thing_that_seldom_leaves_is_foreground_but_a_wall_of_one_room_is_not():
    frames = np.zeros((100, 32, 32, 3), np.uint8)
    frames[:, 4, :] = 200  # a wall
    frames[10:, 20:22, 20:22] = (255, 0, 0)  # a thing
    frames[-10:, :10], frames[-10:, 10:] = 0, 90  # the next room
    background = background_of(frames)[0]
    assert (background[4] == 200).all() and not background[5:].any()


def test_a_thing_that_seldom_leaves_is_foreground_on_a_floor_of_another_colour():
    frames = np.zeros((100, 32, 32, 3), np.uint8)
    frames[:, 20:] = 90
    floor = frames[0].copy()
    frames[10:, 25:27, 8:10] = (255, 0, 0)
    np.testing.assert_array_equal(background_of(frames)[0], floor)


def test_a_rod_points_at_a_pivot_that_it_does_not_reach():
    angles, true = np.linspace(0.3, 1.8, 50)[:, None], np.array([[20.0], [30.0]])
    places = true + np.stack([np.cos(angles), np.sin(angles)], 1) * np.linspace(4, 20, 30)
    anchor = places[:, :, 0].mean(0)[:, None]
    assert np.linalg.norm(anchor - true) > 3
    for _ in range(8):
        anchor = pivot(places, np.ones((50, 30, 1)), anchor, np.array([12.0]))
    np.testing.assert_allclose(anchor, true, atol=0.1)


def test_noise_raises_the_least_contrast_and_other_scenes_do_not():
    rng = np.random.default_rng(0)
    scenes = rng.integers(40, 216, (5, 16, 16, 3))[rng.integers(5, size=64)]
    assert background_of(scenes.astype(np.uint8))[1] == 12
    assert background_of((scenes + rng.integers(-20, 21, scenes.shape)).astype(np.uint8))[1] > 40


@pytest.mark.parametrize("trouble", ["a stray point of a wall", "a flash"])
def test_a_small_thing_is_found_in_spite_of(trouble):
    """The first 8 points are a sprite, and each of the other 20 stands for 100 pixels of a wall."""
    rng, shape, sprite = np.random.default_rng(0), (64, 64, 3), np.arange(28) < 8
    place, pixels = rng.uniform(0, 63, (200, 2, 28)), np.tile(np.where(sprite, 1.0, 100), (200, 1))
    place[..., sprite], look = place[..., :1], np.zeros((200, 28, 85), np.int8)
    look[:, sprite, 0] = 64
    if trouble == "a flash":
        pixels[:3, sprite] = 1000
    else:
        look[::2, -1, 0] = 64
    points = Points(look, place, np.ones((200, 28)), pixels, np.tile(1 * sprite, (200, 1)))
    slots = Slots(shape, key=jax.random.key(0))
    layers = (0 * slots.first).at[1, 0].set(9), (0 * slots.second).at[np.diag_indices(2)].set(9)
    slots = eqx.tree_at(lambda s: (s.first, s.second), slots, layers)  # that look is thing 1
    found = eqx.filter_jit(Slots.describe)(calibrated(slots, points, shape), points, shape)
    np.testing.assert_allclose(found[:, 1, PLACE], place[..., 0], atol=0.1)
