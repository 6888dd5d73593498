"""Dask arrays and frames. The model is sent to the partitions, and only results are returned."""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._extras import require
from .._types import Data, Weights
from ._alignment import create_index_error, has_index, is_dask_collection, require_row_order
from ._block import Block, as_block, as_core_block, as_weights, check_weight_count
from ._call import Call
from ._chunks import Chunks
from ._frames import get_column_names
from ._schema import Schema

# The number of results that one task adds. A fixed reduction tree gives reproducible sums.
_FAN_IN = 8


def are_co_aligned(X: Data, values: Any) -> bool:
    """Return whether `X` and `values` are column selections of the same Dask frame."""
    if not all(is_dask_collection(data) and has_index(data) for data in (X, values)):
        return False
    return bool(require("dask.dataframe.dask_expr._expr").are_co_aligned(X.expr, values.expr))


class Partitions:
    """The row partitions of a Dask array or frame, each paired with its weights."""

    def __init__(self, X: Data, schema: Schema, weights: Weights = None) -> None:
        self._dask = require("dask")
        self._arrays = require("dask.array")
        self._sizes: list[int] | None = None
        if getattr(X, "ndim", 0) < 2:
            raise ValueError("X must be a Dask frame, or a 2-D Dask array or one with more axes")
        if isinstance(X, self._arrays.Array):
            is_split = math.prod(X.numblocks[1:]) > 1
            X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if is_split else X
            self._sizes = None if math.isnan(X.shape[0]) else list(X.chunks[0])
        self._empty_table = get_empty_table(X)
        self._schema = replace(schema, names=schema.names or get_column_names(self._empty_table))
        if weights is None:
            self._pairs = [(rows, None) for rows in _get_delayed_partitions(X)]
        elif are_co_aligned(X, weights):
            # One graph yields both. Separate graphs would each run their own shuffle.
            packed = X.map_partitions(
                _pack, weights, meta=(None, object), enforce_metadata=False, align_dataframes=False
            )
            self._pairs = [(pair[0], pair[1]) for pair in packed.to_delayed()]
        else:
            self._pairs = self._pair_by_position(require_row_order(X, "X"), weights)

    def map_rows(self, call: Call) -> Any:
        """Return a per-row query's result as a lazy Dask array, or a tuple of them."""
        # A one-row query gives the result's shape and dtype, and validates the arguments early.
        empty = as_block(self._empty_table, self._schema).values
        # It runs on the CPU, since only the workers need a GPU.
        cpu_call = Call(call.model.with_device("cpu"), call.method, call.n_threads, *call.arguments)
        example = cpu_call(Block(np.ones((1, empty.shape[1]), empty.dtype)))
        results = self._map(_prepare_for_workers(call))
        if not isinstance(example, tuple):
            return self._concatenate(results, None, example)
        return tuple(self._concatenate(results, *item) for item in enumerate(example))

    def reduce_rows(self, call: Call) -> Any:
        """Compute the sum of `call` over the partitions."""
        return self._reduce(self._map(_prepare_for_workers(call)))

    def apply(self, function: Callable[[Data, Weights], Any]) -> tuple[Any, ...]:
        """Compute `function(rows, weights)` for each partition."""
        task = self._dask.delayed(function)
        return tuple(self._dask.compute(*(task(*pair) for pair in self._pairs)))

    def as_cluster(self, start: _core.Model, n_threads: int | None) -> _core.Cluster:
        """Return the two callbacks through which the core's training loop reads the rows."""

        def survey(seed: int) -> Any:
            call = Call(start, "survey", n_threads or 1, seed, len(self._pairs))
            # A row is identified by its global index if that is known, else within its partition.
            arguments = [(0 if self._sizes else index,) for index in range(len(self._pairs))]
            return self._reduce(self._map(call, arguments))

        def accumulate(model: _core.Model) -> Any:
            return self.reduce_rows(Call(model, "accumulate", n_threads))

        return _core.Cluster(survey, accumulate)

    def as_chunks(self) -> Chunks:
        """Return the partitions as chunks that are sent to this process one at a time."""
        return Chunks(lambda: (self._dask.compute(*pair) for pair in self._pairs))

    def _pair_by_position(self, X: Data, weights: Weights) -> list[Any]:
        if is_dask_collection(weights):
            if weights.ndim != 1:
                raise ValueError(f"sample_weight must be 1-D, but it has {weights.ndim} dimensions")
            weights = require_row_order(weights, "sample_weight")
        if has_index(X) and has_index(weights):
            _check_index_order(X, weights)
        partitions = _get_delayed_partitions(X)
        self._sizes = self._sizes or _compute_sizes(partitions)
        weights = _to_array(weights) if is_dask_collection(weights) else as_weights(None, weights)
        check_weight_count(len(weights), sum(self._sizes))
        if is_dask_collection(weights):
            # Each slice would copy the whole graph, in time quadratic in the partition count.
            split_weights = weights.rechunk((tuple(self._sizes),)).to_delayed()
        else:
            split_weights = np.split(weights, np.cumsum(self._sizes)[:-1])
        return list(zip(partitions, split_weights, strict=True))

    def _map(self, call: Call, extra_arguments: list[tuple[int]] | None = None) -> list[Any]:
        as_block(self._empty_table, self._schema)  # Rejects wrong columns before any task runs.
        delayed = self._dask.delayed
        # A single graph node, so each worker receives the model once.
        shared = delayed(call, traverse=False), delayed(self._schema, traverse=False)
        first_rows = [0, *itertools.accumulate(self._sizes)] if self._sizes else None
        return [
            delayed(_call_on_partition)(
                *shared,
                *pair,  # Dask would copy the graph of a delayed object inside a tuple.
                index,
                first_rows[index] if first_rows else None,
                *(extra_arguments[index] if extra_arguments else ()),
            )
            for index, pair in enumerate(self._pairs)
        ]

    def _reduce(self, results: list[Any]) -> Any:
        add = self._dask.delayed(_add_results)
        while len(results) > 1:
            results = [add(*group) for group in itertools.batched(results, _FAN_IN, strict=False)]
        total = results[0].compute()
        if total is None:
            raise ValueError("X has no rows")
        return total

    def _concatenate(self, results: list[Any], index: int | None, example: Any) -> Any:
        empty = example[:0]
        select = self._dask.delayed(_select_output)
        sizes = self._sizes or itertools.repeat(math.nan, len(results))
        arrays = [
            self._arrays.from_delayed(
                select(result, index, empty), (size, *empty.shape[1:]), meta=empty
            )
            for result, size in zip(results, sizes, strict=True)
        ]
        return self._arrays.concatenate(arrays, allow_unknown_chunksizes=True)


