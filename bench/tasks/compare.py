"""Turns measurements into a comparison, and checks their results."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench import check
from bench.measure import Measurement
from bench.results import Comparison
from bench.session import Session
from bench.workloads import Workload


class Benchmark(NamedTuple):
    table: str
    task: str
    workload: str
    run: Callable[[Session], Iterator[Comparison]]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.table, self.task, self.workload


def compare_results(
    result: Measurement,
    baselines: dict[str, Measurement],
    target: float | None = None,
    *,
    is_cost_ratio: bool = False,
    case: str = "",
    trained_on: Workload | None = None,
) -> Comparison:
    """Compare somite's `result` with the fastest baseline. `trained_on` adds each map's quality."""
    row = Comparison(result.seconds, target=target, is_cost_ratio=is_cost_ratio, case=case)
    row.related_seconds = result.related_seconds
    row.errors += result.errors
    if result.winners is not None and (wrong_count := check.count_wrong_winners(result)):
        row.errors.append(f"{wrong_count} of {len(result.winners)} winners are wrong")
    row.memory, row.memory_limit = result.memory, result.memory_limit
    if row.memory and row.memory_limit and row.memory > row.memory_limit:
        row.violations.append(f"over the memory limit of {row.memory_limit:.0f} MB")
    if trained_on:
        row.quality.append(check.compute_quality(trained_on, result.codebook))
    if not baselines:
        return row

    row.baseline_results = {name: baseline.seconds for name, baseline in baselines.items()}
    row.baseline = min(row.baseline_results, key=row.baseline_results.__getitem__)
    best = baselines[row.baseline]
    row.is_extrapolated = best.is_extrapolated
    row.ratio = result.seconds / best.seconds if is_cost_ratio else best.seconds / result.seconds
    if best.winners is not None and (wrong_count := check.count_wrong_winners(best)):
        row.notes.append(f"{row.baseline}: {wrong_count} of {len(best.winners)} winners are wrong")
    if trained_on and best.codebook is not None:
        row.quality.append(check.compute_quality(trained_on, best.codebook))
    return row


def convert_to_rate(row: Comparison, steps: int) -> Comparison:
    """Convert the times of an online fit to steps per second."""
    row.unit = "steps/s"
    row.somite_result = row.somite_result and steps / row.somite_result
    row.baseline_results = {name: steps / time for name, time in row.baseline_results.items()}
    row.notes.append(f"{steps:,} steps")
    return row
