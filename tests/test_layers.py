"""The package's layers, and how little of it the paper's pipeline loads."""

import ast
import graphlib
import json
from pathlib import Path

from conftest import ROOT, TAXI, python

CORE = ["", "data", "worlds", "nets", "store", "scoring", "report", "training"]
LAYERS = [*CORE, "readers", "slots", "variables", "gym", "control", "evaluation", "sweeps"]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "acf_jax").rglob("*.py")
}


def imports(path):
    """At the top of a file. The core imports an extension inside the function that needs it."""
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from FILES.keys() & {name if name in FILES else node.module for name in names}


def layer(module):
    folder = FILES[module].parent.name
    return LAYERS.index(folder.removeprefix("acf_jax"))


def test_a_layer_imports_only_those_before_it_and_there_is_no_cycle():
    graph = {module: set(imports(path)) for module, path in FILES.items()}
    assert not [(a, b) for a, used in graph.items() for b in used if layer(b) > layer(a)]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)


def test_the_papers_pipeline_loads_only_the_core():
    code = f"""
import json, sys, acf
acf.main(acf.Args("taxi", **{TAXI}, variables=False))
print(json.dumps({{name: getattr(m, "__file__", "") for name, m in sys.modules.items()}}))
"""
    done = python("-c", code)
    loaded = json.loads(done.stdout.splitlines()[-1])
    assert not {"gymnasium", "navix"} & loaded.keys()
    assert not [name for name in loaded.keys() & FILES.keys() if layer(name) >= len(CORE)]
    ours = [Path(loaded[name]) for name in loaded.keys() & {*FILES, "acf", "common"}]
    assert sum(len(path.read_bytes().splitlines()) for path in ours) <= 3500
