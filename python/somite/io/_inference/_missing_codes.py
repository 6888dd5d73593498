"""Numbers that encode a missing value, such as -999."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somite.io._options import OptionError

_NINES = np.array([10.0**digit_count - 1 for digit_count in range(2, 11)])
#: 9.9, 9.99, 99.9 and so on, up to the 7 digits that float32 distinguishes from a power of 10.
_DECIMAL_NINES = np.array([_NINES[i] / 10**shift for i in range(6) for shift in range(1, i + 2)])
_CONVENTIONAL_CODES = np.concatenate(
    [
        *(sign * (_NINES + fraction) for sign in (1, -1) for fraction in (0, 0.9, 0.99, 0.999)),
        *(sign * (_NINES[1:4] - 1) for sign in (1, -1)),
        -_DECIMAL_NINES,
        _DECIMAL_NINES[_DECIMAL_NINES > 9.995],  # 9.9 and 9.99 are common prices.
        [-999.25],  # The null value of LAS well logs.
        [-100, -200, -777, -888, -1000, -7777, -8888, -32768, -32767, 32767, 65535, -(2**31)],
    ]
).astype(np.float32)
_MIN_FILL_VALUE = 0.99e20  # netCDF and GRIB files use 1e20 and above
#: Below this magnitude a code is also a common measurement, so it needs more evidence.
_MIN_UNUSUAL_CODE = 500
#: The distance from a code to the other values of its column, as a multiple of their range.
_MIN_RELATIVE_DISTANCE = 2


def parse_missing_codes(missing: Iterable[str]) -> list[float]:
    """Return the values of those entries of `missing` that are numbers."""
    codes = []
    for text in missing:
        with suppress(ValueError):
            codes.append(float(text.replace(",", ".")))
    return codes


def mask_missing_codes(values: NDArray[Any], codes: Sequence[float]) -> NDArray[Any]:
    """Return `values` with NaN in place of `codes`, compared in the precision of `values`."""
    if not codes:
        return values
    with np.errstate(over="ignore"):
        typed_codes = np.array(codes, values.dtype if values.dtype.kind == "f" else np.float64)
    return np.where(np.isin(values, typed_codes), np.nan, values)


def check_undeclared_codes(
    iter_chunks: Callable[[], Iterable[NDArray[Any]]], names: Sequence[str], missing: Sequence[str]
) -> None:
    """Raise if a conventional code is repeated far outside the other values of its column."""
    if "none" in map(str.lower, missing):
        return
    extremes = np.full((2, len(names)), np.nan)
    for chunk in filter(len, iter_chunks()):
        minima, maxima = np.fmin.reduce(chunk), np.fmax.reduce(chunk)
        extremes[:] = np.fmin(extremes[0], minima), np.fmax(extremes[1], maxima)
    with np.errstate(over="ignore"):
        is_code = np.isin(extremes.astype(np.float32), _CONVENTIONAL_CODES)
    is_code |= np.isfinite(extremes) & (np.abs(extremes) > _MIN_FILL_VALUE)
    columns = np.flatnonzero(is_code.any(axis=0))
    if not len(columns):
        return

    codes = np.where(is_code, extremes, np.nan)[:, columns]
    counts = np.zeros(codes.shape, int)
    low = high = np.full(len(columns), np.nan)
    opposite_counts = np.zeros_like(counts)
    row_count = 0
    for chunk in filter(len, iter_chunks()):
        matches = chunk[:, columns] == codes[:, None]
        others = np.where(matches.any(axis=0), np.nan, chunk[:, columns])
        low, high = np.fmin(low, np.fmin.reduce(others)), np.fmax(high, np.fmax.reduce(others))
        counts += matches.sum(axis=1)
        opposite_counts += (chunk[:, columns] == -codes[:, None]).sum(axis=1)
        row_count += len(chunk)
    with np.errstate(over="ignore", invalid="ignore"):
        is_far = np.fmax(low - codes, codes - high) > _MIN_RELATIVE_DISTANCE * (high - low)
    is_fractional = codes != np.rint(codes)
    is_unusual = np.abs(codes) > _MIN_UNUSUAL_CODE
    is_unusual |= is_far & is_fractional & (codes < 0) & (high > low)
    # Where 9.99 is at least as frequent as -9.99, the latter is likely a refund.
    is_far |= (codes < 0) & (low >= 0) & ~(is_fractional & (opposite_counts >= counts))
    is_frequent = (counts >= max(3, row_count / 100)) & (high > low)
    totals: Counter[float] = Counter()
    for side, index in np.argwhere(is_far & (is_frequent | is_unusual)):
        code = float(codes[side, index])
        totals[code] += counts[side, index]
        if totals[code] > 1:
            text = str(np.float32(code) if chunk.dtype.char == "f" else code).removesuffix(".0")
            name = names[int(columns[index])]
            raise OptionError(
                f"the repeated value {text} in column {name!r} is far outside the "
                f"other values ({low[index]:g} to {high[index]:g})",
                missing=f"{text} if it means a missing value, or to none if it is a measurement",
            )
