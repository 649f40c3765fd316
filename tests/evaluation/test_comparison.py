"""evaluate.py --ckpt on copies of a released run, with their settings and scores edited."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, SMALL, clean_arrays, python, saved, words

import acf
import evaluate
from acf_jax.errors import InputError
from acf_jax.evaluation.comparison import PUBLISHED
from acf_jax.report import formats
from acf_jax.report.headline import HEADLINE
from acf_jax.store import runs
from acf_jax.store.configs import VERDICT_VERSION

SAVED = ROOT / "tests" / "saved"


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_bytes()))))


def copy(name, scores=None, config=None, **args):
    folder = shutil.copytree(SAVED / "format1", Path("runs", name))
    edit(folder / "config.json", lambda c: c | {"args": c["args"] | args} | (config or {}))
    edit(folder / "metrics.json", lambda metrics: metrics | (scores or {}))
    return folder


def grid():
    for rate, scores in ((0.01, (0.4, 0.6)), (0.003, (0.7, 0.9))):
        for seed, score in enumerate(scores):
            copy(f"{rate}-{seed}", {"mean_diagonal": score}, learning_rate=rate, seed=seed)


def review(**flags):
    evaluate.main(evaluate.Args(ckpt=Path("runs"), **flags))


def written(folder="runs"):
    with Path(folder, "comparison.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_many_runs_give_one_table_without_jax_or_a_change_to_any():
    grid()
    before = {path: path.stat().st_mtime_ns for path in Path("runs").glob("*/*")}
    done = python("-X", "importtime", ROOT / "evaluate.py", "--ckpt", "runs")
    assert done.returncode == 0 and "jaxlib" not in done.stderr
    assert before == {path: path.stat().st_mtime_ns for path in Path("runs").glob("*/*")}

    rows = written()
    shown = (
        "method",
        "data",
        "learning-rate",
        "steps",
        "seeds",
        "mean_diagonal",
        "mean_diagonal_std",
    )
    steps = str(json.loads((SAVED / "format1/config.json").read_bytes())["args"]["steps"])
    assert [[row[name] for name in shown] for row in rows[:2]] == [
        ["acf", "taxi", "0.003", steps, "2", "0.8", "0.141421"],
        ["acf", "taxi", "0.01", steps, "2", "0.5", "0.141421"],
    ]
    taxi = [row["label"] for row in json.loads(PUBLISHED.read_bytes()) if row["env"] == "taxi"]
    assert taxi and [row["method"] for row in rows[2:]] == [f"{t}, as run by acf-jax" for t in taxi]
    assert "0.800 ± 0.141" in done.stdout and "ACF, as run by acf-jax" in done.stdout
    assert "| 0.003 | 2 | 0.800 ± 0.141 |" in words("runs/comparison.md")
    assert r"0.003 & 2 & 0.800 $\pm$ 0.141" in words("runs/comparison.tex")
    assert Path("runs/comparison.png").read_bytes().startswith(b"\x89PNG")


def test_an_edited_method_or_other_data_gets_a_row_of_its_own():
    file = {"data": "/gone/d.npz", "env": None}
    copy("a"), copy("b", config={"method_hash": "abcdef012345"})
    for digest in ("111111aa", "222222bb"):
        copy(digest, config={"data_name": "d", "data_hash": digest}, **file)
    review(out=Path("tables"))
    own = [(r["method"], r["data"]) for r in written("tables") if "as run by" not in r["method"]]
    assert len(set(own)) == 4 and [len(set(column)) for column in zip(*own, strict=True)] == [2, 3]
    assert not Path("runs/comparison.csv").exists()


def test_runs_without_true_factors_still_fill_the_table():
    none = dict.fromkeys([*HEADLINE, "r2"]) | {"dead_latents": [1]}
    for seed in range(4):
        scores = none | {"held_out_losses": {"total": 2.0 + seed}, "verdict": float(seed == 2)}
        scores["verdict_version"] = VERDICT_VERSION
        copy(
            str(seed), scores, {"data_name": "$d", "data_hash": "1"}, seed=seed, data="d", env=None
        )
    review()
    [row] = written()
    assert (row["seeds"], row["held_out_loss"], row["dead_latents"]) == ("4", "3.5", "1")
    assert "mean_diagonal" not in row and (row["verdict"], row["best seed"]) == ("0.25", "2")
    edit(Path("runs/0/metrics.json"), lambda metrics: metrics | {"verdict_version": None})
    review()
    assert not {"verdict", "best seed"} & written()[0].keys()  # an older verdict is not compared


def test_a_terminal_gets_the_scores_that_fit(monkeypatch, capsys):
    grid()
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    review()
    [header] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("method")]
    assert header.endswith("max off-diagonal") and "mig" in written()[0]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.json", b"{"),
        ("encoder.npz", b"PK"),
        ("metrics.json", b"[1]"),
        ("metrics.json", b'{"r2": null, "mean_diagonal": "high"}'),
    ],
)
def test_a_broken_run_is_named_and_the_others_are_scored(file, content):
    grid()
    (copy("0.001", seed=9) / file).write_bytes(content)
    with pytest.raises(InputError, match=f"1 of 5 runs.*\n  runs/0.001/{file}"):
        review()
    assert [row["seeds"] for row in written()[:2]] == ["2", "2"]


def test_a_run_whose_data_is_gone_shows_its_saved_scores(capsys):
    copy("old", {"mean_diagonal": 0.123}, data="/gone/d.npz", env=None)
    review()
    printed = capsys.readouterr().out
    assert "shows its saved scores" in printed and "mean diagonal 0.123" in printed
    with pytest.raises(InputError, match="runs/old.*d.npz"):
        review(rescore=True)


def test_a_trained_run_is_completed_unless_it_is_in_use(short_chunks, capsys):
    folder = Path("runs/acf")
    acf.main(acf.Args(data=saved(clean_arrays(), "dots.npz"), noop=2, out=folder, **SMALL))
    (folder / "metrics.json").unlink()
    grid()
    with runs.locked(folder):
        review()
    assert "runs/acf is in use" in capsys.readouterr().out
    assert not (folder / "metrics.json").exists()
    review()
    assert (folder / "variables.json").exists() and written()[0]["data"] == "dots"


def test_a_users_text_stays_text():
    table = [["h"], ["=a|b_c*"], ["[$x_\\]\n"], ["-1e-05"], ["-a"]]
    assert formats.as_csv(table) == "h\n'=a|b_c*\n[$x_\\]\\n\n-1e-05\n'-a\n"
    markdown, latex = formats.as_markdown(table), formats.as_latex(table)
    assert r"| =a\|b_c\* " in markdown and r"| \[\$x\_\\\]\n " in markdown
    assert (
        r"=a\textbar{}b\_c* " in latex and r" {[}\$x\_\textbackslash{}]\textbackslash{}n " in latex
    )
