"""A table's cells as the file stores them, before any column is classified."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import batched
from math import isqrt
from typing import NamedTuple

import pyarrow as pa

_BLOCK_CELLS = 500_000


class Row(NamedTuple):
    line: int
    cells: list[str]


class Block(NamedTuple):
    """Consecutive rows: an Arrow array for each column, and each row's line number."""

    columns: Sequence[pa.Array]
    lines: Sequence[int]


@dataclass(frozen=True)
class RawTable:
    #: The names verbatim; empty for an unnamed column.
    header: list[str]
    #: Whether the file names its numeric columns.
    has_names: bool
    #: Reads all rows, from the start at each call.
    iter_blocks: Callable[[], Iterator[Block]]
    #: The word for what `Block.lines` counts.
    line_noun: str = "line"
    #: The columns' types, if the format stores them. Blocks can be cast to these.
    types: Sequence[pa.DataType] | None = None
    #: The columns that the file's metadata excludes from the features, each with its reason.
    declared: Mapping[int, str] = frozendict()
    #: Whether the format defines all other columns as features and all rows as data.
    is_fully_declared: bool = False
    #: The columns that the file's metadata declares as categorical.
    categorical: Collection[int] = ()
    #: The decimal separator, if the format determines it.
    decimal: str | None = None
    #: Whether `1.234` may be an integer, as in files with semicolons.
    may_group_with_points: bool = False
    #: The format's own spellings of a missing value.
    missing: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    #: The lines of the complete rows that `iter_blocks` has skipped as comments.
    commented_lines: Collection[int] = ()


def get_block_row_count(width: int) -> int:
    """Each column of each block has a fixed cost, so wide tables get more cells per block."""
    return max(1, _BLOCK_CELLS * max(10, isqrt(width)) // (10 * width))


def group_into_blocks(rows: Iterable[Row], width: int) -> Iterator[Block]:
    """Group rows of `width` cells into blocks."""
    for batch in batched(rows, get_block_row_count(width), strict=False):
        columns = zip(*(row.cells for row in batch), strict=True)
        yield Block([pa.array(cells, "string") for cells in columns], [row.line for row in batch])


def prefetch_blocks(blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield each block while another thread reads the next."""
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, blocks, None)
        while block := future.result():
            future = executor.submit(next, blocks, None)
            yield block


def format_cells(cells: pa.Array) -> pa.Array:
    """Return any column as strings, with empty strings for its nulls."""
    if pa.types.is_duration(cells.type):  # Arrow would format it as a count with no unit
        cells = _format_in_python(cells)
    try:
        cells = cells.cast("string")
    except pa.ArrowException:  # lists, maps and bytes
        cells = _format_in_python(cells)
    return cells.fill_null("") if cells.null_count else cells


def _format_in_python(cells: pa.Array) -> pa.Array:
    return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], "string")
