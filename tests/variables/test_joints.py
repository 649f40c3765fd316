"""What swings, and what only moves."""

import numpy as np
import pytest

from acf_jax.slots.things import AREA, BEARING, COLUMNS, PLACE, SEEN, SIZE, THINGS
from acf_jax.variables import joints, proposals
from acf_jax.variables.steps import Steps
from common import Transitions

RNG = np.random.default_rng(0)
FIRST, SECOND = 0.2 * RNG.normal(size=(2, 3000)).cumsum(1)
SCATTER = RNG.uniform(-20, 20, (3000, 2))


def towards(angle):
    return np.c_[np.sin(angle), np.cos(angle)]


def test_a_circle_has_its_centre_and_a_line_or_a_cloud_has_none():
    np.testing.assert_allclose(joints.circle([3, 4] + 10 * towards(FIRST)), [3, 4], atol=1e-3)
    assert joints.circle(SCATTER) is None
    assert joints.circle(100 * towards(0.1 * np.sin(FIRST))) is None


def test_a_rod_is_hinged_at_its_end_and_not_on_what_is_far_off():
    sizes = 6 * np.abs(way := towards(0.5 * np.sin(FIRST))) + 1
    assert joints.hinged(10 * way, sizes, 1) and not joints.hinged(40 * way, sizes, 1)
    assert joints.hinged(20 * way, sizes, 4) and not joints.hinged(20 * way, sizes, 0)
    assert not joints.hinged(SCATTER, sizes, 1)


def test_a_pole_swings_on_its_cart_and_its_tip_is_no_further_thing():
    table, rows = np.zeros((len(FIRST), THINGS, COLUMNS), np.float32), np.arange(len(FIRST) - 1)
    cart, lean = np.c_[0 * FIRST + 95, 64 + 8 * np.sin(SECOND)], 0.2 * np.sin(FIRST)
    up = np.c_[-np.cos(lean), np.sin(lean)]
    for k, (area, height, size) in enumerate([(5, 39, 1), (37, 22, 8.6), (88, 0, 3)]):
        table[:, k, [SEEN, AREA, *SIZE]] = 1, area, size, min(size, 3 if area > 50 else 1)
        table[:, k, PLACE] = cart + height * up
    data = Transitions(
        table.reshape(len(table), -1), rows, rows + 1, rows % 2, 0 * rows, ("a", "b")
    )
    found = list(proposals.of_things(Steps(data), 0, np.full((2, THINGS), 64.0)))
    assert [(each.thing, each.reads) for each in found] == [(1, "angle"), (2, "column")]
    assert abs(np.corrcoef(found[0].values[0], lean[:-1])[0, 1]) > 0.99


@pytest.mark.parametrize("count", [1, 2])
def test_a_body_with_no_slot_gives_its_joints_through_the_whole_foreground(count):
    table, rows = np.zeros((len(FIRST), THINGS, COLUMNS), np.float32), np.arange(len(FIRST) - 1)
    whole = table[:, -1]
    whole[:, [SEEN, AREA, *SIZE]] = 1, 50, 5, 5
    whole[:, BEARING] = towards(FIRST)
    whole[:, PLACE] = 64 + 15 * towards(FIRST) + 6 * (count - 1) * towards(FIRST + SECOND)
    data = Transitions(
        table.reshape(len(table), -1), rows, rows + 1, rows % 2, 0 * rows, ("a", "b")
    )
    found = list(proposals.of_things(Steps(data), 0, np.full((2, THINGS), 64.0)))
    assert len(found) == count
    for joint, true in zip(found, (FIRST, SECOND), strict=False):
        assert abs(np.exp(1j * (joint.values[0] - true[:-1])).mean()) > 0.99
