"""An in-memory table as a block of rows that the core reads without copying."""

import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Data, Floats, Weights
from ._alignment import align_rows
from ._anndata import is_anndata, read_anndata
from ._arrays import as_numbers, import_cuda_array, is_cuda_array
from ._encoding import encode_columns
from ._fields import is_data_array, unwrap_field
from ._frames import check_matrix, is_frame, read_columns, read_pandas_matrix
from ._schema import Columns, Schema, as_schema
from ._table import Table

# A table is converted to dense rows about this many values at a time.
_SLICE_VALUE_COUNT = 1 << 22


class Block(NamedTuple):
    """Rows in the model's column order."""

    #: A 2-D array with NaN for missing values, or a CSR matrix with sorted, unique indices.
    #: Only `as_host_block` and `as_core_block` also give a `Table`.
    values: Any
    weights: Floats | None = None
    #: The index of the first row in the whole data set.
    first_row: int = 0

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return int(self.values.shape[0])

    def dense(self) -> Array:
        """Return the values as a dense array."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.toarray()

    def slice_rows(self, start: int, stop: int) -> Block:
        """Return the rows from `start` up to, but excluding, `stop`."""
        weights = None if self.weights is None else self.weights[start:stop]
        return Block(self.values[start:stop], weights, self.first_row + start)


def as_block(X: Data, columns: Columns, weights: Weights = None, first_row: int = 0) -> Block:
    """Return `X` as an array or a CSR matrix of encoded columns, copying only if necessary."""
    block = as_host_block(X, columns, weights, first_row)
    return block._replace(values=block.dense()) if isinstance(block.values, Table) else block


def as_host_block(X: Data, columns: Columns, weights: Weights = None, first_row: int = 0) -> Block:
    """As `as_block`, but separate columns stay in place, as a `Table`."""
    values = _convert_rows(X, as_schema(columns))
    return Block(values, as_weights(X, weights, values.shape[0]), first_row)


def as_core_block(X: Data, columns: Columns, weights: Weights = None, first_row: int = 0) -> Block:
    """As `as_host_block`, for rows that only the core reads: a CUDA array stays on its device."""
    if not is_cuda_array(X) or getattr(X, "ndim", 2) < 2 or as_schema(columns).columns:
        return as_host_block(X, columns, weights, first_row)
    values = import_cuda_array(_flatten_rows(X, as_schema(columns)))
    return Block(values, as_weights(X, weights, values.shape[0]), first_row)


def iter_dense_blocks(block: Block) -> Iterator[Block]:
    """Yield `block` or, if it is a `Table`, at least one array of bounded size."""
    if not isinstance(block.values, Table):
        yield block
        return
    step = max(_SLICE_VALUE_COUNT // max(block.values.shape[1], 1), 1)
    for start in range(0, max(block.row_count, 1), step):
        rows = slice(start, start + step)
        weights = None if block.weights is None else block.weights[rows]
        yield Block(block.values.toarray(rows), weights, block.first_row + start)


def as_weights(X: Data, weights: Weights, row_count: int | None = None) -> Floats | None:
    """Return one float64 weight per row of `X`. The core validates the values."""
    if weights is None:
        return None
    values = as_numbers(align_rows(X, weights, "sample_weight"), "sample_weight")
    if values.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, but its shape is {values.shape}")
    if row_count is not None:
        check_weight_count(len(values), row_count)
    return np.require(values, np.float64, ["C", "A"])


def check_weight_count(weight_count: int, row_count: int) -> None:
    """Raise `ValueError` unless there is one weight per row."""
    if weight_count != row_count:
        raise ValueError(f"sample_weight has {weight_count} values for {row_count} rows")


def is_sparse(X: Data) -> bool:
    """Return whether `X` is a SciPy sparse matrix or array, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def _convert_rows(X: Data, schema: Schema) -> Any:
    if type(X) is not np.ndarray:
        if isinstance(X, Table):
            return X
        if is_anndata(X):  # A chunk.
            X = read_anndata(X, schema.names)
        if is_frame(X):
            if not schema.columns and (matrix := read_pandas_matrix(X, schema.names)) is not None:
                return matrix
            return encode_columns(read_columns(X, schema.names), schema, X.shape[0])
        if is_sparse(X):
            check_matrix(X)
            if schema.has_categories:
                raise TypeError("a map with categorical columns does not take sparse rows")
            return _to_canonical_csr(X)
        if is_data_array(X):
            X = unwrap_field(X, schema)
    if schema.columns:
        columns = read_columns(X, None)
        # An array that has one column per encoded column, such as the codebook, is not encoded.
        if columns and not len(columns) == schema.offsets[-1] != schema.column_count:
            return encode_columns(columns, schema, len(columns[0].values))
    values = _flatten_rows(as_numbers(X, "X"), schema)
    check_matrix(values)
    return values


def _flatten_rows(X: Any, schema: Schema) -> Any:
    if getattr(X, "ndim", 2) <= 2:
        return X
    shape = tuple(X.shape[1:])
    if schema.dimensions and shape != schema.feature_shape:
        raise ValueError(f"the rows of X have shape {shape}, expected {schema.feature_shape}")
    return X.reshape(X.shape[0], math.prod(shape))


def _to_canonical_csr(matrix: Any) -> Any:
    csr = matrix.tocsr()
    values = np.require(as_numbers(csr.data, "X"), requirements=["C", "A"])
    # A new matrix over the same arrays, because SciPy's cached `has_canonical_format` may be stale.
    csr = type(csr)((values, csr.indices, csr.indptr), shape=csr.shape, copy=False)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr
