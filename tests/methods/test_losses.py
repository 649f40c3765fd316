"""Each loss against a plain NumPy transcription of its equation."""

import jax
import numpy as np
import pytest
from scipy.stats import norm

import acf
import dms
import gcl
import msa
from acf_jax.nets.layers import MLP
from acf_jax.training.batches import Data

B, A, K = 6, 4, 3
rng = np.random.default_rng(0)
Z, Z_NEXT = rng.uniform(-0.3, 0.3, (2, B, K)).astype(np.float32)
ACTIONS = np.array([0, 1, 2, 3, 2, 1])
POLICY = rng.dirichlet(np.ones(A), B)
ENERGY = acf.Energy(*rng.uniform(0.1, 2, (3, B, A, K)).astype(np.float32))


def close(value):
    return pytest.approx(value, rel=1e-4)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def energy(n, action, z_next):
    """Σᵢ E(z′ᵢ, a, z) for the z of row n."""
    mean, precision, bias = (part[n, action] for part in ENERGY)
    return sum(bias[i] - precision[i] * (z_next[i] - mean[i]) ** 2 / 2 for i in range(K))


def test_acf_inverse():
    losses = []
    for n, a in enumerate(ACTIONS):
        weights = [np.exp(energy(n, b, Z_NEXT[n])) * POLICY[n, b] for b in range(A)]
        losses.append(-np.log(weights[a] / sum(weights)))
    assert acf.inverse_loss(acf.summed_energy(ENERGY, Z_NEXT), np.log(POLICY), ACTIONS) == close(
        np.mean(losses)
    )


def test_acf_forward():
    losses = []
    for n, a in enumerate(ACTIONS):
        weights = [np.exp(energy(n, a, candidate)) for candidate in Z_NEXT]
        losses.append(-np.log(weights[n] / sum(weights)))
    assert acf.forward_loss(acf.pairwise_energy(ENERGY, ACTIONS, Z_NEXT)) == close(np.mean(losses))


@pytest.mark.parametrize("negatives", ["all", "noop"])
def test_acf_ratio(negatives):
    noop, total = 2, 0
    for n, a in enumerate(ACTIONS):
        for b in set(range(A)) - {noop}:
            log_r = energy(n, b, Z_NEXT[n]) - energy(n, noop, Z_NEXT[n])
            p = sigmoid(log_r + np.log(POLICY[n, b] / POLICY[n, noop]))
            total -= (a == b) * np.log(p) + (a != b if negatives == "all" else a == noop) * np.log(
                1 - p
            )
    energies = acf.summed_energy(ENERGY, Z_NEXT)
    assert acf.ratio_loss(energies, np.log(POLICY), ACTIONS, noop, negatives) == close(total / B)


def test_only_the_policy_loss_trains_the_policy_and_it_trains_nothing_else():
    rows, args = np.arange(B), acf.Args(latent_dim=K)
    data = jax.device_put(
        Data(np.r_[Z, Z_NEXT], rows, rows + B, ACTIONS, np.zeros(K), np.ones(K), A, 0)
    )

    @jax.jit
    def gradients(key):
        def parts(model):
            terms = acf.loss(model, data.batch(rows, 0), args, key)[1]
            return terms["policy"], terms["inverse"] + terms["forward"] + terms["ratio"]

        return jax.jacrev(parts)(acf.init(key, data, args).model)

    reached = [
        [
            any(np.any(leaf) for leaf in jax.tree.leaves(part))
            for part in (g.encoder, g.energy, g.policy)
        ]
        for g in gradients(jax.random.PRNGKey(0))
    ]
    assert reached == [[False, False, True], [True, True, False]]


def test_gcl_logits_and_loss():
    heads, weights = rng.normal(size=(B, 3, K)) / 4, rng.normal(size=(B, gcl.BUMPS, K))
    quadratic, bumps = np.zeros((2, B, B))
    for n, m, i in np.ndindex(B, B, K):
        shift, log_precision, bias = heads[n, :, i]
        quadratic[n, m] += bias - 10 * np.exp(log_precision) * (Z_NEXT[m, i] - Z[n, i] - shift) ** 2
        bumps[n, m] += weights[n, :, i] @ np.exp(
            -((Z_NEXT[m, i] - np.linspace(-1.1, 1.1, 12)) ** 2) / 0.08
        )
    np.testing.assert_allclose(gcl.quadratic_logits(heads, Z, Z_NEXT), quadratic, atol=1e-4)
    np.testing.assert_allclose(gcl.bump_logits(weights, Z_NEXT), bumps, atol=1e-4)
    true, shuffled = np.diag(bumps), bumps[~np.eye(B, dtype=bool)]
    assert gcl.contrastive_loss(bumps) == close(
        -(np.log(sigmoid(true)).mean() + np.log(1 - sigmoid(shuffled)).mean()) / 2
    )


def test_msa_losses():
    assert msa.inverse_loss(np.log(POLICY) + 3, ACTIONS) == close(
        -np.log(POLICY[np.arange(B), ACTIONS]).mean()
    )
    true, shuffled = rng.normal(size=(2, B, 1))
    assert msa.ratio_loss(true, shuffled) == close(
        -np.log(np.r_[sigmoid(true), 1 - sigmoid(shuffled)]).mean()
    )
    lengths = np.linalg.norm(Z_NEXT - Z, axis=1)
    threshold = np.median(lengths)
    assert msa.smoothness_loss(Z, Z_NEXT, threshold) == close(
        np.mean(np.maximum(lengths - threshold, 0) ** 2)
    )


def test_dms_likelihood_kl_and_penalty():
    likelihood = dms.negative_log_likelihood(dms.Gaussian(Z, np.log(0.25)), Z_NEXT)
    assert likelihood == close(-norm.logpdf(Z_NEXT, Z, 0.5).mean())
    q, p = rng.uniform(0.5, 2, (2, B, K))  # standard deviations
    expected = (np.log(p / q) + (q**2 + (Z - Z_NEXT) ** 2) / (2 * p**2) - 0.5).sum(1).mean()
    assert dms.kl_divergence(
        dms.Gaussian(Z, 2 * np.log(q)), dms.Gaussian(Z_NEXT, 2 * np.log(p))
    ) == close(expected)
    assert dms.expected_edges(Z) == close(sigmoid(Z).sum())


def test_dms_masks_are_bernoulli_pass_a_gradient_and_hide_parents():
    logits, key = np.array([[-1.0, 2.0]], np.float32), jax.random.key(0)
    sample = jax.jit(lambda logits: dms.sample_masks(logits, 20_000, key))
    assert set(np.unique(sample(logits))) == {0, 1}
    np.testing.assert_allclose(sample(logits).mean(1), sigmoid(logits), atol=0.01)
    assert (jax.jit(jax.grad(lambda logits: sample(logits).sum()))(logits) > 0).all()

    @jax.jit
    def dependence(masks):
        networks = jax.vmap(lambda key: MLP(K, 4, 2, key=key))(jax.random.split(key, K))
        return jax.jacobian(
            lambda z: dms.transition_prior(networks, z[None], masks[:, None]).mean[0]
        )(Z[0])

    np.testing.assert_array_equal(dependence(np.tri(K)) != 0, np.tri(K))