def get_empty_table(X: Data) -> Data:
    """Return an in-memory table with no rows and the columns of a Dask array or frame."""
    if has_index(X):
        return require("dask.dataframe.utils").make_meta(X)
    if any(map(math.isnan, X.shape[1:])):
        raise ValueError("X's number of columns is unknown: call X.compute_chunk_sizes() first")
    return np.empty((0, *X.shape[1:]), X.dtype)


def _get_delayed_partitions(collection: Any) -> list[Any]:
    delayed = collection.to_delayed()
    return delayed if isinstance(delayed, list) else list(delayed.ravel())


def _compute_sizes(partitions: list[Any]) -> list[int]:
    shapes = require("dask").compute(*(partition.shape for partition in partitions))
    return [shape[0] for shape in shapes]


def _to_array(column: Any) -> Any:
    """Return a 1-D Dask collection as a Dask array with known chunk sizes."""
    if not has_index(column):
        return column.copy().compute_chunk_sizes() if math.isnan(column.shape[0]) else column
    # Optimizing merges Parquet partitions, so it must precede the computation of their lengths.
    array = column.optimize().to_dask_array()
    return array.compute_chunk_sizes()


def _check_index_order(X: Data, weights: Weights) -> None:
    """Raise `ValueError` if the index of `weights` is a reordering of the index of `X`."""
    first, second = (
        _to_array(data.map_partitions(_hash_index, meta=(None, "uint64")))
        if is_dask_collection(data)
        else _hash_index(data).to_numpy()
        for data in (X, weights)
    )
    check_weight_count(len(second), len(first))
    if require("dask.array").logical_and(first.sum() == second.sum(), (first != second).any()):
        raise create_index_error("sample_weight")


def _hash_index(partition: Any) -> Any:
    return require("pandas.util").hash_pandas_object(partition.index)


def _pack(rows: Data, weights: Weights) -> tuple[Data, Weights]:
    return rows, weights


def _prepare_for_workers(call: Call) -> Call:
    # Dask already runs a task on every core, so each task defaults to one thread.
    return Call(call.model.for_queries(), call.method, call.n_threads or 1, *call.arguments)


def _call_on_partition(
    call: Call,
    schema: Schema,
    rows: Data,
    weights: Weights,
    partition_index: int,
    first_row: int | None,
    *extra_arguments: int,
) -> Any:
    """Return the result for one partition, or None if it has no rows."""
    if rows.shape[0] == 0:
        return None
    try:
        return call(as_core_block(rows, schema, weights, first_row or 0), *extra_arguments)
    except ValueError as error:
        if first_row is not None:
            raise
        raise ValueError(f"in partition {partition_index}: {error}") from error


def _add_results(*results: Any) -> Any:
    terms = [result for result in results if result is not None]
    if len(terms) < 2:
        return terms[0] if terms else None
    # Only the first sum is a new object, which may be modified. Dask may reuse the terms.
    return functools.reduce(operator.iadd, terms[2:], terms[0] + terms[1])


def _select_output(result: Any, index: int | None, empty: Any) -> Any:
    if result is None:
        return empty
    return result if index is None else result[index]
