"""The end of a run: its scores, its figures and what it prints."""

from pathlib import Path
from typing import Any

from acf_jax.data.dataset import Transitions
from acf_jax.report import latents
from acf_jax.store.encoders import encode_rows, read_encoder
from acf_jax.store.logs import read_losses
from acf_jax.variables.discovery import discover
from acf_jax.variables.saved import save_variables


def conclude(
    folder: Path, train: Transitions, held_out: Transitions, extra: dict[str, Any], figures: bool
) -> dict[str, Any]:
    """Complete a trained run's folder, print its summary and return its metrics."""
    encoder = read_encoder(folder)
    z, z_next = (encode_rows(encoder, train.frames, rows) for rows in (train.source, train.target))
    save_variables(folder, discover(z, z_next, train))
    metrics, _ = latents.write(folder, encoder, held_out, extra, read_losses(folder), figures)
    print(f"{folder}\n{latents.summary(metrics)}")
    return metrics


def compare_seeds(folders: list[Path]) -> None:
    """What several seeds of one command agree on. Unfinished ones are passed over."""
