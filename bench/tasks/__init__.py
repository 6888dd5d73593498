"""The list of benchmarks: each is a task on a workload, and belongs to a table."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from bench.implementations.public_api import GROUPS
from bench.results import Comparison
from bench.session import Session
from bench.tasks import cliffs, cpp, data, interfaces, limits, metrics, scaling, speed
from bench.tasks.compare import Benchmark
from bench.workloads import EDGE_CASES, HELD_OUT, REFERENCE, WORKLOADS, Workload

type Task = Callable[[Session, Workload], Iterator[Comparison]]

SPEED_TASKS = {
    "predict": speed.compare_predict,
    "epochs": speed.compare_epochs,
    "fit": speed.compare_fit,
    "online": speed.compare_online,
    "one-row": speed.compare_one_row,
}


def _run_task(task: Task, workload: Workload, session: Session) -> Iterator[Comparison]:
    workload.prepare_rows()
    return task(session, workload)


def _list_benchmarks(
    table: str, task_name: str, task: Task, workloads: Iterable[Workload | str]
) -> list[Benchmark]:
    return [
        Benchmark(table, task_name, workload.name, partial(_run_task, task, workload))
        for workload in (WORKLOADS[each] if isinstance(each, str) else each for each in workloads)
    ]


BENCHMARKS = [
    *(*_list_benchmarks("main", *item, REFERENCE) for item in SPEED_TASKS.items()),
    *(*_list_benchmarks("held-out", *item, HELD_OUT) for item in SPEED_TASKS.items()),
    *_list_benchmarks("cliffs", "predict", speed.compare_predict, EDGE_CASES),
    *_list_benchmarks("cliffs", "epochs", speed.compare_epochs_with_searches, EDGE_CASES),
    *cliffs.BENCHMARKS,
    *_list_benchmarks("limits", "memory", limits.check_memory, REFERENCE),
    *_list_benchmarks("limits", "threads", limits.compare_thread_counts, REFERENCE[2:]),
    *_list_benchmarks(
        "limits", "busy", limits.compare_under_load, ["digits", "cells-10", "colours", "fashion"]
    ),
    Benchmark("limits", "import", "", limits.check_import_time),
    *_list_benchmarks("data", "bfloat16", speed.compare_bfloat16, ["noise", "embeddings"]),
    *_list_benchmarks("data", "weights", data.compare_weights, ["cells-10", "fashion"]),
    *_list_benchmarks("data", "metrics", data.compare_metrics, ["cells-32", "fashion"]),
    *_list_benchmarks("data", "sparse", data.compare_sparse, ["tfidf"]),
    *_list_benchmarks("data", "partial-fit", data.compare_partial_fit, ["cells-32", "fashion"]),
    *_list_benchmarks("data", "dask", data.compare_dask, ["cells-32"]),
    *_list_benchmarks("data", "out-of-core", data.compare_out_of_core, ["cells-10"]),
    Benchmark("other-distances", "layers", "", metrics.compare_layers),
    Benchmark("other-distances", "dtw", "", metrics.compare_dtw),
    Benchmark("other-distances", "tanimoto", "", metrics.compare_tanimoto),
    Benchmark("data", "count", "", data.check_large_counts),
    *(
        Benchmark("surface", "growth", group, partial(scaling.check_growth, group=group))
        for group in GROUPS
    ),
    *_list_benchmarks(
        "cpp", "calls", cpp.compare_with_python, ["iris", "digits", "cells-32", "fashion"]
    ),
    *interfaces.BENCHMARKS,
]

TABLE_NAMES, TASK_NAMES, WORKLOAD_NAMES = (
    list(dict.fromkeys(filter(None, names)))
    for names in zip(*(benchmark.key for benchmark in BENCHMARKS), strict=True)
)


def select_benchmarks(names: Iterable[str]) -> list[Benchmark]:
    """Return the benchmarks that match one name of each kind given: table, task, workload.

    If every name occurs in the main table, only that table is searched.
    """
    requested_names = set(names)
    if unknown := requested_names - {"all", *TABLE_NAMES, *TASK_NAMES, *WORKLOAD_NAMES}:
        raise ValueError(f"unknown table, task or workload: {', '.join(sorted(unknown))}")
    if requested_names <= {*SPEED_TASKS, *(workload.name for workload in REFERENCE)}:
        requested_names.add("main")
    tables, tasks, workloads = (
        requested_names.intersection(choices) or {*choices, ""}
        for choices in (TABLE_NAMES, TASK_NAMES, WORKLOAD_NAMES)
    )
    if requested_names.intersection(TASK_NAMES):
        workloads.add("")  # A task without a workload runs whenever it is named.
    benchmarks = [
        each
        for each in BENCHMARKS
        if each.table in tables and each.task in tasks and each.workload in workloads
    ]
    if not benchmarks:
        raise ValueError(f"no benchmark matches all of: {' '.join(sorted(requested_names))}")
    return benchmarks
