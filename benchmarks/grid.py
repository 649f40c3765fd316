"""Which cells each table is made of."""

import dataclasses
from pathlib import Path
from typing import Any

from benchmarks import datasets
from benchmarks.cells import RESULTS, Cell, Row


@dataclasses.dataclass(frozen=True)
class Grid:
    rows: tuple[Row, ...]
    envs: tuple[str, ...]
    seeds: tuple[int, ...]
    results: Path = RESULTS

    def at(self, row: Row, env: str) -> list[Cell]:
        """A row's cells in one world: none if its method cannot take the world's actions."""
        if env in CONTINUOUS and row.method != SPARSE.method:
            return []
        if row.flags.get("latent_dim") == "factors":
            row = dataclasses.replace(row, flags=row.flags | {"latent_dim": FACTORS[env]})
        return [Cell(row, env, seed, self.results) for seed in self.seeds]

    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for env in self.envs for cell in self.at(row, env)]


ENV_NAMES = ("taxi", "doorkey", "fourrooms", "fourrooms-ball")
CONTINUOUS = ("Pendulum", "Reacher")
FACTORS = {"taxi": 6, "fourrooms-ball": 4}
ACF = Row("acf", "ACF", "acf")
SPARSE = Row("acf_sparse", "Sparse ACF (ours)", "acf_sparse")
GCL, DMS, MSA = (Row(name, name.upper(), name) for name in ("gcl", "dms", "msa"))
ACSTATE = Row("acstate", "AC-State", "acstate")
ACF_LONG = Row("acf-long", "ACF, 6,500 steps", "acf", {"steps": 6500})
UNTRAINED = Row("untrained", "Untrained encoder", "acf", {"steps": 0})
TRUE = Row("true-factors", "True factors", "acf", {"steps": 0})
SEEDS = (0, 1, 2, 3, 4)

TABLE = Grid((SPARSE, ACF, GCL, DMS, MSA, ACSTATE, UNTRAINED, TRUE), ENV_NAMES, SEEDS)
LONGER = Grid((ACF_LONG,), ("taxi", "doorkey"), SEEDS)
ROW_5 = {"latent_noise": 0.1, "smoothness_weight": 1.0, "threshold": 1.0, "distance": "length"}
MSA_EQUAL = Row("msa-equal-weights", "MSA, search row 5", "msa", ROW_5 | {"inverse_weight": 1.0})
MSA_WEIGHTS = Grid((MSA, MSA_EQUAL), ENV_NAMES, SEEDS)
HELD_OUT = Grid((SPARSE, ACF, UNTRAINED), ("crane",), SEEDS)
ABLATIONS = Grid(
    (
        ACF,
        Row("acf-no-inverse", "without L_inv", "acf", {"inverse_weight": 0.0}),
        Row("acf-no-forward", "without L_fwd", "acf", {"forward_weight": 0.0}),
        Row("acf-no-ratio", "without L_r", "acf", {"ratio_weight": 0.0}),
        Row("acf-noop-negatives", "no-op negatives", "acf", {"negatives": "noop"}),
        Row("acf-few-latents", "as many latents as factors", "acf", {"latent_dim": "factors"}),
        Row("acf-noise", "image noise 0.05", "acf", {"noise": 0.05}),
        Row("acf-skewed", "skewed policy, corrected", "acf", {"policy": "skewed"}),
        Row(
            "acf-skewed-uncorrected",
            "skewed policy, uncorrected",
            "acf",
            {"policy": "skewed", "policy_correction": False},
        ),
    ),
    ("taxi", "fourrooms-ball"),
    SEEDS[:3],
)


def in_suite(name: str, label: str, method: str = "acf_sparse", /, **flags: Any) -> Row:
    return Row(f"suite/{name}", label, method, flags)


