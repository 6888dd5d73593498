"""Separate columns as a matrix that the core reads in place."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Array, Integers


class ColumnView(NamedTuple):
    """One source column of a `Table`."""

    #: A vector, a matrix with contiguous rows, or an Arrow column of numbers.
    values: Any
    #: For a NumPy array: true for each null row.
    mask: Array | None = None
    #: If positive, `values` are level indices, with -1 for a missing value.
    level_count: int = 0


class Table(_core.Table):
    """The encoded rows. Indicators exist only in the block that a thread reads."""

    ndim = 2

    def __init__(self, columns: Sequence[ColumnView], row_count: int) -> None:
        super().__init__(columns, row_count)
        self.columns = columns

    @staticmethod
    def concatenate(tables: Sequence[Table]) -> Table:
        """Return a copy of the rows of `tables`, which have the same columns."""
        parts = [table.read_rows(np.arange(table.shape[0]), False) for table in tables]
        return tables[0]._split_columns(np.concatenate(parts))

    def __getitem__(self, rows: slice | Integers) -> Table:
        """Return a copy of some rows, in which each column is a NumPy array without a mask."""
        return self._split_columns(self.read_rows(self._get_indices(rows), False))

    def toarray(self, rows: slice = slice(None)) -> Array:
        """Return `rows` as a dense array, with their indicators."""
        return self.read_rows(self._get_indices(rows), True)

    def _get_indices(self, rows: slice | Integers) -> Integers:
        return np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows

    def _split_columns(self, values: Array) -> Table:
        views, start = [], 0
        for column in self.columns:
            is_list = getattr(column.values, "ndim", 1) == 2
            stop = start + (column.values.shape[1] if is_list else 1)
            part = values[:, start:stop] if is_list else values[:, start]
            views.append(ColumnView(part, None, column.level_count))
            start = stop
        return Table(views, len(values))
