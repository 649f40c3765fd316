"""A user's mistake, as a message that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
