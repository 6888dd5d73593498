"""Exporting a map, and data in its scaled units, in the formats of other tools.

SOM_PAK and ESOM store units in row-major order, as somite does.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from somite._atomic import write_atomically
from somite._data import get_schema
from somite._som import SOM
from somite.io._dataset import Dataset
from somite.io._formats._export_metadata import (
    ExportMetadata,
    get_scaled_names,
    get_single_word_names,
)
from somite.io._formats._winners import get_row_keys

#: The suffix of the data file that accompanies each codebook format.
DATA_SUFFIXES = frozendict({".cod": ".scaled.dat", ".wts": ".scaled.lrn"})


def write_codebook(som: SOM, path: str | os.PathLike[str], *, scaled: bool = False) -> None:
    """Write a map in the format that the extension names. The file is replaced atomically.

    Parameters
    ----------
    som : SOM
    path : path
        `.cod` (SOM_PAK), `.wts` (ESOM, Somoclu), `.npy` (NumPy), `.umx` (ESOM's U-matrix) or
        `.som`.
    scaled : bool
        Write `codebook_ * scale_`. The other tool then finds this map's winners for `X * scale_`.
        Each scaled column is renamed after its multiplier, as in `alcohol*1.235`.

    Raises
    ------
    ValueError
        If the format cannot represent the map, so that the exported map has other winners.
    """
    suffix = Path(path).suffix.lower()
    check_exportable(som, suffix, scaled)
    if suffix == ".som":
        som.save(path)
        return
    codebook = som.codebook_ * som.scale_ if scaled else som.codebook_
    metadata = ExportMetadata.from_som(som, scaled)
    with (
        write_atomically(path) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as stream,
    ):
        if suffix == ".umx":
            stream.write("%{} {}\n".format(*som.shape_))
            stream.writelines(_format_rows(som.umatrix()))
            stream.write(ExportMetadata().format("%"))
        else:
            write = {".cod": _write_cod, ".wts": _write_wts, ".npy": _write_npy}[suffix]
            write(som, codebook, metadata, stream)


def check_exportable(som: SOM, suffix: str, scaled: bool) -> None:
    """Raise ValueError unless a file with `suffix` preserves the winners of `som`."""
    model = som._model
    if suffix not in (".som", ".cod", ".wts", ".npy", ".umx"):
        raise ValueError(f"the output must end in .som, .cod, .wts, .npy or .umx, not {suffix!r}")
    if get_schema(model).columns and suffix not in (".som", ".umx"):
        raise ValueError(f"a {suffix} file cannot store a map with categorical or list columns")
    is_scale_uniform = np.ptp(som.scale_) == 0
    # Correlation centers each row by a mean that depends on the scale.
    if suffix == ".npy" and model.metric == "correlation" and not is_scale_uniform:
        raise ValueError("a .npy file cannot store a correlation map that scales its columns")
    has_parameters = (
        model.metric in ("layered", "callable") or model.parameters()["dtw_window"] is not None
    )
    if suffix == ".npy" and has_parameters:
        raise ValueError("a .npy file cannot store layers, dtw_window or a callable metric")
    if suffix not in DATA_SUFFIXES:
        return
    if model.metric != "euclidean":
        raise ValueError(f"a {suffix} file cannot store a map with the {model.metric} metric")
    if suffix == ".cod" and model.grid.toroidal:
        raise ValueError("a .cod file cannot store a toroidal map; write .wts")
    if suffix == ".wts" and np.isnan(som.codebook_).any():
        raise ValueError("a .wts file cannot store a column that has no values; write .cod")
    if not (scaled or is_scale_uniform):
        raise ValueError(
            f"this map scales or weights its columns and a {suffix} file cannot, so the other tool "
            "would find other winners; export the map with its data in scaled units (--data, or "
            "scaled=True in Python), or train with --scale none"
        )


def write_scaled_data(som: SOM, data: Dataset, suffix: str, stream: TextIO) -> None:
    """Write the features times `som.scale_`, for the codebook format `suffix`."""
    names = get_scaled_names(som)
    dense = (
        chunk.toarray() if hasattr(chunk, "toarray") else chunk for chunk in data.iter_chunks()
    )
    chunks = (chunk * som.scale_ for chunk in dense)
    if suffix == ".cod":
        stream.write(f"{len(names)}\n#n {' '.join(names)}\n# scaled by somite\n")
        stream.writelines(line for chunk in chunks for line in _format_rows(chunk, missing="x"))
        return
    types, header = "\t".join("9" + "1" * len(names)), "\t".join(["somite_key", *names])
    stream.write(f"% {data.row_count}\n% {len(names) + 1}\n% {types}\n% {header}\n")
    lines = (line for chunk in chunks for line in _format_rows(chunk, "\t"))
    for key, line in zip(get_row_keys(data), lines, strict=True):
        if "NaN" in line:
            raise ValueError("Somoclu misreads a .lrn file with missing values; write .cod")
        stream.write(f"{key}\t{line}")


def _format_rows(matrix: NDArray[Any], separator: str = " ", missing: str = "NaN") -> Iterator[str]:
    """Yield a line for each vector along the last axis, with float64 round-trip precision."""
    for row in matrix.reshape(-1, matrix.shape[-1]):
        yield separator.join(map(repr, row.tolist())).replace("nan", missing) + "\n"


def _write_cod(som: SOM, codebook: NDArray[Any], metadata: ExportMetadata, stream: TextIO) -> None:
    model = som._model
    rows, cols = som.shape_
    topology = "hexa" if model.grid.kind == "hex" else "rect"
    neighborhood = "bubble" if model.parameters()["neighborhood"] == "bubble" else "gaussian"
    stream.write(f"{model.columns} {topology} {cols} {rows} {neighborhood}\n")
    if metadata.names is not None:
        stream.write(f"#n {' '.join(get_single_word_names(metadata.names))}\n")
    stream.write(metadata.format("#"))
    stream.writelines(_format_rows(codebook, missing="x"))


def _write_wts(som: SOM, codebook: NDArray[Any], metadata: ExportMetadata, stream: TextIO) -> None:
    grid = som._model.grid
    rows, cols = som.shape_
    stream.write(f"%{rows} {cols}{' 1' * grid.toroidal}\n%{som.n_features_in_}\n")
    stream.writelines(_format_rows(codebook))
    # Leading % lines have fixed meanings in ESOM, so these follow the units.
    if grid.kind == "hex":
        stream.write("% grid hex\n")
    stream.write(metadata.format("%"))


def _write_npy(som: SOM, codebook: NDArray[Any], metadata: ExportMetadata, stream: TextIO) -> None:
    model = som._model
    parameters = {"grid": model.grid.kind, "toroidal": model.grid.toroidal, "metric": model.metric}
    np.save(stream.buffer, codebook)
    # NumPy ignores any bytes after the array.
    stream.write(replace(metadata, parameters=parameters).format("%"))
