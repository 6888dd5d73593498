"""Importing a map from the formats of other tools."""

import os
import re
import tempfile
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite._som import SOM, load
from somite.io._formats._export_metadata import ExportMetadata
from somite.io._formats._npy import memory_map_npy
from somite.io._options import ReadOptions
from somite.io._source import Source, add_file_context, open_source
lazy from somite.io._formats._som_text import (
    is_esom,
    iter_data_lines,
    iter_esom_rows,
    read_esom_header,
    read_som_pak,
)
lazy from somite.io._parsed_dataset import ParsedDataset
lazy from somite.io._raw_table import RawTable, group_into_blocks

type Parameters = dict[str, Any]


def read_codebook(path: str | os.PathLike[str], **parameters: Any) -> SOM:
    """Read a map from a SOM_PAK `.cod`, ESOM `.wts`, NumPy `.npy` or `.som` file.

    Parameters
    ----------
    path : path
        The format is detected from the content. `"-"` is standard input.
    **parameters
        Parameters of `SOM` that the file does not store: `grid="hex"` and `toroidal=True` for
        Somoclu's maps, and also `shape` for an array of shape `(units, columns)`.

    Raises
    ------
    ValueError
        If the file is damaged, contains no map, or contradicts `parameters`.
    """
    with open_source(path) as source:
        with source.path.open("rb") as stream:
            magic = stream.read(9)
        if magic[5:] == b"\0\0\0{" or source.suffix == ".som":
            if parameters:
                raise ValueError(f"{source.name} has its own {' and '.join(parameters)}")
            return load(source.path)
        with add_file_context(source):
            read = _read_npy if magic.startswith(b"\x93NUMPY") else _read_text
            return _create_som(*read(source), parameters)


def _create_som(
    codebook: NDArray[Any], metadata: ExportMetadata, stored: Parameters, given: Parameters
) -> SOM:
    for name in stored.keys() & given.keys() - {"neighborhood"}:
        if not np.array_equal(stored[name], given[name]):
            raise ValueError(f"the file's {name} is {stored[name]}, not {given[name]}")
    som = SOM._from_codebook(codebook, stored | given, metadata.scale, metadata.names)
    som._state = som._model.with_read_options(metadata.read_options or {})
    return som


def _read_npy(source: Source) -> tuple[NDArray[Any], ExportMetadata, Parameters]:
    codebook: Any = memory_map_npy(source)
    with source.path.open("rb") as stream:
        stream.seek(codebook.offset + codebook.nbytes)
        metadata = ExportMetadata.find([stream.readline().decode("latin-1")])
    return codebook, metadata, metadata.parameters or {}


def _read_text(source: Source) -> tuple[NDArray[Any], ExportMetadata, Parameters]:
    require("pyarrow")
    table, stored = _parse_wts(source) if is_esom(source) else _parse_cod(source)
    with tempfile.TemporaryFile() as spool_file:
        data = ParsedDataset(table, ReadOptions(), None, spool_file, keeps_all_rows=True)
        codebook = data.read_values()
    rows, cols = stored["shape"]
    if len(codebook) != rows * cols:
        raise ValueError(
            f"the header declares {rows * cols:,} units, but the file has {len(codebook):,}"
        )
    with source.open_text() as lines:
        metadata = ExportMetadata.find(lines)
    if metadata.names is None and table.has_names:
        metadata = replace(metadata, names=data.columns)
    return codebook, metadata, stored


def _parse_cod(source: Source) -> tuple[RawTable, Parameters]:
    _, line = next(iter_data_lines(source), (1, ""))
    header = re.fullmatch(r"[0-9]+\s+(hexa|rect)\s+([0-9]+)\s+([0-9]+)(?:\s+(\w+))?", line.lower())
    if not header:
        raise ValueError(
            "the file contains no map: a .cod file starts with a line such as "
            "'4 hexa 12 8 bubble', and a .wts file with '%8 12'"
        )
    return read_som_pak(source), {
        "shape": (int(header[3]), int(header[2])),
        "grid": "hex" if header[1] == "hexa" else "rect",
        "neighborhood": {"bubble": "bubble", "ep": "epanechnikov"}.get(header[4], "gaussian"),
    }


def _parse_wts(source: Source) -> tuple[RawTable, Parameters]:
    header = re.match(
        r"([0-9]+)[ \t]+([0-9]+)(.*)\n([1-9][0-9]*)(?:[ \t]+(toroid|planar))?\n",
        "\n".join([*read_esom_header(source), ""]),
    )
    if not header or source.suffix == ".bm":
        raise ValueError(
            "the file contains no map: a .wts file starts with '%rows cols' and '%columns'"
        )
    rows, cols, column_count = map(int, header.group(1, 2, 4))
    # Checks `column_count` against the first row before anything of that size is allocated.
    if next(iter_esom_rows(source, rows * cols, column_count), None) is None:
        raise ValueError("the file has no units")
    stored: Parameters = {"shape": (rows, cols)}
    if header[3].strip() in ("1", "TRUE") or header[5] == "toroid":
        stored["toroidal"] = True
    for _, line in iter_data_lines(source):
        if grid := re.fullmatch(r"%\s*grid (rect|hex)( toroidal)?", line):
            stored |= {"grid": grid[1], "toroidal": bool(grid[2]) or "toroidal" in stored}
    table = RawTable(
        [""] * column_count,
        has_names=False,
        iter_blocks=lambda: group_into_blocks(
            iter_esom_rows(source, rows * cols, column_count), column_count
        ),
        is_fully_declared=True,
    )
    return table, stored
