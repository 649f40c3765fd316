"""A user's mistake: one or two lines, a non-zero exit and no traceback."""

import atexit
import gc
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import TypeVar

import tyro

T = TypeVar("T")


class InputError(ValueError):
    """Something that the user can fix. The message names the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


@contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Blame `path` for whatever a library's reader raises: a damaged file can raise anything."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} cannot be read as {kind}: {cause}") from None


def parse(args: type[T]) -> T:
    """tyro's parser, with the box that it draws round a mistake cut down to one line."""
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):
            return tyro.cli(args, description=sys.modules[args.__module__].__doc__)
    except SystemExit as stop:
        if not stop.code:
            raise
    text = re.sub(r"╭.*|\x1b\[[0-9;]*m", "", complaint.getvalue()).partition("For full helptext")[0]
    raise InputError(" ".join(re.sub("[─-╿]", " ", text).split()) + " (see --help)")


def command(main: Callable[[T], object], args: type[T]) -> None:
    """Parse the command line into `args` and run `main`."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    # Each full collection walks all that the libraries imported: seconds a run, and more at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    try:
        main(parse(args))
    except (InputError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
