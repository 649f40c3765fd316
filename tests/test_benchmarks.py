import dataclasses
import importlib
import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks import ablations, cells, grid, render, search, speed_tables, table
from benchmarks.cells import Cell, Row
from benchmarks.fingerprint import essence

GRIDS = [
    grid.TABLE,
    grid.EQUAL_TIME,
    grid.HELD_OUT,
    grid.ABLATIONS,
    grid.PARTS,
    grid.MSA_WEIGHTS,
    *grid.SEARCHES.values(),
]


def test_every_committed_result_is_a_finished_run_of_todays_code_and_settings():
    wanted = [cell for g in GRIDS for cell in g.cells()]
    for cell in wanted:
        result = cell.result()
        assert result and result["status"] == "done", cell.name
        assert {name: result[name] for name in ("code", "settings")} == cell.key(), cell.name
    assert set(cells.RESULTS.rglob("*-seed*.json")) == {cell.path for cell in wanted}


def test_the_readme_and_docs_agree_with_the_committed_results():
    blocks = table.blocks() | ablations.blocks() | search.blocks() | speed_tables.blocks()
    found = [m for page in render.pages() for m in render.BLOCK.finditer(page.read_text("utf-8"))]
    assert {m[2] for m in found} == set(blocks)
    for match in found:
        assert match[3] == render.markdown(blocks[match[2]]), match[2]
    assert render.markdown(blocks["mean_diagonal"]) in (cells.RESULTS / "table.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize("method", grid.SEARCHES)
def test_the_defaults_are_the_winners_of_equal_searches(method):
    searched = grid.SEARCHES[method]
    assert len(searched.cells()) == len(grid.SEARCHES["acf"].cells()) and min(searched.seeds) >= 100
    best = searched.rows[np.argmax(render.search_means(searched))]
    defaults = importlib.import_module(method).Args()
    assert dataclasses.replace(defaults, **best.flags) == defaults


def test_a_fingerprint_follows_code_and_not_prose():
    code = essence("def f(x):\n    return x + 1")
    assert code == essence('def f(x: int) -> int:\n    """Add."""\n    return (x + 1)  # one')
    assert code != essence("def f(x):\n    return x + 2")
    assert code != essence("def f(x):\n    return x + 0")


def test_a_failed_run_is_shown_and_only_it_and_changed_cells_run_again(tmp_path, capsys):
    good = Cell(grid.TRUE, "fourrooms", 0, tmp_path)
    bad = Cell(Row("bad", "a|b", "acf", {"batch_size": 0}), "fourrooms", 0, tmp_path)
    cells.run([good, bad], workers=1)
    assert float(render.entry([good], "mean_diagonal")) > 0.99
    assert render.entry([good, bad], "mean_diagonal") == "failed (1 of 2)"
    assert "--batch-size" in json.loads(bad.path.read_text())["error"]
    changed = dataclasses.replace(good, row=dataclasses.replace(grid.TRUE, flags={"steps": 1}))
    assert [cell.is_current() for cell in (good, bad, changed)] == [True, False, False]

    table.write(grid.Grid((good.row, bad.row), ("fourrooms",), (0,), tmp_path))
    assert "| a\\|b | failed (1 of 1) |" in Path("table.md").read_text("utf-8")
    assert "failed" in Path("table.tex").read_text("utf-8") and Path("table.png").exists()
