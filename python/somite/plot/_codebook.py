"""Each unit's vector, drawn in its cell."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from .._core import Model
from .._data import get_schema, orient_fields
from .._presentation._colors import ACCENT, DIVERGING, MAX_CLASS_COUNT, VALUE, get_class_colors
from .._presentation._columns import (
    ImageShape,
    get_display_names,
    get_intensity_range,
    infer_image_shape,
)
from .._presentation._levels import get_categories, get_first_indicators, get_numeric_columns
from .._presentation._profiles import get_display_vectors
from .._som import SOM, get_model
from .._types import Array
from ._canvas import Canvas

_MAX_BAR_COUNT = 10
# More detail than this is invisible on a page and slow to render, so it is downsampled.
_MAX_MOSAIC_SIZE = 1800
_MAX_LINE_POINT_COUNT = 200_000
# Half of the width and height of a chart that fits in a hexagon.
_CHART_EXTENT = np.array([0.41, 0.31])

#: A name, a position in the chart, and a height from 0 to 1 for each unit.
type Bar = tuple[str, int, Array]


def codebook(
    som: SOM,
    image_shape: Sequence[int] | None = None,
    ax: Axes | None = None,
    cmap: str | Colormap | None = None,
) -> Axes:
    """Draw each unit's vector in its cell, as a field, an image, a bar chart or a line chart.

    Rows with two dimensions are fields, with one color scale for all units. Their first dimension
    is vertical, and coordinates increase upward and to the right.

    Up to 10 columns are drawn as bars, each scaled to its column's range in the codebook. More
    columns are drawn as a line, with one range for all columns unless the map scales them. A
    categorical column is one bar: the fraction of the most frequent level. A line omits it.

    Parameters
    ----------
    som : SOM
        A fitted map.
    image_shape : (height, width) or (height, width, 3), optional
        Draw the vectors as grayscale or RGB images. Square images are detected without it.
        `(1, 1, 3)` fills each cell with its color.
    ax : Axes, optional
        The axes to draw on. By default, those of a new figure.
    cmap : str or Colormap, optional
        The colormap of fields, which also draws grayscale images as fields. The default is
        diverging and centered on 0 if the values have both signs.

    Returns
    -------
    Axes
        The axes that contain the plot.
    """
    model = get_model(som)
    vectors = get_display_vectors(model)
    if image_shape is None:
        shape = infer_image_shape(model)
    else:
        shape = _validate_image_shape(image_shape, model.columns)
    schema, fields = get_schema(model), None
    if image_shape is None and len(schema.dimensions) == 2:
        fields = orient_fields(vectors, schema)
    elif cmap is not None:
        if shape is None or shape[2] != 1:
            raise ValueError("cmap applies only to fields and grayscale images")
        fields = vectors.reshape(-1, *shape[:2])
    numeric = get_numeric_columns(model)
    bars = _list_bars(model, vectors) if fields is None and shape is None else None
    if not bars and not len(numeric):
        raise ValueError("the map has too many levels for bar charts: use plot.components")
    canvas = Canvas(model.grid, ax, size=7)
    if fields is not None:
        _draw_fields(canvas, fields, cmap)
    elif shape is not None:
        _draw_images(canvas, vectors, shape)
    elif bars:
        _draw_bar_charts(canvas, bars)
    else:
        _draw_line_charts(canvas, vectors[:, numeric], bool(np.ptp(model.scale[numeric]) > 0))
    return canvas.ax


def _validate_image_shape(shape: Sequence[int], column_count: int) -> ImageShape:
    message = f"image_shape must be (height, width) or (height, width, 3), not {shape!r}"
    if not isinstance(shape, Sequence) or not all(isinstance(size, Integral) for size in shape):
        raise TypeError(message)
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)) or min(shape) < 1:
        raise ValueError(message)
    if math.prod(shape) != column_count:
        raise ValueError(f"image_shape {shape} does not match the map's {column_count} columns")
    return shape[0], shape[1], math.prod(shape[2:])


def _draw_fields(canvas: Canvas, fields: Array, cmap: str | Colormap | None) -> None:
    low, high = get_intensity_range(fields, 1)
    is_centered = cmap is None and low < 0 < high
    norm = Normalize(min(low, -high), max(high, -low)) if is_centered else Normalize(low, high)
    colors = ScalarMappable(norm, cmap or (DIVERGING if is_centered else VALUE))
    rgba = colors.cmap(norm(np.ma.masked_invalid(_downsample_images(canvas, fields))))
    _draw_mosaic(canvas, 1 - (1 - rgba[..., :3]) * rgba[..., 3:])
    canvas.add_colorbar(colors)


def _draw_images(canvas: Canvas, vectors: Array, shape: ImageShape) -> None:
    """In grayscale, high values are dark."""
    low, high = get_intensity_range(vectors, shape[2])
    levels = (_downsample_images(canvas, vectors.reshape(-1, *shape)) - low) / (high - low)
    _draw_mosaic(canvas, np.nan_to_num(1 - levels if shape[2] == 1 else levels, nan=1).clip(0, 1))


def _downsample_images(canvas: Canvas, images: Array) -> Array:
    factor = math.ceil(max(images.shape[1:3]) / max(_MAX_MOSAIC_SIZE // max(canvas.grid.shape), 1))
    return _downsample_axis(_downsample_axis(images, factor, 1), factor, 2)


def _draw_mosaic(canvas: Canvas, levels: Array) -> None:
    """Draw one thumbnail per unit, with intensities from 0 to 1, as one image."""
    grid = canvas.grid
    _, height, width, channels = levels.shape
    if height == width == 1:
        canvas.draw_cells(facecolors=np.broadcast_to(levels[:, 0, 0], (grid.units, 3)))
        return
    # Integer pixel offsets keep every thumbnail sharp, also in the shifted rows of a hex grid.
    row_spacing = grid.period[1] / grid.shape[0]
    cell_pixels = 2 * math.ceil(max(width + 1, (height + 1) / row_spacing) / 2)
    pixel_size = np.array([1 / cell_pixels, row_spacing / round(cell_pixels * row_spacing)])
    corners = np.rint(canvas.positions / pixel_size).astype(np.int64)
    right, bottom = corners.max(axis=0) + np.array([width, height])
    mosaic = np.full((bottom, right, channels), 255, np.uint8)
    for (x, y), thumbnail in zip(corners.tolist(), np.rint(255 * levels), strict=True):
        mosaic[y : y + height, x : x + width] = thumbnail
    xs = pixel_size[0] * (np.array([0, right]) - width / 2)
    ys = pixel_size[1] * (np.array([bottom, 0]) - height / 2)
    limits = canvas.ax.axis()
    canvas.ax.imshow(mosaic, cmap="gray", vmin=0, vmax=255, extent=(xs[0], xs[1], ys[0], ys[1]))
    canvas.ax.axis(limits)


def _downsample_axis(values: Array, factor: int, axis: int) -> Array:
    """Average each `factor` consecutive values along `axis`."""
    if factor == 1:
        return values
    groups = np.split(values, range(factor, values.shape[axis], factor), axis)
    means: Array = np.stack([group.mean(axis) for group in groups], axis)
    return means


def normalize_range(vectors: Array, per_column: bool) -> Array:
    """Rescale the values to [0, 1]. Constant values become 0.5."""
    axis = 0 if per_column else None
    low, high = np.fmin.reduce(vectors, axis), np.fmax.reduce(vectors, axis)
    varies = high > low
    result: Array = (vectors - low) / np.where(varies, high - low, 1) + np.where(varies, 0, 0.5)
    return result


def _list_bars(model: Model, vectors: Array) -> list[Bar] | None:
    """Return one bar per numeric column and per level that is a unit's most frequent, if few."""
    columns, categories = np.unique(get_first_indicators(model)), get_categories(model)
    if len(columns) > _MAX_BAR_COUNT:
        return None
    heights = np.nan_to_num(0.05 + 0.95 * normalize_range(vectors, per_column=True))
    names, bars = get_display_names(model), []
    for slot, column in enumerate(columns):
        if (category := categories.get(int(column))) is None:
            bars.append((names[column], slot, heights[:, column]))
            continue
        levels, fractions = category.find_levels(vectors), category.compute_fractions(vectors)
        for level in np.unique(levels[levels >= 0]).astype(int):
            bars.append((names[column + level], slot, fractions * (levels == level)))
    return bars if len(bars) <= MAX_CLASS_COUNT else None


