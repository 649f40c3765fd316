"""Each method learns what it should, on a small problem that meets its assumptions."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import tuning_worlds
from conftest import SLOTS, SMALL, clean_arrays, saved

import acf
import acf_sparse
import acstate
import dms
import envs
import gcl
import msa
from acf_jax.scoring.scores import match
from acf_jax.store.logs import read_losses


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.mark.parametrize(("negatives", "zeta"), [("noop", True), ("noop", False), ("all", True)])
def test_what_the_ratio_loss_learns(negatives, zeta):
    """On fixed latents, which are the states of a stochastic MDP, with a table for the energy."""
    rng, states, actions, noop = np.random.default_rng(0), 3, 3, 1
    dynamics = rng.dirichlet(np.full(states, 6), (states, actions))
    policy = np.array([[0.6, 0.2, 0.2], [0.15, 0.25, 0.6], [0.2, 0.6, 0.2]])
    counts = np.rint(3000 * policy[..., None] * dynamics).astype(int)
    s, a, s_next = np.repeat(np.indices(counts.shape).reshape(3, -1), counts.ravel(), axis=1)
    log_policy, adam = zeta * np.log(policy)[s], optax.adam(0.05)

    def update(carry, _):
        grads = jax.grad(lambda e: acf.ratio_loss(e[s, :, s_next], log_policy, a, noop, negatives))(
            carry[0]
        )
        updates, state = adam.update(grads, carry[1])
        return (carry[0] + updates, state), None

    table = jnp.zeros(counts.shape)
    (table, _), _ = jax.lax.scan(update, (table, adam.init(table)), length=300)
    learned = np.asarray(table - table[:, noop, None])
    true_ratio = np.log(dynamics / dynamics[:, noop, None])
    weighted = policy[..., None] * dynamics
    other = np.log(
        policy[:, noop, None, None] * dynamics / (weighted.sum(1, keepdims=True) - weighted)
    )
    errors = [np.abs(np.delete(learned - target, noop, 1)).max() for target in (true_ratio, other)]
    assert (errors[0] < 0.1) == (negatives == "noop" and zeta)
    assert (errors[1] < 0.1) == (negatives == "all")


def test_acf_beats_the_untrained_encoder():
    args = {
        "data": saved(clean_arrays(episodes=500, size=12)),
        "noop": 2,
        "latent_dim": 3,
        "batch_size": 64,
        "figures": False,
        "variables": False,
    }
    acf.main(acf.Args(**args, steps=0, out=Path("untrained")))
    acf.main(acf.Args(**args, steps=1000, out=Path("trained")))
    assert metrics("trained")["mean_diagonal"] > max(
        0.85, metrics("untrained")["mean_diagonal"] + 0.1
    )


def mixed(before, after, actions):
    """A file of vectors that are an invertible, nonlinear mixture of two sources."""
    mixing = np.array([[1, 1], [1, -1]])

    def observe(s):
        return s @ mixing + 0.3 * np.tanh(s @ mixing)

    return saved(
        {
            "observations": observe(before),
            "next_observations": observe(after),
            "actions": actions,
            "factors": before,
        }
    )


def test_gcl_unmixes_conditionally_independent_sources():
    rng = np.random.default_rng(0)
    actions = rng.integers(6, size=20_001)
    scales = np.array([(0.1, 1), (1, 0.1), (0.3, 1), (1, 0.3), (0.1, 0.1), (1, 1)])
    sources = scales[actions] * np.abs(rng.normal(size=(len(actions), 2)))
    args = {
        "data": mixed(sources[:-1], sources[1:], actions[1:]),
        "latent_dim": 2,
        "figures": False,
        "variables": False,
    }
    gcl.main(
        gcl.Args(
            **args,
            steps=1500,
            basis="quadratic",
            latent_noise=0.0,
            learning_rate=3e-3,
            out=Path("run"),
        )
    )
    assert metrics("run")["mean_diagonal"] > 0.9 and metrics("run")["max_off_diagonal"] < 0.1


def test_dms_recovers_a_sparse_graph():
    rng = np.random.default_rng(0)
    before, actions = rng.uniform(-1, 1, (20_000, 2)), rng.integers(3, size=20_000)
    after = 0.6 * before + 0.4 * np.eye(3)[actions, 1:] + 0.05 * rng.normal(size=before.shape)
    weights = {"kl_weight": 1.0, "state_weight": 0.1, "action_weight": 0.1}
    dms.main(
        dms.Args(
            data=mixed(before, after, actions),
            latent_dim=2,
            steps=6000,
            batch_size=64,
            learning_rate=2e-2,
            num_seeds=4,
            figures=False,
            variables=False,
            **weights,
            out=Path("run"),
        )
    )

    def graph(folder):
        order = list(match(np.array(metrics(folder)["r2"])).values())
        edges = np.load(folder / "state.npz")["model.edge_logits"][order] > 0
        return edges[:, [*order, 2, 3, 4]].tolist()

    # About one seed in six stops at a 45° mixture, and rounding decides which.
    graphs = [graph(folder) for folder in Path("run").iterdir()]
    assert graphs.count([[1, 0, 0, 1, 0], [0, 1, 0, 0, 1]]) >= 2


def test_msa_inverse_model_beats_chance():
    msa.main(
        msa.Args(
            data=saved(clean_arrays(episodes=200)),
            steps=500,
            batch_size=64,
            latent_dim=3,
            figures=False,
            variables=False,
            out=Path("run"),
        )
    )
    assert metrics("run")["held_out_losses"]["accuracy"] > 0.6  # chance is 0.2


def test_sparse_acf_finds_factors_under_inertia_and_continuous_actions():
    data = tuning_worlds.collect(10_000, 0, inertia=True, continuous=True)
    envs.export(data, Path("data.npz"))
    flags = SLOTS | {"transitions": None, "figures": False}
    acf_sparse.main(acf_sparse.Args(data="data.npz", out=Path("run"), **flags))
    scores = metrics("run")["variable_scores"]
    assert min(scores["diagonal"]) > 0.9 and scores["max_off_diagonal"] < 0.1


def test_acstate_names_an_action_that_shows_only_later():
    actions = np.random.default_rng(0).integers(2, size=4000)
    shown = np.r_[0, 0, actions[:-1]]  # a frame shows the action of two steps before
    frames = shown[:, None] * 1.0
    file = saved({"observations": frames[:-1], "next_observations": frames[1:], "actions": actions})

    def accuracy(horizon):
        flags = SMALL | {"steps": 200, "out": Path(f"run{horizon}")}
        acstate.main(acstate.Args(data=file, horizon=horizon, **flags))
        return read_losses(flags["out"])["accuracy"][-5:].mean()

    assert accuracy(1) < 0.6 and accuracy(2) > 0.68  # right for one gap of two: 0.75
