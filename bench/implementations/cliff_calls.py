"""Times somite on unusual inputs, each beside a plain input of the same size in one process."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

import somite
from bench.implementations import input_formats
from bench.measure import Measurement, measure_call
from bench.workloads import Workload
from somite import metrics

TIMEOUT = 0.1
CHECKED_ROW_COUNT = 100

# The name of a case, its measurement, and that of the plain case.
type Pairs = list[tuple[str, Measurement, Measurement]]


@dataclass(frozen=True)
class Job:
    rows: Any
    shape: tuple[int, int]
    parameters: dict[str, Any] = field(default_factory=dict)
    convert: Callable[[Any], Any] = lambda rows: rows

    def measure(self) -> dict[str, Measurement]:
        """Time `fit`, and `predict` of the same rows with the resulting map."""
        data = self.convert(self.rows)
        fit, som = _measure_warm_call(lambda: somite.SOM(self.shape, **self.parameters).fit(data))
        predict, winners = _measure_warm_call(lambda: np.asarray(som.predict(data)))
        indices = np.flatnonzero(winners >= 0)[:: max(len(winners) // CHECKED_ROW_COUNT, 1)]
        predict.sample, predict.winners = self.rows[indices], winners[indices]
        predict.codebook, predict.metric = np.array(som.codebook_), som.metric
        return {"fit": fit, "predict": predict}


def time_search_cases(workload: Workload) -> Pairs:
    """Each case's name starts with its kind and a colon."""
    plain = Job(workload.load_rows(), workload.shape)
    rows = plain.rows
    one_cell, half_constant = rows.copy(), rows.copy()
    one_cell[123, 1] = 1e9
    half_constant[np.random.default_rng(1).random(len(rows)) < 0.5] = 0
    variants = {
        "extreme: one cell of 1e9": one_cell,
        "extreme: -9999 in 15% of rows": _replace_values(rows, 0.16 / rows.shape[1], -9999),
        "constant: all rows": np.ones_like(rows),
        "constant: half of the rows": half_constant,
        "missing: 10%": input_formats.insert_nans(rows),
    }
    jobs = {name: replace(plain, rows=X) for name, X in variants.items()}
    for metric in "manhattan", "chebyshev":
        jobs[f"metric: {metric}"] = replace(plain, parameters={"metric": metric})
    return _compare_jobs(plain, jobs)


def time_frames(workload: Workload) -> Pairs:
    plain = Job(workload.load_rows(), workload.shape)
    converters = {
        "polars": input_formats.to_polars,
        "Arrow": lambda rows: input_formats.to_polars(rows).to_arrow(),
        "nullable pandas": input_formats.to_nullable_pandas,
    }
    return _compare_jobs(plain, {name: replace(plain, convert=f) for name, f in converters.items()})


def time_dask(workload: Workload) -> Pairs:
    import dask.array

    def convert(rows: Any) -> Any:
        return dask.array.from_array(rows, chunks=(len(rows) // 8, -1)).persist()

    plain = Job(workload.load_rows(), workload.shape)
    return _compare_jobs(plain, {"threads": replace(plain, convert=convert)})


def time_sparse_nans() -> Pairs:
    plain = Job(_generate_sparse_rows(2000, 20_000), (6, 6))
    one, many = plain.rows.copy(), plain.rows.copy()
    one.data[1000] = np.nan
    many.data = _replace_values(many.data, 0.01, np.nan)
    jobs = {"one": replace(plain, rows=one), "1% of stored values": replace(plain, rows=many)}
    return _compare_jobs(plain, jobs)


def time_column_shape(workload: Workload) -> Pairs:
    plain = Job(workload.load_rows(), (1, 2000))
    return _compare_jobs(plain, {"(2000, 1)": replace(plain, shape=(2000, 1))})


def time_unit_growth(workload: Workload) -> Pairs:
    rows = workload.load_rows()
    cases = {
        "chain": (Job(np.random.default_rng(0).random((20_000, 2)), (1, 2000)), (1, 20_000)),
        "gaussian": (Job(rows, (100, 100)), (316, 316)),
        "bubble": (Job(rows, (100, 100), {"neighborhood": "bubble"}), (316, 316)),
    }
    return [
        pair
        for name, (plain, shape) in cases.items()
        for pair in _compare_jobs(plain, {name: replace(plain, shape=shape)})
    ]


def time_distances(workload: Workload) -> Pairs:
    rows = workload.load_rows().astype(np.float64)
    som = somite.SOM((30, 30), n_threads=1).fit(rows)  # cdist uses one thread.
    units = som.codebook_.reshape(-1, rows.shape[1])
    rows = rows[: min(10_000, 500_000 // rows.shape[1])]
    result, distances = _measure_warm_call(partial(som.distances, rows))
    baseline, expected = _measure_warm_call(partial(cdist, rows, units))
    if not np.allclose(distances.reshape(expected.shape), expected, rtol=1e-12, atol=0):
        result.errors.append("the distances differ from cdist's")
    return [(f"{rows.shape[1]} columns", result, baseline)]


def time_sparse_measures() -> Pairs:
    """Compare 12,500 columns with 500, both with 50 non-zeros in each row."""
    functions = metrics.trustworthiness, metrics.pmatrix, metrics.distortion, somite.report
    inputs = [_generate_sparse_rows(600, column_count) for column_count in (12_500, 500)]
    maps = [somite.SOM((6, 6)).fit(rows) for rows in inputs]
    pairs = []
    for function in functions:
        wide, narrow = (
            _measure_warm_call(partial(function, som, rows))[0]
            for som, rows in zip(maps, inputs, strict=True)
        )
        pairs.append((function.__name__, wide, narrow))
    return pairs


def _measure_warm_call(call: Callable[[], Any]) -> tuple[Measurement, Any]:
    """A slow call is timed only once, so a first call takes the one-time costs."""
    call()
    return measure_call(call, timeout=TIMEOUT)


def _compare_jobs(plain: Job, jobs: dict[str, Job]) -> Pairs:
    baselines = plain.measure()
    return [
        (f"{name}, {method}", result, Measurement(baselines[method].seconds))
        for name, job in jobs.items()
        for method, result in job.measure().items()
    ]


def _replace_values(values: Any, fraction: float, value: float) -> Any:
    return np.where(np.random.default_rng(1).random(values.shape) < fraction, value, values)


def _generate_sparse_rows(row_count: int, column_count: int) -> Any:
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(row_count), 50)
    columns = rng.integers(column_count, size=len(rows))
    values = rng.random(len(rows), dtype=np.float32)
    return sparse.csr_array((values, (rows, columns)), (row_count, column_count))
