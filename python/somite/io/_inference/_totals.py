"""Detection of summary rows (totals, subtotals, averages), which would distort a map."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_TOTAL = "(grand |sub[ -]?)?(totals?|totale|totaal|sum|summe|gesamt)|zwischensumme|^all$"
_MEAN = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio"
_STATISTIC = r"median|minimum|maximum|variance|std?\W*dev|standard deviation"
_AMBIGUOUS_STATISTIC = "min|max|std|sd|count"
_WHOLE_LABEL = rf"^\W*({_TOTAL}|(overall )?({_MEAN})|{_STATISTIC}|{_AMBIGUOUS_STATISTIC})\W*$"
_LABEL = rf"{_WHOLE_LABEL}|^\W*({_TOTAL}|{_MEAN})\b|\b({_TOTAL}|{_MEAN})\W*$"

_MAX_SEGMENTS_PER_SUBTOTAL = 32
_MIN_UNLABELED_ROW_COUNT = 5


def get_max_label_count(column_count: int) -> int:
    """Return the number of summary labels above which they are assumed to be categories."""
    return min(20_000, 1_000_000 // max(1, column_count))


def find_summary_labels(cells: pa.Array, first_row: int) -> dict[int, str]:
    """Return the cells of a text column that could label a summary row, by row."""
    rows = pc.indices_nonzero(pc.match_substring_regex(cells, _LABEL, ignore_case=True))
    return dict(zip(pc.add(rows, first_row).tolist(), cells.take(rows).tolist(), strict=True))


def find_summary_rows(chunks: Iterable[NDArray[Any]], labels: Mapping[int, str]) -> list[int]:
    """Return the rows that summarize others. `labels` is from `find_summary_labels`."""
    rows = np.array(sorted(labels), int)
    with np.errstate(all="ignore"):
        values, segments, ends = _sum_segments(chunks, rows)
        if not len(ends):
            return []
        total = segments.sum(axis=0)
        texts = [labels[row].strip().lower() for row in rows.tolist()]
        is_summary = _verify_labels(texts, values, segments) if texts else np.zeros(0, bool)
        unlabeled = [row for row, end in ends.items() if _is_exact_total(end, total)]
    return sorted({*rows[is_summary].tolist(), *unlabeled[-1:]})


def _get_moments(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return each value's contribution to the sum, the count and the count of nonzero values."""
    return np.stack([np.nan_to_num(values), ~np.isnan(values), np.abs(values) > 0], axis=-2)


def _sum_segments(
    chunks: Iterable[NDArray[Any]], rows: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], dict[int, NDArray[Any]]]:
    """Return the values of `rows`, the moments of the segments around them, and the end rows.

    The end rows are the first and the last row that has a value and is not in `rows`.
    """
    values, segments, ends = [], [np.zeros(())], list[tuple[int, NDArray[Any]]]()
    start = 0
    for chunk in chunks:
        inside = rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))] - start
        values.append(chunk[inside].astype(np.float64))
        missing_mask = np.isnan(chunk)
        has_missing = missing_mask.any()
        numbers = np.where(missing_mask, 0, chunk) if has_missing else chunk
        for first, stop in zip([0, *inside + 1], [*inside, len(chunk)], strict=True):
            part = numbers[first:stop]
            sums, counts = part.sum(axis=0, dtype=np.float64), np.full(part.shape[1], len(part))
            counts -= missing_mask[first:stop].sum(axis=0) if has_missing else 0
            moments = np.array([sums, counts, (part != 0).sum(axis=0, dtype=np.int32)])
            segments.append(moments if first else moments + segments.pop())
        is_filled = ~missing_mask.all(axis=1)
        is_filled[inside] = False
        filled = np.flatnonzero(is_filled)
        for row in filled[:1].tolist() + filled[-1:].tolist():
            ends[1:] = [(start + row, chunk[row].astype(np.float64))]
        start += len(chunk)
    return np.concatenate(values), np.array(segments), dict(ends)


