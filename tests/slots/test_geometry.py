"""The background, and the point that a thing swings about."""

import numpy as np

from acf_jax.slots.learning import pivot
from acf_jax.slots.points import background_of


def test_a_thing_that_seldom_leaves_is_foreground_but_a_wall_of_one_room_is_not():
    frames = np.zeros((100, 32, 32, 3), np.uint8)
    frames[:, 4, :] = 200  # a wall
    frames[10:, 20:22, 20:22] = (255, 0, 0)  # a thing
    frames[-10:, :10], frames[-10:, 10:] = 0, 90  # the next room
    background = background_of(frames)[0]
    assert (background[4] == 200).all() and not background[5:].any()


def test_a_rod_points_at_a_pivot_that_it_does_not_reach():
    angles, true = np.linspace(0.3, 1.8, 50)[:, None], np.array([[20.0], [30.0]])
    places = true + np.stack([np.cos(angles), np.sin(angles)], 1) * np.linspace(4, 20, 30)
    anchor = places[:, :, 0].mean(0)[:, None]
    assert np.linalg.norm(anchor - true) > 3
    for _ in range(8):
        anchor = pivot(places, np.ones((50, 30, 1)), anchor, np.array([12.0]))
    np.testing.assert_allclose(anchor, true, atol=0.1)
