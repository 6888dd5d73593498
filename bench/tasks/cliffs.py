"""Checks that an unusual input costs at most a small multiple of a plain one of the same size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bench.implementations import cliff_calls, mixed_frames
from bench.results import Comparison
from bench.session import Session
from bench.tasks.compare import Benchmark, compare_results
from bench.workloads import WORKLOADS, Workload


def _create_clusters(row_count: int, column_count: int, side: int) -> Workload:
    arguments = {"row_count": row_count, "column_count": column_count}
    return Workload(f"clusters-{column_count}", "generate_clusters", side, arguments)


CLUSTERS_8 = _create_clusters(20_000, 8, 30)
CLUSTERS_32 = _create_clusters(10_000, 32, 100)
LOW_RANK = Workload("low-rank", "generate_low_rank", 40)
CELLS = WORKLOADS["cells-10"]
# Narrow and wide rows, on small and large maps.
SEARCH_WORKLOADS = (
    _create_clusters(15_000, 16, 50),
    CLUSTERS_32,
    LOW_RANK,
    replace(CELLS, max_row_count=200_000),
    replace(WORKLOADS["fashion"], max_row_count=10_000),
)
SEARCH_LIMITS = {"extreme": 1.5, "constant": 1.5, "missing": 3, "metric": 4}

# Each task's job, its plain case, the maximum ratio of their times, and its workloads.
TASKS: dict[str, Any] = {
    "search": (cliff_calls.time_search_cases, "clean, euclidean", SEARCH_LIMITS, SEARCH_WORKLOADS),
    "sparse-nan": (cliff_calls.time_sparse_nans, "without NaN", 2, [None]),
    "sparse-measures": (cliff_calls.time_sparse_measures, "1/25 of the columns", 5, [None]),
    "column-shape": (cliff_calls.time_column_shape, "(1, 2000)", 1.2, [CLUSTERS_8]),
    "units": (cliff_calls.time_unit_growth, "1/10 of the units", 12, [CLUSTERS_8]),
    "frames": (cliff_calls.time_frames, "array", 1.3, [CELLS]),
    "categories": (mixed_frames.time_mixed_frames, "encoded array", 1.5, [None]),
    "dask": (cliff_calls.time_dask, "array", 1.5, [WORKLOADS["cells-32"]]),
    "distances": (cliff_calls.time_distances, "cdist", 0.5, [CLUSTERS_8, CLUSTERS_32, LOW_RANK]),
}


def _compare_with_plain_case(
    job: Callable[..., cliff_calls.Pairs],
    baseline_name: str,
    max_ratio: float | dict[str, float],
    workload: Workload | None,
    session: Session,
) -> Iterator[Comparison]:
    if workload:
        workload.prepare_rows()
    for case, result, baseline in session.run_job(job, *filter(None, [workload])):
        baselines = {baseline_name: baseline}
        limit = max_ratio[case.partition(":")[0]] if isinstance(max_ratio, dict) else max_ratio
        yield compare_results(result, baselines, limit, is_cost_ratio=True, case=case)


BENCHMARKS = [
    Benchmark(
        "no-cliffs",
        task,
        workload.name if workload else "",
        partial(_compare_with_plain_case, job, baseline_name, max_ratio, workload),
    )
    for task, (job, baseline_name, max_ratio, workloads) in TASKS.items()
    for workload in workloads
]
