"""Medians of columns with missing values and row weights."""

import numpy as np

from .._types import Array, Floats


def compute_medians(values: Array, weights: Floats | None = None) -> Floats:
    """Return each column's median, as if rows were repeated by their weights. NaN is ignored."""
    columns = values.T.copy()  # Contiguous columns sort several times faster.
    # NaN sorts last, and is the median of a column without a value.
    if weights is None or np.ptp(weights) == 0:
        columns.sort()
        counts = np.count_nonzero(~np.isnan(columns), axis=1)
        lower, upper = (counts - 1) // 2, counts // 2
    else:
        order = np.argsort(columns)
        columns = np.take_along_axis(columns, order, 1)
        cumulative = np.cumsum(weights[order] * ~np.isnan(columns), axis=1)
        half = cumulative[:, -1:] / 2
        # The two differ if the weights split evenly, up to rounding.
        lower = np.argmax(cumulative >= half * (1 - 1e-12), axis=1)
        upper = np.argmax(cumulative > half * (1 + 1e-12), axis=1)
    middle = np.take_along_axis(columns, np.column_stack([lower, upper]), 1)
    medians: Floats = middle.mean(axis=1, dtype=np.float64)
    return medians
