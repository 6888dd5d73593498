"""Parsed numbers in a temporary binary file, so that later passes need no parsing or memory."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray


class _Entry(NamedTuple):
    offset: int
    row_count: int
    columns: NDArray[np.intp]
    dtype: np.dtype[np.floating]


class Spool:
    """Blocks of columns, which are identified by their positions in the table."""

    def __init__(self, file: IO[bytes], start: int) -> None:
        """Discard `file` from the byte `start` on. Other tables may own the bytes before it."""
        file.truncate(start)
        self._file = file
        self._entries: list[_Entry] = []
        self._dtype: np.dtype[np.floating] = np.dtype(np.float32)

    def append_block(self, columns: Mapping[int, NDArray[np.floating]], row_count: int) -> None:
        """Add a block. A column that it omits reads back as NaN."""
        self._dtype = np.result_type(self._dtype, *{values.dtype for values in columns.values()})
        offset = self._file.seek(0, io.SEEK_END)
        self._entries.append(_Entry(offset, row_count, np.fromiter(columns, np.intp), self._dtype))
        for values in columns.values():
            self._file.write(np.ascontiguousarray(values, self._dtype).data)
        self._file.flush()

    def iter_blocks(self, columns: Sequence[int]) -> Iterator[NDArray[np.floating]]:
        """Yield each block as an array of rows by `columns`."""
        for entry in self._entries:
            shape = (len(entry.columns), entry.row_count)
            stored = np.empty(shape, self._dtype)
            if stored.size:  # a new mapping each time, so that its pages do not stay resident
                mapped = np.memmap(self._file, entry.dtype, "r", entry.offset, shape)
                stored = np.asarray(mapped, self._dtype)
            if not np.array_equal(entry.columns, columns):
                by_column = dict(zip(entry.columns.tolist(), stored, strict=True))
                missing = np.full(entry.row_count, np.nan, self._dtype)
                selected = [by_column.get(column, missing) for column in columns]
                stored = np.stack(selected) if selected else stored[:0]
            yield stored.T
