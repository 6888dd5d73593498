"""The `--layer COLUMNS[:METRIC[:WEIGHT]]` option."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from somite import SOM, Layer
from somite._analysis import ANGULAR_METRICS
from somite._core import get_option_choices
from somite._data import get_schema
from somite._layers import from_core_layers, to_core_layers
from somite._types import Data, Names
from somite.io._inference._names import resolve_columns

#: Scaling does not center, so a nearly constant column would dominate every angle, and a rare bit
#: every Tanimoto distance.
UNSCALED_METRICS = frozenset({*ANGULAR_METRICS, "tanimoto"})


def parse_layer(text: str) -> Layer:
    """Return a layer whose `columns` is the unresolved selector, which may contain colons."""
    metrics = "|".join(get_option_choices()["metric"])
    match = re.fullmatch(rf"(.*):({metrics})(?::([^:]*))?", text, re.DOTALL)
    return Layer(match[1], match[2], float(match[3] or 1)) if match else Layer(text)


def resolve_layers(layers: Sequence[Layer], features: Sequence[str], names: Names) -> list[Layer]:
    """Return `layers` with the `features` that they select: their `names`, or else indices."""
    try:
        named = [
            replace(
                layer, columns=[features[i] for i in resolve_columns(features, str(layer.columns))]
            )
            for layer in layers
        ]
        return from_core_layers(to_core_layers(named, features), names)
    except ValueError as error:
        raise ValueError(f"--layer COLUMNS[:METRIC[:WEIGHT]]: {error}") from None


def exempt_layers_from_scale(som: SOM, X: Data) -> None:
    """Make `feature_weight` cancel `scale` in the layers with `UNSCALED_METRICS`."""
    layers: list[Any] = [layer for layer in som.layers or () if layer.metric in UNSCALED_METRICS]
    if not layers:
        return
    model = (
        SOM((1, 1), scale=som.scale, epochs=1, n_threads=som.n_threads, verbose=False).fit(X)._model
    )
    columns = [column for layer in layers for column in layer.columns]
    weights = np.ones(get_schema(model).column_count)
    weights[columns] = model.scale[get_schema(model).offsets[:-1]][columns] ** -2
    given: Any = som.feature_weight
    if given is None or len(given) == len(weights):  # `fit` rejects another length.
        som.feature_weight = weights * (given or 1)


def format_layer(layer: Layer) -> str:
    """Return a loaded map's layer as `--layer` takes it."""
    columns = layer.columns if isinstance(layer.columns, list) else []
    return f"{','.join(map(str, columns))}:{layer.metric}:{layer.weight:g}"
