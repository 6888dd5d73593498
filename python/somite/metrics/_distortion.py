"""The distortion measure: the cost function that training reduces."""

import math

import numpy as np

from .._analysis import UnitDistances, iter_slices
from .._core import Model
from .._data import Block
from .._som import SOM, get_model
from .._types import Data, Floats, Integers

# Rows whose winners are in the same square tile are processed together.
_TILE_SIZE = 4
_MIN_INFLUENCE = 1e-9


def distortion(som: SOM, X: Data, sigma: float | None = None) -> float:
    """Return the mean over rows of `sum_k h(winner, k) * distance(row, k) ** 2`.

    `h` is the map's neighborhood function, truncated where it is below 1e-9. The time is
    proportional to the number of rows times the number of units in the support of `h`.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows. All are used, with their weights if they are weighted chunks.
    sigma : float, optional
        The radius of `h`. By default, the final sigma of training. Use one value to compare maps.

    Returns
    -------
    float
        The distortion. Lower is better.
    """
    model = get_model(som)
    radius = model.final_sigma if sigma is None else sigma
    if not 0 < radius < math.inf:
        raise ValueError(f"sigma must be positive and finite, not {sigma}")
    cols = model.grid.shape[1]
    unit_distances = UnitDistances(model, som.n_threads)
    total_cost = total_weight = 0.0
    for block in som._iter_blocks(X):
        winners = model.predict(block, som.n_threads)
        tiles = winners // cols // _TILE_SIZE * cols + winners % cols // _TILE_SIZE
        order = np.flatnonzero(winners >= 0)
        order = order[np.argsort(tiles[order], kind="stable")]
        for rows in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
            if len(rows):
                weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
                costs = _compute_costs(model, block, rows, winners[rows], radius, unit_distances)
                total_cost += float(weights @ costs)
                total_weight += weights.sum()
    if total_weight == 0:
        raise ValueError("X has no row with an observed value")
    return float(total_cost / total_weight)


def _compute_costs(
    model: Model,
    block: Block,
    rows: Integers,
    winners: Integers,
    sigma: float,
    unit_distances: UnitDistances,
) -> Floats:
    """Return the cost of each of `rows`, whose `winners` are in one tile."""
    grid = model.grid
    tile, tile_indices = np.unique(winners, return_inverse=True)
    support_radius = np.sum(model.influence(np.arange(sum(grid.shape)), sigma) > _MIN_INFLUENCE)
    # A tile's diameter is less than 1.5 times its side.
    units = grid.units_within(int(tile[0]), 1.5 * _TILE_SIZE + float(support_radius))
    influence = model.influence(grid.distance(tile[:, None], units), sigma)
    in_support = influence.max(axis=0) > _MIN_INFLUENCE
    influence, units = influence[:, in_support], units[in_support]

    costs = np.empty(len(rows))
    # The size of a sparse matrix is its number of stored values.
    for batch in iter_slices(len(rows), max(len(units), block.values.size // block.row_count)):
        distances = unit_distances.compute_distances(block.values[rows[batch]], units)
        costs[batch] = np.einsum("ij,ij->i", influence[tile_indices[batch]] * distances, distances)
    return costs
