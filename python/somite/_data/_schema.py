"""The source columns or dimensions of a map's input, and the encoded columns that they become."""

import contextlib
import functools
import itertools
import math
import re
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._core import Model
from .._layers import CoreLayer
from .._types import Floats, Names

type Level = str | bool | int | float


class SourceColumn(NamedTuple):
    """The fields of `somite::SourceColumn`."""

    #: "number", "list", or the type of a categorical column's levels: "text", "code" or "boolean".
    kind: str = "number"
    list_size: int = 0
    levels: tuple[Level, ...] = ()
    #: Whether the parameter `categorical` named it.
    is_declared: bool = False

    @property
    def is_categorical(self) -> bool:
        """Whether it is encoded as indicators."""
        return self.kind not in ("number", "list")

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return max(1, self.list_size, len(self.levels))

    @property
    def index_by_code(self) -> dict[float, int]:
        """The index of each level that is a number, or text that spells one."""
        codes = enumerate(map(_parse_code, self.levels))
        return {code: index for index, code in codes if not isinstance(code, str)}

    def find_levels(self, values: list[Any]) -> list[int]:
        """Return the index of each value's level, or -1 for a null or an unknown level."""
        index_by_level = dict(zip(self.levels, itertools.count(), strict=False))
        levels = list(map(as_level, values))
        if self.kind != "text":
            # A fraction such as 0.1 also matches its rounding to float32, in either direction.
            fractions = {k: i for k, i in index_by_level.items() if isinstance(k, float)}
            index_by_level = {_round_fraction(k): i for k, i in fractions.items()} | index_by_level
            return [
                index_by_level.get(_parse_code(level), fractions.get(_round_fraction(level), -1))
                for level in levels
            ]
        # A reader may have parsed text such as "01" or "true".
        has_numbers = not all(isinstance(level, str | None) for level in levels)
        codes = self.index_by_code.items() if has_numbers else ()
        index_by_code: dict[Level, int] = {code: i for code, i in codes if abs(code) < 2**53}
        return [
            -1 if level is None else index_by_level.get(str(level), index_by_code.get(level, -1))
            for level in levels
        ]


class Dimension(NamedTuple):
    """The fields of `somite::Dimension`."""

    size: int
    name: str = ""
    coordinate_type: str = ""
    coordinates: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """How an input becomes the rows that the core reads. The default takes numbers by position."""

    names: Names = None
    #: The number of source columns, or 0 if it is unknown.
    column_count: int = 0
    #: Empty if every column is a number.
    columns: tuple[SourceColumn, ...] = ()
    #: Empty if a row is a plain vector.
    dimensions: tuple[Dimension, ...] = ()
    #: How the map's training files were read.
    read_options: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def keys(self) -> list[str]:
        """The source columns' names, or their indices as text."""
        return list(self.names or map(str, range(self.column_count)))

    @property
    def feature_shape(self) -> tuple[int, ...]:
        """The shape of one row of the source."""
        return tuple(dimension.size for dimension in self.dimensions) or (self.column_count,)

    @functools.cached_property
    def has_categories(self) -> bool:
        """Whether any column is categorical."""
        return any(column.is_categorical for column in self.columns)

    @functools.cached_property
    def offsets(self) -> list[int]:
        """Each source column's first encoded column, followed by the encoded column count."""
        widths = [column.width for column in self.columns] or [1] * self.column_count
        return [0, *itertools.accumulate(widths)]

    def iter_columns(self) -> Iterator[tuple[str, SourceColumn, slice]]:
        """Yield each source column with its key and its encoded columns."""
        columns = self.columns or [SourceColumn()] * self.column_count
        ranges = itertools.starmap(slice, itertools.pairwise(self.offsets))
        return zip(self.keys, columns, ranges, strict=True)

    def encode_layers(self, layers: Sequence[CoreLayer]) -> list[CoreLayer]:
        """Return `layers` with the encoded columns in place of their source columns."""
        return [
            (
                [c for source in layer[0] for c in range(*self.offsets[source : source + 2])],
                *layer[1:],
            )
            for layer in layers
        ]

    def is_scaled(self, scale: Floats) -> bool:
        """Return whether `scale` changes a numeric column. Indicators always have a multiplier."""
        is_indicator = [
            column.is_categorical for column in self.columns for _ in range(column.width)
        ]
        return bool(np.any(scale[~np.array(is_indicator)] != 1 if is_indicator else scale != 1))

    def get_declared_columns(self) -> list[str | int] | None:
        """Return the value of the parameter `categorical` that gives this schema."""
        indices = [index for index, column in enumerate(self.columns) if column.is_declared]
        return [self.names[index] if self.names else index for index in indices] or None

    def get_encoded_names(self) -> list[str]:
        """Return a name for each encoded column, such as `age`, `city=Oslo` or `embedding[0]`."""
        names = []
        for key, column, _ in self.iter_columns():
            levels = [f"{key}={level}" for level in column.levels]
            names += levels or [f"{key}[{index}]" for index in range(column.list_size)] or [key]
        return names


#: A map's schema, or only the names of numeric columns.
type Columns = Schema | Names

UNNAMED = Schema()
_schemas = weakref.WeakKeyDictionary[Model, Schema]()


def get_schema(model: Model) -> Schema:
    """Return the schema of a fitted model."""
    if (schema := _schemas.get(model)) is None:
        column_fields, dimension_fields = model.encoding
        columns = tuple(
            SourceColumn(
                kind, size, tuple(map(bool if kind == "boolean" else as_level, levels)), declared
            )
            for kind, size, levels, declared in column_fields
        )
        dimensions = tuple(
            Dimension(size, name, dtype, tuple(coordinates))
            for size, name, dtype, coordinates in dimension_fields
        )
        column_count = len(columns) or model.columns
        schema = Schema(model.names, column_count, columns, dimensions, model.read_options)
        _schemas[model] = schema
    return schema


def as_schema(columns: Columns) -> Schema:
    """Return `columns` as a schema."""
    if isinstance(columns, Schema):
        return columns
    return UNNAMED if columns is None else Schema(columns, len(columns))


def as_level(value: Any) -> Any:
    """Return a value as text, a bool, an int or a float, or None for a null."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, float | np.floating | Decimal):
        number = float(value)
        return None if math.isnan(number) else int(number) if number.is_integer() else number
    is_null = value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")
    return None if is_null else str(value)


def _round_fraction(level: Any) -> Any:
    """Return a float rounded to float32, and any other level unchanged."""
    return float(np.float32(level)) if isinstance(level, float) else level


def _parse_code(level: Level) -> Level:
    """Return a level of a numeric column. Text is matched by the number that it spells."""
    if isinstance(level, str):
        with contextlib.suppress(ValueError):
            return float({"false": "0", "true": "1"}.get(level.lower(), level))
    return level


@contextlib.contextmanager
def name_columns_in_errors(schema: Schema) -> Iterator[None]:
    """Replace the core's encoded column indices, which the user's table does not have, by names."""
    try:
        yield
    except ValueError as error:
        if schema.columns and type(error) is ValueError:
            names = dict(enumerate(schema.get_encoded_names()))
            message = re.sub(
                r"(?<=\bcolumn )\d+", lambda m: repr(names.get(int(m[0]), int(m[0]))), str(error)
            )
            error.args = (message,)
        raise