def _is_exact_total(values: NDArray[Any], total: NDArray[Any]) -> bool:
    """Whether a row that `total` includes is the sum of the other rows in every column."""
    sums, counts, nonzero_counts = total - _get_moments(values)
    # A value that occurs twice among zeros also equals the sum of the others.
    is_informative = (nonzero_counts > 1) & (np.abs(values) > 0)
    is_equal = np.isclose(sums, values, rtol=1e-9, atol=0) | np.isnan(values)
    has_enough_rows = counts.max() >= _MIN_UNLABELED_ROW_COUNT
    return bool(has_enough_rows and is_informative.sum() > 1 and is_equal.all())


def _iter_adjacent_groups(segments: NDArray[Any], max_size: int) -> Iterator[NDArray[Any]]:
    """Yield, for all labeled rows, the moments of the 1, 2, ... segments above and below."""
    prefix = np.concatenate([segments[:1] * 0, segments.cumsum(axis=0)])
    positions = np.arange(1, len(segments))
    for size in range(1, min(max_size, len(segments)) + 1):
        yield prefix[positions] - prefix[np.maximum(positions - size, 0)]
        yield prefix[np.minimum(positions + size, len(segments))] - prefix[positions]


def _verify_labels(texts: list[str], values: NDArray[Any], segments: NDArray[Any]) -> NDArray[Any]:
    """Return which labeled rows equal the sum or the mean of the table or of adjacent rows."""

    def match_labels(pattern: str) -> NDArray[np.bool_]:
        return np.array([bool(re.search(pattern, text)) for text in texts])

    counts = Counter(texts)
    is_unique = np.array([counts[text] == 1 for text in texts])
    is_whole_label, is_total = match_labels(_WHOLE_LABEL), match_labels(rf"\b({_TOTAL})\b")
    is_statistic = match_labels(rf"^\W*({_STATISTIC}|{_AMBIGUOUS_STATISTIC})\W*$")
    value_counts = segments[:, 1].sum(axis=1).cumsum()
    is_footer = is_unique & is_whole_label & (value_counts[:-1] == value_counts[-1])
    is_outer = is_footer | (is_unique & (value_counts[:-1] == 0))

    # A summary may be rounded to its last decimal. Among the data, an integer has to be exact.
    tolerance = 1e-3 * np.abs(values)
    for decimals in range(6, -1, -1):
        is_rounded = (values.round(decimals) == values) & (is_outer[:, None] | (decimals > 0))
        is_rounded &= is_outer[:, None] | (values % 1 != 0)
        tolerance = np.where(is_rounded, np.fmax(tolerance, 0.5 / 10**decimals), tolerance)
    # The less specific the label, the more columns must agree.
    column_counts = np.maximum(1, (np.abs(values) > 0).sum(axis=1))
    min_counts = np.where(is_outer & is_whole_label & is_total, 1, column_counts // 2 + 1)

    total, own = segments.sum(axis=0), _get_moments(values)
    tables = (np.broadcast_to(total, own.shape), total + own.sum(axis=0) - own)
    is_match, is_certain = np.zeros((2, len(texts)), bool)
    groups = chain(tables, _iter_adjacent_groups(segments, _MAX_SEGMENTS_PER_SUBTOTAL))
    for index, group in enumerate(groups):
        sums, sizes, nonzero_counts = group.swapaxes(0, 1)
        is_equal = is_total[:, None] & (np.abs(sums - values) <= tolerance)
        if index < 4:  # the mean of the table, or of the one segment above or below
            is_mean = np.abs(sums / sizes - values) <= tolerance
            is_equal |= is_mean & ((is_outer if index < 2 else True) & ~is_statistic)[:, None]
        is_equal &= np.abs(values) > 0
        is_match |= is_equal.sum(axis=1) >= min_counts
        is_certain |= (is_equal & (nonzero_counts > 1)).sum(axis=1) >= min_counts

    # A label that is an ordinary category matches by chance in only a few of its rows.
    kinds = np.where(is_outer, np.arange(len(texts)) + 4, 2 * is_total + is_whole_label)
    is_reliable = np.bincount(kinds, is_match) >= 0.8 * np.bincount(kinds)
    is_summary = is_match & (is_reliable & (np.bincount(kinds, is_certain) > 0))[kinds]
    is_plain_footer = match_labels(rf"^\W*({_STATISTIC})\W*$") | (is_footer.sum() > 1)
    return np.asarray(is_summary | (is_footer & is_plain_footer))
