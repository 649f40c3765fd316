"""Run folders: what they hold, resuming, many seeds, and scoring them afterwards."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from conftest import ROOT, SMALL, clean_arrays, python, same_weights, saved, unlabelled

import acf
import common
import evaluate
from acf_jax.errors import InputError
from acf_jax.report import latents as report
from acf_jax.store.logs import read_losses
from acf_jax.training import group

ARRAYS, LABELLED = unlabelled(), clean_arrays()
ARGS = acf.Args(data="data.npz", noop=2, **SMALL)
FOLDER = Path("runs/acf/data-seed0")


@pytest.fixture(autouse=True)
def short_chunks_and_data(short_chunks, in_an_empty_folder):
    saved(ARRAYS)


def train(**changes):
    acf.main(replace(ARGS, **changes))


def read(path):
    return json.loads(Path(path).read_text())


def interrupt(monkeypatch, **changes):
    """Stop a run in its second chunk, between logging the losses and saving the weights."""
    save = group.Group.save

    def save_or_stop(run):
        if run.step > 7:
            run.close()
            raise KeyboardInterrupt
        save(run)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(group.Group, "save", save_or_stop)
        train(**changes)


def test_a_run_folder_holds_everything_and_its_encoder_loads():
    saved(LABELLED)
    train(figures=True)
    figures = {
        f"{name}.{kind}"
        for name in ("r2", "traversals", "action_effects", "losses")
        for kind in ("png", "pdf")
    }
    assert figures < {path.name for path in FOLDER.iterdir()} and list(FOLDER.glob("events.out.*"))
    losses = read_losses(FOLDER)
    assert (
        list(losses) == ["step", "forward", "inverse", "policy", "ratio", "total"]
        and losses["step"][-1] == 20
    )
    assert read(FOLDER / "metrics.json")["factor_names"] == ["$x_1", "a|b"]

    encode, images = common.load_encoder(FOLDER), ARRAYS["observations"]
    z = encode(images)
    assert z.shape == (240, 3) and z.std(0).min() > 0.02
    np.testing.assert_allclose(jax.jit(encode)(images[5:6]), z[5:6], atol=1e-4)
    with pytest.raises(InputError, match="uint8"):
        encode(images / 255)

    before = {path: path.read_bytes() for path in FOLDER.iterdir()}
    evaluate.main(evaluate.Args(ckpt=FOLDER, data="data.npz", out=Path("other")))
    np.testing.assert_allclose(np.load("other/latents.npy"), z, atol=1e-4)
    assert before == {path: path.read_bytes() for path in FOLDER.iterdir()}


def test_a_repeat_gets_a_new_folder_and_the_same_weights_without_factors(capsys):
    saved(LABELLED)
    train()
    saved(ARRAYS)
    train()
    assert same_weights(FOLDER, f"{FOLDER}-2")
    metrics = read(f"{FOLDER}-2/metrics.json")
    assert metrics["mean_diagonal"] is None and metrics["held_out_losses"]["forward"] > 0
    printed = capsys.readouterr().out
    assert "240 transitions in 40 episodes" in printed and "dead latents" in printed
    with pytest.raises(InputError, match="already holds a run"):
        train(out=FOLDER)


def test_a_stopped_run_resumes_to_the_same_weights_and_log(monkeypatch):
    train(out=Path("whole"))
    interrupt(monkeypatch)
    with pytest.raises(InputError, match="no finished run"):
        evaluate.main(evaluate.Args(ckpt=FOLDER))
    with pytest.raises(InputError, match="differ: --ratio-weight"):
        train(out=FOLDER, resume=True, ratio_weight=2.0)
    train(resume=True)
    assert same_weights("whole", FOLDER) and same_weights("whole", FOLDER, "encoder.npz")
    assert Path("whole/losses.csv").read_text() == (FOLDER / "losses.csv").read_text()


def test_chunks_compile_once_move_no_data_and_stop_learning_at_the_last_step(caplog):
    [run] = common.start(ARGS, acf.__file__, acf.init)
    run.log(*acf.train_chunk(run.state, run.data, run.args, run.chunk))
    with jax.log_compiles():
        while run.training:
            with jax.transfer_guard("disallow"):
                result = jax.block_until_ready(
                    acf.train_chunk(run.state, run.data, run.args, run.chunk)
                )
            run.log(*result)
    run.close()
    assert "Compiling" not in caplog.text
    later, _ = acf.train_chunk(run.state, run.data, run.args, run.chunk)
    assert jax.tree.all(jax.tree.map(np.array_equal, later.model, run.state.model))


@pytest.mark.parametrize("num_seeds", [1, 2])
def test_a_figure_that_fails_stops_the_run_and_leaves_it_incomplete(monkeypatch, num_seeds):
    def no_space(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(report, "draw", no_space)
    with pytest.raises(OSError, match="No space"):
        train(figures=True, num_seeds=num_seeds)
    assert (FOLDER / "encoder.npz").exists() and not list(Path("runs").rglob("metrics.json"))


def test_tensorboard_gets_every_row_of_a_resumed_log(monkeypatch):
    interrupt(monkeypatch)
    train(resume=True)
    events = [path.read_bytes() for path in sorted(FOLDER.glob("events.out.*"))]
    # Two chunks were logged before the stop, and the second is repeated after it.
    assert [file.count(b"losses/total") for file in events] == [2, 2]


def test_logging_leaves_an_installed_pytorch_unimported_and_importable():
    Path("torch.py").write_text("Tensor = print('imported')")
    program = (
        "import pathlib, numpy; from acf_jax.store.logs import Log;"
        "Log(pathlib.Path(), 0).add(0, {'total': numpy.ones(10)}); print('logged'); import torch"
    )
    assert python("-c", program).stdout.split() == ["logged", "imported"]


def test_a_nan_loss_stops_and_keeps_the_last_good_checkpoint():
    [run] = common.start(ARGS, acf.__file__, acf.init)
    run.log(*acf.train_chunk(run.state, run.data, run.args, run.chunk))
    good = (FOLDER / "state.npz").read_bytes()
    broken = run.state._replace(model=jax.tree.map(lambda w: np.asarray(w) * 1e30, run.state.model))
    with pytest.raises(FloatingPointError, match="at step 8"):
        run.log(
            *acf.train_chunk(jax.device_put(broken, run.sharding), run.data, run.args, run.chunk)
        )
    assert (FOLDER / "state.npz").read_bytes() == good


def test_seeds_train_together_or_in_groups_as_they_would_alone(monkeypatch, capsys):
    saved(LABELLED)
    train(seed=1, out=Path("alone"))
    train(num_seeds=2, max_memory=1e-6, out=Path("apart"))
    assert same_weights("alone", "apart/seed1")
    train(num_seeds=2, out=Path("together"))
    first = [
        read_losses(Path(f))["total"][0] for f in ("alone", "together/seed1", "together/seed0")
    ]
    assert first[0] == pytest.approx(first[1], rel=1e-3) and first[0] != first[2]
    interrupt(monkeypatch, num_seeds=2)
    train(num_seeds=2, resume=True)
    assert same_weights("together/seed1", "runs/acf/data-seed1")

    train(seed=1)  # a repeated seed counts once
    capsys.readouterr()
    evaluate.main(evaluate.Args(ckpt=Path("runs")))
    values = [
        read(f"runs/acf/{name}/metrics.json")["mean_diagonal"]
        for name in ("data-seed0", "data-seed1-2")
    ]
    summary = capsys.readouterr().out.partition("acf on data, 2 seeds (0, 1)")[2]
    assert f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}" in summary


def test_each_seed_gets_its_own_data_and_weights_on_its_own_device():
    code = """
