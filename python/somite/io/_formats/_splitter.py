"""Splitting delimited text into rows and blocks of cells, with their line numbers."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from somite.io._inference._header import starts_with_hash
from somite.io._options import OptionError
from somite.io._raw_table import Block, Row, get_block_row_count, group_into_blocks
from somite.io._source import Source

_CHARACTERS_PER_CELL = 8
#: A quoted cell as R's `write.table` writes it, with a backslash before each inner quote.
_BACKSLASH_QUOTED_CELL = r'(?<![^{0}])"(?:[^"\\]|\\"|\\(?!"))*+"(?![^{0}\r\n])'


@dataclass(frozen=True)
class Splitter:
    #: A space stands for any run of spaces and tabs.
    separator: str
    #: Matches the start of a line that is a comment even if it has the width of a row.
    comment: re.Pattern[str] | None = None
    #: Whether a line of empty cells, such as `,,`, is a row. A blank line never is.
    keeps_empty_rows: bool = False
    commented_lines: set[int] = field(default_factory=set)

    def iter_rows(self, lines: Iterable[str]) -> Iterator[Row]:
        return (row for row, _, _ in self._iter_records(lines, 1) if row.cells)

    def _iter_records(self, lines: Iterable[str], line: int) -> Iterator[tuple[Row, str, int]]:
        """Yield each record, its first line of text and the number of the line after it.

        A record that is not a row has no cells.
        """
        record_lines: list[str] = []

        def iter_lines() -> Iterator[str]:
            for text in lines:
                if self.separator == " ":
                    text = text.replace("\t", " ").strip() + "\n"
                if '\\"' in text and not record_lines:
                    text = self._convert_backslash_quotes(text)
                record_lines.append(text)
                yield text

        try:
            for cells in csv.reader(
                iter_lines(), delimiter=self.separator, skipinitialspace=True, strict=True
            ):
                text, next_line = record_lines[0], line + len(record_lines)
                is_row = "".join(cells).strip() or (self.keeps_empty_rows and text.strip(" \r\n"))
                yield Row(line, cells if is_row else []), text, next_line
                line = next_line
                record_lines.clear()
        except csv.Error as error:
            raise OptionError(
                f"line {line}: a quote is misplaced or not closed, or a cell is too long ({error})",
                separator=f"the character between cells if it is not {self.separator!r}",
            ) from None

    def _convert_backslash_quotes(self, text: str) -> str:
        """Double the inner quotes of a line that is valid with backslash escapes."""
        pattern = _BACKSLASH_QUOTED_CELL.format(re.escape(self.separator))
        if '"' in re.sub(pattern, "", text):
            return text
        return text.replace('\\"', '""')

    def fit_row(self, cells: list[str], width: int) -> list[str] | None:
        """Return a row as `width` cells, or None if it has another number."""
        if len(cells) < width:
            return None
        if not "".join(cells[width:]).strip():
            return cells[:width]
        if self.separator == " " and width == 1 and cells[0] != "#":
            return [" ".join(cells)]  # there is one column, so the space is part of its name
        nonempty = [cell for cell in cells if cell.strip()]  # repeated tabs that align columns
        return nonempty if self.separator == "\t" and len(nonempty) == width else None

    def iter_blocks(self, source: Source, line: int, width: int) -> Iterator[Block]:
        """Yield the rows from `line` to the end of the file."""
        size = get_block_row_count(width) * width * _CHARACTERS_PER_CELL
        with source.open_text() as text:
            for _ in range(line - 1):
                text.readline()
            while chunk := text.read(size):
                chunk += text.readline()
                line_count = chunk.count("\n") + (not chunk.endswith("\n"))
                if columns := self._split_with_arrow(chunk, line_count, width):
                    yield Block(columns, range(line, line + line_count))
                    line += line_count
                else:
                    line = yield from self._split_with_csv(chunk, text, line, width)

    def _split_with_csv(
        self, chunk: str, remainder: Iterable[str], first_line: int, width: int
    ) -> Generator[Block, None, int]:
        """Split `chunk`, and from `remainder` the end of a quoted cell. Returns the next line."""
        lines = io.StringIO(chunk, newline="").readlines()
        next_line = first_line

        def iter_rows() -> Iterator[Row]:
            nonlocal next_line
            for row, text, next_line in self._iter_records(chain(lines, remainder), first_line):
                cells = self.fit_row(row.cells, width)
                if cells and self.comment and self.comment.match(text):
                    self.commented_lines.add(row.line)
                elif cells:
                    yield Row(row.line, cells)
                elif "".join(row.cells).strip() and not starts_with_hash(row):
                    raise ValueError(
                        f"the table has {width} columns, but line {row.line} has "
                        f"{len(row.cells)}; it starts with {row.cells[0][:40]!r}"
                    )
                if next_line >= first_line + len(lines):
                    return

        yield from group_into_blocks(iter_rows(), width)
        return next_line

    def _split_with_arrow(self, chunk: str, line_count: int, width: int) -> list[pa.Array] | None:
        """Split a chunk ten times faster if each line is one complete row, or else return None."""
        if self.separator == " " and "\t" in chunk:
            return None
        if "#" in chunk and self.comment and self.comment.search(chunk):
            return None
        if '"' in chunk and (
            f'{self.separator} "' in chunk or '\\"' in chunk or chunk.count('"') % 2
        ):
            return None
        names = [str(column) for column in range(width)]
        data = chunk.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if table.num_rows != line_count or any(map(_exceeds_cell_limit, columns)):
            return None
        if self.separator == " ":
            is_regular = all(pc.min(pc.binary_length(cells)).as_py() for cells in columns)
        else:
            is_regular = (self.keeps_empty_rows and width > 1) or not _has_empty_row(columns)
        return columns if is_regular else None


def _exceeds_cell_limit(cells: pa.Array) -> bool:
    """Whether the csv module may reject a cell, so that its limit applies to every line."""
    limit = csv.field_size_limit()
    is_large = cells.get_total_buffer_size() > limit
    return bool(is_large and pc.max(pc.binary_length(cells)).as_py() > limit)


def _has_empty_row(columns: list[pa.Array]) -> bool:
    is_empty = pa.scalar(True)
    for cells in columns:
        is_empty = pc.and_(is_empty, pc.equal(pc.binary_length(pc.utf8_trim_whitespace(cells)), 0))
        if not is_empty.true_count:
            return False
    return True
