"""Dispatch on the kind of `X`: an in-memory table, chunks, or Dask partitions."""

import functools
import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import Model
from .._types import Data, Weights
from ._alignment import align_rows, is_dask_collection, require_row_order
from ._anndata import get_slice_row_count, is_anndata, read_anndata
from ._arrays import as_array, as_numbers
from ._block import Block, as_block, as_core_block, as_host_block, is_sparse, iter_dense_blocks
from ._call import Call
from ._chunks import ChunkReader, Chunks, iter_chunks
from ._dask import Partitions, are_co_aligned
from ._fields import is_data_array, unwrap_field
from ._files import FileChunks
from ._frames import is_frame, iter_row_slices
from ._records import wrap_single_row
from ._schema import Columns, Schema, as_schema, get_schema, name_columns_in_errors


def unwrap_rows(X: Data, schema: Schema) -> Data:
    """Return the table that a `DataArray` or an AnnData holds, and one row as a table."""
    X = _unwrap_container(X, schema)
    return X if is_dask_collection(X) else wrap_single_row(X, schema)


def _unwrap_container(X: Data, schema: Schema) -> Data:
    if isinstance(X, FileChunks):
        X.check_preprocessing(schema.read_options)
    if not is_anndata(X):
        return unwrap_field(X, schema) if is_data_array(X) else X
    if (step := get_slice_row_count(X)) is None:
        return read_anndata(X, schema.names)
    slices = [slice(start, min(start + step, len(X))) for start in range(0, len(X), step)]
    return Chunks(lambda: (read_anndata(X, schema.names, rows) for rows in slices))


def iter_blocks(X: Data, columns: Columns, weights: Weights = None) -> Iterator[Block]:
    """Make one pass over `X` in this process, yielding NumPy arrays or CSR matrices."""
    return itertools.chain.from_iterable(map(iter_dense_blocks, iter_views(X, columns, weights)))


def iter_views(
    X: Data, columns: Columns, weights: Weights = None, for_core: bool = False
) -> Iterator[Block]:
    """As `iter_blocks`, but an in-memory table is one block, and a frame is not converted.

    CUDA arrays are copied to the host, unless the blocks are only `for_core`.
    """
    schema = as_schema(columns)
    X = unwrap_rows(X, schema)
    if is_dask_collection(X):
        X, weights = Partitions(X, schema, weights).as_chunks(), None
    if isinstance(X, Chunks):
        return iter(ChunkReader(X, schema, weights, for_core))
    return iter(((as_core_block if for_core else as_host_block)(X, schema, weights),))


def iter_tables(X: Data, schema: Schema) -> Iterator[tuple[Data, Weights]]:
    """Make one pass over `X` in this process, yielding unconverted `(rows, weights)`."""
    X = unwrap_rows(X, schema)
    if is_dask_collection(X):
        X = Partitions(X, schema).as_chunks()
    if isinstance(X, Chunks):
        return iter_chunks(X)
    return ((rows, None) for rows in (iter_row_slices(X) if is_frame(X) else [X]))


def iter_blocks_with_values(
    X: Data, columns: Columns, values: Data, weights: Weights = None, argument_name: str = "values"
) -> Iterator[tuple[Block, Any]]:
    """Yield each block of `X` with the same rows of `values`, as a 2-D array or CSR matrix."""
    if weights is None and are_co_aligned(X, values):
        for rows, block_values in iter_chunks(
            Partitions(X, as_schema(columns), values).as_chunks()
        ):
            table = _as_table(block_values)
            for block in iter_blocks(rows, columns):
                yield block, table[block.first_row : block.first_row + block.row_count]
        return
    table = _as_table(align_rows(X, values, argument_name))
    if is_dask_collection(X):
        X = require_row_order(X, "X")
    row_count = 0
    for block in iter_blocks(X, columns, weights):
        row_count += block.row_count
        if row_count <= table.shape[0]:
            yield block, table[block.first_row : row_count]
    if row_count != table.shape[0]:
        raise ValueError(f"{argument_name} has {table.shape[0]} rows, but X has {row_count}")


def map_rows(call: Call, X: Data) -> Any:
    """Run a query that returns one entry per row, in an array or a tuple. Dask stays lazy."""
    schema = get_schema(call.model)
    if _is_plain_matrix(X, schema):
        return call(Block(as_numbers(X, "X")))
    X = unwrap_rows(X, schema)
    if is_dask_collection(X):
        return Partitions(require_row_order(X, "X"), schema).map_rows(call)
    blocks = (
        ChunkReader(X, schema, None, True) if isinstance(X, Chunks) else [as_core_block(X, schema)]
    )
    results = [_call_with_names(call, schema, block) for block in _require_rows(iter(blocks))]
    if len(results) == 1:
        return results[0]
    if isinstance(results[0], tuple):
        return tuple(map(np.concatenate, zip(*results, strict=True)))
    return np.concatenate(results)


def reduce_rows(call: Call, X: Data, weights: Weights = None) -> Any:
    """Return the sum of `call` over the blocks of `X`, added in row order."""
    schema = get_schema(call.model)
    if _is_plain_matrix(X, schema):
        return call(as_block(X, None, weights))
    X = unwrap_rows(X, schema)
    if is_dask_collection(X):
        return Partitions(X, schema, weights).reduce_rows(call)
    blocks = _require_rows(iter_views(X, schema, weights, for_core=True))
    return functools.reduce(operator.add, (_call_with_names(call, schema, b) for b in blocks))


def open_training_source(
    X: Data, schema: Schema, weights: Weights, start: Model, in_order: bool, n_threads: int | None
) -> Any:
    """Return `X` as `Model.fit` takes it."""
    X = _unwrap_container(X, schema)
    if is_dask_collection(X):
        partitions = Partitions(X, schema, weights)
        if not in_order:
            return partitions.as_cluster(start, n_threads)
        X, weights = partitions.as_chunks(), None
    if isinstance(X, Chunks):
        return ChunkReader(X, schema, weights, for_core=True)
    return as_core_block(X, schema, weights)


def _is_plain_matrix(X: Data, schema: Schema) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and not schema.columns and not schema.dimensions


def _call_with_names(call: Call, schema: Schema, block: Block) -> Any:
    with name_columns_in_errors(schema):
        return call(block)


def _as_table(values: Data) -> Any:
    if not is_frame(values) and not is_sparse(values):
        is_series = hasattr(values, "to_frame")
        values = values.to_frame() if is_series else as_array(values, "values")
    if len(values.shape) == 1:
        values = values.reshape(-1, 1)
    if len(values.shape) != 2 or values.shape[1] == 0:
        raise ValueError(f"values must be (n,) or (n, m), but its shape is {values.shape}")
    try:
        return as_block(values, None).values
    except TypeError as error:
        raise TypeError(
            "values must contain numbers: encode labels, one column per class"
        ) from error


def _require_rows[Item](blocks: Iterator[Item]) -> Iterator[Item]:
    block = None
    for block in blocks:
        yield block
    if block is None:
        raise ValueError("X has no rows")
