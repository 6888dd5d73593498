"""Per-group sums and means of rows, where a group is a unit or a cluster."""

from typing import Any

import numpy as np

from .._data import Block
from .._extras import require
from .._types import Array, Floats, Integers

# Dense rows are converted to float64 about this many values at a time.
_SLICE_VALUE_COUNT = 1 << 21


class GroupSums:
    """Accumulates, per group and column, the weighted sum and the weight of the observed values.

    With `with_std`, squares are summed too. Values are then taken relative to the median of each
    column's first rows, which prevents cancellation in `compute_overall_std`.
    """

    def __init__(self, group_count: int, column_count: int, with_std: bool = False) -> None:
        self.sums = np.zeros((group_count, column_count))
        self.weights = np.zeros((group_count, column_count))
        self._origin = np.zeros(column_count)
        self._columns_without_origin = np.arange(column_count if with_std else 0)
        self._squares = np.zeros(column_count) if with_std else None

    def add(self, groups: Integers, values: Any, weights: Floats | None = None) -> None:
        """Add each dense or CSR row of `values` to its group. Rows of group -1 are skipped."""
        group_count, column_count = self.sums.shape
        if not isinstance(values, np.ndarray):
            self._add_slice(groups, values, weights)
            return
        step = max(_SLICE_VALUE_COUNT // column_count, group_count)
        for start in range(0, len(groups), step):
            rows = slice(start, start + step)
            self._add_slice(groups[rows], values[rows], None if weights is None else weights[rows])

    def compute_means(self) -> Floats:
        """Return the `(groups, columns)` means, with NaN where there was no value."""
        return self._origin + _compute_means(self.sums, self.weights)

    def compute_pooled_mean(self, groups: list[int] | slice = slice(None)) -> Floats:
        """Return each column's mean over the rows of `groups`, or of all groups."""
        return self._origin + _compute_means(self.sums[groups].sum(0), self.weights[groups].sum(0))

    def compute_overall_std(self) -> Floats:
        """Return each column's standard deviation, or 0 if it is within rounding error."""
        assert self._squares is not None
        weights = self.weights.sum(axis=0)
        mean_square = _compute_means(self._squares, weights)
        variance = mean_square - _compute_means(self.sums.sum(axis=0), weights) ** 2
        stds = np.sqrt(np.where(variance > 1e-12 * mean_square, variance, 0))
        return np.where(stds > 1e-14 * np.abs(self._origin), stds, 0)

    def _set_origins(self, values: Any, rows: Integers) -> None:
        """Set the origin of each column that has its first observed value in `rows`."""
        while len(rows) and len(columns := self._columns_without_origin):
            count = max(_SLICE_VALUE_COUNT // 8 // len(columns), 3)
            sample = Block(values[rows[:count]][:, columns]).dense().astype(np.float64)
            observed_counts = np.count_nonzero(~np.isnan(sample), axis=0)
            medians = np.sort(sample, axis=0)[observed_counts // 2, np.arange(len(columns))]
            self._origin[columns] = np.where(observed_counts > 0, medians, 0)
            rows, self._columns_without_origin = rows[count:], columns[observed_counts == 0]

    def _add_slice(self, groups: Integers, values: Any, weights: Floats | None) -> None:
        csr_array = require("scipy.sparse").csr_array
        rows = np.flatnonzero(groups >= 0)
        self._set_origins(values, rows)
        membership = csr_array(
            (np.ones(len(rows)) if weights is None else weights[rows], (groups[rows], rows)),
            shape=(len(self.sums), len(groups)),
        )
        group_weights = membership.sum(axis=1)[:, None]
        is_dense = isinstance(values, np.ndarray)

        def sum_by_group(entries: Array) -> Any:
            if is_dense:
                return membership @ entries
            stored = csr_array((entries, values.indices, values.indptr), values.shape)
            return (membership @ stored).toarray()

        entries = (values if is_dense else values.data).astype(np.float64)
        if self._squares is not None:
            entries -= self._origin if is_dense else self._origin[values.indices]
        is_missing = np.isnan(entries)
        if is_missing.any():
            entries[is_missing] = 0
            self.weights += (
                sum_by_group(~is_missing) if is_dense else group_weights - sum_by_group(is_missing)
            )
        else:
            self.weights += group_weights
        self.sums += sum_by_group(entries)
        if self._squares is None:
            return
        self._squares += sum_by_group(np.square(entries, out=entries)).sum(axis=0)
        if not is_dense:
            implicit_zero_weights = group_weights - sum_by_group(np.ones(len(entries)))
            self.sums -= implicit_zero_weights * self._origin
            self._squares += implicit_zero_weights.sum(axis=0) * self._origin**2


def _compute_means(sums: Floats, weights: Floats) -> Floats:
    return sums / np.where(weights > 0, weights, np.nan)
