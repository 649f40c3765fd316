from pathlib import Path

import pytest

from acf_jax import cores

GB = 2**30


@pytest.fixture(autouse=True)
def a_large_idle_host(monkeypatch, tmp_path):
    for name in ("CPUS_PER_TASK", "CPUS_ON_NODE", "MEM_PER_CPU", "MEM_PER_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    memory = cores.psutil.virtual_memory()._replace(available=1000 * GB)
    monkeypatch.setattr(cores.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(cores.psutil.Process, "cpu_affinity", lambda _: [*range(64)], raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "OWN_CGROUPS", tmp_path / "own")


def test_cores_within_a_quota_and_a_job(monkeypatch):
    assert len(cores.usable_cores()) == 64
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    assert cores.usable_cores() == [0, 1, 2]
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert cores.usable_cores() == [0, 1]


def test_memory_within_a_job(monkeypatch):
    assert cores.usable_memory() == 1000 * GB
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", str(25 * 1024))
    assert 80 * GB < cores.usable_memory() < 100 * GB


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("0::/", "memory.max"),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/a", "memory/memory.limit_in_bytes"),
    ],
)
def test_memory_within_a_control_group(own, file):
    Path("own").write_text(own)
    for name, limit in {"job/step/memory.max": "max", file: 100 * GB}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{limit}\n")
    assert 80 * GB < cores.usable_memory() < 100 * GB
