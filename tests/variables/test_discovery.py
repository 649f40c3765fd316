"""The search for variables, and their columns, on tables whose true factors are known."""

import dataclasses

import numpy as np
import pytest

from acf_jax.data.transitions import Transitions
from acf_jax.variables import trust
from acf_jax.variables.control import controls
from acf_jax.variables.description import described
from acf_jax.variables.proposals import Source
from acf_jax.variables.search import chosen, search
from acf_jax.variables.steps import Candidate, Steps, firsts

MOVES = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])


def workshop(episodes=300, length=20):
    """A cart on five cells and a dial that the actions move, a wanderer, and a fixed colour."""
    rng = np.random.default_rng(0)
    actions = rng.integers(5, size=(episodes, length))
    states = [
        np.c_[
            rng.integers(5, size=episodes),
            rng.uniform(0, 7, (episodes, 2)),
            rng.integers(3, size=episodes),
        ]
    ]
    for move in MOVES[actions.T]:
        state = (
            states[-1] + np.c_[move * (1, 0.4), rng.normal(0, 0.2, episodes), np.zeros(episodes)]
        )
        states.append(np.c_[state[:, 0].clip(0, 4), state[:, 1:]])
    states, episode = np.stack(states, 1).reshape(-1, 4), np.arange(episodes).repeat(length)
    source = np.arange(len(episode)) + episode
    return Transitions(states, source, source + 1, actions.ravel(), episode, tuple("abcde"), 0)


SHOP = workshop()
CART, DIAL, WANDERER, COLOUR = SHOP.frames.T
UNTIDY = np.c_[
    np.tanh(CART - 2), -CART, np.cos(DIAL), np.sin(DIAL), WANDERER, 0 * CART, COLOUR
] + np.random.default_rng(1).normal(0, 0.003, (len(CART), 7))


def find(table, latents=None, **changes):
    steps = Steps(dataclasses.replace(SHOP, frames=table.astype(np.float32), **changes))
    return described(steps, search(steps, table.shape[1] if latents is None else latents, None))


def column(entries, key):
    return [entry[key] for entry in entries]


def test_untidy_latents_give_one_variable_for_each_thing():
    found, entries = find(UNTIDY)
    assert column(entries, "levels") == [5, None, None, 3]
    assert column(entries, "actions") == [[1, 2], [3, 4], [], []]
    assert column(entries, "controllable") == [True, True, False, False]
    assert entries[1]["period"] == pytest.approx(2 * np.pi) and entries[3]["static"]
    assert abs(np.corrcoef(found[0].values[0], CART[SHOP.source])[0, 1]) > 0.999
    turned = np.exp(1j * found[1].values[0])
    assert max(abs(np.mean(turned * np.exp(s * DIAL[SHOP.source]))) for s in (1j, -1j)) > 0.99


def test_a_clean_state_vector_is_not_traded_for_latents_that_mix_it():
    inputs = np.c_[CART, DIAL, WANDERER]
    mixed = np.tanh(inputs @ np.random.default_rng(0).normal(0, 0.1, (3, 4)))
    assert column(find(np.c_[mixed, inputs], latents=4)[1], "inputs") == [[0], [1], [2]]


def measured(values, reads, **about):
    steps = Steps(SHOP)
    return Candidate(steps, None, values[np.stack([SHOP.source, SHOP.target])], reads, **about)


def test_a_shadow_goes_though_it_falls_otherwise_in_each_episode_and_a_wanderer_stays():
    rng, episodes = np.random.default_rng(0), np.arange(len(CART)) // 21
    shadow = (
        rng.normal(0, 0.7, (300, 5))[episodes, CART.astype(int)] + rng.normal(size=300)[episodes]
    )
    cart = measured(CART, "column", levels=5, thing=0)
    dark, wanderer = (
        measured(values, "row", thing=thing, flicker=0.1)
        for thing, values in ((1, shadow), (2, WANDERER))
    )
    assert set(chosen([dark, cart, wanderer])) == {cart, wanderer}
    assert chosen([dark]) == [dark]


def test_a_switch_that_flips_whenever_its_action_works_is_no_noise():
    works = (SHOP.actions == 0) & (np.random.default_rng(0).random(len(SHOP)) < 0.5)
    states = np.zeros((len(CART), 1))
    states[SHOP.target, 0] = works
    steps = Steps(dataclasses.replace(SHOP, frames=states.cumsum(0) % 2))
    assert Source(steps).levels([0], np.c_[[0, 1]], "input").noise == pytest.approx(0, abs=1e-6)


