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
    """tyro's parser, with the box that it draws round a mistake cut down to one line."""
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            return tyro.cli(args, args=words, description=sys.modules[args.__module__].__doc__)
    except SystemExit as stop:
        if not stop.code:
            raise
    text = re.sub(r"╭.*|\x1b\[[0-9;]*m", "", complaint.getvalue()).partition("For full helptext")[0]
    raise InputError(" ".join(re.sub("[─-╿]", " ", text).split()) + " (see --help)")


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
