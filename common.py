"""What a method file calls: get the data, log and save each chunk of steps, and score."""

import dataclasses
import functools
import importlib
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree
from tqdm import tqdm

import batches
import errors
import report
import runs
import sources
from batches import Batch, Data
from checkpoints import ENCODER, METRICS, STATE, load_encoder, load_tree, save_tree
from compiling import compile_quickly, jit
from cores import share_cores
from dataset import Transitions
from encoder import MLP, WIDTH, Encoder, weights_only
from envs import EnvName, Policy
from files import write_json
from patches import PLACES
from transitions import ReadOptions

__all__ = [
    "MLP", "Batch", "Data", "Encoder", "EnvName", "Losses", "Policy", "ReadOptions", "State",
    "command", "jit", "load_encoder", "start", "weights_only",
]  # fmt: skip

CHUNK = 500  # steps between checkpoints, at most
HELD_OUT_BATCHES = 16
Args = TypeVar("Args")
Losses = dict[str, Float[Array, "..."]]
Loss = Callable[[Any, Batch, Any, PRNGKeyArray], tuple[Float[Array, ""], Losses]]


class State(NamedTuple):
    """Everything that --resume needs. The model must have an `encoder`."""

    model: Any
    optimiser: Any
    key: PRNGKeyArray
    step: Int[Array, ""]


@dataclasses.dataclass
class Seed:
    """One seed's run, on the host."""

    folder: Path
    state: State
    data: Data
    held_out: Transitions


@compile_quickly(0)
def initial_state(init: Callable, args: Any, data: Data, seed: int) -> State:
    return init(jax.random.PRNGKey(seed), data, args)


@compile_quickly(1)
def held_out_losses(loss: Loss, args: Any, state: State, data: Data) -> Losses:
    def terms(rows: Array) -> Losses:
        key = jax.random.fold_in(state.key, rows[0])
        return loss(state.model, data.batch(rows, state.step), args, key)[1]

    order = np.random.default_rng(0).permutation(len(data.actions))
    return jax.lax.map(terms, np.resize(order, (HELD_OUT_BATCHES, args.batch_size)))


@eqx.filter_jit
@eqx.filter_vmap
def calibrated(encoder: Encoder, data: Data) -> Encoder:
    rows = np.resize(batches.spread(len(data.actions)), (16, batches.SAMPLE // 16))
    features = jax.lax.map(lambda rows: encoder.features(data.at(data.source[rows])), rows)
    return encoder.calibrated(features.reshape(batches.SAMPLE, -1))


class Group:
    """Seeds that train together. `state` and `data` have a leading axis of seeds."""

    def __init__(self, seeds: list[Seed], args: Any, figures: bool) -> None:
        self.args, self.figures = args, figures
        self.folders, self.held_out = [s.folder for s in seeds], [s.held_out for s in seeds]
        mesh = Mesh(np.array(jax.local_devices()[: len(seeds)]), ("seed",))
        self.sharding = (
            NamedSharding(mesh, PartitionSpec("seed")) if mesh.size > 1 else mesh.devices[0]
        )
        states = jax.tree.map(lambda *leaves: np.stack(leaves), *(s.state for s in seeds))
        self.state: State = jax.device_put(states, self.sharding)
        self.data: Data = jax.device_put(batches.stack([s.data for s in seeds]), self.sharding)
        self.step = int(seeds[0].state.step)
        # Chunks have one length, so they compile once. The last may run a few steps over, at a
        # learning rate of zero.
        self.chunk = math.ceil(args.steps / max(1, math.ceil(args.steps / CHUNK)))
        self.logs = [runs.Log(folder, self.step) for folder in self.folders]
        self.save()
        self.warming = threading.Thread(target=self.warm_up)
        self.warming.start()
        name = str(self.folders[0]) + (f" and {len(seeds) - 1} more" if len(seeds) > 1 else "")
        self.bar = tqdm(
            desc=name, initial=min(self.step, args.steps), total=args.steps, unit="step"
        )

    def warm_up(self) -> None:
        """On a spare core: import and compile what logging and scoring will need."""
        importlib.import_module("tensorboardX")
        report.warm_up(self.held_out[0], self.args.latent_dim, self.figures)

    @property
    def training(self) -> bool:
        return self.step < self.args.steps

    def each(self, tree: PyTree) -> Iterator[tuple[Path, Any]]:
        """Each seed's folder, with that seed's part of `tree` on the host."""
        leaves, structure = jax.tree.flatten(jax.device_get(tree))
        for i, folder in enumerate(self.folders):
            yield folder, jax.tree.unflatten(structure, [leaf[i] for leaf in leaves])

    def save(self) -> None:
        self.encoders = calibrated(self.state.model.encoder, self.data)
        for folder, (encoder, state) in self.each((self.encoders, self.state)):
            save_tree(folder / ENCODER, encoder)
            save_tree(folder / STATE, state)

    def log(self, state: State, losses: Losses) -> None:
        """Take the result of one chunk: check it, log it and checkpoint it."""
        steps, checked = min(self.chunk, self.args.steps - self.step), []
        for folder, (terms, model) in self.each((losses, state.model)):
            terms = {name: values[:steps] for name, values in terms.items()}
            finite = np.isfinite(np.sum(list(terms.values()), axis=0))
            finite[-1] &= all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model))
            if not finite.all():
                self.close()
                raise FloatingPointError(
                    f"the loss turned NaN or infinite at step {self.step + finite.argmin() + 1}: "
                    f"try a lower --learning-rate\n{folder} keeps the checkpoint of step "
                    f"{self.step}"
                )
            checked.append(terms)
        for log, terms in zip(self.logs, checked, strict=True):
            log.add(self.step, terms)
        self.state, self.step = jax.device_put(state, self.sharding), self.step + self.chunk
        self.save()
        self.bar.set_postfix(
            {k: f"{v.mean():.3g}" for k, v in checked[0].items() if k == "total"}, refresh=False
        )
        self.bar.update(steps)

    def close(self) -> None:
        self.warming.join()
        self.bar.close()
        for log in self.logs:
            log.board.close()

    def draw_graphs(self, edges: Float[Array, "seeds K parents"]) -> None:
        """Save a picture of each seed's learned graph, whose parents are latents, then actions."""
        self.warming.join()  # two threads must not import matplotlib at once
        for (folder, graph), held_out in zip(self.each(edges), self.held_out, strict=True):
            if self.figures:
                report.draw_graph(folder, graph, held_out.action_names)

    def mean_losses(self, loss: Loss, state: State, data: Transitions) -> dict[str, float | None]:
        rows = np.random.default_rng(0).permutation(len(data))
        rows = rows[: HELD_OUT_BATCHES * self.args.batch_size]
        sample = batches.prepare(data.take(rows).compact(), indexed=False)
        terms = jax.device_get(held_out_losses(loss, self.args, state, sample))
        return {k: float(v.mean()) if np.isfinite(v).all() else None for k, v in terms.items()}

    def finish(self, loss: Loss) -> None:
        """Score each seed on its held-out episodes, while a second thread draws the figures."""
        self.close()
        del self.data

        def complete(folder: Path, metrics: dict[str, Any], drawing: Future | None) -> None:
            if drawing:
                drawing.result()
            write_json(folder / METRICS, metrics)  # last, as it marks the folder as complete
            print(f"{folder}\n{report.summary(metrics)}")

        with ThreadPoolExecutor(1) as painter:
            previous = None
            for (folder, (encoder, state)), data in zip(
                self.each((self.encoders, self.state)), self.held_out, strict=True
            ):
                metrics, latents = report.measure(encoder, data)
                if previous:
                    previous.result()
                picture = folder, metrics, latents, data, runs.read_losses(folder)
                drawing = painter.submit(report.draw, *picture) if self.figures else None
                extra = {"held_out_losses": self.mean_losses(loss, state, data)}
                previous = painter.submit(complete, folder, metrics | extra, drawing)
            if previous:
                previous.result()


