import jax
import jax.numpy as jnp
import numpy as np
import pytest

from acf_jax.store.encoders import table_of
from acf_jax.training import compiling

X = np.arange(6.0).reshape(2, 3)


def gram(x, scale):
    return scale * jnp.tanh(x) @ x.T


def test_the_option_reaches_xla(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert compiling.known({"xla_backend_optimization_level": 1})
    monkeypatch.setattr(compiling, "known", lambda _: {"no_such_option": ""})
    with pytest.raises(jax.errors.JaxRuntimeError, match="no_such_option"):
        compiling.jit(gram)(X, 2)


@pytest.mark.parametrize(("chosen", "used"), [(None, "HIGHEST"), ("tensorfloat32", "HIGH,")])
def test_products_are_in_float32_unless_jax_is_told_otherwise(chosen, used):
    encoder = jax.tree_util.Partial(gram, scale=2)
    with jax.default_matmul_precision(chosen):
        for function in (
            compiling.jit(gram),
            lambda x, _: table_of(encoder, x),
        ):
            assert used in jax.jit(function).lower(X, 2).as_text()


def test_an_xla_that_drops_the_option_still_trains(monkeypatch):
    monkeypatch.setattr(compiling, "WITHOUT_YNNPACK", {"no_such_option": ""})
    np.testing.assert_allclose(compiling.jit(gram)(X, 2), 2 * np.tanh(X) @ X.T, rtol=1e-3)


def test_a_compiled_loop_can_be_called_inside_another():
    inner = compiling.jit(gram)
    np.testing.assert_allclose(jax.jit(lambda x: inner(x, scale=2))(X), inner(X, 2), rtol=1e-3)
