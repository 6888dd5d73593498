"""The report's statistics, computed in one pass over the rows and in bounded memory."""

import math
from collections.abc import Iterable

import numpy as np

from .._analysis import GroupSums, UnitDistances, get_unit_thresholds
from .._core import Model, Tally
from .._data import Block
from .._presentation._columns import select_most_varying_columns
from .._presentation._levels import get_categories
from .._presentation._profiles import UnitProfiles
from .._types import Floats, Integers
from ._clusterings import intersect_clusterings, list_clusterings
from ._examples import Examples
from ._packing import MAX_TABLE_BYTES

# The winners of more rows would exceed the page's size limit.
MAX_INDEXED_ROW_COUNT = 3_000_000
_BLOCK_VALUE_COUNT = 1 << 21
_BASELINE_SAMPLE_SIZE = 200
_MAX_COLUMN_COUNT = 20_000


class ReportStatistics:
    """The result of mapping all rows.

    Attributes
    ----------
    row_count : int
        The number of rows, including those with no observed value.
    winners : array
        The winners of the first `max(MAX_INDEXED_ROW_COUNT, label_count)` rows.
    columns : array
        The indices of the columns that the page includes.
    clusterings : list
        The clusterings that the page offers, finest first.
    unit_groups : array
        Each unit's index in `group_sums`. Every cluster is a union of these groups.
    outlier_counts : array
        Each unit's number of rows above the stored outlier threshold.
    mean, spread : array
        Each column's mean and standard deviation.
    """

    def __init__(
        self, model: Model, blocks: Iterable[Block], label_count: int, n_threads: int | None
    ) -> None:
        self.model, self.n_threads = model, n_threads
        unit_count = model.grid.units
        self.clusterings = list_clusterings(model)
        self.unit_groups = intersect_clusterings(self.clusterings)
        column_count = min(max(MAX_TABLE_BYTES // unit_count, 1), _MAX_COLUMN_COUNT)
        self.columns = select_most_varying_columns(model, column_count)
        self.row_count = 0
        self.is_sparse = False
        self.hits, self.outlier_counts = np.zeros((2, unit_count), np.int64)
        self._thresholds = get_unit_thresholds(model)
        self.examples = Examples(unit_count, self.columns, get_categories(model), self._thresholds)
        self.profiles = UnitProfiles(model, self.columns, n_threads)
        group_count = int(self.unit_groups.max()) + 1
        self.group_sums = GroupSums(group_count, model.columns, with_std=True)
        self._tallies: list[tuple[Tally, Tally]] = []
        self._unit_distances = UnitDistances(model, n_threads)
        self._generator = np.random.default_rng(0)
        self._sampled_unit_sums, self._sampled_winner_sum = np.zeros(unit_count), 0.0

        max_winner_count = max(label_count, MAX_INDEXED_ROW_COUNT)
        winners = []
        for chunk in blocks:
            self.is_sparse = not isinstance(chunk.values, np.ndarray)
            # The size of a sparse matrix is its number of stored values.
            values_per_row = max(chunk.values.size / max(chunk.row_count, 1), 1)
            block_size = int(np.clip(_BLOCK_VALUE_COUNT / values_per_row, 256, 1 << 16))
            for start in range(0, chunk.row_count, block_size):
                block = chunk._replace(weights=None).slice_rows(start, start + block_size)
                block_winners = self._add_block(block)
                if block.first_row < max_winner_count:
                    winners.append(block_winners.copy())
        if not self.hits.any():
            raise ValueError(
                "X has no row with an observed value" if self.row_count else "X has no rows"
            )
        self.winners = np.concatenate(winners)[:max_winner_count]
        self.quantization_error, self.topographic_error = (
            sum(tallies[1:], tallies[0]).mean() for tallies in zip(*self._tallies, strict=True)
        )
        self.mean = self.group_sums.compute_pooled_mean()
        self.spread = self.group_sums.compute_overall_std()

    @property
    def mapped_row_count(self) -> int:
        """The number of rows that have a winner."""
        return int(self.hits.sum())

    @property
    def relative_error(self) -> float:
        """The quantization error divided by that of the best single unit, on a sample."""
        baseline = self._sampled_unit_sums.min()
        return float(self._sampled_winner_sum / baseline) if baseline > 0 else 0.0

    def _add_block(self, block: Block) -> Integers:
        grid = self.model.grid
        distances, nearest = self.model.nearest(block, min(2, grid.units), self.n_threads)
        self._tallies.append(self.model.tally_matches(distances, nearest))
        distances, winners = distances[:, 0], nearest[:, 0]
        mapped_rows = np.flatnonzero(winners >= 0)
        self.row_count += block.row_count
        if not len(mapped_rows):
            return winners
        self.hits += np.bincount(winners[mapped_rows], minlength=grid.units)
        if self._thresholds is not None:
            is_outlier = distances > self._thresholds[winners]
            self.outlier_counts += np.bincount(winners[is_outlier], minlength=grid.units)
        self.group_sums.add(np.append(self.unit_groups, -1)[winners], block.values)
        self.profiles.add_block(block, winners)
        self.examples.add_block(block, winners, distances)
        self._sample_baseline(block, mapped_rows, distances)
        return winners

    def _sample_baseline(self, block: Block, rows: Integers, distances: Floats) -> None:
        """Add a sample's distances to every unit. The sampling rate falls as rows accumulate."""
        size = min(math.ceil(_BASELINE_SAMPLE_SIZE * len(rows) / self.mapped_row_count), len(rows))
        sample = self._generator.choice(rows, size, replace=False)
        unit_distances = self._unit_distances.compute_distances(block.values[sample])
        self._sampled_unit_sums += unit_distances.mean(axis=0) * len(rows)
        self._sampled_winner_sum += distances[sample].mean() * len(rows)
