"""Generalized Contrastive Learning (GCL).

Hyvärinen, Sasaki and Turner, "Nonlinear ICA Using Auxiliary Variables and Generalized
Contrastive Learning", 2019. docs/gcl.md gives the equations and where this file departs from them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from tyro.conf import OmitArgPrefixes

import common
from common import MLP, Batch, Data, Encoder, Losses, State

Scalar = Float[Array, ""]
Latents = Float[Array, "B K"]


@dataclass(frozen=True)
class Args:
    env: common.EnvName | None = None
    """the environment to collect from; taxi if there is no --data"""
    data: str | None = None
    """your own transitions: an .npz, or a local Minari dataset's folder or id"""
    noop: int | None = None
    """which action in --data does nothing"""
    read: OmitArgPrefixes[common.ReadOptions] = common.ReadOptions()
    transitions: int | None = None
    """how many to use; None is 50,000 from --env and all of --data"""
    noise: float = 0.0
    """standard deviation of pixel noise in --env, where white is 1"""
    policy: common.Policy = "uniform"
    """the policy that collects from --env"""
    seed: int = 0
    """seeds the collected data, the initial weights and the batches"""
    num_seeds: int = 1
    """train this many seeds together, from --seed upward"""
    max_memory: float | None = None
    """gigabytes for seeds that train together; None is half of what is free"""
    out: Path | None = None
    """the run folder; None is runs/<script>/<env or data>-seed<N>"""
    resume: bool = False
    """continue the run in --out, or else the newest one with these settings"""
    figures: bool = True
    """draw the figures at the end"""
    steps: int = 4000
    """updates; 0 saves and scores the untrained encoder"""
    batch_size: int = 128
    """transitions in each update"""
    latent_dim: int = 12
    """number of latents, K"""
    weight_decay: float = 0.1
    """decoupled weight decay of dense layers"""
    learning_rate: float = 1e-2
    """Adam's peak step size, between a warm-up and a cosine decay"""
    latent_noise: float = 0.1
    """standard deviation of the noise added to latents in training"""
    basis: Literal["quadratic", "bumps"] = "quadratic"
    """the form of each ψᵢ as a function of z′ᵢ"""


BUMPS = 12


class Model(eqx.Module):
    encoder: Encoder
    psi: MLP


def quadratic_logits(
    heads: Float[Array, "B 3 K"], z: Latents, z_next: Latents
) -> Float[Array, "B B"]:
    """Σᵢ ψᵢ(z′ᵢ, u) for every u (rows) and z′ (columns), with ψᵢ a parabola about zᵢ + shift."""
    shift, log_precision, bias = heads.swapaxes(0, 1)
    mean, precision = z + shift, 20 * jnp.exp(log_precision)
    varying = jnp.hstack([-precision / 2, precision * mean]) @ jnp.hstack([z_next**2, z_next]).T
    return varying + (bias - precision * mean**2 / 2).sum(1, keepdims=True)


def bump_logits(heads: Float[Array, "B bumps K"], z_next: Latents) -> Float[Array, "B B"]:
    """The same sum, with ψᵢ a weighted sum of Gaussian bumps, which can take any smooth shape."""
    bumps = jnp.exp(-(((z_next[:, None] - jnp.linspace(-1.1, 1.1, BUMPS)[:, None]) / 0.2) ** 2) / 2)
    return heads.reshape(len(heads), -1) @ bumps.reshape(len(bumps), -1).T


def contrastive_loss(logits: Float[Array, "B B"]) -> Scalar:
    """Logistic regression of true pairs against shuffled ones, each class weighing a half."""
    true = jnp.eye(len(logits))
    errors = optax.sigmoid_binary_cross_entropy(logits, true)
    return (errors * (true + (1 - true) / (len(logits) - 1))).sum(1).mean() / 2


def loss(model: Model, batch: Batch, args: Args, key: PRNGKeyArray) -> tuple[Scalar, Losses]:
    clean = model.encoder(batch.frames, training=True)
    z, z_next = jnp.split(clean + args.latent_noise * jax.random.normal(key, clean.shape), 2)
    auxiliary = jnp.hstack([z, jax.nn.one_hot(batch.actions, batch.num_actions)])  # u = (z, a)
    heads = model.psi(auxiliary).reshape(len(z), -1, z.shape[1])
    logits = (
        bump_logits(heads, z_next) if args.basis == "bumps" else quadratic_logits(heads, z, z_next)
    )
    total = contrastive_loss(logits)
    accuracy = jnp.mean(logits.argmax(1) == jnp.arange(len(z)))
    return total, {"accuracy": accuracy, "total": total}


def optimiser(args: Args) -> optax.GradientTransformation:
    rate = optax.warmup_cosine_decay_schedule(
        0, args.learning_rate, args.steps // 20, max(args.steps, 1)
    )
    adam = optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam(eps=1e-12))
    decay = optax.add_decayed_weights(args.weight_decay, common.weights_only)
    return optax.chain(optax.flatten(adam), decay, optax.scale_by_learning_rate(rate))


def init(key: PRNGKeyArray, data: Data, args: Args) -> State:
    train_key, encoder_key, *keys = jax.random.split(key, 3)
    k, a = args.latent_dim, data.num_actions
    model = Model(
        encoder=Encoder(data.mean, data.scale, k, key=encoder_key),
        psi=MLP(k + a, 64, 64, (BUMPS if args.basis == "bumps" else 3) * k, key=keys[0]),
    )
    return State(
        model, optimiser(args).init(eqx.filter(model, eqx.is_array)), train_key, jnp.int32(0)
    )


@common.jit
@eqx.filter_vmap  # over seeds
def train_chunk(state: State, data: Data, args: Args, steps: int) -> tuple[State, Losses]:
    def update(state: State, _: None) -> tuple[State, Losses]:
        key, batch_key, loss_key = jax.random.split(state.key, 3)
        batch = data.sample(batch_key, args.batch_size, state.step)
        grads, losses = jax.grad(loss, has_aux=True)(state.model, batch, args, loss_key)
        updates, optimiser_state = optimiser(args).update(grads, state.optimiser, state.model)
        return State(
            eqx.apply_updates(state.model, updates), optimiser_state, key, state.step + 1
        ), losses

    return jax.lax.scan(update, state, length=steps)


def main(args: Args) -> None:
    for run in common.start(args, __file__, init):
        while run.training:
            run.log(*train_chunk(run.state, run.data, run.args, run.chunk))
        run.finish(loss)


if __name__ == "__main__":
    common.command(main, Args)
