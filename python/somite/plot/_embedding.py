"""The rows at their continuous positions on the map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array

from .._presentation import _colors
from .._presentation._cells import get_bounds
from .._presentation._label_encoding import encode_labels
from .._som import SOM, get_model
from .._types import Data, Floats, Integers
from ._canvas import Canvas

# More rows than this cover each other, and are slow to render.
_MAX_POINT_COUNT = 20_000
_MAX_PIXELS_PER_SIDE = 500


def embedding(som: SOM, X: Data, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the rows at the positions of `som.embed(X)`: as points or, above 20,000, as a density.

    Parameters
    ----------
    som : SOM
        A fitted map.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows.
    labels : sequence, optional
        One class or number per row of `X`, which colors it. The default is its stored cluster, if
        the map has any.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model, positions = get_model(som), np.asarray(som.embed(X))
    names: list[str] = []
    mappable, codes = None, np.zeros(len(positions), np.int64)
    if labels is not None:
        encoded = encode_labels(X, labels)
        encoded.check_row_count(len(positions))
        if encoded.numbers is not None and encoded.names and not encoded.are_classes:
            low, high = np.nanmin(encoded.numbers), np.nanmax(encoded.numbers)
            mappable = ScalarMappable(Normalize(low, high), _colors.VALUE)
        else:
            encoded = encoded.merge_rare_classes()
            names = encoded.names
        codes = encoded.codes
    elif model.cluster_names:
        names, codes = model.cluster_names, np.asarray(som.predict_cluster(X))
    palette = _colors.get_class_colors(len(names)) if names else to_rgba_array(_colors.ACCENT)
    if mappable is not None:
        palette = mappable.to_rgba(np.asarray(encoded.numbers))
    # Code -1, a missing label, is the last color.
    palette = np.vstack([palette, to_rgba_array("#c5cad3")])

    # Rows beyond the outer units project outside the grid. A few distant ones stay at the border.
    left, right, top, bottom = get_bounds(model.grid)
    margin = 0 if model.grid.toroidal else 1.5
    box = np.array([[left - margin, top - margin], [right + margin, bottom + margin]])
    is_mapped = ~np.isnan(positions[:, 0])
    positions, codes = positions[is_mapped].clip(*box), codes[is_mapped]
    layout = None if model.grid.toroidal else (model.grid.positions, tuple(box.T.ravel()))
    canvas = Canvas(model.grid, ax, layout=layout)
    if len(positions) <= _MAX_POINT_COUNT:
        size = np.clip(20_000 / max(len(positions), 1), 2, 20)
        x, y = positions.T
        canvas.ax.scatter(x, y, s=size, c=palette[codes], linewidths=0, alpha=0.8)
    else:
        _draw_density(canvas, positions, codes, palette, box)
    if mappable is not None:
        canvas.add_colorbar(mappable, str(getattr(labels, "name", None) or ""))
    elif 0 < len(names) <= _colors.MAX_CLASS_COUNT:
        canvas.add_legend(names, palette[:-1])
    return canvas.ax


def _draw_density(
    canvas: Canvas, positions: Floats, codes: Integers, palette: Floats, box: Floats
) -> None:
    """Draw pixels with the mean color of their rows, and an opacity by the log of their count."""
    size = box[1] - box[0]
    side = min(1.2 * len(positions) ** 0.5, _MAX_PIXELS_PER_SIDE)
    width, height = shape = np.ceil(side * size / size.max()).astype(np.int64)
    x, y = np.minimum(((positions - box[0]) / size * shape).astype(np.int64), shape - 1).T
    pixels = y * width + x
    counts = np.bincount(pixels, minlength=width * height)
    image = np.empty((len(counts), 4))
    for channel in range(3):
        sums = np.bincount(pixels, palette[codes, channel], len(counts))
        image[:, channel] = sums / np.maximum(counts, 1)
    image[:, 3] = 0.3 * (counts > 0) + 0.7 * np.log(np.maximum(counts, 1)) / np.log1p(counts.max())
    limits = canvas.ax.axis()
    extent = (box[0, 0], box[1, 0], box[1, 1], box[0, 1])
    canvas.ax.imshow(image.clip(0, 1).reshape(height, width, 4), extent=extent)
    canvas.ax.axis(limits)
