import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

# Its import resets `logging`. Under `capsys`, absl would then close the stream that pytest gave it.
import submitit  # noqa: F401

ROOT = Path(__file__).resolve().parent.parent
SMALL = {"steps": 20, "batch_size": 32, "latent_dim": 3, "figures": False, "variables": False}
# Runs of the same shapes share their compiled programs. These are for slots on 48×48 frames,
SLOTS = {"steps": 300, "transitions": 3100, "latent_dim": 4}
TAXI = {"steps": 20, "transitions": 500, "latent_dim": 2}  # and these for the built-in Taxi.


def pytest_configure():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each worker's spin on the other's core


@pytest.fixture(scope="session", autouse=True)
def share_compiled_programs(tmp_path_factory, worker_id):
    """Compiling is most of the tests' time, so they and their subprocesses share one cache."""
    top = tmp_path_factory.getbasetemp()
    top = top if worker_id == "master" else top.parent
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(top / "jax"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # JAX_PLATFORMS=cuda,cpu tests a GPU, which repeats itself exactly only when asked to.
    os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=1 --xla_gpu_deterministic_ops=true"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    jax.config.update("jax_platforms", os.environ["JAX_PLATFORMS"])
    jax.config.update("jax_default_matmul_precision", "highest")  # for the tests' own products
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr("acf_jax.training.group.CHUNK", 7)  # 20 steps are three, and one step over


def as_flags(settings):
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())


def python(*arguments, **variables):
    """Run Python as a user would, with the project importable."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(
        [sys.executable, *map(str, arguments)], env=env, capture_output=True, text=True
    )


def dot_world(episodes=40, length=6, seed=0, size=4):
    """A dot on a grid, with no-op 2. Returns (E, T+1) frames and states, and (E, T) actions."""
    rng = np.random.default_rng(seed)
    moves = np.array([(1, 0), (-1, 0), (0, 0), (0, 1), (0, -1)])
    actions = rng.integers(5, size=(episodes, length))
    states = [rng.integers(size, size=(episodes, 2))]
    for t in range(length):
        states.append(np.clip(states[-1] + moves[actions[:, t]], 0, size - 1))
    states = np.stack(states, 1)
    frames = np.full((episodes, length + 1, 2 * size + 2, 2 * size + 4, 3), 7, np.uint8)
    for e, t in np.ndindex(states.shape[:2]):
        row, column = 2 * states[e, t]
        frames[e, t, row : row + 3, column : column + 3] = (255, 131, 0)
    return frames, states, actions


def flat(array):
    return array.reshape(-1, *array.shape[2:])


def clean_arrays(**options):
    frames, states, actions = dot_world(**options)
    return {
        "observations": flat(frames[:, :-1]),
        "next_observations": flat(frames[:, 1:]),
        "actions": flat(actions),
        "episodes": np.repeat(np.arange(len(actions)), actions.shape[1]),
        "factors": flat(states[:, :-1]),
        "factor_names": np.array(["$x_1", "a|b"]),
    }


def unlabelled():
    """Without true factors, as scoring is most of a short run."""
    return clean_arrays() | {"factors": None, "factor_names": None}


def saved(arrays, name="data.npz"):
    np.savez(name, **{key: value for key, value in arrays.items() if value is not None})
    return str(name)


def same_weights(first, second, file="state.npz"):
    with np.load(Path(first, file)) as a, np.load(Path(second, file)) as b:
        return a.files == b.files and all(np.array_equal(a[name], b[name]) for name in a.files)


def words(path):
    """A file's text, without the spaces that align a table."""
    return " ".join(Path(path).read_text("utf-8").split())
