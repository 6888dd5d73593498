"""The numeric table of a file that needs parsing. Its numbers are cached in a temporary file."""

from collections.abc import Iterator
from dataclasses import replace
from io import SEEK_END
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somite.io._dataset import Dataset, Labels, check_features
from somite.io._inference._names import (
    FORMULA_ESCAPE,
    format_list,
    normalize_column_names,
    select_columns,
)
from somite.io._inference._numbers import (
    NumberParser,
    create_decimal_error,
    infer_decimal_separators,
)
from somite.io._inference._profile import Profile
from somite.io._inference._roles import find_map_columns, infer_excluded_columns, match_rules
from somite.io._inference._totals import find_summary_labels, find_summary_rows, get_max_label_count
from somite.io._options import ModelColumns, OptionError, ReadOptions
from somite.io._raw_table import Block, RawTable, format_cells, prefetch_blocks
from somite.io._spool import Spool

#: The number of text columns, from the left, that are searched for labels such as "Total".
_SUMMARY_LABEL_COLUMN_COUNT = 4


class ParsedDataset(Dataset):
    def __init__(
        self,
        table: RawTable,
        options: ReadOptions,
        model: ModelColumns | None,
        spool_file: IO[bytes],
        keeps_all_rows: bool,
    ) -> None:
        self._table, self._options, self._model = table, options, model
        self._spool_file, self._spool_start = spool_file, spool_file.seek(0, SEEK_END)
        self._names = normalize_column_names(table.header)
        self._selection = select_columns(self._names, table.has_names, options, model)
        self._map_columns = find_map_columns(self._names)
        self._skipped_rows: list[int] = []
        self._skipped_lines: set[int] = set()
        self.header = table.header if table.has_names else self._names
        self.has_names = table.has_names
        self.read_options = replace(options, missing=(*table.missing, *options.missing)).serialize()

        detects_summaries = not keeps_all_rows and not table.is_fully_declared
        labels = self._scan_table(detects_summaries)
        if detects_summaries and self._features:
            self._skipped_rows = find_summary_rows(self.iter_chunks(), labels)
        if self._skipped_rows:  # their labels and values must not affect the profiles either
            self._scan_table(detects_summaries=False)
        self._check_text_cells()

        self.columns = [self._names[column] for column in self._features]
        has_categories = bool(options.categorical_items)
        if not self.columns and not self._selection.excluded and not has_categories:
            raise OptionError(
                f"no column contains measurements ({format_list(self._names)[:200]})",
                columns="the features",
                separator="the character between cells",
                categorical="auto, to train on text",
            )
        if self.columns or not has_categories or (model and model.count):
            check_features(self.columns, model)
        # A separator at the end of each line creates an unnamed, empty column.
        self.excluded_columns = {
            self._names[column]: reason
            for column, reason in self._excluded.items()
            if reason != "empty" or table.header[column].strip()
        }
        self.category_candidates = [
            self._names[column]
            for column, reason in self._excluded.items()
            if reason == "text" and self._profiles.get(column, Profile()).may_have_levels
        ]
        self.notes = list(table.notes)
        for kind, lines in (("summary", self._skipped_lines), ("commented", table.commented_lines)):
            if lines:
                numbers = format_list([str(line) for line in sorted(lines)])
                self.notes.append(f"skipped {kind} rows: {table.line_noun} {numbers}")

    def _iter_blocks(self) -> Iterator[Block]:
        """Yield the table's blocks without the summary rows."""
        start, skipped_rows = 0, np.array(self._skipped_rows, int)
        for block in self._table.iter_blocks():
            rows = np.arange(start, start := start + len(block.lines))
            if not len(skipped_rows) or not (is_skipped := np.isin(rows, skipped_rows)).any():
                yield block
                continue
            lines = np.array(block.lines)
            self._skipped_lines.update(lines[is_skipped].tolist())
            if not is_skipped.all():
                columns = [cells.filter(~is_skipped) for cells in block.columns]
                yield Block(columns, lines[~is_skipped].tolist())

    def _scan_table(self, detects_summaries: bool) -> dict[int, str]:
        """Parse, profile and classify the columns. Returns the labels of possible summary rows."""
        table, options, selection = self._table, self._options, self._selection
        declared = {} if selection.is_explicit else {**table.declared, **self._map_columns}
        self._profiles = {c: Profile() for c in selection.features if c not in declared}
        self._spool = Spool(self._spool_file, self._spool_start)
        decimal, missing = options.decimal or table.decimal, (*table.missing, *options.missing)
        parser = NumberParser(decimal, missing, table.may_group_with_points)
        labels: dict[int, str] = {}
        self.row_count = 0
        for block in prefetch_blocks(self._iter_blocks()):
            if not self.row_count:
                self._first_line = block.lines[0]
            numeric_columns = self._parse_block(block, parser)
            if detects_summaries:
                text_columns = [
                    cells
                    for column, cells in enumerate(block.columns)
                    if column not in numeric_columns and cells.type == pa.string()
                ]
                for cells in text_columns[:_SUMMARY_LABEL_COLUMN_COUNT]:
                    labels |= find_summary_labels(cells, self.row_count)
                if len(labels) > get_max_label_count(len(self._profiles)):
                    labels, detects_summaries = {}, False
            self.row_count += len(block.lines)
        if not self.row_count:
            raise ValueError("the file has a header but no rows")
        self._classify_columns(declared)
        return labels

    def _classify_columns(self, excluded: dict[int, str]) -> None:
        """Split the columns into features and others, given those that the metadata excludes."""
        table, selection = self._table, self._selection
        if not selection.is_explicit and not table.is_fully_declared:
            count = self._model.count if self._model else None
            excluded |= infer_excluded_columns(table, self._profiles, self.row_count, count)
        elif self._options.has_auto_categories:
            reasons = infer_excluded_columns(table, self._profiles, self.row_count, None)
            excluded |= {column: reason for column, reason in reasons.items() if reason == "text"}
        self._features = [column for column in selection.features if column not in excluded]
        # Reports show the labels in this order: the user's own, then text, then the others.
        self._excluded = dict(selection.excluded)
        for column in sorted(excluded, key=lambda column: (excluded[column] != "text", column)):
            self._excluded.setdefault(column, excluded[column])
        # Columns that a map does not name have no profile, so only their names classify them.
        declared = {**table.declared, **self._map_columns}
        for column, reason in selection.excluded.items():
            if reason == "not chosen" and self._options.columns is None:
                role = declared.get(column) or match_rules(table.header[column], Profile())
                self._excluded[column] = role or reason

    def _parse_block(self, block: Block, parser: NumberParser) -> set[int]:
        """Add a block to the profiles and the spool. Returns its columns that have no text."""
        columns = {column: block.columns[column] for column in self._profiles}
        if ambiguous_cell := parser.infer_decimal(columns):
            column, row = ambiguous_cell
            location = self._format_location(block.lines[row], column)
            raise create_decimal_error(location, columns[column][row].as_py())
        numbers, numeric_columns = {}, set()
        for column, cells in columns.items():
            values, text_rows = parser.parse_column(column, cells)
            if self._profiles[column].add_numbers(values, self.row_count):
                numbers[column] = values
            if len(text_rows):
                self._profiles[column].add_text(cells, text_rows, block.lines)
            else:
                numeric_columns.add(column)
        self._spool.append_block(numbers, len(block.lines))
        return numeric_columns

    def _check_text_cells(self) -> None:
        """Raise an error for the first cell of a feature that is not a number."""
        examples = [(*cell, c) for c in self._features for cell in self._profiles[c].examples[:1]]
        if not examples:
            return
        line, text, column = min(examples, key=lambda example: example[0])
        remedies = {"missing": "this text if it means a missing value", "labels": "this column"}
        if self._model is None and not self._profiles[column].number_count:
            remedies["categorical"] = "this column if its values are levels"
        if infer_decimal_separators(text):
            remedies["decimal"] = "the decimal separator (a column has one, and one currency)"
        elif line == self._first_line or not self.has_names:
            remedies |= {"header": "the line of the names", "separator": "the cell separator"}
        location = self._format_location(line, column)
        raise OptionError(f"{location}: {text[:60]!r} is not a finite number", **remedies)

    def _format_location(self, line: int, column: int) -> str:
        name = repr(self._names[column]) if self._table.header[column].strip() else column
        return f"{self._table.line_noun} {line}, column {name}"

    def iter_chunks(self) -> Iterator[NDArray[np.floating]]:
        return self._spool.iter_blocks(self._features)

    def iter_cells(self) -> Iterator[list[list[str]]]:
        for block in self._iter_blocks():
            yield [format_cells(cells).to_pylist() for cells in block.columns]

    def iter_typed_columns(self) -> Iterator[list[pa.Array]]:
        types = self._table.types
        for block, features in zip(self._iter_blocks(), self.iter_chunks(), strict=True):
            numbers = dict(zip(self._features, features.T, strict=True))
            columns = []
            for column, cells in enumerate(block.columns):
                if column in numbers and (types is None or types[column] == pa.string()):
                    columns.append(pa.array(numbers[column], from_pandas=True).cast(pa.float64()))
                elif types is None:
                    texts = self._read_text(cells)
                    columns.append(pc.if_else(pc.equal(texts, ""), None, texts))
                else:
                    columns.append(cells.cast(types[column]))
            yield columns

    def read_keys(self) -> list[str] | None:
        names = [self._names[c] for c, reason in self._table.declared.items() if reason == "key"]
        if names:
            return list(self._read_columns(names)[names[0]])
        if not self._skipped_rows:
            return None
        indices = np.arange(self.row_count + len(self._skipped_rows))
        return list(map(str, np.delete(indices, self._skipped_rows)))

    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        positions = {name: column for column, name in enumerate(self._names)}
        for block in self._iter_blocks():
            texts = {name: self._read_text(block.columns[positions[name]]) for name in names}
            yield {
                name: pc.utf8_trim_whitespace(cells).to_numpy(zero_copy_only=False)
                for name, cells in texts.items()
            }

    def _read_text(self, cells: pa.Array) -> pa.Array:
        """Return `cells` as strings, without the apostrophes that `somite map` added."""
        texts = format_cells(cells)
        if self._map_columns and self._table.types is None:
            return pc.replace_substring_regex(texts, FORMULA_ESCAPE, r"\1")
        return texts
