"""A local Minari dataset, presented as the columns of a flat stream."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from acf_jax.data.arrays import Column
from acf_jax.errors import InputError, require

INSTALL = "pip install 'minari[hdf5]' pillow"


def is_minari(path: Path) -> bool:
    """A folder, or a name that is no file and looks like a Minari id."""
    if path.exists():
        return path.is_dir()
    require(path.name.rpartition("-v")[2].isdigit(), "there is no such file or folder")
    return True


def open_minari(path: Path, obs_key: str | None) -> dict[str, Column]:
    folders = [folder for folder in (path / "data", path) if (folder / "metadata.json").is_file()]
    require(
        folders or not path.is_dir(),
        "this folder is not a Minari dataset: it has no data/metadata.json",
    )
    try:
        import minari
        from gymnasium import spaces

        dataset = (
            minari.MinariDataset(folders[0]) if folders else minari.load_dataset(path.as_posix())
        )
    except ImportError:
        raise InputError(f"reading a Minari dataset needs an extra: {INSTALL}") from None
    except FileNotFoundError:
        raise InputError(
            "there is no such file or local Minari dataset: see `minari list local`"
        ) from None

    space, keys = dataset.observation_space, obs_key.split("/") if obs_key else []
    for key in keys:
        if not isinstance(space, spaces.Dict) or key not in space.spaces:
            require(
                isinstance(space, spaces.Dict), "observations are not a dictionary: drop --obs-key"
            )
            break
        space = space[key]
    if isinstance(space, spaces.Dict):
        raise InputError(
            f"observations are a dictionary: pass --obs-key with one of {', '.join(space)}"
        )
    require(space.shape is not None, f"observations must be arrays, not {type(space).__name__}")
    box = isinstance(dataset.action_space, spaces.Box)
    require(
        box or isinstance(dataset.action_space, spaces.Discrete),
        f"actions must be Discrete or Box, not {type(dataset.action_space).__name__}",
    )
    steps = int(dataset.total_steps)
    lengths = [
        int(m["total_steps"]) for m in dataset.storage.get_episode_metadata(dataset.episode_indices)
    ]

    def frames() -> Iterator[np.ndarray]:
        for episode in dataset.iterate_episodes():
            value: Any = episode.observations
            for key in keys:
                value = value[key]
            yield np.asarray(value)

    def actions() -> Iterator[np.ndarray]:
        return (np.asarray(episode.actions) for episode in dataset.iterate_episodes())

    def rewards() -> Iterator[np.ndarray]:
        return (np.asarray(episode.rewards) for episode in dataset.iterate_episodes())

    def episodes() -> Iterator[np.ndarray]:
        return (np.full(length, episode) for episode, length in enumerate(lengths))

    name = f"observations/{obs_key}" if obs_key else "observations"
    return {
        name: Column(
            name, (steps + len(lengths), *(space.shape or ())), np.dtype(space.dtype), frames
        ),
        "actions": Column(
            "actions", (steps, *(dataset.action_space.shape or ())), np.dtype(float), actions, box
        ),
        "rewards": Column("rewards", (steps,), np.dtype(float), rewards),
        "episodes": Column("episodes", (steps,), np.dtype(np.int64), episodes),
    }
