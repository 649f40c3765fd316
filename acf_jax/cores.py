"""The cores and memory that this process may use."""

import os

import psutil


def usable_cores() -> list[int]:
    if hasattr(psutil.Process, "cpu_affinity"):
        return psutil.Process().cpu_affinity() or []
    return list(range(os.cpu_count() or 1))


def usable_memory() -> int:
    """The bytes that are free."""
    return psutil.virtual_memory().available