def _draw_bar_charts(canvas: Canvas, series: list[Bar]) -> None:
    colors, slot_count = get_class_colors(len(series)), series[-1][1] + 1
    canvas.draw_background()
    for (_, slot, heights), color in zip(series, colors, strict=True):
        corners = np.empty((len(heights), 4, 2))
        corners[..., 0] = 2 * (slot + np.array([0.05, 0.05, 0.95, 0.95])) / slot_count - 1
        corners[..., 1] = 1 - 2 * heights[:, None] * [0, 1, 1, 0]
        bars = Path.make_compound_path_from_polys(
            canvas.positions[:, None] + _CHART_EXTENT * corners
        )
        patch = PathPatch(bars, facecolor=color, lw=0, snap=False, rasterized=canvas.is_large)
        canvas.ax.add_artist(patch)
    canvas.add_legend([name for name, _, _ in series], colors)


def _draw_line_charts(canvas: Canvas, vectors: Array, per_column: bool) -> None:
    point_count = min(max(_MAX_LINE_POINT_COUNT // len(vectors), _MAX_BAR_COUNT), 256)
    factor = math.ceil(vectors.shape[1] / point_count)
    heights = _downsample_axis(normalize_range(vectors, per_column), factor, 1)
    lines = np.stack(np.broadcast_arrays(np.linspace(-1, 1, heights.shape[1]), 1 - 2 * heights), -1)
    canvas.draw_background()
    canvas.draw_lines(
        canvas.positions[:, None] + _CHART_EXTENT * lines,
        colors=ACCENT,
        linewidths=np.clip(12 / canvas.longer_side, 0.25, 1),
        rasterized=canvas.is_large,
    )
