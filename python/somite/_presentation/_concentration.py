"""The test of whether a class is concentrated in an area of the map, which its name would imply."""

import numpy as np

from .._core import Grid
from .._extras import require
from .._types import Array, Floats, Integers

# Square windows of the grid around a unit. A small table needs a large one to reach significance.
_WINDOW_RADII = (0, 1, 2, 4, 8)
# The probability of any name on the map, if the labels are independent of the rows.
_SIGNIFICANCE_LEVEL = 0.01
# With many rows, a negligible difference is significant. A class's fraction in a window must also
# be this much of the way from its overall fraction to 1.
_MIN_EXCESS = 0.25


def find_concentrated_classes(grid: Grid, winners: Integers, codes: Integers) -> Integers:
    """Return each unit's most frequent class, or -1 unless it is concentrated around that unit.

    `winners` and `codes` have one entry per row, and -1 excludes a row.
    """
    is_counted = (winners >= 0) & (codes >= 0)
    keys, counts = np.unique((codes * grid.units + winners)[is_counted], return_counts=True)
    key_classes, key_units = np.divmod(keys, grid.units)
    order = np.lexsort((-counts, key_units))
    units, first = np.unique(key_units[order], return_index=True)
    classes = key_classes[order[first]]
    hits, class_sizes = np.bincount(key_units, counts, grid.units), np.bincount(key_classes, counts)
    row_count, sizes = hits.sum(), class_sizes[classes]
    # Bonferroni's correction counts every class, because the tested one was chosen from the data.
    test_count = len(units) * np.count_nonzero(class_sizes) * len(_WINDOW_RADII)

    result = np.full(grid.units, -1)
    for radius in _WINDOW_RADII:
        totals = _sum_windows(grid, np.arange(grid.units), hits, units, radius)
        members = _sum_windows(grid, keys, counts, classes * grid.units + units, radius)
        fractions = sizes / row_count
        tested = np.flatnonzero(members / totals > fractions + _MIN_EXCESS * (1 - fractions))
        p_values = _bound_tail(members[tested], totals[tested], sizes[tested], row_count)
        significant = tested[p_values * test_count < _SIGNIFICANCE_LEVEL]
        result[units[significant]] = classes[significant]
    return result


def _sum_windows(grid: Grid, keys: Array, counts: Array, centers: Integers, radius: int) -> Floats:
    """Sum `counts` around each center. A key or center is `class * grid.units + unit`."""
    rows, cols = grid.shape
    cumulative = np.append(0.0, counts.cumsum())
    row, col = np.divmod(centers % grid.units, cols)
    left, right = centers - np.minimum(col, radius), centers + np.minimum(cols - 1 - col, radius)
    sums: Floats = np.zeros(len(centers))
    for offset in range(-radius, radius + 1):
        start, stop = np.searchsorted(keys, np.stack([left, right + 1]) + offset * cols)
        sums += (cumulative[stop] - cumulative[start]) * (row + offset >= 0) * (row + offset < rows)
    return sums


def _bound_tail(members: Floats, totals: Floats, sizes: Array, row_count: float) -> Floats:
    """Return an upper bound of the p-value of Fisher's one-sided exact test.

    Above the mean, the ratio of consecutive hypergeometric probabilities is below 1 and decreases,
    so a geometric series bounds the tail. The exact sum takes time proportional to `totals`.
    """
    gammaln = require("scipy.special").gammaln

    def compute_log_binomial(n: Array | float, k: Array) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    others, other_size = totals - members, row_count - sizes
    log_probability = (
        compute_log_binomial(sizes, members)
        + compute_log_binomial(other_size, others)
        - compute_log_binomial(row_count, totals)
    )
    ratio = (sizes - members) * others / ((members + 1) * (other_size - others + 1))
    bounds: Floats = np.exp(log_probability) / (1 - ratio)
    return bounds
