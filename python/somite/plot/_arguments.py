"""Validation of the plots' `labels` and `columns` arguments."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._core import Model
from .._data import Schema, get_schema
from .._presentation._label_encoding import encode_labels
from .._presentation._labels import Labels
from .._som import SOM
from .._types import Data, Integers


def match_labels(som: SOM, X: Data, labels: Any) -> tuple[Labels, Integers]:
    """Return each row's encoded label and its winner."""
    if X is None:
        raise ValueError("labels requires X, the rows that they belong to")
    encoded, winners = encode_labels(X, labels), np.asarray(som.predict(X))
    encoded.check_row_count(len(winners))
    return encoded, winners


def find_columns(model: Model, columns: Sequence[int | str] | int | str) -> Integers:
    """Return the encoded indices of source columns that are given by name or index.

    A list column gives all of its elements, and a categorical column its first indicator.
    """
    requested = [columns] if isinstance(columns, str | int | np.integer) else list(columns)
    schema = get_schema(model)
    indices: list[int] = []
    for column in requested:
        index = find_source_column(schema, column)
        size = schema.columns[index].list_size if schema.columns else 1
        indices += range(schema.offsets[index], schema.offsets[index] + max(size, 1))
    if not indices:
        raise ValueError("columns is empty")
    return np.array(indices)


def find_source_column(schema: Schema, column: int | str) -> int:
    """Return the index of the source column that is given by name or index."""
    if isinstance(column, str):
        if column not in (schema.names or ()):
            raise ValueError(f"the map has no column named {column!r}")
        return schema.keys.index(column)
    if not isinstance(column, Integral):
        raise TypeError(f"columns must contain names or indices, not {type(column).__name__}")
    if not 0 <= column < schema.column_count:
        raise ValueError(f"column {column} is out of range for {schema.column_count} columns")
    return int(column)
