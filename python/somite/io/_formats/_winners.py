"""Writing each row's winner: appended to the row in a table, or as ESOM's best matches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from somite._analysis import get_unit_thresholds
from somite._extras import require
from somite._som import SOM
from somite.io._dataset import Dataset
from somite.io._formats._write_table import escape_formulas, write_delimited, write_parquet
from somite.io._inference._names import normalize_column_names


class RowMapper:
    """Computes the columns that are appended to the rows, from one search per row."""

    def __init__(
        self, som: SOM, clusters: NDArray[Any] | None, cluster_names: list[str] | None
    ) -> None:
        self._som, self._thresholds = som, get_unit_thresholds(som._model)
        self._clusters, self._cluster_names = clusters, cluster_names
        #: Among the rows mapped so far. None if no row was compared with a threshold.
        self.outlier_count: int | None = None

    def get_names(self, input_names: Sequence[str]) -> list[str]:
        """Return the names of the appended columns, with a prefix if the input has one of them."""
        sources = {
            "cluster": self._clusters,
            "cluster_name": self._cluster_names,
            "outlier": self._thresholds,
        }
        names = ["unit", "row", "col", "distance"]
        names += [name for name, source in sources.items() if source is not None]
        while not set(names).isdisjoint(input_names):
            names = [f"som_{name}" for name in names]
        return names

    def map_rows(self, rows: Any, escapes_formulas: bool) -> list[NDArray[Any]]:
        """Return the columns. Those that a row without a winner lacks are masked arrays."""
        distances, units = self._som.nearest(rows)
        distances, units = distances[:, 0], units[:, 0]
        results: list[NDArray[Any]] = [*np.divmod(units, self._som.shape_[1]), distances]
        if self._clusters is not None:
            results.append(self._clusters.ravel()[units])
            if (names := self._cluster_names) is not None:
                names = escape_formulas(names) if escapes_formulas else names
                results.append(np.array(names, object)[results[-1]])
        columns: list[NDArray[Any]] = [units]
        columns += [np.ma.masked_array(result, units < 0) for result in results]
        if self._thresholds is not None:
            columns.append((units >= 0) & (distances > self._thresholds[units]))
            self.outlier_count = (self.outlier_count or 0) + int(columns[-1].sum())
        return columns


def get_row_keys(data: Dataset) -> Sequence[str | int]:
    """Return the key column of a `.lrn` file. Other rows are numbered from 0, as in Somoclu."""
    return data.read_keys() or range(data.row_count)


def write_mapped_rows(mapper: RowMapper, data: Dataset, stream: TextIO, separator: str) -> None:
    """Write the input's cells as text, followed by the columns of `mapper`."""
    names, feature_names = normalize_column_names(data.header), set(data.columns)
    feature_names -= set(data.categorical_columns)
    chunks = (
        [
            cells if name in feature_names else escape_formulas(cells)
            for name, cells in zip(names, columns, strict=True)
        ]
        + [column.tolist() for column in mapper.map_rows(rows, escapes_formulas=True)]
        for rows, columns in zip(data.iter_chunks(), data.iter_cells(), strict=True)
    )
    write_delimited(
        stream, separator, escape_formulas(data.header) + mapper.get_names(names), chunks
    )


def write_mapped_parquet(mapper: RowMapper, data: Dataset, path: Path, kind: str) -> None:
    """Write the input's typed columns, followed by the columns of `mapper`."""
    arrow = require("pyarrow")
    names = normalize_column_names(data.header)
    chunks = (
        [
            *columns,
            # The type of the names cannot be inferred in a chunk where all are masked.
            *(
                arrow.array(column, "string" if column.dtype == object else None)
                for column in mapper.map_rows(rows, escapes_formulas=False)
            ),
        ]
        for rows, columns in zip(data.iter_chunks(), data.iter_typed_columns(), strict=True)
    )
    write_parquet(path, kind, names + mapper.get_names(names), chunks)


def write_best_matches(som: SOM, data: Dataset, stream: TextIO) -> None:
    """Write ESOM's `.bm`: each row's key, and its winner's grid row and column from 0."""
    units = np.concatenate([som.predict(rows) for rows in data.iter_chunks()])
    if (units < 0).any():
        raise ValueError(f"row {units.argmin()} has no values, and a .bm file needs every winner")
    rows, cols = som.shape_
    stream.write(f"%{rows} {cols}\n%{len(units)}\n")
    for key, unit in zip(get_row_keys(data), units.tolist(), strict=True):
        stream.write(f"{key} {unit // cols} {unit % cols}\n")
