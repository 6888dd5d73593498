"""Determines the schema of the training data."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from .._core import build_info
from .._types import Data, Weights
from ._alignment import is_dask_collection
from ._anndata import get_var_names, is_anndata
from ._arrays import as_array, is_cuda_array
from ._block import as_weights, is_sparse
from ._chunks import Chunks, iter_chunks
from ._dask import Partitions, get_empty_table
from ._encoding import (
    ColumnSurvey,
    encode_columns,
    find_declared_columns,
    infer_columns,
    survey_column,
)
from ._fields import read_coordinate_names, read_dimensions
from ._frames import check_matrix, get_column_names, is_frame, read_columns, read_pandas_matrix
from ._schema import UNNAMED, Schema
from ._table import Table

_MAX_SERIAL_ROW_COUNT = 50_000


def infer_schema(
    X: Data, categorical: Any, weights: Weights, inherited: Schema | None, n_threads: int | None
) -> tuple[Schema, Data, Weights]:
    """Return the schema, with `X` and `weights` in a form that is not converted again.

    Chunks and Dask partitions take one pass if they may have columns that are not numbers.
    `inherited` is the schema of the map that the fit starts from.
    """
    if inherited and (inherited.names or inherited.columns or inherited.dimensions):
        for index in find_declared_columns(categorical, inherited):
            if not (inherited.columns and inherited.columns[index].is_categorical):
                raise ValueError(
                    f"categorical names the column {inherited.keys[index]!r}, which is not "
                    "categorical in the map that the fit starts from"
                )
        return inherited, X, weights
    first = X
    if isinstance(X, Chunks):
        first, X = _peek_chunk(X)
        if first is None:
            return UNNAMED, X, weights
    elif is_dask_collection(X):
        first = get_empty_table(X)
    elif isinstance(X, list | tuple) and categorical is None:
        first = X = as_array(X, "X")
    schema = _read_layout(first)
    declared = find_declared_columns(categorical, schema)
    if declared and (schema.dimensions or is_sparse(first) or is_cuda_array(first)):
        content = "sparse or CUDA rows" if not schema.dimensions else "rows with dimensions"
        raise ValueError(f"categorical does not apply to {content}: pass a frame or a 2-D array")
    if not declared and not is_frame(first):
        return schema, X, weights
    if first is not X:
        return _infer_from_chunks(X, first, schema, declared, weights), X, weights
    if not declared and (matrix := read_pandas_matrix(X, schema.names)) is not None:
        return schema, matrix, as_weights(X, weights)
    columns = read_columns(X, schema.names)
    row_count = len(columns[0].values) if columns else 0
    row_weights = as_weights(X, weights, row_count)
    arguments = columns, [row_weights] * len(columns), [i in declared for i in range(len(columns))]
    surveys = map(survey_column, *arguments, strict=True)
    if row_count > _MAX_SERIAL_ROW_COUNT and any(column.kind != "number" for column in columns):
        # Hashing text takes most of the time, and the libraries release the GIL for it.
        is_given = isinstance(n_threads, int) and n_threads > 0  # The core validates it.
        with ThreadPoolExecutor(n_threads if is_given else build_info()["threads"]) as executor:
            surveys = executor.map(survey_column, *arguments)  # type: ignore[assignment]
    schema = replace(schema, columns=infer_columns(surveys, declared))
    return schema, encode_columns(columns, schema, row_count), row_weights


def _read_layout(X: Data) -> Schema:
    """Return the schema of an in-memory table, if all of its columns were numbers."""
    if is_frame(X) or isinstance(X, Table):
        return Schema(get_column_names(X), X.shape[1])
    if is_anndata(X):
        return Schema(get_var_names(X), X.shape[1])
    if not hasattr(X, "shape"):
        if is_cuda_array(X):
            return UNNAMED
        X = as_array(X, "X")
        if X.ndim == 0:
            return UNNAMED  # The conversion names the type.
    if len(X.shape) < 2:
        check_matrix(X)
    column_count = math.prod(X.shape[1:])
    dimensions = read_dimensions(X) if column_count else ()
    return Schema(read_coordinate_names(X), column_count, (), dimensions)


def _peek_chunk(chunks: Chunks) -> tuple[Data, Chunks]:
    """Return the first rows, and chunks whose first pass continues the one that this starts."""
    remaining = iter_chunks(chunks)
    first = list(itertools.islice(remaining, 1))
    started = [itertools.chain(iter(first), remaining)]
    return first[0][0] if first else None, Chunks(lambda: started.pop() if started else chunks)


def _infer_from_chunks(
    X: Data, first: Data, schema: Schema, declared: set[int], weights: Weights
) -> Schema:
    if not declared:
        columns = read_columns(first, schema.names)
        if isinstance(X, Chunks):
            is_numeric = all(column.kind == "number" and column.has_values() for column in columns)
        else:
            is_numeric = all(c.kind == "number" for c in columns) and object not in set(
                first.dtypes
            )
        if is_numeric:
            return schema
    survey = functools.partial(_survey_chunk, schema, declared)
    if isinstance(X, Chunks):
        chunk_surveys = itertools.starmap(survey, _iter_weighted_chunks(X, weights))
    else:
        chunk_surveys = iter(Partitions(X, schema, weights).apply(survey))  # type: ignore[assignment]
    surveys = next(chunk_surveys)
    for others in chunk_surveys:
        for total, other in zip(surveys, others, strict=True):
            total.merge(other)
    return replace(schema, columns=infer_columns(surveys, declared))


def _iter_weighted_chunks(chunks: Chunks, weights: Weights) -> Iterator[tuple[Data, Weights]]:
    all_weights, stop = as_weights(chunks, weights), 0
    for rows, chunk_weights in iter_chunks(chunks):
        start, stop = stop, stop + len(rows)
        # Training rejects weights of the wrong length, with their count.
        is_sliced = all_weights is not None and stop <= len(all_weights)
        yield rows, all_weights[start:stop] if is_sliced else chunk_weights  # type: ignore[index]


def _survey_chunk(
    schema: Schema, declared: set[int], rows: Data, weights: Weights
) -> list[ColumnSurvey]:
    columns = read_columns(rows, schema.names)
    if len(columns) != schema.column_count:
        raise ValueError(
            f"one chunk has {len(columns)} columns, but the first has {schema.column_count}"
        )
    weights = as_weights(rows, weights, len(rows))
    return [survey_column(c, weights, i in declared, True) for i, c in enumerate(columns)]
