"""Arrays and JSON as compressed base64 strings, which `unpackContent` in content.js decodes."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._types import Array

type Packed = dict[str, Any]

#: The uncompressed size limit of the codebook, and separately of the example rows.
MAX_TABLE_BYTES = 1_800_000
MAX_EXACT_VALUE_COUNT = MAX_TABLE_BYTES // 8


def pack_array(values: ArrayLike, dtype: str) -> Packed:
    """Pack numbers as a flat typed array."""
    return _pack_bytes(np.asarray(values, np.dtype(dtype).newbyteorder("<")).tobytes(), dtype)


def pack_json(value: object) -> Packed:
    """Pack a JSON-serializable value."""
    return _pack_bytes(json.dumps(value, separators=(",", ":")).encode(), "json")


def pack_table(values: Array, level_columns: Sequence[int] = ()) -> Packed:
    """Pack a 2-D array exactly if it is small, or else quantized over each column's range.

    `level_columns` contain level indices, which stay exact.
    """
    values = values.astype(np.float64)
    if values.size <= MAX_EXACT_VALUE_COUNT:
        return {"values": pack_array(values, "float64")}
    has_many_levels = (values[:, list(level_columns)] > 254).any()
    dtype = "uint16" if 2 * values.size <= MAX_TABLE_BYTES or has_many_levels else "uint8"
    low = np.fmin.reduce(values, axis=0)
    step = (np.fmax.reduce(values, axis=0) - low) / (np.iinfo(dtype).max - 1)
    step[list(level_columns)] = 1
    # Level 0 encodes NaN.
    levels = np.nan_to_num(1 + np.rint((values - low) / np.where(step > 0, step, 1)))
    return {
        "values": pack_array(levels, dtype),
        "low": pack_array(low, "float64"),
        "step": pack_array(step, "float64"),
    }


def get_packed_size(value: object) -> int:
    """Return the number of bytes that `value` occupies in the page."""
    return len(json.dumps(value))


def _pack_bytes(data: bytes, type_name: str) -> Packed:
    return {"type": type_name, "packed": base64.b64encode(zlib.compress(data, 4)).decode()}
