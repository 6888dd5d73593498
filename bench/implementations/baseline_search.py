"""Times the baseline searches, in float32, their fastest type. Building an index is not timed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.measure import Measurement, measure_call
from bench.workloads import Workload

ANGULAR_METRICS = "cosine", "correlation"


def time_faiss_search(
    workload: Workload, codebook_path: Path, metric: str = "euclidean"
) -> Measurement:
    import faiss

    metric_types = dict.fromkeys(ANGULAR_METRICS, faiss.METRIC_INNER_PRODUCT)
    metric_types |= {"manhattan": faiss.METRIC_L1, "chebyshev": faiss.METRIC_Linf}
    units = _load_units(codebook_path, metric)
    column_count = units.shape[1]
    index = (
        faiss.IndexFlat(column_count, metric_types[metric])
        if metric in metric_types
        else faiss.IndexFlatL2(column_count)
    )
    index.add(units)
    return _time_search(
        lambda rows: index.search(rows, 1)[1][:, 0], workload.load_rows(), codebook_path, metric
    )


def time_sklearn_search(
    workload: Workload, codebook_path: Path, metric: str = "euclidean"
) -> Measurement:
    import sklearn
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    units = _load_units(codebook_path, metric)
    if metric in ("euclidean", *ANGULAR_METRICS):
        kmeans = KMeans(1, n_init=1, max_iter=1).fit(units)
        kmeans.cluster_centers_ = units
        search = kmeans.predict
    else:
        search = partial(pairwise_distances_argmin, Y=units, metric=metric)
    return _time_search(
        lambda rows: search(np.ascontiguousarray(rows, np.float32)),
        workload.load_rows(),
        codebook_path,
        metric,
    )


def time_numpy_search(
    workload: Workload, codebook_path: Path, metric: str = "euclidean"
) -> Measurement:
    units, rows = _load_units(codebook_path, metric), workload.load_rows()
    half_norms, transposed = (units**2).sum(axis=1) / 2, np.ascontiguousarray(units.T)

    def search(rows: Any) -> Any:
        scores = np.asarray(rows, np.float32) @ transposed
        if metric == "euclidean":
            scores -= half_norms
        return scores.argmax(axis=1)

    def search_in_blocks(rows: Any, block_size: int) -> Any:
        if len(rows) <= block_size:
            return search(rows)
        return np.concatenate(
            [search(rows[i : i + block_size]) for i in range(0, len(rows), block_size)]
        )

    def measure_seconds_per_row(block_size: int) -> float:
        subset = rows[: 2 * block_size]
        result, _ = measure_call(partial(search_in_blocks, subset, block_size), timeout=0.1)
        return result.seconds / len(subset)

    block_size = min(
        (max(2**power // len(units), 16) for power in range(16, 24, 2)), key=measure_seconds_per_row
    )
    return _time_search(
        partial(search_in_blocks, block_size=block_size), rows, codebook_path, metric
    )


def time_torch_bfloat16_product(workload: Workload, codebook_path: Path) -> Measurement:
    """Multiply converted rows and units into a reused output, with the fastest block size."""
    import torch

    rows = torch.from_numpy(workload.load_rows()).bfloat16()
    units = torch.from_numpy(_load_units(codebook_path, "euclidean")).bfloat16()

    def time_product(block_size: int) -> Measurement:
        out = torch.empty(block_size, len(units), dtype=torch.bfloat16)
        blocks = rows.split(block_size)
        return measure_call(
            lambda: [torch.mm(block, units.T, out=out[: len(block)]) for block in blocks],
            timeout=0.5,
        )[0]

    return min(map(time_product, (1024, 4096, len(rows))), key=lambda result: result.seconds)


def time_numpy_one_row(workload: Workload, codebook_path: Path) -> Measurement:
    units, rows = _load_units(codebook_path, "euclidean"), workload.load_query_rows()
    half_norms, queries = (units**2).sum(axis=1) / 2, list(rows)
    results = []
    for matrix in units, np.asfortranarray(units):
        result, winners = measure_call(
            lambda dot=matrix.dot: [(half_norms - dot(row)).argmin() for row in queries]
        )
        result.store_sample(rows, np.array(winners), np.load(codebook_path))
        results.append(result.divide_time(len(rows)))
    return min(results, key=lambda result: result.seconds)


def time_sparse_som_search(workload: Workload, codebook_path: Path) -> Measurement:
    from sparse_som import BSom

    rows, units = workload.load_rows(), np.load(codebook_path)
    som = BSom(*units.shape)
    som.codebook = units
    result, positions = measure_call(lambda: som.bmus(rows))
    result.store_sample(rows, np.ravel_multi_index(positions.T, workload.shape), units)
    return result


def _load_units(codebook_path: Path, metric: str) -> Any:
    """Normalize units for angular metrics, so that the largest dot product selects the winner."""
    units = np.load(codebook_path).astype(np.float32)
    units = units.reshape(-1, units.shape[-1])
    if metric == "correlation":
        units -= units.mean(axis=1, keepdims=True)
    if metric in ANGULAR_METRICS:
        units /= np.linalg.norm(units, axis=1, keepdims=True)
    return units


def _time_search(
    search: Callable[[Any], Any], rows: Any, codebook_path: Path, metric: str
) -> Measurement:
    search(rows[:256])  # Starts the threads.
    result, winners = measure_call(lambda: search(rows))
    result.store_sample(rows, winners, np.load(codebook_path))
    result.metric = metric
    return result


INDEX_JOBS: dict[str, Callable[..., Measurement]] = {
    "faiss": time_faiss_search,
    "scikit-learn": time_sklearn_search,
}
DENSE_JOBS = INDEX_JOBS | {"NumPy": time_numpy_search}
