import dataclasses
import importlib
import json
import pkgutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, TAXI, words

import benchmarks
from acf_jax.errors import InputError
from acf_jax.evaluation.comparison import PUBLISHED
from acf_jax.store import code
from acf_jax.variables import trust
from benchmarks import calibration, cells, grid, published, records, render, table
from benchmarks.cells import Cell

NEEDS_TORCH = "torch_acf"


@pytest.fixture(scope="module")
def tables():
    """Every script's tables, and the cells that they were read from."""
    blocks, read, result = {}, {}, Cell.result
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cell, "result", lambda cell: result(read.setdefault(cell.path, cell)))
        for script in pkgutil.iter_modules(benchmarks.__path__):
            if script.name != NEEDS_TORCH:
                module = importlib.import_module(f"benchmarks.{script.name}")
                blocks |= getattr(module, "blocks", dict)()
    return blocks, read | {cell.path: cell for each in grid.CALIBRATION for cell in each.cells()}


def test_no_committed_result_is_failed_stale_or_orphaned(tables):
    _, read = tables
    found = {path: json.loads(path.read_bytes()) for path in cells.RESULTS.rglob("*-seed*.json")}
    results = {path: result for path, result in found.items() if "status" in result}
    assert results and not [path for path in results if path not in read]
    assert not [path for path, r in results.items() if r["status"] != "done" or not r["commit"]]
    assert not [path for path, result in results.items() if read[path].is_stale(result)]


def test_every_method_got_the_same_data(tables):
    hashes = defaultdict(set)
    for cell in tables[1].values():
        result = cell.result() or {}
        if "data_hash" in result:
            how = [result["settings"][name] for name in ("transitions", "policy", "noise")]
            if cell.env.startswith(("doorkey", "fourrooms")):  # 0.2 shaded them a little otherwise
                how.append("missed_actions" in result["metrics"])
            hashes[cell.env, cell.seed, *how].add(result["data_hash"])
    assert hashes and not [data for data, found in hashes.items() if len(found) > 1]


def test_the_readme_and_docs_agree_with_the_committed_results(tables):
    blocks, _ = tables
    found = [m for page in render.pages() for m in render.BLOCK.finditer(page.read_text("utf-8"))]
    assert {m[2] for m in found} == set(blocks)
    for match in found:
        assert match[3] == render.markdown(blocks[match[2]]), match[2]
    written = (cells.RESULTS / "table.md").read_text("utf-8")
    assert render.markdown(blocks["mean_diagonal"]) in written


def test_the_package_carries_the_committed_results():
    assert PUBLISHED.read_text("utf-8") == published.text()


@pytest.mark.parametrize("method", grid.SEARCHES)
def test_the_defaults_are_the_winners_of_equal_searches(method):
    searched = grid.SEARCHES[method]
    assert len(searched.cells()) == len(grid.SEARCHES["acf"].cells()) and min(searched.seeds) >= 100
    means = render.search_means(searched)
    assert np.isfinite(means).all(), "run benchmarks/search.py"
    best = searched.rows[np.argmax(means)]
    defaults = importlib.import_module(method).Args()
    assert dataclasses.replace(defaults, **best.flags) == defaults


def test_the_weights_of_trust_are_those_that_the_calibration_gives():
    assert calibration.fit() == pytest.approx(trust.RELIABILITY, abs=0.05)


def recorded(cell, score, **changes):
    settings = cell.settings() | changes
    result = {"status": "done", "settings": settings, "metrics": {"mean_diagonal": score}}
    records.write(cell.path, result)
    return cell


def test_an_entry_says_how_many_seeds_it_has_and_leaves_out_stale_ones(tmp_path):
    seeds = [Cell(grid.ACF, "taxi", seed, tmp_path) for seed in range(3)]
    recorded(seeds[2], 0.0, steps=7)
    entries = [render.entry(seeds, "mean_diagonal")]
    for cell, score in zip(seeds, (0.4, 0.6, 0.5), strict=True):
        recorded(cell, score)
        entries.append(render.entry(seeds, "mean_diagonal"))
    assert entries == ["not run", "0.400 (1 seed)", "0.500 ± 0.141 (2 seeds)", "0.500 ± 0.100"]


def test_a_users_method_gets_a_row_and_a_failure_is_shown_after_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "WORK", tmp_path / "work")
    source = (ROOT / "acf.py").read_text("utf-8")
    small = TAXI | {"variables": False}
    Path("mine.py").write_text(
        f"{source}\nimport functools\nArgs = functools.partial(Args, **{small})"
    )
    Path("a|b.py").write_text(f"{source}\ndef main(args):\n    raise KeyError('typo')")
    args = table.Args(methods=("a|b.py", "mine.py"), envs=("taxi",), seeds=(100,), workers=1)
    with pytest.raises(InputError, match="need --out"):
        table.main(args)
    with pytest.raises(InputError, match=r"these runs failed.*: a\|b.py/taxi-seed100$"):
        table.main(dataclasses.replace(args, out=Path("out")))

    bad, mine = table.own_table(args, Path("out")).cells()
    assert bad.result()["error"] == "KeyError: 'typo'" and not bad.is_current()
    result, saved = mine.result(), json.loads((mine.folder / "metrics.json").read_bytes())
    assert result["metrics"].keys() == saved.keys() and result["commit"] == records.commit()
    text = words("out/table.md")
    assert f"| mine.py | {saved['mean_diagonal']:.3f} |" in text
    assert "| a\\|b.py | failed (1 of 1) |" in text
    assert "failed" in Path("out/table.tex").read_text("utf-8") and Path("out/table.png").exists()

    weights = (mine.folder / "state.npz").stat().st_mtime_ns
    cells.run([mine])
    assert weights == (mine.folder / "state.npz").stat().st_mtime_ns and mine.is_current()
    monkeypatch.setitem(code.SOURCES, Path("mine.py").resolve(), source.encode())
    assert not mine.is_current()
