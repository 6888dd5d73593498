"""Thumbnails of the images that the caller gives for the rows."""

import base64
import io
import os
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .._data import align_rows, as_array, is_frame
from .._presentation._columns import get_intensity_range
from .._presentation._label_encoding import is_missing
from .._types import Array, Data, Integers

_MAX_IMAGE_COUNT = 2000
_MAX_SIDE = 64
# Lossy compression would blur an image that the page enlarges.
_MAX_LOSSLESS_SIDE = 32
_CHANNEL_COUNTS = (1, 3, 4)


def as_image_sequence(X: Data, images: Any) -> Any:
    """Return `images` as a sequence in the row order of `X`, without reading any image."""
    images = align_rows(X, images, "images")
    is_sequence = hasattr(images, "__len__") and hasattr(images, "__getitem__")
    if not is_sequence or isinstance(images, str | bytes | Mapping | Set) or is_frame(images):
        kind = type(images).__name__
        raise TypeError(f"images must be a sequence with one image or path per row, not {kind}")
    for method in ("to_list", "to_pylist"):
        if hasattr(images, method):
            return getattr(images, method)()
    return images


def encode_thumbnails(
    images: Any, rows: Integers, max_bytes: int, inverts_gray: bool
) -> list[tuple[int, str]]:
    """Return `(row, data URL)` for as many of the leading `rows` as fit in `max_bytes`.

    With `inverts_gray`, high values of a grayscale array are dark.
    """
    selected = rows[:_MAX_IMAGE_COUNT].tolist()
    # All arrays share one intensity range, so that their thumbnails are comparable.
    extremes = [
        [float(values.min()), float(values.max())]
        for row in selected
        if isinstance(item := _get_image(images, row), np.ndarray)
        and len(values := item[np.isfinite(item)])
    ]
    value_range, thumbnails = np.array(extremes or [[0.0, 1.0]]), []
    for row in selected:
        if (item := _get_image(images, row)) is None:
            continue
        if isinstance(item, np.ndarray):
            pixels = _convert_array(item, value_range)
            url = _encode_image(
                ImageOps.invert(pixels) if inverts_gray and pixels.mode == "L" else pixels
            )
        elif isinstance(item, Image.Image):
            url = _encode_image(item)
        else:
            with Image.open(item) as image:
                image.draft(None, (_MAX_SIDE, _MAX_SIDE))  # Decodes a JPEG at a reduced size.
                url = _encode_image(image)
        if (max_bytes := max_bytes - len(url) - 20) < 0:
            break
        thumbnails.append((row, url))
    return thumbnails


def _get_image(images: Any, row: int) -> Array | Image.Image | str | os.PathLike[str] | None:
    """Return a row's image, with an array as `(height, width, channels)`, or None if missing."""
    item = images[row]
    if isinstance(item, Image.Image | os.PathLike):
        return item
    if np.ndim(item) == 0 and is_missing(item):
        return None
    if isinstance(item, str):
        return item
    values = as_array(item, "images")
    shape = values.shape
    if values.ndim == 2:
        values = values[..., None]
    elif values.ndim == 3 and shape[2] not in _CHANNEL_COUNTS:
        values = np.moveaxis(values, 0, 2)
    is_image = values.ndim == 3 and values.shape[2] in _CHANNEL_COUNTS and values.size > 0
    if not is_image or values.dtype.kind not in "fiub":
        raise ValueError(
            f"images[{row}] must be a path, a Pillow image, or a numeric array of shape (height, "
            f"width) with an optional axis of 1, 3 or 4 channels, but has shape {shape} and dtype "
            f"{values.dtype}"
        )
    return np.ma.filled(values.astype(np.float32), np.nan)


def _convert_array(values: Array, extremes: Array) -> Image.Image:
    low, high = get_intensity_range(extremes, min(values.shape[2], 3))
    levels = np.rint(255 * np.nan_to_num((values - low) / (high - low)).clip(0, 1)).astype(np.uint8)
    return Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)


def _encode_image(image: Image.Image) -> str:
    image = ImageOps.exif_transpose(image)  # A copy.
    if image.mode.startswith(("I", "F")):
        # `convert` would clip 16-bit and floating-point pixels to 255.
        values = np.asarray(image, np.float32)[..., None]
        image = _convert_array(values, values)
    image = image.convert("RGBA")
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    image.info.clear()  # Metadata can contain a location or a name.
    buffer = io.BytesIO()
    image.save(buffer, "webp", lossless=max(image.size) <= _MAX_LOSSLESS_SIDE, method=1)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
