"""The scripts behind every published figure."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
