"""An AnnData as the table in its `X`, with `var_names` as the column names."""

import sys
from typing import Any

import numpy as np

from .._types import Data, Names
from ._frames import select_columns

# A matrix on disk is read about this many values at a time.
_SLICE_VALUE_COUNT = 1 << 22


def is_anndata(X: Data) -> bool:
    """Return whether `X` is an AnnData, without importing anndata."""
    return isinstance(X, getattr(sys.modules.get("anndata"), "AnnData", ()))


def get_var_names(X: Any) -> Names:
    """Return the column names. The default ones, "0", "1" and so on, count as none."""
    names = list(map(str, X.var_names))
    return None if names == list(map(str, range(len(names)))) else names


def get_slice_row_count(X: Any) -> int | None:
    """Return the number of rows to read at a time, or None if the matrix is in memory."""
    is_lazy = X.isbacked or hasattr(X.X, "compute")
    return max(_SLICE_VALUE_COUNT // max(X.shape[1], 1), 1) if is_lazy else None


def read_anndata(X: Any, names: Names, rows: slice | None = None) -> Any:
    """Return the rows as a pandas frame or, if they are sparse, a matrix of the columns `names`."""
    matrix = X.X
    if matrix is None:
        raise ValueError("the AnnData has no X: pass one of its layers")
    if rows is not None or X.isbacked:
        matrix = matrix[rows or slice(None)]
    matrix = matrix.compute() if hasattr(matrix, "compute") else matrix
    pandas, var_names = sys.modules["pandas"], get_var_names(X)
    if isinstance(matrix, np.ndarray):
        return pandas.DataFrame(np.asarray(matrix), columns=var_names, copy=False)
    indices = select_columns(pandas.DataFrame(columns=var_names or range(X.shape[1])), names)
    return matrix if indices is None else matrix[:, indices]
