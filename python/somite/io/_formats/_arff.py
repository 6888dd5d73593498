"""Weka's ARFF files, dense or sparse."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

from somite._extras import require
from somite.io._raw_table import RawTable, Row, group_into_blocks
from somite.io._source import Source

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*?)\s*""")
_TYPE_REASONS = frozendict(numeric=None, real=None, integer=None, string="text", date="date")


def is_arff(source: Source) -> bool:
    with source.open_text() as text:
        first_line = next((line for line in text if line.strip()[:1] not in ("", "%")), "")
    return source.suffix == ".arff" or bool(re.match(r"(?i)\s*@relation\s", first_line))


def read_arff(source: Source) -> RawTable:
    declared: dict[int, str] = {}
    with closing(_iter_records(source, declared)) as records:
        attributes = next(records)
    nominal = {column for column, (_, type_) in enumerate(attributes) if isinstance(type_, list)}
    if len(attributes) - 1 in nominal:  # by Weka's convention
        declared[len(attributes) - 1] = "class"

    def iter_rows() -> Iterator[Row]:
        records = _iter_records(source, {})
        next(records)
        yield from records

    return RawTable(
        header=[name for name, _ in attributes],
        has_names=True,
        iter_blocks=lambda: group_into_blocks(iter_rows(), len(attributes)),
        declared=declared,
        categorical=nominal,
        decimal=".",
    )


def _iter_records(source: Source, declared: dict[int, str]) -> Generator[Any]:
    """Yield the list of attributes, then each row. Adds the text and date columns to `declared`."""
    arff = require("arff")
    line_number = 0

    def iter_lines() -> Iterator[str]:
        nonlocal line_number
        column = 0
        with source.open_text() as text:
            for line_number, line in enumerate(text, start=1):  # noqa: B007
                if match := _ATTRIBUTE.fullmatch(line):
                    name, type_ = match.groups()
                    # The library has no date type and truncates integers, so read cells as text.
                    if (keyword := re.split(r"\W", type_.lower())[0]) in _TYPE_REASONS:
                        type_ = "string"
                    if reason := _TYPE_REASONS.get(keyword):
                        declared[column] = reason
                    line, column = f"@attribute {name} {type_}", column + 1
                yield "@relation data" if line.lower().startswith("@relation") else line

    try:
        content = arff.load(iter_lines(), return_type=arff.DENSE_GEN)
        yield content["attributes"]
        for cells in content["data"]:
            yield Row(line_number, ["" if cell is None else cell for cell in cells])
    except UnicodeDecodeError:
        raise
    except (arff.ArffException, ValueError, IndexError) as error:
        raise ValueError(f"line {line_number} is not valid ARFF ({type(error).__name__})") from None
