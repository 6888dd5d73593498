"""Runs Python flowsom on FCS files, in the second environment: see bench/cytometry.py."""

import sys
import time
from pathlib import Path

import flowsom
import numpy as np


def find_clusters(path: Path, cluster_count: int, cell_count: int | None = None) -> np.ndarray:
    cells = flowsom.io.read_FCS(str(path))
    if cell_count is not None:
        cells = cells[:cell_count].copy()
    cells.X = np.arcsinh(cells.X / 5)
    result = flowsom.FlowSOM(cells, n_clusters=cluster_count, xdim=10, ydim=10, seed=0)
    return np.asarray(result.metacluster_labels, np.int64)


if __name__ == "__main__":
    cluster_count, paths = int(sys.argv[1]), list(map(Path, sys.argv[2:]))
    find_clusters(paths[0], cluster_count, 1000)  # Numba's compilation is not timed.
    for path in paths:
        start = time.thread_time()  # flowsom runs on this thread, so other load does not count.
        clusters = find_clusters(path, cluster_count)
        np.savez(path.with_suffix(".npz"), clusters=clusters, seconds=time.thread_time() - start)
