"""The processor's cores, and sharing them among seeds."""

import contextlib
import os

import jax
import psutil


def usable_cores() -> list[int]:
    if hasattr(psutil.Process, "cpu_affinity"):
        return psutil.Process().cpu_affinity() or []
    return list(range(os.cpu_count() or 1))


def device_count(seeds: int, cores: int) -> int:
    """The fewest devices that fill the cores and get equal shares, so that one program serves."""
    counts = range(min(seeds, cores), 4 * cores + 1)
    return next((count for count in counts if seeds % count == 0), cores)


def share_cores(seeds: int) -> None:
    """Split the CPU into devices: one device's small operations leave other cores mostly idle."""
    cores = len(usable_cores())
    chosen = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.getenv("XLA_FLAGS", "")
    if min(seeds, cores) > 1 and not chosen:
        with contextlib.suppress(RuntimeError):  # JAX has started, and its devices are fixed
            jax.config.update("jax_num_cpu_devices", device_count(seeds, cores))
