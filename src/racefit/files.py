"""Writing files so that a crash or a full disk leaves the old ones whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from racefit.errors import InputError


def _partial_of(path: Path) -> Path:
    """Always the same name, so that what a killed run leaves behind is cleared by the next."""
    return path.with_name(f".{path.stem}.partial{path.suffix}")


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a place to write, which takes the place of `path` once it is complete and on disk."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file, so it cannot be replaced.")
    partial = _partial_of(path)
    partial.unlink(missing_ok=True)
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
