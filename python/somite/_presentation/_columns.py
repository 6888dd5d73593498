"""The codebook's columns: their names, which vary most, and whether they are pixels."""

import math

import numpy as np

from .._analysis import get_unit_vectors
from .._core import Model
from .._data import get_schema
from .._types import Array, Floats, Integers
from ._levels import get_first_indicators

type ImageShape = tuple[int, int, int]


def get_display_names(model: Model) -> list[str]:
    """Return the encoded columns' names, or `column 0`, `column 1`, ... if the model has none."""
    prefix = "" if model.names else "column "
    return [prefix + name for name in get_schema(model).get_encoded_names()]


def select_most_varying_columns(model: Model, max_count: int) -> Integers:
    """Return the ascending indices of the columns with the largest scaled spread across units.

    A categorical column is listed once, by its first indicator.
    """
    columns = np.unique(get_first_indicators(model))
    if len(columns) <= max_count:
        return columns
    # Standardized columns have equal spread in the data, but not in the codebook.
    spread = np.hypot.reduceat(get_unit_vectors(model).std(axis=0) * model.scale, columns)
    order: Integers = np.argsort(-np.nan_to_num(spread, nan=-1), kind="stable")
    return np.sort(columns[order[:max_count]])


def infer_image_shape(model: Model) -> ImageShape | None:
    """Return `(height, width, channels)` if the rows are images, or their columns a square one.

    The column count alone would also match a spectrum or a 256-dimensional embedding. In an
    image, a pixel is more similar to the one below it than to the one half a line further.
    """
    schema, vectors = get_schema(model), get_unit_vectors(model)
    shape = schema.feature_shape
    if len(shape) > 1 and shape[2:] in ((), (1,), (3,)) and not schema.dimensions[0].coordinates:
        return shape[0], shape[1], math.prod(shape[2:])
    if len(shape) > 1 or schema.has_categories:
        return None
    for channels in (1, 3):
        side = math.isqrt(model.columns // channels)
        if side < 6 or side * side * channels != model.columns:
            continue
        sample = vectors[:: 1 + len(vectors) // 256].astype(np.float64)
        sample = np.nan_to_num(sample - sample.mean(axis=0))
        line, half_line = (_compute_lag_difference(sample, n * channels) for n in (side, side // 2))
        if line < 0.7 * half_line:
            return side, side, channels
    return None


def get_intensity_range(vectors: Array, channels: int) -> tuple[float, float]:
    """Return the values that an image shows at minimum and maximum intensity."""
    low, high = float(np.nanmin(vectors)), float(np.nanmax(vectors))
    if channels == 3 and low >= 0:
        # RGB values keep their conventional range, because rescaling would change the colors.
        # Denormalized vectors can exceed it by a factor of about sqrt(3).
        return 0, max(high, 1 if high < 2 else 255)
    return low, high if high > low else low + 1


def _compute_lag_difference(sample: Floats, lag: int) -> float:
    return float(np.abs(sample[:, lag:] - sample[:, :-lag]).mean())
