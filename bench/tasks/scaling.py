"""How each public call's time grows with ten times the rows, the columns and the units."""

from collections.abc import Iterator

from bench.implementations.public_api import time_calls
from bench.results import Comparison
from bench.session import Session

BASE_SIZE = 10_000, 8, (10, 16)
TENFOLD_SIZES = {
    "rows": (100_000, 8, (10, 16)),
    "columns": (10_000, 80, (10, 16)),
    "units": (10_000, 8, (32, 50)),
}
# Exceeding a CPU cache, or switching to another search method, costs a constant factor.
TOLERANCE = 2
# Below this, a time is call overhead and its ratio is noise.
MIN_SECONDS = 1e-4


def check_growth(session: Session, group: str) -> Iterator[Comparison]:
    directory = session.temporary_directory
    base_results = session.run_job(time_calls, group, *BASE_SIZE, directory)
    tenfold_results = {
        axis: session.run_job(time_calls, group, *size, directory)
        for axis, size in TENFOLD_SIZES.items()
    }
    for name, (complexity, seconds) in base_results.items():
        times = {axis: results[name][1] for axis, results in tenfold_results.items()}
        excess = {
            axis: time / max(seconds, MIN_SECONDS) / 10 ** complexity.count(axis[0])
            for axis, time in times.items()
        }
        yield Comparison(
            seconds,
            ratio=max(excess.values()),
            target=TOLERANCE,
            is_cost_ratio=True,
            case=name,
            notes=[f"{axis} x{time / seconds:.1f}" for axis, time in times.items()],
            violations=[f"excess growth in {axis}" for axis in excess if excess[axis] > TOLERANCE],
        )
