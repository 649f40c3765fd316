"""Variables that only the actions give away, in a table that mixes them with each episode's own."""

import numpy as np
import pytest

from acf_jax.data.transitions import Transitions
from acf_jax.variables.proposals import Source
from acf_jax.variables.readout import Readout
from acf_jax.variables.refinement import Refiner
from acf_jax.variables.search import side_effect
from acf_jax.variables.steps import Candidate, Steps
from acf_jax.variables.tallies import tallies

EPISODES, LENGTH = 100, 60
RNG = np.random.default_rng(0)
ACTIONS = RNG.integers(4, size=(EPISODES, LENGTH))  # left, right, forward, and grab if it can
TURNS = np.c_[RNG.integers(4, size=EPISODES), np.array([-1, 1, 0, 0])[ACTIONS]]
GRABS = np.c_[np.zeros(EPISODES, int), (ACTIONS == 3) & (RNG.random(ACTIONS.shape) < 0.1)]
HEADING, HELD = TURNS.cumsum(1).ravel() % 4, GRABS.cumsum(1).ravel() % 2
PLACE = np.c_[np.zeros(EPISODES), ACTIONS == 2].cumsum(1).ravel() / 10
LAYOUT = RNG.normal(size=(EPISODES, 5)).repeat(LENGTH + 1, 0)


def steps_of(table):
    episode = np.arange(EPISODES).repeat(LENGTH)
    source, frames = np.arange(len(episode)) + episode, table.astype(np.float32)
    return Steps(Transitions(frames, source, source + 1, ACTIONS.ravel(), episode, tuple("lrfg")))


def counted(*columns):
    table = np.column_stack(columns)
    steps = steps_of(table @ np.random.default_rng(1).normal(size=(table.shape[1], 20)))
    return steps, list(tallies(steps, Refiner(steps, slice(0, 20)), []))


def test_a_heading_and_a_switch_are_read_from_mixed_columns():
    steps, (switch, heading) = counted(np.eye(4)[HEADING], HELD, PLACE, LAYOUT)
    assert switch.adds == (0, 0, 0, 1) and heading.adds in ((1, 3, 0, 0), (3, 1, 0, 0))
    assert (switch.values == HELD[steps.ends]).all()
    assert heading.levels == len(set(zip(heading.values[0], HEADING[steps.ends[0]], strict=True)))


@pytest.mark.parametrize(("blind", "expected"), [(False, "absence"), (True, "count")])
def test_a_thing_stands_for_a_switch_unless_it_misses_whole_episodes(blind, expected):
    idle = ~GRABS.any(1).repeat(LENGTH + 1)  # where being wrong throughout misses no flip
    steps = steps_of(np.c_[HELD, PLACE, LAYOUT])
    unread, gone = Readout(np.zeros((1, 2)), np.zeros((1, 2))), HELD | (blind & idle)
    thing = Candidate(steps, unread, gone[steps.ends] * 1.0, "absence", 2, thing=0)
    assert [c.reads for c in tallies(steps, Refiner(steps, slice(0, 7)), [thing])] == [expected]


def test_an_action_that_seldom_does_something_else_is_no_switch():
    drift = (GRABS * np.random.default_rng(2).normal(size=GRABS.shape)).cumsum(1).ravel()
    assert counted(drift + LAYOUT[:, 0], PLACE, LAYOUT[:, 1:])[1] == []


@pytest.mark.parametrize(("moving", "expected"), [(HELD, True), (PLACE, False), (0, False)])
def test_what_moves_only_with_a_discrete_variable_is_a_side_effect(moving, expected):
    steps = steps_of((LAYOUT[:, 0] + moving * LAYOUT[:, 1])[:, None])
    unread = Readout(np.zeros((1, 2)), np.zeros((1, 2)))
    held = Candidate(steps, unread, HELD[steps.ends] * 1.0, "count", 2)
    assert side_effect(Source(steps).linear(0, "latent"), [held]) == expected
