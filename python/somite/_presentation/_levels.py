"""Categorical columns, each shown as one column that its first indicator identifies."""

from typing import NamedTuple

import numpy as np

from .._core import Model
from .._data import get_schema
from .._types import Array, Floats, Integers
from ._colors import get_class_colors
from ._labels import Labels


class Category(NamedTuple):
    name: str
    levels: list[str]
    #: Its encoded columns.
    indicators: slice

    def find_levels(self, vectors: Array) -> Floats:
        """Return the index of each vector's largest indicator, or NaN for a missing value."""
        values = vectors[:, self.indicators]
        return np.where(np.isnan(values[:, 0]), np.nan, values.argmax(axis=1))

    def compute_fractions(self, vectors: Array) -> Floats:
        """Return the fraction of each vector's largest indicator, or 0 for a missing value."""
        values = np.nan_to_num(vectors[:, self.indicators]).clip(0).astype(np.float64)
        fractions: Floats = values.max(axis=1) / np.maximum(values.sum(axis=1), 1e-300)
        return fractions

    def classify_units(self, vectors: Array) -> tuple[Labels, Floats]:
        """Return the units' levels as at most 20 classes, and a color for each class."""
        indices = np.nan_to_num(self.find_levels(vectors), nan=-1).astype(np.int64)
        used = np.unique(indices[indices >= 0])
        codes = np.where(indices >= 0, np.searchsorted(used, indices), -1)
        classes = Labels(codes, [self.levels[index] for index in used]).merge_rare_classes()
        return classes, get_class_colors(len(classes.names))


def get_categories(model: Model) -> dict[int, Category]:
    """Return the categorical columns by the index of their first indicator."""
    schema = get_schema(model)
    prefix = "" if schema.names else "column "
    return {
        encoded.start: Category(prefix + key, list(map(str, column.levels)), encoded)
        for key, column, encoded in (schema.iter_columns() if schema.has_categories else ())
        if column.is_categorical
    }


def get_first_indicators(model: Model) -> Integers:
    """Return the column that shows each encoded column: itself, or its category's first."""
    columns = np.arange(model.columns)
    for first, category in get_categories(model).items():
        columns[category.indicators] = first
    return columns


def get_numeric_columns(model: Model) -> Integers:
    """Return the encoded columns that are not indicators."""
    return np.setdiff1d(get_first_indicators(model), list(get_categories(model)))


def replace_indicators(
    values: Array, vectors: Array, columns: Integers, categories: dict[int, Category]
) -> Array:
    """Return `values`, the `columns` of `vectors`, with a level index for each category."""
    values = values.astype(np.float64) if categories else values
    for index in np.flatnonzero(np.isin(columns, list(categories))):
        values[:, index] = categories[columns[index]].find_levels(vectors)
    return values
