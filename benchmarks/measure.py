"""Time and peak memory of whole commands, each in a fresh process that inherits no cache."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from benchmarks import ROOT


def measure(*arguments: object, **variables: str) -> dict[str, float]:
    """Run Python in an empty folder. A line `#name value` of its output is returned as well."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION")}
    command = [sys.executable, "-c", WATCHER, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        env |= {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": folder}
        env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **variables}
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr[-2000:]}")
    marked = (line[1:].split() for line in done.stdout.splitlines() if line.startswith("#"))
    return {"seconds": time.perf_counter() - start} | {name: float(value) for name, value in marked}


# A child inherits its parent's peak memory, so a small process stands between the two.
WATCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print("#processor_seconds", usage.ru_utime + usage.ru_stime)
print("#gigabytes", usage.ru_maxrss / 1e9 * (1 if sys.platform == "darwin" else 1024))
sys.exit(code)
"""

# A method's command, with the time of each chunk of updates taken on the side.
TIMED = """
import importlib, statistics, sys, time, jax, common
method, times = importlib.import_module(sys.argv.pop(1)), []
train_chunk = method.train_chunk
def timed(*args):
    start = time.perf_counter()
    result = jax.block_until_ready(train_chunk(*args))
    times.append(time.perf_counter() - start)
    return result
method.train_chunk = timed
common.command(method.main, method.Args)
print("#training_seconds", len(times) * statistics.median(times[1:]))  # the first one compiles
"""


def timed_run(method: str, flags: Sequence[object], **variables: str) -> dict[str, float]:
    return measure("-c", TIMED, method, *flags, **variables)