import jax, numpy as np, acf, common, envs
from acf_jax.data import batches
from acf_jax.training import seeds
args = acf.Args(transitions=200, seed=3, num_seeds=3, steps=2, batch_size=8, latent_dim=2)
pair, single = common.start(args, acf.__file__, acf.init)
state, losses = acf.train_chunk(pair.state, pair.data, pair.args, pair.chunk)
for array in (pair.data.actions, state.model.encoder.first.weight):
    assert [shard.data.shape[0] for shard in array.addressable_shards] == [1, 1]
data = batches.Data.of(envs.collect("taxi", 200, 4))
alone = seeds.initial_state(acf.init, pair.args, data, np.int32(4))
assert np.array_equal(pair.data.actions[1], data.actions)
together, alone = pair.state.model.energy.layers[0], alone.model.energy.layers[0]
assert np.array_equal(together.weight[1], alone.weight)
pair.log(state, losses)
print(*pair.folders, *single.folders, np.load(pair.folders[1] / "state.npz")["step"])
"""
    done = python("-c", code, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu")
    assert done.stdout.endswith("taxi-seed3 runs/acf/taxi-seed4 runs/acf/taxi-seed5 2\n"), (
        done.stderr
    )


def test_a_damaged_checkpoint_names_the_file_and_the_cause():
    train()
    weights, config = (FOLDER / "encoder.npz").read_bytes(), read(FOLDER / "config.json")
    damage = [
        ("encoder.npz", weights[: len(weights) // 2], "cut off"),
        ("encoder.npz", Path("data.npz").read_bytes(), "another run"),
        ("config.json", json.dumps(config | {"format_version": 99}).encode(), "newer"),
        ("config.json", b'{"hidden_size": 768}', "not a run's config"),
    ]
    for name, content, cause in damage:
        shutil.copytree(FOLDER, "copy", dirs_exist_ok=True)
        Path("copy", name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            evaluate.main(evaluate.Args(ckpt=Path("copy")))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": "continuous.npz", "noop": None}, "continuous.*acf_sparse.py"),
        ({"noop": 5}, "out of range"),
        ({"data": "gap.npz"}, "never occurs"),
        ({"data": "missing.npz"}, "no such file"),
        ({"env": "taxi"}, "not both"),
        ({"steps": -1}, "--steps"),
        ({"batch_size": 1}, "--batch-size"),
        ({"batch_size": 100_000}, "--batch-size 100000 .* over the limit"),
        ({"latent_dim": 10_000_000}, "--latent-dim 10000000 .* over the limit"),
        ({"transitions": 0}, "--transitions"),
        ({"noise": 0.1}, "--noise applies to a built-in"),
        ({"out": Path("data.npz")}, "is a file"),
    ],
)
def test_a_mistake_leaves_no_run_folder(changes, cause):
    saved(ARRAYS | {"actions": np.where(ARRAYS["actions"] == 2, 0, ARRAYS["actions"])}, "gap.npz")
    saved(ARRAYS | {"actions": np.random.default_rng(0).normal(size=(240, 2))}, "continuous.npz")
    with pytest.raises(InputError, match=cause):
        train(**changes)
    assert not Path("runs").exists()


def test_an_action_that_never_occurs_leaves_losses_finite():
    saved(ARRAYS | {"actions": np.where(ARRAYS["actions"] == 1, 0, ARRAYS["actions"])})
    train()
    metrics = read(FOLDER / "metrics.json")
    assert (
        None not in metrics["held_out_losses"].values() and metrics["action_effects"][0][1] is None
    )


def test_a_copy_of_acf_is_a_method_of_its_own():
    Path("mine.py").write_text((ROOT / "acf.py").read_text() + "# edited\n")
    done = python(
        "mine.py",
        *"--data data.npz --noop 2 --steps 20 --batch-size 32 --latent-dim 3 --no-figures".split(),
    )
    assert done.returncode == 0, done.stderr
    folder = Path("runs/mine/data-seed0")
    trained = read(folder / "metrics.json")
    Path("mine.py").unlink()
    evaluate.main(evaluate.Args(ckpt=Path("runs/mine")))
    assert read(folder / "metrics.json") == trained and (folder / "traversals.pdf").exists()
    with pytest.raises(InputError, match="the method's file"):
        train(out=folder, resume=True)


def test_any_representation_is_scored_from_files():
    factors = np.random.default_rng(0).integers(4, size=(240, 2))
    np.save("z.npy", factors[:, ::-1])
    np.savetxt("s.csv", factors, delimiter=";", header="$x_1;a|b", comments="")
    evaluate.main(evaluate.Args(latents=Path("z.npy"), factors=Path("s.csv"), out=Path("scores")))
    metrics = read("scores/metrics.json")
    assert metrics["factor_names"] == ["$x_1", "a|b"] and metrics["matching"] == [1, 0]
    assert metrics["mean_diagonal"] > 0.99 and Path("scores/r2.png").exists()


def test_a_folder_in_use_refuses_a_second_command():
    first = common.start(replace(ARGS, out=FOLDER), acf.__file__, acf.init)
    next(first).close()
    with pytest.raises(InputError, match="in use by another command"):
        train(out=FOLDER, resume=True)


def test_of_two_commands_that_found_a_folder_free_the_slower_is_refused():
    def slow_init(key, data, args):
        Path("out").mkdir(exist_ok=True)
        Path("out/config.json").write_text("the other command's")
        return acf.init(key, data, args)

    with pytest.raises(InputError, match="already holds a run"):
        next(common.start(replace(ARGS, out=Path("out")), acf.__file__, slow_init))
    assert Path("out/config.json").read_text() == "the other command's"


def test_a_trained_folder_without_its_state_is_not_restarted():
    train()
    (FOLDER / "state.npz").unlink()
    weights = (FOLDER / "encoder.npz").read_bytes()
    for out in (None, FOLDER):
        with pytest.raises(InputError, match="state.npz is missing"):
            train(resume=True, out=out)
    assert (FOLDER / "encoder.npz").read_bytes() == weights


@pytest.mark.parametrize("kept", [None, 0, 8, 50])
def test_a_damaged_log_is_reported_and_the_run_resumes(monkeypatch, kept):
    interrupt(monkeypatch)
    log = FOLDER / "losses.csv"
    log.unlink() if kept is None else log.write_bytes(log.read_bytes()[:kept])
    with pytest.warns(UserWarning, match="gap in its losses from step 1 to 7"):
        train(resume=True)
    assert read_losses(FOLDER)["step"].tolist() == [14, 20]


def test_infinite_limits_just_work():
    train(read=common.ReadOptions(max_gigabytes=np.inf), max_memory=np.inf)
    evaluate.main(evaluate.Args(ckpt=FOLDER, rescore=True))
    assert "variables" in read(FOLDER / "metrics.json")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_file():
    FOLDER.mkdir(parents=True)
    (FOLDER / f".state.npz.{os.getpid()}.partial").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left.*data-seed0/state.npz"):
        train(out=FOLDER)


def test_the_same_content_is_the_same_data_wherever_it_lies(capsys):
    train()
    Path("data.npz").rename("moved.npz")
    train(data="moved.npz", resume=True)
    assert "finished already" in capsys.readouterr().out and len(list(FOLDER.parent.iterdir())) == 1


@pytest.mark.parametrize(
    "change", [{"rewards": np.arange(240.0)}, {"factors": LABELLED["factors"]}]
)
def test_other_rewards_or_factors_are_other_data(change):
    train()
    saved(ARRAYS | change)
    with pytest.raises(InputError, match="rewards, true factors"):
        train(out=FOLDER, resume=True)


def test_a_finished_run_is_not_touched_after_an_edit_of_what_its_method_imports():
    Path("mine.py").write_text(
        (ROOT / "acf.py").read_text().replace("import common", "import common, own")
    )
    Path("own.py").write_text("WIDTH = 1")
    flags = "--data data.npz --noop 2 --steps 0 --no-figures --no-variables --out run --resume"
    assert python("mine.py", *flags.split()).returncode == 0
    before = {path: path.read_bytes() for path in Path("run").glob("[!.]*")}
    Path("own.py").write_text("WIDTH = 2")
    assert "the code that the method imports" in python("mine.py", *flags.split()).stderr
    assert before == {path: path.read_bytes() for path in Path("run").glob("[!.]*")}


@pytest.mark.parametrize("name", ["encoder.npz", "variables.npz"])
def test_a_file_of_another_run_is_named(name):
    train(variables=True)
    train(variables=True, seed=1)
    shutil.copy(Path("runs/acf/data-seed1", name), FOLDER)
    for use in (common.load_variables, lambda run: evaluate.main(evaluate.Args(ckpt=run))):
        with pytest.raises(InputError, match=f"{name}.*another run"):
            use(FOLDER)


def test_a_read_only_run_prints_its_scores_or_names_the_permission(monkeypatch, capsys):
    saved(LABELLED)
    train()
    monkeypatch.setattr("os.access", lambda *_: False)
    evaluate.main(evaluate.Args(ckpt=FOLDER))
    assert f"{read(FOLDER / 'metrics.json')['mean_diagonal']:.3f}" in capsys.readouterr().out
    with pytest.raises(InputError, match="no permission to write"):
        evaluate.main(evaluate.Args(ckpt=FOLDER, rescore=True))
