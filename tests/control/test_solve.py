"""solve.py from pixels to an agent, and what Sparse ACF found on the way."""

import dataclasses
import json
import shutil
from pathlib import Path

import dots
import equinox as eqx
import gymnasium
import numpy as np
import pytest
from conftest import ROOT, SLOTS
from PIL import Image

import acf_sparse
import common
import solve
from acf_jax.control import guesses, perception, playing, tabular
from acf_jax.control.agent import best_actions, inputs_for
from acf_jax.control.experience import Experience
from acf_jax.control.model import save_model
from acf_jax.errors import InputError
from acf_jax.modules import in_pieces
from acf_jax.slots.things import COLUMNS, PLACE
from acf_jax.store.encoders import read_encoder, table_of
from acf_jax.variables.description import described
from acf_jax.variables.memory import along
from acf_jax.variables.proposals import Source
from acf_jax.variables.readout import Variables
from acf_jax.variables.saved import save_variables
from acf_jax.variables.steps import Steps

GYM = dataclasses.replace(solve.Args.gym, env_kwargs='{"quirk": "corner"}')
ARGS = solve.Args("dots:Dot-v0", steps=8000, transitions=3000, episodes=20, gym=GYM)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Sparse ACF's run, with fewer updates than solve.py would give it."""
    folder = tmp_path_factory.mktemp("solve") / "run"
    acf_sparse.main(acf_sparse.Args(ARGS.env, **SLOTS, gym=GYM, out=folder))
    return folder


def tables(folder, frames):
    return in_pieces(table_of, read_encoder(folder), np.array([*frames]))


def wins(folder):
    agent = common.load_agent(folder)
    env = common.VariableObservation(gymnasium.make("Dot-v0", quirk="corner"), folder)
    for seed in range(20):
        (observation, _), ends = env.reset(seed=seed), [False]
        agent.reset()
        while not any(ends):
            observation, reward, *ends, _ = env.step(agent(observation))
        yield reward


def test_the_dot_is_a_row_and_a_column_that_are_trusted_and_filmed(run):
    metrics = json.loads((run / "metrics.json").read_bytes())
    assert [(v["levels"], v["actions"]) for v in metrics["variables"]] == [
        (10, [1, 2]),
        (10, [3, 4]),
    ]
    assert all(v["reliability"] > 0.8 and v["reward_relevant"] for v in metrics["variables"])
    assert metrics["variable_scores"]["mean_diagonal"] > 0.99
    assert metrics["verdict"] > 0.8 and not metrics["warnings"]
    with Image.open(run / "variables.gif") as film:
        assert film.n_frames > 5


def test_a_variable_has_its_place_in_pixels_and_ignores_what_is_new_elsewhere(run):
    read, frame = common.load_variables(run), dots.picture((2, 7))
    np.testing.assert_allclose(read.places(frame), [(13.5, 33.5)] * 2, atol=1)
    frame[44:, :8] = (0, 200, 0)
    assert read(frame).tolist() == [2, 7]


