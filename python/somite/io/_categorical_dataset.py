"""A data set in which some columns of text or codes are categorical features."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from somite._data import MAX_LEVEL_COUNT, Chunks, SourceColumn
from somite.io._dataset import MAX_IN_MEMORY_VALUES, Dataset, Labels
from somite.io._inference._names import match_names, normalize_column_names
from somite.io._inference._numbers import MISSING, NumberParser
from somite.io._options import ModelColumns, ReadOptions
from somite.io._spool import Spool

#: With `auto`, a text column has levels if its values occur this often on average.
_MIN_MEAN_LEVEL_SIZE = 2


class _Levels:
    """Assigns an index to each distinct text of one column, in order of appearance."""

    def __init__(self, missing: Sequence[str]) -> None:
        # "None" is more often a level, such as no contract, than a missing value.
        self._missing = MISSING.union(text.strip().lower() for text in missing) - {"none"}
        self.indices: dict[str, int] = {}
        self.value_count = 0

    def encode_cells(self, cells: NDArray[np.object_]) -> NDArray[np.float32]:
        """Return each cell's index, or NaN for a missing value."""
        encoded = pa.array(cells, "string").dictionary_encode()
        indices = np.array(self._find_indices(encoded.dictionary.to_pylist()), np.float32)
        codes: NDArray[np.float32] = indices[encoded.indices.to_numpy()]
        self.value_count += int(np.count_nonzero(codes >= 0))
        return codes

    def _find_indices(self, texts: list[str]) -> list[float]:
        if len(self.indices) > MAX_LEVEL_COUNT:
            return [np.nan] * len(texts)
        return [
            np.nan
            if text.lower() in self._missing
            else self.indices.setdefault(_normalize_text(text), len(self.indices))
            for text in texts
        ]

    def get_dictionary(self, parser: NumberParser) -> pa.Array:
        """Return the levels: as numbers if all are, so that 1 and 1.0 are one level."""
        texts = pa.array(list(self.indices), "string")
        if not self.indices or parser.infer_decimal({0: texts}) is not None:
            return texts
        numbers, text_rows = parser.parse_column(0, texts)
        # float64 would merge larger integers.
        return texts if len(text_rows) or (abs(numbers) >= 2**53).any() else pa.array(numbers)


class _KnownLevels(_Levels):
    """The levels of a trained map. Any other text is a missing value, and is counted."""

    def __init__(self, missing: Sequence[str], column: SourceColumn, parser: NumberParser) -> None:
        super().__init__(missing)
        self._column, self._parser = column, parser
        self.indices = {_normalize_text(str(level)): i for i, level in enumerate(column.levels)}
        self.unknown_count = 0

    def encode_cells(self, cells: NDArray[np.object_]) -> NDArray[np.float32]:
        codes = super().encode_cells(cells)
        self.unknown_count += int(np.count_nonzero(codes < 0))
        return codes

    def _find_indices(self, texts: list[str]) -> list[float]:
        if self._column.kind == "text":
            indices = [self.indices.get(_normalize_text(text), -1) for text in texts]
        else:
            cells = pa.array(texts, "string")
            self._parser.infer_decimal({0: cells})
            indices = self._column.find_levels(self._parser.parse_column(0, cells)[0].tolist())
        return [
            np.nan if index < 0 and text.lower() in self._missing else index
            for text, index in zip(texts, indices, strict=True)
        ]

    def get_dictionary(self, parser: NumberParser) -> pa.Array:
        if self._column.kind == "text":
            return pa.array(self._column.levels, "string")
        return pa.array(np.array(self._column.levels, float))


