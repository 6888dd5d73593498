"""Orange's headers: three rows of names, types and flags, or one of names such as `cD#species`."""

import re
from dataclasses import replace
from itertools import zip_longest

from somite.io._raw_table import RawTable, Row

_TYPE = re.compile("c|continuous|numeric|d|discrete|categorical|s|string|text|t|time")
_FLAGS = re.compile(r"(\s*((c|class|m|meta|i|ignore|w|weight)\b|[^\s=]+=(\\ |\S)*+))*+\s*")
_PREFIXED_NAME = re.compile("([cmi]?)([CDST]?)([cmi]?)(?<=.)#(.+)")
_FLAG_REASONS = frozendict(c="class", m="meta", i="ignored by the file", w="weight")
_TYPE_REASONS = frozendict(s="text", string="text", text="text", t="date", time="date")


def count_orange_header_rows(head: list[Row]) -> int:
    """Return 3 for rows of names, types and flags, 2 if the row of flags is blank, or else 0."""
    types = [cell.strip() for cell in head[1].cells] if len(head) > 2 else []
    # A type may also be a list of a categorical column's values.
    are_types = all(_TYPE.fullmatch(cell) or not cell or " " in cell for cell in types)
    if not are_types or not any(map(_TYPE.fullmatch, types)):
        return 0
    if len(head) > 3 and all(map(_FLAGS.fullmatch, head[2].cells)):
        return 3
    return 2 if head[2].line > head[1].line + 1 else 0


def apply_orange_header(table: RawTable, rows: list[Row]) -> RawTable:
    """Add the types and flags in the header's `rows`, or in its names, to `table`."""
    types, flags, *_ = [row.cells for row in rows[1:]] + [[], []]
    names, declared, categorical = list(table.header), {}, set()
    cells = zip_longest(table.header, types[: len(names)], flags[: len(names)], fillvalue="")
    for column, (name, type_name, flag_text) in enumerate(cells):
        if match := _PREFIXED_NAME.fullmatch(name):
            type_name, flag_text, names[column] = match[2].lower(), match[1] + match[3], match[4]
        initials = [flag[0] for flag in flag_text.split() if "=" not in flag]
        type_name = type_name.strip()
        reasons = [*map(_FLAG_REASONS.get, initials), _TYPE_REASONS.get(type_name)]
        if reason := next(filter(None, reasons), None):
            declared[column] = reason
        elif type_name not in ("", "c", "continuous", "numeric"):
            categorical.add(column)
    return replace(table, header=names, declared=declared, categorical=categorical, missing=("~",))
