"""Ultsch's estimates of the data density around each unit."""

import math

import numpy as np

from .._analysis import UnitDistances, iter_row_distances, iter_slices
from .._data import Block
from .._som import SOM, get_model
from .._types import Data, Floats
from ._sample import sample_rows

# Ultsch's Pareto sphere contains 20.13% of a cluster, and he assumes six clusters by default. A
# sphere that contains 20% of all rows would have its highest count between the clusters.
_PARETO_FRACTION = 0.2013 / 6
_RADIUS_SAMPLE_SIZE = 1000


def pmatrix(
    som: SOM, X: Data, radius: float | None = None, max_rows: int | None = 10_000
) -> Floats:
    """Return the P-matrix: the number of rows within `radius` of each unit.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows to count.
    radius : float, optional
        In the map's metric and scale. By default the Pareto radius: the median, over a sample of
        up to 1,000 rows, of the distance from a row that includes 3.4% of the other rows.
    max_rows : int or None, default 10_000
        Above this row count, a fixed random sample is counted and the counts are extrapolated.
        None uses all rows.

    Returns
    -------
    ndarray of shape (rows, cols)
        The row count of each unit.
    """
    model = get_model(som)
    if radius is not None and not 0 <= radius < math.inf:
        raise ValueError(f"radius must be finite and non-negative, not {radius}")
    sample, sample_weight = sample_rows(som, X, max_rows)
    if radius is None:
        radius = _estimate_pareto_radius(som, sample)
    counts = np.zeros(model.grid.units)
    unit_distances = UnitDistances(model, som.n_threads)
    for rows in iter_slices(sample.row_count, model.grid.units):
        distances = unit_distances.compute_distances(sample.values[rows])
        counts += np.count_nonzero(distances <= radius, axis=0)
    return (counts * sample_weight).reshape(model.grid.shape)


def ustar(som: SOM, X: Data, radius: float | None = None, max_rows: int | None = 10_000) -> Floats:
    """Return the U*-matrix: the U-matrix, reduced where the data is dense.

    Each value is multiplied by `(max(P) - P) / (max(P) - mean(P))`, where `P` is the P-matrix.
    The factor is 0 at the highest density, 1 at the mean density, and larger between clusters.
    If `P` is constant, the result is the U-matrix.

    Parameters
    ----------
    som, X, radius, max_rows
        As in `pmatrix`.

    Returns
    -------
    ndarray of shape (rows, cols)
        The value of each unit.
    """
    density = pmatrix(som, X, radius, max_rows)
    factors = density.max() - density
    return som.umatrix() * factors / factors.mean() if factors.any() else som.umatrix()


def _estimate_pareto_radius(som: SOM, rows: Block) -> float:
    sample, _ = sample_rows(som, rows.values, _RADIUS_SAMPLE_SIZE)
    # Rank 0 is the row itself.
    rank = math.ceil(_PARETO_FRACTION * (sample.row_count - 1))
    radii = [
        np.partition(distances, rank, axis=1)[:, rank].copy()
        for _, distances in iter_row_distances(som._model, sample, som.n_threads)
    ]
    return float(np.median(np.concatenate(radii)))