# acf.py needs a no-op and discrete actions. Sparse ACF's file without its two terms needs neither.
PLAIN = {"sparsity_weight": 0.0, "direction_weight": 0.0}
OURS = in_suite("acf_sparse", "Sparse ACF")
BESIDE = (
    in_suite("acf", "ACF", **PLAIN),
    in_suite("gcl", "GCL", "gcl", encoder="slots", steps=2400),
    in_suite("untrained", "untrained", steps=0),
    in_suite("supervised", "supervised"),
    in_suite("true-factors", "true factors"),
)
SUITE = Grid((OURS,), tuple(datasets.SUITE), SEEDS[:3])
SUITE_BESIDE = Grid(BESIDE, SUITE.envs, SEEDS[:1])
FURTHER = Grid((OURS,), (*datasets.TUNED, *datasets.UNTUNED), SEEDS[:2])
TERMS = ("inverse", "forward", "ratio", "sparsity", "direction")
PARTS = Grid(
    tuple(
        in_suite(f"no-{term}", f"no {term} term", variables=False, **{f"{term}_weight": 0.0})
        for term in TERMS
    ),
    SUITE.envs,
    SEEDS[:1],
)
# Good and poor runs, to fit reliability on some environments and to check it on others
JUDGED = (OURS, BESIDE[2], in_suite("patches", "no slots, 400 steps", encoder="patches", steps=400))
FITTED = ("Pong", "Frostbite", "Unlock", "Acrobot", "CartPole", "FrozenLake")
CALIBRATION = (
    Grid(JUDGED, (*FITTED, *datasets.TUNED), (100,)),
    Grid((SPARSE, ACF), ("taxi", "doorkey", "fourrooms-ball"), (100,)),
)
CHECK = (
    Grid(JUDGED, tuple(env for env in SUITE.envs if not env.startswith(FITTED)), (2,)),
    *(Grid(JUDGED, tuple(envs), (1,)) for envs in (datasets.TUNED, datasets.UNTUNED)),
)


def search(method: str, names: str, *settings: tuple[Any, ...]) -> Grid:
    flags = [dict(zip(names.split(), values, strict=True)) for values in settings]
    labels = [" ".join(f"--{k.replace('_', '-')} {v}" for k, v in f.items()) for f in flags]
    rows = (
        Row(f"search/{method}-{n + 1}", f"`{labels[n]}`", method, f) for n, f in enumerate(flags)
    )
    return Grid(tuple(rows), ("taxi", "doorkey"), (100, 101))


SEARCHES = {
    "acf": search(
        "acf",
        "learning_rate latent_noise",
        (0.01, 0.05), (0.003, 0.05), (0.02, 0.05), (0.01, 0.1), (0.01, 0.025),
    ),
    "dms": search(
        "dms",
        "learning_rate kl_weight state_weight action_weight "
        "prior_variance masks decoder_log_variance",
        (0.01, 1.0, 0.03, 0.03, "predicted", "hard", 0.0),
        (0.01, 10.0, 0.01, 0.01, "predicted", "hard", 0.0),
        (0.01, 1.0, 0.03, 0.03, "learned", "soft", -10.0),  # the authors' code
        (0.01, 10.0, 0.01, 0.01, "learned", "soft", -10.0),
        (0.01, 10.0, 0.01, 0.01, "learned", "hard", 0.0),
    ),
    "gcl": search(
        "gcl",
        "learning_rate latent_noise basis",
        (0.01, 0.05, "quadratic"), (0.003, 0.05, "quadratic"), (0.01, 0.1, "quadratic"),
        (0.01, 0.05, "bumps"), (0.01, 0.1, "bumps"),
    ),
    "msa": search(
        "msa",
        "learning_rate latent_noise threshold smoothness_weight inverse_weight distance",
        (0.01, 0.05, 0.5, 1.0, 1.0, "length"),
        (0.003, 0.0, 0.1, 1.0, 1.0, "rms"),  # the authors' code
        (0.01, 0.1, 1.0, 1.0, 30.0, "length"),
        (0.01, 0.05, 0.1, 10.0, 30.0, "rms"),
        (0.01, 0.1, 1.0, 1.0, 1.0, "length"),
    ),
    "acstate": search(
        "acstate",
        "learning_rate latent_noise horizon",
        (0.01, 0.1, 4), (0.003, 0.1, 4), (0.01, 0.05, 4), (0.01, 0.1, 2), (0.01, 0.1, 8),
    ),
}  # fmt: skip
