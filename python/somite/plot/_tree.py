"""The spanning tree of the units, with a star or a pie chart on each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch

from .._core import Model
from .._presentation._colors import (
    FOREGROUND,
    MAX_CLASS_COUNT,
    get_class_colors,
    get_cluster_colors,
)
from .._presentation._columns import get_display_names, select_most_varying_columns
from .._presentation._levels import get_categories
from .._presentation._profiles import get_display_vectors
from .._presentation._text import truncate_text
from .._presentation._tree import compute_tree_layout
from .._som import SOM, get_model
from .._types import Data, Floats, Integers
from ._arguments import find_columns
from ._canvas import Canvas
from ._classes import build_wedge_path, count_unit_classes, draw_pies
from ._codebook import normalize_range
from ._label_artists import BOXED_TEXT, LITERAL_TEXT

_DEFAULT_COLUMN_COUNT = 10
# The radius of the key to the stars, relative to the tree's longer side.
_KEY_RADIUS = 0.045
# The mean width of a character, on the same scale.
_CHARACTER_WIDTH = 0.009


def tree(
    som: SOM,
    X: Data = None,
    labels: Any = None,
    columns: Sequence[int | str] | int | str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `som.spanning_tree()` with a star on each unit, as FlowSOM's `PlotStars` does.

    A star has one wedge per column, whose length is the unit's value within that column's range in
    the codebook. The stored clusters, if any, are shaded and named.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks, optional
        Makes each unit's area proportional to the number of rows that it wins, above a minimum.
    labels : sequence, optional
        The class of each row of `X`. Each unit is then a pie chart of its classes.
    columns : list of str or int, optional
        Up to 20 columns for the stars. The default is the 10 that vary most across the map.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = get_model(som)
    if labels is not None and columns is not None:
        raise ValueError("give either labels, for pie charts, or columns, for stars")
    indices = select_most_varying_columns(model, _DEFAULT_COLUMN_COUNT)
    if columns is not None and len(indices := find_columns(model, columns)) > MAX_CLASS_COUNT:
        raise ValueError(f"a star has at most {MAX_CLASS_COUNT} columns, not {len(indices)}")
    classes = None if labels is None else count_unit_classes(som, X, labels)
    layout = compute_tree_layout(model, None if X is None else som.hits(X).ravel(), som.n_threads)
    left, right, top, bottom = layout.bounds
    key_radius = _KEY_RADIUS * max(right - left, bottom - top)
    name_length = min(max(len(get_display_names(model)[column]) for column in indices), 20)
    key_margin = key_radius * (1.3 + name_length * _CHARACTER_WIDTH / _KEY_RADIUS)
    if classes is None:
        right, bottom = right + 2 * key_margin, max(bottom, top + 4 * key_radius)
    canvas = Canvas(model.grid, ax, 9, (layout.positions, (left, right, top, bottom)))
    line_width = float(np.clip(20 / canvas.longer_side, 0.15, 0.8))
    if model.unit_clusters is not None:
        _shade_clusters(
            canvas, model.unit_clusters.ravel(), model.cluster_names or [], layout.radii
        )
    canvas.draw_lines(layout.positions[layout.edges], colors="#6b7685", lw=line_width, zorder=0.9)
    canvas.draw_dots(2 * layout.radii, "white", edgecolors=FOREGROUND, linewidths=line_width / 2)
    if classes is None:
        key_center = np.array([right - key_margin, top + 2 * key_radius])
        _draw_stars(canvas, model, indices, layout.radii, key_center, key_radius)
    else:
        draw_pies(canvas, *classes, layout.radii)
    return canvas.ax


def _shade_clusters(canvas: Canvas, clusters: Integers, names: list[str], radii: Floats) -> None:
    colors = get_cluster_colors(len(names))
    canvas.draw_dots(2 * radii + 0.5, colors[clusters], linewidths=0, zorder=0.8)
    # A name goes where it is farthest from all disks, next to a unit of its cluster.
    offsets = np.exp(2j * np.pi * np.arange(8) / 8)
    points = canvas.positions @ [1, 1j]
    for cluster, name in enumerate(names[:200]):
        units = np.flatnonzero(clusters == cluster)
        units = units[:: 1 + len(units) // 30]
        half_width = _CHARACTER_WIDTH * canvas.longer_side * (len(truncate_text(name)) + 1) / 2
        sizes = half_width * offsets.real + 0.012j * canvas.longer_side * offsets.imag
        candidates = (points[units, None] + (radii[units, None] + 0.45) * offsets + sizes).ravel()
        differences = candidates[:, None] - points
        gaps = np.hypot(np.maximum(np.abs(differences.real) - half_width, 0), differences.imag)
        clearances = gaps - radii - 0.3 * (clusters != cluster)
        anchor = candidates[clearances.min(axis=1).argmax()]
        style: dict[str, Any] = {"ha": "center", "va": "center", **BOXED_TEXT, **LITERAL_TEXT}
        canvas.ax.text(anchor.real, anchor.imag, truncate_text(name), **style)


def _draw_stars(
    canvas: Canvas, model: Model, columns: Integers, radii: Floats, center: Floats, radius: float
) -> None:
    """Draw each unit's star, and a key of `radius` around `center` that names the wedges."""
    levels = np.nan_to_num(normalize_range(get_display_vectors(model)[:, columns], True))
    names, fraction = get_display_names(model), 1 / len(columns)
    for first, category in get_categories(model).items():
        # A wedge has one length, so it shows the level that varies most across the map.
        shares = np.nan_to_num(get_display_vectors(model)[:, category.indicators])
        level = int(shares.std(axis=0).argmax())
        levels[:, columns == first] = normalize_range(shares[:, [level]], True)
        names[first] = names[first + level]
    centers = np.vstack([canvas.positions, center])
    for index, color in enumerate(get_class_colors(len(columns))):
        lengths = np.append(radii * levels[:, index], radius)
        arcs = np.full((2, len(centers)), [[index * fraction], [fraction]])
        path = build_wedge_path(centers, lengths, arcs[0], arcs[1], 32)
        canvas.ax.add_artist(PathPatch(path, facecolor=color, lw=0, rasterized=canvas.is_large))
        angle = 2 * np.pi * (index + 0.5) * fraction
        x, y = center + 1.15 * radius * np.array([np.sin(angle), -np.cos(angle)])
        style: dict[str, Any] = {"ha": "left" if angle < np.pi else "right", **LITERAL_TEXT}
        name = truncate_text(names[columns[index]], 20)
        canvas.ax.text(x, y, name, va="center", fontsize=8 if len(columns) <= 12 else 6, **style)
