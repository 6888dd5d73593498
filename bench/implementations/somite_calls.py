"""Times somite. Keyword arguments that are not named here go to `somite.SOM`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import somite
from bench.implementations.baseline_training import EPOCHS
from bench.measure import DEFAULT_TIMEOUT, MB, Measurement, choose_sample_indices, measure_call
from bench.workloads import Workload

type Converter = Callable[[Any], Any] | None

FULL_EPOCHS: dict[str, Any] = {"epochs": EPOCHS, "subsample": False}


def train_codebook(workload: Workload, **parameters: Any) -> Any:
    return np.array(somite.SOM(workload.shape, **parameters).fit(workload.load_rows()).codebook_)


def time_fit(
    workload: Workload,
    convert: Converter = None,
    is_weighted: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    **parameters: Any,
) -> Measurement:
    rows = workload.load_rows()
    data = convert(rows) if convert else rows
    weights = None
    if is_weighted:
        rng = np.random.default_rng(0)
        weights = rng.uniform(0.5, 2, len(rows))
        parameters |= {"scale": "standard", "feature_weight": rng.uniform(0.5, 2, rows.shape[1])}
    result, som = measure_call(
        lambda: somite.SOM(workload.shape, **parameters).fit(data, sample_weight=weights),
        timeout=timeout,
    )
    if "epochs" in parameters and len(som.history_) != parameters["epochs"]:
        result.errors.append(f"ran {len(som.history_)} epochs, expected {parameters['epochs']}")
    return attach_winners(result, som, rows)


def time_predict(
    workload: Workload,
    codebook_path: Path,
    convert: Converter = None,
    timeout: float = DEFAULT_TIMEOUT,
    **parameters: Any,
) -> Measurement:
    """Time a map's first query, and separately a repeated query and the map's construction."""
    rows = workload.load_rows()
    data = convert(rows) if convert else rows
    create_map = partial(somite.SOM.from_codebook, np.load(codebook_path), **parameters)
    result, winners = measure_call(lambda som: som.predict(data), create_map, timeout)
    construction, som = measure_call(create_map, timeout=timeout / 15)
    _attach_model(result, som, output_bytes=winners.nbytes)
    result.store_sample(data if isinstance(data, np.ndarray) else rows, winners, result.codebook)
    som.predict(data)
    repeated, _ = measure_call(lambda: som.predict(data), timeout=timeout / 5)
    result.related_seconds = {"repeated": repeated.seconds, "from_codebook": construction.seconds}
    return result


def time_one_row(
    workload: Workload, codebook_path: Path, timeout: float = DEFAULT_TIMEOUT
) -> Measurement:
    rows, som = workload.load_query_rows(), somite.SOM.from_codebook(np.load(codebook_path))
    queries = list(rows[:, np.newaxis])
    result, winners = measure_call(
        lambda predict=som.predict: [predict(query) for query in queries], timeout=timeout
    )
    _attach_model(result, som)
    result.store_sample(rows, np.concatenate(winners), result.codebook)
    return result.divide_time(len(rows))


def time_partial_fit(workload: Workload, codebook_path: Path) -> Measurement:
    chunks = workload.load_chunks()

    def fit_chunks(som: somite.SOM) -> somite.SOM:
        for chunk in chunks:
            som.partial_fit(chunk, half_life=20_000)
        return som

    create_map = partial(somite.SOM.from_codebook, np.load(codebook_path))
    return attach_winners(*measure_call(fit_chunks, create_map), chunks[-1])


def time_dask_epochs(workload: Workload, worker_count: int) -> Measurement:
    import dask.array
    from distributed import Client, LocalCluster, wait

    rows = workload.load_rows()
    chunk_size = -(-len(rows) // (4 * worker_count))
    cluster = LocalCluster(n_workers=worker_count, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster):
        data = dask.array.from_array(rows, chunks=(chunk_size, -1)).persist()
        wait(data)
        result, som = measure_call(lambda: somite.SOM(workload.shape, **FULL_EPOCHS).fit(data))
    result.memory = None  # This process cannot measure the workers' memory.
    return attach_winners(result, som, rows)


def attach_winners(result: Measurement, som: somite.SOM, rows: Any) -> Measurement:
    """Add a trained map to `result`, with its winners for a sample of the rows."""
    _attach_model(result, som)
    result.sample = rows[choose_sample_indices(rows, result.codebook)]
    result.winners = som.predict(result.sample)
    return result


def _attach_model(result: Measurement, som: somite.SOM, output_bytes: int = 0) -> None:
    result.codebook, result.scale = np.array(som.codebook_), np.array(som.scale_)
    result.metric = som.metric
    thread_count = som.n_threads or somite.build_info()["threads"]
    result.memory_limit = 32 + thread_count + (10 * result.codebook.nbytes + output_bytes) / MB
