"""Time and peak memory of whole commands, each in a fresh process that inherits no cache."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import ROOT


def measure(*arguments: object) -> dict[str, Any]:
    """Run Python in an empty folder. The scores of the runs that it saves are returned as well."""
    env = {k: v for k, v in os.environ.items() if not k.startswith("JAX_COMPILATION")}
    command = [sys.executable, "-c", WATCHER, sys.executable, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        env |= {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": folder}
        env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        saved = [json.loads(p.read_bytes()) for p in sorted(Path(folder).rglob("metrics.json"))]
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr[-2000:]}")
    scores = [(metrics.get("variable_scores") or metrics).get("mean_diagonal") for metrics in saved]
    return {"seconds": seconds, "gigabytes": float(done.stdout.split()[-1]), "scores": scores}


# A child inherits its parent's peak memory, so a small process stands between the two.
WATCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss / 1e9 * (1 if sys.platform == "darwin" else 1024))
sys.exit(code)
"""
