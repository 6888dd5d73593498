"""The results of `impute` and `quantize`, in the form of their input."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array, Data
from ._alignment import has_index, is_dask_collection
from ._block import as_host_block, iter_dense_blocks
from ._call import Call
from ._chunks import Chunks, iter_chunks
from ._columns import Column
from ._dask import get_empty_table
from ._fields import is_data_array, wrap_field
from ._frames import get_library, read_columns
from ._records import is_record, is_series
from ._schema import Schema, SourceColumn, get_schema, name_columns_in_errors
from ._sources import map_rows, unwrap_rows


def map_vectors(call: Call, X: Data) -> Any:
    """As `map_rows`, for a query that returns a vector of the map's columns for each row."""
    schema = get_schema(call.model)
    if not schema.has_categories:
        vectors = map_rows(call, X)
        if is_data_array(X):
            return wrap_field(vectors, X, schema)
        is_flat = getattr(X, "shape", ())[1:] == (schema.column_count,)
        if is_flat or not schema.dimensions:
            return vectors
        return vectors.reshape(-1, *schema.feature_shape)
    if is_dask_collection(X):
        call = Call(call.model.for_queries(), call.method, call.n_threads or 1)
        decode = functools.partial(_decode_tables, call, schema)
        empty = decode(get_empty_table(X))
        if has_index(X):
            return X.map_partitions(decode, meta=empty)
        return X.rechunk({1: -1}).map_blocks(decode, meta=empty)
    return _decode_tables(call, schema, X, keeps_columns=call.method == "impute")


def _decode_vectors(vectors: Array, schema: Schema) -> list[Array]:
    """Return each source column. A categorical one has its largest indicator's index, or -1."""
    columns = []
    for _, column, encoded in schema.iter_columns():
        values = vectors[:, encoded]
        if column.is_categorical:
            columns.append(np.where(np.isnan(values[:, 0]), -1, values.argmax(axis=1)))
        else:
            columns.append((values if column.kind == "list" else values[:, 0]).copy())
    return columns


def _decode_tables(call: Call, schema: Schema, X: Data, keeps_columns: bool = False) -> Any:
    """With `keeps_columns`, a frame's numeric column without missing values keeps its type."""
    parts, first_row = [], 0
    is_complete = np.ones(schema.offsets[-1], bool)
    tables = (rows for rows, _ in iter_chunks(X)) if isinstance(X, Chunks) else [X]
    for table in tables:
        if first_row == 0:
            library = get_library(table)
            originals = read_columns(table, schema.names) if library else []
        block = as_host_block(unwrap_rows(table, schema), schema, None, first_row)
        first_row += block.row_count
        for part in iter_dense_blocks(block):
            is_complete &= ~np.isnan(part.values).any(axis=0)
            with name_columns_in_errors(schema):
                parts.append(_decode_vectors(call(part), schema))
    if not parts:
        raise ValueError("X has no rows")
    columns = [np.concatenate(column_parts) for column_parts in zip(*parts, strict=True)]
    if library is None:
        return _build_objects(columns, schema, X)
    build_column = {"pandas": _build_pandas, "polars": _build_polars, "pyarrow": _build_arrow}
    results = [
        None
        if keeps_columns and table is X and not source.is_categorical and is_complete[encoded].all()
        else build_column[library](values, source, original.kind == "category")
        for values, original, (_, source, encoded) in zip(
            columns, originals, schema.iter_columns(), strict=True
        )
    ]
    return _build_frame(library, results, originals, X)


def _build_frame(library: str, results: list[Any], originals: Sequence[Column], X: Data) -> Any:
    """Return a frame of `results`, with the column of `X` in place of None."""
    module = sys.modules[library]
    columns = {}
    for original, result in zip(originals, results, strict=True):
        if result is None:
            result = X[original.name].array if library == "pandas" else original.values
        columns[original.name] = result
    if library == "pandas":
        return module.DataFrame(columns, getattr(X, "index", None))
    return (module.DataFrame if library == "polars" else module.table)(columns)


def _take_levels(indices: Array, source: SourceColumn) -> Array:
    levels: Array = np.array([*source.levels, None], object)[indices]
    return levels


def _build_objects(columns: list[Array], schema: Schema, X: Data) -> Any:
    """Return a frame of one row for a series, a dict of lists for a dict, and else an array."""
    is_numeric = all(column.kind not in ("text", "list") for column in schema.columns)
    is_single_row = is_series(X) or is_record(X)
    dtype = float if is_numeric and not is_single_row else object
    result = np.empty((len(columns[0]), len(columns)), dtype)
    for index, (values, source) in enumerate(zip(columns, schema.columns, strict=True)):
        if source.kind == "list":
            values = np.fromiter(values, object, len(values))
        result[:, index] = _take_levels(values, source) if source.is_categorical else values
    if not is_single_row:
        return result
    record = dict(zip(schema.names or range(len(columns)), result.T.tolist(), strict=True))
    if is_record(X):
        return record
    return sys.modules["pandas"].DataFrame(record, None if X.name is None else [X.name])


def _build_pandas(values: Array, source: SourceColumn, is_category: bool) -> Any:
    pandas = sys.modules["pandas"]
    if not source.is_categorical:
        return np.fromiter(values, object, len(values)) if source.kind == "list" else values
    if is_category:
        return pandas.Categorical.from_codes(values, source.levels)
    levels = pandas.array(source.levels, "str" if source.kind == "text" else None)
    return levels.take(values, allow_fill=True)


def _build_polars(values: Array, source: SourceColumn, is_category: bool) -> Any:
    polars = sys.modules["polars"]
    if not source.is_categorical:
        return polars.Series(values, nan_to_null=True)
    levels = polars.Series(_list_levels(source))
    if source.kind == "text":
        levels = levels.cast(polars.Enum(source.levels) if is_category else polars.String)
    return levels.gather(polars.Series(values).replace(-1, None))


def _build_arrow(values: Array, source: SourceColumn, is_category: bool) -> Any:
    arrow = sys.modules["pyarrow"]
    if not source.is_categorical:
        numbers = arrow.array(values.ravel(), from_pandas=True)
        if source.kind == "number":
            return numbers
        return arrow.FixedSizeListArray.from_arrays(numbers, source.list_size)
    levels = arrow.array(_list_levels(source), "string" if source.kind == "text" else None)
    indices = arrow.array(values, "int32", mask=values < 0)
    if is_category:
        return arrow.DictionaryArray.from_arrays(indices, levels)
    return levels.take(indices)


def _list_levels(source: SourceColumn) -> list[Any]:
    """Return the levels with one type, since codes may be both integers and floats."""
    return list(source.levels) if source.kind == "text" else np.array(source.levels).tolist()
