"""Measures of whether the grid's topology matches the codebook's."""

from typing import Any

import numpy as np

from .._analysis import build_unit_graph, get_unit_vectors, iter_slices
from .._core import Model
from .._counts import as_count
from .._extras import require
from .._som import SOM, get_model
from .._types import Data, Floats, Integers

_BLOCK_ROW_COUNT = 1 << 18
_SOURCES_PER_BATCH = 64


def kaski_lagus(som: SOM, X: Data) -> float:
    """Return Kaski and Lagus's error, which combines quantization error and continuity.

    A row's error is its distance to the winner, plus the length in the data space of the shortest
    path through adjacent units from the winner to the second nearest unit.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows. All are used, with their weights if they are weighted chunks.

    Returns
    -------
    float
        The mean error of the rows. Lower is better.
    """
    model = get_model(som)
    unit_count = model.grid.units
    total = 0.0
    pairs, counts = np.zeros(0, np.int64), np.zeros(0)
    for block in som._iter_blocks(X, max_rows=_BLOCK_ROW_COUNT):
        distances, nearest = model.nearest(block, min(2, unit_count), som.n_threads)
        observed = nearest[:, 0] >= 0
        weights = np.ones(block.row_count) if block.weights is None else block.weights
        total += float(weights[observed] @ distances[observed, 0])
        keys = nearest.min(axis=1) * unit_count + nearest.max(axis=1)
        pairs, indices = np.unique(np.r_[pairs, keys[observed]], return_inverse=True)
        counts = np.bincount(indices, np.r_[counts, weights[observed]]).astype(np.float64)
    if not counts.any():
        raise ValueError("X has no row with an observed value")
    lengths = _compute_path_lengths(model, *np.divmod(pairs, unit_count))
    return float((total + counts @ lengths) / counts.sum())


def _compute_path_lengths(model: Model, starts: Integers, ends: Integers) -> Floats:
    """Return the shortest path length between each pair of units. `starts` must be sorted."""
    graph = build_unit_graph(model)
    lengths = np.where(starts == ends, 0, np.inf)
    if model.metric in ("euclidean", "manhattan", "chebyshev"):
        # These metrics satisfy the triangle inequality, so a direct edge is a shortest path.
        is_edge = model.grid.adjacent(starts, ends)
        lengths[is_edge] = model.unit_distance(starts[is_edge], ends[is_edge])
    # Most paths are short, and a bounded search is much faster than a full one.
    max_length = 2 * graph.data.mean() if graph.nnz else 0
    while len(unsolved := np.flatnonzero(np.isinf(lengths))):
        first_indices = np.unique(starts[unsolved], return_index=True)[1]
        for batch in np.split(unsolved, first_indices[_SOURCES_PER_BATCH::_SOURCES_PER_BATCH]):
            lengths[batch] = _search_paths(graph, starts[batch], ends[batch], max_length)
        max_length *= 2
    return lengths


def _search_paths(graph: Any, starts: Integers, ends: Integers, max_length: float) -> Floats:
    """Return the shortest path lengths, or infinity for those above `max_length`."""
    dijkstra = require("scipy.sparse.csgraph").dijkstra
    sources, source_indices = np.unique(starts, return_inverse=True)
    # Each search allocates one value per node, so search only the reachable subgraph.
    reachable = np.isfinite(dijkstra(graph, indices=sources, limit=max_length, min_only=True))
    nodes, node_indices = np.flatnonzero(reachable), np.cumsum(reachable) - 1
    lengths = dijkstra(graph[nodes][:, nodes], indices=node_indices[sources], limit=max_length)
    result: Floats = np.where(reachable[ends], lengths[source_indices, node_indices[ends]], np.inf)
    return result


def topographic_product(som: SOM, X: Data = None, max_units: int | None = 500) -> float:
    """Return Bauer and Pawelzik's topographic product, which tests the grid's dimensionality.

    It compares the order of each unit's neighbors on the grid with their order in the codebook.
    Ties in one order are broken by the other.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : ignored
        The result depends only on the codebook.
    max_units : int or None, default 500
        Above this unit count, the result is the mean over a fixed random sample of units, each
        compared with all other units. None uses all units.

    Returns
    -------
    float
        0 if the orders agree, negative if the grid has fewer dimensions than the data, and
        positive if it has more.
    """
    model = get_model(som)
    unit_count = model.grid.units
    sample_size = unit_count if max_units is None else as_count(max_units, "max_units")
    sample = np.random.default_rng(0).permutation(unit_count)[:sample_size]
    products = []
    for batch in iter_slices(len(sample), max(unit_count, model.columns)):
        data_distances = model.distances(get_unit_vectors(model)[sample[batch]], som.n_threads)
        grid_distances = model.grid.distance(sample[batch, None], np.arange(unit_count))
        for unit, data, grid in zip(sample[batch], data_distances, grid_distances, strict=True):
            products.append(_compute_log_product(np.delete(data, unit), np.delete(grid, unit)))
    return float(np.mean(products))


def _compute_log_product(data: Floats, grid: Floats) -> float:
    """Return the mean over `k` of `log P3(k)`, from one unit's distances to the others."""
    if not (data > 0).any():
        return 0.0
    # A distance of 0 has no logarithm, so a duplicate gets that of the nearest distinct unit.
    data = np.maximum(data, data[data > 0].min())
    by_grid, by_data = np.lexsort((data, grid)), np.lexsort((grid, data))
    log_q1_q2 = np.log(data[by_grid] / data[by_data]) + np.log(grid[by_grid] / grid[by_data])
    return float(np.mean(np.cumsum(log_q1_q2) / (2 * np.arange(1, len(data) + 1))))
