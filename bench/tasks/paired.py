"""Compares this checkout with another build of somite, in alternating processes."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import somite
from bench.implementations import somite_calls
from bench.measure import Measurement
from bench.results import Comparison
from bench.session import Session
from bench.tasks.compare import Benchmark, compare_results
from bench.workloads import WORKLOADS, Workload

MAX_SLOWDOWN = 1.05
# Shorter than the default, since the repeats are spread over several processes.
TIMEOUT = 0.25
TABLES = "main", "held-out", "cliffs"


def check_benchmarks(benchmarks: list[Benchmark]) -> None:
    if unsupported := sorted({benchmark.table for benchmark in benchmarks} - {*TABLES}):
        raise ValueError(f"--against supports the tables {TABLES}, got {unsupported}")


def describe_builds(directory: Path) -> str:
    """Name both builds. Raise ValueError if PYTHONPATH does not select the one in `directory`."""
    session = Session(directory, 1, python_path=directory)
    script = "import somite; print(somite.__path__[0])"
    other_path = Path(session.run_command(sys.executable, "-c", script).strip())
    if other_path != directory / "somite":  # An editable install takes precedence over PYTHONPATH.
        raise ValueError(f"with PYTHONPATH={directory}, Python imports somite from {other_path}")
    return f"ratio = time of {somite.__path__[0]} / time of {other_path}"


def pair_benchmarks(
    benchmarks: list[Benchmark], directory: Path, round_count: int
) -> list[Benchmark]:
    """Replace each benchmark's baselines with the build in `directory`."""
    return [
        each._replace(run=partial(_compare_builds, each, directory, round_count))
        for each in benchmarks
    ]


def _compare_builds(
    benchmark: Benchmark, directory: Path, round_count: int, session: Session
) -> Iterator[Comparison]:
    workload = WORKLOADS[benchmark.workload]
    workload.prepare_rows()
    job = _create_job(session, benchmark.task, workload)
    results: dict[Path | None, list[Measurement]] = {None: [], directory: []}
    for round_index in range(round_count):
        # The order alternates, so that a drift in the machine's speed affects both sides equally.
        for python_path in (directory, None) if round_index % 2 else (None, directory):
            worker_session = session.copy_without_results(python_path=python_path)
            results[python_path].append(worker_session.run_job(job, workload, timeout=TIMEOUT))
    result, other = (min(each, key=lambda item: item.seconds) for each in results.values())
    yield compare_results(
        replace(result, related_seconds={}),
        {"other build": replace(other, winners=None)},
        MAX_SLOWDOWN,
        is_cost_ratio=True,
        trained_on=workload if benchmark.task == "fit" else None,
    )


def _create_job(session: Session, task: str, workload: Workload) -> Any:
    if task in ("predict", "one-row"):
        job = somite_calls.time_predict if task == "predict" else somite_calls.time_one_row
        return partial(job, codebook_path=session.prepare_codebook(workload))
    parameters = {
        "epochs": somite_calls.FULL_EPOCHS,
        "fit": {},
        "online": {"algorithm": "online", "steps": workload.get_online_step_count()},
    }
    return partial(somite_calls.time_fit, **parameters[task])
