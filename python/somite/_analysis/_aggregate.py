"""Statistics of rows per unit or per cluster."""

import itertools
from collections.abc import Iterator

import numpy as np

from .._core import Model
from .._data import Block, get_schema, iter_blocks, iter_blocks_with_values
from .._types import Data, Floats, Integers, Weights
from ._group_sums import GroupSums
from ._medians import compute_medians

STATISTICS = ("mean", "median", "std", "sum", "min", "max", "count")

# Rows are converted to dense float64 about this many values at a time.
_SLICE_VALUE_COUNT = 1 << 21

#: Each row's group, or -1, with the rows and their weights.
type GroupedRows = tuple[Integers, Block]


class Grouping:
    """Assigns each row to its winner or to its winner's stored cluster."""

    def __init__(self, model: Model, by: str, n_threads: int | None) -> None:
        if by not in ("unit", "cluster"):
            raise ValueError(f"by must be 'unit' or 'cluster', not {by!r}")
        self.shape = model.grid.shape if by == "unit" else (len(model.cluster_names or ()),)
        self.group_count = int(np.prod(self.shape))
        self._predict = model.predict if by == "unit" else model.predict_cluster
        self._n_threads = n_threads

    def assign_groups(self, block: Block) -> Integers:
        """Return each row's group, or -1 if it has no observed value or has weight 0."""
        groups = self._predict(block, self._n_threads)
        return groups if block.weights is None else np.where(block.weights > 0, groups, -1)


class GroupMoments:
    """Accumulates each group's weight, mean and squared deviations, by Chan's formula."""

    def __init__(self, group_count: int, column_count: int) -> None:
        self.weights, self.means, self.squares = np.zeros((3, group_count, column_count))

    def add(self, groups: Integers, block: Block) -> None:
        """Add each row of `block` to its group."""
        for slice_groups, values, row_weights in _iter_slices(groups, block, len(self.weights)):
            # Subtracting a value of each group keeps a constant group's deviations exactly 0.
            origins = _reduce_groups(np.fmin, slice_groups, values, len(self.weights))
            values -= origins[slice_groups]
            sums, squares = GroupSums(*self.means.shape), GroupSums(*self.means.shape)
            sums.add(slice_groups, values, row_weights)
            means = sums.compute_means()
            squares.add(slice_groups, (values - means[slice_groups]) ** 2, row_weights)
            differences = np.where(sums.weights > 0, origins + means - self.means, 0)
            fractions = sums.weights / np.maximum(self.weights + sums.weights, 1e-300)
            self.squares += squares.sums + (differences * np.sqrt(self.weights * fractions)) ** 2
            self.means += differences * fractions
            self.weights += sums.weights


def aggregate_rows(
    model: Model, grouping: Grouping, X: Data, values: Data, statistic: str, weights: Weights
) -> Floats:
    """Return `statistic` of the rows, or of their `values`, per group and column."""
    if statistic not in STATISTICS:
        raise ValueError(f"statistic must be one of {', '.join(STATISTICS)}, not {statistic!r}")
    pairs = (
        ((block, block.values) for block in iter_blocks(X, get_schema(model), weights))
        if values is None
        else iter_blocks_with_values(X, get_schema(model), values, weights)
    )
    grouped = (
        (grouping.assign_groups(block), check_finite(block._replace(values=block_values)))
        for block, block_values in pairs
        if block.row_count > 0
    )
    if (first := next(grouped, None)) is None:
        raise ValueError("X has no rows")
    shape = grouping.group_count, first[1].values.shape[1]
    result = compute_statistic(statistic, itertools.chain([first], grouped), shape)
    return result.reshape(*grouping.shape, -1)


def check_finite(block: Block, names: list[str] | None = None) -> Block:
    """Return `block`, or raise `ValueError` if it contains an infinity."""
    is_dense = isinstance(block.values, np.ndarray)
    values = block.values if is_dense else block.values.data
    if values.dtype.kind != "f" or not np.isinf(values).any():
        return block
    row, column = np.transpose((abs(block.values) == np.inf).nonzero())[0]
    raise ValueError(
        f"row {block.first_row + row}, column {repr(names[column]) if names else column} is "
        "infinite; use NaN for a missing value"
    )


def compute_statistic(
    statistic: str, grouped: Iterator[GroupedRows], shape: tuple[int, int]
) -> Floats:
    """Return `statistic` of the rows, in an array of `shape`: groups by columns."""
    if statistic == "std":
        moments = GroupMoments(*shape)
        for groups, block in grouped:
            moments.add(groups, block)
        return np.sqrt(moments.squares / np.where(moments.weights > 0, moments.weights, np.nan))
    if statistic in ("mean", "sum", "count"):
        sums = GroupSums(*shape)
        for groups, block in grouped:
            sums.add(groups, block.values, block.weights)
        return {"mean": sums.compute_means(), "sum": sums.sums, "count": sums.weights}[statistic]
    slices = itertools.chain.from_iterable(_iter_slices(*pair, shape[0]) for pair in grouped)
    result = np.full(shape, np.nan)
    if statistic == "median":
        return _write_medians(list(slices), result)
    function = np.fmin if statistic == "min" else np.fmax
    for groups, values, _ in slices:
        function(result, _reduce_groups(function, groups, values, shape[0]), out=result)
    return result


def _iter_slices(
    groups: Integers, block: Block, group_count: int
) -> Iterator[tuple[Integers, Floats, Floats]]:
    """Yield the groups, a dense copy and the weights of assigned rows, sorted by group."""
    step = max(_SLICE_VALUE_COUNT // block.values.shape[1], group_count)
    for start in range(0, block.row_count, step):
        rows = start + np.flatnonzero(groups[start : start + step] >= 0)
        rows = rows[np.argsort(groups[rows], kind="stable")]
        if len(rows):
            values = Block(block.values[rows]).dense().astype(np.float64, copy=False)
            weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
            yield groups[rows], values, weights


def _reduce_groups(
    function: np.ufunc, sorted_groups: Integers, values: Floats, group_count: int
) -> Floats:
    starts = np.flatnonzero(np.diff(sorted_groups, prepend=-1))
    result = np.full((group_count, values.shape[1]), np.nan)
    result[sorted_groups[starts]] = function.reduceat(values, starts)
    return result


def _write_medians(slices: list[tuple[Integers, Floats, Floats]], result: Floats) -> Floats:
    bounds = [np.searchsorted(groups, np.arange(len(result) + 1)) for groups, _, _ in slices]
    for group in range(len(result) if slices else 0):
        rows = [slice(*starts[group : group + 2]) for starts in bounds]
        values = np.concatenate([part[1][r] for part, r in zip(slices, rows, strict=True)])
        weights = np.concatenate([part[2][r] for part, r in zip(slices, rows, strict=True)])
        if len(values):
            result[group] = compute_medians(values, weights)
    return result
