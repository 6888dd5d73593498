"""CSV, TSV and whitespace-separated text: the separator, the header and comments."""

import re
from dataclasses import replace
from itertools import islice, takewhile

from somite._extras import require
from somite.io._formats._orange import apply_orange_header, count_orange_header_rows
from somite.io._formats._splitter import Splitter
from somite.io._inference._header import Layout, infer_layout, read_head, starts_with_hash
from somite.io._inference._numbers import infer_decimal_separators
from somite.io._options import OptionError, ReadOptions
from somite.io._raw_table import RawTable, Row
from somite.io._source import Source

_SAMPLE_LINES = 40
_SAMPLE_CHARACTERS = 20_000
_SPLIT_NUMBER = re.compile(r"[^\W\d]\s+-?[0-9]+,[0-9]+$")
#: A number, a date, or an identifier such as `s12`.
_CODE = r"[A-Za-z_]*[-+.]?[0-9]"


def read_delimited(source: Source, options: ReadOptions, keeps_empty_rows: bool) -> RawTable:
    splitter = Splitter(options.separator or _infer_separator(source, options.header))
    with source.open_text() as text:
        head = read_head(splitter.iter_rows(text), options.header)
    orange_rows = head[: count_orange_header_rows(head)] if options.header is None else []
    if orange_rows:
        layout = Layout(head[0].cells, len(head[0].cells), head[len(orange_rows)].line, [])
    else:
        layout = infer_layout(head, options.header, options.missing, splitter.fit_row)
    if (splitter.separator, layout.width, options.header) == (",", 2, None):
        _check_split_decimals(head, layout)
    first_line = layout.first_line
    splitter = replace(splitter, comment=_infer_comment_pattern(head, layout))
    if keeps_empty_rows and not orange_rows:
        splitter = replace(splitter, keeps_empty_rows=True)
        if layout.header or not layout.notes:  # below a title, empty rows are only padding
            with source.open_text() as text:
                rows = takewhile(lambda row: row.line < layout.first_line, splitter.iter_rows(text))
                for row in takewhile(lambda row: not any(row.cells), reversed(list(rows))):
                    first_line = row.line
    table = RawTable(
        header=layout.header or [""] * layout.width,
        has_names=layout.header is not None,
        iter_blocks=lambda: splitter.iter_blocks(source, first_line, layout.width),
        may_group_with_points=splitter.separator == ";",
        notes=layout.notes,
        commented_lines=splitter.commented_lines,
    )
    if orange_rows or source.suffix == ".tab":
        return apply_orange_header(table, orange_rows)
    return table


def _infer_comment_pattern(head: list[Row], layout: Layout) -> re.Pattern[str] | None:
    """Return the start of a line that is a comment even if it has the width of a row."""
    rows = [row for row in head if row.line >= layout.first_line and len(row.cells) == layout.width]
    first_cells = [row.cells[0].strip() for row in rows if not starts_with_hash(row)]
    if not first_cells:
        return None
    # "#12" is a commented row among rows such as "11", and a value among "red" or "#11".
    are_codes = 2 * len(first_cells) > len(rows) and all(re.match(_CODE, c) for c in first_cells)
    return re.compile(f"^ *#(?:[ #]|{_CODE})" if are_codes else "^ *#[ #]", re.MULTILINE)


def _check_split_decimals(head: list[Row], layout: Layout) -> None:
    """Reject two columns that may be one column of numbers with decimal commas."""
    lines = [",".join(row.cells) for row in head if row.line >= layout.first_line]
    title_line = layout.first_line - 1
    above = [row for row in head if row.line == title_line and not starts_with_hash(row)]
    has_title = bool(above) and (layout.header is None or len(above[0].cells) == 1)
    if layout.header is None and all(map(_SPLIT_NUMBER.search, lines)):
        raise OptionError(
            "the commas could separate cells or decimals",
            header="0 for the former",
            separator="a space for the latter",
        )
    if has_title and all("," in infer_decimal_separators(line) for line in lines):
        raise OptionError(
            f"line {title_line} could be a title, or the name of one column with decimal commas",
            header="0 for the former",
            separator="';' for the latter",
        )


def _infer_separator(source: Source, header_line: int | None) -> str:
    with source.open_text() as text:
        head = islice(text, max((header_line or 0) - 1, 0), None)
        lines = [line.strip(" \r\n") for line in islice(head, 3 * _SAMPLE_LINES) if line.strip()]
    lines = [line for line in lines if not line.startswith(("# ", "sep="))][-_SAMPLE_LINES:]
    while len(lines) > 2 and sum(map(len, lines)) > _SAMPLE_CHARACTERS:
        del lines[0]
    sample = "\n".join(lines).replace("\0", "")[: 10 * _SAMPLE_CHARACTERS]
    candidates = ",;\t|" if source.suffix in (".csv", ".tsv") else ",;\t| "
    dialect = require("clevercsv").Detector().detect(sample, delimiters=list(candidates))
    separator = (dialect and dialect.delimiter) or " "
    return " " if separator == "\t" and _has_mixed_whitespace(lines) else separator


def _has_mixed_whitespace(lines: list[str]) -> bool:
    """Whether spaces separate numbers in lines that also contain tabs."""
    tab_count = lines[-1].count("\t")
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if len(set(map(len, rows[len(rows) // 2 :]))) > 1 or any(
        line.count("\t") == tab_count > 0 and len(row) != len(rows[-1])
        for line, row in zip(lines, rows, strict=True)
    ):
        return False
    return any(
        len(tokens := cell.split()) > 1
        and not infer_decimal_separators(cell)
        and all(map(infer_decimal_separators, tokens))
        for line in lines[len(lines) // 2 :]
        for cell in line.split("\t")
    )
