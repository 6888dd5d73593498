"""Small maps with known answers, and functions that inspect a figure or a report."""

import base64
import json
import re
import zlib

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import somite

every_grid = pytest.mark.parametrize(
    ("grid", "toroidal"), [("rect", False), ("hex", False), ("rect", True), ("hex", True)]
)


def get_positions(shape, grid):
    row, col = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
    if grid == "hex":
        return np.column_stack([col + row % 2 / 2, row * np.sqrt(3) / 2])
    return np.column_stack([col, row]).astype(float)


def create_random_map(shape=(4, 5), columns=3, names=None, **parameters):
    weights = np.random.default_rng(0).random((*shape, columns))
    return somite.SOM._from_codebook(weights, parameters, names=names)


def store_clusters(som, unit_clusters, names=None, outlier_threshold=None):
    """Store a given partition, whose clusters need not be connected."""
    som._state = som._model.with_clusters(np.ravel(unit_clusters))
    if names is not None:
        som.cluster_names_ = names
    if outlier_threshold is not None:
        som._state = som._model.with_outlier_threshold(outlier_threshold)
    return som


def get_vectors(som):
    return som.codebook_.reshape(-1, som.n_features_in_)


def create_axes(size=(6, 5)):
    figure = Figure(figsize=size, layout="constrained")
    FigureCanvasAgg(figure)
    return figure.add_subplot()


def read_pixel_colors(ax, points):
    """Return the rendered RGB at points in data coordinates."""
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    x, y = ax.transData.transform(points).astype(int).T
    return pixels[y, x]


def get_drawn_texts(artist):
    artist.figure.draw_without_rendering()
    return [text for text in artist.findobj(Text) if text.get_visible() and text.get_text()]


def get_drawn_labels(ax):
    return [
        text for text in get_drawn_texts(ax) if any(text in a.get_children() for a in ax.artists)
    ]


def read_report_content(source):
    """Return the decoded content of a report's file or object."""

    def unpack_field(value):
        if "packed" not in value:
            return value
        raw = zlib.decompress(base64.b64decode(value["packed"]))
        return json.loads(raw) if value["type"] == "json" else np.frombuffer(raw, value["type"])

    page = source.html if hasattr(source, "html") else source.read_text("utf-8")
    text = re.search(r'type="application/json">(.*?)</script>', page)[1]
    return json.loads(text, object_hook=unpack_field)
