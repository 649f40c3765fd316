"""Which variables of two runs are the same thing, judged by their values on the same frames."""

import numpy as np
from jaxtyping import Float

from acf_jax.variables.steps import explained, quantile_bins

SAME = 0.8  # the share of each one's variance that the other must explain


def cells(values: Float[np.ndarray, " N"]) -> np.ndarray:
    levels, codes = np.unique(values, return_inverse=True)
    most = 2 + len(values) // 25
    return codes if len(levels) <= most else quantile_bins(values, min(most, 32))


def counterparts(
    first: Float[np.ndarray, "N V"], second: Float[np.ndarray, "N W"]
) -> dict[int, int]:
    """Variables of `first` to those of `second`, one to one, whatever their levels' order."""
    from scipy.optimize import linear_sum_assignment

    def table(causes: np.ndarray, results: np.ndarray) -> Float[np.ndarray, "causes results"]:
        shares = [explained(c, y) for c in map(cells, causes.T) for y in results.T.astype(float)]
        return np.reshape(shares, (causes.shape[1], results.shape[1]))

    alike = np.minimum(table(first, second), table(second, first).T)
    pairs = zip(*linear_sum_assignment(alike, maximize=True), strict=True)
    return {int(i): int(j) for i, j in pairs if alike[i, j] > SAME}