def test_what_the_agent_moves_keeps_its_value_while_it_is_unseen_but_not_over_a_reset(run):
    folder, read = shutil.copytree(run, Path("copy")), common.load_variables(run)
    places, actions = np.zeros((1001, 2), int), np.random.default_rng(0).integers(5, size=1000)
    for t, action in enumerate(actions):
        places[t + 1] = np.clip(places[t] + dots.MOVES[action], 0, 9)
    table, rows = tables(run, map(dots.picture, places)), np.arange(1000)
    steps = Steps(common.Transitions(table, rows, rows + 1, actions, rows // 50, tuple("abcde")))
    thing = read.entries[0]["thing"]
    source = Source(steps, read.encoder.size + thing * COLUMNS, thing=thing)
    found, entries = described(steps, [*map(source.linear, PLACE, ("row", "column"))])
    assert [entry["persists"] for entry in entries] == [True, True]
    entries[1]["persists"] = False  # as for an enemy
    scale = np.zeros(table.shape[1]), np.ones(table.shape[1])
    save_variables(folder, Variables(entries, [each.readout for each in found], *scale))

    env = common.VariableObservation(gymnasium.make("Dot-v0", quirk="blinks"), folder)
    for seed in (0, 1):
        row, column = np.transpose([env.reset(seed=seed)[0], *(env.step(a)[0] for a in range(5))])
        assert (column == -5).tolist() == [True, False, False, True, True, False]
        assert row[0] == entries[0]["start"] and -5 != row[2] == row[3] == row[4]

    reader, memory = perception.Reader(folder), Experience.empty(100, 2)
    reader.entries, reader.make = entries, lambda: gymnasium.make("Dot-v0", quirk="blinks")
    copies = playing.Copies(reader, memory, 0)
    for _ in range(4):
        copies.step(np.zeros(8, int), np.arange(5))
    assert (memory.values[copies.rows] == -5).tolist() == [[False, True]] * 8


def test_held_out_steps_are_remembered_as_the_wrapper_would():
    values, source = np.c_[[1, -5, -5, 2, -5, -5, 3, -5.0]], np.array([0, 1, 2, 4, 5, 6])
    data = common.Transitions(values, source, source + 1, 0 * source, source // 4, ("a",))
    expected = [[1, 1, 1, -5, -5, 3], [1, 1, 2, -5, 3, 3]]
    assert along([{"persists": True}], values, data)[..., 0].tolist() == expected
    begun = along([{"persists": True, "start": 7}], values, data)[..., 0]
    assert begun.tolist() == [[1, 1, 1, 7, 7, 3], [1, 1, 2, 7, 3, 3]]


def test_a_goal_that_shows_no_dot_is_not_taken_for_the_first_cell(run):
    planner, first = common.load_planner(run), dots.picture((0, 0))
    empty = np.median([dots.picture((n, n)) for n in (0, 4, 8)], 0).astype(np.uint8)
    assert len(planner(dots.picture((0, 2)), first)) == 2
    assert planner(first, empty) is None and planner(dots.picture((0, 2)), empty) is None


def test_holes_that_hide_the_dot_are_goals_and_are_walked_around(run):
    folder, holes = shutil.copytree(run, Path("holes")), [(0, 1), (5, 5)]
    empty = np.median([dots.picture((n, n)) for n in (0, 4, 8)], 0).astype(np.uint8)

    def frame(place):
        return empty if place in holes else dots.picture(place)

    cells = list(np.ndindex(10, 10))
    pairs = [(cell, a) for cell in cells if cell not in holes for a in range(5)] * 3
    ends = [(cell, tuple(np.clip(cell + dots.MOVES[a], 0, 9))) for cell, a in pairs]
    table = tables(run, (frame(cell) for pair in ends for cell in pair))
    rows = 2 * np.arange(len(pairs))
    actions = np.array([a for _, a in pairs])
    save_model(folder, common.Transitions(table, rows, rows + 1, actions, rows, tuple("abcde")))
    planner = common.load_planner(folder)
    assert planner(frame((0, 2)), frame((0, 0))) == [2, 3, 3, 1]
    assert planner(frame((0, 2)), empty) == [3] and planner(frame((5, 2)), empty) == [4, 4, 4]
    assert planner(empty, empty) == [] and planner(empty, frame((0, 0))) is None


def test_the_model_finds_the_corner(run):
    solve.main(dataclasses.replace(ARGS, env=None, ckpt=run, out=Path("out"), steps=12_000))
    result = json.loads(Path("out/agent.json").read_bytes())
    assert result["steps"] <= 12_000 and result["return"] > 0.9 and sum(wins("out")) >= 19
    assert all(Path("out", name).exists() for name in ("returns.png", "agent.gif", "metrics.json"))
    assert "states" in np.load("out/agent.npz") and not (run / "agent.npz").exists()


def test_variables_are_searched_again_if_they_miss_an_action_or_the_task_is_stuck(run):
    read = perception.Reader(Path(shutil.copytree(run, "copy")))
    memory = Experience.empty(5000, 2)
    copies = playing.Copies(read, memory, 0)
    for _ in range(300):
        copies.step(copies.rng.integers(5, size=8), np.arange(5))
    found = memory.values[: memory.size].copy()
    assert not read.search_again(memory, stuck=False) and read.search_again(memory, stuck=True)
    assert all(entry["reliability"] > 0.8 for entry in read.entries)  # as the old ones were
    memory.values[:, 1] = 0
    assert read.search_again(memory, stuck=False)
    np.testing.assert_array_equal(memory.values[: memory.size], found)


def test_a_refit_follows_a_thing_onto_new_ground_and_keeps_its_values(run):
    read = perception.Reader(Path(shutil.copytree(run, "copy")))
    left = read.encoder.slots.visits * (np.arange(256) % 16 < 5)[:, None]
    read.discrete, read.encoder = False, eqx.tree_at(lambda e: e.slots.visits, read.encoder, left)
    frames = np.array([dots.picture((5, column)) for column in range(10)])
    frames[:, 6:8, 6:8] = 255  # a speck on the ground that it knows
    before = read.variables(read.table(list(frames)))
    assert before[-1].tolist() != [5, 9]
    read.recent.extend(list(frames) * perception.RECENT)
    read.widen()
    after = common.load_variables("copy")(frames)
    assert after.tolist() == [[5, column] for column in range(10)]
    np.testing.assert_array_equal(after[:2], before[:2])


def test_a_refit_takes_a_ghost_out_of_the_background_but_puts_no_resting_thing_in(run):
    encoder = read_encoder(run)
    true = np.array(encoder.background)
    haunted = true.copy()
    haunted[20:24, 21] = 60
    frames = np.array([dots.picture((4, column)) for column in (*range(10), *[8] * 190)])
    encoder = eqx.tree_at(lambda e: e.background, encoder, haunted)
    np.testing.assert_array_equal(encoder.refitted(frames).background, true)


def test_variables_that_confuse_more_steps_are_not_taken(run, monkeypatch):
    read = perception.Reader(Path(shutil.copytree(run, "copy")))
    memory = Experience.empty(5000, 2)
    copies = playing.Copies(read, memory, 0)
    for _ in range(300):
        copies.step(copies.rng.integers(5, size=8), np.arange(5))
    saved, found = Path("copy/variables.json").read_bytes(), memory.values.copy()
    other = perception.Reader(run).variables  # the model's learner would not read its column
    other.entries[1]["levels"] = None
    monkeypatch.setattr(perception.conclusion, "discover", lambda *_: other)
    assert not read.search_again(memory, stuck=True)
    assert Path("copy/variables.json").read_bytes() == saved and (memory.values == found).all()


def test_the_network_finds_the_corner_and_goes_on_if_it_is_stopped(run, monkeypatch, capsys):
    args = dataclasses.replace(ARGS, env=None, ckpt=run, out=Path("out"), steps=12_000)
    monkeypatch.setattr(perception, "on_a_grid", lambda _: False)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(playing, "report", lambda *_: 1 / 0)
        solve.main(args)
    spent = int(np.load("out/progress.npz")["spent"])
    steps, step = [], playing.Copies.step
    monkeypatch.setattr(playing.Copies, "step", lambda *given: steps.append(1) or step(*given))
    solve.main(dataclasses.replace(args, resume=True))
    assert 0 < solve.COPIES * len(steps) <= 12_000 - spent and sum(wins("out")) >= 19
    solve.main(dataclasses.replace(args, resume=True))
    assert "is finished" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("env", "cause"),
    [("Pendulum-v1", "discrete actions"), ("taxi", "Gymnasium id"), (None, "--env")],
)
def test_a_refusal_leaves_no_folder(env, cause):
    with pytest.raises(InputError, match=cause):
        solve.main(solve.Args(env))
    assert not Path("runs").exists()


def test_a_state_remembers_a_slow_variables_last_value_until_something_changes():
    state = None
    for values, action, expected in (
        ([2, 0], -1, [-1, -1, -1]),
        ([4, 1], 0, [2, -1, 0]),  # covered
        ([4, 1], 4, [2, -1, 4]),  # taken
        ([4, 0], 1, [-1, -1, -1]),
    ):
        state = tabular.following(state, np.array(values), action, np.array([True, False]))
        assert state.tolist() == values + expected


@pytest.mark.parametrize("decay", [0, 0.6, 1])
def test_returns_follow_pengs_recursion_to_each_end(decay):
    rng, memory, discounts = np.random.default_rng(0), Experience.empty(130, 1), np.array([0.5, 1])
    rows, values = memory.see(np.zeros((120, 1))), rng.normal(size=(120, 2))
    rewards, ends = rng.normal(0, 2, 118), rng.random(118) < 0.05
    memory.link(rows[:-2], np.zeros(118, int), rewards, ends, rows[2:])  # two copies in turn
    expected = values.copy()
    for n in rows[-3::-1]:
        later = discounts * ((1 - decay) * values[n + 2] + decay * expected[n + 2])
        expected[n] = rewards[n].clip(-2, 2) + (-7 if ends[n] else later)
    np.testing.assert_allclose(memory.returns(values, discounts, decay, -7), expected, atol=1e-5)


def test_a_saved_agent_of_the_first_form_acts_as_it_did():
    agent = common.load_agent(ROOT / "tests/saved/format3")
    actions = [agent(values) for values in np.sin(np.arange(90) ** 2).reshape(30, 3)]
    assert "".join(map(str, actions)) == "002222002000002001000200000020"


def test_the_network_reads_a_goal_and_what_travels_but_not_a_score_or_its_jitter():
    rng, memory = np.random.default_rng(0), Experience.empty(2000, 4)
    for episode in range(10):
        score = (np.arange(100) > 90) * (episode == 3) + 0.001 * rng.normal(size=100)
        walk, jitter = rng.normal(size=100).cumsum(), rng.normal(size=100)
        rows = memory.see(np.c_[walk, score, np.full(100, episode % 3), jitter])
        memory.link(rows[:-1], np.zeros(99, int), np.zeros(99), np.zeros(99, bool), rows[1:])
    entry = {"controllable": False, "reward_parent": False, "period": None}
    entries = [entry | {"static": static} for static in (False, True, True, False)]
    assert inputs_for(entries, memory, np.arange(2)).used.tolist() == [0, 2]


def test_the_saved_policy_acts_as_the_network_does_and_an_idle_input_is_dropped():
    rng, memory = np.random.default_rng(0), Experience.empty(500, 2)
    rows, actions = memory.see(rng.normal(size=(500, 2))), rng.integers(9, size=499)
    paid = actions % 2 == (memory.values[:-1, 0] > 0)
    memory.link(rows[:-1], actions, paid, np.ones(499, bool), rows[1:])
    entries = [{"controllable": True, "static": False, "period": None}] * 2
    args = dataclasses.replace(ARGS, learning_rate=5e-3)
    network = solve.Network(entries, memory, np.arange(9), args)
    network.learn(solve.CHUNK // args.updates)  # a second round, which the lasso needs
    chosen = best_actions(network.policy, *memory.history(rows, 4))
    own = solve.q_values(network.state[1], network.x[rows]).sum(-1).argmax(1)
    assert (chosen == own).mean() > 0.99 and (chosen % 2 == (memory.values[:, 0] > 0)).mean() > 0.7
    assert not network.state[0][0][3:5].any()  # whether each variable is unseen, which none is


def test_a_blunder_does_not_lower_the_return_of_the_step_before_it():
    """Each episode is a step that leads to a choice: +1 for action 0, and −2 for the others."""
    rng, memory = np.random.default_rng(0), Experience.empty(900, 1)
    starts, choices, ends = (memory.see(np.full((300, 1), value)) for value in (0, 1, 2))
    actions, no = rng.integers(3, size=(2, 300)), np.zeros(300, bool)
    memory.link(starts, actions[0], np.zeros(300), no, choices)
    memory.link(choices, actions[1], np.where(actions[1] == 0, 1, -2), ~no, ends)
    entries = [{"controllable": True, "static": False, "period": None}]

    def value_at_the_start(regret):
        args = dataclasses.replace(ARGS, learning_rate=5e-3, regret=regret)
        network = solve.Network(entries, memory, np.arange(3), args)
        network.learn(1000)
        return solve.q_values(network.state[1], network.x[starts[:1]])[0, :, 0].mean()

    assert value_at_the_start(0.5) > 0.8 and value_at_the_start(1e9) < 0


def test_the_model_never_guesses_a_last_reward_that_can_be_had_again():
    rng, memory = np.random.default_rng(0), Experience.empty(600, 3)
    states = rng.integers(6, size=(300, 3))
    ends = rng.random(300) < 0.2
    before, after = memory.see(states), memory.see(states)
    memory.link(before, rng.integers(4, size=300), ends * rng.uniform(0.5, 1, 300), ends, after)
    table = guesses.modelled(memory, np.tile(memory.values.astype(int), 2), 4)
    assert 0.5 < table.values(table.rewards, 0.99).max() <= 1
