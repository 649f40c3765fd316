"""How well a representation matches the true factors: the R² matrix, MCC, DCI and MIG."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from acf_jax.data.dataset import MIN_ROWS
from acf_jax.data.tables import Table, as_table
from acf_jax.errors import require
from acf_jax.scoring.regressor import fit_and_predict

HALF = 5_000  # rows that fit the regressors, and rows that test them
MIG_BINS = 20
Matrix = Float[np.ndarray, "K F"]


def varies(table: Table) -> Bool[np.ndarray, " columns"]:
    return np.ptp(table, axis=0) > 0


def standardise(table: Table) -> Table:
    """Zero mean and unit variance. A constant column becomes zeros."""
    return np.where(varies(table), table - table.mean(0), 0) / np.where(
        varies(table), table.std(0), 1
    )


def split(
    rows: int, episodes: ArrayLike | None
) -> tuple[Int[np.ndarray, " A"], Int[np.ndarray, " B"]]:
    """Rows to fit on and rows to test on: from different episodes, where there are several."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) if episodes is None else np.asarray(episodes).ravel()
    require(len(labels) == rows, f"there are {len(labels):,} episode labels for {rows:,} rows")
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return split(rows, None)
    order = rng.permutation(len(sizes))
    cut = np.abs(sizes[order].cumsum()[:-1] - rows / 2).argmin() + 1
    fits = np.isin(groups, order[:cut])
    return rng.permutation(np.flatnonzero(fits))[:HALF], rng.permutation(np.flatnonzero(~fits))[
        :HALF
    ]


def r_squared(predicted: Float[np.ndarray, " N"], y: Float[np.ndarray, " N"]) -> float:
    return max(0.0, float(1 - np.mean((predicted - y) ** 2) / y.var()))


def r2_matrix(inputs: list[Table], factors: Table, fit: np.ndarray, test: np.ndarray) -> Matrix:
    """Held-out R² of one regressor for each (input, factor) pair."""
    key = jax.random.key(0)

    def one(pair: tuple[Table, np.ndarray]) -> float:
        x, y = (array.astype(np.float32) for array in pair)
        if not x.any():
            return 0.0
        return r_squared(np.asarray(fit_and_predict(x[fit], y[fit], x[test], key)), pair[1][test])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        values = list(pool.map(one, [(x, y) for x in inputs for y in factors.T]))
    return np.reshape(values, (len(inputs), -1))


def match(matrix: Matrix) -> dict[int, int]:
    """Factor to latent, one to one, with the largest total (the Hungarian method)."""
    from scipy.optimize import linear_sum_assignment

    factors, latents = linear_sum_assignment(matrix.T, maximize=True)
    return dict(zip(factors.tolist(), latents.tolist(), strict=True))


def diagonal(matrix: Matrix) -> Float[np.ndarray, " F"]:
    """Each factor's entry under the matching, or 0 where latents ran out."""
    matching = match(matrix)
    return np.array(
        [matrix[matching[j], j] if j in matching else 0 for j in range(matrix.shape[1])]
    )


def mcc(latents: Table, factors: Table) -> float:
    """Mean absolute Pearson correlation of matched pairs (Khemakhem et al. 2020)."""
    return float(
        diagonal(np.abs(standardise(latents).T @ standardise(factors)) / len(latents)).mean()
    )


def entropy(weights: np.ndarray) -> np.ndarray:
    """In nats, along the last axis, of weights that need not sum to one."""
    p = weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    return -(p * np.log(np.where(p > 0, p, 1))).sum(-1)


def concentration(importance: Matrix) -> float | None:
    """One less the normalised entropy of each row, averaged by the rows' total importance."""
    if importance.shape[1] < 2 or not importance.any():
        return None
    return float(
        np.average(1 - entropy(importance) / np.log(importance.shape[1]), weights=importance.sum(1))
    )


