"""The data that the page displays, within the page's size limit."""

from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from .._analysis import ANGULAR_METRICS
from .._core import Grid, Model
from .._data import get_schema
from .._presentation import _colors
from .._presentation._cells import get_bounds, get_cell_vertices
from .._presentation._columns import get_display_names, get_intensity_range, infer_image_shape
from .._presentation._labels import Labels
from .._presentation._levels import (
    Category,
    get_categories,
    get_first_indicators,
    replace_indicators,
)
from .._presentation._profiles import get_display_vectors
from .._presentation._text import truncate_text, wrap_label
from .._presentation._tree import compute_tree_layout
from .._types import Array
from ._clusters import describe_clusters
from ._diagnostics import describe_outliers, run_diagnostics, summarize_diagnostics
from ._images import encode_thumbnails
from ._packing import (
    MAX_EXACT_VALUE_COUNT,
    Packed,
    get_packed_size,
    pack_array,
    pack_json,
    pack_table,
)
from ._statistics import MAX_INDEXED_ROW_COUNT, ReportStatistics

_MAX_PAGE_BYTES = 9_500_000
_MAX_IMAGE_BYTES = 3_000_000
_MAX_DRAWN_LABEL_COUNT = 600
_MAX_LABEL_LENGTH = 200
_SIZE_ESTIMATE_ROW_COUNT = 20_000
# The spanning tree compares all pairs of units. This many terms take about half a second.
_MAX_TREE_COST = 1 << 31
_COLORMAPS = frozendict(
    umatrix=_colors.UMATRIX, light=_colors.LIGHT_UMATRIX, hits=_colors.HITS, value=_colors.VALUE
)


