"""Checks memory, thread scaling and import time against fixed limits."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from bench.implementations.somite_calls import FULL_EPOCHS, time_fit, time_predict
from bench.measure import Measurement
from bench.results import Comparison
from bench.session import Session
from bench.tasks.compare import compare_results
from bench.workloads import Workload

MAX_IMPORT_SECONDS = 0.03
# An installed package has bytecode, so the first repeat writes it.
IMPORT_SCRIPT = """
import numpy, sys, time
sys.dont_write_bytecode, sys.pycache_prefix = False, sys.argv[1]
start = time.perf_counter()
import somite
print(time.perf_counter() - start)
"""


def check_memory(session: Session, workload: Workload) -> Iterator[Comparison]:
    steps = workload.get_online_step_count()
    calls = _create_calls(session, workload)
    calls["online"] = partial(session.run_job, time_fit, workload, algorithm="online", steps=steps)
    for case, call in calls.items():
        result = call()
        assert result.memory is not None
        assert result.memory_limit is not None
        yield _compare_with_limit(result.memory, result.memory_limit, unit="MB", case=case)


def compare_thread_counts(session: Session, workload: Workload) -> Iterator[Comparison]:
    for case, call in _create_calls(session, workload).items():
        yield compare_results(call(n_threads=2), {"one thread": call(n_threads=1)}, 1.8, case=case)


def compare_under_load(session: Session, workload: Workload) -> Iterator[Comparison]:
    """Compare the default thread count with one thread, while another process occupies a core."""
    calls = _create_calls(session.copy_without_results(), workload)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load_process:
        try:
            pairs = {case: (call(), call(n_threads=1)) for case, call in calls.items()}
        finally:
            load_process.kill()
    for case, (result, serial) in pairs.items():
        yield compare_results(result, {"one thread": serial}, 1.3, is_cost_ratio=True, case=case)


def check_import_time(session: Session) -> Iterator[Comparison]:
    command = sys.executable, "-c", IMPORT_SCRIPT, session.temporary_directory
    seconds = min(float(session.run_command(*command)) for _ in range(10))
    yield _compare_with_limit(seconds, MAX_IMPORT_SECONDS, case="after NumPy")


def _create_calls(session: Session, workload: Workload) -> dict[str, Callable[..., Measurement]]:
    codebook_path = session.prepare_codebook(workload)
    return {
        "predict": partial(session.run_job, time_predict, workload, codebook_path),
        "epochs": partial(session.run_job, time_fit, workload, **FULL_EPOCHS),
        "fit": partial(session.run_job, time_fit, workload),
    }


def _compare_with_limit(cost: float, limit: float, **fields: Any) -> Comparison:
    return Comparison(
        cost, "limit", {"limit": limit}, ratio=cost / limit, target=1, is_cost_ratio=True, **fields
    )
