"""The label-free scores of variables, in a scene whose true factors are known."""

import dataclasses

import numpy as np
import pytest

from acf_jax.data.transitions import Transitions
from acf_jax.variables import landmarks, trust
from acf_jax.variables.steps import Candidate

MOVES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])


@pytest.fixture(scope="module")
def scene():
    """A red player, a blue wanderer, and a red score that seldom changes."""
    rng, (episodes, length) = np.random.default_rng(0), (60, 25)
    actions = rng.integers(5, size=(length, episodes))
    states = [rng.integers(10, size=(episodes, 3))]
    for move in MOVES[actions]:
        states.append((states[-1] + np.c_[move, rng.integers(-1, 2, episodes)]).clip(0, 9))
    states = np.stack(states, 1).reshape(-1, 3)
    frames = np.zeros((len(states), 30, 24, 3), np.uint8)
    for n, (row, column, wanderer) in enumerate(2 * states):
        frames[n, 4 + row :, column:][:2, :2, 0] = frames[n, 27:, wanderer:][:2, :2, 2] = 255
        frames[n, :2, 4 * (n // 300) :][:, :4, 0] = 255
    episode = np.arange(episodes).repeat(length)
    source = np.arange(len(episode)) + episode
    data = Transitions(frames, source, source + 1, actions.T.ravel(), episode, tuple("abcde"), 0)
    return data, landmarks.landmarks(data), *states[source].T.astype(float)


def variables(found, columns, thing=None):
    """Each column holds a value before each step, which is also the one after the last."""
    like = found[0] if found else Candidate(None, None, None, "latent")
    pairs = (
        np.stack([c, np.where(np.arange(len(c)) % 25 < 24, np.roll(c, -1), c)]) for c in columns
    )
    return [dataclasses.replace(like, values=pair, thing=thing, seen=None) for pair in pairs]


def diagonal(found, *columns, thing=None):
    return landmarks.steered_diagonal(variables(found, columns, thing), found)


def reliabilities(found, columns, thing=None, controllable=True):
    flags = [controllable] * len(columns)
    agreements = landmarks.agreements(variables(found, columns, thing), flags, found)
    return [trust.reliability({"agreement": each}) for each in agreements]


def rated(found, columns, thing=None, controllable=True):
    return [each > 0.8 for each in reliabilities(found, columns, thing, controllable)]


def mixed(found, row, wanderer):
    """The landmark of the player's row, and one of a colour that it shares with the wanderer."""
    own, other = (
        max(found, key=lambda c: np.corrcoef(c.values[0], y)[0, 1]) for y in (row, wanderer)
    )
    return own, dataclasses.replace(own, values=own.values + 0.8 * other.values)


def test_the_diagonal_is_of_what_the_actions_move_and_each_thing_needs_its_own_variable(scene):
    _, found, row, column, wanderer = scene
    assert diagonal(found, np.exp(-row / 3), column) > 0.85  # red's tilt is the score's too
    assert diagonal(found, row, wanderer) == pytest.approx(0.5, abs=0.1)
    assert diagonal(found, row + column, row - column) == pytest.approx(0.5, abs=0.1)
    assert diagonal(found, 10 * row + column) < 0.6


def test_a_mixture_is_not_vouched_for_by_a_colour_that_mixes_as_it_does(scene):
    _, found, row, column, wanderer = scene
    own, shared = mixed(found, row, wanderer)
    assert diagonal([own, shared], shared.values[0]) < 0.8 < diagonal([own, shared], row)


def test_a_thing_that_is_better_steered_than_its_only_landmark_takes_less_of_the_blame(scene):
    _, found, row, _, wanderer = scene
    only = mixed(found, row, wanderer)[1:]
    assert diagonal(only, row, thing=0) > diagonal(only, row) + 0.05
    assert diagonal(only, wanderer, thing=0) < diagonal(only, wanderer) - 0.05
    idle = mixed(found, wanderer, wanderer)[:1]  # of no merit, and no witness for the player
    assert diagonal(idle, row, thing=0) < 0.6


def test_a_true_factor_is_reliable_whoever_moves_it_and_a_mixture_is_not(scene):
    _, found, row, column, wanderer = scene
    for true, controllable in ((row, True), (wanderer, False)):
        own, *mixtures = reliabilities(
            found, [true, row + wanderer, row + column], None, controllable
        )
        assert own > 0.8 and max(mixtures) < 0.3
    assert rated(found, [wanderer]) == [False]  # if the actions seem to move it, it is a mixture


def test_a_small_player_has_landmarks_among_many_larger_things(scene):
    data, _, row, column, _ = scene
    colours = 32 * np.array(list(np.ndindex(3, 4, 4)), np.uint8) + 40
    crowd = colours[:, None] * (
        np.random.default_rng(0).random((len(data.frames), 48, 24, 1)) < 0.4
    )
    busy = dataclasses.replace(data, frames=np.concatenate([data.frames, crowd], 1))
    assert diagonal(landmarks.landmarks(busy), row, column) > 0.85
    assert landmarks.landmarks(dataclasses.replace(data, frames=0 * data.frames)) == []


def test_a_second_joint_is_vouched_for_beside_the_first_unless_it_is_a_latent(scene):
    landmark, rng = scene[1][0], np.random.default_rng(0)
    first, second, idle = rng.uniform(0, 2 * np.pi, (3, 1500))
    places = np.cos(first), np.cos(first) + 0.5 * np.cos(first + second)
    found = [dataclasses.replace(landmark, values=np.stack([y, y]), seen=None) for y in places]
    assert rated(found, [first, second, idle], 0, controllable=False) == [True, True, False]
    assert rated(found, [first, second, idle], None, controllable=False) == [True, False, False]


def test_a_thing_with_another_colour_in_each_episode_still_has_landmarks(scene):
    data, _, _, _, wanderer = scene
    frames, colours = data.frames.copy(), np.array([(0, 0, 1), (0, 1, 0), (0, 1, 1), (1, 1, 1)])
    frames[:, 27:] = frames[:, 27:, :, 2:] * colours[np.arange(len(frames)) // 26 % 4, None, None]
    found = landmarks.landmarks(dataclasses.replace(data, frames=frames))
    assert rated(found, [wanderer], 0, controllable=False) == [True]


def test_a_vector_is_its_own_landmarks_unless_it_is_one_hot(scene):
    data, _, row, column, _ = scene
    state = np.zeros((len(data.frames), 2), np.float32)
    state[data.source] = np.c_[row, column]
    state[data.target] = (state[data.source] + MOVES[data.actions]).clip(0, 9)
    vectors = landmarks.landmarks(dataclasses.replace(data, frames=state))
    assert diagonal(vectors, column, row) > 0.99 and diagonal(vectors, row) < 0.6

    one_hot = np.eye(100, dtype=np.float32)[state.astype(int) @ [10, 1]]
    agreement = diagonal(landmarks.landmarks(dataclasses.replace(data, frames=one_hot)), row)
    metrics = {"agreement": agreement, "coverage": 1, "missed_actions": [], "action_names": "ab"}
    metrics["variables"] = [{"controllable": True, "agreement": agreement}]
    assert "no landmark" in trust.warnings(metrics)[0]
