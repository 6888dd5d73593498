"""The units' vectors in the data's units. Cosine and correlation maps store them normalized."""

import numpy as np

from .._analysis import ANGULAR_METRICS, GroupSums, build_unit_graph, get_unit_vectors, iter_slices
from .._core import Model
from .._data import Block
from .._extras import require
from .._types import Array, Floats, Integers


def get_display_vectors(model: Model) -> Array:
    """Return one vector per unit, with the mean norm and offset of the training rows."""
    if model.metric not in ANGULAR_METRICS:
        return get_unit_vectors(model)  # Avoids a float64 copy.
    return model.denormalized_codebook.reshape(-1, model.columns)


class UnitProfiles:
    """Gives each unit the norm and offset of the mean of its own rows, in the given `columns`."""

    def __init__(self, model: Model, columns: Integers, n_threads: int | None) -> None:
        self._model, self._columns, self._n_threads = model, columns, n_threads
        is_angular = model.metric in ANGULAR_METRICS
        self._sums = GroupSums(model.grid.units, len(columns)) if is_angular else None

    def add_block(self, block: Block, winners: Integers | None = None) -> None:
        """Add rows. `winners` avoids a search if they are already known."""
        if self._sums is not None:
            winners = self._model.predict(block, self._n_threads) if winners is None else winners
            self._sums.add(winners, block.values[:, self._columns])

    def compute_vectors(self) -> Array:
        """Return one vector per unit. An empty unit uses the rows of the nearest non-empty unit."""
        model = self._model
        if self._sums is None or not self._sums.weights.any():
            return get_display_vectors(model)[:, self._columns]
        nonempty = np.flatnonzero(self._sums.weights.any(axis=1))
        _, _, sources = require("scipy.sparse.csgraph").dijkstra(
            build_unit_graph(model), indices=nonempty, min_only=True, return_predecessors=True
        )
        sources[nonempty] = nonempty
        vectors: Floats = self._sums.compute_means()[sources]
        for units in iter_slices(model.grid.units, model.columns):
            vectors[units] = self._rescale_units(get_unit_vectors(model)[units], vectors[units])
        return vectors

    def _rescale_units(self, vectors: Array, column_means: Floats) -> Floats:
        model, columns = self._model, self._columns
        means = np.full(vectors.shape, np.nan)
        means[:, columns] = column_means
        is_masked = np.isnan(vectors)
        means[is_masked] = np.nan
        # A mean is `norm * direction + offset`. Replacing its direction keeps the other two.
        directions = model.normalize(means)
        norms = np.nansum(means * directions * model.scale**2, axis=1, keepdims=True)
        unit_directions = model.normalize(np.where(np.isnan(means), np.nan, vectors))
        result = means + norms * (unit_directions - directions)
        is_incomplete = (np.isnan(result) & ~is_masked)[:, columns].any(axis=1)
        if is_incomplete.any():
            result[is_incomplete] = model.impute(result[is_incomplete], self._n_threads)
        profiles: Floats = result[:, columns]
        return profiles
