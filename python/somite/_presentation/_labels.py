"""Row labels, encoded as integers, and their statistics per unit."""

from typing import NamedTuple

import numpy as np

from .._analysis import GroupSums
from .._core import Grid
from .._types import Floats, Integers
from ._cells import find_label_anchors
from ._colors import MAX_CLASS_COUNT
from ._concentration import find_concentrated_classes

#: Pairs of a unit and a text to draw on it.
type UnitLabels = list[tuple[int, str]]

# Labels that repeat this often on average are class names, however many there are.
_MIN_MEAN_CLASS_SIZE = 5


class Labels(NamedTuple):
    """One label per row."""

    #: Each row's index into `names`, or -1 if its label is missing.
    codes: Integers
    names: list[str]
    #: The value of each name, if all labels are numbers.
    numbers: Floats | None = None

    def check_row_count(self, row_count: int, argument_name: str = "labels") -> None:
        """Raise ValueError unless there is one label per row."""
        if len(self.codes) != row_count:
            raise ValueError(f"{argument_name} has {len(self.codes)} values for {row_count} rows")

    @property
    def are_classes(self) -> bool:
        """Whether each distinct label can have a color, and at least one is repeated."""
        return 0 < len(self.names) <= min(MAX_CLASS_COUNT, int(np.sum(self.codes >= 0)) - 1)

    @property
    def are_continuous(self) -> bool:
        """Whether the labels are numbers, and not all integers."""
        return self.numbers is not None and bool(np.any(self.numbers != np.floor(self.numbers)))

    @property
    def are_alphabetic(self) -> bool:
        """Whether most labels contain a letter. Serial numbers are not drawn on a map."""
        sample = self.names[:100]
        alphabetic_count = sum(any(map(str.isalpha, name)) for name in sample)
        return self.numbers is None and 2 * alphabetic_count > len(sample)

    def merge_rare_classes(self) -> Labels:
        """Return labels with at most `MAX_CLASS_COUNT` classes, by merging the least frequent."""
        if len(self.names) <= MAX_CLASS_COUNT:
            return self
        sizes = np.bincount(self.codes[self.codes >= 0])
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MAX_CLASS_COUNT - 1])
        new_codes = np.append(np.full(len(self.names), len(kept)), -1)
        new_codes[kept] = np.arange(len(kept))
        merged_name = f"{len(self.names) - len(kept):,} others"
        return Labels(new_codes[self.codes], [*(self.names[code] for code in kept), merged_name])

    def count_classes(self, winners: Integers, unit_count: int) -> Integers:
        """Return the number of rows per unit and class, with shape `(units, classes)`."""
        shape = unit_count, len(self.names)
        return np.bincount(self._encode_pairs(winners), minlength=np.prod(shape)).reshape(shape)

    def compute_means(self, winners: Integers, unit_count: int) -> Floats:
        """Return the mean of each unit's numeric labels, or NaN where it has none."""
        assert self.numbers is not None
        totals = GroupSums(unit_count, 1)
        totals.add(winners, np.append(self.numbers, np.nan)[self.codes, None])
        return totals.compute_means()[:, 0]

    def select_drawn_labels(self, grid: Grid, winners: Integers, max_count: int) -> UnitLabels:
        """Return up to `max_count` labels to draw: rows' names, or concentrated classes."""
        is_repeated = np.sum(self.codes >= 0) >= _MIN_MEAN_CLASS_SIZE * len(self.names)
        if not (self.are_classes or is_repeated):
            return self._select_most_frequent(winners, max_count)
        regions = find_concentrated_classes(grid, winners, self.codes)
        anchors = find_label_anchors(grid, regions)
        return [(unit, self.names[code]) for code, unit in anchors.items()][:max_count]

    def _select_most_frequent(self, winners: Integers, max_count: int) -> UnitLabels:
        """Return each unit's most frequent label, then its second, and so on."""
        pairs, counts = np.unique(self._encode_pairs(winners), return_counts=True)
        units, codes = np.divmod(pairs, max(len(self.names), 1))
        order = np.lexsort((-counts, units))
        units, codes, counts = units[order], codes[order], counts[order]
        # Ties are broken at random, so that `max_count` drops labels uniformly across the map.
        tie_breakers = np.random.default_rng(0).random(len(units))
        selected = np.lexsort((tie_breakers - counts, rank_within_unit(units)))[:max_count]
        return [(int(units[index]), self.names[codes[index]]) for index in selected]

    def _encode_pairs(self, winners: Integers) -> Integers:
        """Return `winner * class_count + code` for each row that has a winner and a label."""
        valid = (winners >= 0) & (self.codes >= 0)
        pairs: Integers = winners[valid].astype(np.int64) * len(self.names) + self.codes[valid]
        return pairs


def rank_within_unit(sorted_units: Integers) -> Integers:
    """Return 0 for each unit's first entry, 1 for its second, and so on."""
    return np.arange(len(sorted_units)) - np.searchsorted(sorted_units, sorted_units)
