"""The table that compares each cluster with all rows, column by column."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from .._core import Model
from .._data import (
    NUMERIC_OBJECT_KINDS,
    Schema,
    Table,
    as_block,
    as_host_block,
    get_column_names,
    get_schema,
    is_frame,
    iter_tables,
)
from .._extras import require
from .._types import Data, Floats, Integers
from ._aggregate import Grouping, check_finite
from ._group_sums import GroupSums

#: A text column is described by this many of its most frequent levels.
MAX_LEVEL_COUNT = 20

#: Column names, levels, values per cluster, overall values, and overall standard deviations.
type Profile = tuple[list[str], list[Any], Floats, Floats, Floats]


def describe_clusters(model: Model, X: Data, n_threads: int | None) -> Any:
    """Return the frame that `SOM.describe_clusters` documents."""
    require("pandas")
    grouping = Grouping(model, "cluster", n_threads)
    row_counts = np.zeros(grouping.group_count)
    sums: GroupSums | None = None
    names: list[str] = []
    level_counts: dict[str, Any] = {}
    first_row = 0
    schema = get_schema(model)
    for table, weights in iter_tables(X, schema):
        block = as_host_block(table, schema, weights, first_row)
        first_row += block.row_count
        clusters = grouping.assign_groups(block)
        row_weights = np.ones(len(clusters)) if block.weights is None else block.weights
        row_counts += np.bincount(clusters + 1, row_weights, len(row_counts) + 1)[1:]
        if is_frame(table) or (schema.columns and isinstance(block.values, Table)):
            frame = _convert_to_pandas(table, block.values, schema)
            names = names or list(frame.columns)
            numeric_names = {key for key, c, _ in schema.iter_columns() if not c.is_categorical}
            numbers, levels = _split_columns(frame, names, numeric_names if schema.names else ())
            for name, column in levels.items():
                counts = _count_levels(column, clusters, row_weights, len(row_counts))
                level_counts[name] = counts.add(level_counts.get(name, 0), fill_value=0)
            block = check_finite(block._replace(values=as_block(numbers, None).values), names)
        else:
            names = schema.get_encoded_names()
            block = as_block(block.values, None, block.weights)
        sums = sums or GroupSums(grouping.group_count, len(names), with_std=True)
        sums.add(clusters, block.values, block.weights)
    if sums is None or not row_counts.any():
        raise ValueError("X has no row with an observed value")
    profiles = [_profile_numbers(names, sums, level_counts), *_profile_levels(level_counts)]
    return _build_frame(profiles, row_counts)


def rank_effect_sizes(values: Floats, overall: Floats, stds: Floats) -> tuple[Floats, Integers]:
    """Return the effect sizes, and the indices that sort the last axis by decreasing magnitude."""
    effect_sizes = (values - overall) / np.where(stds > 0, stds, np.inf)
    return effect_sizes, np.argsort(-np.abs(effect_sizes), axis=-1, kind="stable")


def _convert_to_pandas(table: Data, encoded: Any, schema: Schema) -> Any:
    """Return a named frame with the map's levels as text, and one column per list element."""
    pandas = require("pandas")
    frame = pandas.DataFrame()
    if is_frame(table):
        frame = table if isinstance(table, pandas.DataFrame) else table.to_pandas()
        frame = frame.set_axis(get_column_names(table) or schema.keys, axis=1)
    if not schema.columns:
        return frame
    columns, names = {}, schema.get_encoded_names()
    for (key, source, indices), view in zip(schema.iter_columns(), encoded[:].columns, strict=True):
        if source.is_categorical:
            codes = np.nan_to_num(view.values, nan=-1).astype(int)
            columns[key] = pandas.Categorical.from_codes(codes, list(map(str, source.levels)))
        else:
            values = view.values.reshape(-1, source.width)
            columns |= dict(zip(names[indices], values.T, strict=True))
    decoded = pandas.DataFrame(columns)
    if schema.names is None or get_column_names(table) is None:
        return decoded
    return pandas.concat([decoded, frame.drop(columns=schema.names).reset_index(drop=True)], axis=1)


