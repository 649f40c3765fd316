"""One seed's run, on the host: opening its folder, saving it and finishing it."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from acf_jax.data import batches
from acf_jax.data.batches import Batch, Data
from acf_jax.data.transitions import Transitions
from acf_jax.errors import require
from acf_jax.files import whole, write_json
from acf_jax.modules import in_float32
from acf_jax.nets.standard import StandardEncoder
from acf_jax.store import configs, encoders, runs
from acf_jax.store.checkpoints import check_savable, load_tree, save_tree
from acf_jax.store.configs import CONFIG, ENCODER, STATE
from acf_jax.training import conclusion, devices
from acf_jax.training.compiling import jit_quickly
from acf_jax.training.loop import Losses, State

HELD_OUT_BATCHES = 16
Prepare = Callable[[Transitions, Any], Data]
Loss = Callable[[Any, Batch, Any, PRNGKeyArray], tuple[Float[Array, ""], Losses]]


@jit_quickly(0)
def initial_state(init: Callable, args: Any, data: Data, seed: Array) -> State:
    return init(jax.random.PRNGKey(seed), data, args)


@jit_quickly(1)
def held_out_losses(loss: Loss, args: Any, state: State, data: Data) -> Losses:
    def terms(rows: Array) -> Losses:
        key = jax.random.fold_in(state.key, rows[0])
        return loss(state.model, data.batch(rows, state.step), args, key)[1]

    order = np.random.default_rng(0).permutation(len(data.actions))
    return jax.lax.map(terms, np.resize(order, (HELD_OUT_BATCHES, args.batch_size)))


@eqx.filter_jit
@eqx.filter_vmap
@in_float32
def calibrated(encoder: Any, data: Data) -> Any:
    """Each seed's encoder, with the fixed statistics that a built-in one uses outside training."""
    if not isinstance(encoder, StandardEncoder):
        return encoder
    rows = np.resize(batches.spread(len(data.actions)), (16, batches.SAMPLE // 16))
    features = jax.lax.map(lambda rows: encoder.features(data.at(data.source[rows])), rows)
    return encoder.calibrated(features.reshape(batches.SAMPLE, -1))


@dataclasses.dataclass
class Seed:
    folder: Path
    settings: Any  # the method's `Args`, less what differs between seeds
    state: State
    data: Data
    train: Transitions
    held_out: Transitions
    prepare: Prepare
    exported: bool

    @property
    def footprint(self) -> int:
        """A generous estimate of the bytes that it needs while it trains."""
        frames = self.train.frames.nbytes + self.held_out.frames.nbytes
        stored = frames + 2 * devices.nbytes(self.data) + 4 * devices.nbytes(self.state)
        return stored + devices.working_bytes(self.data, self.settings)

    def save(self, state: State, encoder: Any) -> None:
        self.state = state
        weights = {"weights": jax.tree.leaves(eqx.filter(encoder, eqx.is_array))}
        save_tree(self.folder / ENCODER, weights if self.exported else encoder)
        save_tree(self.folder / STATE, state)

    def finish(self, loss: Loss, figures: bool, variables: bool) -> None:
        sample = self.prepare(self.held_out, self.settings)
        sample = dataclasses.replace(sample, mean=self.data.mean, scale=self.data.scale)
        sample = batches.indexed(sample, self.state.model.encoder)
        terms = jax.device_get(held_out_losses(loss, self.settings, self.state, sample))
        means = {k: float(v.mean()) if np.isfinite(v).all() else None for k, v in terms.items()}
        data, known = (self.train, self.held_out), {"held_out_losses": means}
        indexed = self.data.frames, sample.frames
        metrics = conclusion.conclude(self.folder, data, known, figures, variables, indexed)
        print(conclusion.summary(self.folder, metrics))


def open_seed(
    args: Any,
    init: Callable,
    prepare: Prepare,
    config: dict[str, Any],
    split: tuple[Transitions, Transitions],
    locks: ExitStack,
) -> Seed | Path:
    """Build the model, and only if it can train and be saved, take and lock a folder for it.

    A finished run is never written again: it gives just its folder.
    """
    train, held_out = split
    folder = runs.resumable(config, args.out) if args.resume else None
    if folder and (folder / configs.METRICS).exists():
        return folder
    # The same for every seed and folder, so that they share compiled programs.
    fixed = {name: value for name, value in configs.INCIDENTAL.items() if hasattr(args, name)}
    settings = dataclasses.replace(args, seed=0, **fixed)

    data = prepare(train, settings)
    devices.check_fits(data, settings)
    # `init` needs only shapes and statistics, so the frames stay off the device for now.
    state = initial_state(
        init, settings, dataclasses.replace(data, frames=None), np.int32(args.seed)
    )
    check_savable(state)
    require(hasattr(state.model, "encoder"), "the model needs a field called `encoder`")
    frames = train.frames[train.source[batches.spread(len(train))[:8]]]
    kind, size = encoders.kind_of(state.model.encoder, frames, settings.latent_dim)
    files = {}
    if kind == encoders.EXPORTED:
        from acf_jax.store.exporting import exported

        files = exported(state.model.encoder, frames)

    resuming, folder = folder is not None, folder or args.out or runs.fresh_folder(config)
    locks.enter_context(runs.locked(folder))
    if not resuming:
        runs.check_out(folder, resume=False)  # again: another command may have been here since
        write_json(folder / CONFIG, config | {"encoder": kind, "encoder_size": size})
    for name, content in files.items():
        with whole(folder / name) as file:
            file.write(content)
    if not (folder / STATE).exists():
        if hasattr(state.model.encoder, "fitted"):  # it learns from the frames before any update
            print(f"{folder}: learning the slots")
            encoder = state.model.encoder.fitted(train, settings.steps, jax.random.key(args.seed))
            state = eqx.tree_at(lambda state: state.model.encoder, state, encoder)
        save_tree(folder / STATE, state)
    state = load_tree(folder / STATE, state)
    data = batches.indexed(data, state.model.encoder)
    return Seed(folder, settings, state, data, train, held_out, prepare, bool(files))
