"""NumPy's `.npy` files. They need no dependency but NumPy."""

from collections.abc import Iterator
from itertools import islice
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somite._data import Chunks
from somite.io._dataset import MAX_IN_MEMORY_VALUES, Dataset, Labels, check_features
from somite.io._inference._missing_codes import (
    check_undeclared_codes,
    mask_missing_codes,
    parse_missing_codes,
)
from somite.io._inference._names import normalize_column_names, select_columns
from somite.io._options import ModelColumns, ReadOptions
from somite.io._source import Source

_CHUNK_VALUES = 1_000_000
#: Only these are checked for missing-value codes: a full pass costs as much as a training epoch.
_CHECKED_CHUNK_COUNT = 4


def memory_map_npy(source: Source) -> NDArray[Any]:
    """Memory-map the array, so that a false size in the header allocates nothing."""
    try:
        with np.errstate(over="ignore"):
            array: NDArray[Any] = np.lib.format.open_memmap(source.path, mode="r")
    # On Windows, a size beyond the end of the file is an OSError.
    except (ValueError, TypeError, OverflowError, OSError, SyntaxError, TokenError) as error:
        raise ValueError(f"cannot read it as a complete .npy file of numbers ({error})") from None
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise ValueError(f"expected a table of numbers, not {array.dtype} of shape {array.shape}")
    return array


class NpyDataset(Dataset):
    """The first axis indexes rows, so a stack of images has a column for each pixel."""

    def __init__(self, source: Source, options: ReadOptions, model: ModelColumns | None) -> None:
        self._source = source
        self._missing_codes = parse_missing_codes(options.missing)
        array = memory_map_npy(source)
        self.row_count = len(array)
        self.header = normalize_column_names([""] * (array.size // self.row_count))
        self.has_names = False
        self.notes = []
        self.read_options = options.serialize()
        selection = select_columns(self.header, False, options, model)
        self._features = selection.features
        self.columns = [self.header[column] for column in self._features]
        self.excluded_columns = {self.header[c]: reason for c, reason in selection.excluded.items()}
        check_features(self.columns, model)
        check_undeclared_codes(
            lambda: islice(self.iter_chunks(), _CHECKED_CHUNK_COUNT), self.columns, options.missing
        )

    def _iter_slices(self) -> Iterator[NDArray[Any]]:
        # Each slice is a new mapping, so that pages already read do not stay resident.
        step = max(1, _CHUNK_VALUES // len(self.header))
        for start in range(0, self.row_count, step):
            yield memory_map_npy(self._source)[start : start + step].reshape(-1, len(self.header))

    def _select_features(self, rows: NDArray[Any]) -> NDArray[Any]:
        is_identity = self._features == list(range(len(self.header)))
        features = np.asarray(rows) if is_identity else rows[:, self._features]
        return mask_missing_codes(features, self._missing_codes)

    def iter_chunks(self) -> Iterator[NDArray[Any]]:
        return map(self._select_features, self._iter_slices())

    def get_map_input(self) -> Any:
        if self.row_count * len(self.header) > MAX_IN_MEMORY_VALUES:
            return Chunks(self.iter_chunks)
        # The file's dtype is kept, so that the map equals the one that Python trains on the array.
        return self._select_features(memory_map_npy(self._source).reshape(self.row_count, -1))

    def iter_cells(self) -> Iterator[list[list[str]]]:
        return ([column.astype(str).tolist() for column in rows.T] for rows in self._iter_slices())

    def iter_typed_columns(self) -> Iterator[list[NDArray[Any]]]:
        for rows in self._iter_slices():
            # Arrow has only the native byte order, and no long double.
            dtype = rows.dtype.newbyteorder("=") if rows.itemsize <= 8 else np.dtype(np.float64)
            yield list(np.ascontiguousarray(rows.T, dtype))

    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        columns = [int(name.removeprefix("x")) for name in names]
        for rows in self._iter_slices():
            yield dict(zip(names, rows[:, columns].T.astype(str).astype(object), strict=True))
