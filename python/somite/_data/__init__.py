"""Converts every accepted kind of input to blocks of rows that the core reads."""

from ._alignment import (
    align_feature_weight,
    align_rows,
    is_dask_collection,
    is_keyed_by_column,
    require_row_order,
)
from ._arrays import as_array, as_numbers
from ._block import Block, as_block, as_host_block, as_weights, is_sparse
from ._call import Call
from ._chunks import Chunks, is_empty
from ._columns import NUMERIC_OBJECT_KINDS
from ._decoding import map_vectors
from ._encoding import MAX_LEVEL_COUNT
from ._fields import (
    broadcast_feature_weight,
    convert_codebook,
    flatten_codebook,
    is_data_array,
    orient_fields,
    read_codebook_dimensions,
)
from ._files import FileChunks, choose_cluster_method, choose_sigma
from ._frames import get_column_labels, get_column_names, is_frame
from ._inference import infer_schema
from ._schema import Schema, SourceColumn, get_schema, name_columns_in_errors
from ._sources import (
    iter_blocks,
    iter_blocks_with_values,
    iter_tables,
    iter_views,
    map_rows,
    open_training_source,
    reduce_rows,
)
from ._table import ColumnView, Table

__all__ = [
    "MAX_LEVEL_COUNT",
    "NUMERIC_OBJECT_KINDS",
    "Block",
    "Call",
    "Chunks",
    "ColumnView",
    "FileChunks",
    "Schema",
    "SourceColumn",
    "Table",
    "align_feature_weight",
    "align_rows",
    "as_array",
    "as_block",
    "as_host_block",
    "as_numbers",
    "as_weights",
    "broadcast_feature_weight",
    "choose_cluster_method",
    "choose_sigma",
    "convert_codebook",
    "flatten_codebook",
    "get_column_labels",
    "get_column_names",
    "get_schema",
    "infer_schema",
    "is_dask_collection",
    "is_data_array",
    "is_empty",
    "is_frame",
    "is_keyed_by_column",
    "is_sparse",
    "iter_blocks",
    "iter_blocks_with_values",
    "iter_tables",
    "iter_views",
    "map_rows",
    "map_vectors",
    "name_columns_in_errors",
    "open_training_source",
    "orient_fields",
    "read_codebook_dimensions",
    "reduce_rows",
    "require_row_order",
]
