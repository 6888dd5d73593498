"""Operations on the units of a model that several analyses share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import Model
from .._extras import require
from .._types import Array, Floats

#: These compare directions, and are half the squared distance between normalized vectors.
ANGULAR_METRICS = ("cosine", "correlation")
#: These grow as the square of a small displacement.
QUADRATIC_METRICS = (*ANGULAR_METRICS, "tanimoto", "layered")
# The maximum number of values in a temporary array.
_SLICE_VALUE_COUNT = 1 << 20


def iter_slices(row_count: int, column_count: int) -> Iterator[slice]:
    """Split `row_count` rows of `column_count` values into slices of bounded size."""
    step = max(_SLICE_VALUE_COUNT // column_count, 1)
    return (slice(start, min(start + step, row_count)) for start in range(0, row_count, step))


def get_unit_vectors(model: Model) -> Array:
    """Return the codebook with one row per unit."""
    return model.codebook.reshape(-1, model.columns)


def normalize_rows(model: Model, vectors: Array) -> Floats:
    """Return a copy of `vectors` without the norm and offset that the metric ignores."""
    if model.metric not in ANGULAR_METRICS:
        return vectors.astype(np.float64)
    normalized = model.normalize(vectors)
    normalized[np.isnan(vectors)] = np.nan
    return normalized


def build_unit_graph(model: Model) -> Any:
    """Return the symmetric sparse graph of adjacent units, weighted by their vectors' distance."""
    low, high = model.grid.edges().T
    lengths = np.maximum(model.unit_distance(low, high), 0)
    # SciPy's graph routines take 32-bit indices, and keep a stored zero as an edge.
    ends = np.array([np.r_[low, high], np.r_[high, low]], np.int32)
    shape = model.grid.units, model.grid.units
    return require("scipy.sparse").csr_array((np.tile(lengths, 2), ends), shape=shape)
