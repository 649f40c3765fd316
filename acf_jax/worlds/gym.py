"""Collecting transitions from a Gymnasium environment."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GymOptions:
    """How a Gymnasium --env is observed."""

    size: int = 64
    """shrink images to at most this many pixels a side"""
