"""The path of a sequence of rows across the map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from .._presentation import _colors
from .._som import SOM, get_model
from .._types import Data
from ._canvas import Canvas
from ._label_artists import BOXED_TEXT

_MAX_TRANSITION_COUNT = 5000


def trajectory(som: SOM, X: Data, ax: Axes | None = None) -> Axes:
    """Connect the winners of consecutive rows over the U-matrix, colored by row index.

    On a torus, each transition takes the shortest path. A row with no observed value interrupts
    the path. A repeated transition has the color of its last occurrence. Above 5,000 distinct
    transitions, the most frequent are drawn.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows, in chronological order.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    grid, winners = get_model(som).grid, np.asarray(som.predict(X))
    visited = winners[winners >= 0]
    if not len(visited):
        raise ValueError("X has no row with an observed value")
    sources, targets = winners[:-1], winners[1:]
    rows = np.flatnonzero((sources != targets) & (sources >= 0) & (targets >= 0))[::-1]
    transitions = sources[rows] * grid.units + targets[rows]
    _, last, counts = np.unique(transitions, return_index=True, return_counts=True)
    tie_breakers = np.random.default_rng(0).random(len(last))
    rows = np.sort(rows[last[np.argsort(tie_breakers - counts)[:_MAX_TRANSITION_COUNT]]])

    canvas = Canvas(grid, ax)
    canvas.draw_cells(array=som.umatrix().ravel(), cmap=_colors.LIGHT_UMATRIX)
    start, end = canvas.positions[sources[rows]], canvas.positions[targets[rows]]
    step = grid.displacement(sources[rows], targets[rows])
    # A transition that wraps around a torus is drawn at both edges of the map.
    wraps = ~np.isclose(start + step, end).all(axis=1)
    path = canvas.draw_lines(
        np.vstack([np.stack([start, start + step], 1), np.stack([end - step, end], 1)[wraps]]),
        array=np.concatenate([rows, rows[wraps]]) + 1,
        cmap=_colors.TIME,
        norm=Normalize(0, max(len(winners) - 1, 1)),
        linewidths=np.clip(25 / np.sqrt(len(rows) + 1), 0.3, 2),
    )
    bounds = Rectangle((canvas.left, canvas.top), canvas.width, canvas.height)
    bounds.set_transform(canvas.ax.transData)
    path.set_clip_path(bounds)
    canvas.add_colorbar(path, "Row", integer=True)
    if visited[0] == visited[-1]:
        labels = [(visited[0], "start, end")]
    else:
        labels = [(visited[0], "start"), (visited[-1], "end")]
    canvas.draw_labels(labels, **BOXED_TEXT)
    return canvas.ax