def _split_columns(frame: Any, names: list[str], feature_names: Any) -> tuple[Any, Any]:
    """Return a frame of the columns `names` as numbers, with NaN for text, and the text columns.

    Dates become years, and durations seconds. A column of nulls has no type, and is not text.
    """
    pandas = require("pandas")
    if frame.columns.has_duplicates:
        duplicate = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"X has several columns named {duplicate!r}")
    if different := set(names) ^ set(frame.columns):
        raise ValueError(f"only some chunks of X have the column {min(different)!r}")
    numbers = {}
    for name, column in frame.items():
        kind = pandas.api.types.infer_dtype(column) if column.dtype == object else None
        if column.dtype.kind == "M" or kind in ("date", "datetime"):
            dates = pandas.to_datetime(column, utc=True).dt
            numbers[name] = dates.year + (dates.day_of_year - 1) / (365 + dates.is_leap_year)
        elif column.dtype.kind == "m":
            numbers[name] = column.dt.total_seconds()
        elif column.dtype.kind in "fiub" or kind in NUMERIC_OBJECT_KINDS or name in feature_names:
            numbers[name] = column
    text = frame.drop(columns=list(numbers)).dropna(axis=1, how="all")
    return pandas.DataFrame(numbers).reindex(columns=names), text


def _profile_numbers(names: list[str], sums: GroupSums, text_names: Container[str]) -> Profile:
    is_numeric = np.array([name not in text_names for name in names])
    if len(mixed := np.flatnonzero(~is_numeric & sums.weights.any(axis=0))):
        raise ValueError(
            f"column {names[mixed[0]]!r} is text in some chunks of X and numbers in others"
        )
    numeric_names = [name for name in names if name not in text_names]
    return (
        numeric_names,
        [None] * len(numeric_names),
        sums.compute_means()[:, is_numeric],
        sums.compute_pooled_mean()[is_numeric],
        sums.compute_overall_std()[is_numeric],
    )


def _count_levels(column: Any, clusters: Integers, weights: Floats, cluster_count: int) -> Any:
    """Return the weight of each level (index) in each cluster (columns). Nulls are skipped."""
    pandas = require("pandas")
    codes, levels = pandas.factorize(
        column.map(str, na_action="ignore") if column.dtype == object else column
    )
    is_counted = (codes >= 0) & (clusters >= 0)
    cells = (codes * cluster_count + clusters)[is_counted]
    counts = np.bincount(cells, weights[is_counted], len(levels) * cluster_count)
    return pandas.DataFrame(counts.reshape(-1, cluster_count), levels.astype(str))


def _profile_levels(level_counts: dict[str, Any]) -> Iterator[Profile]:
    for name, counts in level_counts.items():
        totals = counts.sum(axis=1).sort_index()
        levels = totals[totals > 0].nlargest(MAX_LEVEL_COUNT).index
        overall = (totals[levels] / totals.sum()).to_numpy()
        fractions = (counts.loc[levels] / counts.sum()).to_numpy().T
        yield (
            [name] * len(levels),
            list(levels),
            fractions,
            overall,
            np.sqrt(overall * (1 - overall)),
        )


def _build_frame(profiles: list[Profile], row_counts: Floats) -> Any:
    names, levels, values, overall, stds = (
        np.concatenate(
            [np.asarray(part, object if index < 2 else float) for part in parts], axis=-1
        )
        for index, parts in enumerate(zip(*profiles, strict=True))
    )
    effect_sizes, order = rank_effect_sizes(values, overall, stds)
    is_integral = (row_counts == np.round(row_counts)).all()
    return require("pandas").DataFrame(
        {
            "cluster": np.repeat(np.arange(len(row_counts)), len(names)),
            "row_count": np.repeat(row_counts.astype(int if is_integral else float), len(names)),
            "column": names[order].ravel(),
            "level": levels[order].ravel(),
            "value": np.take_along_axis(values, order, 1).ravel(),
            "overall": overall[order].ravel(),
            "effect_size": np.take_along_axis(effect_sizes, order, 1).ravel(),
        }
    )
