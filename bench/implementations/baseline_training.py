"""Times the baseline libraries' training."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.measure import Measurement, measure_call
from bench.workloads import Workload

EPOCHS = 10
FINAL_SIGMA = 0.7


def time_fastersom_epochs(workload: Workload) -> Measurement:
    import fastersom

    rows, side = workload.load_rows(), workload.side
    initial_sigma = side / 4
    # Its last epoch uses the radius one decay step before `sigma_final`.
    final_sigma = initial_sigma * (FINAL_SIGMA / initial_sigma) ** (EPOCHS / (EPOCHS - 1))

    def fit(rows: Any, epochs: int, block_size: int) -> Any:
        return fastersom.SOM(
            side,
            side,
            epochs,
            initial_sigma,
            final_sigma,
            random_state=0,
            device="cpu",
            batch_size=block_size,
        ).fit(rows)

    block_sizes = sorted({min(max(2**power // side**2, 256), len(rows)) for power in (18, 20, 22)})
    run_trial = partial(fit, rows[: 2 * block_sizes[-1]], 2)
    run_trial(block_sizes[0])
    block_size = min(
        block_sizes, key=lambda size: measure_call(partial(run_trial, size), timeout=0.3)[0].seconds
    )
    result, som = measure_call(lambda: fit(rows, EPOCHS, block_size))
    result.codebook = np.asarray(som.weights_).reshape(side, side, -1)
    return result


def time_xpysom_epochs(workload: Workload) -> Measurement:
    from xpysom import XPySom

    def fit(rows: Any) -> None:
        radii = {"sigma": workload.side / 2, "sigmaN": 2 * FINAL_SIGMA}  # Its radius is 2 sigma.
        XPySom(*workload.shape, rows.shape[1], xp=np, **radii).train(rows, EPOCHS)

    return _extrapolate_time(fit, workload)


def time_somoclu_epochs(workload: Workload) -> Measurement:
    from somoclu import Somoclu

    def fit(rows: Any) -> None:
        radii = {"radius0": workload.side / 2, "radiusN": 2 * FINAL_SIGMA}  # Its radius is 2 sigma.
        Somoclu(*workload.shape).train(rows, epochs=EPOCHS, radiuscooling="exponential", **radii)

    return _extrapolate_time(fit, workload)


def time_numbasom_online(workload: Workload, steps: int) -> Measurement:
    import numbasom

    rows, som = workload.load_rows(), numbasom.SOM(workload.shape)
    som.train(rows, 1)  # Triggers the JIT compilation.
    result, codebook = measure_call(lambda: som.train(rows, steps))
    result.codebook = codebook
    return result


def time_minisom_online(workload: Workload, steps: int) -> Measurement:
    from minisom import MiniSom

    rows = workload.load_rows()
    create_map = partial(MiniSom, *workload.shape, rows.shape[1], sigma=workload.side / 4)
    timed_steps = steps // 20
    result, _ = measure_call(
        lambda som: som.train(rows, timed_steps, random_order=True), create_map
    )
    result.is_extrapolated = True
    return result.divide_time(timed_steps / steps)


def time_sparse_som_online(workload: Workload, steps: int) -> Measurement:
    from sparse_som import Som

    return _time_sparse_som(Som, workload, steps)


def time_sparse_som_epochs(workload: Workload) -> Measurement:
    from sparse_som import BSom

    return _time_sparse_som(BSom, workload, EPOCHS)


def time_kmeans_partial_fit(workload: Workload, codebook_path: Path) -> Measurement:
    import sklearn
    from sklearn.cluster import MiniBatchKMeans

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    chunks, units = workload.load_chunks(), np.load(codebook_path).reshape(workload.unit_count, -1)

    def create_kmeans() -> Any:
        options = {"n_init": 1, "compute_labels": False, "reassignment_ratio": 0}
        return MiniBatchKMeans(len(units), init=units, **options).partial_fit(units)

    return measure_call(
        lambda kmeans: [kmeans.partial_fit(chunk) for chunk in chunks], create_kmeans
    )[0]


def _time_sparse_som(som_class: Any, workload: Workload, iteration_count: int) -> Measurement:
    from scipy.sparse import csr_matrix

    rows = csr_matrix(workload.load_rows())

    def fit(som: Any) -> Any:
        som.train(rows, iteration_count)
        return som

    result, som = measure_call(fit, lambda: som_class(*workload.shape, rows.shape[1]))
    result.codebook = np.array(som.codebook)
    return result


def _extrapolate_time(fit: Callable[[Any], None], workload: Workload) -> Measurement:
    rows = workload.load_rows()
    subset = rows[: max(300_000_000 // (workload.unit_count * (rows.shape[1] + 30)), 2000)]
    result, _ = measure_call(lambda: fit(subset))
    result.is_extrapolated = len(subset) < len(rows)
    return result.divide_time(len(subset) / len(rows))
