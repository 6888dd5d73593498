"""The options that control how a data file is read, and the error that names one."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from somite._data import SourceColumn, get_schema
from somite._som import SOM, get_model

#: Names, globs or positions. One string may contain several, separated by commas.
type Selector = str | int | Sequence[str | int] | None

#: The key in a model's `read_options` that marks a codebook exported in scaled units.
SCALED_UNITS = "scaled_units"

#: The options that describe the syntax of one file, each with the parser of its stored text.
_SYNTAX_OPTIONS = frozendict(separator=str, decimal=str, header=int)

TRANSFORMS = ("arcsinh", "logicle", "none")


class OptionError(ValueError):
    """An error that an option resolves. `remedies` maps each option to the value it needs."""

    def __init__(self, cause: str, **remedies: str) -> None:
        super().__init__(cause)
        self.remedies = remedies

    def format_message(self, option_format: str) -> str:
        """Return the message, with each option's name formatted by `option_format`."""
        remedies = (
            f"{option_format.format(name)} to {text}" for name, text in self.remedies.items()
        )
        return f"{self.args[0]}; set {', or '.join(remedies)}"

    def __str__(self) -> str:
        return self.format_message("{0} (--{0})")


def check_transform(transform: str | None, cofactor: float | None) -> None:
    """Raise ValueError unless both are valid or None."""
    if transform not in (None, *TRANSFORMS):
        raise ValueError(f"transform must be one of {', '.join(TRANSFORMS)}, not {transform!r}")
    if cofactor is not None and not 0 < cofactor < math.inf:
        raise ValueError(f"cofactor must be positive and finite, not {cofactor}")


@dataclass(frozen=True)
class ReadOptions:
    """The parameters of `read_table`, which describes them."""

    columns: Selector = None
    ignore: Selector = None
    labels: Selector = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    missing: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    compensation: str | os.PathLike[str] | None = None
    transform: str | None = None
    cofactor: float | None = None
    categorical: Selector = None

    def __post_init__(self) -> None:
        codes = [self.missing] if isinstance(self.missing, str) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, codes)))
        check_transform(self.transform, self.cofactor)
        separator = self.separator
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
        ):
            raise ValueError(f"separator must be one character, such as ';', not {separator!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if isinstance(self.header, bool):
            raise TypeError("header must be a line number, or 0 for none, not a bool")
        if self.header is not None and self.header < 0:
            raise ValueError(f"header must be a line from 1, or 0 for none, not {self.header}")

    @property
    def has_auto_categories(self) -> bool:
        """Whether `categorical` has the item "auto"."""
        return len(self.categorical_items) > len(self.named_categories)

    @property
    def categorical_items(self) -> list[str | int]:
        """The items of `categorical`."""
        items = self.categorical
        return [] if items is None else [items] if isinstance(items, str | int) else list(items)

    @property
    def named_categories(self) -> list[str | int]:
        """The items of `categorical` other than "auto"."""
        return [item for item in self.categorical_items if item != "auto"]

    def serialize(self) -> dict[str, str]:
        """Return the options that were set and that change values, as text for a model to store."""
        values = {name: getattr(self, name) for name in (*_SYNTAX_OPTIONS, "encoding", "sheet")}
        values["missing"] = json.dumps(list(self.missing)) if self.missing else None
        return {name: str(value) for name, value in values.items() if value is not None}

    def check_without_channels(self, stored: Mapping[str, str]) -> None:
        """Raise ValueError if these options, or a map's, need a file to be FCS."""
        for name in ("compensation", "transform", "cofactor"):
            if getattr(self, name) not in (None, "none"):
                raise ValueError(f"{name} applies only to FCS files")
        if (self.transform or stored.get("transform", "none")) != "none":
            raise OptionError(
                f"the map is of FCS channels after {stored['transform']}, and this file is not FCS",
                transform="none if its values are already compensated and transformed",
            )

    def merge_missing(self, stored: Mapping[str, str]) -> ReadOptions:
        """Return a copy that also has the missing-value codes of `stored`."""
        codes = [*map(str, json.loads(stored.get("missing", "[]"))), *self.missing]
        return replace(self, missing=tuple(dict.fromkeys(codes)))

    def merge_syntax(self, stored: Mapping[str, str]) -> ReadOptions:
        """Return a copy in which each unset syntax option has its value from `stored`."""
        defaults: dict[str, Any] = {
            name: parse(stored[name])
            for name, parse in _SYNTAX_OPTIONS.items()
            if name in stored and getattr(self, name) is None
        }
        return replace(self, **defaults)


@dataclass(frozen=True)
class ModelColumns:
    """The columns that a trained map expects."""

    count: int
    names: Sequence[str] | None = None
    #: `Dataset.read_options` of the training data.
    read_options: Mapping[str, str] = frozendict()
    #: What has these columns, for messages.
    owner: str = "the map"
    #: The categorical columns by name. Without names, a map matches the file's codes itself.
    categories: Mapping[str, SourceColumn] = frozendict()

    @classmethod
    def from_som(cls, som: SOM | None) -> ModelColumns | None:
        """Return the columns of `som`, or None if there is no map."""
        if som is None:
            return None
        model = get_model(som)
        schema = get_schema(model)
        names, categories = [], {}
        for key, column, _ in schema.iter_columns() if schema.names else ():
            # The Parquet reader gives each element of a list its own column.
            names += [f"{key}_{index}" for index in range(column.list_size)] or [key]
            if column.is_categorical:
                categories[key] = column
        if categories and any(column.list_size for column in schema.columns):
            raise ValueError("a map with both list and categorical columns takes frames, not files")
        count = len(names) or (schema.column_count if schema.has_categories else model.columns)
        return cls(count, names or None, model.read_options, categories=categories)

    def check_units(self, names: Sequence[str]) -> None:
        """Raise ValueError if the map is in scaled units and the columns `names` are not."""
        if SCALED_UNITS in self.read_options and not set(self.names or ()) <= set(names):
            raise ValueError(
                "the map was exported in scaled units, and this file is not in those units; map "
                "the data that 'somite convert --data' wrote, or use the original .som file"
            )
