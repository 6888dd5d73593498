"""Jobs for layers, DTW and Tanimoto. A baseline runs on the first rows, and is extrapolated."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bench.measure import Measurement, measure_call

THREAD_COUNT = int(os.environ.get("OMP_NUM_THREADS", "1"))
LAYER_WIDTHS = 20, 8, 4
EPOCH_COUNT = 10
DTW_WINDOW = 12
R_SCRIPT = """
suppressMessages(library(kohonen))
rows <- matrix(readBin("rows", "double", 1e8), ncol = sum(widths), byrow = TRUE)
layers <- lapply(split(seq_len(ncol(rows)), rep(seq_along(widths), widths)), \\(c) rows[, c])
cat(system.time(supersom(layers, somgrid(20, 20), rlen = epochs, dist.fcts = metrics, mode = mode,
                         cores = threads))[["elapsed"]])
"""


def generate_table() -> Any:
    """Return 100,000 rows in 24 overlapping groups, in layers of different magnitudes."""
    rng = np.random.default_rng(0)
    centers = 2 * rng.normal(size=(24, sum(LAYER_WIDTHS)))
    rows = centers[rng.integers(24, size=100_000)] + rng.normal(size=(100_000, centers.shape[1]))
    return rows * np.repeat([1, 100, 0.01], LAYER_WIDTHS)


def generate_series(kind: str) -> Any:
    """Return 20,000 standardized series of 128 values: random walks, or white noise."""
    series = np.random.default_rng(0).normal(size=(20_000, 128))
    series = series.cumsum(axis=1) if kind == "walks" else series
    return (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)


def generate_fingerprints(row_count: int = 200_000) -> Any:
    """Return rows of 2,048 bits, 2% of them set: 25 of one of 500 scaffolds, and 16 at random."""
    scaffolds = np.random.default_rng(0).integers(2048, size=(500, 25))
    bits = np.c_[
        scaffolds[np.random.default_rng(1).integers(500, size=row_count)],
        np.random.default_rng(2).integers(2048, size=(row_count, 16)),
    ]
    starts = np.arange(0, bits.size + 1, 41)
    rows = sparse.csr_array((np.ones(bits.size, bool), bits.ravel(), starts), (row_count, 2048))
    rows.sum_duplicates()
    return rows.astype(np.uint8)


def fit_layers(metrics: tuple[str, ...]) -> Measurement:
    """Train for `EPOCH_COUNT` epochs on all rows, and then find their winners and distances."""
    import somite

    rows = generate_table()
    groups = np.split(np.arange(rows.shape[1]), np.cumsum(LAYER_WIDTHS)[:-1])
    layers = [somite.Layer(*pair) for pair in zip(groups, metrics, strict=True)]
    som = somite.SOM((20, 20), layers=layers, epochs=EPOCH_COUNT, subsample=False)
    return measure_call(lambda: som.fit(rows).nearest(rows))[0]


def fit_supersom(metrics: tuple[str, ...], mode: str, row_count: int = 5000) -> Measurement:
    """As `fit_layers`: `supersom` also maps its training rows."""
    rows = generate_table()
    names = tuple(name.replace("euclidean", "sumofsquares") for name in metrics)
    settings = (
        f"widths <- c{LAYER_WIDTHS}; metrics <- c{names}; mode <- {mode!r}; "
        f"epochs <- {EPOCH_COUNT}; threads <- {THREAD_COUNT}"
    )
    with tempfile.TemporaryDirectory() as directory:
        rows[:row_count].tofile(Path(directory) / "rows")
        output = subprocess.check_output(
            ["Rscript", "-"], input=settings + R_SCRIPT, text=True, cwd=directory
        )
    return Measurement(float(output) * len(rows) / row_count, is_extrapolated=True)


def predict_series(kind: str) -> Measurement:
    import somite

    rows = generate_series(kind)
    som = somite.SOM((20, 20), metric="dtw", dtw_window=DTW_WINDOW).fit(rows[:2000])
    result, result.winners = measure_call(lambda: som.predict(rows))
    result.codebook = som.codebook_.reshape(400, -1)
    return result


def predict_dtaidistance(kind: str, path: Path, method: str, row_count: int = 200) -> Measurement:
    """Use its parallel distance matrix, or its nearest-neighbor search with lower bounds."""
    from dtaidistance import dtw
    from dtaidistance.subsequence.dtw import subsequence_search

    all_rows, units = generate_series(kind), np.load(path)
    rows, options = all_rows[:row_count], {"window": DTW_WINDOW + 1}

    def search_matrix() -> Any:
        block = (0, row_count), (row_count, row_count + len(units))
        distances = dtw.distance_matrix_fast(
            np.r_[rows, units], block=block, compact=True, use_pruning=method == "pruned", **options
        )
        return np.reshape(distances, (row_count, -1)).argmin(axis=1)

    def search_rows() -> Any:
        searches = (
            subsequence_search(row, units, dict(options), use_lb=True, use_c=True) for row in rows
        )
        return np.array([search.best_match().idx for search in searches])

    result, result.winners = measure_call(
        search_rows if method == "search" else search_matrix, None, 0.5
    )
    result.is_extrapolated = True
    # The search has one thread, so it is credited with perfect scaling.
    return result.divide_time(
        row_count / len(all_rows) * (THREAD_COUNT if method == "search" else 1)
    )


def predict_fingerprints(is_sparse: bool) -> Measurement:
    import somite

    rows = generate_fingerprints()
    som = somite.SOM((40, 40), metric="tanimoto", epochs=6).fit(rows[:20_000])
    query = rows if is_sparse else rows.toarray()
    result, result.winners = measure_call(lambda: som.predict(query))
    result.codebook = som.codebook_.reshape(1600, -1)
    return result


def predict_by_product(
    path: Path, is_sparse: bool, uses_scipy: bool, row_count: int = 10_000
) -> Measurement:
    """Compute float32 similarities in cached blocks, from rows that already have that type."""
    from threadpoolctl import threadpool_limits

    rows, units = generate_fingerprints(row_count).astype(np.float32), np.load(path)
    transposed, unit_norms = np.ascontiguousarray(units.T), (units**2).sum(axis=1)
    blocks = [rows[start : start + 500] for start in range(0, row_count, 500)]
    blocks = blocks if is_sparse and uses_scipy else [block.toarray() for block in blocks]

    convert = sparse.csr_array if uses_scipy else np.asarray

    def search_block(block: Any) -> Any:
        # `dot / (norms - dot)` increases with `dot / norms`.
        block = convert(block)
        dots = block @ transposed
        dots /= block.sum(axis=1)[:, None] + unit_norms
        return dots.argmax(axis=1)

    with threadpool_limits(1), ThreadPoolExecutor(THREAD_COUNT) as pool:
        result, winners = measure_call(lambda: np.concatenate(list(pool.map(search_block, blocks))))
    result.winners, result.is_extrapolated = winners, True
    return result.divide_time(row_count / 200_000)
