"""Component planes: one panel per column."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .._presentation import _colors
from .._presentation._cells import get_bounds
from .._presentation._columns import get_display_names, select_most_varying_columns
from .._presentation._levels import Category, get_categories, get_first_indicators
from .._presentation._profiles import get_display_vectors
from .._presentation._text import truncate_to_width
from .._som import SOM, get_model
from .._types import Array
from ._arguments import find_columns
from ._canvas import Canvas, create_figure
from ._label_artists import LITERAL_TEXT

_DEFAULT_PANEL_COUNT = 16
_MAX_PANEL_COUNT = 400
# In inches.
_PANEL_SIZE, _TITLE_HEIGHT, _COLORBAR_WIDTH, _LEGEND_WIDTH = 2.1, 0.45, 0.8, 1.4


def components(som: SOM, columns: Sequence[int | str] | int | str | None = None) -> Figure:
    """Draw one panel per column, with each unit colored by its value in the data's units.

    Similar panels indicate correlated columns. A categorical column shows each unit's most frequent
    level, in a lighter color where levels are mixed.

    Parameters
    ----------
    som : SOM
        A fitted map.
    columns : sequence of str or int, optional
        The names or indices of up to 400 columns. By default all columns, or the 16 that vary
        most across the map if there are more.

    Returns
    -------
    Figure
        A new figure, whose `axes` are the panels in order.
    """
    model = get_model(som)
    if columns is None:
        selected = select_most_varying_columns(model, _DEFAULT_PANEL_COUNT)
    else:
        selected = find_columns(model, columns)
    count = len(selected)
    if count > _MAX_PANEL_COUNT:
        raise ValueError(f"columns must have at most {_MAX_PANEL_COUNT} entries, not {count}")
    names, vectors = get_display_names(model), get_display_vectors(model)
    categories, total_count = get_categories(model), len(set(get_first_indicators(model)))
    is_subset = columns is None and count < total_count

    # The layout is computed here, because a layout engine takes longer than the drawing.
    left, right, top, bottom = get_bounds(model.grid)
    sides = right - left, bottom - top
    step = _PANEL_SIZE / max(math.sqrt(math.prod(sides)), max(sides) / 1.5)
    panel_width, panel_height = max(step * sides[0], 1.4), max(step * sides[1], 0.6)
    key_width = _COLORBAR_WIDTH if categories.keys().isdisjoint(selected) else _LEGEND_WIDTH
    x_pitch, y_pitch = panel_width + key_width, panel_height + _TITLE_HEIGHT
    row_count = math.ceil(count / math.ceil(math.sqrt(count)))
    col_count = math.ceil(count / row_count)
    width, height = col_count * x_pitch + 0.2, row_count * y_pitch + (0.5 if is_subset else 0.2)
    figure = create_figure(width, height, layout="none")
    if is_subset:
        title = f"The {count} of {total_count:,} columns that vary most across the map"
        figure.suptitle(title, y=1 - 0.12 / height, fontsize="medium")
    for index, column in enumerate(selected):
        row, col = divmod(index, col_count)
        x, y = 0.15 + col * x_pitch, 0.2 + (row_count - 1 - row) * y_pitch
        ax = figure.add_axes((x / width, y / height, panel_width / width, panel_height / height))
        canvas = Canvas(model.grid, ax)
        if column in categories:
            names[column] = categories[column].name
            _draw_levels(canvas, categories[column], vectors, panel_height)
        else:
            canvas.add_colorbar(canvas.draw_cells(array=vectors[:, column], cmap=_colors.VALUE))
        title = truncate_to_width(names[column], panel_width + 0.2, 9.5)
        ax.set_title(title, fontsize=9.5, y=1, pad=4, **LITERAL_TEXT)
    return figure


def _draw_levels(canvas: Canvas, category: Category, vectors: Array, height: float) -> None:
    """Color each unit by its level, with a legend that fits in `height` inches."""
    classes, colors = category.classify_units(vectors)
    strengths = 0.25 + 0.75 * category.compute_fractions(vectors)[:, None]
    fills = np.vstack([colors, to_rgba(_colors.EMPTY)])[classes.codes]
    canvas.draw_cells(facecolors=1 - (1 - fills) * strengths)
    size = float(np.clip(52 * height / max(len(colors), 1), 4, 8))
    legend = canvas.ax.legend(
        [Patch(color=color) for color in colors],
        [" "] * len(colors),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=size,
        handlelength=0.8,
        handletextpad=0.4,
        labelspacing=0.25,
        borderpad=0,
    )
    for text, name in zip(legend.get_texts(), classes.names, strict=True):
        text.set(text=truncate_to_width(name, _LEGEND_WIDTH - 0.35, size), **LITERAL_TEXT)
