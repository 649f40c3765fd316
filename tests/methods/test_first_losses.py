"""Each method's first losses, pinned. A change that moves them outdates the published results."""

import importlib
import json
from pathlib import Path

import pytest
from conftest import ROOT, saved, unlabelled

from acf_jax.store.logs import read_losses

PINNED = json.loads((ROOT / "tests/saved/first_losses.json").read_bytes())


@pytest.mark.parametrize("method", PINNED)
def test_the_first_ten_updates_and_the_held_out_losses(method):
    module = importlib.import_module(method)
    flags = {"data": saved(unlabelled()), "noop": 2, "steps": 10, "figures": False}
    module.main(module.Args(**flags, variables=False, out=Path("run")))
    found = {name: float(values[0]) for name, values in read_losses(Path("run")).items()}
    held_out = json.loads(Path("run/metrics.json").read_bytes())["held_out_losses"]
    found["held-out total"] = held_out["total"]
    assert found == pytest.approx(PINNED[method], rel=5e-3, abs=2e-3), json.dumps(found)
