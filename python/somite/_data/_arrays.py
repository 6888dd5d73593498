"""Conversion of lists, tensors and masked arrays to NumPy arrays."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from numbers import Complex, Number, Real
from typing import Any

import numpy as np

from .._core import DeviceArray
from .._types import Array, Floats

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__", "__buffer__")
_DLPACK_CUDA_TYPES = (2, 13)  # Device memory and managed memory.


def as_array(data: Any, argument_name: str) -> Array:
    """Return `data` as an array of any dtype. A masked array keeps its mask."""
    if type(data) is np.ndarray:
        return data
    masked_type = _get_masked_array_type()
    if isinstance(data, masked_type):
        return data  # type: ignore[no-any-return]
    if hasattr(data, "detach") and hasattr(data, "cpu"):
        # NumPy reads no tensor that requires a gradient, is on a device, or is bfloat16.
        data = data.detach().cpu()
        return np.asarray(data.float() if "bfloat16" in str(data.dtype) else data)
    if is_cuda_array(data):
        return np.from_dlpack(data, device="cpu")
    if hasattr(data, "data_vars"):
        raise TypeError(f"{argument_name} must be a DataArray, not a Dataset: select a variable")
    item_types = set(map(type, data)) if isinstance(data, list | tuple) else set()
    if any(hasattr(item_type, "detach") for item_type in item_types):
        return np.array([as_array(item, argument_name) for item in data])
    for data_type in (type(data), *item_types):
        _check_array_like(data_type, argument_name)
    if any(issubclass(item_type, masked_type) for item_type in item_types):
        return np.ma.stack(data)
    return np.asarray(data)


def as_numbers(data: Any, argument_name: str) -> Array:
    """Return an array of a dtype that the core reads, with NaN where `data` is masked or None."""
    values = as_array(data, argument_name)
    if type(values) is not np.ndarray:
        mask = np.ma.getmaskarray(values)
        values = as_numbers(np.asarray(values), argument_name)
        return np.where(mask, np.float32(np.nan), values) if mask.any() else values
    dtype = values.dtype
    if dtype.kind in "fiub" and dtype.isbuiltin != 2:
        if dtype.itemsize > 8:
            return values.astype(np.float64)
        return values if dtype.isnative else values.astype(dtype.newbyteorder("="))
    if dtype.name.startswith(("bfloat16", "float8")):  # The types of ml_dtypes, which JAX uses.
        return values.astype(np.float32)
    if dtype.kind != "O":
        raise _create_dtype_error(argument_name, "text" if dtype.kind in "SUT" else dtype.name)
    if values.ndim == 0:
        hint = ". For chunked data, use somite.Chunks" if isinstance(data, Iterator) else ""
        raise TypeError(
            f"{argument_name} must be an array of numbers, not {type(data).__name__}{hint}"
        )
    return _convert_objects(values, argument_name)


def is_cuda_array(data: Any) -> bool:
    """Return whether `data` is an array in the memory of a CUDA device."""
    get_device = getattr(type(data), "__dlpack_device__", None)
    return get_device is not None and get_device(data)[0] in _DLPACK_CUDA_TYPES


def import_cuda_array(data: Any) -> DeviceArray:
    """Return a view of a 2-D CUDA array. Only a bfloat16 tensor is copied, on its device."""
    # PyTorch and CuPy synchronize with the stream of the current device, not of the array's.
    scope = getattr(data, "device", None)
    if hasattr(data, "detach"):
        scope = sys.modules["torch"].cuda.device(data.device)
        data = data.detach().float() if "bfloat16" in str(data.dtype) else data.detach()
    with (
        scope if isinstance(scope, contextlib.AbstractContextManager) else contextlib.nullcontext()
    ):
        return DeviceArray(data)


def _get_masked_array_type() -> Any:
    # numpy.ma is slow to import, and no masked array exists until it is imported.
    return getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())


@functools.lru_cache
def _check_array_like(data_type: type, argument_name: str) -> None:
    """Reject a container that only supports indexing, such as a MuData.

    NumPy would index it recursively, in exponential time if each item is such a container too.
    """
    if (
        hasattr(data_type, "__getitem__")
        and not issubclass(data_type, Sequence)
        and not any(hasattr(data_type, protocol) for protocol in _ARRAY_PROTOCOLS)
    ):
        raise TypeError(
            f"{argument_name} must be an array, not {data_type.__name__}: pass its data array"
        )


def _create_dtype_error(argument_name: str, type_name: str) -> TypeError:
    return TypeError(f"{argument_name} must contain real numbers, but it contains {type_name}")


def _convert_objects(values: Array, argument_name: str) -> Floats:
    pandas_null = getattr(sys.modules.get("pandas"), "NA", None)
    item_types = dict.fromkeys(map(type, values.flat))
    for item_type in item_types:
        # NumPy would also convert text and dates to numbers.
        number_type = Real if issubclass(item_type, Complex) else Number | np.bool_
        if not issubclass(item_type, number_type | None | type(pandas_null)):
            is_text = issubclass(item_type, str | bytes)
            raise _create_dtype_error(argument_name, "text" if is_text else item_type.__name__)
    if pandas_null is not None and type(pandas_null) in item_types:
        values = np.where(sys.modules["pandas"].isna(values), np.nan, values)
    try:
        return values.astype(np.float64)
    except OverflowError as error:
        raise ValueError(
            f"{argument_name} contains a number beyond the range of float64"
        ) from error
