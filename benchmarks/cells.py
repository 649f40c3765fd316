"""Running benchmark cells, one a core, and keeping each result as it comes."""

import contextlib
import dataclasses
import importlib
import itertools
import json
import multiprocessing
import os
import queue
import shutil
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import jax
import psutil
from tqdm import tqdm

import envs
from acf_jax.cores import usable_cores
from acf_jax.files import write_text
from acf_jax.scoring.scores import score
from acf_jax.store import runs
from acf_jax.store.checkpoints import METRICS, read_config
from acf_jax.worlds import sources
from benchmarks import crane
from benchmarks.fingerprint import ROOT, fingerprint

RESULTS = ROOT / "benchmarks" / "results"
WORK = ROOT / "runs" / "benchmarks"
TRUE_FACTORS = "true-factors"


@dataclasses.dataclass(frozen=True)
class Row:
    """A method with some flags set. `name` is its folder of results, and `label` heads its row."""

    name: str
    label: str
    method: str
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Cell:
    row: Row
    env: str
    seed: int
    results: Path = RESULTS

    @property
    def name(self) -> str:
        return f"{self.row.name}/{self.env}-seed{self.seed}"

    @property
    def path(self) -> Path:
        return self.results / f"{self.name}.json"

    @property
    def folder(self) -> Path:
        """Where the run itself is kept."""
        return (WORK if self.results == RESULTS else self.results / "runs") / self.name

    def args(self, **more: Any) -> Any:
        flags = self.row.flags | {"seed": self.seed} | more
        if self.env == "crane":
            flags |= {"data": str(self.folder.with_suffix(".npz")), "noop": crane.ENV.noop}
        else:
            flags |= {"env": self.env}
        return importlib.import_module(self.row.method).Args(**flags)

    def key(self) -> dict[str, Any]:
        """A result stands for as long as this stays the same."""
        settings = dataclasses.asdict(self.args())
        settings = {
            k: v for k, v in settings.items() if k not in (*runs.INCIDENTAL, "data", "read")
        }
        return {"code": fingerprint(self.row.method, self.env), "settings": settings}

    def result(self) -> dict[str, Any] | None:
        return json.loads(self.path.read_bytes()) if self.path.exists() else None

    def is_current(self) -> bool:
        result = self.result()
        if result is None or result["status"] != "done":
            return False
        # Other navix versions draw other frames.
        same_data = self.env != "doorkey" or result["versions"]["navix"] == runs.versions()["navix"]
        return same_data and all(result[name] == value for name, value in self.key().items())


def train(cell: Cell) -> dict[str, Any]:
    args = cell.args(out=cell.folder, figures=False)
    if cell.env == "crane":
        envs.export(envs.collect(crane.ENV, crane.TRANSITIONS, cell.seed), Path(args.data))
    if cell.row.name == TRUE_FACTORS:
        _, test = sources.load(runs.checked(args))
        assert test.factors is not None
        names = {"factor_names": test.factor_names, "controllable": test.controllable}
        return {"metrics": score(test.factors, test.factors, test.episodes, **names)}
    shutil.rmtree(cell.folder, ignore_errors=True)
    importlib.import_module(cell.row.method).main(args)
    losses, metrics = (
        runs.read_losses(cell.folder),
        json.loads((cell.folder / METRICS).read_bytes()),
    )
    return {
        "data_hash": read_config(cell.folder)["data_hash"],
        "first_losses": {name: values[0] for name, values in losses.items() if len(values)},
        "last_losses": {
            name: values[-10:].mean() for name, values in losses.items() if len(values)
        },
        "metrics": metrics,
    }


def attempt(cell: Cell) -> dict[str, Any]:
    """In a worker: run one cell, with its output in a log beside its run folder."""
    cell.folder.parent.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    with (
        cell.folder.with_suffix(".log").open("w", encoding="utf-8") as log,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        try:
            return {"status": "done", **train(cell), "seconds": time.perf_counter() - start}
        except Exception as error:
            traceback.print_exc()
            return {"status": "failed", "error": f"{type(error).__name__}: {error}"}


def settle(core: int) -> None:
    """Start a worker: pin it to a core, and let it share a GPU and compiled programs."""
    if hasattr(psutil.Process, "cpu_affinity"):
        psutil.Process().cpu_affinity([core])
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax.config.update(
        "jax_compilation_cache_dir",
        os.environ.get("JAX_COMPILATION_CACHE_DIR", str(WORK / ".compiled")),
    )
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def save(cell: Cell, key: dict[str, Any], outcome: dict[str, Any]) -> None:
    """One line a field, with figures to six decimals."""
    outcome = json.loads(json.dumps(outcome), parse_float=lambda text: round(float(text), 6))
    result = {"method": cell.row.method, **key, "versions": runs.versions(), **outcome}
    lines = [f" {json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in result.items()]
    write_text(cell.path, "{\n" + ",\n".join(lines) + "\n}\n")


def verdict(outcome: dict[str, Any]) -> str:
    return outcome.get("error") or f"mean diagonal {outcome['metrics']['mean_diagonal']:.3f}"


def run(cells: list[Cell], workers: int | None = None) -> None:
    """Run the cells that have no current result. Stop it at any time: finished cells are kept."""
    todo = [(cell, cell.key()) for cell in cells if not cell.is_current()]
    print(f"{len(cells) - len(todo)} of {len(cells)} cells are up to date")
    if not todo:
        return
    cores = usable_cores()[:workers]
    # The seeds of a setting share compiled programs, so they stay together if no core idles.
    batches = [list(g) for _, g in itertools.groupby(todo, lambda c: (c[0].row.name, c[0].env))]
    waiting: queue.SimpleQueue = queue.SimpleQueue()
    for batch in batches if len(batches) >= 2 * len(cores) else [[item] for item in todo]:
        waiting.put(batch)
    bar, stopped = tqdm(total=len(todo), unit="run", smoothing=0), []

    def work(core: int) -> None:
        def worker() -> ProcessPoolExecutor:
            return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), settle, (core,))

        pool = worker()
        with contextlib.suppress(queue.Empty):
            while not stopped:
                for cell, key in waiting.get_nowait():
                    try:
                        outcome = pool.submit(attempt, cell).result()
                    except BrokenProcessPool:
                        outcome, pool = {"status": "failed", "error": "the process died"}, worker()
                    if stopped:
                        break
                    save(cell, key, outcome)
                    bar.write(f"{cell.name}: {verdict(outcome)}")
                    bar.update()
        pool.shutdown()

    with bar, ThreadPoolExecutor(len(cores)) as threads:
        try:
            list(threads.map(work, cores))
        finally:
            stopped.append(True)
