"""The regressor behind every R². Its capacity is part of the metric, so it never changes."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from acf_jax.modules import in_float32

WIDTH, STEPS, BATCH, LEARNING_RATE = 64, 500, 256, 1e-2
Layers = list[tuple[Float[Array, "inputs outputs"], Float[Array, " outputs"]]]


def init(key: PRNGKeyArray, inputs: int) -> Layers:
    """inputs → 64 → 64 → 1, with weights and biases uniform in ±1/√fan-in."""
    rows = 2 * jax.random.uniform(key, (inputs + 2 * WIDTH + 3, WIDTH)) - 1
    first, second, third = jnp.split(rows, [inputs + 1, inputs + WIDTH + 2])
    layers = first / inputs**0.5, second / WIDTH**0.5, third[:, :1] / WIDTH**0.5
    return [(layer[1:], layer[0]) for layer in layers]


def predict(layers: Layers, x: Float[Array, "N D"]) -> Float[Array, " N"]:
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    return x @ layers[-1][0][:, 0] + layers[-1][1]


@jax.jit
@in_float32
def fit_and_predict(
    x: Float[Array, "N D"], y: Float[Array, " N"], x_test: Float[Array, "T D"], key: PRNGKeyArray
) -> Float[Array, " T"]:
    """Fit one network to standardised (x, y), and return its predictions for `x_test`."""
    init_key, batch_key = jax.random.split(key)
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, STEPS))

    def update(carry: tuple, rows: Array) -> tuple[tuple, None]:
        layers, state = carry
        grads = jax.grad(lambda p: jnp.mean((predict(p, x[rows]) - y[rows]) ** 2))(layers)
        updates, state = optimiser.update(grads, state)
        return (optax.apply_updates(layers, updates), state), None

    layers = init(init_key, x.shape[1])
    batches = jax.random.randint(batch_key, (STEPS, BATCH), 0, len(x))
    (layers, _), _ = jax.lax.scan(update, (layers, optimiser.init(layers)), batches)
    return predict(layers, x_test)


def r_squared(predicted: Float[np.ndarray, "N *D"], y: Float[np.ndarray, "N *D"]) -> float:
    return max(0.0, float(1 - np.mean((predicted - y) ** 2) / y.var(0).mean()))
