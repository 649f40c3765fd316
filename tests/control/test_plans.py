"""The model and the search, on worlds whose variables are given."""

import dataclasses
import itertools
import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from conftest import ROOT

from acf_jax.control.episodes import attempt, tally
from acf_jax.control.fitting import fit
from acf_jax.control.model import MODEL, read_model, save_model
from acf_jax.control.search import Search
from acf_jax.control.world_tasks import world_tasks
from acf_jax.data.transitions import Transitions
from acf_jax.errors import InputError
from acf_jax.variables.readout import Readout, Variables
from acf_jax.variables.saved import save_variables
from acf_jax.worlds import board, builtin


def entries(levels, uncontrollable=()):
    return [
        {"levels": n, "controllable": v not in uncontrollable, "parents": []}
        for v, n in enumerate(levels)
    ]


def sampled(step, levels, actions, size):
    rng = np.random.default_rng(0)
    before, taken = rng.integers(levels, size=(size, len(levels))), rng.integers(actions, size=size)
    return before, np.array([step(s, a) for s, a in zip(before, taken, strict=True)]), taken


def searching(step, levels, actions, size, uncontrollable=(), **options):
    data = sampled(step, levels, actions, size)
    return Search(fit(entries(levels, uncontrollable), *data, actions), **options)


def end_of(plan, step, state):
    for action in plan:
        state = step(np.array(state), action)
    return list(state)


def true_transitions(name, size):
    env = builtin.make(name)
    data = builtin.collect(dataclasses.replace(env, render=env.factors), size, seed=100)
    return env, data.frames[data.source], data.frames[data.target], data.actions


def solved(env, search, count, see=lambda state: state):
    tasks = world_tasks(env, count, seed=100)
    return tally(
        [attempt(t, lambda now, goal: search(see(now.state), see(goal.state))) for t in tasks]
    )


def test_taxi_is_solved_from_5000_transitions_with_reversed_and_misread_levels():
    def see(state):  # the passenger's row counts the other way from the taxi's
        return state * [1, 1, -1, 1, 1, 1] + [0, 0, 4, 0, 0, 0]

    env, before, after, actions = true_transitions("taxi", 5000)
    rng, levels = np.random.default_rng(0), [5, 5, 5, 5, 4, 2]
    misread = [
        np.where(rng.random(x.shape) < 0.005, rng.integers(levels, size=x.shape), see(x))
        for x in (before, after)
    ]
    result = solved(env, Search(fit(entries(levels, [4]), *misread, actions, 6)), 12, see)
    assert result["success"] == 1 and result["length_ratio"] == 1


def test_fourrooms_is_solved_through_a_warp_and_despite_the_ball():
    def see(state):
        return np.exp(state / 8)

    env, before, after, actions = true_transitions("fourrooms-ball", 20_000)
    model = fit(entries([None] * 4, [2, 3]), see(before), see(after), actions, 5)
    result = solved(env, Search(model), 10, see)
    assert result["success"] >= 0.9 and result["length_ratio"] < 1.2


def test_the_board_gets_shortest_plans_that_work_open_loop():
    env, *data = true_transitions("board", 20_000)
    search = Search(fit(entries([7] * 8), *data, 17), limit=3000)
    for task in world_tasks(env, 6, seed=100):
        world = task.play()
        plan = search(next(world).state, task.goal.state)
        states = [world.send(action).state for action in plan]
        assert len(plan) == task.shortest and np.array_equal(states[-1], task.goal.state)


def test_a_piece_goes_round_another():
    start = np.array([(3, 0), (3, 1), (6, 6), (0, 6)])
    assert board.shortest(start, start[[1, 0, 2, 3]]) == 4
    assert np.array_equal(board.step(jnp.asarray(start), 4, None), start)  # red right


def dial(state, action):
    """Seven sliders, and a dial that says which of them the other two actions move."""
    after = state.copy()
    if action == 0:
        after[0] = (state[0] + 1) % 7
    else:
        after[1 + state[0]] = np.clip(state[1 + state[0]] + 2 * action - 3, 0, 6)
    return after


def test_a_long_plan_is_found_where_every_variable_depends_on_one():
    search = searching(dial, [7] * 8, 3, 10_000, limit=3000)
    start, goal = [0, 0, 6, 1, 5, 0, 6, 2], [6, 4, 2, 5, 2, 3, 3, 5]
    plan = search(np.array(start), np.array(goal))
    assert end_of(plan, dial, start) == goal and len(plan) == 30


def latch(state, action):
    """A corridor, a wall whose place varies, and a door in it that opens but never shuts."""
    place, wall, opened = state
    if action == 2:
        return [place, wall, opened or place == wall]
    blocked = not opened and place == wall + (action == 0)
    return [place if blocked else np.clip(place + 2 * action - 1, 0, 7), wall, opened]


def test_static_variables_shape_the_plan_but_are_no_part_of_the_goal():
    search = searching(latch, [8, 7, 2], 3, 3000, uncontrollable=[1])
    assert search(np.array([0, 2, 0]), np.array([4, 5, 1])) == [1, 1, 2, 1, 1]
    assert search(np.array([0, 0, 0]), np.array([2, 0, 1])) == [2, 1, 1]
    assert search(np.array([3, 2, 1]), np.array([3, 6, 1])) == []


