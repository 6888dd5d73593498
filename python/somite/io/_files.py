"""Data files as the `X` of a map's methods, in bounded memory."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from somite._data import FileChunks
from somite._extras import require
from somite._som import SOM, get_model
from somite.io._dataset import Dataset
from somite.io._inference._names import format_list
from somite.io._options import ModelColumns, ReadOptions
from somite.io._table import Paths, open_dataset


class Files(FileChunks):
    """The result of `open_table`: `Chunks` of the features, which every method takes as `X`.

    `SOM.fit` stores the column names and `read_options`. `SOM.count_groups` and
    `SOM.describe_groups` take the name of a label, such as `"file"`, as `groups`.

    Attributes
    ----------
    columns, notes, read_options
        As in `Table`.
    file_row_counts : dict of str to int
        The number of rows of each file, in order.
    """

    def __init__(
        self,
        data: Dataset,
        make_iterator: Callable[[], Iterator[Any]],
        som: SOM | None,
        resources: ExitStack | None = None,
    ) -> None:
        super().__init__(make_iterator)
        self._data = data
        self.model_options = {} if som is None else get_model(som).read_options
        self._finalizer = weakref.finalize(self, (resources or ExitStack()).close)
        self.columns, self.notes, self.read_options = data.columns, data.notes, data.read_options
        self.file_row_counts, self.file_column = dict(data.file_row_counts), data.file_column
        self.final_sigma, self.cluster_method = data.final_sigma, data.cluster_method

    def read_label(self, name: str) -> NDArray[np.object_]:
        """Return each row's text in the column `name`, which is not a feature."""
        labels = self._data.read_labels([name])
        if name not in labels:
            names = [n for n, reason in self._data.excluded_columns.items() if reason != "ignored"]
            raise ValueError(f"there is no label {name!r}; the labels are {format_list(names)}")
        return labels[name]

    def close(self) -> None:
        """Delete the temporary files. A `with` block or garbage collection does so too."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_table(path: Paths, *, som: SOM | None = None, **options: Any) -> Files:
    """Open one or many data files as a table that is read in chunks, however large it is.

    Parameters
    ----------
    path : path, glob, or a list of them
        As for `read_table`.
    som : SOM, optional
        Read this fitted map's columns, with the options that its training files were read with.
    **options
        The other parameters of `read_table`, and `categorical`: the columns to read as categorical
        features, or `"auto"` for the text columns whose values repeat.

    Returns
    -------
    Files
        The rows of all files, with each row's file name as the label `"file"`.

    Raises
    ------
    ValueError
        If a file is ambiguous or damaged, or has other features than the first.
    """
    resources = ExitStack()
    model = ModelColumns.from_som(som)
    dataset = open_dataset(path, ReadOptions(**options), model, som is not None, True)
    data = resources.enter_context(dataset)
    return Files(data, lambda: _iter_frames(data), som, resources)


def _iter_frames(data: Dataset) -> Iterator[Any]:
    for chunk in data.iter_chunks():
        if data.has_names and isinstance(chunk, np.ndarray):
            chunk = require("pandas").DataFrame(chunk, columns=data.columns, copy=False)
        yield chunk
