"""Measures time and peak memory, in the same way for somite and the baselines."""

import ctypes
import gc
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

MB = 2**20
DEFAULT_TIMEOUT = 1.5


@dataclass
class Measurement:
    """A worker process's result: the cost of a call, and enough of its output to check it."""

    seconds: float
    memory: float | None = None  # Peak MB above the input, during the first call.
    memory_limit: float | None = None
    is_extrapolated: bool = False  # `seconds` is extrapolated from a smaller job.
    codebook: Any = None  # (rows, cols, columns)
    scale: Any = 1.0
    metric: str = "euclidean"
    sample: Any = None  # A sample of the rows.
    winners: Any = None  # The winners of `sample`.
    related_seconds: dict[str, float] = field(default_factory=dict)  # Times of related calls.
    errors: list[str] = field(default_factory=list)

    def divide_time(self, divisor: float) -> Measurement:
        """Return a copy with `seconds / divisor`, such as the time per row."""
        return replace(self, seconds=self.seconds / divisor)

    def store_sample(self, rows: Any, winners: Any, codebook: Any) -> None:
        """Store the rows that `choose_sample_indices` selects, and their winners."""
        indices = choose_sample_indices(rows, codebook)
        self.sample, self.winners, self.codebook = rows[indices], winners[indices], codebook


def choose_sample_indices(rows: Any, codebook: Any) -> Any:
    """Return the indices of as many rows as brute force can search in a fraction of a second."""
    size = min(rows.shape[0], np.clip(400_000_000 // codebook.size, 50, 2000))
    return np.sort(np.random.default_rng(0).choice(rows.shape[0], size, replace=False))


def measure_call(
    call: Callable[..., Any],
    setup: Callable[[], Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> tuple[Measurement, Any]:
    """Return the best time of `call` with the peak memory of its first run, and its result.

    `call` is repeated for `timeout / 5` seconds, and then up to five runs within `timeout` seconds.
    `setup` creates a new argument for each run, and is not timed.
    """

    def time_run() -> tuple[float, Any]:
        arguments = (setup(),) if setup else ()
        start = perf_counter()
        result = call(*arguments)
        return perf_counter() - start, result

    initial_memory = _reset_peak_memory()
    start = perf_counter()
    best_seconds, result = time_run()
    memory = max(_read_memory_status("VmHWM") - initial_memory, 0)
    run_count = 1
    while perf_counter() - start < (timeout if run_count < 5 else timeout / 5):
        best_seconds = min(best_seconds, time_run()[0])
        run_count += 1
    return Measurement(best_seconds, memory), result


def _reset_peak_memory() -> float:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Reused free pages would not raise the resident size.
    Path("/proc/self/clear_refs").write_text("5")
    return _read_memory_status("VmRSS")


def _read_memory_status(name: str) -> float:
    kilobytes = re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kilobytes) / 1024
