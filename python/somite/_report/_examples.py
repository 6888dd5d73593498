"""The rows whose values the page includes: each unit's nearest rows, and the outliers."""

import numpy as np

from .._data import Block
from .._presentation._labels import rank_within_unit
from .._presentation._levels import Category, replace_indicators
from .._types import Array, Floats, Integers
from ._packing import MAX_EXACT_VALUE_COUNT, MAX_TABLE_BYTES

_MIN_OUTLIER_COUNT, _MAX_OUTLIER_COUNT = 10, 1000
_MAX_ROW_COUNT = 20_000


class Examples:
    """Keeps the `k` nearest rows of each unit, for the largest `k` within the capacity.

    `rows`, `units`, `distances` and `values` are sorted by unit, and then by distance.
    """

    def __init__(
        self,
        unit_count: int,
        columns: Integers,
        categories: dict[int, Category],
        outlier_thresholds: Floats | None,
    ) -> None:
        self._columns, self._categories = columns, categories
        # Without stored thresholds, every row is a candidate.
        self._outlier_thresholds = (
            np.full(unit_count, -np.inf) if outlier_thresholds is None else outlier_thresholds
        )
        # Rows above a threshold take at most a fifth of the capacity.
        max_count = 0 if outlier_thresholds is None else MAX_EXACT_VALUE_COUNT // len(columns) // 5
        self._outlier_count = min(max(max_count, _MIN_OUTLIER_COUNT), _MAX_OUTLIER_COUNT)
        capacity = MAX_EXACT_VALUE_COUNT // len(columns) - self._outlier_count
        if capacity < unit_count:
            # The values will be quantized in any case, which allows more rows.
            capacity = MAX_TABLE_BYTES // len(columns)
        self._capacity = max(min(_MAX_ROW_COUNT, capacity), unit_count)
        self._rows_per_unit = self._capacity
        # A row must be nearer than its unit's threshold to replace a stored row.
        self._thresholds = np.full(unit_count, np.inf)
        self.rows: Integers = np.empty(0, np.int64)
        self.units: Integers = np.empty(0, np.int64)
        self.distances: Floats = np.empty(0)
        self.values: Array = np.empty((0, len(columns)))

    def add_block(self, block: Block, winners: Integers, distances: Floats) -> None:
        """Merge a block's rows into the examples. A row with no winner has distance NaN."""
        keys = np.where(distances > self._outlier_thresholds[winners], -distances, np.inf)
        farthest = np.argpartition(keys, min(self._outlier_count, block.row_count) - 1)
        nearest = np.flatnonzero(distances < self._thresholds[winners])
        candidates = np.union1d(nearest, farthest[: self._outlier_count])
        candidates = candidates[winners[candidates] >= 0]
        units = np.append(self.units, winners[candidates])
        distances = np.append(self.distances, distances[candidates])
        order = np.lexsort((distances, units))
        units, distances = units[order], distances[order]

        ranks = rank_within_unit(units)
        if len(ranks) > self._capacity:
            self._rows_per_unit = min(self._rows_per_unit, int(np.sort(ranks)[self._capacity]))
        is_last = ranks == self._rows_per_unit - 1
        self._thresholds[units[is_last]] = distances[is_last]
        is_kept = ranks < self._rows_per_unit
        is_kept[self._find_outliers(units, distances)] = True

        sources = order[is_kept]
        is_new = sources >= len(self.rows)
        new_rows = candidates[sources[is_new] - len(self.rows)]
        values = np.empty((len(sources), len(self._columns)))
        values[~is_new] = self.values[sources[~is_new]]
        rows = block.values[new_rows]
        selected = Block(rows[:, self._columns]).dense()
        values[is_new] = replace_indicators(selected, rows, self._columns, self._categories)
        self.rows = np.append(self.rows, block.first_row + candidates)[sources]
        self.units, self.distances, self.values = units[is_kept], distances[is_kept], values

    @property
    def outliers(self) -> Integers:
        """The farthest rows, within those above the threshold if any, by descending distance."""
        return self.rows[self._find_outliers(self.units, self.distances)]

    def rank_rows(self, hits: Integers) -> Integers:
        """Return the rows by importance: the top outliers, each unit's nearest, its second, etc."""
        ranks = rank_within_unit(self.units)
        ranks[self._find_outliers(self.units, self.distances)[:_MIN_OUTLIER_COUNT]] = -1
        return self.rows[np.lexsort((-hits[self.units], ranks))]

    def _find_outliers(self, units: Integers, distances: Floats) -> Integers:
        outliers = np.flatnonzero(distances > self._outlier_thresholds[units])
        return outliers[np.argsort(-distances[outliers], kind="stable")[: self._outlier_count]]
