"""An interactive report on a map, as one self-contained HTML file."""

import html
import json
import os
from collections.abc import Mapping
from contextlib import nullcontext
from importlib.resources import files
from string import Template
from typing import Any

from .._atomic import write_atomically
from .._data import align_rows, get_column_labels, is_dask_collection, is_frame
from .._presentation._label_encoding import encode_labels
from .._som import SOM, get_model
from .._types import Data
from ._content import build_content
from ._images import as_image_sequence
from ._statistics import ReportStatistics

# Concatenated in this order into one JavaScript module.
_SCRIPTS = ("content.js", "elements.js", "layers.js", "map.js", "export.js", "page.js")


class Report:
    """A report that a notebook displays. Its `html` attribute is the complete page."""

    def __init__(self, page: str, title: str) -> None:
        self.html, self._title = page, title

    def __repr__(self) -> str:
        return f"<somite report {self._title!r}>"

    def _repr_html_(self) -> str:
        # Without `allow-same-origin`, the page and the notebook cannot access each other.
        return (
            f'<iframe title="{html.escape(self._title)}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 760px; border: 1px solid #dde1e6; resize: vertical" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def report(
    som: SOM,
    X: Data,
    path: str | os.PathLike[str] | None = None,
    labels: Any = None,
    title: str | None = None,
    images: Any = None,
) -> Report:
    """Create an interactive report on a map, as one HTML page that works offline.

    The page shows the clusters, the U-matrix, hits, labels and each column. A click on a unit shows
    its profile and rows, a search finds a row, and the selected rows can be exported as CSV. The
    page also lists each cluster's distinguishing columns, the outliers, and quality checks.

    Parameters
    ----------
    som : SOM
        A fitted map. Its stored clusters and outlier threshold are used, if it has them.
    X : array, frame, sparse matrix, Dask collection or Chunks
        The rows to show, which are read once. The weights of weighted chunks are ignored.
    path : str or path-like, optional
        A file to write. An existing file is replaced atomically.
    labels : sequence, or mapping or frame of sequences, optional
        Names, classes or numbers, one per row of `X`.
    title : str, default "Map report"
        The page's heading.
    images : sequence, optional
        One image per row of `X`: a grayscale, RGB or RGBA array, a Pillow image, a file's path, or
        None. Up to 2,000 of them are read and included, at up to 64 pixels a side.

    Returns
    -------
    Report
        An object that a notebook displays. Its `html` attribute is the page as a string.

    Notes
    -----
    The page, and a notebook that displays it, contain data: every row's `labels` and winner, the
    values of about 20,000 rows at most, and the thumbnails. They contain only the map's columns of
    `X`, and not the index of a frame.
    """
    model = get_model(som)
    if not isinstance(title, str | None):
        raise TypeError(f"title must be a string, not {type(title).__name__}")
    title = title or "Map report"
    label_columns = _split_labels(labels)
    encoded = [(key, encode_labels(X, values, name)) for key, name, values in label_columns]
    images = None if images is None else as_image_sequence(X, images)
    # An invalid path fails before the rows are read.
    with nullcontext() if path is None else write_atomically(path) as temporary_path:
        label_count = max((len(column.codes) for _, column in encoded), default=0)
        statistics = ReportStatistics(model, som._iter_blocks(X), label_count, som.n_threads)
        for (_, name, _), (_, column) in zip(label_columns, encoded, strict=True):
            column.check_row_count(statistics.row_count, name)
        if images is not None and len(images) != statistics.row_count:
            raise ValueError(f"images has {len(images)} values for {statistics.row_count} rows")
        content = json.dumps(build_content(statistics, encoded, images), allow_nan=False)
        page = Template(_read_asset("page.html")).substitute(
            title=html.escape(title),
            style=_read_asset("page.css"),
            script="\n".join(map(_read_asset, _SCRIPTS)),
            # Without "<", no string in the content can close its script element.
            content=content.replace("<", "\\u003c"),
        )
        if temporary_path is not None:
            temporary_path.write_text(page, encoding="utf-8")
    return Report(page, title)


def _split_labels(labels: Any) -> list[tuple[str, str, Any]]:
    """Return each label column's title, its name in error messages, and its values."""
    if labels is None:
        return []
    if is_dask_collection(labels):
        labels = align_rows(None, labels, "labels")  # Computes it.
    if is_frame(labels) or isinstance(labels, Mapping):
        keys = get_column_labels(labels) if is_frame(labels) else labels
        return [(str(key), f"labels[{key!r}]", labels[key]) for key in keys]
    return [(str(getattr(labels, "name", None) or "Labels"), "labels", labels)]


def _read_asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
