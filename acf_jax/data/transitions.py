"""Reading users' files into `Transitions`. Every form of the same data gives the same arrays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Int

from acf_jax.data import observations
from acf_jax.data.arrays import Column, open_npz
from acf_jax.data.dataset import Transitions
from acf_jax.data.minari_reader import is_minari, open_minari
from acf_jax.data.observations import Format, Layout, PixelRange
from acf_jax.data.tables import as_table
from acf_jax.errors import InputError, reading, require

__all__ = ["ReadOptions", "Transitions", "load"]

END_FLAGS = ("terminals", "terminations", "timeouts", "truncations", "dones")
Columns = dict[str, Column]


@dataclass(frozen=True)
class ReadOptions:
    """How --data is read."""

    obs_key: str | None = None
    """the entry to use from dictionary observations"""
    layout: Layout = "auto"
    """where images have their channel axis"""
    pixel_range: PixelRange = "auto"
    """the values of black and white"""
    max_gigabytes: float = 16.0
    """refuse a dataset that is larger than this once loaded"""
    max_actions: int = 256
    """refuse a dataset with more distinct actions than this"""


def find(columns: Columns, name: str, obs_key: str | None) -> Column | None:
    """An array, or one entry of a dictionary of arrays saved as `name/key`."""
    keys = [key.removeprefix(f"{name}/") for key in columns if key.startswith(f"{name}/")]
    if not keys:
        require(
            obs_key is None or name not in columns, f"{name!r} is not a dictionary: drop --obs-key"
        )
        return columns.get(name)
    require(
        obs_key in keys, f"{name!r} is a dictionary: pass --obs-key with one of {', '.join(keys)}"
    )
    return columns[f"{name}/{obs_key}"]


def numbers(column: Column) -> np.ndarray:
    values = column.load()
    require(values.dtype.kind in "buif", f"{column.name!r} must hold numbers, not {values.dtype}")
    require(np.isfinite(values).all(), f"{column.name!r} holds NaN or infinity")
    return values


def read_actions(column: Column, limit: int) -> np.ndarray:
    """Integers (N,), or float32 (N, D) if they are continuous."""
    too_many = f"more than the limit of {limit} actions: raise it with --max-actions"
    require(len(column.shape) <= 2, f"'actions' must have shape (N,), not {column.shape}")
    require(
        math.prod(column.shape[1:]) <= limit,
        f"one-hot 'actions' of shape {column.shape} are {too_many}",
    )
    values = numbers(column).reshape(column.shape[0], -1)
    if column.continuous or (values.dtype.kind == "f" and (values != np.rint(values)).any()):
        return values.astype(np.float32)
    if values.shape[1] != 1:
        one_hot = np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all()
        require(
            one_hot, f"'actions' of shape {column.shape} are not one-hot: give one integer a step"
        )
        return values.argmax(1)
    require(
        values.min() >= 0,
        f"'actions' holds the negative value {values.min():g}: number them from 0",
    )
    require(values.max() < limit, f"'actions' run up to {values.max():g}, {too_many}")
    return values[:, 0].astype(np.int64)


def read_ends(columns: Columns, rows: int) -> Bool[np.ndarray, " N"] | None:
    """Which rows end an episode, or None if the file does not say."""
    ends = []
    for name in (name for name in (*END_FLAGS, "episodes") if name in columns):
        values = columns[name].load() if name == "episodes" else numbers(columns[name])
        require(
            values.shape in ((rows,), (rows, 1)),
            f"{name!r} has shape {values.shape}, but there are {rows:,} actions",
        )
        values = values.ravel()
        require(
            name == "episodes" or np.isin(values, (0, 1)).all(), f"{name!r} must hold only 0 and 1"
        )
        ends.append(np.r_[values[1:] != values[:-1], True] if name == "episodes" else values != 0)
    return np.any(ends, axis=0) if ends else None


def stream_pairs(
    frames: Column, form: Format, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pieces of (frames[rows], frames[rows + 1])."""
    start, last = 0, np.empty((0, *form.shape), form.dtype)
    for piece in form.frames(frames):
        piece = np.concatenate([last, piece])
        first, end = np.searchsorted(rows, [start, start + len(piece) - 1])
        yield piece[rows[first:end] - start], piece[rows[first:end] - start + 1]
        start, last = start + len(piece) - 1, piece[-1:]


