"""Checks each implementation's results in float64, without using somite."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from bench.measure import Measurement
from bench.workloads import Workload

QUALITY_ROW_COUNT = 20_000


def count_wrong_winners(result: Measurement) -> int:
    """Count the sampled rows for which brute force finds a unit nearer than the winner."""
    sample = result.sample.toarray() if issparse(result.sample) else result.sample
    rows = sample.astype(np.float64) * result.scale
    units = _flatten_codebook(result.codebook) * result.scale
    metric = {"manhattan": "cityblock"}.get(result.metric, result.metric)
    if np.isnan(rows).any():
        masked_rows = zip(rows, ~np.isnan(rows), strict=True)
        distances = np.vstack(
            [cdist([row[observed]], units[:, observed], metric) for row, observed in masked_rows]
        )
    else:
        distances = cdist(rows, units, metric)
    winner_distances = distances[np.arange(len(rows)), result.winners]
    # The tolerance allows for a different order of summation.
    return int(np.sum(~(winner_distances <= distances.min(axis=1) * (1 + 1e-12) + 1e-15)))


def compute_quality(workload: Workload, codebook: Any) -> tuple[float, float]:
    """Return the quantization and topographic errors on a fixed sample of the workload's rows."""
    rows, units = workload.load_rows(), _flatten_codebook(codebook)
    sample_indices = np.random.default_rng(1).permutation(rows.shape[0])[:QUALITY_ROW_COUNT]
    half_norms = (units**2).sum(axis=1) / 2
    transposed = np.ascontiguousarray(units.T)
    distances, is_nonadjacent = [], []
    for indices in np.array_split(sample_indices, 1 + len(sample_indices) * len(units) // 2**20):
        block = rows[indices].astype(np.float64)
        scores = block @ transposed - half_norms
        row_indices, winners = np.arange(len(indices)), scores.argmax(axis=1)
        squares = np.ravel((block.power(2) if issparse(block) else block**2).sum(axis=1))
        distances.append(np.sqrt(np.maximum(squares - 2 * scores[row_indices, winners], 0)))
        scores[row_indices, winners] = -np.inf
        positions = np.divmod([winners, scores.argmax(axis=1)], workload.side)
        is_nonadjacent.append(np.abs(np.diff(positions, axis=1)).max(axis=(0, 1)) > 1)
    return float(np.concatenate(distances).mean()), float(np.concatenate(is_nonadjacent).mean())


def _flatten_codebook(codebook: Any) -> Any:
    return codebook.reshape(-1, codebook.shape[-1]).astype(np.float64)
