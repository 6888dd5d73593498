"""The label columns of a report or profile. Both are shared, so the default is few columns."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from somite._extras import require
from somite.io._dataset import Dataset, Labels
from somite.io._inference._names import match_name_variants, match_names
lazy from somite.io._inference._numbers import NumberParser
lazy from somite.io._inference._profile import Profile
lazy from somite.io._inference._roles import match_rules

# Keys in a model's `read_options`. Each value is a JSON list of column names and globs.
_LABELS, _IGNORED = "report_labels", "report_ignored"
_CANDIDATE_REASONS = ("class", "year", "text", "not chosen", "file")
_MAX_CATEGORY_COUNT = 20


def get_label_options(
    arguments: Namespace, data: Dataset, stored: Mapping[str, str]
) -> dict[str, str]:
    """Return the user's selection of labels, from `arguments` or else from `stored`."""
    options = {key: stored[key] for key in (_LABELS, _IGNORED) if key in stored}
    if arguments.columns is not None or arguments.labels is not None:
        options[_LABELS] = json.dumps(_get_patterns(data, "label", arguments.labels))
    if ignored := _get_patterns(data, "ignored", arguments.ignore):
        options[_IGNORED] = json.dumps(sorted({*ignored, *json.loads(stored.get(_IGNORED, "[]"))}))
    return options


def _get_patterns(data: Dataset, reason: str, selectors: list[str] | None) -> list[str]:
    """Return the names of the columns excluded for `reason`, and the globs among `selectors`."""
    names = [name for name, value in data.excluded_columns.items() if value == reason]
    items = (
        part.strip() for item in selectors or () if item not in names for part in item.split(",")
    )
    return [*names, *(item for item in items if not set(item).isdisjoint("*?["))]


def get_candidate_labels(data: Dataset, options: Mapping[str, str]) -> list[str]:
    """Return the columns that the user named or, if none was named, those that may be classes."""
    reasons = data.excluded_columns
    names = [name for name, reason in reasons.items() if reason != "ignored"]
    ignored = match_name_variants(names, json.loads(options.get(_IGNORED, "[]")))
    if _LABELS in options:
        patterns = json.loads(options[_LABELS])
        selected = match_names(names, patterns)
        # Only a label's exact name overrides a stored --ignore.
        ignored -= set(patterns)
    else:
        selected = {name for name in names if reasons[name] in _CANDIDATE_REASONS}
    return [name for name in names if name in selected and name not in ignored]


def filter_labels(options: Mapping[str, str], chunks: Iterable[Labels]) -> list[str]:
    """Return the candidates that may be shown, given their cells: the named or categorical ones."""
    chunks = iter(chunks)
    first = next(chunks)
    if _LABELS in options or not first:
        return list(first)
    counts = {name: Counter[str]() for name in first}
    for chunk in chain([first], chunks):
        for name, cells in chunk.items():
            if len(counts[name]) <= _MAX_CATEGORY_COUNT:
                counts[name].update(filter(None, cells))
    return [name for name in first if _is_categorical(counts[name])]


def _is_categorical(counts: Mapping[str, int]) -> bool:
    """Return whether there are few values, and none is unique to a row or an e-mail address."""
    return 0 < len(counts) <= _MAX_CATEGORY_COUNT and all(
        count > 1 and "@" not in value for value, count in counts.items()
    )


def get_omission_notes(data: Dataset, labels: Collection[str], noun: str) -> list[str]:
    """Return a note if the report or profile `noun` lacks a column that was not ignored."""
    reasons = data.excluded_columns
    if any(name not in labels and reason != "ignored" for name, reason in reasons.items()):
        return [f"the {noun} omits the other columns; add one with --labels"]
    return []


def create_label_parser(data: Dataset, names: list[str]) -> Callable[[Labels], dict[str, Any]]:
    """Return a function that converts a chunk of labels to numbers or to levels.

    A column is numeric if it has only numbers, too many for levels, and is not a class or a key.
    """
    arrow = require("pyarrow")
    missing = json.loads(data.read_options.get("missing", "[]"))
    parser = NumberParser(data.read_options.get("decimal"), missing, may_group_with_points=True)
    # The code "none" declares that there is no code.
    null_texts = ["", "nan", *(code for code in missing if code != "none")]
    distinct_values = {
        name: set[float]()
        for name in names
        if data.excluded_columns[name] != "class"
        and match_rules(name, Profile()) not in ("class", "key")
    }
    for chunk in data.iter_labels(list(distinct_values)):
        for name in list(distinct_values):
            index, cells = names.index(name), arrow.array(chunk[name], "string")
            is_ambiguous = parser.infer_decimal({index: cells}) is not None
            values, text_rows = parser.parse_column(index, cells)
            if is_ambiguous or len(text_rows):
                del distinct_values[name]
            elif len(distinct_values[name]) <= _MAX_CATEGORY_COUNT:
                distinct_values[name].update(values[~np.isnan(values)].tolist())
        if not distinct_values:
            break

    def parse_cells(name: str, cells: Any) -> Any:
        if len(distinct_values.get(name, ())) > _MAX_CATEGORY_COUNT:
            return parser.parse_column(names.index(name), arrow.array(cells, "string"))[0]
        return np.where(np.isin(cells, null_texts), None, cells)

    return lambda chunk: {name: parse_cells(name, cells) for name, cells in chunk.items()}
