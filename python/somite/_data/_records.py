"""One row as a 1-D array, a list, a series or a dict."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._types import Data
from ._arrays import as_array
from ._frames import find_columns
from ._schema import Schema


def is_series(X: Data) -> bool:
    """Return whether `X` is a pandas series."""
    return isinstance(X, getattr(sys.modules.get("pandas"), "Series", ()))


def is_record(X: Data) -> bool:
    """Return whether `X` is a dict of one row. An xarray `Dataset` and a DOK matrix are not."""
    return isinstance(X, Mapping) and not (hasattr(X, "data_vars") or hasattr(X, "tocsr"))


def wrap_single_row(X: Data, schema: Schema) -> Data:
    """Return one row as an array of one row in the map's column order. Other `X` is unchanged."""
    if is_record(X) or is_series(X):
        return _convert_items(list(X.items()), schema, is_record(X))
    if isinstance(X, list | tuple):
        if X and schema.columns and not all(np.ndim(value) for value in X):
            return _convert_items(list(enumerate(X)), Schema(columns=schema.columns), False)
        X = X if schema.columns else as_array(X, "X")
    shape = tuple(getattr(X, "shape", ()))
    if len(shape) != 1 and not (schema.dimensions and shape == schema.feature_shape):
        return X
    if (
        len(shape) == 1
        and schema.column_count
        and shape[0] not in (schema.column_count, schema.offsets[-1])
    ):
        raise ValueError(
            f"X is 1-D, which is one row, but it has {shape[0]} values and the map has "
            f"{schema.column_count} columns. Reshape your data: X.reshape(-1, 1) is one column"
        )
    return (X if hasattr(X, "tocsr") else as_array(X, "X")).reshape(1, -1)


def _convert_items(items: list[tuple[Any, Any]], schema: Schema, requires_keys: bool) -> Data:
    keys = [str(key) for key, _ in items]
    is_numbered = [key for key, _ in items] == list(range(len(items)))
    if schema.names is not None and (not is_numbered or set(keys) >= set(schema.names)):
        items = [items[i] for i in find_columns(keys, schema.names) or range(len(items))]
    elif requires_keys and not is_numbered:
        raise ValueError("a dict is matched by name, but the map has no column names")
    row = np.empty((1, len(items)), object)
    for index, (_, value) in enumerate(items):
        row[0, index] = value
    return row
