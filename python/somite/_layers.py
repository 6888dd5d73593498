"""Layers: groups of columns that each have their own metric and weight."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ._types import Names

#: A layer as the core takes it: column indices, metric, weight and normalizer.
type CoreLayer = tuple[list[int], str, float, float | None]


@dataclass(frozen=True)
class Layer:
    """A group of columns with its own metric and weight, for `SOM(layers=...)`.

    The distance from a row to a unit is the sum of `weight * d / normalizer` over the layers in
    which the row has a value. `d` is the layer's distance, squared if it is Euclidean.

    Parameters
    ----------
    columns : list of names or indices, range, slice, or one name or index
        The columns of `X`. Under "dtw", in the order of time.
    metric : str, default "euclidean"
        Any metric that `SOM` accepts by name.
    weight : float, default 1.0
        The layer's influence, whatever its number of columns and their magnitude. Positive.
    normalizer : float, optional
        By default, the mean `d` between the training rows.
    """

    __module__ = "somite"

    columns: Iterable[str | int] | slice | str | int
    metric: str = "euclidean"
    weight: float = 1.0
    normalizer: float | None = None

    def __post_init__(self) -> None:
        # A list can be compared and read repeatedly, unlike an array or an iterator.
        if isinstance(self.columns, Iterable) and not isinstance(self.columns, str | range):
            tolist = getattr(self.columns, "tolist", None)
            object.__setattr__(self, "columns", tolist() if tolist else list(self.columns))


def to_core_layers(layers: Any, keys: Sequence[str]) -> list[CoreLayer]:
    """Return `layers` with indices into `keys`, the names of the columns or their numbers."""
    if not isinstance(layers, Sequence) or not all(isinstance(item, Layer) for item in layers):
        raise TypeError(f"layers must be a list of somite.Layer, not {layers!r}")
    if not layers:
        raise ValueError("layers is empty: pass at least one somite.Layer, or None")
    index_by_key = {key: index for index, key in enumerate(keys)}
    selections = [_list_columns(layer) for layer in layers]
    # Integers are names only if all of them are, as in a frame whose columns are years.
    has_integer_names = all(
        str(key) in index_by_key
        for columns in selections
        for key in columns
        if isinstance(key, Integral)
    )
    layer_by_index: dict[int, int] = {}
    core_layers = []
    for number, (layer, columns) in enumerate(zip(layers, selections, strict=True)):
        indices = list(range(len(keys))[layer.columns]) if isinstance(layer.columns, slice) else []
        for key in columns:
            is_index = isinstance(key, Integral) and not has_integer_names
            if not (-len(keys) <= key < len(keys) if is_index else str(key) in index_by_key):
                raise ValueError(f"layer {number} has the unknown column {key!r}")
            indices.append(int(key) % len(keys) if is_index else index_by_key[str(key)])
        for index in indices:
            if index in layer_by_index:
                raise ValueError(
                    f"layers must not overlap, but column {keys[index]!r} is in layer "
                    f"{layer_by_index[index]} and again in layer {number}"
                )
            layer_by_index[index] = number
        if not indices:
            raise ValueError(f"layer {number} has no columns")
        core_layers.append((indices, layer.metric, layer.weight, layer.normalizer))
    for index, key in enumerate(keys):
        if index not in layer_by_index:
            raise ValueError(f"layers must cover every column, but column {key!r} is in no layer")
    return core_layers


def from_core_layers(layers: Sequence[CoreLayer], names: Names) -> list[Layer]:
    """Return the core's `layers`, with the columns' names if they have any."""
    return [
        Layer([names[index] for index in indices] if names else indices, metric, weight, normalizer)
        for indices, metric, weight, normalizer in layers
    ]


def _list_columns(layer: Layer) -> Sequence[Any]:
    """Return the names or indices in `layer`. A slice has none."""
    columns = layer.columns
    if isinstance(columns, slice):
        return []
    keys = columns if isinstance(columns, list | range) else [columns]
    if any(isinstance(key, bool) for key in keys):
        raise TypeError("the columns of a layer must be names or indices, not booleans")
    return keys
