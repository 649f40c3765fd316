"""Whatever an environment's quirk, a run gets its true steps, or a refusal that names the cause."""

import json
from pathlib import Path

import dots
import gymnasium
import minigrid
import numpy as np
import pytest
from conftest import SMALL

import acf_sparse
import common
from acf_jax.errors import InputError
from acf_jax.scoring.scores import score_data
from acf_jax.store import runs
from acf_jax.worlds import sources


def arguments(quirk, **flags):
    gym = common.GymOptions(env_kwargs=json.dumps({"quirk": quirk}))
    return acf_sparse.Args("dots:Dot-v0", transitions=600, gym=gym, **flags)


def collected(quirk):
    return sources.load(runs.checked(arguments(quirk)))[0]


def places(frames):
    brightest = frames[..., 0].reshape(len(frames), -1).argmax(1)
    return np.transpose(np.unravel_index(brightest, (48, 48))) // 4 - 1


PICTURES = [quirk for quirk in dots.VIEWS if quirk != "no picture"]


@pytest.mark.parametrize("quirk", [*PICTURES, "one simulator", "resets itself"])
def test_every_pair_shows_the_step_that_was_taken(quirk):
    data = collected(quirk)
    before, after = places(data.frames[data.source]), places(data.frames[data.target])
    assert len(data) > 570 and data.frames.shape[1:3] == (48, 48) and np.ptp(data.frames) > 100
    np.testing.assert_array_equal(before, data.factors)
    np.testing.assert_array_equal(after, np.clip(before + dots.MOVES[data.actions], 0, 9))


@pytest.mark.parametrize("quirk", ["depth buffer", "goal first", "nine channels first"])
def test_the_loader_and_the_wrapper_read_observations_as_the_run_did(quirk):
    flags = SMALL | {"steps": 0, "encoder": "patches", "out": Path("run")}
    acf_sparse.main(arguments(quirk, **flags))
    data, encode = collected(quirk), common.load_encoder("run")
    env = common.VariableObservation(gymnasium.make("Dot-v0", quirk=quirk), "run", latents=True)
    env.reset(seed=0)
    for row in (0, 100):
        place = env.unwrapped.world["place"] = data.factors[row].astype(int)
        expected = encode(data.frames[data.source[row]])
        np.testing.assert_allclose(encode(env.unwrapped.view(place)), expected, atol=1e-5)
        np.testing.assert_allclose(env.step(0)[0], expected, atol=1e-5)


def test_a_box_of_whole_numbers_is_nine_actions():
    data = collected("integer box")
    moves = np.array([name.split() for name in data.action_names], int)[data.actions]
    assert len(np.unique(moves, axis=0)) == 9
    after = np.clip(data.factors + moves, 0, 9)
    np.testing.assert_array_equal(places(data.frames[data.target]), after)


def test_without_a_picture_the_state_is_used_and_render_is_named(capsys):
    data = collected("no picture")
    np.testing.assert_array_equal(data.frames[data.source], data.factors)
    assert "render" in capsys.readouterr().out


def test_global_randomness_repeats_and_is_left_as_it_was():
    first = collected("global randomness")
    np.random.seed(5)
    assert collected("global randomness").digest() == first.digest()
    assert np.random.random() == np.random.RandomState(5).random()


def test_a_factor_is_scored_only_where_it_is_seen():
    data = collected("unseen")
    values = places(data.frames[data.source])
    values[values[:, 0] < 3, 1] = 0
    assert np.isnan(data.factors).any() and score_data(values, data)["diagonal"][1] > 0.98


@pytest.mark.parametrize(
    ("quirk", "cause"),
    [("frozen", "no action"), ("four values", "four values"), ("text factor", "'colour'")],
)
def test_a_refusal_comes_before_any_folder(quirk, cause):
    with pytest.raises(InputError, match=cause):
        acf_sparse.main(arguments(quirk))
    assert not Path("runs").exists()


def test_minigrids_codes_are_read_as_codes():
    def full(**keywords):
        return minigrid.wrappers.FullyObsWrapper(minigrid.envs.DoorKeyEnv(size=8, **keywords))

    gymnasium.register("Full-v0", full)
    (data,) = sources.draw(runs.checked(acf_sparse.Args("Full-v0")), (100, 0))
    assert set(np.unique(data.frames)) == {0, 1} and len(np.unique(data.frames, axis=0)) > 3


def test_an_edited_environment_is_another_run(monkeypatch):
    args = runs.checked(arguments(""))
    first = runs.makers(Path(acf_sparse.__file__), args)
    monkeypatch.setitem(runs.code.SOURCES, Path(dots.__file__).resolve(), b"edited = True")
    second = runs.makers(Path(acf_sparse.__file__), args)
    assert [name for name in first if first[name] != second[name]] == ["env_hash"]


def test_a_last_step_that_opens_a_door_is_not_taken_for_a_reset():
    args = runs.checked(
        acf_sparse.Args("MiniGrid-Unlock-v0", seed=100, gym=common.GymOptions(image_size=24))
    )
    (data,) = sources.draw(args, (0, 3000))
    assert len(data) == 3000 and np.count_nonzero(data.rewards) >= 2
