"""Layers, DTW and Tanimoto, each against the fastest other way to compute them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.cache import TORCH_PYTHON
from bench.implementations import metric_jobs
from bench.measure import Measurement
from bench.results import Comparison
from bench.session import Session
from bench.tasks.compare import compare_results


def compare_layers(session: Session) -> Iterator[Comparison]:
    jobs = {
        f"supersom, {mode}": partial(metric_jobs.fit_supersom, mode=mode)
        for mode in ("online", "pbatch")
    }
    for metric in "euclidean", "manhattan":
        metrics = "euclidean", metric, "euclidean"
        result = session.run_job(metric_jobs.fit_layers, metrics)
        yield compare_results(result, session.run_baselines(jobs, metrics), 50, case=metric)


def compare_dtw(session: Session) -> Iterator[Comparison]:
    jobs = {
        f"dtaidistance, {method}": partial(metric_jobs.predict_dtaidistance, method=method)
        for method in ("matrix", "pruned", "search")
    }
    for kind in "walks", "noise":
        result = session.run_job(metric_jobs.predict_series, kind)
        path = _save_codebook(session, result, kind)
        baselines = session.run_baselines(jobs, kind, path, python=TORCH_PYTHON)
        yield _compare_winners(result, baselines, 10, kind)


def compare_tanimoto(session: Session) -> Iterator[Comparison]:
    jobs = {
        "SciPy": partial(metric_jobs.predict_by_product, uses_scipy=True),
        "NumPy": partial(metric_jobs.predict_by_product, uses_scipy=False),
    }
    for case in "sparse", "dense":
        result = session.run_job(metric_jobs.predict_fingerprints, case == "sparse")
        path = _save_codebook(session, result, "fingerprints")
        baselines = session.run_baselines(jobs, path, case == "sparse")
        yield _compare_winners(result, baselines, 4, case)


def _save_codebook(session: Session, result: Measurement, name: str) -> Path:
    path = session.temporary_directory / f"{name}.npy"
    np.save(path, result.codebook)
    return path


def _compare_winners(
    result: Measurement, baselines: dict[str, Measurement], target: float, case: str
) -> Comparison:
    """Compare the times, and the winners with each baseline's, which may flip near ties."""
    timings = {name: replace(baseline, winners=None) for name, baseline in baselines.items()}
    row = compare_results(replace(result, winners=None), timings, target, case=case)
    for name, baseline in baselines.items():
        count = len(baseline.winners)
        if different_count := np.count_nonzero(result.winners[:count] != baseline.winners):
            messages = row.notes if different_count <= count / 100 else row.errors
            messages.append(f"{different_count} of {count} winners differ from {name}")
    return row
