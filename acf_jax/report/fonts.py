"""Fonts for users' names that the default font cannot draw, such as Chinese or Japanese ones."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def lacking(letters: frozenset[str], font_file: str) -> frozenset[str]:
    font = font_manager.get_font(font_file)
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@functools.cache  # so that a run's many figures warn once
def families_for(letters: frozenset[str]) -> list[str]:
    """Installed font families that hold `letters` between them."""
    families = []
    for font in font_manager.fontManager.ttflist:
        plain = font.style == "normal" and "Last Resort" not in font.name  # which draws only boxes
        if letters and plain and (left := lacking(letters, font.fname)) != letters:
            families.append(font.name)
            letters = left
    if letters:
        warnings.warn(
            f"no font has {''.join(sorted(letters))[:20]}, so figures show boxes: install one, "
            "such as Noto Sans CJK, and delete matplotlib's font cache",
            stacklevel=2,
        )
    return families


@contextmanager
def legible(figure: Figure) -> Iterator[None]:
    """Give the figure's texts the fonts that they need, and silence the warning for each glyph."""
    texts = figure.findobj(Text)
    letters = frozenset("".join(text.get_text() for text in texts).replace("\n", ""))
    extra = families_for(lacking(letters, font_manager.findfont(font_manager.FontProperties())))
    for text in texts if extra else []:
        text.set_fontfamily([*text.get_fontfamily(), *extra])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
