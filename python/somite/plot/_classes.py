"""A pie chart of the classes in each unit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from .._presentation._colors import get_class_colors
from .._som import SOM, get_model
from .._types import Data, Floats, Integers
from ._arguments import match_labels
from ._canvas import Canvas
from ._maps import compute_relative_diameters


def classes(som: SOM, X: Data, labels: Any, ax: Axes | None = None) -> Axes:
    """Draw a pie chart of the classes of each unit's rows.

    A pie's area is proportional to its row count, up to a full cell. With more than 20 classes,
    the least frequent share one color.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows.
    labels : sequence
        The class of each row of `X`. Rows with None, NaN or an empty string are ignored.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    grid = get_model(som).grid
    names, counts = count_unit_classes(som, X, labels)
    canvas = Canvas(grid, ax)
    canvas.draw_background()
    draw_pies(canvas, names, counts, 0.47 * compute_relative_diameters(counts.sum(axis=1)))
    return canvas.ax


def count_unit_classes(som: SOM, X: Data, labels: Any) -> tuple[list[str], Integers]:
    """Return the names of at most 20 classes, and their row counts: units by classes."""
    encoded, winners = match_labels(som, X, labels)
    if not encoded.names:
        raise ValueError("every value of labels is missing")
    encoded = encoded.merge_rare_classes()
    return encoded.names, encoded.count_classes(winners, som._model.grid.units)


def draw_pies(canvas: Canvas, names: list[str], counts: Integers, radii: Floats) -> None:
    """Draw a pie chart of each unit's `counts`, and their legend."""
    fractions = counts / np.maximum(counts.sum(axis=1), 1)[:, None]
    starts = fractions.cumsum(axis=1) - fractions
    colors = get_class_colors(len(names))
    for code, color in enumerate(colors):
        units = np.flatnonzero(counts[:, code])
        arcs = starts[units, code], fractions[units, code], 16 if canvas.is_large else 48
        path = build_wedge_path(canvas.positions[units], radii[units], *arcs)
        canvas.ax.add_artist(PathPatch(path, facecolor=color, lw=0, rasterized=canvas.is_large))
    canvas.add_legend(names, colors)


def build_wedge_path(
    centers: Floats, radii: Floats, starts: Floats, fractions: Floats, chords_per_turn: int
) -> Path:
    """Return one compound path, which renders much faster than one patch per wedge.

    `starts` and `fractions` are in turns, clockwise from the top.
    """
    chord_counts = np.ceil(fractions * chords_per_turn).astype(np.int64)
    sizes = chord_counts + 3  # The center, the arc's vertices, and the center again.
    wedge = np.repeat(np.arange(len(sizes)), sizes)
    index = np.arange(len(wedge)) - np.repeat(sizes.cumsum() - sizes, sizes)
    is_first, is_last = index == 0, index == sizes[wedge] - 1
    angles = 2 * np.pi * (starts[wedge] + fractions[wedge] * (index - 1) / chord_counts[wedge])
    radius = np.where(is_first | is_last, 0, radii[wedge])[:, None]
    points = centers[wedge] + radius * np.column_stack([np.sin(angles), -np.cos(angles)])
    return Path(points, np.select([is_first, is_last], [Path.MOVETO, Path.CLOSEPOLY], Path.LINETO))
