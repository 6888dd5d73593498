"""pandas, polars and Arrow frames: their column names, and their columns."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._types import Array, Data, Names
from ._arrays import as_array, as_numbers
from ._columns import ArrowColumn, Column, NumpyColumn, PandasColumn, PolarsColumn

# A slice has about this many values, but enough rows to amortize the library's per-column cost.
_SLICE_VALUE_COUNT = 1 << 21
_MIN_SLICE_ROW_COUNT = 8192
# Up to this many rows, copying a pandas frame is faster than accessing each of its columns.
_MAX_COPIED_ROW_COUNT = 8192


def is_frame(X: Data) -> bool:
    """Return whether `X` is a pandas, polars or Arrow frame, without importing any of them."""
    return get_library(X) is not None


def get_library(X: Data) -> str | None:
    """Return the name of the module whose frame `X` is, if any."""
    for library in ("pandas", "polars"):
        if _is_instance(library, "DataFrame", X):
            return library
    return "pyarrow" if _is_arrow(X) else None


def get_column_labels(frame: Any) -> list[Any]:
    """Return the keys of a frame's columns. Arrow's `columns` are the arrays themselves."""
    return list(frame.column_names if _is_arrow(frame) else frame.columns)


def get_column_names(X: Data) -> list[str] | None:
    """Return a frame's column names. An array or a frame with default labels has none."""
    if type(X) is np.ndarray or not is_frame(X):
        return None
    labels = get_column_labels(X)
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def read_columns(X: Data, names: Names) -> list[Column]:
    """Return a frame's columns in `names`, or all columns if either side has no names."""
    if not is_frame(X):
        # NumPy would convert all values of a list to text if one is text.
        values = np.array(X, object) if isinstance(X, list | tuple) else as_array(X, "X")
        if isinstance(values, np.ma.MaskedArray):
            values = as_numbers(values, "X")
        check_matrix(values)
        return [NumpyColumn(index, column) for index, column in enumerate(values.T)]
    labels = get_column_labels(X)
    indices = select_columns(X, names) or range(len(labels))
    if _is_instance("polars", "DataFrame", X):
        return [PolarsColumn(labels[index], X.to_series(index)) for index in indices]
    if _is_arrow(X):
        table = sys.modules["pyarrow"].table(X)
        return [ArrowColumn(labels[index], table.column(index)) for index in indices]
    is_complete = len(indices) == len(labels)  # `items` is faster than `iloc`.
    series = [column for _, column in X.items()] if is_complete else []
    return [_wrap_series(labels[i], series[i] if series else X.iloc[:, i]) for i in indices]


def read_pandas_matrix(frame: Any, names: Names) -> Array | None:
    """Return a pandas frame's columns in `names` as one array, if that needs no large copy."""
    if not _is_instance("pandas", "DataFrame", frame):
        return None
    is_small = len(frame) <= _MAX_COPIED_ROW_COUNT
    if (indices := select_columns(frame, names)) is not None:
        if not is_small:
            return None
        frame = frame.iloc[:, indices]
    dtypes = set(frame.dtypes)
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return None
    # `to_numpy` returns a view if the frame is stored as one array.
    if not is_small and not np.may_share_memory(*(frame.iloc[:1].to_numpy() for _ in range(2))):
        return None
    dtype = np.result_type(bool, *dtypes)
    return np.asarray(frame.to_numpy(dtype if dtype.itemsize <= 8 else np.float64))


def check_matrix(values: Any) -> None:
    """Raise `ValueError` unless `values` has two dimensions."""
    if values.ndim != 2:
        raise ValueError(
            f"X must be 2-D, rows by columns, but its shape is {values.shape}. Reshape your data: "
            "X.reshape(1, -1) is one row, and X.reshape(-1, 1) is one column"
        )


def iter_row_slices(frame: Any) -> Iterator[Any]:
    """Yield at least one slice of the rows, each small enough to convert."""
    row_count, column_count = frame.shape
    step = max(_SLICE_VALUE_COUNT // max(column_count, 1), _MIN_SLICE_ROW_COUNT)
    indexer = frame.iloc if _is_instance("pandas", "DataFrame", frame) else frame
    for start in range(0, max(row_count, 1), step):
        yield frame if row_count <= step else indexer[start : start + step]


def _is_instance(library: str, class_name: str, X: Data) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), class_name, ()))


def _is_arrow(X: Data) -> bool:
    return _is_instance("pyarrow", "Table", X) or _is_instance("pyarrow", "RecordBatch", X)


def _wrap_series(label: object, series: Any) -> Column:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.ArrowDtype) or getattr(dtype, "storage", None) == "pyarrow":
        return ArrowColumn(label, series.array.__arrow_array__())
    return PandasColumn(label, series)


def select_columns(frame: Any, names: Names) -> list[int] | None:
    """Return the index of each of `names`, or None to take all columns by position."""
    if names is None:
        return None
    frame_names = get_column_names(frame)
    if frame_names is None:
        # A map that was trained on some of a frame's numbered columns has the numbers as names.
        numbers = [str(number) for number in range(frame.shape[1])]
        frame_names = numbers if set(numbers).issuperset(names) else None
    return None if frame_names is None else find_columns(frame_names, names)


def find_columns(frame_names: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Return the index of each name in `frame_names`, or None if the two are equal."""
    counts = Counter(frame_names)
    if missing := [name for name in names if name not in counts]:
        listed = ", ".join(map(repr, missing[:10])) + (", ..." if len(missing) > 10 else "")
        raise ValueError(f"X lacks {len(missing)} of the map's columns: {listed}")
    for name in names:
        if counts[name] > 1:
            raise ValueError(f"X has {counts[name]} columns named {name!r}")
    if list(frame_names) == list(names):
        return None
    index_by_name = {name: index for index, name in enumerate(frame_names)}
    return [index_by_name[name] for name in names]
