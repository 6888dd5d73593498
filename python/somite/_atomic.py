"""Atomic file replacement: a reader sees the old content or the new content, never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from somite._core import AtomicFile


@contextmanager
def add_path_to_errors(
    name: str | os.PathLike[str], temporary: Path | None = None
) -> Iterator[None]:
    """Re-raise an OSError that names no file, or names `temporary`, as an error about `name`."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and Path(error.filename) != temporary:
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(name)) from None


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and rename it to `path` on success.

    The temporary path has the suffix of `path`. If the block raises, `path` is unchanged.
    A symbolic link is followed, and permissions are preserved.
    """
    file = AtomicFile(path)
    try:
        temporary = file.close()
        with add_path_to_errors(path, temporary):
            yield temporary
            file.commit()
    finally:
        file.discard()
