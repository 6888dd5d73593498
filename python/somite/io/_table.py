"""Opening a data file of any format."""

import glob
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite._som import SOM
from somite.io._combined_dataset import CombinedDataset
from somite.io._dataset import Dataset
from somite.io._formats._fcs import FcsDataset
from somite.io._formats._libsvm import LibsvmDataset, is_libsvm
from somite.io._formats._npy import NpyDataset
from somite.io._formats._spillover import format_spillover
from somite.io._inference._missing_codes import check_undeclared_codes
from somite.io._inference._names import format_list
from somite.io._options import ModelColumns, ReadOptions, Selector
from somite.io._source import Source, add_file_context, create_format_error, open_source

# These need pyarrow, which .npy files do not.
lazy from somite.io._categorical_dataset import CategoricalDataset, split_categories
lazy from somite.io._formats._arff import is_arff, read_arff
lazy from somite.io._formats._delimited import read_delimited
lazy from somite.io._formats._parquet import read_parquet
lazy from somite.io._formats._som_text import is_esom, is_som_pak, read_lrn, read_som_pak
lazy from somite.io._formats._xlsx import read_xlsx
lazy from somite.io._parsed_dataset import ParsedDataset
lazy from somite.io._raw_table import RawTable

type Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_MAGIC_NUMBERS = frozendict({b"\x93NUMPY": "npy", b"PAR1": "parquet", b"PK\x03\x04": "xlsx"})


@dataclass(frozen=True)
class Table:
    """What `read_table` found in a file.

    Attributes
    ----------
    values : ndarray of shape (rows, columns)
        The features, with NaN for missing values. For a map with categories, an array of objects.
    columns : list of str
        Their names. A column that has none is named `x` and its position.
    labels : dict of str to ndarray
        The other columns as text, except those that were ignored.
    notes : list of str
        The reader's other decisions, such as the title lines and summary rows that it skipped.
    read_options : dict of str to str
        The options that were set and that change values, in the form that a model stores.
    """

    values: NDArray[np.floating]
    columns: list[str]
    labels: dict[str, NDArray[np.object_]]
    notes: list[str]
    read_options: dict[str, str] = field(default_factory=dict)


def read_table(
    path: Paths,
    columns: Selector = None,
    ignore: Selector = None,
    labels: Selector = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    compensation: str | os.PathLike[str] | None = None,
    transform: str | None = None,
    cofactor: float | None = None,
    som: SOM | None = None,
) -> Table:
    """Read one or many data files as numeric features and text labels.

    Parameters
    ----------
    path : path, glob, or a list of them
        Delimited text (gzipped too), Parquet (a file or a directory), xlsx, `.npy`, FCS, libsvm,
        ARFF, Orange `.tab`, SOM_PAK or ESOM `.lrn`. The format is detected from the content. `"-"`
        is standard input. The rows of a list or a glob have their file as the label `"file"`.
    columns, ignore, labels : name, glob, position from 0, or a list of them
        The features, the columns to drop, and the columns to keep as labels. By default text,
        dates, keys and class codes are labels, and the other columns are features.
    separator, decimal, encoding : str, optional
        Inferred by default. The separator `" "` means any whitespace.
    header : int, optional
        The line, from 1, that names the columns, or 0 for none. Inferred by default.
    missing : sequence of str
        Further spellings of a missing value, such as `"-999"`. `"none"` accepts such numbers as
        measurements.
    sheet : str, optional
        The sheet of a workbook. By default the first with a table of numbers.
    compensation : "file", "none" or path, default "file"
        FCS only: the spillover matrix to apply. A CSV file has a header of channel names.
    transform : {"arcsinh", "logicle", "none"}, default "arcsinh"
        FCS only: the transform of each channel that is not time or another instrument value.
    cofactor : float, optional
        The `c` of `arcsinh(x / c)`. The default is 150, or 5 for mass cytometry.
    som : SOM, optional
        Read the file as `somite map` does for this fitted map: its columns in its order, with the
        options that its training file was read with, and with summary rows and empty rows.

    Raises
    ------
    ValueError
        If the file is ambiguous or damaged, or a numeric column contains text.
    """
    options = ReadOptions(
        columns, ignore, labels, separator, decimal, header, missing, encoding, sheet
    )
    options = replace(options, compensation=compensation, transform=transform, cofactor=cofactor)
    paths = expand_paths(path)
    is_single = isinstance(path, str | os.PathLike) and paths == [os.fspath(path)]
    model = ModelColumns.from_som(som)
    with open_dataset(paths, options, model, som is not None, not is_single) as data:
        values = data.read_values()
        if values.dtype != object and np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise ValueError(f"{format_list(paths, 3)}: row {row}, column {column} is infinite")
        return Table(values, data.columns, data.read_labels(), data.notes, data.read_options)


