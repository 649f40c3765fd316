import dataclasses
import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from conftest import ROOT, clean_arrays, saved, unlabelled, words

import sweep
from acf_jax.commands import parse
from acf_jax.errors import InputError
from acf_jax.store import code
from acf_jax.sweeps import grids, jobs, slurm
from acf_jax.sweeps.tasks import Task
from acf_jax.training import group

# Dies once after its first checkpoint, as it would if memory ran out.
KILLED_ONCE = """
import os, acf_jax.training.group
acf_jax.training.group.CHUNK, whole_chunk = 7, train_chunk
def train_chunk(state, *rest):
    if state.step[0] == 7 and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), 9)
    return whole_chunk(state, *rest)
"""


def arguments(line):
    return parse(sweep.Args, shlex.split(line))


def left(line, capsys):
    capsys.readouterr()
    sweep.main(arguments(f"{line} --dry-run"))
    return capsys.readouterr().out.split("\n", 1)[1].split()


def test_folders_are_named_by_the_flags_that_vary_in_each_method(capsys):
    grid = "steps=9 policy_correction=true,false learning-rate=0.01,1e-2"
    assert left(f"--methods acf.py gcl --envs taxi --seeds 3 3 --grid {grid}", capsys) == [
        "acf/taxi/policy-correction=true,learning-rate=1e-2/seed3",
        "acf/taxi/policy-correction=false,learning-rate=1e-2/seed3",
        "gcl/taxi/learning-rate=1e-2/seed3",
    ]
    assert left("--methods gcl --data a/d.npz b/d.npz", capsys) == [
        "gcl/d.npz/seed0",
        "gcl/d.npz/defaults-2/seed0",
    ]
    assert not Path("runs").exists()


def test_nested_json_is_one_value():
    first = '{"size":5,"reward":{"goal":1}}'
    assert grids.read_grid([f"env-kwargs={first},{{}}"]) == {"env-kwargs": [first, "{}"]}


def test_the_documented_sweeps_have_the_documented_runs(capsys):
    page = (ROOT / "docs" / "sweeps.md").read_text("utf-8")
    lines = *re.findall("python sweep.py (.*)", page), "--envs suite"
    local, cluster, suite = (left(line, capsys) for line in lines)
    assert f"That is {len(local)} runs" in page and (len(suite), len(cluster)) == (13, 5)
    assert sum(f"`runs/sweep/{name}/`" in page for name in local) == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--methods nothing.py", "no method file nothing.py"),
        ("--methods evaluate.py", "not a method file"),
        ("--grid stps=1", "--stps: try steps"),
        ("--grid steps", "flag=value"),
        ("--grid steps=1,many", "acf_sparse.py: .*many"),
        ("--grid steps=1,-1", "--steps must be from 0"),
        ("--grid seed=1,2", "--seeds"),
        ("--methods acf --grid policy-correction=maybe", "true or false"),
        ("--sbatch time=5", "needs --slurm"),
        ("--workers 0", "at least 1"),
    ],
)
def test_a_mistake_starts_nothing(line, cause):
    with pytest.raises(InputError, match=cause):
        sweep.main(arguments(line))
    assert not Path("runs").exists()


def test_a_missing_submitit_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(InputError, match="pip install"):
        sweep.main(sweep.Args(slurm=True))


def test_a_users_method_resumes_fails_alone_and_is_skipped_while_it_is_the_same(
    capsys, monkeypatch
):
    monkeypatch.setattr(group, "CHUNK", group.CHUNK)  # the sweep imports mine.py here too
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    saved(unlabelled(), "d.npz")
    Path("mine.py").write_text((ROOT / "acf.py").read_text("utf-8") + KILLED_ONCE)
    line = "--methods mine.py --data d.npz --workers 1 --grid steps=20 batch-size=32 latent-dim=3"
    with pytest.raises(InputError, match="runs failed: mine/d/noop=99/seed0$"):
        sweep.main(arguments(f"{line} noop=99,2"))
    assert "--noop 99 is out of range" in capsys.readouterr().out
    folder = Path("runs/sweep/mine/d/noop=2/seed0")
    assert Path("killed").exists() and "| 7/20 " in (folder / "log.txt").read_text("utf-8")
    assert json.loads((folder / "metrics.json").read_bytes())["held_out_losses"]["total"] > 0
    assert "| mine | d | " in words("runs/sweep/comparison.md")

    assert left(f"{line} noop=2 --seeds 0 1", capsys) == ["mine/d/noop=2/seed1"]
    other = left(f"{line} noop=99,2 learning-rate=0.5", capsys)[1]
    assert other == "mine/d/steps=20,batch-size=32,latent-dim=3,noop=2,learning-rate=0.5/seed0"
    source = Path("mine.py").read_text()
    Path("mine.py").write_text(source + "# edited\n")
    assert left(f"{line} noop=2", capsys) == []  # this process still runs the code that it read
    monkeypatch.setitem(code.SOURCES, Path("mine.py").resolve(), Path("mine.py").read_bytes())
    assert left(f"{line} noop=2", capsys) == ["mine/d/seed0"]
    Path("mine.py").write_text(source)
    del code.SOURCES[Path("mine.py").resolve()]
    saved(clean_arrays(seed=1), "d.npz")
    assert left(f"{line} noop=2", capsys) == ["mine/d/seed0"]


# Stand-ins for Slurm's commands. As sbatch does, they run a copy: submitit moves its script.
SLURM = {
    "sbatch": """cp "$1" submitted.sh
for task in 0 1; do
  SLURM_JOB_ID=7 SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=$task bash submitted.sh >>slurm.log 2>&1 &
done
echo Submitted batch job 7""",
    "srun": 'while [ "$1" != env ]; do shift; done; exec "$@"',
    "squeue": "echo 7_0 SUSPENDED; echo 7_1 PREEMPTED",
    "scancel": "",
}


def test_slurm_gets_one_array_with_the_users_options(monkeypatch):
    task = Task("good", Path("good").absolute(), "m", lambda: print("trained"))
    tasks = [task, dataclasses.replace(task, name="bad", folder=Path("bad"), work=lambda: 1 / 0)]
    options = {"partition": "gpu", "time": "30", "exclusive": "", "mem-per-cpu": "2G"}
    options["cpus-per-gpu"] = "4"
    monkeypatch.setattr(slurm, "POLL", 0.1)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="srun is not on the PATH"):
        patch.setenv("PATH", "")
        jobs.run(tasks, Path(), lambda _, error: error, sbatch=options)

    Path("bin").mkdir()
    for name, script in SLURM.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{script}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    assert jobs.run(tasks, Path(), lambda _, error: error, workers=1, sbatch=options) == tasks[1:]
    assert Path("good/log.txt").read_text() == "trained\n"
    asked = set(re.findall("#SBATCH --(.*)", Path("submitted.sh").read_text()))
    assert {"array=0-1%1", "partition=gpu", "time=30", "exclusive", "mem-per-cpu=2G"} <= asked
    assert not {"cpus-per-task=2", "mem=8G"} & asked

    monkeypatch.setattr(slurm, "ARRAY", 1)
    Path("bin/sbatch").write_text("#!/bin/bash\necho >> count; echo Submitted batch job 8")
    assert jobs.run(tasks, Path(), lambda _, error: error, sbatch={}) == tasks  # as both vanish
    assert Path("count").read_text() == "\n\n"
