"""One run of the benchmark. Each job runs in a separate process, one at a time.

Idle thread pools spin, so two libraries in one process would slow each other down.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.implementations import somite_calls
from bench.measure import Measurement
from bench.workloads import Workload

ROOT = Path(__file__).parents[1]


class WorkerError(Exception):
    """A worker process failed."""


@dataclass
class Session:
    temporary_directory: Path
    thread_count: int
    with_baselines: bool = True
    with_slow_baselines: bool = False
    python_path: Path | None = None  # Replaces PYTHONPATH in the workers.
    _results: dict[str, Any] = field(default_factory=dict)

    def run_job(
        self,
        job: Callable[..., Any],
        *arguments: Any,
        python: Path = Path(sys.executable),
        **keywords: Any,
    ) -> Any:
        """Return the result of `job`, run in a new process. Results are cached by arguments."""
        call = partial(job, *arguments, **dict(sorted(keywords.items())))
        key = repr(call)
        if key not in self._results:
            path = self.temporary_directory / "job.pickle"
            path.write_bytes(pickle.dumps(call))
            self.run_command(python, "-m", "bench.worker", path)
            self._results[key] = pickle.loads(path.read_bytes())
        return self._results[key]

    def run_baselines(
        self, jobs: dict[str, Callable[..., Measurement]], *arguments: Any, **keywords: Any
    ) -> dict[str, Measurement]:
        """Return the measurement of each job, or nothing with `--no-rivals`."""
        if not self.with_baselines:
            return {}
        return {name: self.run_job(job, *arguments, **keywords) for name, job in jobs.items()}

    def copy_without_results(self, **changes: Any) -> Session:
        """Return a session with an empty result cache, for jobs under other conditions."""
        return replace(self, _results={}, **changes)

    def prepare_codebook(self, workload: Workload, metric: str = "euclidean") -> Path:
        """Return the path of the codebook that every search uses: somite's default fit."""
        path = self.temporary_directory / f"{workload.name}-{metric}.npy"
        if not path.exists():
            np.save(path, self.run_job(somite_calls.train_codebook, workload, metric=metric))
        return path

    def run_command(self, *command: str | Path) -> str:
        """Return the output of a program that is limited to this session's thread count."""
        libraries = "OMP", "OPENBLAS", "MKL", "NUMBA"
        variables = {f"{library}_NUM_THREADS": str(self.thread_count) for library in libraries}
        if self.python_path:
            variables["PYTHONPATH"] = str(self.python_path)
        process = subprocess.run(
            command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
        )
        if process.returncode:
            raise WorkerError(process.stderr.strip() or f"exit status {process.returncode}")
        return process.stdout
