"""Plots that fill each cell with one color."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, PowerNorm
from numpy.typing import ArrayLike

from .._core import Model
from .._data import as_numbers
from .._presentation import _colors
from .._presentation._cells import find_borders, get_cluster_names, get_region_labels
from .._som import SOM, get_model
from .._types import Data, Integers
from ._arguments import match_labels
from ._canvas import Canvas
from ._label_artists import BOXED_TEXT, CountArtist

# More labels than this do not fit on a page, and are slow to render.
_MAX_LABEL_COUNT = 200
UMATRIX_LABEL = "Distance to adjacent units"


def umatrix(som: SOM, X: Data = None, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the U-matrix: each unit's mean distance to its adjacent units.

    Light areas contain similar rows, and dark areas separate them.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks, optional
        Adds a dot to each unit, with an area proportional to the number of rows that it wins.
    labels : sequence, optional
        One label per row of `X`. Up to 20 classes color each dot by its unit's most frequent
        class, and non-integer numbers color it by their mean. Other labels are drawn as text,
        except those that would overlap. A class's name is drawn only where that class is
        significantly concentrated.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = get_model(som)
    grid = model.grid
    if labels is None:
        counts = None if X is None else som.hits(X).ravel()
        canvas = _draw_umatrix(model, ax, light=X is not None)
        if counts is not None:
            canvas.draw_dots(0.7 * np.sqrt(counts / counts.max(initial=1)), _colors.ACCENT)
        return canvas.ax
    encoded, winners = match_labels(som, X, labels)
    if not (encoded.are_classes or encoded.are_continuous):
        # A text label needs a cell of about 0.75 inches.
        canvas = _draw_umatrix(model, ax, light=True, size=np.clip(0.78 * max(grid.shape), 6, 11))
        canvas.draw_labels(encoded.select_drawn_labels(grid, winners, _MAX_LABEL_COUNT), fontsize=7)
        return canvas.ax
    canvas = _draw_umatrix(model, ax, light=True)
    totals = np.bincount(winners[(winners >= 0) & (encoded.codes >= 0)], minlength=grid.units)
    # In a small cell, a dot's color is visible only if it almost fills the cell.
    diameters = (0.9 if canvas.is_large else 0.62) * compute_relative_diameters(totals)
    if not encoded.are_classes:
        mappable = ScalarMappable(cmap=_colors.VALUE)
        means = np.ma.masked_invalid(encoded.compute_means(winners, grid.units))
        canvas.draw_dots(diameters, mappable.to_rgba(means))
        title = f"Mean {getattr(labels, 'name', None) or 'label'}"
        canvas.add_colorbar(mappable, title, secondary=True)
        return canvas.ax
    counts = encoded.count_classes(winners, grid.units)
    colors = _colors.get_class_colors(len(encoded.names))
    canvas.draw_dots(diameters, colors[counts.argmax(axis=1)])
    canvas.draw_labels(encoded.select_drawn_labels(grid, winners, _MAX_LABEL_COUNT), **BOXED_TEXT)
    canvas.add_legend(encoded.names, colors)
    return canvas.ax


def hits(som: SOM, X: Data, ax: Axes | None = None) -> Axes:
    """Color each unit by the number of rows that it wins. Units that win none are gray.

    On a map of up to 200 units, the counts are also drawn as text.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows to count.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    grid, counts = get_model(som).grid, som.hits(X).ravel()
    canvas = Canvas(grid, ax)
    norm = PowerNorm(_colors.compute_hits_gamma(counts), 1, int(counts.max(initial=2)))
    cells = canvas.draw_cells(array=np.ma.masked_equal(counts, 0), cmap=_colors.HITS, norm=norm)
    canvas.add_colorbar(cells, "Rows", integer=True)
    if len(counts) <= _MAX_LABEL_COUNT:
        units = np.flatnonzero(counts)
        colors = ["white" if level > 0.5 else _colors.FOREGROUND for level in norm(counts[units])]
        canvas.ax.add_artist(CountArtist(canvas.positions[units], counts[units], colors))
    return canvas.ax


def heatmap(
    som: SOM, values: ArrayLike, cmap: str | Colormap | None = None, ax: Axes | None = None
) -> Axes:
    """Color each unit by a value, such as a result of `som.aggregate`. NaN is gray.

    Parameters
    ----------
    som : SOM
        A fitted map.
    values : array of shape (rows, cols), (rows, cols, 1) or (rows * cols,)
        One number per unit.
    cmap : str or Colormap, optional
        A matplotlib colormap. The default is viridis.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    grid, numbers = get_model(som).grid, as_numbers(values, "values")
    if numbers.shape not in (grid.shape, (*grid.shape, 1), (grid.units,)):
        raise ValueError(
            f"values must have one number per unit, with shape {grid.shape}, not {numbers.shape}"
        )
    colormap = mpl.colormaps.get_cmap(_colors.VALUE if cmap is None else cmap)
    if colormap.get_bad()[3] == 0:
        colormap = colormap.with_extremes(bad=_colors.EMPTY)
    canvas = Canvas(grid, ax)
    cells = canvas.draw_cells(array=numbers.astype(np.float64).ravel(), cmap=colormap)
    name = getattr(values, "name", None)
    canvas.add_colorbar(cells, "" if name is None else str(name), numbers.dtype.kind != "f")
    return canvas.ax


def clusters(som: SOM, n_clusters: int | None = None, ax: Axes | None = None) -> Axes:
    """Color, outline and name the clusters of `som.cluster(n_clusters)`.

    Parameters
    ----------
    som : SOM
        A fitted map.
    n_clusters : int, optional
        The number of clusters. By default the stored clusters are drawn or, if there are none,
        the number is chosen automatically.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model, regions = get_model(som), som.cluster(n_clusters).ravel()
    grid, names = model.grid, get_cluster_names(model, int(regions.max()) + 1)
    canvas = Canvas(grid, ax)
    colors = _colors.get_cluster_colors(len(names))
    canvas.draw_cells(facecolors=colors[regions], edgecolors="#ffffff60")
    canvas.draw_lines(find_borders(grid, regions), colors=_colors.FOREGROUND, linewidths=1.1)
    labels = get_region_labels(grid, regions, names)[:_MAX_LABEL_COUNT]
    if all(map(str.isdecimal, names)):
        canvas.draw_labels(labels, fontsize="large", fontweight="bold")
        return canvas.ax
    canvas.draw_labels(labels, **BOXED_TEXT)
    if len(names) <= _colors.DISTINCT_COLOR_COUNT:
        canvas.add_legend(names, colors)
    return canvas.ax


def _draw_umatrix(model: Model, ax: Axes | None, light: bool, size: float = 6) -> Canvas:
    cmap = _colors.LIGHT_UMATRIX if light else _colors.UMATRIX
    canvas = Canvas(model.grid, ax, size)
    canvas.add_colorbar(canvas.draw_cells(array=model.umatrix().ravel(), cmap=cmap), UMATRIX_LABEL)
    return canvas


def compute_relative_diameters(counts: Integers) -> Any:
    """Return diameters whose areas are proportional to `counts`, and 1 from the 90th percentile."""
    saturation_count = np.quantile(counts[counts > 0], 0.9) if counts.any() else 1
    return np.sqrt(np.minimum(counts / saturation_count, 1))
