"""Infers a schema from the columns of a table, and encodes columns by a schema."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from .._types import Floats
from ._columns import Column
from ._schema import Level, Schema, SourceColumn, as_level
from ._table import ColumnView, Table

MAX_LEVEL_COUNT = 1000
#: A column with this many values or more, all distinct, is an identifier.
MIN_IDENTIFIER_COUNT = 20

_NUMBER = re.compile(r"[-+]?[$€£]? ?[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)? ?[%€]?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d)([ T:].*)?|\d{4}-(0\d|1[0-2])"
    rf"|(\d\d?[- ]{_MONTH}|{_MONTH}\.? \d\d?),?[- ]\d{{2,4}}( .*)?",
    re.IGNORECASE,
)


@dataclass
class ColumnSurvey:
    """What one column contains, over any number of chunks."""

    name: object
    #: The values of `Column.kind`, except in chunks in which the column is null.
    kinds: set[str] = field(default_factory=set)
    list_sizes: set[int] = field(default_factory=set)
    #: The row count of each level. It is truncated beyond `MAX_LEVEL_COUNT` levels.
    counts: Counter[Level] = field(default_factory=Counter)

    def merge(self, other: ColumnSurvey) -> None:
        """Add the survey of other rows."""
        self.kinds |= other.kinds
        self.list_sizes |= other.list_sizes
        if len(self.counts) <= MAX_LEVEL_COUNT:
            self.counts.update(other.counts)


def survey_column(
    column: Column, weights: Floats | None, is_declared: bool, is_chunk: bool = False
) -> ColumnSurvey:
    """Survey a column. Rows of weight 0 contribute no level."""
    survey = ColumnSurvey(column.name, {column.kind})
    if column.kind == "number" and is_chunk and not column.has_values():
        survey.kinds.clear()  # A column of nulls gets a numeric type in most readers.
    elif column.kind == "list":
        if is_declared:
            raise TypeError(f"categorical names the column {column.name!r}, which contains lists")
        survey.list_sizes = {column.lists.shape[1]} - {0}
    elif is_declared or column.kind in ("text", "category"):
        codes, values = column.factors
        codes = codes if weights is None else codes[weights > 0]
        counts = np.bincount(codes if codes.min(initial=0) >= 0 else codes[codes >= 0])
        for index in np.flatnonzero(counts)[: 2 * MAX_LEVEL_COUNT].tolist():
            if (level := as_level(values[index])) is not None:
                survey.counts[level] += int(counts[index])
    elif column.kind != "number":
        raise _create_type_error(column, "numbers or text")
    return survey


def infer_columns(
    surveys: Iterable[ColumnSurvey], declared: Collection[int]
) -> tuple[SourceColumn, ...]:
    """Return `Schema.columns`. `declared` has the indices that `categorical` names."""
    columns = tuple(_infer_column(survey, i in declared) for i, survey in enumerate(surveys))
    return () if all(column.kind == "number" for column in columns) else columns


def find_declared_columns(categorical: Any, schema: Schema) -> set[int]:
    """Return the indices of the columns that the parameter `categorical` names."""
    if categorical is None:
        return set()
    is_single = isinstance(categorical, str) or not isinstance(categorical, Iterable)
    items = [categorical] if is_single else list(categorical)
    # As in a layer, integers are names if all of them are.
    if all(isinstance(i, str | Integral) and str(i) in (schema.names or ()) for i in items):
        items = list(map(str, items))
    indices = set()
    for item in items:
        if isinstance(item, str):
            if item not in (schema.names or ()):
                raise ValueError(f"categorical names the column {item!r}, which X does not have")
            indices.add(schema.keys.index(item))
        elif not isinstance(item, Integral) or isinstance(item, bool):
            raise TypeError(f"categorical must contain column names or indices, not {item!r}")
        elif not 0 <= int(item) < schema.column_count:
            raise ValueError(
                f"categorical has the index {item}, but X has {schema.column_count} columns"
            )
        else:
            indices.add(int(item))
    return indices


def encode_columns(columns: Sequence[Column], schema: Schema, row_count: int) -> Table:
    """Return the table of one column for each source column of `schema`."""
    if schema.columns and len(columns) != len(schema.columns):
        raise ValueError(f"X has {len(columns)} columns, but the map has {len(schema.columns)}")
    sources = schema.columns or [SourceColumn()] * len(columns)
    return Table(list(map(_encode_column, columns, sources, strict=True)), row_count)


def _encode_column(column: Column, source: SourceColumn) -> ColumnView:
    if source.kind == "number" and column.kind == "number":
        return column.view_numbers()
    if source.is_categorical and column.kind != "list":
        codes, values = column.factors
        # Numbers in place of text, such as a label encoder's codes, would all be missing values.
        is_mistyped = source.kind == "text" and source.levels and column.kind == "number"
        if is_mistyped and not source.index_by_code and {*map(as_level, values)} - {None}:
            raise _create_type_error(column, "levels")
        indices = source.find_levels(values)
        if indices != list(range(len(indices))) or codes.itemsize > 4:
            codes = np.array([*indices, -1], np.int8 if source.width < 128 else np.int32)[codes]
        return ColumnView(codes, None, source.width)
    is_list = source.kind == column.kind == "list"
    if is_list and column.lists.shape[1] == source.list_size:
        return ColumnView(np.ascontiguousarray(column.lists))
    if column.lists.size == 0 if is_list else not column.has_values():
        nulls = np.full(source.width, np.nan, np.float32)
        return ColumnView(np.broadcast_to(nulls, (len(column.values), source.width)))
    if is_list:
        raise ValueError(
            f"column {column.name!r} has lists of {column.lists.shape[1]} values, "
            f"expected {source.list_size}"
        )
    expected = {"number": "numbers", "list": "lists"}.get(source.kind, "levels")
    raise _create_type_error(column, expected)


def _create_type_error(column: Column, expected: str) -> TypeError:
    content = {"number": "numbers", "list": "lists", "category": "categories"}
    return TypeError(
        f"column {column.name!r} contains {content.get(column.kind, column.kind)}, "
        f"not {expected}: drop it or convert it"
    )


def _infer_column(survey: ColumnSurvey, is_declared: bool) -> SourceColumn:
    name, kinds, counts = survey.name, survey.kinds, survey.counts
    if not is_declared and kinds <= {"number"}:
        return SourceColumn()
    if kinds == {"list"}:
        if len(survey.list_sizes) != 1:
            lengths = sorted(survey.list_sizes) or [0]
            raise ValueError(f"column {name!r} has lists of the lengths {lengths}, expected one")
        return SourceColumn("list", min(survey.list_sizes))
    if "list" in kinds or ("number" in kinds and not is_declared):
        raise TypeError(f"column {name!r} has different types in different chunks: {sorted(kinds)}")
    if "text" in kinds and not is_declared:
        _check_text(name, counts)
    if len(counts) > MAX_LEVEL_COUNT:
        raise ValueError(
            f"column {name!r} has more than {MAX_LEVEL_COUNT:,} levels: "
            "drop it, or merge its rare levels"
        )
    if len(counts) == counts.total() >= MIN_IDENTIFIER_COUNT:
        raise ValueError(
            f"column {name!r} has {len(counts)} values that are all distinct, as an identifier "
            "has: drop it"
        )
    if math.inf in counts or -math.inf in counts:
        raise ValueError(f"column {name!r} has an infinite value; use NaN for a missing value")
    # The model stores codes as float64, so larger integers are stored as text.
    if not counts or any(isinstance(level, str) or abs(level) > 2**53 for level in counts):
        return SourceColumn("text", 0, tuple(sorted(set(map(str, counts)))), is_declared)
    kind = "boolean" if all(isinstance(level, bool) for level in counts) else "code"
    return SourceColumn(kind, 0, tuple(sorted(counts)), is_declared)


def _check_text(name: object, counts: Counter[Level]) -> None:
    """Raise `TypeError` for text that a reader most likely failed to parse."""
    for content, pattern in (("dates", _DATE), ("numbers", _NUMBER)):
        matches = {level for level in counts if pattern.fullmatch(str(level).strip())}
        if 2 * sum(counts[level] for level in matches) > counts.total():
            other = next((level for level in counts if level not in matches), None)
            detail = "" if other is None else f", but also {other!r}"
            raise TypeError(
                f"column {name!r} contains text that is mostly {content}{detail}: convert it to "
                "numbers, drop it, or name it in categorical if its values are levels"
            )
