"""Command lines. A user's mistake gets one or two lines, a non-zero exit and no traceback."""

import dataclasses
import difflib
import io
import sys
import typing
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from typing import Any, TypeVar

import tyro

from acf_jax.errors import InputError

T = TypeVar("T")
KINDS = {int: "a whole number", float: "a number", bool: "no value"}


def fields(args: Any) -> Iterator[tuple[dataclasses.Field, Any]]:
    """Each field and its type, those of nested groups too."""
    hints = typing.get_type_hints(args)
    for field in dataclasses.fields(args):
        hint = hints[field.name]
        yield from fields(hint) if dataclasses.is_dataclass(hint) else [(field, hint)]


def wanted(hint: Any) -> str:
    if typing.get_origin(hint) is typing.Literal:
        return f"one of {', '.join(map(str, typing.get_args(hint)))}"
    if parts := typing.get_args(hint):
        many = typing.get_origin(hint) in (tuple, list)
        return "values that are each " * many + wanted(parts[0])
    return KINDS.get(hint, "a word or path")


def quietly(args: type[T], words: list[str]) -> T | None:
    """tyro's result, or None where it would draw its box of many lines round a mistake."""
    description = sys.modules[args.__module__].__doc__
    try:
        with redirect_stderr(io.StringIO()):
            return tyro.cli(args, args=words, description=description)
    except SystemExit as stop:
        if not stop.code:  # --help
            raise
    return None


def mistake(args: type, words: list[str]) -> str | None:
    """The flag to blame, found by trying each one as a command by itself."""
    known = {f"--{field.name.replace('_', '-')}": (field, hint) for field, hint in fields(args)}
    known |= {f"--no-{flag[2:]}": pair for flag, pair in known.items() if pair[1] is bool}
    starts = [i for i, word in enumerate(words) if i == 0 or word.startswith("--")]
    for start, end in zip(starts, [*starts[1:], len(words)], strict=False):
        flag = words[start].partition("=")[0].replace("_", "-")
        if flag not in known:
            close = difflib.get_close_matches(flag, known, 1)
            return f"{flag} is not a flag" + (f": did you mean {close[0]}?" if close else "")
        field, hint = known[flag]
        alone = (field.name, bool, False) if hint is bool else (field.name, hint)
        if quietly(dataclasses.make_dataclass("Alone", [alone]), words[start:end]) is None:
            return f"{' '.join(words[start:end])} is not valid: {flag} takes {wanted(hint)}"
    needed = [
        flag
        for flag, (field, _) in known.items()
        if field.default is field.default_factory is dataclasses.MISSING
    ]
    missing = [flag for flag in needed if flag not in " ".join(words).replace("_", "-")]
    return f"pass {' and '.join(missing)}" if missing else None


def parse(args: type[T], words: list[str] | None = None) -> T:
    """`args` from `words`, or else from the command line."""
    words = sys.argv[1:] if words is None else words
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal may lack letters such as β
            stream.reconfigure(errors="backslashreplace")
    if (parsed := quietly(args, words)) is not None:
        return parsed
    if cause := mistake(args, words):
        raise InputError(f"{cause} (see --help)")
    return tyro.cli(args, args=words)  # the fault is in `args` itself, which tyro explains best


def command(main: Callable[[T], object], args: type[T]) -> None:
    """Parse the command line into `args` and run `main`."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        main(parse(args))
    except (InputError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
