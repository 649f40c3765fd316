"""The commands and code of the README and the docs, run as written but at a small size."""

import importlib
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, SLOTS, TAXI, as_flags, python

import acf
import common
import envs
from acf_jax.commands import parse


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_commands(page, small):
    """Run each `python <script>` of a page, in this process, with the `small` flags of each."""
    for line in re.findall(r"python (\w+\.py[^#&\n]*)", "".join(code_blocks(page, "bash"))):
        script, *flags = shlex.split(line)
        module = importlib.import_module(name := Path(script).stem)
        args = parse(module.Args, [*flags, *(small.get(name) or "").split()])
        if small.get(name, "") is not None:
            module.main(args)


def test_the_readme_trains_and_scores(capsys):
    small = {
        "acf": as_flags(TAXI),
        "acf_sparse": None,
        "solve": None,
    }
    run_commands("README.md", small)
    assert "acf on taxi, 1 seed (0)" in capsys.readouterr().out
    assert Path("runs/acf/taxi-seed0/r2.png").exists()


def test_the_tutorial_runs(capsys):
    first = f"{as_flags(SLOTS)} --image-size 48 --no-figures"
    run_commands("docs/tutorial.md", {"acf_sparse": first, "solve": "--steps 5000 --episodes 2"})
    exec("\n".join(code_blocks("docs/tutorial.md", "python")), names := {})
    assert "by the true state" in capsys.readouterr().out and any(names["ends"])


def test_the_documented_environment_reports_its_own_factors():
    Path("my_envs.py").write_text(*code_blocks("docs/gymnasium.md", "python"))
    run_commands("docs/gymnasium.md", {"acf_sparse": None})
    envs.main(envs.Args(Path("lake.npz"), "my_envs:Lake-v0", transitions=50))
    assert np.load("lake.npz")["factor_names"].tolist() == ["row", "column"]


def test_help_shows_defaults_without_importing_navix():
    done = python("-X", "importtime", ROOT / "acf.py", "--help")
    assert "--latent-dim" in done.stdout and "(default: 128)" in done.stdout
    assert "navix" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--env pong", "taxi"), ("--stps 3", "--steps"), ("--data no.npz", "no such file")],
)
def test_a_mistake_is_one_line(flags, cause, monkeypatch):
    monkeypatch.setattr("sys.argv", ["acf.py", *flags.split()])
    monkeypatch.setattr("warnings.formatwarning", None)  # restored afterwards
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{cause}[^\n]*$"):
        common.command(acf.main, acf.Args)