def build_content(
    statistics: ReportStatistics, labels: list[tuple[str, Labels]], images: Any
) -> dict[str, Any]:
    """Return the JSON object that content.js reads. `labels` has the title of each column."""
    model, examples, columns = statistics.model, statistics.examples, statistics.columns
    vectors = statistics.profiles.compute_vectors()
    image = _describe_image(model, vectors) if len(columns) == model.columns else None
    names, diagnostics = get_display_names(model), run_diagnostics(statistics)
    categories = get_categories(model)
    unit_vectors = get_display_vectors(model) if categories else vectors
    level_columns = np.flatnonzero(np.isin(columns, list(categories))).tolist()
    for first, category in categories.items():
        names[first] = category.name
    mean = statistics.mean[None]
    label_columns = [column for _, column in labels]
    layers = [{"title": title, **_build_label_layer(statistics, c)} for title, c in labels]
    content: dict[str, Any] = {
        "subtitle": _format_subtitle(model, statistics.row_count),
        "summary": summarize_diagnostics(diagnostics),
        "diagnostics": [diagnostic._asdict() for diagnostic in diagnostics],
        "grid": _describe_grid(model.grid),
        "colormaps": {
            key: list(map(to_hex, cmap(np.linspace(0, 1, 128)))) for key, cmap in _COLORMAPS.items()
        },
        "umatrix": pack_array(model.umatrix(), "float64"),
        "hits": pack_array(statistics.hits, "float64"),
        "hitsGamma": _colors.compute_hits_gamma(statistics.hits),
        "clusters": describe_clusters(statistics, labels, has_images=image is not None),
        "tree": _describe_tree(statistics),
        "labels": layers,
        "writtenLabel": _select_umatrix_labels(label_columns, layers),
        "image": image,
        "columns": {
            "names": pack_json([names[column] for column in columns]),
            "mean": pack_array(
                replace_indicators(mean[:, columns], mean, columns, categories), "float64"
            ),
            "categories": {
                index: _describe_category(categories[columns[index]], unit_vectors, mean)
                for index in level_columns
            },
            "spread": pack_array(statistics.spread[columns], "float64"),
        },
        "codebook": pack_table(
            replace_indicators(vectors, unit_vectors, columns, categories), level_columns
        ),
        "outliers": examples.outliers.tolist(),
        "outlierThreshold": model.outlier_threshold,
        "unitThresholds": pack_array(model.unit_outlier_thresholds, "float64"),
        "outlierCounts": pack_array(statistics.outlier_counts, "float64"),
        "outlierMessage": describe_outliers(statistics),
        "rowImages": [],
        "examples": {
            "rows": pack_array(examples.rows, "float64"),
            "units": pack_array(examples.units, "int32"),
            "distances": pack_array(examples.distances, "float64"),
            "values": pack_table(examples.values, level_columns),
        },
    }
    if images is not None:
        max_bytes = min((_MAX_PAGE_BYTES - get_packed_size(content)) // 2, _MAX_IMAGE_BYTES)
        ranked_rows = examples.rank_rows(statistics.hits)
        # Beside grayscale units, whose high values are dark, the rows must look the same.
        inverts_gray = image is not None and image["channels"] == 1
        content["rowImages"] = encode_thumbnails(images, ranked_rows, max_bytes, inverts_gray)
    titles = [title for title, _ in labels]
    content["notes"] = _format_notes(statistics, titles, len(content["rowImages"]))
    _add_row_index(content, statistics, label_columns)
    return content


def _describe_category(category: Category, vectors: Array, mean: Array) -> dict[str, Any]:
    """Describe a column whose values in the page's tables are level indices."""
    classes, colors = category.classify_units(vectors)
    return {
        "levels": pack_json(category.levels),
        "overallFraction": float(category.compute_fractions(mean)[0]),
        "unitFractions": pack_array(category.compute_fractions(vectors), "float32"),
        "unitClasses": pack_array(classes.codes, "int32"),
        "classNames": [truncate_text(name, 60) for name in classes.names],
        "colors": list(map(to_hex, colors)),
    }


def _count_columns(model: Model) -> int:
    return len(np.unique(get_first_indicators(model)))


def _format_subtitle(model: Model, row_count: int) -> str:
    rows, cols = model.grid.shape
    kind = "hexagonal" if model.grid.kind == "hex" else "rectangular"
    topology = "toroidal map" if model.grid.toroidal else "map"
    parts = [
        f"{row_count:,} rows of {get_schema(model).column_count:,} columns",
        f"{rows} \N{MULTIPLICATION SIGN} {cols} {kind} {topology}",
        f"{model.metric} distance"
        + (" on scaled columns" if get_schema(model).is_scaled(model.scale) else ""),
    ]
    if names := model.cluster_names:
        parts.append(f"{len(names):,} clusters" if len(names) > 1 else "one cluster")
    return " · ".join(parts)


def _format_notes(
    statistics: ReportStatistics, label_titles: list[str], image_count: int
) -> list[str]:
    """Describe what the page omits, and what data it contains."""
    model, column_count = statistics.model, len(statistics.columns)
    example_count = len(statistics.examples.rows)
    notes = []
    if unmapped_count := statistics.row_count - statistics.mapped_row_count:
        notes.append(f"Rows with no observed value, which are not mapped: {unmapped_count:,}.")
    if column_count < _count_columns(model):
        notes.append(
            f"The page shows the {column_count:,} of {_count_columns(model):,} columns that vary "
            "most across the map. The cluster descriptions use all columns."
        )
    if example_count < statistics.mapped_row_count:
        notes.append(
            "The page has the values only of the rows nearest to each unit, and of the outliers. "
            "An export leaves the other rows' values empty. The statistics use all rows."
        )
    if model.metric in ANGULAR_METRICS:
        ignored = "norm" if model.metric == "cosine" else "norm and offset"
        notes.append(
            f"The {model.metric} distance ignores a row's {ignored}, so each unit is shown with "
            f"the {ignored} of the mean of its rows."
        )
    if max(model.grid.units, example_count) * column_count > MAX_EXACT_VALUE_COUNT:
        notes.append(
            "Values in profiles and exports are rounded, by up to 0.3% of their column's range."
        )
    labels = f", and these labels: {', '.join(label_titles)}" if label_titles else ""
    images = f", the images of {image_count:,} rows" if image_count else ""
    values = f"the values of {example_count:,} rows"
    return [*notes, f"This file contains data: {values}{images}{labels}."]


def _describe_grid(grid: Grid) -> dict[str, Any]:
    return {
        "rows": grid.shape[0],
        "cols": grid.shape[1],
        "toroidal": grid.toroidal,
        "positions": pack_array(grid.positions, "float32"),
        "cellVertices": get_cell_vertices(grid).tolist(),
        "bounds": get_bounds(grid),
    }


def _describe_tree(statistics: ReportStatistics) -> dict[str, Any] | None:
    model = statistics.model
    is_slow = model.metric in ("dtw", "callable", "layered")
    pair_cost = model.columns**2 + 4096 if is_slow else model.columns + 64
    if model.grid.units < 3 or model.grid.units**2 * pair_cost > _MAX_TREE_COST:
        return None
    layout = compute_tree_layout(model, statistics.hits, statistics.n_threads)
    return {
        "positions": pack_array(layout.positions, "float32"),
        "radii": pack_array(layout.radii, "float32"),
        "edges": pack_array(layout.positions[layout.edges], "float32"),
        "bounds": layout.bounds,
    }


def _describe_image(model: Model, vectors: Array) -> dict[str, float] | None:
    if (shape := infer_image_shape(model)) is None:
        return None
    values = (*shape, *get_intensity_range(vectors, shape[2]))
    return dict(zip(("height", "width", "channels", "low", "high"), values, strict=True))


def _build_label_layer(statistics: ReportStatistics, labels: Labels) -> dict[str, Any]:
    grid, winners = statistics.model.grid, statistics.winners
    if labels.are_classes:
        counts = labels.count_classes(winners, grid.units)
        drawn = labels.select_drawn_labels(grid, winners, _MAX_DRAWN_LABEL_COUNT)
        return {
            "kind": "classes",
            "names": [truncate_text(name, 60) for name in labels.names],
            "colors": list(map(to_hex, _colors.get_class_colors(len(labels.names)))),
            "counts": pack_array(counts, "int32"),
            "words": [(unit, truncate_text(name)) for unit, name in drawn],
        }
    if labels.numbers is not None and labels.names:
        means = labels.compute_means(winners, grid.units)
        return {"kind": "numbers", "means": pack_array(means, "float64")}
    drawn = labels.select_drawn_labels(grid, winners, _MAX_DRAWN_LABEL_COUNT)
    return {"kind": "names", "words": [(unit, wrap_label(name)) for unit, name in drawn]}


def _select_umatrix_labels(columns: list[Labels], layers: list[dict[str, Any]]) -> int | None:
    """Return the index of the labels to draw on the U-matrix: a few names, or else classes."""
    drawn = [(index, columns[index]) for index, layer in enumerate(layers) if layer.get("words")]
    for index, labels in drawn:
        is_small = len(labels.names) <= _MAX_DRAWN_LABEL_COUNT
        if is_small and labels.are_alphabetic and not labels.are_classes:
            return index
    return next((index for index, labels in drawn if labels.are_classes), None)


def _add_row_index(
    content: dict[str, Any], statistics: ReportStatistics, labels: list[Labels]
) -> None:
    """Fill the remaining bytes: with the examples' labels, then all winners, then all labels."""

    def get_free_bytes() -> int:
        return _MAX_PAGE_BYTES - get_packed_size(content)

    texts = [_get_row_texts(column) for column in labels]
    example_texts = [column[statistics.examples.rows] for column in texts]
    content["examples"]["labels"], _ = _pack_prefix(example_texts, get_free_bytes() // 2)
    winners = statistics.winners[:MAX_INDEXED_ROW_COUNT]
    (units,), winner_count = _pack_prefix([winners], get_free_bytes())
    content["index"] = {"units": units}
    texts = [column[:winner_count] for column in texts]
    content["index"]["labels"], label_count = _pack_prefix(texts, get_free_bytes())
    limits = []
    if winner_count < statistics.row_count:
        limits.append(f"the numbers of the first {winner_count:,} rows")
    if labels and label_count < statistics.row_count:
        limits.append(f"the labels of the first {label_count:,} rows")
    note = f"Search and export cover only {' and '.join(limits)}, and each unit's nearest rows."
    content["index"]["note"] = note if limits else ""
    content["notes"][:0] = [note] if limits else []


def _get_row_texts(labels: Labels) -> Array:
    limit = _MAX_LABEL_LENGTH
    names = [name if len(name) <= limit else truncate_text(name, limit) for name in labels.names]
    texts: Array = np.array([*names, ""], dtype=object)[labels.codes]
    return texts


def _pack_prefix(columns: list[Array], max_bytes: int) -> tuple[list[Packed], int]:
    """Pack as many leading rows of `columns` as fit in `max_bytes`, and return their count too."""

    def pack_rows(count: int) -> list[Packed]:
        return [
            pack_json(c[:count].tolist()) if c.dtype == object else pack_array(c[:count], "int32")
            for c in columns
        ]

    count = len(columns[0]) if columns else 0
    if count > _SIZE_ESTIMATE_ROW_COUNT:
        # An estimate avoids packing many more rows than can fit.
        size = get_packed_size(pack_rows(_SIZE_ESTIMATE_ROW_COUNT))
        count = min(count, max(_SIZE_ESTIMATE_ROW_COUNT * max_bytes // size, 0))
    while (size := get_packed_size(packed := pack_rows(count))) > max_bytes and count > 0:
        count = max(int(0.97 * count * max_bytes / size), 0)
    return packed, count
