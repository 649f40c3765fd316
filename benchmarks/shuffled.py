"""A control: a world's transitions with their actions shuffled, so that nothing is controllable."""

import dataclasses
from typing import Any

import numpy as np

from acf_jax.worlds import builtin
from acf_jax.worlds.export import export
from benchmarks.cells import Cell, Row
from benchmarks.grid import Grid


class ShuffledCell(Cell):
    """Its method gets the world as a file, which is written when the cell is about to train."""

    def args(self, **more: Any) -> Any:
        path = self.folder.with_suffix(".npz")
        if "out" in more:
            size = self.row.flags.get("transitions", builtin.TRANSITIONS)
            data = builtin.collect(self.env, size, self.seed)
            actions = np.random.default_rng(self.seed).permutation(data.actions)
            export(dataclasses.replace(data, actions=actions), path)
        source = {"env": None, "data": str(path), "noop": builtin.make(self.env).noop}
        return super().args(**more | source)


class ShuffledGrid(Grid):
    def at(self, row: Row, env: str) -> list[Cell]:
        return [ShuffledCell(row, env, seed, self.results) for seed in self.seeds]
