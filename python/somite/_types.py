"""Type aliases for signatures."""

from collections.abc import Callable, Sequence
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

#: An array, nested lists, a frame, a sparse matrix, a Dask collection or `Chunks`.
type Data = Any
#: One weight per row: anything array-like, or a Dask array or series.
type Weights = Any
type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Names = Sequence[str] | None
#: `metric(rows, units)` returns their distance matrix.
type MetricFunction = Callable[[Floats, Floats], Any]
#: A constant, or `(start, end)`.
type Schedule = float | Sequence[float] | None
