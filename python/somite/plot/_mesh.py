"""The grid, drawn as a mesh in the data space."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes

from .._analysis import iter_slices
from .._core import Grid
from .._data import Block
from .._presentation import _colors
from .._presentation._cells import get_side_edges
from .._presentation._columns import get_display_names
from .._presentation._levels import get_categories
from .._presentation._profiles import UnitProfiles, get_display_vectors
from .._presentation._text import truncate_text
from .._som import SOM, get_model
from .._types import Array, Data, Floats
from ._arguments import find_columns
from ._canvas import create_figure, style_colorbar
from ._label_artists import LITERAL_TEXT
from ._maps import UMATRIX_LABEL
from ._sammon import compute_sammon_mapping

_MAX_POINT_COUNT = 10_000


def mesh(
    som: SOM, X: Data = None, columns: Sequence[int | str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the units in the data space, each connected to its neighbors on the grid.

    Parameters
    ----------
    som : SOM
        A fitted map with at least two columns.
    X : array, frame, sparse matrix, Dask collection or Chunks, optional
        Rows to draw under the mesh. Above 10,000 rows, a random sample is drawn.
    columns : pair of str or int, optional
        The names or indices of the x and y columns. By default the data's two columns or, if
        there are more, the first two principal components of the scaled codebook.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = get_model(som)
    if model.columns < 2:
        raise ValueError("mesh requires two columns, but the map has one")
    if columns is None and (model.columns > 2 or get_categories(model)):
        center = get_display_vectors(model).mean(axis=0, dtype=np.float64)
        axes = (model.principal_axes() * model.scale).T
        titles = ["Principal component 1", "Principal component 2"]

        def project_rows(values: Array) -> Floats:
            # A missing value counts as the mean.
            points: Floats = np.nan_to_num(values - center, copy=False) @ axes
            return points
    else:
        pair = find_columns(model, (0, 1) if columns is None else columns)
        if len(pair) != 2:
            raise ValueError(f"columns must have two entries, not {len(pair)}")
        if categories := [c.name for i, c in get_categories(model).items() if i in pair]:
            raise ValueError(f"mesh needs numeric columns, but {categories[0]!r} is categorical")
        titles = [truncate_text(get_display_names(model)[column], 60) for column in pair]

        def project_rows(values: Array) -> Floats:
            return values[:, pair].astype(np.float64)

    blocks = () if X is None else som._iter_blocks(X, max_rows=1 << 18)
    profiles = UnitProfiles(model, np.arange(model.columns), som.n_threads)
    x, y = _sample_points(blocks, model.columns, project_rows, profiles).T
    ax = ax or create_figure(6, 5.2).add_subplot()
    if len(x):
        size = np.clip(12_000 / len(x), 3, 16)
        ax.scatter(x, y, s=size, color=_colors.CONTRAST, alpha=0.45, linewidths=0, rasterized=True)
    points = project_rows(profiles.compute_vectors())
    _draw_edges(ax, model.grid, points, _colors.FOREGROUND)
    x, y = points.T
    ax.scatter(x, y, s=_get_marker_area(model.grid) / 4, color=_colors.FOREGROUND, lw=0, zorder=3)
    ax.set_xlabel(titles[0], **LITERAL_TEXT)
    ax.set_ylabel(titles[1], **LITERAL_TEXT)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def sammon(som: SOM, ax: Axes | None = None) -> Axes:
    """Draw the mesh in Sammon's mapping, a plane that approximates the distances between units.

    A mesh that overlaps itself indicates a twisted map, or data with more than two dimensions.
    Above 400 units, 150 random units are optimized jointly, and the others are positioned by
    their distances to those.

    Parameters
    ----------
    som : SOM
        A fitted map.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = get_model(som)
    grid, points = model.grid, compute_sammon_mapping(model, som.n_threads)
    width, height = np.ptp(points, axis=0)
    figure_height = np.clip(0.7 + 4.9 * height / (width or 1), 2.8, 5.4)
    ax = ax or create_figure(6.4, figure_height).add_subplot()
    _draw_edges(ax, grid, points, "#9aa3ad")
    (x, y), values = points.T, model.umatrix().ravel()
    dots = ax.scatter(x, y, s=_get_marker_area(grid), c=values, cmap=_colors.VALUE, lw=0, zorder=3)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel="Sammon axis 1", ylabel="Sammon axis 2")
    ax.spines[["top", "right"]].set_visible(False)
    style_colorbar(ax.figure.colorbar(dots, cax=ax.inset_axes((1.03, 0, 0.03, 1))), UMATRIX_LABEL)
    return ax


def _sample_points(
    blocks: Iterable[Block],
    column_count: int,
    project_rows: Callable[[Array], Floats],
    profiles: UnitProfiles,
) -> Floats:
    """Return the projections of the rows with the lowest random keys: a uniform sample.

    The same pass adds every row to `profiles`.
    """
    generator, keys, points = np.random.default_rng(0), np.empty(0), np.empty((0, 2))
    for block in blocks:
        if block.values.shape[1] != column_count:
            raise ValueError(f"X has {block.values.shape[1]} columns, expected {column_count}")
        profiles.add_block(block)
        keys = np.append(keys, generator.random(block.row_count))
        kept = np.sort(np.argsort(keys)[:_MAX_POINT_COUNT])
        old, new = kept[kept < len(points)], kept[kept >= len(points)] - len(points)
        rows = (Block(block.values[new[s]]).dense() for s in iter_slices(len(new), column_count))
        points, keys = np.vstack([points[old], *map(project_rows, rows)]), keys[kept]
    return points


def _draw_edges(ax: Axes, grid: Grid, points: Floats, color: str) -> None:
    # One line with a NaN after each edge renders much faster than one line per edge.
    ends = points[get_side_edges(grid)]
    line = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    ax.plot(*line.T, color=color, linewidth=np.clip(9 / np.sqrt(grid.units), 0.15, 0.9))


def _get_marker_area(grid: Grid) -> float:
    return float(np.clip(8000 / grid.units, 2, 40))
