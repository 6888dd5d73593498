"""Where a table starts: which of a file's first rows are titles, the header and data."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from somite.io._inference._numbers import BOOLEANS, MISSING, infer_decimal_separators
from somite.io._options import OptionError
from somite.io._raw_table import Row

_MIN_HEAD_ROWS, _MAX_HEAD_ROWS = 12, 200
_MAX_HEAD_CELLS = 20_000
_YEARS = range(1800, 2201)
_HEADER_REMEDY = "the line of the names (0 if there are none)"
#: A first row that is less probable than this as a row of data may be a header.
_MIN_DATA_PROBABILITY = 1e-3

#: Returns a row as the given number of cells, or None if it has another number.
type FitRow = Callable[[list[str], int], list[str] | None]


@dataclass(frozen=True)
class Layout:
    #: The names verbatim, or None.
    header: list[str] | None
    width: int
    #: The line of the first row of data.
    first_line: int
    notes: list[str]


def read_head(rows: Iterator[Row], header_line: int | None) -> list[Row]:
    """Return enough rows for `infer_layout`."""
    head: list[Row] = []
    cell_count = 0
    for row in rows:
        if row.line >= (header_line or 0):
            head.append(row)
            cell_count += len(row.cells)
        if len(head) >= (_MIN_HEAD_ROWS if cell_count > _MAX_HEAD_CELLS else _MAX_HEAD_ROWS):
            break
    return head


def starts_with_hash(row: Row) -> bool:
    return row.cells[0].lstrip().startswith("#")


def infer_layout(
    rows: list[Row], header_line: int | None, missing: Iterable[str], fit_row: FitRow
) -> Layout:
    """Find the header and the first row of data among `rows`, none of which is empty."""
    if not rows:
        raise ValueError(f"there is no line {header_line}" if header_line else "the file is empty")
    head = _Head(rows, MISSING.union(text.lower() for text in missing), fit_row)
    if header_line and rows[0].line != header_line:
        raise ValueError(f"line {header_line} is empty, so it cannot be the header")
    index = 0 if header_line else head.find_header() if header_line is None else None
    names = None if index is None else head.get_names(index)
    if index is not None and names is None:
        raise head.create_width_error(index)
    start = head.find_first_data_row(header_line is None) if index is None else index + 1
    title_lines = [row.line for row in rows[: start if index is None else index]]
    notes = []
    if title_lines:
        span = " to ".join(map(str, dict.fromkeys([title_lines[0], title_lines[-1]])))
        notes.append(f"skipped the text above the table: line {span}")
    if names and start < len(rows) and re.fullmatch(r"\s*-[-\s]*", "".join(rows[start].cells)):
        notes.append(f"skipped the header's underline: line {rows[start].line}")
        start += 1
    if start == len(rows):
        raise ValueError("the file has a header but no rows")
    return Layout(names, head.width, rows[start].line, notes)


class _Head:
    """The first rows of a file. Their lower half is assumed to be data, and sets the types."""

    def __init__(self, rows: list[Row], missing: frozenset[str], fit_row: FitRow) -> None:
        self.rows, self.missing, self.fit_row = rows, missing, fit_row
        uncommented = [row.cells for row in rows if not starts_with_hash(row)]
        uncommented = uncommented or [row.cells for row in rows]
        lower_half = uncommented[len(uncommented) // 2 :]
        lower_widths, widths = Counter(map(len, lower_half)), Counter(map(len, uncommented))
        self.width = max(lower_widths, key=lambda w: (lower_widths[w], widths[w], w))
        self.body = [cells for cells in lower_half if len(cells) == self.width]
        types = [self._classify_cells(cells) for cells in self.body]
        columns = ["".join(column) for column in zip(*types, strict=True)]
        self.numeric = [i for i, c in enumerate(columns) if c.count("n") >= max(1, c.count("t"))]
        self.nonempty_column_count = sum(bool(column.strip()) for column in columns)
        number_count = median(sum(row[i] == "n" for i in self.numeric) for row in types)
        self.first_numeric_row = next(
            (i for i in range(len(rows)) if 2 * self._count_cells(i, "n") > number_count), len(rows)
        )

    def _classify_cells(self, cells: list[str]) -> str:
        """Return one letter per cell: n(umber), t(ext), m(issing), or a space if it is empty."""
        return "".join(
            ("m" if cell else " ")
            if cell in self.missing
            else ("n" if cell in BOOLEANS or infer_decimal_separators(cell) else "t")
            for cell in (cell.strip().lower() for cell in cells)
        )

    def _count_cells(self, index: int, cell_type: str) -> int:
        """Count the cells of one type that a row has in the numeric columns."""
        cells = self.get_names(index) or [""] * self.width
        return self._classify_cells([cells[i] for i in self.numeric]).count(cell_type)

    def _count_names(self, index: int) -> int:
        """Count a row's nonempty cells. An index has no name, so the first cell always counts."""
        cells = self.get_names(index) or []
        return bool(cells) + sum(bool(cell.strip()) for cell in cells[1:])

    def _count_distinct_names(self, index: int) -> int:
        cells = self.get_names(index) or []
        return len({cells[i].strip() for i in self.numeric} - {""})

    def _is_full(self, index: int) -> bool:
        count = self._count_names(index)
        return 2 * count > self.nonempty_column_count and (self.width == 1 or count > 1)

    def get_names(self, index: int) -> list[str] | None:
        """Return the row as a header, if it can be one."""
        cells = self.rows[index].cells
        if cells[0] == "#" and len(cells) == self.width + 1:  # as numpy.savetxt writes it
            return cells[1:]
        if len(cells) == self.width - 1:
            starts_with_number = self._classify_cells(cells[:1]) == "n"
            if not starts_with_number and not any(row[-1].strip() for row in self.body):
                return [*cells, ""]
            is_data = starts_with_number and 0 in self.numeric
            if not is_data and all(cells) and self._has_row_names(index):
                return ["", *cells]
        fitted = self.fit_row(cells, self.width)
        return fitted and [fitted[0].removeprefix("# "), *fitted[1:]]

    def _has_row_names(self, index: int) -> bool:
        """Whether the first column can be R's row names, which have no cell in the header."""
        names = [row[0] for row in self.body]
        if self.width == 2:  # a single name could be a title, so require R's default row names
            rows = self._get_rows_below(index)
            return len(rows) > 1 and all(row[0] == str(i) for i, row in enumerate(rows, start=1))
        are_names = all(name.isdigit() or not infer_decimal_separators(name) for name in names)
        return are_names and len(set(names)) == len(names)

    def find_header(self) -> int | None:
        if not self.numeric:
            return next(filter(self._is_full, range(len(self.rows))), None)
        first = self.first_numeric_row
        candidates = [
            i
            for i in range(first)
            if self._is_full(i) and self._count_cells(i, "t") > self._count_cells(i, "n")
        ]
        candidates = [i for i in candidates if not starts_with_hash(self.rows[i])] or candidates
        if not candidates:
            index = min(first, len(self.rows) - 1)
            return index if self._is_numeric_header(index) else None
        # An empty line separates titles from the table. Group names and units contain repeats.
        paragraphs = {i: self.rows[i].line - i for i in candidates}
        best = max(
            (i for i in candidates if paragraphs[i] == paragraphs[candidates[-1]]),
            key=lambda i: (self._count_distinct_names(i), self._count_names(i)),
        )
        if first < len(self.rows) and self._is_year_header(first):
            is_separated = self.rows[first].line - first != paragraphs[best]
            if is_separated or self._count_distinct_names(best) < len(self.numeric):
                return first
        return best

    def _parse_values(self, cells: list[str]) -> list[float]:
        return _parse_plain_numbers(cells[i] for i in self.numeric)

    def _get_rows_below(self, index: int) -> list[list[str]]:
        return [row.cells for row in self.rows[index + 1 :] if len(row.cells) == self.width]

    def _is_year_header(self, index: int, min_count: int = 2) -> bool:
        def are_years(values: list[float]) -> bool:
            return len(values) >= min_count and all(v % 1 == 0 and int(v) in _YEARS for v in values)

        values = self._parse_values(self.get_names(index) or [""] * self.width)
        if len(values) != self._count_cells(index, "n") or not are_years(values):
            return False
        below = self._get_rows_below(index)
        similar_count = sum(are_years(self._parse_values(cells)) for cells in below)
        return _is_monotonic(values) and 2 * similar_count < len(below)

    def _is_numeric_header(self, index: int) -> bool:
        """Distinguish a header of years, wavelengths or codes from a first row of data."""
        cells, below = self.get_names(index), self._get_rows_below(index)
        if cells is None or not below:
            return False
        values, others = self._parse_values(cells), [self._parse_values(row) for row in below]
        if not values or len(values) < self._count_cells(index, "n"):
            return False
        is_integer = not any(re.search("[.,]", cells[i]) for i in self.numeric)
        has_fractions = all(any(re.search("[.,eE]", row[i]) for i in self.numeric) for row in below)
        is_range = is_integer and values == list(range(len(values)))
        is_regular = is_integer and len({b - a for a, b in pairwise(values)}) == 1
        is_axis = _is_monotonic(values) and len(values) >= (4 if is_regular else 8)
        is_order_unusual = 2 * sum(map(_is_monotonic, others)) < len(others)
        is_improbable = self._estimate_probability(cells, below) < _MIN_DATA_PROBABILITY
        largest = max((abs(value) for row in others for value in row), default=0)
        has_text = self._count_cells(index, "t") > 0
        has_empty_corner = not cells[0].strip() and all(row[0].strip() for row in below)
        if (
            self._is_year_header(index, min_count=1 if has_text else 2)
            or ((has_text or has_empty_corner) and (is_range or is_axis or is_improbable))
            or (is_range and has_fractions and len(values) >= 3)
            or (is_axis and has_fractions and min(values) > 10 * largest > 0)
        ):
            return True
        if (
            is_improbable
            or self._is_year_header(index, min_count=1)
            or (has_fractions and (is_range or (is_axis and is_regular)))
            or (is_order_unusual and (is_axis or (is_range and len(values) >= 3)))
        ):
            line = self.rows[index].line
            raise OptionError(f"line {line} could be names or data", header=_HEADER_REMEDY)
        return False

    def _estimate_probability(self, cells: list[str], below: list[list[str]]) -> float:
        """Estimate the probability of distinct numbers like `cells` among the rows `below`."""
        values = self._parse_values(cells)
        is_integer = not any(re.search("[.,]", cells[i]) for i in self.numeric)
        if len(set(values)) < len(values) or not (is_integer or _is_monotonic(values)):
            return 1
        columns = [i for i in self.numeric if _parse_plain_numbers([cells[i]])]
        probability = 1.0
        for column, value in zip(columns, values, strict=True):
            others = [row[column] for row in below]
            numbers = _parse_plain_numbers(others)
            if is_integer:
                integer_count = sum(not re.search("[.,]", cell) for cell in others)
                probability *= (integer_count + 1) / (len(others) + 1)
            if len(set(numbers)) > 4:
                low, high = min(numbers), max(numbers)
                if max(low - value, value - high) > 10 * (high - low):
                    probability /= len(numbers)
        return probability

    def find_first_data_row(self, checks_width: bool) -> int:
        """Return where a table with no header starts.

        With `checks_width`, raise if the row above it looks like a header of another width.
        """
        limit = self.first_numeric_row
        start = next(filter(self._is_data, range(limit)), limit) % len(self.rows)
        above = self.rows[start - 1]
        is_adjacent = above.line + 1 == self.rows[start].line and not starts_with_hash(above)
        if checks_width and is_adjacent and sum(bool(cell.strip()) for cell in above.cells) > 1:
            raise self.create_width_error(start - 1)
        return start

    def _is_data(self, index: int) -> bool:
        row = self.rows[index]
        if starts_with_hash(row):
            return False
        if self.fit_row(row.cells, self.width) is None:  # a row of only numbers is not a title
            return len(row.cells) > 1 and "t" not in self._classify_cells(row.cells)
        return self._is_full(index) or any(self._count_cells(index, kind) for kind in "nm")

    def create_width_error(self, index: int) -> OptionError:
        line, cells = self.rows[index]
        return OptionError(
            f"line {line} has {len(cells)} names for the {self.width} columns below it",
            separator="the character between cells",
            header=_HEADER_REMEDY,
        )


def _parse_plain_numbers(cells: Iterable[str]) -> list[float]:
    """Return the values of the cells that are plain numbers, with a decimal point or comma."""
    values = []
    for cell in filter(infer_decimal_separators, cells):
        with suppress(ValueError):
            values.append(float(cell.replace(",", ".")))
    return values


def _is_monotonic(values: list[float]) -> bool:
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))
