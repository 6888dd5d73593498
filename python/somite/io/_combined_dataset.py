"""Several files with the same features as one data set, which is read one file at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite.io._dataset import MAX_IN_MEMORY_VALUES, Dataset, Labels
from somite.io._inference._names import (
    find_listed_names,
    find_names,
    format_list,
    normalize_column_names,
)
from somite.io._options import ModelColumns, OptionError, ReadOptions

#: A column that one file excludes for these reasons is a feature if it is one in another file.
_WEAK_REASONS = ("empty", "text")


class CombinedDataset(Dataset):
    """The columns that all files have, after a first column with each row's file."""

    def __init__(
        self,
        paths: list[str],
        parts: list[Dataset],
        reopen: Callable[[int, ModelColumns], Dataset],
        options: ReadOptions,
    ) -> None:
        """`reopen(index, columns)` reads a file again, for the features of all files."""
        self._parts = parts = _align_features(paths, parts, reopen)
        first = parts[0]
        names = [Path(path).name for path in paths]
        names = names if len(set(names)) == len(names) else paths
        # A name in another encoding has surrogates, which no output can store.
        names = [name.encode(errors="backslashreplace").decode() for name in names]
        self.file_row_counts = {n: part.row_count for n, part in zip(names, parts, strict=True)}
        self.row_count = sum(self.file_row_counts.values())
        self.columns, self.has_names = first.columns, first.has_names
        self.is_sparse, self.final_sigma = first.is_sparse, first.final_sigma
        self.read_options, self.cluster_method = first.read_options, first.cluster_method
        self.category_candidates = first.category_candidates
        if first.is_sparse:  # It is inferred from the columns, which cover all files.
            self.read_options.pop("index_range")

        # Each file's header indices and excluded columns, by the first file's names for them.
        headers = [normalize_column_names(part.header) for part in parts]
        indices = [find_names(header, headers[0]) for header in headers]
        shared_names = [name for name in headers[0] if all(name in each for each in indices)]
        self._indices = [[each[name] for name in shared_names] for each in indices]
        self._label_names = []
        for part in parts:
            own_names = list(part.excluded_columns)
            matches = find_names(own_names, first.excluded_columns)
            self._label_names.append({name: own_names[i] for name, i in matches.items()})
        self.file_column = "file"
        while self.file_column in headers[0]:
            self.file_column = f"som_{self.file_column}"
        self.header = [self.file_column, *(first.header[column] for column in self._indices[0])]
        self.excluded_columns = {
            name: reason
            for name, reason in first.excluded_columns.items()
            if all(name in each for each in self._label_names)
        } | {self.file_column: "file"}
        for reason, selector in (("label", options.labels), ("ignored", options.ignore)):
            if find_listed_names([self.file_column], selector):
                self.excluded_columns[self.file_column] = reason

        self.notes = _merge_messages(names, [part.notes for part in parts])
        labels = list(dict.fromkeys(chain(*(part.excluded_columns for part in parts))))
        kept = find_names(list(self.excluded_columns), labels)
        if omitted := [name for name in labels if name not in kept]:
            self.notes.append(f"omitted columns that only some files have: {format_list(omitted)}")
        self.preprocessing = {
            key: "; ".join(_merge_messages(names, [[part.preprocessing[key]] for part in parts]))
            for key in first.preprocessing
        }

    def iter_chunks(self) -> Iterator[Any]:
        return chain.from_iterable(part.iter_chunks() for part in self._parts)

    def iter_cells(self) -> Iterator[list[list[str]]]:
        for name, part, indices in self._iter_files():
            for columns in part.iter_cells():
                yield [[name] * len(columns[0]), *(columns[column] for column in indices)]

    def iter_typed_columns(self) -> Iterator[list[Any]]:
        arrow = require("pyarrow")
        first_types = (
            [arrow.array(columns[column]).type for column in indices]
            for _, part, indices in self._iter_files()
            if (columns := next(part.iter_typed_columns(), None)) is not None
        )
        types = [_promote_types(set(each)) for each in zip(*first_types, strict=True)]
        for name, part, indices in self._iter_files():
            for columns in part.iter_typed_columns():
                yield [
                    arrow.repeat(name, len(columns[0])),
                    *(
                        arrow.array(columns[column]).cast(dtype)
                        for column, dtype in zip(indices, types, strict=True)
                    ),
                ]

    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        for (file_name, part, _), renamed in zip(
            self._iter_files(), self._label_names, strict=True
        ):
            own_names = [renamed[name] for name in names if name != self.file_column]
            # Without another label, only the features give the lengths of the chunks.
            chunks: Iterator[Any] = part.iter_labels(own_names) if own_names else part.iter_chunks()
            for chunk in chunks:
                row_count = len(chunk[own_names[0]]) if own_names else chunk.shape[0]
                files = np.array([file_name], object).repeat(row_count)
                yield {name: chunk[renamed[name]] if name in renamed else files for name in names}

    def read_values(self) -> NDArray[np.floating]:
        return np.concatenate([part.read_values() for part in self._parts if part.row_count])

    def get_map_input(self) -> Any:
        if self.is_sparse and self.row_count * len(self.columns) > MAX_IN_MEMORY_VALUES:
            return require("scipy.sparse").vstack(list(self.iter_chunks()), "csr")
        return super().get_map_input()

    def _iter_files(self) -> Iterator[tuple[str, Dataset, list[int]]]:
        return zip(self.file_row_counts, self._parts, self._indices, strict=True)


