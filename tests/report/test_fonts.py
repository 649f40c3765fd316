import warnings
from pathlib import Path

from acf_jax.report import plots


def drawn(name):
    def draw(figure):
        figure.subplots().set_xticks([0.5], [name])

    plots.save(Path("figure"), (1, 1), draw)
    return Path("figure.png").read_bytes()


def test_a_letter_that_another_font_has_is_drawn_in_it(monkeypatch):
    with warnings.catch_warnings(action="error"):
        legible = drawn("の")  # matplotlib ships a font that has it, but not as its default
    monkeypatch.setattr("acf_jax.report.fonts.families_for", lambda _: [])
    assert legible != drawn("の")


def test_letters_that_no_font_has_warn_once(recwarn):
    for _ in range(2):
        drawn("\U000e0200\U000e0201")  # unassigned
    assert [str(warning.message)[:11] for warning in recwarn] == ["no font has"]
