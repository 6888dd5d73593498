"""An outlier threshold for each unit, by the rule of FlowSOM's `TestOutliers`."""

import numpy as np

from .._core import Model
from .._data import Block, get_schema, iter_blocks
from .._types import Array, Data, Floats, Integers
from ._aggregate import compute_statistic

# Four standard deviations of a normal distribution, in median absolute deviations.
_DEVIATION_COUNT = 4 * 1.4826
# The deviation of fewer rows is often near 0, which would make most new rows outliers.
_MIN_ROW_COUNT = 20


def fit_unit_thresholds(model: Model, X: Data, n_threads: int | None) -> Model:
    """Return `model` with a threshold per unit. A unit with few rows gets that of all rows."""
    parts: list[tuple[Array, ...]] = []
    for block in iter_blocks(X, get_schema(model)):
        distances, winners = model.nearest(block, 1, n_threads)
        distances, winners = distances[:, 0], winners[:, 0]
        weights = np.ones(block.row_count) if block.weights is None else block.weights
        rows = np.flatnonzero((winners >= 0) & (weights > 0))
        if len(rows):
            parts.append((winners[rows], distances[rows], weights[rows]))
    if not parts:
        raise ValueError("X has no row with a weight and an observed value")
    columns: list[Array] = [np.concatenate(column) for column in zip(*parts, strict=True)]
    winners, distances, weights = columns
    overall = _compute_thresholds(np.zeros_like(winners), distances, weights, 1)[0]
    thresholds = _compute_thresholds(winners, distances, weights, model.grid.units)
    row_counts = np.bincount(winners, np.maximum(weights, 1), model.grid.units)
    thresholds[row_counts < _MIN_ROW_COUNT] = overall
    return model.with_outlier_threshold(overall, thresholds.tolist())


def get_unit_thresholds(model: Model) -> Floats | None:
    """Return the threshold that applies to each unit's rows, if the model has any."""
    if model.outlier_threshold is None:
        return None
    return np.array(model.unit_outlier_thresholds or [model.outlier_threshold] * model.grid.units)


def _compute_thresholds(
    groups: Integers, distances: Floats, weights: Floats, group_count: int
) -> Floats:
    def compute_medians(values: Floats) -> Floats:
        rows = iter([(groups, Block(values[:, None], weights))])
        return compute_statistic("median", rows, (group_count, 1))[:, 0]

    medians = compute_medians(distances)
    return medians + _DEVIATION_COUNT * compute_medians(np.abs(distances - medians[groups]))
