"""Conversion of labels from any 1-D container to integer codes and names."""

import sys
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .._data import align_rows
from .._types import Data
from ._colors import MAX_CLASS_COUNT
from ._labels import Labels


def encode_labels(X: Data, labels: Any, argument_name: str = "labels") -> Labels:
    """Encode one label per row of `X`. None, NaN, masked values and "" are missing labels."""
    labels = align_rows(X, labels, argument_name)
    values = _convert_to_list(labels, argument_name)
    codes: dict[Any, int] = {}
    try:
        row_codes = np.fromiter((codes.setdefault(v, len(codes)) for v in values), np.int64)
    except TypeError:
        raise ValueError(f"{argument_name} must contain one number or string per row") from None
    distinct = [value for value in codes if not is_missing(value)]
    is_numeric = all(isinstance(v, Real | Decimal) and not isinstance(v, bool) for v in distinct)
    dtype = getattr(labels, "dtype", None)
    if is_numeric:
        distinct.sort()
    elif getattr(dtype, "ordered", False):
        distinct = [value for value in labels.dtype.categories if value in codes]
    elif len(distinct) <= MAX_CLASS_COUNT:
        distinct.sort(key=lambda value: _get_natural_sort_key(_format_label(value)))
    sorted_codes = np.full(len(codes), -1)
    sorted_codes[[codes[value] for value in distinct]] = np.arange(len(distinct))
    if is_numeric and str(dtype).lower().endswith("float32"):
        # As a float64, the float32 0.1 would be formatted as 0.10000000149011612.
        distinct = list(np.array(distinct, np.float32))
    numbers = np.array(distinct, float) if is_numeric else None
    return Labels(sorted_codes[row_codes], list(map(_format_label, distinct)), numbers)


def _convert_to_list(labels: Any, argument_name: str) -> list[Any]:
    if isinstance(labels, str | bytes | Mapping | Set) or not isinstance(labels, Iterable):
        kind = type(labels).__name__
        raise TypeError(f"{argument_name} must be a sequence with one label per row, not {kind}")
    if len(shape := getattr(labels, "shape", (0,))) != 1:
        raise ValueError(f"{argument_name} must be 1-D, but its shape is {tuple(shape)}")
    values = list(_convert_to_python(labels))
    # A 0-D tensor is hashed by identity, so each would become a distinct label.
    wrapper_types = {t for t in set(map(type, values)) if _is_array_type(t)}
    if wrapper_types:
        return [_convert_to_python(v) if type(v) in wrapper_types else v for v in values]
    return values


def _is_array_type(value_type: type) -> bool:
    has_protocol = any(hasattr(value_type, name) for name in ("__array__", "tolist", "as_py"))
    return has_protocol and not issubclass(value_type, np.generic)


def _convert_to_python(data: Any) -> Any:
    """Return an array, tensor, series or Arrow scalar as Python objects, with None if masked."""
    if isinstance(data, np.ndarray) and data.dtype in ("M8[ns]", "m8[ns]"):
        # tolist converts nanoseconds to integers.
        data = data.astype(f"{data.dtype.kind}8[us]")
    for method in ("tolist", "to_list", "to_pylist", "as_py"):
        if hasattr(data, method):
            return getattr(data, method)()
    return _convert_to_python(np.asarray(data)) if hasattr(data, "__array__") else data


def is_missing(value: Any) -> bool:
    """Return whether a scalar is None, NaN, a null or an empty string."""
    if isinstance(value, str | bytes):
        return len(value) == 0
    pandas_null = getattr(sys.modules.get("pandas"), "NA", None)
    return value is None or value is pandas_null or bool(value != value)  # NaN or NaT.


def _format_label(value: Any) -> str:
    if isinstance(value, float | np.floating):
        # An integer column with missing values has a float type.
        is_integer = float(value).is_integer() and abs(float(value)) < 1e16
        return f"{value:.0f}" if is_integer else str(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _get_natural_sort_key(text: str) -> tuple[int, str]:
    """Sort "9" before "10", and numbers before other text."""
    return (len(text), text) if text.isdecimal() else (1 << 30, text.casefold())
