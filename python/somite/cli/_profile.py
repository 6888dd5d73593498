"""`somite describe`: how each stored cluster differs from all rows, or between groups of rows."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from somite import SOM
from somite._data import Block, is_frame
from somite._extras import require
from somite.cli._inputs import open_data, open_model
from somite.cli._labels import (
    create_label_parser,
    filter_labels,
    get_candidate_labels,
    get_label_options,
    get_omission_notes,
)
from somite.cli._outputs import (
    UNSUPPORTED_TABLE_SUFFIXES,
    check_outputs,
    parse_table_format,
    stage_output,
)
from somite.cli._summary import Summary, log_progress
from somite.cli._summary_fields import describe_data, get_assigned_names, summarize_profile
from somite.io._dataset import Dataset
from somite.io._files import Files
from somite.io._formats._write_table import (
    escape_formulas,
    open_text_output,
    write_delimited,
    write_parquet,
)

# Labels are described in a frame with the features, for which sparse rows are made dense.
_MAX_DENSIFIED_COLUMN_COUNT = 1000


def run_describe(arguments: Namespace) -> Summary:
    if arguments.by is not None:
        arguments.output = arguments.output or "-"
    output = arguments.output
    kind = "table of cluster profiles" if arguments.by is None else "table of groups"
    check_outputs([(output, kind)], [arguments.model, *arguments.data])
    if output is not None:
        suffix = parse_table_format(output).suffix
        if suffix in UNSUPPORTED_TABLE_SUFFIXES or suffix == ".bm":
            raise ValueError(f"describe writes .csv, .tsv or .parquet, not {suffix}")
        if suffix == ".parquet":
            require("pyarrow")
    som = open_model(arguments)
    if not som._model.has_clusters:
        raise ValueError(
            f"{arguments.model} has no clusters; train it with --clusters auto or --clusters K, "
            "or call fit_clusters in Python and save it"
        )
    require("pandas")
    with open_data(arguments, som) as data:
        options = get_label_options(arguments, data, som._model.read_options)
        if data.is_sparse and len(data.columns) > _MAX_DENSIFIED_COLUMN_COUNT:
            labels = []
            notes = [f"labels are omitted above {_MAX_DENSIFIED_COLUMN_COUNT:,} sparse columns"]
        elif arguments.by is not None:
            reasons, notes = data.excluded_columns, []
            labels = [name for name in reasons if reasons[name] == "label" and name != arguments.by]
        else:
            labels = filter_labels(options, data.iter_labels(get_candidate_labels(data, options)))
            notes = get_omission_notes(data, labels, "profile")
        log_progress(arguments, f"Describing {data.row_count:,} rows")
        X = _open_rows(som, data, labels)
        if arguments.by is None:
            profile = som.describe_clusters(X)
        else:
            profile = som.describe_groups(X, arguments.by).reset_index()
    names = get_assigned_names(som)
    summary = describe_data(data) | {
        "notes": [*data.notes, *notes],
        "labels": labels,
        "clusters": len(som.cluster_names_),
    }
    if output is None:
        return summary | {"profile": summarize_profile(profile, names)}
    if names is not None:
        index = len(profile.columns) if arguments.by is None else 2
        profile.insert(index, "cluster_name", [names[cluster] for cluster in profile["cluster"]])
    with stage_output(output) as path:
        _write_profile(profile, path, output, kind)
    return summary | {"outputs": [output]}


def _open_rows(som: SOM, data: Dataset, labels: list[str]) -> Files:
    """Return the features and `labels` as chunks, and name the map's columns if it has no names."""
    names = som._model.names
    # The features of a frame are selected by name, so the map needs names that no label has.
    if names is None or not set(names).isdisjoint(labels):
        names = data.columns
        som._state = som._model.with_names(names)
    if not labels:
        return Files(data, data.iter_chunks, som)
    pandas = require("pandas")
    parse_labels = create_label_parser(data, labels)

    def iter_frames() -> Iterator[Any]:
        for features, cells in zip(data.iter_chunks(), data.iter_labels(labels), strict=True):
            if is_frame(features):
                for name, values in parse_labels(cells).items():
                    column = require("pyarrow").array(values, from_pandas=True)
                    features = features.append_column(name, column)
                yield features
                continue
            frame = pandas.DataFrame(Block(features).dense(), columns=names, copy=False)
            yield pandas.concat([frame, pandas.DataFrame(parse_labels(cells))], axis=1)

    return Files(data, iter_frames, som)


def _write_profile(profile: Any, path: Path, output: str, kind: str) -> None:
    text_names = {"level", *profile.select_dtypes(exclude="number")}
    suffix, is_gzipped, separator = parse_table_format(output)
    if suffix == ".parquet":
        arrow = require("pyarrow")
        columns = [
            arrow.array(column, "string" if name in text_names else None, from_pandas=True)
            for name, column in profile.items()
        ]
        write_parquet(path, kind, list(profile), iter([columns]))
        return
    columns = [
        escape_formulas(column.fillna(""))
        if name in text_names
        else column.astype(object).where(column.notna(), None).tolist()
        for name, column in profile.items()
    ]
    with open_text_output(path, is_gzipped) as stream:
        write_delimited(stream, separator, escape_formulas(profile), [columns])
