"""An opened data file, as the commands and `read_table` use it whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somite._data import Chunks
from somite.io._inference._names import format_list
from somite.io._options import ModelColumns, OptionError

#: Up to this many values are passed to a map as one array, and more as chunks, whose pool of
#: sampled rows takes about as much memory.
MAX_IN_MEMORY_VALUES = 16_000_000

#: The reason of an FCS channel that no option selects. Such a channel is a label only by name.
OTHER_CHANNEL = "other channel"

type Labels = dict[str, NDArray[np.object_]]


class Dataset(ABC):
    """The numeric table of a file, and its other columns."""

    row_count: int
    #: The names of the features.
    columns: list[str]
    #: Whether those names come from the file.
    has_names: bool
    #: Every other column, with the reason why it is not a feature.
    excluded_columns: dict[str, str]
    #: The reader's other decisions, such as skipped lines.
    notes: list[str]
    #: The names of the columns that `iter_cells` yields, verbatim.
    header: list[str]
    #: What a model must store to read further files in the same way.
    read_options: dict[str, str]
    #: How the file's values were changed, as fields of a command's summary.
    preprocessing: Mapping[str, str] = frozendict()
    #: The final radius that suits the format, if the default does not.
    final_sigma: float | None = None
    #: The method that suits the format for a given number of clusters.
    cluster_method = "graph"
    #: The features that are categorical, and the text columns that look so but are not features.
    categorical_columns: Sequence[str] = ()
    category_candidates: Sequence[str] = ()
    #: Whether the chunks are sparse matrices.
    is_sparse = False
    #: If files were combined: each one's row count, and the label with each row's file.
    file_row_counts: Mapping[str, int] = frozendict()
    file_column = ""

    @abstractmethod
    def iter_chunks(self) -> Iterator[Any]:
        """Yield the features in chunks of rows."""

    @abstractmethod
    def iter_cells(self) -> Iterator[list[list[str]]]:
        """Yield every column verbatim, in the same chunks of rows as `iter_chunks`."""

    @abstractmethod
    def iter_typed_columns(self) -> Iterator[Sequence[Any]]:
        """As `iter_cells`, in NumPy or Arrow arrays. Features stored as text are parsed."""

    @abstractmethod
    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        """Yield the excluded columns `names` as text, in the same chunks as `iter_chunks`."""

    def _read_columns(self, names: list[str]) -> Labels:
        chunks = list(self.iter_labels(names))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def read_labels(self, names: Collection[str] | None = None) -> Labels:
        """Return the label columns, or those among `names`, with the user's own labels first."""
        selected = [
            name
            for name, reason in self.excluded_columns.items()
            if reason != "ignored" and (reason != OTHER_CHANNEL if names is None else name in names)
        ]
        return self._read_columns(selected) if selected else {}

    def read_keys(self) -> list[str] | None:
        """Return each row's key (`.lrn`) or index among all rows. None stands for 0, 1, 2, ..."""
        return None

    def read_values(self) -> NDArray[np.floating]:
        """Return all the features as one array."""
        values = np.empty((0, 0))
        start = 0
        for chunk in self.iter_chunks():
            if not start:
                dtype = np.float32 if chunk.dtype.char == "f" else np.float64
                values = np.empty((self.row_count, len(self.columns)), dtype)
            values[start : start + len(chunk)] = chunk
            start += len(chunk)
        return values

    def get_map_input(self) -> Any:
        """Return the features in a form that `SOM` accepts, in bounded memory."""
        is_small = self.row_count * len(self.columns) <= MAX_IN_MEMORY_VALUES
        return self.read_values() if is_small else Chunks(self.iter_chunks)


def check_features(names: list[str], model: ModelColumns | None) -> None:
    if not names:
        raise ValueError("no column is left as a feature")
    if model is not None and len(names) != model.count:
        raise OptionError(
            f"the map has {model.count} columns, and the file {len(names)} ({format_list(names)})",
            columns="the features",
        )
