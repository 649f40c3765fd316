"""The cores and memory that this process may use, within a container's or a Slurm job's limits."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> list[int]:
    """The cores that this process may run on, or as many of them as its quota pays for."""
    import joblib

    count = min(joblib.cpu_count(), slurm_cores() or os.cpu_count() or 1)
    if hasattr(psutil.Process, "cpu_affinity"):
        return (psutil.Process().cpu_affinity() or [])[:count]
    return list(range(count))


def device_count(seeds: int, cores: int) -> int:
    """The fewest devices, or processes, that fill the cores and get equal shares of the seeds.

    With equal shares, one compiled program serves every device.
    """
    counts = range(min(seeds, cores), 4 * cores + 1)
    return next((count for count in counts if seeds % count == 0), cores)


def slurm_cores() -> int:
    """The job's cores, which a cluster need not enforce. 0 outside a job."""
    return int(os.getenv("SLURM_CPUS_PER_TASK") or os.getenv("SLURM_CPUS_ON_NODE") or 0)


def slurm_memory() -> int:
    """The job's bytes. 0 outside a job, or in one that has the whole node."""
    by_core = int(os.getenv("SLURM_MEM_PER_CPU") or 0) * slurm_cores()
    return int(os.getenv("SLURM_MEM_PER_NODE") or by_core) * 2**20


def cgroup_memory() -> Iterator[int]:
    """The limits of this process's control group and those above it, in either version of them."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controller, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            file = CGROUPS / controller / folder
            file /= "memory.limit_in_bytes" if controller else "memory.max"
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                yield int(limit)


def usable_memory() -> int:
    """The bytes that are free."""
    used = psutil.Process().memory_info().rss
    left = [max(0, limit - used) for limit in (slurm_memory(), *cgroup_memory()) if limit]
    return min([psutil.virtual_memory().available, *left])
