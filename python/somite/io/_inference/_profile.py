"""Streaming statistics of one column, from which its role is inferred."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somite.io._raw_table import format_cells

_MAX_EXAMPLE_COUNT = 50
_TIED_RANK = "^ *('?=[0-9]+|[0-9]+=) *$"


@dataclass
class Profile:
    """A summary of a column, accumulated block by block."""

    number_count: int = 0
    minimum: float = np.inf
    maximum: float = -np.inf
    is_integer: bool = True
    #: These five are valid only if `is_integer`.
    is_yyyymmdd: bool = True
    is_consecutive: bool = True
    is_sorted: bool = True
    first_integers: list[float] = field(default_factory=list)
    _row_offset: float | None = None

    text_count: int = 0
    #: The first cells that contain text, each with its line.
    examples: list[tuple[int, str]] = field(default_factory=list)
    has_constant_text: bool = True
    has_only_tied_ranks: bool = True

    @property
    def may_have_levels(self) -> bool:
        """Whether the first texts repeat, as the levels of a category do, or there are none."""
        return len({text for _, text in self.examples}) <= 0.8 * len(self.examples)

    def add_numbers(self, values: NDArray[np.floating], first_row: int) -> bool:
        """Add the values of a block that starts at `first_row`. Returns whether any is not NaN."""
        observed_mask = ~np.isnan(values)
        numbers = values if observed_mask.all() else values[observed_mask]
        if not len(numbers):
            return False
        self.number_count += len(numbers)
        is_after_previous = bool(numbers[0] >= self.maximum)
        self.minimum = min(self.minimum, float(numbers.min()))
        self.maximum = max(self.maximum, float(numbers.max()))
        self.is_integer = self.is_integer and bool((numbers == np.rint(numbers)).all())
        if self.is_integer:
            self.first_integers += numbers[: _MAX_EXAMPLE_COUNT - len(self.first_integers)].tolist()
            self.is_yyyymmdd = self.is_yyyymmdd and self.minimum > 19e6 and _are_yyyymmdd(numbers)
            if self.is_sorted:
                self.is_sorted = is_after_previous and bool((numbers[1:] >= numbers[:-1]).all())
            if self.is_consecutive:
                offsets = numbers - (first_row + np.flatnonzero(observed_mask))
                if self._row_offset is None:
                    self._row_offset = float(offsets[0])
                self.is_consecutive = bool((offsets == self._row_offset).all())
        return True

    def add_text(self, cells: pa.Array, rows: NDArray[np.intp], lines: Sequence[int]) -> None:
        """Add those cells of a block, at `rows`, that are neither numbers nor missing."""
        texts = format_cells(cells.take(rows))
        self.text_count += len(texts)
        count = _MAX_EXAMPLE_COUNT - len(self.examples)
        self.examples += zip((lines[i] for i in rows[:count]), texts[:count].tolist(), strict=True)
        if self.has_constant_text:
            self.has_constant_text = pc.all(pc.equal(texts, self.examples[0][1])).as_py()
        if self.has_only_tied_ranks:
            self.has_only_tied_ranks = pc.all(pc.match_substring_regex(texts, _TIED_RANK)).as_py()


def _are_yyyymmdd(numbers: NDArray[np.floating]) -> bool:
    year, month, day = numbers // 10_000, numbers // 100 % 100, numbers % 100
    return bool(((year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
