"""A path or a pipe as bytes or text that can be read more than once."""

import csv
import gzip
import io
import logging
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from somite._extras import require
from somite.io._options import OptionError

_SAMPLE_BYTES = 16 << 20

# Beautiful Soup logs a warning for bytes that are not text, and we raise an error for them anyway.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


@dataclass
class Source:
    """A regular file, gzipped or not, or a directory, with its name for messages."""

    path: Path
    name: str
    given_encoding: str | None = None
    #: The encoding of text that is not Unicode.
    legacy_encoding: str = "windows-1252"

    @property
    def suffix(self) -> str:
        """The extension in lower case, not counting `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def is_gzipped(self) -> bool:
        with self.path.open("rb") as stream:
            return stream.read(2) == b"\x1f\x8b"

    def open_binary(self) -> BinaryIO:
        return cast("BinaryIO", gzip.open(self.path) if self.is_gzipped else self.path.open("rb"))

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Open the file as text, past any byte-order mark and with its line ends as they are."""
        encoding = self._encoding
        with io.TextIOWrapper(self.open_binary(), encoding, newline="") as stream:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream

    @cached_property
    def _encoding(self) -> str:
        if self.given_encoding:
            try:
                "a".encode(self.given_encoding)
            except LookupError:
                raise ValueError(f"unknown encoding {self.given_encoding!r}") from None
            return self.given_encoding
        with self.open_binary() as stream:
            sample = stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES)
        sample += bytes(-len(sample) % 4)  # whole UTF-16 and UTF-32 characters
        decoded = require("bs4").UnicodeDammit(
            sample, user_encodings=["utf-8", self.legacy_encoding]
        )
        return str(decoded.original_encoding)


@contextmanager
def open_source(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[Source]:
    """Yield the file at `path`. A pipe, or standard input as `-`, goes to a temporary file."""
    name = os.fspath(path)
    if name != "-" and (Path(name).is_file() or Path(name).is_dir()):
        yield Source(Path(name), name, encoding)
        return
    # Windows cannot delete the copy while an array still maps it.
    with tempfile.TemporaryDirectory(prefix="somite-", ignore_cleanup_errors=True) as directory:
        copy = Path(directory, "input")
        with copy.open("wb") as target:
            if name == "-":
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with Path(name).open("rb") as pipe:
                    shutil.copyfileobj(pipe, target)
        yield Source(copy, "standard input" if name == "-" else name, encoding)


def create_format_error(text_kind: str) -> OptionError:
    return OptionError(
        f"the file is not {text_kind}, Parquet, xlsx, FCS or .npy, "
        "and may need unpacking or converting",
        encoding="its encoding if it is text",
    )


@contextmanager
def add_file_context(source: Source) -> Iterator[None]:
    """Convert any error about the file's content to a ValueError that names the file."""
    try:
        try:
            yield
        except UnicodeDecodeError as error:
            raise create_format_error(f"{error.encoding} text") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{source.name}: the file is damaged or truncated ({error})") from None
    except OptionError as error:
        raise OptionError(f"{source.name}: {error.args[0]}", **error.remedies) from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{source.name}: {error}") from None