def test_a_door_that_seldom_opens_is_not_fixed_even_if_it_is_read_as_a_place():
    rng, (episodes, time) = np.random.default_rng(0), np.divmod(np.arange(len(CART)), 21)
    door = rng.normal(size=300)[episodes] + (episodes % 15 == 0) * (time > 10)
    assert not measured(door, "column").static and measured(1.0 * episodes, "column").static


def test_a_jump_as_each_episode_begins_is_not_the_actions_doing():
    values = WANDERER.copy()
    values[SHOP.source[firsts(SHOP)]] += 5
    assert measured(values, "row").steering < 0.02 and measured(DIAL, "row").steering > 0.9


def test_shuffled_actions_control_nothing_and_are_warned_of():
    _, entries = find(UNTIDY, actions=np.random.default_rng(1).permutation(SHOP.actions))
    metrics = {"variables": entries, "agreement": 1, "coverage": 1, "missed_actions": []}
    metrics["action_names"] = "abcde"
    assert not any(column(entries, "controllable")) and trust.verdict(metrics) == 0
    assert "nothing controllable" in trust.warnings(metrics)[0]


def test_an_action_whose_effect_no_variable_follows_is_noticed():
    _, entries = find(UNTIDY[:, [0, 4]])
    frames = dataclasses.replace(
        SHOP, frames=np.c_[CART, np.cos(DIAL), np.sin(DIAL)].astype(np.float32)
    )
    assert trust.missed_actions(entries, frames) == [3, 4]
    values = [frames.frames[SHOP.source][:, kept] for kept in ([0], [0, 1, 2])]
    partial, whole = (trust.coverage(v, frames, v, frames) for v in values)
    assert partial < 0.7 and whole > 0.95


def test_a_rare_reward_is_traced_to_its_variables_and_no_reward_says_nothing():
    paid = (CART[SHOP.source] == 4) & (COLOUR[SHOP.source] == 1) & (SHOP.actions == 0)
    assert paid.mean() < 0.02
    relevant = column(find(UNTIDY, rewards=paid.astype(np.float32))[1], "reward_relevant")
    assert relevant[0] and relevant[3] and not any(relevant[1:3])
    for rewards in (None, np.zeros(len(SHOP), np.float32)):
        assert set(column(find(UNTIDY, rewards=rewards)[1], "reward_relevant")) == {None}


@pytest.mark.parametrize("rows", [3, 40, 2000])
@pytest.mark.parametrize("scale", [0, 1])
def test_a_little_data_or_empty_latents_control_nothing(rows, scale):
    noise = scale * np.random.default_rng(0).normal(size=UNTIDY.shape).astype(np.float32)
    steps = Steps(dataclasses.replace(SHOP, frames=noise).take(np.arange(rows)))
    assert not any(column(described(steps, search(steps, 7, None))[1], "controllable"))


def test_far_respawns_do_not_hide_what_the_actions_do_between_them():
    rng = np.random.default_rng(0)
    jumps = 30 * rng.normal(size=(2, len(DIAL))) * (rng.random((2, len(DIAL))) < 0.05)
    table = np.c_[CART, DIAL + jumps[0].cumsum(), WANDERER + jumps[1].cumsum()]
    steps = Steps(dataclasses.replace(SHOP, frames=table))
    found = controls(steps, [Source(steps).linear(i, "input") for i in range(3)])
    assert [control.actions for control in found] == [[1, 2], [3, 4], []]


def test_many_slight_effects_add_up_to_a_controllable_variable():
    rng, count = np.random.default_rng(0), 40
    actions = rng.integers(count, size=len(SHOP))
    place = np.zeros(len(CART))
    for source, target, action in zip(SHOP.source, SHOP.target, actions, strict=True):
        place[target] = 0.9 * place[source] + rng.normal() + 0.15 * (-1) ** action
    names = tuple(map(str, range(count)))
    _, [entry] = find(place[:, None], actions=actions, action_names=names, noop=None)
    directions = np.array(entry["directions"])
    assert entry["controllable"] and directions[::2].sum() > 0 > directions[1::2].sum()


def test_every_action_that_moves_a_player_is_listed_though_respawns_drown_most_of_them():
    rng, size = np.random.default_rng(0), 8000
    actions, moves = rng.integers(18, size=size), np.resize([0, 1, -1], 18)
    steps = moves[actions] + (rng.random(size) < 0.02) * rng.normal(0, 30, size)
    rows, frames = np.arange(size), np.r_[0, steps.cumsum()][:, None].astype(np.float32)
    data = Transitions(frames, rows, rows + 1, actions, rows // 200, tuple("abcdefghijklmnopqr"), 0)
    table = Steps(data)
    [control] = controls(table, [Source(table).linear(0, "input")])
    assert control.directions == moves.tolist() and control.delay == 1
