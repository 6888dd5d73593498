"""Rows that are fields or images: N-dimensional arrays and xarray's `DataArray`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._extras import require
from .._types import Array, Data, Names
from ._arrays import as_numbers
from ._frames import find_columns
from ._schema import Dimension, Schema


def is_data_array(X: Data) -> bool:
    """Return whether `X` is a `DataArray`, without importing xarray."""
    return isinstance(X, getattr(sys.modules.get("xarray"), "DataArray", ()))


def read_dimensions(X: Data) -> tuple[Dimension, ...]:
    """Return the dimensions after the first of a `DataArray`, or of an array with three or more."""
    if not is_data_array(X):
        return tuple(Dimension(int(size)) for size in X.shape[1:]) if len(X.shape) > 2 else ()
    return tuple(_read_dimension(X, name) for name in X.dims[1:])


def read_coordinate_names(X: Data) -> Names:
    """Return the distinct texts that label the columns of a 1-D or 2-D `DataArray`, if any do."""
    if not is_data_array(X) or X.ndim not in (1, 2):
        return None
    labels = X[X.dims[-1]].values.tolist()
    is_text = all(isinstance(label, str) for label in labels)
    return labels if is_text and len(set(labels)) == len(labels) else None


def read_codebook_dimensions(codebook: Any, shape: tuple[int, ...]) -> tuple[Dimension, ...]:
    """Return the dimensions of one unit in a codebook whose first two are those of the grid."""
    if is_data_array(codebook):
        return read_dimensions(codebook[0])
    return tuple(map(Dimension, shape[2:])) if len(shape) > 3 else ()


def flatten_codebook(init: Any, schema: Schema) -> Array:
    """Return an initial codebook whose units have the shape of a row as `(rows, cols, columns)`."""
    if is_data_array(init) and _has_names(schema) and init.ndim == len(schema.dimensions) + 2:
        init = _align_dimensions(init, schema.dimensions, "init")[0]
    values = as_numbers(init, "init")
    is_shaped = schema.dimensions and values.shape[2:] == schema.feature_shape
    return values.reshape(*values.shape[:2], -1) if is_shaped else values


def unwrap_field(X: Any, schema: Schema) -> Data:
    """Return a `DataArray`'s NumPy or Dask array, in the order of the map's coordinates."""
    if not _has_names(schema):
        return _select_columns(X, schema).data
    return _align_rows(X, schema)[0].data


def wrap_field(values: Any, X: Any, schema: Schema) -> Any:
    """Return one row of `values` for each of `X`, with the dimensions and coordinates of `X`."""
    if not _has_names(schema):
        X = _select_columns(X, schema)
        return X.copy(data=values.reshape(X.shape))
    aligned, indexers = _align_rows(X, schema)
    result = aligned.copy(data=values.reshape(aligned.shape))
    result = result.isel({name: np.argsort(indices) for name, indices in indexers.items()})
    return (result if result.ndim == X.ndim else result[0]).transpose(*X.dims)


def broadcast_feature_weight(weights: Any, schema: Schema) -> Array:
    """Return one weight per column of a map with dimensions. A `DataArray` is matched by name."""
    if is_data_array(weights) and _has_names(schema):
        names = [dimension.name for dimension in schema.dimensions]
        if unknown := [name for name in map(str, weights.dims) if name not in names]:
            raise ValueError(f"feature_weight has the dimension {unknown[0]!r}, which X lacks")
        present = [d for d in schema.dimensions if d.name in map(str, weights.dims)]
        weights = _align_dimensions(weights, present, "feature_weight")[0]
        weights = weights.values.reshape([d.size if d in present else 1 for d in schema.dimensions])
    weights = np.asanyarray(weights)
    if weights.shape == (schema.column_count,):
        return weights  # type: ignore[no-any-return]
    try:
        return np.broadcast_to(weights, schema.feature_shape, subok=True).ravel()
    except ValueError:
        raise ValueError(
            f"feature_weight has shape {weights.shape}, which does not broadcast to the shape of "
            f"a row, {schema.feature_shape}"
        ) from None


def convert_codebook(codebook: Array, schema: Schema) -> Any:
    """Return the `DataArray` that `SOM.to_xarray` documents."""
    names = [d.name or f"dim_{index}" for index, d in enumerate(schema.dimensions, 1)]
    coordinates = {d.name: _parse_coordinates(d) for d in schema.dimensions if d.coordinates}
    if not names and (schema.names or schema.columns):
        coordinates["feature"] = np.array(schema.get_encoded_names())
    grid_names = ["row", "col"]
    while not set(grid_names).isdisjoint(names):
        grid_names = [f"som_{name}" for name in grid_names]
    coordinates |= dict(zip(grid_names, map(np.arange, codebook.shape[:2]), strict=True))
    shape = schema.feature_shape if names else codebook.shape[2:]
    return require("xarray").DataArray(
        codebook.reshape(*codebook.shape[:2], *shape).copy(),
        coordinates,
        [*grid_names, *(names or ["feature"])],
    )


def orient_fields(vectors: Array, schema: Schema) -> Array:
    """Return vectors with two dimensions as images, whose coordinates increase up and right."""
    fields = vectors.reshape(-1, *schema.feature_shape)
    for axis, dimension in enumerate(schema.dimensions, 1):
        if dimension.coordinates and dimension.coordinate_type != "str":
            steps = np.diff(_parse_coordinates(dimension).astype(np.float64))
            # The majority of steps, because longitudes may wrap around.
            if (np.sign(steps).sum() > 0) == (axis == 1):
                fields = np.flip(fields, axis)
    return fields


def _select_columns(X: Any, schema: Schema) -> Any:
    """Return a `DataArray` with the columns of a map that was trained on a frame."""
    names = read_coordinate_names(X)
    if names is None or schema.names is None or names == schema.get_encoded_names():
        return X
    return X[..., find_columns(names, schema.names) or slice(None)]


def _has_names(schema: Schema) -> bool:
    return bool(schema.dimensions and schema.dimensions[0].name)


def _read_dimension(X: Any, name: Any) -> Dimension:
    if name not in X.coords:
        return Dimension(X.sizes[name], str(name))
    values = X[name].values
    dtype = values.dtype.name if values.dtype.kind in "fiuMm" else "str"
    values = values.astype(np.int64) if values.dtype.kind == "m" else values
    return Dimension(X.sizes[name], str(name), dtype, tuple(map(str, values)))


def _parse_coordinates(dimension: Dimension) -> Array:
    texts, dtype = np.array(dimension.coordinates), np.dtype(dimension.coordinate_type)
    return (texts.astype(np.int64) if dtype.kind == "m" else texts).astype(dtype)


def _align_rows(X: Any, schema: Schema) -> tuple[Any, dict[Any, Array]]:
    """As `_align_dimensions`, with the rows first. Without a dimension for them, `X` is one row."""
    expected, actual = [d.name for d in schema.dimensions], list(map(str, X.dims))
    if not set(expected) <= set(actual) or len(actual) > len(expected) + 1:
        raise ValueError(
            f"X has the dimensions {actual}, expected {expected} and one more for the rows"
        )
    if len(actual) == len(expected):
        X = X.expand_dims("__row__")
    return _align_dimensions(X, schema.dimensions, "X")


def _align_dimensions(
    array: Any, dimensions: Sequence[Dimension], argument_name: str
) -> tuple[Any, dict[Any, Array]]:
    """Return `array` with `dimensions` last and in their order, and the reordered axes' indices."""
    labels = {str(label): label for label in array.dims}
    indexers = {}
    for dimension in dimensions:
        subject = f"dimension {dimension.name!r} of {argument_name}"
        if (label := labels.get(dimension.name)) is None:
            raise ValueError(f"{subject} is missing")
        if array.sizes[label] != dimension.size:
            raise ValueError(f"{subject} has size {array.sizes[label]}, expected {dimension.size}")
        actual = _read_dimension(array, label)
        if actual.coordinates and dimension.coordinates and actual != dimension:
            indices = _match_coordinates(
                _parse_coordinates(actual), _parse_coordinates(dimension), subject
            )
            if (indices != np.arange(dimension.size)).any():
                indexers[label] = indices
    order = [labels[dimension.name] for dimension in dimensions]
    return array.isel(indexers).transpose(..., *order), indexers


def _match_coordinates(actual: Array, expected: Array, subject: str) -> Array:
    """Return the index in `actual` of each of `expected`."""
    kinds = {actual.dtype.kind, expected.dtype.kind}
    if len(kinds) > 1 and not kinds <= set("fiu"):
        actual, expected = actual.astype(str), expected.astype(str)
    actual_order, expected_order = actual.argsort(stable=True), expected.argsort(stable=True)
    actual, expected = actual[actual_order], expected[expected_order]
    is_equal = actual == expected
    if "f" in kinds and kinds <= set("fiu"):
        # Files store the same grid in float32 or float64.
        precision = 2e-7 if np.float32 in (actual.dtype, expected.dtype) else 1e-12
        is_equal = abs(actual.astype(float) - expected) <= precision * abs(expected).max()
    if not is_equal.all():
        index = is_equal.argmin()
        raise ValueError(
            f"{subject} has other coordinates than the map: in ascending order, it has "
            f"{actual[index]} where the map has {expected[index]}"
        )
    return actual_order[expected_order.argsort()]
