"""The distinguishing columns and the labels of each cluster."""

from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from .._analysis import rank_effect_sizes
from .._presentation._cells import find_borders, get_region_labels
from .._presentation._colors import get_cluster_colors
from .._presentation._columns import get_display_names
from .._presentation._labels import Labels
from .._presentation._levels import get_categories, get_first_indicators
from .._presentation._text import truncate_text
from .._types import Array, Integers
from ._clusterings import Clustering
from ._diagnostics import describe_separation
from ._packing import MAX_TABLE_BYTES, pack_array
from ._statistics import ReportStatistics

_MAX_COLUMN_COUNT = 6
# In standard deviations. A column with a smaller difference is not listed.
_MIN_DEVIATION = 0.1
_REPRESENTATIVE_ROW_COUNT = 5
# Of one clustering. More would exceed the page's size limit.
_MAX_DESCRIBED_COUNT = 200


def describe_clusters(
    statistics: ReportStatistics, labels: list[tuple[str, Labels]], has_images: bool
) -> dict[str, Any]:
    """Return the geometry of each clustering, and one description per distinct cluster."""
    grid, clusterings = statistics.model.grid, statistics.clusterings
    # A cluster is identified by the groups of units that it contains.
    indices: dict[tuple[int, ...], int] = {}
    cuts = []
    for clustering in clusterings:
        regions, names = clustering.unit_clusters, [truncate_text(n, 60) for n in clustering.names]
        numbers = range(min(len(names), _MAX_DESCRIBED_COUNT))
        keys = (np.unique(statistics.unit_groups[regions == n]).tolist() for n in numbers)
        cuts.append(
            {
                "clusters": [indices.setdefault(tuple(key), len(indices)) for key in keys],
                "names": names,
                "isStored": clustering.cut is None,
                "ofUnit": pack_array(regions, "int32"),
                "borders": pack_array(find_borders(grid, regions), "float32"),
                "words": get_region_labels(grid, regions, list(map(truncate_text, names))),
                "message": _describe_clustering(clustering),
            }
        )
    has_images = has_images and 4 * len(indices) * len(statistics.columns) <= MAX_TABLE_BYTES
    column_names = get_display_names(statistics.model)
    descriptions = [
        _describe_cluster(statistics, column_names, list(key), has_images) for key in indices
    ]
    _add_label_summaries(statistics, labels, dict(zip(indices, descriptions, strict=True)))
    return {
        "cuts": cuts,
        "best": [clustering.is_default for clustering in clusterings].index(True),
        "colors": list(map(to_hex, get_cluster_colors(len(clusterings[0].names)))),
        "list": descriptions,
    }


def _describe_clustering(clustering: Clustering) -> str:
    if clustering.cut is not None:
        return describe_separation(clustering.cut)
    if len(clustering.names) == 1:
        return (
            "The map stores one cluster, so it does not divide the rows into groups. "
            "The other choices in the menu are regions of the map."
        )
    message = "These clusters are stored in the map."
    if len(clustering.names) > _MAX_DESCRIBED_COUNT:
        return f"{message} The first {_MAX_DESCRIBED_COUNT} are described."
    return message


def _describe_cluster(
    statistics: ReportStatistics, names: list[str], groups: list[int], has_image: bool
) -> dict[str, Any]:
    """Describe the cluster that is the union of `groups`. `names` are the columns'."""
    overall, spread = statistics.mean, statistics.spread
    means = statistics.group_sums.compute_pooled_mean(groups)
    deviations, order = rank_effect_sizes(means, overall, spread)
    # A categorical column is listed once, with its most over-represented level.
    firsts = get_first_indicators(statistics.model)
    is_level = np.isin(firsts, list(get_categories(statistics.model)))
    order = order[(np.where(is_level, deviations, abs(deviations)) >= _MIN_DEVIATION)[order]]
    columns = order[np.sort(np.unique(firsts[order], return_index=True)[1])][:_MAX_COLUMN_COUNT]

    def describe_column(column: int) -> dict[str, Any]:
        page_indices = np.flatnonzero(statistics.columns == firsts[column])
        return {
            "name": truncate_text(names[column], 200),
            "column": int(page_indices[0]) if len(page_indices) else None,
            "isLevel": bool(is_level[column]),
            "mean": means[column],
            "overall": overall[column],
            "spread": spread[column],
            "deviation": deviations[column],
        }

    unit_mask = np.isin(statistics.unit_groups, groups)
    row_count = int(statistics.hits[unit_mask].sum())
    return {
        "rows": row_count,
        "fraction": row_count / statistics.mapped_row_count,
        "units": int(unit_mask.sum()),
        "columns": list(map(describe_column, columns)),
        "representatives": _select_representative_rows(statistics, unit_mask).tolist(),
        "labels": [],
        "image": pack_array(means, "float32") if has_image and row_count else None,
    }


def _add_label_summaries(
    statistics: ReportStatistics,
    labels: list[tuple[str, Labels]],
    descriptions: dict[tuple[int, ...], dict[str, Any]],
) -> None:
    if not labels:
        return
    # Sorting the rows once keeps the time independent of the number of clusters.
    group_count = len(statistics.group_sums.sums)
    groups = np.append(statistics.unit_groups, group_count).astype(np.min_scalar_type(group_count))
    row_groups = groups[statistics.winners]
    order = np.argsort(row_groups, kind="stable")
    ends = np.bincount(row_groups, minlength=group_count).cumsum()
    for title, column in labels:
        group_codes, are_classes = np.split(column.codes[order], ends), column.are_classes
        for key, description in descriptions.items():
            codes = np.concatenate([group_codes[group] for group in key])
            rows = description["representatives"]
            if text := _summarize_labels(column, are_classes, codes[codes >= 0], rows):
                description["labels"].append((title, text))


def _select_representative_rows(statistics: ReportStatistics, unit_mask: Array) -> Integers:
    """Return the nearest row of each of the units in `unit_mask` that have the most hits."""
    units, first = np.unique(statistics.examples.units, return_index=True)
    units, first = units[unit_mask[units]], first[unit_mask[units]]
    order = np.argsort(-statistics.hits[units], kind="stable")[:_REPRESENTATIVE_ROW_COUNT]
    rows: Integers = statistics.examples.rows[first[order]]
    return rows


def _summarize_labels(
    labels: Labels, are_classes: bool, codes: Integers, representative_rows: list[int]
) -> str:
    """Return a cluster's median and range, its most frequent classes, or some of its names."""
    if not len(codes):
        return ""
    if labels.numbers is not None and not are_classes:
        low, median, high = np.quantile(labels.numbers[codes], [0, 0.5, 1], method="lower")
        return f"median {median:,.7g}, from {low:,.7g} to {high:,.7g}"
    if are_classes or 2 * len(labels.names) <= len(labels.codes):
        fractions = np.bincount(codes) / len(codes)
        first, *others = np.argsort(-fractions, kind="stable")[:4]
        frequent = [first, *(code for code in others if fractions[code] >= 0.03)]
        return ", ".join(
            f"{truncate_text(labels.names[code], 60)} ({fractions[code]:.0%})" for code in frequent
        )
    if not labels.are_alphabetic:
        return ""
    names = [
        truncate_text(labels.names[c], 60) for c in labels.codes[representative_rows] if c >= 0
    ]
    omitted_count = len(codes) - len(names)
    return ", ".join(names) + (f" and {omitted_count:,} more" if names and omitted_count else "")
