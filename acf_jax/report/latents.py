"""What an encoder makes of some transitions: metrics.json, figures and a few lines of text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from acf_jax.data.dataset import Transitions
from acf_jax.files import write_json
from acf_jax.report.headline import HEADLINE, number
from acf_jax.scoring.scores import score
from acf_jax.store.checkpoints import METRICS
from acf_jax.store.encoders import SavedEncoder, encode_rows

DEAD = 0.02  # a latent in (−1, 1) with a smaller standard deviation carries next to nothing
SHOWN = 10_000  # frames that traversals choose from


def action_effects(change: Float[np.ndarray, "N K"], data: Transitions) -> list[list[float | None]]:
    """The root-mean-square change of each latent under each action; None for an unseen action."""
    taken = [data.actions == action for action in range(len(data.action_names))]
    return [
        [float(np.sqrt(np.mean(z[t] ** 2))) if t.any() else None for t in taken] for z in change.T
    ]


def measure(
    encoder: SavedEncoder, data: Transitions
) -> tuple[dict[str, Any], Float[np.ndarray, "N K"]]:
    """The contents of metrics.json, and the latents of each transition's first frame."""
    used, where = np.unique([data.source, data.target], return_inverse=True)
    latents, following = encode_rows(encoder, data.frames, used)[where.reshape(2, -1)]
    metrics: dict[str, Any] = dict.fromkeys([*HEADLINE, "r2", "factor_names", "matching"])
    if data.factors is not None:
        metrics = score(
            latents,
            data.factors,
            data.episodes,
            factor_names=data.factor_names,
            controllable=data.controllable,
        )
    return metrics | {
        "dead_latents": np.flatnonzero(latents.std(0) < DEAD).tolist(),
        "latent_std": latents.std(0).tolist(),
        "action_names": list(data.action_names),
        "action_effects": action_effects(following - latents, data),
    }, latents


def draw_scores(folder: Path, metrics: dict[str, Any]) -> None:
    from acf_jax.report import plots

    size = plots.matrix_size(len(metrics["r2"]) + 1, len(metrics["factor_names"]))
    plots.save(folder / "r2", size, plots.draw_r2, metrics)


def draw_graph(folder: Path, edges: Float[np.ndarray, "K parents"], actions: Sequence[str]) -> None:
    from acf_jax.report import plots

    plots.save(folder / "graph", plots.matrix_size(*edges.shape), plots.draw_graph, edges, actions)


def draw(
    folder: Path,
    metrics: dict[str, Any],
    latents: np.ndarray,
    data: Transitions,
    losses: dict[str, np.ndarray],
) -> None:
    from acf_jax.report import plots

    if metrics["r2"]:
        draw_scores(folder, metrics)
    order, labels = plots.latent_order(latents.shape[1], metrics if metrics["r2"] else None)
    labels = [
        label + " (dead)" * (i in metrics["dead_latents"])
        for i, label in zip(order, labels, strict=True)
    ]
    shown = slice(None, None, -(-len(data) // SHOWN))
    size = (6, min(30, 0.6 + 0.56 * len(order)))
    plots.save(
        folder / "traversals",
        size,
        plots.draw_traversals,
        data.frames,
        data.source[shown],
        latents[shown],
        order,
        labels,
    )
    effects = np.array(metrics["action_effects"], float)[order]
    size = plots.matrix_size(len(order), len(data.action_names) + 1)
    plots.save(
        folder / "action_effects", size, plots.draw_effects, effects, labels, data.action_names
    )
    if len(losses) > 1:
        plots.save(
            folder / "losses", (7, 1.9 * ((len(losses) + 1) // 3)), plots.draw_losses, losses
        )


def write(
    folder: Path,
    encoder: SavedEncoder,
    data: Transitions,
    extra: dict[str, Any],
    losses: dict[str, np.ndarray],
    figures: bool = True,
) -> tuple[dict[str, Any], np.ndarray]:
    """Measure, draw, and last of all write metrics.json, which marks the folder as complete."""
    metrics, latents = measure(encoder, data)
    if figures:
        draw(folder, metrics, latents, data, losses)
    write_json(folder / METRICS, metrics | extra)
    return metrics | extra, latents


def summary(metrics: dict[str, Any]) -> str:
    lines = ["no true factors, so no scores"]
    if metrics["r2"]:
        lines = [
            ", ".join(
                f"{label} {metrics[key]:.3f}"
                for key, label in HEADLINE.items()
                if metrics[key] is not None
            )
        ]
        width = max(map(len, ["factor", *metrics["factor_names"]]))
        lines.append(f"  {'factor':{width}}  latent  R²     R² from all latents")
        columns = (metrics[key] for key in ("factor_names", "matching", "diagonal", "joint_r2"))
        for name, latent, alone, joint in zip(*columns, strict=True):
            lines.append(
                f"  {name:{width}}  {'none' if latent is None else f'z{latent}':6}  "
                f"{number(alone)}  {number(joint)}"
            )
    if "held_out_losses" in metrics:
        lines.append(
            "held-out losses: "
            + ", ".join(f"{k} {number(v)}" for k, v in metrics["held_out_losses"].items())
        )
    if "dead_latents" in metrics:
        lines.append(
            "dead latents: " + (", ".join(f"z{i}" for i in metrics["dead_latents"]) or "none")
        )
    return "\n".join(lines)