def dci(
    latents: Table, factors: Table, fit: np.ndarray, test: np.ndarray
) -> dict[str, float | None]:
    """Disentanglement, completeness and informativeness (Eastwood and Williams 2018)."""
    from sklearn.ensemble import RandomForestRegressor

    importance, accuracy = [], []
    for y in factors.T:
        forest = RandomForestRegressor(
            10, max_depth=8, max_samples=min(2000, len(fit)), random_state=0
        )
        forest.fit(latents[fit], y[fit])
        importance.append(forest.feature_importances_)
        accuracy.append(r_squared(forest.predict(latents[test]), y[test]))
    return {
        "dci_disentanglement": concentration(np.transpose(importance)),
        "dci_completeness": concentration(np.array(importance)),
        "dci_informativeness": float(np.mean(accuracy)),
    }


def discretise(column: Float[np.ndarray, " N"]) -> Int[np.ndarray, " N"]:
    values, codes = np.unique(column, return_inverse=True)
    if len(values) <= MIG_BINS:
        return codes
    return np.digitize(column, np.linspace(values[0], values[-1], MIG_BINS + 1)[1:-1])


def mig(latents: Table, factors: Table) -> float | None:
    """The gap between the two latents most informative of a factor (Chen et al. 2018)."""
    if latents.shape[1] < 2:
        return None
    codes, gaps = [discretise(z) for z in latents.T], []
    for y in map(discretise, factors.T):
        remaining = sorted(
            entropy(np.bincount(MIG_BINS * z + y)) - entropy(np.bincount(z)) for z in codes
        )
        gaps.append((remaining[1] - remaining[0]) / entropy(np.bincount(y)))
    return float(np.mean(gaps))


def score(
    latents: ArrayLike,
    factors: ArrayLike,
    episodes: ArrayLike | None = None,
    *,
    factor_names: Sequence[str] | None = None,
    controllable: Sequence[bool] | None = None,
) -> dict[str, Any]:
    """The contents of metrics.json for latents (N, K) and true factors (N, F)."""
    z, s = as_table(latents, "latents"), as_table(factors, "factors", factor_names)
    require(len(z) == len(s), f"there are {len(z):,} rows of latents but {len(s):,} of factors")
    require(len(z) >= MIN_ROWS, f"scoring needs at least {MIN_ROWS} rows, not {len(z)}")
    names = (
        [f"factor {j}" for j in range(s.shape[1])]
        if factor_names is None
        else [*map(str, factor_names)]
    )
    fit, test = split(len(z), episodes)
    scored = varies(s[test])
    constant = [name for name, ok in zip(names, scored, strict=True) if not ok]
    if constant:
        message = (
            f"left out of the scores, as they never vary in the test rows: {', '.join(constant)}"
        )
        warnings.warn(message, stacklevel=2)
    z, s = standardise(z), standardise(s[:, scored])

    def each_factor(values: Sequence[Any]) -> list[Any]:
        by_factor = dict(zip(np.flatnonzero(scored).tolist(), values, strict=True))
        return [by_factor.get(j) for j in range(len(names))]

    def mean(values: Sequence[float] | np.ndarray) -> float | None:
        return float(np.mean(values)) if len(values) else None

    r2 = r2_matrix([z[:, [i]] for i in range(z.shape[1])] + [z], s, fit, test)
    r2, joint = r2[:-1], r2[-1]
    matching, matched = match(r2), diagonal(r2)
    row_max = [np.delete(r2[i], j).max() for j, i in matching.items() if len(matched) > 1]
    chosen = [] if controllable is None else matched[np.asarray(controllable, bool)[scored]]
    others = dict.fromkeys(
        ["mcc", "mig", "dci_disentanglement", "dci_completeness", "dci_informativeness"]
    )
    if scored.any():
        others = {"mcc": mcc(z, s), "mig": mig(z, s), **dci(z, s, fit, test)}
    return {
        "mean_diagonal": mean(matched),
        "controllable_diagonal": mean(chosen),
        "max_off_diagonal": float(max(row_max)) if row_max else None,
        "mean_row_max": mean(row_max),
        **others,
        "factor_names": names,
        "constant_factors": constant,
        "matching": each_factor([matching.get(j) for j in range(len(matched))]),
        "diagonal": each_factor(matched.tolist()),
        "joint_r2": each_factor(joint.tolist()),
        "r2": [each_factor(row) for row in r2.tolist()],
    }