def _align_features(
    paths: list[str], parts: list[Dataset], reopen: Callable[[int, ModelColumns], Dataset]
) -> list[Dataset]:
    """Return the files with equal features and preprocessing, or raise an error that names one."""
    first = parts[0]
    for path, part in zip(paths, parts, strict=True):
        if (part.is_sparse, bool(part.preprocessing)) != (
            first.is_sparse,
            bool(first.preprocessing),
        ):
            raise ValueError(f"{path}: its format cannot be combined with that of {paths[0]}")
    features = _infer_features(parts)
    expected = ModelColumns(len(features), features, first.read_options, paths[0])
    if first.is_sparse:
        expected = ModelColumns(len(features), features)
    first_names = list({*first.columns, *first.excluded_columns, *features})

    def align_part(index: int, part: Dataset) -> Dataset:
        # The options of an FCS file include its cofactor and its markers.
        is_read_alike = not first.preprocessing or part.read_options == first.read_options
        if part.columns == features and is_read_alike:
            return part
        aligned = reopen(index, expected)
        unused = aligned.excluded_columns.keys() & part.columns
        if different := sorted(unused - find_names(first_names, unused).keys()):
            cause = (
                f"{paths[index]}: it has columns that {paths[0]} lacks: {format_list(different)}"
            )
            raise OptionError(cause, columns="the features that all files have")
        positions = find_names(features, aligned.columns)
        if [positions.get(name) for name in aligned.columns] != list(range(len(features))):
            raise ValueError(
                f"{paths[index]}: its features are {format_list(aligned.columns)}, "
                f"but those of {paths[0]} are {format_list(features)}"
            )
        return aligned

    return [align_part(index, part) for index, part in enumerate(parts)]


def _infer_features(parts: list[Dataset]) -> list[str]:
    """Return the first file's columns that are features, given what each file inferred."""
    first = parts[0]
    features = set().union(*(part.columns for part in parts))
    if features == set(first.columns) and all(len(p.columns) == len(features) for p in parts):
        return first.columns
    if first.is_sparse:  # An index that a file lacks is a column of zeros.
        return sorted(features, key=lambda name: int(name.removeprefix("x")))
    for part in parts:
        # A short file may not show that a column is a key or a class.
        features -= {
            n for n, reason in part.excluded_columns.items() if reason not in _WEAK_REASONS
        }
    return [name for name in normalize_column_names(first.header) if name in features]


def _merge_messages(names: Sequence[str], messages: Iterable[list[str]]) -> list[str]:
    """Return each distinct message once, with the names of its files unless all files have it."""
    files: dict[str, list[str]] = {}
    for name, file_messages in zip(names, messages, strict=True):
        for message in file_messages:
            files.setdefault(message, []).append(name)
    return [
        message if len(owners) == len(names) else f"{message} ({format_list(owners, 3)})"
        for message, owners in files.items()
    ]


def _promote_types(types: set[Any]) -> Any:
    """Return an Arrow type that holds the values of all `types`."""
    arrow = require("pyarrow")
    schemas = [arrow.schema([("column", dtype)]) for dtype in types]
    try:
        return arrow.unify_schemas(schemas, promote_options="permissive").types[0]
    except arrow.ArrowException:
        return arrow.string()
