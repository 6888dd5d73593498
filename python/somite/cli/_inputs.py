"""Opening a command's model and data, and parsing the options that several commands share."""

from argparse import Namespace
from contextlib import AbstractContextManager
from dataclasses import fields

from somite import SOM
from somite.cli._summary import log_progress
from somite.io import read_codebook
from somite.io._dataset import Dataset
from somite.io._inference._names import format_list
from somite.io._options import ModelColumns, ReadOptions
from somite.io._table import open_dataset


def open_model(arguments: Namespace) -> SOM:
    return read_codebook(arguments.model).set_params(
        n_threads=arguments.n_threads, device=arguments.device
    )


def open_data(
    arguments: Namespace, som: SOM | None, keeps_all_rows: bool = False
) -> AbstractContextManager[Dataset]:
    log_progress(arguments, f"Reading {format_list(arguments.data, 3)}")
    options = ReadOptions(**{f.name: getattr(arguments, f.name) for f in fields(ReadOptions)})
    model, is_grouped = ModelColumns.from_som(som), getattr(arguments, "by", None) is not None
    return open_dataset(arguments.data, options, model, keeps_all_rows, is_grouped)


def parse_cluster_count(text: str | None) -> int | None:
    """Return the count that `--clusters` gives, or None if it is "auto" or absent."""
    if text is None or text == "auto":
        return None
    if not text.isdecimal() or int(text) == 0:
        raise ValueError(f"--clusters takes a positive integer or 'auto', not {text!r}")
    return int(text)


def check_cluster_count(cluster_count: int | None, max_count: int, noun: str) -> None:
    """Raise ValueError if there are more clusters than `max_count` units or rows."""
    if cluster_count is not None and cluster_count > max_count:
        raise ValueError(f"--clusters {cluster_count} exceeds the number of {noun}, {max_count:,}")
