"""One column of a frame or an array, with the same interface for every library."""

import functools
import sys
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._extras import require
from .._types import Array
from ._arrays import as_numbers
from ._schema import Level, as_level
from ._table import ColumnView

# What pandas infers for a column of Python objects that are all numbers or nulls.
NUMERIC_OBJECT_KINDS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


class Column(ABC):
    """`kind` is "number", "list", "text", "category", or the name of an unsupported type."""

    def __init__(self, name: object, values: Any) -> None:
        self.name, self.values = name, values
        self.kind = self._classify()

    @abstractmethod
    def _classify(self) -> str: ...

    @abstractmethod
    def view_numbers(self) -> ColumnView:
        """Return the values of the kind "number", without a copy if the core reads their type."""

    @abstractmethod
    def _factorize(self) -> tuple[Array, list[Any]]: ...

    @functools.cached_property
    def factors(self) -> tuple[Array, list[Any]]:
        """Each row's index, or -1 for a null, in a list of values that may have unused entries."""
        return self._factorize()

    def has_values(self) -> bool:
        """Return whether any row is not null."""
        return any(as_level(value) is not None for value in self.values)

    @functools.cached_property
    def lists(self) -> Array:
        """The values of the kind "list", one per row. A null or empty list is a row of NaN."""
        lengths, elements = self._flatten_lists()
        sizes = np.unique(lengths[lengths > 0])
        if len(sizes) > 1:
            raise ValueError(
                f"column {self.name!r} has lists of {sizes[0]} and of {sizes[-1]} values, "
                "expected one length"
            )
        rows = as_numbers(elements, f"column {self.name!r}")
        if rows.ndim != 1:
            raise TypeError(f"column {self.name!r} contains nested lists: flatten them")
        rows = rows.reshape(np.count_nonzero(lengths), sizes.sum())
        if len(rows) == len(lengths):
            return rows
        padded = np.full((len(lengths), sizes.sum()), np.nan, np.result_type(rows, np.float32))
        padded[lengths > 0] = rows
        return padded

    def _flatten_lists(self) -> tuple[Array, Any]:
        """Return each row's length, and all elements."""
        lists = [np.asarray(row) if _is_list(row) else () for row in self.values]
        if any(not _is_list(row) and as_level(row) is not None for row in self.values):
            raise TypeError(f"column {self.name!r} contains both lists and other values")
        nonempty: list[Any] = [row for row in lists if len(row)]
        return np.fromiter(map(len, lists), np.int64), np.concatenate(nonempty or [[]])


class NumpyColumn(Column):
    def _classify(self) -> str:
        kind = self.values.dtype.kind
        if kind == "O":
            return _classify_objects(self.values) or "number"
        return "number" if kind in "fiub" else "text" if kind in "UT" else self.values.dtype.name

    def view_numbers(self) -> ColumnView:
        return ColumnView(as_numbers(self.values, f"column {self.name!r}"))

    def _factorize(self) -> tuple[Array, list[Any]]:
        if self.values.dtype.kind != "O":
            distinct, indices = np.unique(self.values, return_inverse=True)
            return indices, distinct.tolist()
        index_by_level: dict[Level, int] = {}
        levels = map(as_level, self.values)
        codes = [index_by_level.setdefault(level, len(index_by_level)) for level in levels]
        return np.array(codes, np.int64), list(index_by_level)


class PandasColumn(Column):
    def _classify(self) -> str:
        pandas, dtype = sys.modules["pandas"], self.values.dtype
        if dtype.kind in "fiub":
            return "number"
        if isinstance(dtype, pandas.CategoricalDtype):
            return "category"
        inferred = pandas.api.types.infer_dtype(self.values, skipna=True)
        if inferred in NUMERIC_OBJECT_KINDS or inferred == "string":
            return "text" if inferred == "string" else "number"
        return (inferred.startswith("mixed") and _classify_objects(self.values)) or str(dtype)

    def view_numbers(self) -> ColumnView:
        dtype, array = self.values.dtype, self.values.array
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return ColumnView(as_numbers(self.values.to_numpy(), "X"))
        # pandas has no public access to the buffers of a nullable array.
        if isinstance(mask := getattr(array, "_mask", None), np.ndarray):
            return ColumnView(array._data, mask if mask.any() else None)
        return ColumnView(self.values.to_numpy(np.float64, na_value=np.nan))

    def has_values(self) -> bool:
        return bool(self.values.notna().any())

    def _factorize(self) -> tuple[Array, list[Any]]:
        if self.kind == "category":
            return self.values.array.codes, self.values.dtype.categories.tolist()
        codes, distinct = self.values.factorize()
        return codes, distinct.tolist()


