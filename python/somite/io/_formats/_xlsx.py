"""Excel workbooks."""

import datetime
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from somite._extras import require
from somite.io._inference._header import infer_layout, read_head
from somite.io._inference._names import format_list
from somite.io._inference._numbers import create_decimal_error, infer_decimal_separators
from somite.io._options import ReadOptions
from somite.io._raw_table import RawTable, Row, group_into_blocks
from somite.io._source import Source

_MAX_ROW_COUNT = 1 << 20  # Excel's own limit
_MAX_CELL_COUNT = 50_000_000
#: A number format that pads with zeros, such as `00000` or `000\-00\-0000`.
_PADDED_FORMAT = re.compile(r"0{2,}(\\?-0+)*")

#: A line number and the row's cells: text, but for fractions, which need a decimal separator.
type _TypedRow = tuple[int, list[str | float]]


def read_xlsx(source: Source, options: ReadOptions, default_sheet: str | None) -> RawTable:
    """Read `options.sheet`, or else `default_sheet` if the workbook has it."""
    openpyxl = require("openpyxl")
    with source.open_binary() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        try:
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                default = default_sheet if default_sheet in book.sheetnames else None
                sheet = _select_sheet(book, options.sheet or default)
                typed_rows = list(_iter_typed_rows(sheet))
                titles = [other.title for other in book.worksheets]
        except ValueError, MemoryError:
            raise
        except Exception as error:  # openpyxl propagates whatever its zip and XML readers raise
            raise ValueError(f"the zip archive is not a valid xlsx workbook ({error})") from None

    decimal = options.decimal or _infer_decimal(typed_rows)
    rows = list(_format_rows(typed_rows, decimal))
    del typed_rows
    width = max((len(row.cells) for row in rows), default=0)
    _check_size(len(rows), width * len(rows))
    margin = min((next(i for i, c in enumerate(row.cells) if c.strip()) for row in rows), default=0)
    rows = [Row(line, cells[margin:] + [""] * (width - len(cells))) for line, cells in rows]
    head = read_head(iter(rows), options.header)
    layout = infer_layout(head, options.header, options.missing, lambda cells, _: cells)
    blocks = list(
        group_into_blocks((row for row in rows if row.line >= layout.first_line), layout.width)
    )
    notes = [f"read the sheet {sheet.title!r}, of {format_list(titles)}"] if len(titles) > 1 else []
    return RawTable(
        header=layout.header or [""] * layout.width,
        has_names=layout.header is not None,
        iter_blocks=lambda: iter(blocks),
        decimal=decimal,
        notes=notes + layout.notes,
    )


def _check_size(row_count: int, cell_count: int) -> None:
    if row_count > _MAX_ROW_COUNT or cell_count > _MAX_CELL_COUNT:
        raise ValueError(
            f"the sheet has over {_MAX_ROW_COUNT:,} rows or {_MAX_CELL_COUNT:,} cells; "
            "save it as CSV"
        )


def _select_sheet(book: Any, title: str | None) -> Any:
    """Return the sheet named `title`, or else the first visible one with a table of numbers."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if title is not None:
        if title not in sheets:
            raise ValueError(
                f"the workbook has no sheet {title!r}, only {format_list(list(sheets))}"
            )
        return sheets[title]
    visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
    if not visible:
        raise ValueError("the workbook has no visible sheet")

    def count_numeric_rows(sheet: Any) -> int:
        head = read_head(_format_rows(_iter_typed_rows(sheet), "."), None)
        return min(3, sum(any(map(infer_decimal_separators, row.cells)) for row in head))

    return visible[0] if len(visible) == 1 else max(visible, key=count_numeric_rows)


def _iter_typed_rows(sheet: Any) -> Iterator[_TypedRow]:
    sheet.reset_dimensions()  # some writers declare a wrong size
    cell_count = 0
    for line, row in enumerate(sheet.iter_rows(), start=1):
        cell_count += len(row)
        _check_size(line, cell_count)
        cells = [_convert_cell(cell) for cell in row]
        while cells and not str(cells[-1]).strip():
            cells.pop()
        if cells:
            yield line, cells


def _convert_cell(cell: Any) -> str | float:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and value >= 0 and _PADDED_FORMAT.fullmatch(cell.number_format):
        template = cell.number_format.replace("\\", "").replace("0", "{}")
        digits = str(value).zfill(template.count("{}"))
        return template.format(*digits) if len(digits) == template.count("{}") else digits
    if isinstance(value, float):
        return value
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _infer_decimal(rows: list[_TypedRow]) -> str:
    """Return the decimal separator of the numbers that are stored as text."""
    votes: Counter[str] = Counter()
    ambiguous_cell = None
    for line, cells in rows:
        for cell in cells:
            if isinstance(cell, str) and ("." in cell or "," in cell):
                votes[separators := infer_decimal_separators(cell)] += 1
                if separators == ".," and "," in cell:
                    ambiguous_cell = ambiguous_cell or (f"line {line}", cell)
    if ambiguous_cell and not votes["."] and not votes[","]:
        raise create_decimal_error(*ambiguous_cell)
    return "," if votes[","] > votes["."] else "."


def _format_rows(rows: Iterable[_TypedRow], decimal: str) -> Iterator[Row]:
    def format_cell(cell: str | float) -> str:
        return (
            cell if isinstance(cell, str) else repr(cell).removesuffix(".0").replace(".", decimal)
        )

    return (Row(line, list(map(format_cell, cells))) for line, cells in rows)
