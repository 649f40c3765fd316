"""A Gymnasium wrapper that gives an agent a run's variables in place of its observations."""

import os
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np
from jaxtyping import Float

from acf_jax.errors import require
from acf_jax.nets.standard import StandardEncoder
from acf_jax.store.loading import load_encoder
from acf_jax.variables.memory import remembered
from acf_jax.variables.saved import read_variables

try:
    import gymnasium
    from gymnasium.vector.utils import CloudpickleWrapper

    from acf_jax.gym.observing import observed
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "VariableObservation needs Gymnasium: pip install gymnasium"
    ) from None

Values = Float[np.ndarray, " V"]


class VariableObservation(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """`env`, observed as a float32 vector of `run`'s variables, or of its latents.

    Pass the environment as `gymnasium.make` gives it. The run's own rendering, resizing, action
    repeat and frame stacking are added here. JAX starts at the first reset, so workers can fork.
    """

    def __init__(self, env: gymnasium.Env, run: Path | str, latents: bool = False) -> None:
        folder = Path(run).expanduser().absolute()
        require(
            isinstance(env, gymnasium.Env),
            f"VariableObservation wraps one Gymnasium environment, not a {type(env).__name__}: "
            "wrap each of a vector environment's copies",
        )
        gymnasium.utils.RecordConstructorArgs.__init__(self, run=str(folder), latents=latents)
        gymnasium.Wrapper.__init__(self, env)
        # Or each worker of a vector environment would take most of a GPU's memory.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.encoder = load_encoder(folder)
        self.variables = None if latents else read_variables(folder)
        preparation = self.encoder.preparation
        # Beside `self.env` and not in it, or Gymnasium would add these wrappers twice from a spec.
        self.frames = observed(env, preparation) if preparation else env
        if preparation and preparation.get("source") == "render":
            self.metadata = env.metadata | {"render_modes": ["rgb_array"]}
        if self.variables is None:
            bound = 1 if isinstance(self.encoder.encoder, StandardEncoder) else np.inf
            ranges = [(-bound, bound)] * self.encoder.size
        else:
            levels = [entry["levels"] for entry in self.variables.entries]
            require(levels, f"{folder} found no variables: train it longer, or pass latents=True")
            ranges = [(-np.inf, np.inf) if n is None else (0, n - 1) for n in levels]
        bounds = np.array(ranges, np.float32)
        self.observation_space = gymnasium.spaces.Box(bounds[:, 0], bounds[:, 1])

    def _read(self, frame: Any) -> Values:
        z = np.array(self.encoder.table(frame), np.float32)
        require(
            z.ndim == 1,
            "each observation holds several frames: pass the environment without frame stacking, "
            "as the run's own is added for you",
        )
        if self.variables is None:
            return z[: self.encoder.size]
        self.last = remembered(self.variables.entries, self.last, self.variables(z))
        return self.last.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Values, dict[str, Any]]:
        frame, info = self.frames.reset(seed=seed, options=options)
        self.last = None
        return self._read(frame), info

    def step(self, action: Any) -> tuple[Values, SupportsFloat, bool, bool, dict[str, Any]]:
        frame, reward, terminated, truncated, info = self.frames.step(action)
        return self._read(frame), reward, terminated, truncated, info

    def __getstate__(self) -> CloudpickleWrapper:
        return CloudpickleWrapper(self.__dict__)  # pyright: ignore[reportArgumentType]  # closures

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(state.fn)
