"""Counts and medians of the rows of each group, such as a sample, per unit or cluster."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import Model
from .._data import (
    Block,
    FileChunks,
    align_rows,
    as_array,
    as_block,
    as_host_block,
    get_column_names,
    get_schema,
    is_dask_collection,
    is_frame,
    iter_blocks,
    iter_tables,
    require_row_order,
)
from .._extras import require
from .._types import Array, Data, Floats, Integers
from ._aggregate import Grouping, check_finite
from ._medians import compute_medians


class RowGroups:
    """The group of each row of `X`, as an index into the sorted `labels`."""

    def __init__(self, X: Data, groups: Any) -> None:
        pandas = require("pandas")
        name = groups if isinstance(groups, str) else getattr(groups, "name", None)
        self._codes = None
        if isinstance(X, FileChunks) and isinstance(groups, str):
            if groups == X.file_column:  # The row counts suffice, which takes no memory per row.
                self.labels = pandas.Index(list(X.file_row_counts), name=name)
                self.row_counts = np.array(list(X.file_row_counts.values()))
                return
            groups = X.read_label(groups)
        labels = align_rows(X, groups, "groups")
        if not isinstance(labels, pandas.Series | pandas.Categorical):
            # Objects, because NumPy would convert a list of strings and NaN to strings only.
            labels = np.array(labels, object) if isinstance(labels, list) else labels
            labels = as_array(labels, "groups")
            if labels.ndim != 1:
                raise ValueError(f"groups must be 1-D, but its shape is {labels.shape}")
        codes, index = pandas.factorize(pandas.Series(labels), sort=True, use_na_sentinel=False)
        self._codes, self.labels = codes, index.rename(name)
        self.row_counts = np.bincount(codes, minlength=len(index))

    def attach_codes[Item](
        self, items: Iterator[tuple[Block, Item]]
    ) -> Iterator[tuple[Integers, Block, Item]]:
        """Prefix each of the consecutive blocks with the groups of its rows."""
        ends, end, row_count = self.row_counts.cumsum(), 0, int(self.row_counts.sum())
        for block, item in items:
            start, end = end, end + block.row_count
            if end > row_count:
                continue
            if self._codes is None:
                yield np.searchsorted(ends, np.arange(start, end), "right"), block, item
            else:
                yield self._codes[start:end], block, item
        if end != row_count:
            raise ValueError(f"groups has {row_count} rows, but X has {end}")


def count_groups(model: Model, grouping: Grouping, X: Data, groups: Any) -> Any:
    """Return a pandas frame of row counts, by the label in `groups` and by unit or cluster."""
    X = require_row_order(X, "X") if is_dask_collection(X) else X
    row_groups = RowGroups(X, groups)
    counts = np.zeros((len(row_groups.labels), grouping.group_count), np.int64)
    blocks = ((block, None) for block in iter_blocks(X, get_schema(model)))
    for codes, block, _ in row_groups.attach_codes(blocks):
        assigned = grouping.assign_groups(block)
        np.add.at(counts, (codes[assigned >= 0], assigned[assigned >= 0]), 1)
    return require("pandas").DataFrame(counts, row_groups.labels)


def describe_groups(model: Model, grouping: Grouping, X: Data, groups: Any, by: str) -> Any:
    """Return the frame that `SOM.describe_groups` documents."""
    pandas = require("pandas")
    X = require_row_order(X, "X") if is_dask_collection(X) else X
    row_groups, names = RowGroups(X, groups), list[str]()
    remaining_counts = row_groups.row_counts.copy()
    counts = np.zeros((len(row_groups.labels), grouping.group_count), np.int64)
    medians: dict[int, Floats] = {}
    pending: dict[int, list[tuple[Integers, Array]]] = defaultdict(list)
    for codes, block, values in row_groups.attach_codes(_iter_numbers(model, X, names)):
        assigned = grouping.assign_groups(block)
        for code, rows in _split_rows(codes):
            pending[code].append((assigned[rows], values[rows]))
            remaining_counts[code] -= len(rows)
            # A group is released after its last row, so sorted groups take the memory of one.
            if remaining_counts[code] == 0:
                medians[code] = _summarize_group(pending.pop(code), counts[code])
    if not medians:
        raise ValueError("X has no rows")
    empty = np.full((grouping.group_count, len(names)), np.nan)
    index = pandas.MultiIndex.from_product(
        [row_groups.labels, range(grouping.group_count)],
        names=[row_groups.labels.name or "group", by],
    )
    fractions = counts / np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)[:, None]
    sizes = pandas.DataFrame({"row_count": counts.ravel(), "fraction": fractions.ravel()}, index)
    table = np.concatenate([medians.get(code, empty) for code in range(len(counts))])
    columns = [f"median_{name}" for name in names]
    return pandas.concat([sizes, pandas.DataFrame(table, index, columns)], axis=1)


def _iter_numbers(model: Model, X: Data, names: list[str]) -> Iterator[tuple[Block, Array]]:
    """Yield each block with the numeric columns of its table, whose `names` the first one sets."""
    pandas = require("pandas")
    first_row = 0
    for table, weights in iter_tables(X, get_schema(model)):
        block = as_host_block(table, get_schema(model), weights, first_row)
        first_row += block.row_count
        if (table_names := get_column_names(table)) and is_frame(table):
            frame = table if isinstance(table, pandas.DataFrame) else table.to_pandas()
            frame = frame.set_axis(table_names, axis=1)
            names[:] = names or frame.select_dtypes(["number", "bool"], "timedelta").columns
            values = as_block(frame[names], None).dense() if names else np.empty((len(frame), 0))
        else:
            values = block.dense()
            names[:] = names or get_schema(model).get_encoded_names()
        yield block, check_finite(block._replace(values=values), names).values


def _split_rows(keys: Integers) -> Iterator[tuple[int, Integers]]:
    """Yield each distinct key with the indices of its rows."""
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else ():
        yield int(keys[rows[0]]), rows


def _summarize_group(parts: list[tuple[Integers, Array]], counts: Integers) -> Floats:
    """Return one group's medians per unit or cluster, and write their row counts to `counts`."""
    assigned, values = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    medians = np.full((len(counts), values.shape[1]), np.nan)
    for key, rows in _split_rows(assigned):
        if key >= 0:
            counts[key] = len(rows)
            medians[key] = compute_medians(values[rows])
    return medians
