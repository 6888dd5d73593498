"""Compares mapping and training with the fastest baselines."""

from collections.abc import Iterator

import somite
from bench.cache import TORCH_PYTHON
from bench.implementations import baseline_search, baseline_training
from bench.implementations.baseline_training import EPOCHS
from bench.implementations.somite_calls import FULL_EPOCHS, time_fit, time_one_row, time_predict
from bench.measure import Measurement
from bench.results import Comparison
from bench.session import Session
from bench.tasks.compare import compare_results, convert_to_rate
from bench.workloads import EDGE_CASES, HELD_OUT, REFERENCE, Workload

# The minimum speedups, in the order of REFERENCE, and then for held-out data.
TARGETS = {
    "predict": (3, 4, 4, 10, 5, 5, 8, 30, 6, 3, 4),
    "epochs": (12, 5, 6, 15, 75, 6, 12, 40, 8, 4, 6),
    "fit": (7, 4, 30, 80, 175, 16, 30, 60, 16, 4, 10),
    "online": (2, 6, 6, 10, 14, 16, 20, 18, 16, 5, 10),
    "one-row": (2, 2.5, 2.5, 3, 2.5, 3, 5, 4, 3, 2, 2.5),
}


def compare_predict(session: Session, workload: Workload) -> Iterator[Comparison]:
    result = session.run_job(time_predict, workload, session.prepare_codebook(workload))
    baselines = _run_dense_searches(session, workload)
    yield compare_results(result, baselines, _get_target("predict", workload))


def compare_bfloat16(session: Session, workload: Workload) -> Iterator[Comparison]:
    """Compare `predict` with a product that is inexact and finds no minimum."""
    codebook_path = session.prepare_codebook(workload)
    jobs = {"PyTorch": baseline_search.time_torch_bfloat16_product}
    baselines = session.run_baselines(jobs, workload, codebook_path, python=TORCH_PYTHON)
    yield compare_results(session.run_job(time_predict, workload, codebook_path), baselines, 1.5)


def compare_epochs(session: Session, workload: Workload) -> Iterator[Comparison]:
    result = session.run_job(time_fit, workload, **FULL_EPOCHS)
    baselines = _run_fastersom(session, workload)
    yield compare_results(result, baselines, _get_target("epochs", workload), trained_on=workload)
    if session.with_slow_baselines:
        jobs = {
            "XPySom": baseline_training.time_xpysom_epochs,
            "Somoclu": baseline_training.time_somoclu_epochs,
        }
        for name, baseline in session.run_baselines(jobs, workload).items():
            yield compare_results(result, {name: baseline}, case=name)


def compare_epochs_with_searches(session: Session, workload: Workload) -> Iterator[Comparison]:
    """Use one dense search per epoch as a lower bound on any dense library's training time."""
    baselines = {
        f"{name} search x{EPOCHS}": baseline.divide_time(1 / EPOCHS)
        for name, baseline in _run_dense_searches(session, workload).items()
    }
    result = session.run_job(time_fit, workload, **FULL_EPOCHS)
    yield compare_results(result, baselines, _get_target("epochs", workload))


def compare_fit(session: Session, workload: Workload) -> Iterator[Comparison]:
    result, baselines = session.run_job(time_fit, workload), _run_fastersom(session, workload)
    row = compare_results(result, baselines, _get_target("fit", workload), trained_on=workload)
    if baselines:
        (quantization, topographic), (baseline_quantization, baseline_topographic) = row.quality
        if quantization > baseline_quantization:
            row.violations.append("higher quantization error")
        if topographic > baseline_topographic + max(0.02, baseline_topographic / 10):
            row.violations.append("higher topographic error")
    yield row


def compare_online(session: Session, workload: Workload) -> Iterator[Comparison]:
    steps = workload.get_online_step_count()
    result = session.run_job(time_fit, workload, algorithm="online", steps=steps)
    jobs = {"numbasom": baseline_training.time_numbasom_online}
    baselines = session.run_baselines(jobs, workload, steps, python=TORCH_PYTHON)
    jobs = {"sparse-som": baseline_training.time_sparse_som_online}
    baselines |= session.run_baselines(jobs, workload, steps)
    row = compare_results(result, baselines, _get_target("online", workload), trained_on=workload)
    yield convert_to_rate(row, steps)
    if session.with_slow_baselines:
        jobs = {"MiniSom": baseline_training.time_minisom_online}
        baselines = session.run_baselines(jobs, workload, steps)
        yield convert_to_rate(compare_results(result, baselines, case="MiniSom"), steps)


def compare_one_row(session: Session, workload: Workload) -> Iterator[Comparison]:
    codebook_path = session.prepare_codebook(workload)
    jobs = {"NumPy": baseline_search.time_numpy_one_row}
    baselines = session.run_baselines(jobs, workload, codebook_path)
    result = session.run_job(time_one_row, workload, codebook_path)
    yield compare_results(result, baselines, _get_target("one-row", workload))


def _get_target(task: str, workload: Workload) -> float:
    """Return the minimum speedup: 1 for edge cases, and lower for batches without VNNI."""
    if workload in EDGE_CASES:
        return 1
    target = TARGETS[task][-1 if workload in HELD_OUT else REFERENCE.index(workload)]
    if task in ("online", "one-row") or somite.build_info()["simd"] in ("avx512vnni", "amx"):
        return target
    return round(target * 2 / 3, 1)


def _run_dense_searches(session: Session, workload: Workload) -> dict[str, Measurement]:
    if not session.with_baselines:
        return {}
    codebook_path = session.prepare_codebook(workload)
    return session.run_baselines(baseline_search.DENSE_JOBS, workload, codebook_path)


def _run_fastersom(session: Session, workload: Workload) -> dict[str, Measurement]:
    jobs = {"fastersom": baseline_training.time_fastersom_epochs}
    return session.run_baselines(jobs, workload, python=TORCH_PYTHON)
