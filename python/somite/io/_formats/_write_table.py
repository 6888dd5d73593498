"""Writing a table as delimited text or as Parquet."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from somite._extras import require

# A signed number, with or without a currency or percent sign, and a single dash are not formulas.
_FORMULA = re.compile(
    r"(?!\s*[+-][$€£¥₹]?[\d.,'\s]*([eE][+-]?\d+)?\s?[%$€£¥₹]?\Z)(\s*[=+@-]|[\t\r])"
)


def escape_formulas(cells: Iterable[str]) -> list[str]:
    """Prefix an apostrophe to each cell that a spreadsheet would evaluate as a formula."""
    return [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]


@contextmanager
def open_text_output(path: Path, is_gzipped: bool) -> Iterator[TextIO]:
    # The default level is eight times slower, and its output only 10% smaller.
    open_file: Any = partial(gzip.open, compresslevel=3) if is_gzipped else open
    with open_file(path, "wt", encoding="utf-8", newline="") as stream:
        yield stream


class _LineFeedWriter:
    """Converts CRLF line ends to LF. `csv.writer` quotes a CR only if its line ends have one."""

    def __init__(self, stream: TextIO) -> None:
        self._write = stream.write

    def write(self, line: str) -> None:
        self._write(line[:-2] + "\n")


def write_delimited(
    stream: TextIO, separator: str, header: Sequence[str], chunks: Iterable[Sequence[Sequence[Any]]]
) -> None:
    """Write chunks of columns, in which None is an empty cell. The caller escapes formulas."""
    writer = csv.writer(_LineFeedWriter(stream), delimiter=separator)
    writer.writerow(header)
    for columns in chunks:
        writer.writerows(zip(*columns, strict=True))


def write_parquet(
    path: Path, kind: str, names: Sequence[str], chunks: Iterator[Sequence[Any]]
) -> None:
    """Write each chunk of columns as a row group. The footer stores `kind` under "somite"."""
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    tables = (arrow.table(list(columns), names=list(names)) for columns in chunks)
    first = next(tables)
    # Measurements rarely repeat, so building a dictionary for them only takes time.
    encoded_names = [f.name for f in first.schema if not arrow.types.is_floating(f.type)]
    with parquet.ParquetWriter(path, first.schema, use_dictionary=encoded_names) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata({"somite": kind})
