"""The commands and code of the README and the docs, run as written but at a small size."""

import re
import shlex
from pathlib import Path

import pytest
from conftest import ROOT, python

import acf
import common

METHODS = ("acf", "acf_sparse", "gcl", "dms", "msa", "acstate")


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def run_commands(page, small):
    """Run each `python <script>` of a page, and return what they printed."""
    commands = re.findall(r"python (\w+\.py[^#\n]*)", "".join(code_blocks(page, "bash")))
    printed = ""
    for script, *flags in map(shlex.split, commands):
        done = python(ROOT / script, *flags, *small.split() * (Path(script).stem in METHODS))
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    return printed


def test_the_readme_trains_and_scores():
    printed = run_commands("README.md", "--steps 20 --transitions 500")
    assert "acf on taxi, 1 seed (0)" in printed
    assert Path("runs/acf/taxi-seed0/r2.png").exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_gymnasium_page_trains_and_encodes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    use, module, record = code_blocks("docs/gymnasium.md", "python")
    Path("my_envs.py").write_text(module)
    exec(record.replace("30_000", "200"), {})
    small = "--steps 20 --transitions 200 --no-figures"
    printed = run_commands("docs/gymnasium.md", small)
    assert "no-op: action 0 (NOOP)" in printed and printed.count("200 transitions in") == 3
    assert "direction" in Path("runs/acf_sparse/my_envs-Room-v0-seed0/metrics.json").read_text()
    capsys.readouterr()
    exec(use, {})
    assert capsys.readouterr().out == "(12,)\n"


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