def footprint(seed: Seed, batch_size: int) -> int:
    """A generous estimate of the bytes that one seed needs while it trains."""
    data, state = (
        sum(np.asarray(a).nbytes for a in jax.tree.leaves(t)) for t in (seed.data, seed.state)
    )
    activations = 8 * batch_size * (2 * seed.data.mean.size + 8 * PLACES * WIDTH + 4 * batch_size)
    return 3 * data + 4 * state + activations + seed.held_out.frames.nbytes


def group_size(seed: Seed, args: Any) -> int:
    """How many seeds like this one fit in memory, in whole rounds of the devices."""
    devices = jax.local_devices()
    free = psutil.virtual_memory().available
    free = min(free, (devices[0].memory_stats() or {}).get("bytes_limit", free) * len(devices))
    budget = free / 2 if args.max_memory is None else args.max_memory * 1e9
    size = max(1, int(budget // footprint(seed, args.batch_size)))
    return size if size < len(devices) else size - size % len(devices)


def start(args: Any, script: str, init: Callable, needs_noop: bool = False) -> Iterator[Group]:
    """Check the arguments, get the data and open a run folder for each seed, a group at a time."""
    values = runs.checked(args)
    # The same for every seed and folder, so that they share compiled programs.
    settings = dataclasses.replace(args, seed=0, **runs.INCIDENTAL)
    numbers = range(args.seed, args.seed + args.num_seeds)
    out = args.out and Path(args.out).expanduser()
    outs = {n: out / f"seed{n}" if out and args.num_seeds > 1 else out for n in numbers}
    for folder in filter(None, outs.values()):
        runs.check_out(folder, args.resume)

    @functools.lru_cache(1)  # a file is read once for all seeds
    def load(number: int) -> tuple[Data, Transitions, str]:
        train, held_out = sources.load(values | {"seed": number}, needs_noop)
        return batches.prepare(train), held_out.compact(), train.digest()

    def open_seed(number: int) -> Seed:
        data, held_out, digest = load(args.seed if args.data else number)
        # `init` needs only shapes and statistics, so the frames stay off the device for now.
        state = jax.device_get(
            initial_state(init, settings, dataclasses.replace(data, frames=None), number)
        )
        config = runs.describe(Path(script), values | {"seed": number}, held_out, digest)
        folder = runs.claim(config, outs[number], args.resume)
        if (folder / STATE).exists():
            state = load_tree(folder / STATE, state)
        return Seed(folder, state, data, held_out)

    def groups(seeds: list[Seed]) -> Iterator[Group]:
        even = len(seeds) - len(seeds) % jax.local_device_count()
        for part in filter(None, (seeds[:even], seeds[even:])):
            yield Group(part, settings, args.figures)
        seeds.clear()

    waiting: list[Seed] = []
    for number in numbers:
        seed = open_seed(number)
        if waiting and (seed.state.step, type(seed.data.frames)) != (
            waiting[0].state.step,
            type(waiting[0].data.frames),
        ):
            yield from groups(waiting)
        waiting.append(seed)
        if len(waiting) >= group_size(seed, args):
            yield from groups(waiting)
    yield from groups(waiting)


def command(main: Callable[[Args], object], args: type[Args]) -> None:
    """Parse the command line into `args`, give its seeds the cores, and run `main`."""

    def run(parsed: Args) -> None:
        share_cores(getattr(parsed, "num_seeds", 1))
        main(parsed)

    errors.command(run, args)
