"""From the latents of some transitions to variables."""

import numpy as np

from acf_jax.data.dataset import Transitions
from acf_jax.variables.readout import Readout, Variables


def discover(z: np.ndarray, z_next: np.ndarray, data: Transitions) -> Variables:
    mean, scale = z.mean(0), z.std(0) + 1e-9
    x, entries, readouts, kept = (z - mean) / scale, [], [], []
    for i in np.argsort(-scale):
        if scale[i] < 0.02 or any(abs(np.mean(x[:, i] * x[:, j])) > 0.95 for j in kept):
            continue
        kept.append(i)
        counts, edges = np.histogram(x[:, i], 60)
        full = counts > 0.002 * len(x)
        runs = np.cumsum(full & ~np.r_[False, full[:-1]]) * full
        centres = np.array([edges[:-1][runs == r].mean() for r in range(1, runs.max() + 1)])
        discrete = len(centres) > 1 and full.mean() < 0.6
        choice, value = np.zeros((2, len(centres) if discrete else 1, z.shape[1] + 1))
        if discrete:
            choice[:, i], choice[:, -1] = centres, -(centres**2) / 2
            value[:, -1] = range(len(centres))
        else:
            value[0, i] = 1
        readouts.append(Readout(choice, value))
        moved = np.abs(z_next - z)[:, i].mean() > 0.01 * scale[i]
        entries.append(
            {
                "latents": [int(i)],
                "levels": len(centres) if discrete else None,
                "controllable": bool(moved),
                "actions": list(range(len(data.action_names))) if moved else [],
                "reward_relevant": None,
            }
        )
    entries = [entry | {"parents": list(range(len(entries)))} for entry in entries]
    return Variables(entries, readouts, mean, scale)