def expand_paths(paths: Paths) -> list[str]:
    """Return the paths as text. A glob that names no file becomes its sorted matches."""
    expanded = []
    for item in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(item)
        is_glob = not os.path.lexists(path) and not set(path).isdisjoint("*?[")
        expanded += (sorted(glob.glob(path)) if is_glob else []) or [path]
    if not expanded:
        raise ValueError("the list of files is empty")
    [(path, count)] = Counter(map(os.path.abspath, expanded)).most_common(1)
    if count > 1:
        raise ValueError(f"{path} is in the list of files {count} times")
    return expanded


@contextmanager
def open_dataset(
    paths: Paths,
    options: ReadOptions,
    model: ModelColumns | None = None,
    keeps_all_rows: bool = False,
    has_file_column: bool = False,
) -> Iterator[Dataset]:
    """Open data files as one table, for the columns of `model` if given.

    `keeps_all_rows` keeps summary rows and rows of empty cells. `has_file_column` gives one file
    the column of file names that several have.
    """
    if options.compensation not in (None, "file", "none"):
        matrix = read_table(os.fspath(options.compensation or ""), missing="none")
        options = replace(options, compensation=format_spillover(matrix.columns, matrix.values))
    full_model = model
    if model is not None and model.categories:
        options, model = split_categories(options, model)
    elif model is not None:
        options = replace(options, categorical=None)  # The map determines the features.
    with ExitStack() as stack:
        sources = [
            stack.enter_context(open_source(p, options.encoding)) for p in expand_paths(paths)
        ]
        # One temporary file serves all, so that their number is not limited by the open files.
        spool_file = stack.enter_context(tempfile.TemporaryFile())

        def open_file(index: int, columns: ModelColumns | None) -> Dataset:
            return _open_file(sources[index], options, columns, spool_file, keeps_all_rows)

        parts = [open_file(index, model) for index in range(len(sources))]
        names = [source.name for source in sources]
        if not any(part.row_count for part in parts):
            raise ValueError(f"{format_list(names, 3)}: there are no rows")
        is_combined = has_file_column or len(parts) > 1
        data = CombinedDataset(names, parts, open_file, options) if is_combined else parts[0]
        if options.categorical_items:
            require("pyarrow")
            code_file = stack.enter_context(tempfile.TemporaryFile())
            data = CategoricalDataset(data, options, full_model, code_file)
        yield data


def _open_file(
    source: Source,
    options: ReadOptions,
    model: ModelColumns | None,
    spool_file: IO[bytes],
    keeps_all_rows: bool,
) -> Dataset:
    stored = {} if model is None else model.read_options
    options = options.merge_missing(stored)
    source.legacy_encoding = stored.get("encoding", source.legacy_encoding)
    data = None
    # The syntax of the training file applies only to a file that is valid with it.
    if (merged := options.merge_syntax(stored)) != options:
        with suppress(ValueError), add_file_context(source):
            data = _read_dataset(source, merged, model, spool_file, keeps_all_rows)
    with add_file_context(source):
        data = data or _read_dataset(source, options, model, spool_file, keeps_all_rows)
        if not isinstance(data, NpyDataset | LibsvmDataset | FcsDataset):
            check_undeclared_codes(data.iter_chunks, data.columns, options.missing)
    return data


def _read_dataset(
    source: Source,
    options: ReadOptions,
    model: ModelColumns | None,
    spool_file: IO[bytes],
    keeps_all_rows: bool,
) -> Dataset:
    file_format = _detect_format(source)
    if file_format == "fcs":
        return FcsDataset(source, options, model)
    options.check_without_channels({} if model is None else model.read_options)
    if file_format == "npy":
        return NpyDataset(source, options, model)
    if file_format == "text" and options.separator is None and is_libsvm(source):
        return LibsvmDataset(source, options, model)
    require("pyarrow")
    if file_format == "parquet":
        table = read_parquet(source)
    elif file_format == "xlsx":
        table = read_xlsx(source, options, model.read_options.get("sheet") if model else None)
    else:
        table = _read_text_table(source, options, keeps_all_rows)
    return ParsedDataset(table, options, model, spool_file, keeps_all_rows)


def _detect_format(source: Source) -> str:
    if source.path.is_dir():
        return "parquet"
    with source.open_binary() as stream:
        start = stream.read(8)
    if re.fullmatch(rb"FCS\d\.\d  ", start):
        return "fcs"
    for magic, name in _MAGIC_NUMBERS.items():
        # A text header may start with PAR1 too, but continues with printable characters.
        if start.startswith(magic) and (name != "parquet" or min(start[4:], default=0) < 32):
            if source.is_gzipped:
                raise ValueError(f"a gzipped {name} file must be unpacked first")
            return name
    with source.open_text() as text:
        sample = text.read(4096)
    if sample.count("\0") > len(sample) // 20:
        raise create_format_error("text")
    return "text"


def _read_text_table(source: Source, options: ReadOptions, keeps_all_rows: bool) -> RawTable:
    if options.separator is None and options.header is None:
        if is_arff(source):
            return read_arff(source)
        if source.suffix == ".lrn" or is_esom(source):
            return read_lrn(source)
        if source.suffix == ".cod" or is_som_pak(source):
            return read_som_pak(source)
    return read_delimited(source, options, keeps_all_rows)
