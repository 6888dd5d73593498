"""Compares calls from C++ with the same calls from Python."""

import sys
from collections.abc import Iterator

import numpy as np

from bench.cache import CACHE_DIRECTORY
from bench.implementations import somite_calls
from bench.measure import Measurement
from bench.results import Comparison
from bench.session import ROOT, Session
from bench.tasks.compare import compare_results
from bench.workloads import Workload

BUILD_DIRECTORY = CACHE_DIRECTORY / "cpp"


def build_programs(session: Session) -> None:
    python = f"-DPython_EXECUTABLE={sys.executable}"  # Its packages contain the header libraries.
    options = python, "-DCMAKE_UNITY_BUILD=ON", "-DSOMITE_CUDA=OFF"
    session.run_command("cmake", "-S", ROOT / "bench" / "cpp", "-B", BUILD_DIRECTORY, *options)
    session.run_command("cmake", "--build", BUILD_DIRECTORY, f"-j{session.thread_count}")


def compare_with_python(session: Session, workload: Workload) -> Iterator[Comparison]:
    build_programs(session)
    rows, directory = workload.load_rows(), session.temporary_directory
    rows.tofile(directory / "rows")
    output = session.run_command(
        BUILD_DIRECTORY / "somite_bench", directory, str(rows.shape[1]), str(workload.side)
    )
    seconds = {name: float(time) for name, time in map(str.split, output.splitlines())}
    codebook = np.fromfile(directory / "codebook").reshape(*workload.shape, -1)

    codebook_path = session.prepare_codebook(workload)
    python_results = {
        "winner": session.run_job(somite_calls.time_one_row, workload, codebook_path),
        "predict": session.run_job(somite_calls.time_predict, workload, codebook_path),
        "fit": session.run_job(somite_calls.time_fit, workload),
    }
    for case, python_result in python_results.items():
        result = Measurement(seconds[case])
        if case != "fit":
            winners = np.fromfile(directory / case, np.int64)
            queries = rows[:: len(rows) // len(winners)][: len(winners)]
            result.store_sample(queries, winners, codebook)
        elif not np.array_equal(codebook, python_result.codebook):
            result.errors.append("the codebook differs from the one that Python trains")
        yield compare_results(result, {"Python": python_result}, case=case)
