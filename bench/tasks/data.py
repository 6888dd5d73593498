"""Other inputs: weights, metrics, sparse rows and large data."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from bench import check
from bench.implementations import baseline_search, baseline_training, large_data
from bench.implementations.somite_calls import (
    FULL_EPOCHS,
    time_dask_epochs,
    time_fit,
    time_partial_fit,
    time_predict,
    train_codebook,
)
from bench.results import Comparison
from bench.session import Session
from bench.tasks.compare import compare_results, convert_to_rate
from bench.workloads import Workload


def compare_weights(session: Session, workload: Workload) -> Iterator[Comparison]:
    """Use `sample_weight`, `scale` and `feature_weight` together, within the memory limit."""
    result = session.run_job(time_fit, workload, is_weighted=True, **FULL_EPOCHS)
    baselines = {"unweighted": session.run_job(time_fit, workload, **FULL_EPOCHS)}
    yield compare_results(result, baselines, is_cost_ratio=True, case="epochs")


def compare_metrics(session: Session, workload: Workload) -> Iterator[Comparison]:
    # Without a matrix product, the baselines would take minutes on all rows.
    max_row_count = 4_000_000_000 // (workload.unit_count * workload.column_count)
    for metric in "cosine", "correlation", "manhattan", "chebyshev":
        is_angular = metric in baseline_search.ANGULAR_METRICS
        subset = workload if is_angular else replace(workload, max_row_count=max_row_count)
        jobs = baseline_search.DENSE_JOBS if is_angular else baseline_search.INDEX_JOBS
        codebook_path = session.prepare_codebook(subset, metric=metric)
        baselines = session.run_baselines(jobs, subset, codebook_path, metric=metric)
        result = session.run_job(time_predict, subset, codebook_path, metric=metric)
        row = compare_results(result, baselines, 2, case=metric)
        if not is_angular:
            row.notes.append(f"{len(subset.load_rows()):,} rows")
        yield row


def compare_sparse(session: Session, workload: Workload) -> Iterator[Comparison]:
    def run_baseline(job: Any, *arguments: Any) -> Any:
        return session.run_baselines({"sparse-som": job}, workload, *arguments)

    result = session.run_job(time_fit, workload, **FULL_EPOCHS)
    baselines = run_baseline(baseline_training.time_sparse_som_epochs)
    yield compare_results(result, baselines, 3, case="epochs", trained_on=workload)

    codebook_path = session.prepare_codebook(workload)
    result = session.run_job(time_predict, workload, codebook_path)
    baselines = run_baseline(baseline_search.time_sparse_som_search, codebook_path)
    yield compare_results(result, baselines, 3, case="predict")

    steps = 40_000
    result = session.run_job(time_fit, workload, algorithm="online", steps=steps)
    baselines = run_baseline(baseline_training.time_sparse_som_online, steps)
    row = compare_results(result, baselines, 3, case="online", trained_on=workload)
    yield convert_to_rate(row, steps)


def compare_partial_fit(session: Session, workload: Workload) -> Iterator[Comparison]:
    codebook_path = session.prepare_codebook(workload)
    jobs = {"MiniBatchKMeans": baseline_training.time_kmeans_partial_fit}
    baselines = session.run_baselines(jobs, workload, codebook_path)
    yield compare_results(session.run_job(time_partial_fit, workload, codebook_path), baselines)


def compare_dask(session: Session, workload: Workload) -> Iterator[Comparison]:
    result = session.run_job(time_dask_epochs, workload, session.thread_count)
    baselines = {"one process": session.run_job(time_fit, workload, **FULL_EPOCHS)}
    row = compare_results(result, baselines, is_cost_ratio=True, case="epochs", trained_on=workload)
    if row.quality[0][0] > 1.01 * row.quality[1][0]:
        row.errors.append("the quantization error is over 1% higher than in one process")
    yield row


def compare_out_of_core(session: Session, workload: Workload) -> Iterator[Comparison]:
    large_data.prepare_file(workload)
    in_memory_error, _ = check.compute_quality(workload, session.run_job(train_codebook, workload))
    for case, is_chunked in ("4 GB, memory map", False), ("4 GB, Chunks", True):
        result, subset_result = (
            session.run_job(large_data.time_fit_with_memory_limit, workload, fraction, is_chunked)
            for fraction in (1, 0.1)
        )
        baselines = {"a tenth of the rows": subset_result}
        row = compare_results(
            result, baselines, 10, is_cost_ratio=True, case=case, trained_on=workload
        )
        if row.quality[0][0] > 1.05 * in_memory_error:
            row.errors.append("the quantization error is over 5% higher than for rows in memory")
        yield row


def check_large_counts(session: Session) -> Iterator[Comparison]:
    for case, job in ("hits", large_data.time_hits), ("one epoch", large_data.time_epoch):
        row = compare_results(session.run_job(job), {}, case=f"2^31 + 2,000 rows, {case}")
        row.notes += [] if row.errors else ["the result is correct"]
        yield row
