"""Sparse rows in libsvm's format, with or without a label before the pairs."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import batched, chain, islice
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite.io._dataset import MAX_IN_MEMORY_VALUES, Dataset, Labels, check_features
from somite.io._inference._missing_codes import mask_missing_codes, parse_missing_codes
from somite.io._inference._names import select_columns
from somite.io._options import ModelColumns, OptionError, ReadOptions
from somite.io._source import Source

_MAX_COLUMN_COUNT = 2_000_000
_MAX_DENSE_VALUES = 250_000_000
_CHUNK_ROWS = 10_000
_LABEL = re.compile(r"[+-]?[\w.]*(,[0-9]+)*")
_PAIR = re.compile(r"(0|[1-9][0-9]*|qid):[^\s:,;]+")
#: The start of what `somite map` writes for a libsvm file.
_MAP_HEADER = re.compile(r"label([,\t])values\1unit\1row\1col\1distance")
_TIME = re.compile(r"[0-5]?[0-9]:[0-5][0-9]")


def _iter_records(source: Source) -> Iterator[tuple[int, str, str]]:
    """Yield each row's line number, label and pairs."""
    with source.open_text() as text:
        first_line = text.readline()
        lines: Iterable[str] = chain([first_line], text)
        if header := _MAP_HEADER.match(first_line):
            lines = chain(
                [""], (" ".join(row[:2]) for row in csv.reader(text, delimiter=header[1]))
            )
        for line_number, line in enumerate(lines, start=1):
            if tokens := line.partition("#")[0].split(maxsplit=1):
                label = "" if ":" in tokens[0] else tokens.pop(0)
                yield line_number, label, " ".join(tokens).strip()


def is_libsvm(source: Source) -> bool:
    if source.suffix in (".svm", ".libsvm", ".svmlight"):
        return True
    records = list(islice(_iter_records(source), 20))
    rows = [text.split()[:100] for _, _, text in records]
    pairs = [pair for row in rows for pair in row]
    is_dense = {pair.partition(":")[0] for pair in pairs} in ({"1"}, {"0", "1"}, {"1", "2"})
    if not is_dense and set(map(len, rows)) in ({1}, {2}) and all(map(_TIME.fullmatch, pairs)):
        return False
    has_valid_labels = all(_LABEL.fullmatch(label) for _, label, _ in records)
    return has_valid_labels and bool(pairs) and all(map(_PAIR.fullmatch, pairs))


class _RowStream(io.RawIOBase):
    """The rows as input for scikit-learn's reader. Records the labels and the current line."""

    def __init__(self, source: Source) -> None:
        self.source, self.line = source, 0
        self.labels: list[str] = []

    def __iter__(self) -> Iterator[bytes]:
        for line, label, pairs in _iter_records(self.source):
            self.line = line
            self.labels.append(label)
            yield f"0 {pairs}".encode()


def _load_matrix(source: Source) -> tuple[Any, list[str]]:
    """Return the rows as a CSR matrix whose column `i` is index `i`, and their labels."""
    stream = _RowStream(source)
    try:
        matrix, _ = require("sklearn.datasets").load_svmlight_file(stream, zero_based=True)
    except UnicodeDecodeError:
        raise
    except (ValueError, OverflowError) as error:
        raise ValueError(f"line {stream.line}: expected ascending index:value ({error})") from None
    if not matrix.nnz:
        raise ValueError("the file has no index:value pairs")
    if matrix.shape[1] > _MAX_COLUMN_COUNT:
        raise ValueError(f"index {matrix.shape[1] - 1:,} exceeds the limit, {_MAX_COLUMN_COUNT:,}")
    if np.isinf(matrix.data).any():
        row = np.searchsorted(matrix.indptr, np.isinf(matrix.data).argmax(), side="right") - 1
        line = next(islice(_iter_records(source), int(row), None))[0]
        raise ValueError(f"line {line} contains an infinite value")
    return matrix, stream.labels


