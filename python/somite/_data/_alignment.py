"""Matching of per-row values to the rows of X, and of per-column values to its columns."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .._types import Data

# Task names of Dask's on-disk and peer-to-peer shuffles, which emit rows in order of arrival.
_UNORDERED_TASKS = ("shuffle-partition-", "shuffle-transfer-", "hash-join-transfer-")


def is_dask_collection(X: Data) -> bool:
    """Return whether `X` is a Dask array, frame or series, without importing Dask."""
    return type(X).__module__.startswith(("dask.", "dask_expr."))


def has_index(data: Any) -> bool:
    """Return whether `data` is a pandas or Dask frame or series."""
    if is_dask_collection(data):
        return hasattr(data, "map_partitions")
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def align_rows(X: Data, values: Any, argument_name: str) -> Any:
    """Return per-row `values` in memory and in the row order of `X`, or raise `ValueError`.

    Rows are matched by position unless both sides have the same index labels in different orders.
    """
    if values is None:
        return None
    if is_dask_collection(values):
        values = require_row_order(values, argument_name).compute()
    if is_dask_collection(X):
        X = require_row_order(X, "X")
    if not (has_index(X) and has_index(values)):
        return values
    index = X.index.compute() if is_dask_collection(X) else X.index
    other = values.index
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return values
    if not (index.isin(other).all() and other.isin(index).all()):
        return values
    # A default index may be a key or a position: `DataFrame(scaler.transform(shuffled))` has one.
    default = sys.modules["pandas"].RangeIndex(len(index))
    if not index.is_unique or index.equals(default) or other.equals(default):
        raise create_index_error(argument_name)
    return values.iloc[other.get_indexer(index)]


def create_index_error(argument_name: str) -> ValueError:
    """Return the error for values that could be matched either by index or by position."""
    return ValueError(
        f"{argument_name} has the index labels of X in another order: make it a column of the same "
        "frame to match rows by label, or convert it to an array to match them by position"
    )


def require_row_order(collection: Any, argument_name: str) -> Any:
    """Return a Dask collection whose row order is the same in every computation, or raise."""
    graph = (collection.optimize(fuse=False) if has_index(collection) else collection).dask
    task_names = {key[0] if isinstance(key, tuple) else key for key in graph}
    if not any(str(name).startswith(_UNORDERED_TASKS) for name in task_names):
        return collection
    message = (
        f"{argument_name} comes from a Dask shuffle (merge, sort_values or set_index), so its row "
        "order differs between computations: call persist() on the shuffled frame first"
    )
    if not getattr(collection, "known_divisions", False):
        raise ValueError(message)
    return collection.map_partitions(_require_increasing_index, message, meta=collection._meta)


def _require_increasing_index(partition: Any, message: str) -> Any:
    if not (partition.index.is_monotonic_increasing and partition.index.is_unique):
        raise ValueError(message)
    return partition


def is_keyed_by_column(feature_weight: Any) -> bool:
    """Return whether `feature_weight` is a mapping or a pandas series."""
    series_type = getattr(sys.modules.get("pandas"), "Series", ())
    return isinstance(feature_weight, (Mapping, series_type))


def align_feature_weight(feature_weight: Any, names: Sequence[str]) -> list[Any]:
    """Return the weights of a mapping or series in the order of `names`. The default is 1."""
    items = list(feature_weight.items())
    weight_by_name = {str(key): weight for key, weight in items}
    if len(weight_by_name) < len(items):
        raise ValueError("feature_weight has more than one value for the same column")
    unknown_names = weight_by_name.keys() - set(names)
    is_numbered = [key for key, _ in items] == list(range(len(items)))
    if is_numbered and not isinstance(feature_weight, Mapping):
        # A series with the default index is an array, unless those numbers are the column names.
        if unknown_names or len(items) != len(names):
            return list(weight_by_name.values())
    elif unknown_names:
        raise ValueError(
            f"feature_weight names the column {min(unknown_names)!r}, which X does not have. "
            "To match columns by position, pass an array"
        )
    return [weight_by_name.get(name, 1.0) for name in names]
