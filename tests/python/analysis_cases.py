"""Maps, data and references shared by the tests of clusters, measures and estimators."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import somite

METRICS = ["euclidean", "cosine", "correlation", "manhattan", "chebyshev"]


class Layout(NamedTuple):
    shape: tuple
    grid: str = "rect"
    toroidal: bool = False

    def __str__(self):
        return f"{self.shape[0]}x{self.shape[1]}-{self.grid}" + "-torus" * self.toroidal

    def distances(self):
        """Return the grid distances between all units, from the definition of the positions."""
        rows, cols = self.shape
        row, col = np.divmod(np.arange(rows * cols), cols)
        is_hex = self.grid == "hex"
        x = col + 0.5 * (row % 2) * is_hex
        dx, dy = np.abs(x[:, None] - x), np.abs(row[:, None] - row)
        if self.toroidal:
            dx, dy = np.minimum(dx, cols - dx), np.minimum(dy, rows - dy)
        return np.sqrt(dx**2 + dy**2 * (0.75 if is_hex else 1))

    def adjacency(self):
        distances = self.distances()
        return (distances > 0) & (distances < 1.5)


LAYOUTS = [
    Layout((6, 7)),
    Layout((7, 6), "hex"),
    Layout((5, 8), toroidal=True),
    Layout((6, 7), "hex", toroidal=True),
    Layout((1, 30)),
    Layout((1, 30), toroidal=True),
]
every_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=str)
every_metric = pytest.mark.parametrize("metric", METRICS)


def compute_scaled_distances(som, A, B):
    """Return the distances between complete rows, computed by SciPy."""
    if som.metric == "correlation":
        return cdist(A, B, "correlation", w=som.scale_**2)
    metric = "cityblock" if som.metric == "manhattan" else som.metric
    return cdist(A * som.scale_, B * som.scale_, metric)


def get_unit_vectors(som):
    return som.codebook_.reshape(-1, som.n_features_in_).astype(float)


def generate_blobs(count, columns, rows=600, seed=0):
    """Return Gaussian groups of unequal size, at least 10 standard deviations apart."""
    rng = np.random.default_rng(seed)
    while True:
        centers = rng.uniform(-20, 20, (count, columns))
        if (cdist(centers, centers) + 10 * np.eye(count)).min() >= 10:
            break
    groups = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 10)))
    return centers[groups] + rng.standard_normal((rows, columns)), groups


def to_named_frame(X):
    return pd.DataFrame(X, columns=[f"c{i}" for i in range(X.shape[1])])


def split_into_chunks(X):
    return somite.Chunks(lambda: (X[start : start + 17] for start in range(0, len(X), 17)))


#: The same rows in other containers. Frames have their columns reversed, to test matching by name.
FORMS = {
    "pandas": lambda X: to_named_frame(X).iloc[:, ::-1],
    "polars": lambda X: pl.DataFrame(to_named_frame(X).iloc[:, ::-1].to_dict("list")),
    "csr_array": sparse.csr_array,
    "csc_matrix": sparse.csc_matrix,
    "chunks": split_into_chunks,
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