class LibsvmDataset(Dataset):
    """Index `i` is the column `xi`, so that zero-based and one-based files both match by name."""

    is_sparse = True

    def __init__(self, source: Source, options: ReadOptions, model: ModelColumns | None) -> None:
        self._source = source
        matrix, labels = _load_matrix(source)
        indices = range(min(1, int(matrix.indices.min())), matrix.shape[1])
        self.read_options = options.serialize() | {"index_range": f"{indices[0]}-{indices[-1]}"}
        if model is not None:
            indices = _match_indices(indices, model, is_checked=options.columns is None)
        matrix.resize(matrix.shape[0], indices.stop)
        self._labels = np.array(labels, object)
        names = [f"x{index}" for index in indices] + ["label"] * any(labels)
        selection = select_columns(names, False, options, model)
        features = [column for column in selection.features if column < len(indices)]
        if selection.is_explicit and features != selection.features:
            raise ValueError("the label of a libsvm row cannot be a feature")

        self.row_count = matrix.shape[0]
        self.columns = [names[column] for column in features]
        self.has_names = True
        self.excluded_columns = {
            names[column]: reason for column, reason in selection.excluded.items()
        }
        if any(labels) and self.excluded_columns.get("label") not in ("ignored", "label"):
            self.excluded_columns["label"] = "class"
        self.notes = []
        self.header = ["label", "values"]
        check_features(self.columns, model)
        self._label_columns = {
            name: matrix[:, int(name[1:])]
            for name, reason in self.excluded_columns.items()
            if reason == "label" and name != "label"
        }
        self._matrix = matrix[:, indices.start + np.array(features, int)].sorted_indices()
        if 0 in (codes := parse_missing_codes(options.missing)):
            raise ValueError("0 cannot be a missing-value code in a sparse file")
        self._matrix.data = mask_missing_codes(self._matrix.data, codes)

    def iter_chunks(self) -> Iterator[Any]:
        for start in range(0, self.row_count, _CHUNK_ROWS):
            yield self._matrix[start : start + _CHUNK_ROWS]

    def iter_cells(self) -> Iterator[list[list[str]]]:
        for records in batched(_iter_records(self._source), _CHUNK_ROWS, strict=False):
            yield [[label for _, label, _ in records], [pairs for _, _, pairs in records]]

    def iter_typed_columns(self) -> NoReturn:
        raise ValueError(
            "the sparse rows of a libsvm file have no typed columns; write a .csv file"
        )

    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        labels = self._read_columns(names)
        for start in range(0, self.row_count, _CHUNK_ROWS):
            yield {name: cells[start : start + _CHUNK_ROWS] for name, cells in labels.items()}

    def _read_columns(self, names: list[str]) -> Labels:
        labels = {"label": self._labels} | {
            name: column.toarray().ravel().astype(str).astype(object)
            for name, column in self._label_columns.items()
        }
        return {name: labels[name] for name in names if name in labels}

    def read_values(self) -> NDArray[np.floating]:
        if self.row_count * len(self.columns) > _MAX_DENSE_VALUES:
            raise ValueError(
                f"{self.row_count:,} sparse rows of {len(self.columns):,} columns are too many "
                "for a dense table; load them with sklearn.datasets.load_svmlight_file"
            )
        return np.asarray(self._matrix.toarray())

    def get_map_input(self) -> Any:
        return (
            self.read_values()
            if self.row_count * len(self.columns) <= MAX_IN_MEMORY_VALUES
            else self._matrix
        )


def _match_indices(indices: range, model: ModelColumns, is_checked: bool) -> range:
    """Extend the file's `indices` to the map's. An index that no row has is a column of zeros."""
    if model.names is None or not all(re.fullmatch("x[0-9]{1,7}", name) for name in model.names):
        if indices.start == 1 and indices.stop <= model.count:
            raise ValueError(
                f"the file has neither index 0 nor {model.count}, so it may be zero-based or "
                "one-based, and the map's columns have no indices"
            )
        return range(indices.start, max(indices.stop, indices.start + model.count))
    used = [int(name[1:]) for name in model.names]
    trained = model.read_options.get("index_range", f"{min(1, *used)}-{max(used)}")
    base, last = map(int, trained.split("-"))
    shift = indices.start - base
    is_shifted = indices[-1] == last + 1 if shift > 0 else shift < 0 and indices[-1] < last
    if is_checked and is_shifted:
        raise OptionError(
            f"the file's indices run from {indices[0]} to {indices[-1]} and the map's from {base} "
            f"to {last}, so they appear to have different bases",
            columns=f"the features, such as {base + shift}-{last + shift}",
        )
    return range(max(indices.stop, max(used) + 1, last + 1))