def file_pairs(
    before: Column, after: Column, form: Format
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Equally long pieces of two columns, however each one's reader cuts it."""
    following, waiting = form.frames(after), np.empty((0, *form.shape), form.dtype)
    for piece in form.frames(before):
        while len(waiting) < len(piece):
            waiting = np.concatenate([waiting, next(following)])
        yield piece, waiting[: len(piece)]
        waiting = waiting[len(piece) :]


def chain(
    pairs: Iterator[tuple[np.ndarray, np.ndarray]], count: int, form: Format
) -> tuple[np.ndarray, Int[np.ndarray, " N"]]:
    """Frames and each pair's first frame. One that ends a pair and starts the next is kept once."""
    frames, source = np.empty((0, *form.shape), form.dtype), np.empty(count, np.int64)
    done = 0
    for before, after in pairs:
        before, after = before[: count - done], after[: count - done]
        if not len(before):
            continue
        used = len(frames)
        previous = np.concatenate([frames[-1:] if used else before[:1], after[:-1]])
        fresh = (before != previous).reshape(len(before), -1).any(1)
        fresh[0] |= not used
        target = used - 1 + np.cumsum(1 + fresh)
        frames.resize((target[-1] + 1, *form.shape), refcheck=False)  # grows in place
        frames[target], frames[target[fresh] - 1] = after, before[fresh]
        source[done : done + len(before)] = target - 1
        done += len(before)
        if done == count:
            break
    return frames, source


def read_factors(columns: Columns, lengths: dict[int, np.ndarray]) -> dict:
    """The fields for scoring. `lengths` gives the rows to keep for each allowed length."""
    if "factors" not in columns:
        return {}
    factors = columns["factors"].load()
    require(len(factors) in lengths, f"'factors' has {len(factors):,} rows, not {max(lengths):,}")
    names = (
        tuple(columns["factor_names"].load().astype(str).tolist())
        if "factor_names" in columns
        else None
    )
    factors = as_table(factors, "factors", names)[lengths[len(factors)]]
    controllable = (
        tuple(numbers(columns["controllable"]).astype(bool).tolist())
        if "controllable" in columns
        else None
    )
    require(
        controllable is None or len(controllable) == factors.shape[1],
        "'controllable' needs one flag a factor",
    )
    return {"factors": factors, "factor_names": names, "controllable": controllable}


def assemble(columns: Columns, options: ReadOptions, limit: int | None) -> Transitions:
    before = find(columns, "observations", options.obs_key)
    after = find(columns, "next_observations", options.obs_key)
    if before is None or "actions" not in columns:
        missing = "observations" if before is None else "actions"
        raise InputError(
            f"there is no {missing!r} array; it holds {', '.join(columns) or 'nothing'}"
        )
    images = [before] if after is None else [before, after]
    for column in (*images, columns["actions"]):
        require(
            not column.dtype.hasobject,
            f"{column.name!r} is an object array, which is never unpickled: save plain arrays",
        )
        require(column.shape and column.shape[0], f"{column.name!r} is empty")
    small = (
        "actions",
        "episodes",
        "factors",
        "factor_names",
        "action_names",
        "controllable",
        *END_FLAGS,
    )
    size = sum(map(observations.stored_bytes, images)) + sum(
        columns[n].nbytes for n in small if n in columns
    )
    require(
        size <= options.max_gigabytes * 1e9,
        f"it needs {size / 1e9:.3g} GB, over the limit of {options.max_gigabytes:g} GB: "
        "raise it with --max-gigabytes",
    )

    actions = read_actions(columns["actions"], options.max_actions)
    steps, stored = len(actions), before.shape[0]
    ends = read_ends(columns, steps)
    episodes = None if ends is None else np.r_[0, np.cumsum(ends[:-1])]
    rows = starts = np.arange(steps)
    if after is not None:
        lengths = (
            f"{stored:,} observations, {after.shape[0]:,} next_observations and {steps:,} actions"
        )
        require(stored == after.shape[0] == steps, f"unequal lengths: {lengths}")
    elif ends is None or episodes is None:
        raise InputError(
            "without 'next_observations', "
            f"mark episode ends in one of {', '.join(END_FLAGS)} or episodes"
        )
    elif stored == steps:  # T frames an episode: its last action has no next frame
        rows = starts = np.flatnonzero(~ends[:-1])
        require(len(rows), "no episode has two frames, so there are no transitions")
    else:
        expected = steps + episodes[-1] + 1
        require(
            stored == expected,
            f"unequal lengths: {steps:,} actions need {steps:,} or {expected:,} observations, "
            f"not {stored:,}",
        )
        starts = rows + episodes
    rows, starts = rows[:limit], starts[:limit]

    scoring = read_factors(columns, {steps: rows, stored: starts})
    form = observations.inspect(images, options.layout, options.pixel_range)
    pairs = stream_pairs(before, form, starts) if after is None else file_pairs(before, after, form)
    frames, source = chain(pairs, len(rows), form)
    if "episodes" in columns and not any(name in columns for name in END_FLAGS):
        labels = np.unique(columns["episodes"].load().ravel()[rows], return_inverse=True)[1]
    else:  # with no word on episodes, one ends wherever the frames do not continue
        labels = source - np.arange(len(rows)) if episodes is None else episodes[rows]
    if "rewards" in columns and columns["rewards"].shape in ((steps,), (steps, 1)):
        scoring["rewards"] = numbers(columns["rewards"]).ravel()[rows].astype(np.float32)
    count = actions.shape[1] if actions.ndim == 2 else actions[rows].max() + 1
    names = [str(action) for action in range(count)]
    if "action_names" in columns and columns["action_names"].dtype.kind in "US":
        given = columns["action_names"].load().astype(str).ravel().tolist()
        names = (given + names[len(given) :])[: len(names)]
    return Transitions(frames, source, source + 1, actions[rows], labels, tuple(names), **scoring)


def load(
    data: Path | str, options: ReadOptions | None = None, limit: int | None = None
) -> Transitions:
    """Read the first `limit` transitions of an .npz, or of a Minari dataset by folder or id."""
    options, path = options or ReadOptions(), Path(data).expanduser()
    require(limit is None or limit > 0, f"--transitions must be at least 1, not {limit}")
    with reading(data, "a dataset"):
        columns = open_minari(path, options.obs_key) if is_minari(path) else open_npz(path)
        return assemble(columns, options, limit)