class CategoricalDataset(Dataset):
    """Its chunks are Arrow tables of the numeric features of `data`, and of dictionary columns."""

    def __init__(
        self, data: Dataset, options: ReadOptions, model: ModelColumns | None, spool_file: IO[bytes]
    ) -> None:
        """`data` was opened with `split_categories(options, model)`."""
        if data.is_sparse:
            raise ValueError("categorical columns cannot be combined with a sparse libsvm file")
        vars(self).update({name: value for name, value in vars(data).items() if name[0] != "_"})
        self._data, self._spool = data, Spool(spool_file, 0)
        missing = options.merge_missing(data.read_options).missing
        decimal = data.read_options.get("decimal")
        reasons = ("categorical", "text") if options.has_auto_categories else ("categorical",)
        names = [name for name, reason in data.excluded_columns.items() if reason in reasons]
        # The features are named as in the map, and `file_names` has their spelling in the file.
        levels: dict[str, _Levels] = {name: _Levels(missing) for name in names}
        file_names = {name: name for name in names}
        if model is not None:
            levels = {
                name: _KnownLevels(missing, column, NumberParser(decimal, missing, False))
                for name, column in model.categories.items()
            }
            file_names = {name: min(match_names(names, [name]), default=name) for name in levels}
            if absent := [name for name in levels if file_names[name] not in names]:
                raise ValueError(f"the map's categorical column {absent[0]!r} is not a feature")
        for chunk in data.iter_labels(list(file_names.values())) if levels else ():
            codes = [
                column.encode_cells(chunk[file_names[name]]) for name, column in levels.items()
            ]
            self._spool.append_block(dict(enumerate(codes)), len(codes[0]))

        self._spool_columns: dict[str, int] = {}
        self._dictionaries: dict[str, pa.Array] = {}
        self.notes = list(data.notes)
        for index, (name, column) in enumerate(levels.items()):
            level_count = len(column.indices)
            if data.excluded_columns[file_names[name]] == "text":
                if level_count > min(MAX_LEVEL_COUNT, column.value_count / _MIN_MEAN_LEVEL_SIZE):
                    continue
            elif level_count > MAX_LEVEL_COUNT and model is None:
                raise ValueError(f"column {name!r} has more than {MAX_LEVEL_COUNT:,} levels")
            if isinstance(column, _KnownLevels) and column.unknown_count:
                self.notes.append(
                    f"levels of {name} that the map does not have are missing values: "
                    f"{column.unknown_count:,} of {data.row_count:,} rows"
                )
            self._spool_columns[name] = index
            self._dictionaries[name] = column.get_dictionary(NumberParser(decimal, missing, False))
        self.categorical_columns = [file_names[name] for name in self._dictionaries]
        self.excluded_columns = {
            name: reason
            for name, reason in data.excluded_columns.items()
            if name not in self.categorical_columns
        }
        if model is not None:
            self.columns = list(model.names or ())
        else:
            order = {name: i for i, name in enumerate(normalize_column_names(data.header))}
            features = [*data.columns, *self._dictionaries]
            self.columns = sorted(features, key=lambda name: order.get(name, len(order)))
        if not self.columns:
            raise ValueError("no column is left as a feature")

    def iter_chunks(self) -> Iterator[pa.Table]:
        numeric_names = [name for name in self.columns if name not in self._dictionaries]
        code_blocks = self._spool.iter_blocks(list(self._spool_columns.values()))
        for numbers in self._data.iter_chunks():
            columns = dict(zip(numeric_names, map(pa.array, numbers.T), strict=True))
            codes = next(code_blocks).T if self._dictionaries else ()
            for (name, dictionary), values in zip(self._dictionaries.items(), codes, strict=True):
                indices = pa.array(np.nan_to_num(values).astype(np.int16), mask=~(values >= 0))
                columns[name] = pa.DictionaryArray.from_arrays(indices, dictionary)
            yield pa.table({name: columns[name] for name in self.columns})

    def read_values(self) -> NDArray[Any]:
        table = pa.concat_tables(self.iter_chunks())
        return np.array([column.to_pylist() for column in table.columns], object).T

    def get_map_input(self) -> Any:
        is_small = self.row_count * len(self.columns) <= MAX_IN_MEMORY_VALUES
        return pa.concat_tables(self.iter_chunks()) if is_small else Chunks(self.iter_chunks)

    def iter_cells(self) -> Iterator[list[list[str]]]:
        return self._data.iter_cells()

    def iter_typed_columns(self) -> Iterator[Sequence[Any]]:
        return self._data.iter_typed_columns()

    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        return self._data.iter_labels(names)

    def read_keys(self) -> list[str] | None:
        return self._data.read_keys()


def split_categories(options: ReadOptions, model: ModelColumns) -> tuple[ReadOptions, ModelColumns]:
    """Return the options and the columns that select a map's numeric features alone."""
    names = [name for name in model.names or () if name not in model.categories]
    numeric = replace(model, count=len(names), names=names)
    return replace(options, categorical=list(model.categories)), numeric


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())