def test_a_layout_whose_levels_have_no_order_is_learned_as_a_set():
    walls = np.random.default_rng(0).integers(7, size=20)

    def step(state, action):
        place, _, opened = latch([state[0], walls[state[1]], state[2]], action)
        return [place, state[1], opened]

    search = searching(step, [8, 20, 2], 3, 5000, uncontrollable=[1])
    for layout in range(20):
        plan = search(np.array([0, layout, 0]), np.array([7, layout, 1]))
        assert plan == [1] * walls[layout] + [2] + [1] * (7 - walls[layout])


def test_an_unreachable_goal_gives_none():
    search = searching(latch, [8, 7, 2], 3, 3000, uncontrollable=[1])
    assert search(np.array([0, 2, 1]), np.array([0, 2, 0])) is None
    assert search(np.array([0, 2, 0]), np.array([5, 2, 0])) is None


def test_the_search_expands_no_more_states_than_its_limit(monkeypatch):
    search = searching(lambda s, a: [*dial(s[:8], a), s[8]], [7] * 8 + [2], 3, 4000, limit=500)
    start, goal = np.zeros(9), np.ones(9)
    assert search(start, goal) is None  # this maps the groups, which is not search
    expanded, step = [], type(search.model).step
    monkeypatch.setattr(
        type(search.model), "step", lambda m, s: expanded.append(len(s)) or step(m, s)
    )
    assert search(start, goal) is None and 400 < sum(expanded) <= 500


def test_an_action_that_mostly_fails_is_still_used():
    rng = np.random.default_rng(1)
    search = searching(lambda s, a: np.minimum(s + a * (rng.random() < 0.4), 3), [4], 2, 2000)
    assert search(np.array([0]), np.array([3])) == [1, 1, 1]


def test_an_opponent_that_drifts_is_not_matched_even_if_called_controllable():
    rng = np.random.default_rng(0)
    before, actions = rng.uniform(0, 20, (3000, 2)), rng.integers(2, size=3000)
    after = before + np.c_[2 * actions - 1, rng.normal(size=3000)]
    search = Search(fit(entries([None, None]), before, after, actions, 2))
    assert search(np.array([5.0, 2.0]), np.array([8.0, 18.0])) == [1, 1, 1]


def save(folder, listed, before, after, actions):
    """The model of a run whose variables are the columns of its table."""
    rows, width = np.arange(len(actions)), len(listed)
    more = {"latents": [], "actions": [], "reward_relevant": None}
    readouts = [Readout(0 * line[None], line[None]) for line in np.eye(width, width + 1)]
    found = Variables([entry | more for entry in listed], readouts, np.zeros(width), np.ones(width))
    shutil.copy(ROOT / "tests/saved/format2/config.json", folder)
    save_variables(folder, found)
    steps = rows, rows + len(rows), actions, rows, ("a", "b", "c")
    save_model(folder, Transitions(np.r_[before, after].astype(np.float32), *steps))


def test_a_saved_model_plans_as_the_fitted_one_and_a_damaged_one_is_named(tmp_path):
    before, after, actions = sampled(latch, [8, 7, 2], 3, 3000)
    listed = json.loads(json.dumps(entries([8, 7, 2], [1])))
    save(tmp_path, listed, before, after, actions)
    assert Search(read_model(tmp_path)[0])(np.array([0, 1, 0]), np.array([2, 1, 1])) == [1, 2, 1]
    (tmp_path / MODEL).write_bytes(b"PK")
    with pytest.raises(InputError, match="model.npz.*cut off"):
        read_model(tmp_path)


@pytest.mark.parametrize("size", [1, 3, 200])
@pytest.mark.parametrize("levels", [[], [1], [None], [None, 2, 50], [None] * 5])
@pytest.mark.parametrize("kind", ["constant", "noise", "nan"])
def test_poor_variables_and_tiny_data_give_a_plan_or_none(tmp_path, size, levels, kind):
    rng = np.random.default_rng(0)
    values = (
        rng.normal(size=(2, size, len(levels))) * {"constant": 0, "noise": 1, "nan": np.nan}[kind]
    )
    save(tmp_path, entries(levels), *values, rng.integers(2, size=size))
    plan = Search(read_model(tmp_path)[0], limit=50)(values[0, 0], values[1, -1])
    assert plan is None or set(plan) <= {0, 1}


def test_continuous_actions_are_refused_when_planning_and_not_when_saving(tmp_path):
    values = np.zeros((5, 1))
    save(tmp_path, entries([None]), values, values, np.zeros((5, 3), np.float32))
    with pytest.raises(InputError, match="needs discrete actions"):
        read_model(tmp_path)


def test_a_slippery_world_gets_a_policy_that_avoids_its_pit(tmp_path):
    rng = np.random.default_rng(0)

    def step(state, action):  # a leap may end in the pit at 5, a step often fails, and 4 is the end
        return [
            rng.choice([4, 5, 5]) if action == 0 else state[0] + (rng.random() < 0.5) * (action > 0)
        ]

    save(tmp_path, entries([6]), *sampled(step, [4], 3, 3000))
    _, dead_ends, counts = read_model(tmp_path)
    assert sorted(dead_ends[:, 0]) == [4, 5]
    assert counts.route(int(np.argmin(counts.states)), counts.states[:, 0] == 4) in map(
        list, itertools.product([1, 2], repeat=4)
    )
