"""Flow and mass cytometry files, FCS 2.0 to 3.1, as compensated and transformed channels."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somite._extras import require
from somite.io._dataset import OTHER_CHANNEL, Dataset, Labels, check_features
from somite.io._formats._fcs_events import Events, read_data_sets
from somite.io._formats._spillover import compute_compensation
from somite.io._inference._missing_codes import mask_missing_codes, parse_missing_codes
from somite.io._inference._names import (
    find_listed_names,
    find_names,
    normalize_column_names,
    select_columns,
)
from somite.io._options import ModelColumns, OptionError, ReadOptions, check_transform
from somite.io._source import Source, add_file_context

_FLOW_COFACTOR, _MASS_COFACTOR = 150, 5
# For a larger product BLAS starts threads, which then compete with the map's own.
_MAX_PRODUCT_SIZE = 250_000
_MASS_INSTRUMENT = re.compile(r"cytof|helios|dvssciences", re.IGNORECASE)
_ISOTOPE = re.compile(r"[A-Z][a-z]?\d{2,3}\)?D[id]$")
#: Patterns of the channels that measure no property of a cell, in lowercase.
_ROLES = frozendict(
    {
        "time": r"time(stamp| [lm]sw)?|hdr-t",
        "event length": r"(event|cell)[ _]?length",
        "index": r"(event|cell|file|sample)[ _]?(#|id|num(ber)?|count)|event|hdr-(ce|se|v)",
    }
)
_MASS_ROLES = _ROLES | {"pulse shape": "center|offset|width|residual|amplitude"}
#: The label that numbers the data sets of a file that has several.
_DATA_SET = "data_set"


class FcsDataset(Dataset):
    """A column is named by its marker ($PnS), or else by its channel ($PnN). Both select it."""

    def __init__(self, source: Source, options: ReadOptions, model: ModelColumns | None) -> None:
        # At the usual 0.7, a 10x10 map gave no unit to a separated population of 0.1% of the cells.
        self.final_sigma = 0.2
        # The graph method merged such a population with its neighbor in 2 of 5 trials.
        self.cluster_method = "consensus"
        self.has_names = True
        self._source = source
        self._missing_codes = parse_missing_codes(options.missing)
        first, *others = read_data_sets(source)
        # A Guava file has one data set per sample. An LMD file repeats its events in a new version.
        matching = [e for e in others if (e.version, e.names) == (first.version, first.names)]
        self._data_sets = [first, *matching]
        self.row_count = sum(events.row_count for events in self._data_sets)
        self.notes = []
        if skipped_count := len(others) - len(matching):
            self.notes.append(f"skipped data sets of other channels or versions: {skipped_count}")
        is_mass = bool(_MASS_INSTRUMENT.search(first.keywords.get("cyt", ""))) or any(
            map(_ISOTOPE.search, first.names)
        )
        self._roles = {
            column: role
            for column, name in enumerate(first.names)
            for role, pattern in (_MASS_ROLES if is_mass else _ROLES).items()
            if re.fullmatch(pattern, name.lower())
        }
        stored = {} if model is None else model.read_options
        if model is not None and "transform" not in stored and options.transform is None:
            raise OptionError(
                "the map was not trained on FCS files, so its transform is unknown",
                transform="the one that its training rows had, or none",
            )
        self._prepare_preprocessing(options, stored, _MASS_COFACTOR if is_mass else _FLOW_COFACTOR)
        self._select_channels(first, options, model)

    def _prepare_preprocessing(
        self, options: ReadOptions, stored: Mapping[str, str], default_cofactor: float
    ) -> None:
        self._transform = options.transform or stored.get("transform", "arcsinh")
        choice = str(options.compensation or stored.get("compensation", "file"))
        self.read_options = options.serialize()
        self.read_options |= {"compensation": choice, "transform": self._transform}
        self._cofactor, description = 1.0, self._transform
        if self._transform == "arcsinh":
            self._cofactor = options.cofactor or float(stored.get("cofactor", default_cofactor))
            self.read_options["cofactor"] = str(self._cofactor).removesuffix(".0")
            description += f", cofactor {self._cofactor:g}"
        elif options.cofactor is not None:
            raise ValueError(f"cofactor applies to arcsinh, but transform is {self._transform}")
        check_transform(self._transform, self._cofactor)

        self._matrices, compensation = [], "none" if choice == "none" else "no matrix to apply"
        for events in self._data_sets:
            in_file = events.keywords.get("spillover") or events.keywords.get("spill", "")
            spillover = {"file": in_file, "none": ""}.get(choice, choice)
            matrix = compute_compensation(spillover, events.names, events.markers)
            if matrix is None:
                matrix = np.eye(len(events.names))
            else:
                owner = "file's" if choice == "file" else "given"
                compensation = f"the {owner} spillover matrix"
            self._matrices.append(events.get_factors()[:, None] * matrix)
        self.preprocessing = {"compensation": compensation, "transform": description}

    def _select_channels(
        self, events: Events, options: ReadOptions, model: ModelColumns | None
    ) -> None:
        counts = Counter([*events.markers, *events.names])
        names, aliases = list(events.names), list(events.markers)
        for column, marker in enumerate(events.markers):
            if marker and counts[marker] == 1 and column not in self._roles:
                names[column], aliases[column] = marker, names[column]
        conflicts = {}
        if model is not None:
            conflicts = _apply_model_names(names, aliases, events, options, model)
        self.header = normalize_column_names(names + [_DATA_SET] * (len(self._data_sets) > 1))
        selection = select_columns(self.header, True, options, model, aliases)
        roles = self._roles | dict.fromkeys(range(len(names), len(self.header)), "partition")
        non_features = {len(names)} if selection.is_explicit else roles
        self._features = [column for column in selection.features if column not in non_features]
        self.columns = [self.header[column] for column in self._features]
        check_features(self.columns, model)
        others = set(range(len(self.header))) - set(self._features)
        excluded = {
            column: reason
            for column, reason in selection.excluded.items()
            if reason != "not chosen" and column in others
        }
        for column in sorted(others):
            excluded.setdefault(column, roles.get(column, OTHER_CHANNEL))
        self.excluded_columns = {self.header[column]: text for column, text in excluded.items()}
        for index_and_column in enumerate(self._features):
            if cause := conflicts.get(index_and_column):
                raise OptionError(cause, columns="the channels' names, to match by those")
        if channels := {
            self.header[column]: (events.names[column], events.markers[column])
            for column in self._features
            if events.markers[column]
        }:
            self.read_options["channels"] = json.dumps(channels)

    def _iter_channels(self, columns: list[int]) -> Iterator[tuple[int, NDArray[np.floating]]]:
        """Yield chunks of these channels, each with the index of its data set."""
        is_signal = np.array([column not in self._roles for column in columns], bool)
        with add_file_context(self._source):
            for index, events in enumerate(self._data_sets):
                # One product selects, compensates and scales the channels.
                matrix = self._matrices[index][:, columns] / np.where(is_signal, self._cofactor, 1)
                matrix = matrix.astype(events.dtype)
                for chunk in events.iter_chunks():
                    values = _multiply_rows(mask_missing_codes(chunk, self._missing_codes), matrix)
                    if self._transform == "arcsinh":
                        np.arcsinh(values, out=values, where=True if all(is_signal) else is_signal)
                    elif self._transform == "logicle":
                        rows, signals = np.nonzero(is_signal & ~np.isnan(values))
                        logicle = require("flowutils.transforms").logicle
                        values[rows, signals] = logicle(values[rows, signals], None)
                    yield index, values

    def _iter_columns(self, columns: list[int]) -> Iterator[list[NDArray[Any]]]:
        channel_count = len(self._matrices[0])
        channels = [column for column in columns if column < channel_count]
        for index, values in self._iter_channels(channels):
            arrays: dict[int, Any] = dict(zip(channels, values.T.copy(), strict=True))
            arrays[channel_count] = np.full(len(values), index)
            yield [arrays[column] for column in columns]

    def iter_chunks(self) -> Iterator[NDArray[np.floating]]:
        return (values for _, values in self._iter_channels(self._features))

    def iter_typed_columns(self) -> Iterator[list[NDArray[Any]]]:
        return self._iter_columns(list(range(len(self.header))))

    def iter_cells(self) -> Iterator[list[list[str]]]:
        for columns in self.iter_typed_columns():
            yield [column.astype(str).tolist() for column in columns]

    def iter_labels(self, names: list[str]) -> Iterator[Labels]:
        for columns in self._iter_columns([self.header.index(name) for name in names]):
            texts = (column.astype(str).astype(object) for column in columns)
            yield dict(zip(names, texts, strict=True))


def _apply_model_names(
    names: list[str], aliases: list[str], events: Events, options: ReadOptions, model: ModelColumns
) -> dict[tuple[int, int], str]:
    """Give the map's name to each channel that no marker matches, in place.

    Returns a message for each `(feature index, column)` whose channel has two different markers.
    """
    stored = json.loads(model.read_options.get("channels", "{}"))
    requested_columns = find_listed_names(events.names, options.columns)
    matches, conflicts = find_names(names, model.names or ()), {}
    for index, name in enumerate(model.names or ()):
        channel, expected = stored.get(name, (name, ""))
        if channel not in events.names or (name != channel and name in matches):
            continue
        column = events.names.index(channel)
        marker = events.markers[column]
        is_same_marker = not (marker and expected) or find_names([marker], [expected])
        if is_same_marker or column in requested_columns:
            if names[column] != name:
                names[column], aliases[column] = name, channel
        else:
            conflicts[index, column] = (
                f"channel {channel} has the marker {marker}, but {expected} in {model.owner}"
            )
    return conflicts


def _multiply_rows(rows: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    """Return `rows @ matrix`, in which a NaN affects only the columns that depend on it."""
    with np.errstate(invalid="ignore", over="ignore"):
        product = np.empty((len(rows), matrix.shape[1]), matrix.dtype)
        step = max(_MAX_PRODUCT_SIZE // max(matrix.size, 1), 1)
        for start in range(0, len(rows), step):
            np.matmul(rows[start : start + step], matrix, out=product[start : start + step])
        if np.isfinite(product).all():
            return product
        product = np.asarray(np.where(np.isfinite(rows), rows, 0) @ matrix)
    if (np.isinf(rows) @ (matrix != 0)).any() or not np.isfinite(product).all():
        raise ValueError("an event has an infinite value")
    product[np.isnan(rows) @ (matrix != 0)] = np.nan
    return product
