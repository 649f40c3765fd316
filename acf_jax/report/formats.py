"""A table of text as CSV, Markdown, LaTeX or aligned columns. Its first row is the header."""

import csv
import io
import re
from collections.abc import Callable

Table = list[list[str]]
LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # these two would be read as options of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
}
MARKUP = re.compile(r"[\\`*\[\]<>&$~]|(?<![^\W_])_|_(?![^\W_])")  # a_b is no emphasis
FORMULA = re.compile(r"\s*(?:[=@]|[+-](?![\d.]+(?:e[+-]?\d+)?$))")  # as a spreadsheet sees it


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def each_cell(table: Table, change: Callable[[str], str]) -> Table:
    return [[change(printable(cell)) for cell in row] for row in table]


def as_csv(table: Table) -> str:
    text = io.StringIO()
    rows = each_cell(table, lambda cell: "'" * bool(FORMULA.match(cell)) + cell)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def pipe_table(table: Table) -> str:
    """Markdown, from cells that may hold Markdown of their own."""
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows
    )


def as_markdown(table: Table) -> str:
    return pipe_table(each_cell(table, lambda cell: MARKUP.sub(r"\\\g<0>", cell)))


def as_latex(table: Table) -> str:
    escaped = each_cell(table, lambda cell: cell.translate(str.maketrans(LATEX)))
    header, *rows = (" & ".join(row) + r" \\" for row in escaped)
    start = r"\begin{tabular}{l" + "c" * (len(table[0]) - 1) + "}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def aligned(table: Table) -> str:
    rows = each_cell(table, str)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
