"""Parsing cells as numbers, missing values or text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somite.io._inference._missing_codes import mask_missing_codes, parse_missing_codes
from somite.io._options import OptionError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n"}
    | {"?", "-", "--", ".", "..", "...", "\N{EN DASH}", "\N{EM DASH}"}
)
BOOLEANS = ("false", "true")

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GROUP_SEPARATORS = _SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCIES = "$€£¥₹"
_MINUS = "\N{MINUS SIGN}-"
_OTHER_SEPARATOR = {".": ",", ",": "."}
_MAX_VOTE_COUNT = 10_000


def _build_number_pattern(decimal: str) -> str:
    """Return a regex, valid in Python and Arrow, for a number as a spreadsheet displays it."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_SEPARATOR[decimal]}{_GROUP_SEPARATORS}][0-9]{{3}})+"
    if decimal == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    plain = f"(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    sign, currency = f"[+{_MINUS}]", f"[{_CURRENCIES}][{_SPACES}]*"
    amount = f"(?:{currency})?{plain}(?:[{_SPACES}]*[%{_CURRENCIES}])?"
    return rf"^(?:{sign}?{amount}|\({amount}\)|{currency}(?:{sign}{plain}|\({plain}\))|{plain}-)$"


_NUMBER = {decimal: re.compile(_build_number_pattern(decimal)) for decimal in ".,"}


def infer_decimal_separators(cell: str) -> str:
    """Return the decimal separators under which `cell` is a number: none, one or both."""
    cell = cell.strip()
    return "".join(decimal for decimal, number in _NUMBER.items() if number.match(cell))


def create_decimal_error(location: str, cell: str) -> OptionError:
    return OptionError(
        f"{location}: {cell!r} could have a decimal separator or a thousands separator",
        decimal="'.' or ','",
    )


def is_numeric_type(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or dtype == pa.bool_())


def _get_bytes(cells: pa.Array) -> bytes:
    data = cells.buffers()[2]
    return b"" if data is None else bytes(data)


def _to_mask(flags: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(flags.fill_null(False))


class NumberParser:
    """Parses the columns of one file, which has one decimal separator."""

    def __init__(
        self, decimal: str | None, missing: Sequence[str], may_group_with_points: bool
    ) -> None:
        self._decimal = decimal
        self._points_may_group = may_group_with_points
        self._missing = pa.array(sorted(MISSING.union(text.strip().lower() for text in missing)))
        self._missing_codes = parse_missing_codes(missing)
        self._formatted_columns: set[int] = set()  # the columns that a plain cast has failed on

    def infer_decimal(self, columns: Mapping[int, pa.Array]) -> tuple[int, int] | None:
        """Infer the decimal separator from a block, unless it is known or no cell has one.

        Returns the column and row of a cell such as `1,234` if the separator is ambiguous.
        """
        if self._decimal is not None:
            return None
        votes: Counter[str] = Counter()
        ambiguous: dict[str, tuple[int, int]] = {}
        for column, cells in columns.items():
            if votes["."] + votes[","] > _MAX_VOTE_COUNT:
                break
            if cells.type != pa.string() or not any(map(_get_bytes(cells).__contains__, b".,")):
                continue
            rows = np.flatnonzero(_to_mask(pc.match_substring_regex(cells, "[.,]")))
            rows = rows[:: 1 + len(rows) * len(columns) // _MAX_VOTE_COUNT]
            sample = cells.take(rows).to_pylist()
            separators = [infer_decimal_separators(cell) for cell in sample]
            if 2 * separators.count("") > len(separators):
                continue
            votes.update(separators)
            for row, cell, valid_separators in zip(rows, sample, separators, strict=True):
                if valid_separators == ".,":
                    ambiguous.setdefault("," if "," in cell else ".", (column, int(row)))
        if votes["."] or votes[","]:
            self._decimal = "," if votes[","] > votes["."] else "."
        elif "," in ambiguous or (ambiguous and self._points_may_group):
            return ambiguous.get(",") or ambiguous["."]
        elif ambiguous:
            self._decimal = "."
        return None

    def parse_column(
        self, column: int, cells: pa.Array
    ) -> tuple[NDArray[np.floating], NDArray[np.intp]]:
        """Return the values, NaN where there is no finite number, and the rows with text."""
        is_text = np.zeros(len(cells), bool)
        if cells.type == pa.float32():
            values = cells.to_numpy(zero_copy_only=False)
        elif is_numeric_type(cells.type):
            values = cells.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        elif cells.type != pa.string():
            return np.full(len(cells), np.nan), np.flatnonzero(_to_mask(cells.is_valid()))
        elif (
            column in self._formatted_columns
            or (values := self._parse_plain_numbers(cells)) is None
        ):
            self._formatted_columns.add(column)
            cells = pc.utf8_trim_whitespace(cells)
            lowercase = pc.ascii_lower(cells)
            cells = pc.if_else(pc.is_in(lowercase, self._missing), None, cells)
            booleans = pc.index_in(lowercase, pa.array(BOOLEANS))
            if booleans.null_count == cells.null_count:
                values = np.asarray(booleans.cast(pa.float64()))
            # A cast that fails on every cell is slow, so try a few first.
            elif (
                self._parse_plain_numbers(cells[:16]) is None
                or (values := self._parse_plain_numbers(cells)) is None
            ):
                values = self._parse_formatted_numbers(cells)
                is_text = np.isnan(values) & _to_mask(cells.is_valid())
        values = mask_missing_codes(values, self._missing_codes)
        if (infinite := np.isinf(values)).any():
            is_text |= infinite
            values = np.where(infinite, np.nan, values)
        return values, np.flatnonzero(is_text)

    def _parse_plain_numbers(self, cells: pa.Array) -> NDArray[np.float64] | None:
        """Parse a column of plain numbers, or return None if it contains anything else."""
        if self._decimal == ",":
            if b"." in _get_bytes(cells):
                return None
            cells = pc.replace_substring(cells, ",", ".")
        try:
            return np.asarray(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None

    def _parse_formatted_numbers(self, cells: pa.Array) -> NDArray[np.float64]:
        """Parse numbers with grouped digits, a currency, a percent sign or parentheses."""
        decimal = self._decimal or "."
        values = np.full(len(cells), np.nan)
        rows = np.flatnonzero(_to_mask(pc.match_substring_regex(cells, _NUMBER[decimal].pattern)))
        cells = cells.take(rows)
        text = _get_bytes(cells).decode()
        digits = pc.utf8_trim(cells, f"()%+{_MINUS}{_CURRENCIES}{_SPACES}")
        for separator in filter(text.__contains__, _OTHER_SEPARATOR[decimal] + _GROUP_SEPARATORS):
            digits = pc.replace_substring(digits, separator, "")
        numbers = np.array(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
        numbers[_to_mask(pc.match_substring_regex(cells, f"^[^0-9]*[({_MINUS}]|-$"))] *= -1
        if "%" in text:
            numbers[_to_mask(pc.match_substring(cells, "%"))] /= 100
        for other in sorted(filter(text.__contains__, _CURRENCIES), key=text.index)[1:]:
            numbers[_to_mask(pc.match_substring(cells, other))] = np.nan  # a second currency
        values[rows] = numbers
        return values
