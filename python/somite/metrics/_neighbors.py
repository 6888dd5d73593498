"""Rank-based agreement between neighbors on the grid and neighbors in the data."""

from collections.abc import Iterator

import numpy as np

from .._analysis import iter_row_distances
from .._counts import as_count
from .._som import SOM, get_model
from .._types import Data, Floats
from ._sample import sample_rows


def trustworthiness(som: SOM, X: Data, k: int = 5, max_rows: int | None = 2000) -> float:
    """Return Venna and Kaski's measure of whether neighbors on the grid are close in the data.

    Each of a row's `k` nearest rows on the grid is penalized by its rank in the data, minus `k`.
    Rows with the same winner are tied, so the result is the mean over all orders of tied rows.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows.
    k : int, default 5
        The number of neighbors. It must be less than half of the row count.
    max_rows : int or None, default 2000
        Above this row count, the result is that of a fixed random sample. The time is quadratic
        in the number of rows used. None uses all rows.

    Returns
    -------
    float
        1 at best, and about 0.5 for random winners.
    """
    return _compute_score(_iter_distances(som, X, k, max_rows), k)


def neighborhood_preservation(som: SOM, X: Data, k: int = 5, max_rows: int | None = 2000) -> float:
    """Return a measure of whether neighbors in the data are close on the grid.

    It is also called continuity, and is `trustworthiness` with the data and the grid exchanged.

    Parameters
    ----------
    som, X, k, max_rows
        As in `trustworthiness`.

    Returns
    -------
    float
        1 at best, and about 0.5 for random winners.
    """
    return _compute_score(((data, grid) for grid, data in _iter_distances(som, X, k, max_rows)), k)


def _iter_distances(
    som: SOM, X: Data, k: int, max_rows: int | None
) -> Iterator[tuple[Floats, Floats]]:
    """Yield each row's distances to the other rows, on the grid and in the data."""
    model = get_model(som)
    as_count(k, "k")
    sample, _ = sample_rows(som, X, max_rows)
    if 2 * k >= sample.row_count:
        raise ValueError(
            f"k must be less than half of the {sample.row_count} rows measured, not {k}"
        )
    winners = model.predict(sample, som.n_threads)
    for rows, data_distances in iter_row_distances(model, sample, som.n_threads):
        grid_distances = model.grid.distance(winners[rows, None], winners)
        pairs = zip(grid_distances, data_distances, strict=True)
        for row, (grid, data) in enumerate(pairs, rows.start):
            yield np.delete(grid, row), np.delete(data, row)


def _compute_score(distances: Iterator[tuple[Floats, Floats]], k: int) -> float:
    penalties = [_compute_penalty(selection, ranking, k) for selection, ranking in distances]
    max_penalty = k * (2 * len(penalties) - 3 * k - 1) / 2
    return 1 - float(np.mean(penalties)) / max_penalty


def _compute_penalty(selection: Floats, ranking: Floats, k: int) -> float:
    """Return the expected sum of `max(rank - k, 0)` in `ranking`, over `selection`'s `k` least."""
    threshold = np.partition(selection, k - 1)[k - 1]
    candidates = np.flatnonzero(selection <= threshold)
    is_tied = selection[candidates] == threshold
    probabilities = np.where(is_tied, (k - np.sum(~is_tied)) / np.sum(is_tied), 1)

    # A candidate's rank is uniform in `(first, last]`, so its excess over `k` is a triangular sum.
    ordered = np.sort(ranking)
    first = np.searchsorted(ordered, ranking[candidates], "left")
    last = np.searchsorted(ordered, ranking[candidates], "right")
    low, high = np.maximum(first - k, 0), np.maximum(last - k, 0)
    excess = (high * (high + 1) - low * (low + 1)) / (2 * (last - first))
    return float(probabilities @ excess)
