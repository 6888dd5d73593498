"""A colored table of clusters by columns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from .._core import Model
from .._data import get_schema
from .._presentation import _colors
from .._presentation._text import measure_text_width, truncate_text
from .._som import SOM, get_model
from .._types import Data, Floats
from ._arguments import find_source_column
from ._canvas import create_figure, style_colorbar
from ._label_artists import LITERAL_TEXT

_DEFAULT_COLUMN_COUNT = 16
_MAX_CLUSTER_COUNT = 40
_MAX_EFFECT_SIZE = 2
# In inches.
_CELL_HEIGHT, _MIN_CELL_WIDTH, _MAX_TABLE_WIDTH = 0.34, 0.5, 30
_FONT_SIZE, _MIN_FONT_SIZE = 8, 4


def cluster_profiles(
    som: SOM,
    X: Data,
    columns: Sequence[int | str] | int | str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `som.describe_clusters(X)` as a table of clusters by columns. Requires pandas.

    A cell shows a cluster's mean, or the percentage of a level, and is colored by its difference
    from the overall value in standard deviations. At most the first 40 clusters are drawn.

    Parameters
    ----------
    som : SOM
        A map with stored clusters.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows. A frame can have columns that the map was not trained on.
    columns : sequence of str or int, optional
        The names of columns of `X`, or the indices of the map's columns. By default, the 16
        columns and levels that distinguish the clusters most.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model, table = get_model(som), som.describe_clusters(X)
    names = som.cluster_names_
    table = table[table["cluster"] < _MAX_CLUSTER_COUNT]
    # An entry is a numeric column, or one level of another column.
    table = table.assign(
        entry=table.groupby(["column", "level"], sort=False, dropna=False).ngroup(),
        rank=table.groupby("cluster").cumcount(),
    )
    entries = _select_entries(model, table, columns)
    values, effect_sizes = (
        table.pivot(index="cluster", columns="entry", values=name)[entries["entry"]].to_numpy()
        for name in ("value", "effect_size")
    )
    values = np.vstack([values, entries["overall"]])
    is_level = entries["level"].notna().to_numpy()
    texts = list(map(_format_column, values.T, is_level, strict=True))
    prefix = "" if model.names else "column "
    column_titles = [
        truncate_text(f"{column} = {level}" if has_level else f"{prefix}{column}", 32)
        for column, level, has_level in zip(entries.column, entries.level, is_level, strict=True)
    ]
    row_counts = table.groupby("cluster")["row_count"].first()
    row_titles = [f"{truncate_text(names[c])} ({count:,.0f})" for c, count in row_counts.items()]

    ax = _draw_table(ax, effect_sizes, texts, [*row_titles, "Overall"], column_titles)
    subset = f", first {len(row_titles)} of {len(names):,}" if len(names) > len(row_titles) else ""
    ax.set_ylabel(f"Cluster (rows){subset}", fontsize="small")
    return ax


def _select_entries(model: Model, table: Any, columns: Any) -> Any:
    """Return one row of `table` per entry to draw, in the order of drawing."""
    if columns is None:
        # Every cluster's first entry is selected before any cluster's second.
        ranked = table.sort_values(["rank", "cluster"]).drop_duplicates("entry")
        return ranked[:_DEFAULT_COLUMN_COUNT].sort_values(["cluster", "rank"])
    entries = table.drop_duplicates("entry").sort_values("level")
    schema = get_schema(model)
    list_names = entries["column"].str.replace(r"\[\d+\]$", "", regex=True)
    indices: list[int] = []
    for column in [columns] if np.ndim(columns) == 0 else columns:
        name = (
            column if isinstance(column, str) else schema.keys[find_source_column(schema, column)]
        )
        if not len(matches := np.flatnonzero((entries["column"] == name) | (list_names == name))):
            raise ValueError(f"X has no column named {name!r}")
        indices.extend(matches)
    if not indices:
        raise ValueError("columns is empty")
    return entries.iloc[indices]


def _format_column(values: Floats, is_fraction: bool) -> list[str]:
    """Format `values` with a common precision that resolves their differences."""
    magnitude, extent = np.fmax.reduce(abs(values)), np.fmax.reduce(values) - np.fmin.reduce(values)
    resolved = extent if extent > 1e-9 * magnitude else magnitude
    decimals = max(2 - math.floor(math.log10(3 * resolved)), 0) if resolved > 0 else 0
    number_format = ".3g" if decimals > 6 or magnitude >= 1e12 else f"z,.{decimals}f"
    return [
        "" if np.isnan(v) else format(v, ".0%" if is_fraction else number_format) for v in values
    ]


def _draw_table(
    ax: Axes | None,
    effect_sizes: Floats,
    texts: list[list[str]],
    row_titles: list[str],
    column_titles: list[str],
) -> Axes:
    """Draw one row per title. `effect_sizes` lacks the last, and `texts` is indexed by column."""
    row_count, column_count = len(row_titles), len(column_titles)
    longest = max((text for column in texts for text in column), key=len)
    text_width = measure_text_width(longest or "0", _FONT_SIZE) + 0.12
    if ax is None:
        width = min(column_count * max(text_width, _MIN_CELL_WIDTH), _MAX_TABLE_WIDTH)
        left, bottom = (
            max(measure_text_width(title, "small") for title in titles)
            for titles in (row_titles, column_titles)
        )
        height = max(row_count * _CELL_HEIGHT, 1.2) + 0.7 * bottom + 0.5
        ax = create_figure(width + max(left, bottom) + 1.7, height, "constrained").add_subplot()
    else:
        width = ax.bbox.width / ax.figure.dpi * 0.8
    norm = CenteredNorm(0, _MAX_EFFECT_SIZE)
    colors = np.vstack([effect_sizes, np.full(column_count, np.nan)])
    x, y = np.arange(column_count + 1) - 0.5, np.arange(row_count + 1) - 0.5
    cells = ax.pcolormesh(x, y, colors, cmap=_colors.DIVERGING, norm=norm)
    cells.set(edgecolor="white", linewidth=1)
    ax.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5))
    slanted: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(column_count), column_titles, **slanted, **LITERAL_TEXT)
    ax.set_yticks(range(row_count), row_titles, **LITERAL_TEXT)
    ax.tick_params(labelsize="small", length=0)
    ax.spines[:].set_visible(False)
    fontsize = _FONT_SIZE * min(width / column_count / text_width, 1)
    for row, column in np.ndindex(colors.shape) if fontsize >= _MIN_FONT_SIZE else ():
        color = "white" if abs(colors[row, column]) > 1.2 else _colors.FOREGROUND
        style: Any = {"ha": "center", "va": "center", "in_layout": False}
        ax.text(column, row, texts[column][row], color=color, fontsize=fontsize, **style)
    colorbar = ax.figure.colorbar(cells, ax=ax, extend="both", ticks=range(-2, 3), pad=0.02)
    style_colorbar(colorbar, "Effect size (SD)")
    return ax
