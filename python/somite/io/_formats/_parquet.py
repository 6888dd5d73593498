"""Parquet files, and directories of them as Dask, Spark and Arrow write."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from somite._extras import require
from somite.io._inference._numbers import is_numeric_type
from somite.io._raw_table import Block, RawTable, get_block_row_count
from somite.io._source import Source

_PARTITION = re.compile("([^/=]+)=([^/]*)/")


def read_parquet(source: Source) -> RawTable:
    with _translate_errors():
        files = _list_files(source.path) if source.path.is_dir() else {source.path: {}}
        schema = _read_schema(list(files))
        fields = schema.empty_table().flatten().schema
        lengths = [_find_list_length(files, schema, field) for field in fields]
    partition_keys = [key for key in next(iter(files.values())) if key not in schema.names]
    header, types = [], []
    for field, length in zip(fields, lengths, strict=True):
        header += [f"{field.name}_{i}" for i in range(length)] or [field.name]
        types += [pa.float64()] * length or [_normalize_type(pa.nulls(0, field.type)).type]
    if not header:
        raise ValueError("the file has no columns")

    def iter_blocks() -> Iterator[Block]:
        start = 0
        with _translate_errors():
            for path, partition in files.items():
                for batch in _iter_batches(path, schema.names, len(header)):
                    columns = []
                    for cells, length in zip(batch.columns, lengths, strict=True):
                        columns += _split_lists(cells, length) or [_normalize_type(cells)]
                    columns += [pa.repeat(partition.get(k, ""), len(batch)) for k in partition_keys]
                    yield Block(columns, range(start, start := start + len(batch)))

    declared, categorical = _interpret_schema(schema, header, types)
    declared |= {len(header) + i: "partition" for i in range(len(partition_keys))}
    return RawTable(
        header + partition_keys,
        has_names=True,
        iter_blocks=iter_blocks,
        line_noun="row",
        types=types + [pa.string()] * len(partition_keys),
        declared=declared,
        categorical=categorical,
    )


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"cannot read it as Parquet ({error})") from None


def _list_files(directory: Path) -> dict[Path, dict[str, str]]:
    """Return the data files in numeric order, each with the `key=value` pairs of its path."""
    names = require("pyarrow.dataset").dataset(directory, format="parquet").files
    if not names:
        raise ValueError("the directory contains no Parquet files")
    names.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return {
        path: {
            unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for key, value in _PARTITION.findall(path.relative_to(directory).as_posix())
        }
        for path in map(Path, names)
    }


def _read_schema(paths: list[Path]) -> pa.Schema:
    first, *others = schemas = [pq.read_schema(path) for path in paths]
    for path, schema in zip(paths[1:], others, strict=True):
        if different := set(first.names) ^ set(schema.names):
            raise ValueError(f"only one of {paths[0]} and {path} has column {min(different)!r}")
    return pa.unify_schemas(schemas, promote_options="permissive") if others else first


def _iter_batches(
    path: Path, names: list[str], width: int, subset: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield a file's columns in the order of `names`, with one column per field of a struct."""
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        # One row group at a time: over the whole file, Arrow retains all that it has read.
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(get_block_row_count(width), [group], subset):
                if subset is None and batch.schema.names != names:
                    batch = batch.select(names)
                yield from pa.Table.from_batches([batch]).flatten().to_batches()


def _find_list_length(paths: dict[Path, dict[str, str]], schema: pa.Schema, field: pa.Field) -> int:
    """Return the length that all lists of a numeric list column have, or else 0."""
    is_list = isinstance(field.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not is_list or not is_numeric_type(field.type.value_type) or field.name not in schema.names:
        return 0
    if isinstance(field.type, pa.FixedSizeListType):
        return int(field.type.list_size)
    lengths = set()
    for path in paths:
        for batch in _iter_batches(path, schema.names, 256, [field.name]):
            lengths |= set(pc.list_value_length(batch[0]).unique().tolist()) - {None, 0}
            if len(lengths) > 1:
                return 0
    return int(max(lengths, default=0))


def _split_lists(cells: pa.Array, length: int) -> list[pa.Array]:
    """Return one column per element. A null or empty list is missing in all of them."""
    if not length:
        return []
    elements = cells.flatten()
    is_empty = np.asarray(pc.list_value_length(cells).fill_null(0)) == 0
    starts = (np.cumsum(~is_empty) - 1) * length
    return [elements.take(pa.array(starts + i, mask=is_empty)) for i in range(length)]


def _normalize_type(cells: pa.Array) -> pa.Array:
    """Decode dictionaries, and convert decimals to float64 and every string type to string."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):
        return cells.cast(pa.string()).cast(pa.float64())
    return cells.cast(pa.string()) if str(cells.type) in ("large_string", "string_view") else cells


def _interpret_schema(
    schema: pa.Schema, header: list[str], types: list[pa.DataType]
) -> tuple[dict[int, str], set[int]]:
    """Return the columns that the types and pandas' metadata exclude, and the categorical ones."""
    try:
        metadata = schema.pandas_metadata
        index_names = [name for name in metadata["index_columns"] if isinstance(name, str)]
        categorical_names = [
            entry["field_name"]
            for entry in metadata["columns"]
            if entry["pandas_type"] == "categorical"
        ]
    except ValueError, KeyError, TypeError:  # there is no metadata, or it is damaged
        index_names = categorical_names = []
    declared = {column: "index" for column, name in enumerate(header) if name in index_names}
    # A file whose columns are all strings was converted from text without inferring types.
    is_typed = any(is_numeric_type(dtype) for i, dtype in enumerate(types) if i not in declared)
    for column, dtype in enumerate(types):
        if pa.types.is_temporal(dtype):
            declared.setdefault(column, "date")
        elif pa.types.is_nested(dtype):
            declared.setdefault(column, "list")
        elif is_typed and dtype == pa.string():
            declared.setdefault(column, "text")
    return declared, {column for column, name in enumerate(header) if name in categorical_names}
