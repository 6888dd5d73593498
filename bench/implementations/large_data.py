"""Times somite on data that exceeds a memory limit, and on more than 2^31 rows."""

import resource
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import somite
from bench.cache import CACHE_DIRECTORY, write_atomically
from bench.implementations.somite_calls import attach_winners
from bench.measure import MB, Measurement, measure_call
from bench.workloads import Workload

PATH = CACHE_DIRECTORY / "data" / "large.float32"
FILE_BYTES = 4096 * MB
MEMORY_LIMIT = 500 * MB
CHUNK_ROW_COUNT = 100_000


def prepare_file(workload: Workload) -> None:
    """Fill the file with jittered copies of the workload's rows."""
    if PATH.exists():
        return
    rows, rng = workload.load_rows(), np.random.default_rng(0)
    with write_atomically(PATH) as path, path.open("wb") as file:
        while file.tell() < FILE_BYTES:
            (rows + rng.random(rows.shape, np.float32) / 10).tofile(file)
        file.truncate(FILE_BYTES)


def time_fit_with_memory_limit(
    workload: Workload, fraction: float, is_chunked: bool
) -> Measurement:
    # This limit counts allocated memory, and not the pages of a read-only file.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    column_count = workload.column_count
    row_count = int(fraction * FILE_BYTES / 4 / column_count)
    rows = np.memmap(PATH, np.float32, "r", shape=(row_count, column_count))

    def read_chunks() -> Iterator[Any]:
        with PATH.open("rb") as file:
            for start in range(0, row_count, CHUNK_ROW_COUNT):
                size = min(CHUNK_ROW_COUNT, row_count - start)
                yield np.fromfile(file, np.float32, size * column_count).reshape(size, column_count)

    for _ in read_chunks():  # Fills the page cache, so that disk reads are not timed.
        pass
    data = somite.Chunks(read_chunks) if is_chunked else rows
    result, som = measure_call(lambda: somite.SOM(workload.shape).fit(data))
    result = attach_winners(result, som, rows)
    result.memory_limit = MEMORY_LIMIT / MB
    if not is_chunked:
        result.memory = None  # The resident size would include the file's pages.
    return result


def time_hits() -> Measurement:
    rows, nonzero_count = _create_rows()
    som = somite.SOM.from_codebook(np.array([[[0], [255]]], np.float32))
    result, hits = measure_call(partial(som.hits, rows))
    expected = [len(rows) - nonzero_count, nonzero_count]
    if hits.ravel().tolist() != expected:
        result.errors.append(f"hits are {hits.ravel().tolist()}, expected {expected}")
    return result


def time_epoch() -> Measurement:
    rows, nonzero_count = _create_rows()
    result, som = measure_call(partial(somite.SOM((1, 1), epochs=1, subsample=False).fit, rows))
    mean = 255 * nonzero_count / len(rows)
    if not np.isclose(som.codebook_.item(), mean, rtol=1e-5, atol=0):
        result.errors.append(f"the unit is {som.codebook_.item()}, expected the mean {mean}")
    return result


def _create_rows() -> tuple[Any, int]:
    """Return zeros, which use no memory until written, with non-zero rows after row 2^31."""
    nonzero_count = 1000
    rows = np.zeros((2**31 + 2 * nonzero_count, 1), np.uint8)
    rows[-nonzero_count:] = 255
    return rows, nonzero_count