class PolarsColumn(Column):
    def _classify(self) -> str:
        polars, dtype = sys.modules["polars"], self.values.dtype
        if dtype.is_numeric() or dtype in (polars.Boolean, polars.Null):
            return "number"
        if isinstance(dtype, polars.Categorical | polars.Enum):
            return "category"
        if isinstance(dtype, polars.List | polars.Array) and not dtype.inner.is_nested():
            return "list"
        return "text" if dtype == polars.String else str(dtype)

    def view_numbers(self) -> ColumnView:
        polars, dtype = sys.modules["polars"], self.values.dtype
        if dtype in (polars.Boolean, polars.Null):
            return ColumnView(self.values.cast(polars.UInt8))
        is_readable = dtype not in (polars.Decimal, polars.Int128, polars.UInt128)
        return ColumnView(self.values if is_readable else self.values.cast(polars.Float64))

    def has_values(self) -> bool:
        return bool(self.values.null_count() < len(self.values))

    def _factorize(self) -> tuple[Array, list[Any]]:
        polars, values = sys.modules["polars"], self.values
        if self.kind == "text":
            values = values.cast(polars.Categorical(polars.Categories.random()))
        elif self.kind != "category":
            distinct = values.drop_nulls().unique().sort()
            ranks = values.rank("dense").cast(polars.Int64).fill_null(0)
            return ranks.to_numpy() - 1, distinct.to_list()
        is_enum = isinstance(values.dtype, polars.Enum)
        distinct = values.dtype.categories if is_enum else values.dtype.categories.to_series()
        return values.to_physical().cast(polars.Int32).fill_null(-1).to_numpy(), distinct.to_list()

    def _flatten_lists(self) -> tuple[Array, Any]:
        values = self.values
        lengths = (values.list if values.dtype == sys.modules["polars"].List else values.arr).len()
        lengths = lengths.fill_null(0)
        elements = (values if lengths.min() else values.filter(lengths > 0)).explode()
        return lengths.to_numpy().astype(np.int64), elements.to_numpy()


class ArrowColumn(Column):
    def _classify(self) -> str:
        types, dtype = sys.modules["pyarrow"].types, self.values.type
        if self._is_readable() or types.is_decimal(dtype) or str(dtype) in ("bool", "null"):
            return "number"
        if types.is_dictionary(dtype):
            return "category"
        if types.is_list(dtype) or types.is_large_list(dtype) or types.is_fixed_size_list(dtype):
            return "list"
        return "text" if str(dtype) in ("string", "large_string", "string_view") else str(dtype)

    def _is_readable(self) -> bool:
        types = sys.modules["pyarrow"].types
        return bool(types.is_floating(self.values.type) or types.is_integer(self.values.type))

    def view_numbers(self) -> ColumnView:
        if self._is_readable():
            return ColumnView(self.values)
        is_decimal = sys.modules["pyarrow"].types.is_decimal(self.values.type)
        return ColumnView(self.values.cast("float64" if is_decimal else "uint8", safe=False))

    def has_values(self) -> bool:
        return bool(self.values.null_count < len(self.values))

    def _factorize(self) -> tuple[Array, list[Any]]:
        encoded = self.values if self.kind == "category" else self.values.dictionary_encode()
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        indices = encoded.indices.cast("int32")
        indices = indices.fill_null(-1) if indices.null_count else indices
        return indices.to_numpy(), encoded.dictionary.to_pylist()

    def _flatten_lists(self) -> tuple[Array, Any]:
        compute = require("pyarrow.compute")
        lengths = compute.list_value_length(self.values).fill_null(0)
        return lengths.to_numpy(), compute.list_flatten(self.values).to_numpy()


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _classify_objects(values: Any) -> str | None:
    """Return "list" or "text" if any of the Python objects is one."""
    for value in values:
        if isinstance(value, str):
            return "text"
        if _is_list(value):
            return "list"
    return None
