"""Command lines. A user's mistake gets one or two lines, a non-zero exit and no traceback."""

import io
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import TypeVar

import tyro

from acf_jax.errors import InputError

T = TypeVar("T")


def parse(args: type[T], words: list[str] | None = None) -> T:
    """`args` from `words`, or else from the command line."""
    with redirect_stderr(io.StringIO()) as box:
        try:
            return tyro.cli(args, args=words, description=sys.modules["__main__"].__doc__)
        except SystemExit as stop:
            if not stop.code:  # --help
                raise
    text = re.sub(r"\x1b\[\d*m|╭.*|[│╰╯─]|For full helptext(?s:.*)", " ", box.getvalue())
    raise InputError(f"{' '.join(text.split())[:300]} (see --help)")


def command(main: Callable[[T], object], args: type[T]) -> None:
    """Parse the command line into `args` and run `main`."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack letters such as β
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(parse(args))
    except (InputError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
