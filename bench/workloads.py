"""The workloads: a data set, a map size, and a memory layout."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.cache import CACHE_DIRECTORY, write_atomically


@dataclass(frozen=True)
class Workload:
    """Rows from the function `dataset` of `bench.datasets`, on a square map."""

    name: str
    dataset: str
    side: int
    arguments: dict[str, int] = field(default_factory=dict)
    dtype: str = "float32"
    is_fortran_order: bool = False
    is_sparse: bool = False
    max_row_count: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The map's rows and cols."""
        return self.side, self.side

    @property
    def unit_count(self) -> int:
        """The number of units."""
        return self.side**2

    @property
    def path(self) -> Path:
        """The cache file, which workloads with the same data set share."""
        stem = "-".join([self.dataset.partition("_")[2], *map(str, self.arguments.values())])
        return CACHE_DIRECTORY / "data" / f"{stem}.{'npz' if self.is_sparse else 'npy'}"

    def prepare_rows(self) -> None:
        """Write the rows to the cache, unless they are there."""
        if self.path.exists():
            return
        from scipy.sparse import save_npz

        from bench import datasets

        rows = getattr(datasets, self.dataset)(**self.arguments)
        with write_atomically(self.path) as path:
            if self.is_sparse:
                save_npz(path, rows, compressed=False)
            else:
                np.save(path, np.ascontiguousarray(rows, np.float32))

    def load_rows(self) -> Any:
        """Read the rows into memory."""
        if self.is_sparse:
            from scipy.sparse import load_npz

            return load_npz(self.path)
        stored = np.load(self.path, mmap_mode="r")[: self.max_row_count]
        return np.array(stored, self.dtype, order="F" if self.is_fortran_order else "C")

    @property
    def column_count(self) -> int:
        """The number of columns of a dense data set."""
        return int(np.load(self.path, mmap_mode="r").shape[1])

    def get_online_step_count(self) -> int:
        """Return enough steps to amortize initialization, and few enough for the baselines."""
        return int(np.clip(round(3e9 / (self.unit_count * self.column_count), -4), 20_000, 500_000))

    def load_query_rows(self) -> Any:
        """Return up to 1,000 random rows, to be mapped one at a time."""
        rows = self.load_rows()
        return rows[np.random.default_rng(0).permutation(len(rows))[:1000]]

    def load_chunks(self) -> list[Any]:
        """Return the first 50,000 rows, in chunks of 1,000."""
        return np.array_split(self.load_rows()[:50_000], 50)


REFERENCE = (
    Workload("iris", "load_iris", 7),
    Workload("digits", "load_digits", 15),
    Workload("cells-10", "generate_cells", 10),
    Workload("cells-32", "generate_cells", 32),
    Workload("colours", "load_colors", 40),
    Workload("noise", "generate_noise", 32),
    Workload("fashion", "load_fashion", 32),
    Workload("bigmap", "generate_manifold", 100),
    Workload("embeddings", "generate_embeddings", 40),
    Workload("wide", "generate_wide", 10),
)

# These show whether the speedups generalize, so they must not be used for tuning.
HELD_OUT = (
    Workload("patches", "load_patches", 30),
    Workload("sentences", "load_sentences", 25),
    Workload("diamonds", "load_diamonds", 34),
    Workload("flights", "load_flights", 24),
    Workload("pulse", "load_pulse", 36),
)

EDGE_CASES = (
    Workload(
        "300x300", "generate_manifold", 300, {"row_count": 30_000, "column_count": 16, "seed": 6}
    ),
    Workload(
        "20000-columns",
        "generate_manifold",
        16,
        {"row_count": 3_000, "column_count": 20_000, "seed": 7},
    ),
    Workload(
        "2-columns", "generate_manifold", 32, {"row_count": 500_000, "column_count": 2, "seed": 8}
    ),
    Workload("float64", "load_fashion", 32, dtype="float64"),
    Workload("uint8", "load_fashion_bytes", 32, dtype="uint8"),
    Workload("fortran", "load_fashion", 32, is_fortran_order=True),
)

TFIDF = Workload("tfidf", "load_tfidf", 20, is_sparse=True)

WORKLOADS = {workload.name: workload for workload in (*REFERENCE, *HELD_OUT, *EDGE_CASES, TFIDF)}
