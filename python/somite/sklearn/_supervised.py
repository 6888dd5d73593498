"""The base of the classifier and the regressor: per-unit targets and supervised training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._analysis import (
    ANGULAR_METRICS,
    GroupSums,
    get_unit_vectors,
    iter_slices,
    normalize_rows,
)
from .._core import Model
from .._counts import as_count
from .._data import Block, ColumnView, Table, get_schema
from .._layers import Layer, from_core_layers
from .._som import SOM
from .._types import Array, Data, Floats, Weights
from ._base import MapEstimator

# A unit's prior is the weighted mean of this many nearest units that have targets.
_PRIOR_UNIT_COUNT = 5
# A unit 9% farther than the winner has half its weight. On digits, wine, breast cancer and
# Fashion-MNIST, exponents from 6 to 12 all gained about one point of accuracy over the winner.
_DISTANCE_EXPONENT = 8


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedEstimator(MapEstimator):
    """An estimator that predicts the weighted mean target of a row's nearest units."""

    label_weight: float = 0.0
    n_neighbors: int = 5

    def _fit_targets(
        self, X: Data, targets: Any, is_labeled: Array, sample_weight: Weights
    ) -> Floats:
        """Set `som_`, and return each unit's prediction: `(rows, cols, m)`.

        `targets` is a dense or sparse `(n, m)` array, and is read only where `is_labeled` is true.
        """
        if not 0 <= self.label_weight < math.inf:
            raise ValueError(f"label_weight must be finite and at least 0, not {self.label_weight}")
        as_count(self.n_neighbors, "n_neighbors")
        if self.label_weight > 0 and callable(self.metric):
            raise ValueError("label_weight cannot be combined with a callable metric: set it to 0")
        som, block = self._fit_map(X, sample_weight)
        if block.row_count != len(is_labeled):
            raise ValueError(f"y has {len(is_labeled)} values, but X has {block.row_count} rows")
        target_weights = is_labeled * (1.0 if block.weights is None else block.weights)
        unit_targets = _compute_unit_targets(som, block.values, targets, target_weights)
        if self.label_weight > 0:
            # An unlabeled row gets the prediction of the unsupervised map.
            imputed = unit_targets[som.predict(block.values)]
            labeled = targets[is_labeled]
            imputed[is_labeled] = labeled.toarray() if sparse.issparse(labeled) else labeled
            som = _fit_supervised_map(som, block, imputed, unit_targets[:-1], self.label_weight)
            unit_targets = _compute_unit_targets(som, block.values, targets, target_weights)
        self.som_ = som
        self._answers = unit_targets  # Stored pickles fix this name.
        return unit_targets[:-1].reshape(*som.shape_, -1)

    def _iter_predictions(self, X: Data) -> Iterator[Floats]:
        """Yield the predictions for one slice of the rows at a time."""
        rows = self._validate_query(X)
        k = min(as_count(self.n_neighbors, "n_neighbors"), len(self._answers) - 1)
        distances, units = self.som_.nearest(rows, k)
        # The winner has weight 1, as has unit -1, which an all-missing row gets `k` times.
        is_farther = distances > distances[:, :1]
        weights = np.divide(distances[:, :1], distances, np.ones(units.shape), where=is_farther)
        weights **= _DISTANCE_EXPONENT
        weights /= weights.sum(axis=1, keepdims=True)
        for row_slice in iter_slices(max(len(units), 1), k * self._answers.shape[1]):
            yield np.einsum("nk,nkm->nm", weights[row_slice], self._answers[units[row_slice]])


def _compute_unit_targets(som: SOM, rows: Any, targets: Any, weights: Floats) -> Floats:
    """Return the mean target of each unit, followed by the overall mean, which index -1 selects."""
    totals = GroupSums(len(som.positions_), targets.shape[1])
    totals.add(som.predict(rows), targets, weights)
    if not totals.weights.any():
        raise ValueError("no row has a label, a weight and an observed value")
    # A prior of half a row fills empty units, breaks ties, and regularizes units with one row.
    prior_weight = min(weights[weights > 0].min(), 1) / 2
    prior = _compute_neighbor_prior(som, totals.compute_means())
    unit_targets = (totals.sums + prior_weight * prior) / (totals.weights + prior_weight)
    return np.vstack([unit_targets, totals.compute_pooled_mean()])


def _compute_neighbor_prior(som: SOM, means: Floats) -> Floats:
    """Return the mean of each unit's nearest other units, weighted by inverse squared distance."""
    vectors = get_unit_vectors(som._model)
    labeled_units = np.flatnonzero(~np.isnan(means[:, 0]))
    distances, nearest = som._model.with_codebook(vectors[labeled_units]).nearest(
        vectors, min(_PRIOR_UNIT_COUNT, len(labeled_units)), som.n_threads
    )
    nearest = labeled_units[nearest]
    weights = np.maximum(distances / (distances.max() or 1), 1e-6) ** -2.0
    if len(labeled_units) > 1:
        weights[nearest == np.arange(len(vectors))[:, None]] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    prior: Floats = np.einsum("uk,ukm->um", weights, means[nearest])
    return prior


def _fit_supervised_map(
    som: SOM, block: Block, targets: Floats, unit_targets: Floats, label_weight: float
) -> SOM:
    """Retrain `som` with the targets as additional columns, and return it without those columns."""
    model = som._model
    vectors = normalize_rows(model, get_unit_vectors(model))
    mean = np.average(targets, axis=0, weights=block.weights)
    target_variance = np.average((targets - mean) ** 2, axis=0, weights=block.weights).sum()
    if target_variance == 0:
        return som
    row_variance = np.nansum(np.var(vectors * model.scale, axis=0))
    target_weight = np.full(len(mean), label_weight * row_variance / target_variance)

    grid = {"shape": model.grid.shape, "grid": model.grid.kind, "toroidal": model.grid.toroidal}
    parameters: dict[str, Any] = som.get_params() | grid | {"init": "pca"}
    joint = SOM(**parameters).set_params(
        metric="euclidean",  # `label_weight` assumes that variances add.
        scale=None,
        categorical=None,
        feature_weight=np.r_[model.scale**2, target_weight],
        init=np.hstack([np.nan_to_num(vectors), unit_targets - mean]).reshape(*som.shape_, -1),
    )
    if model.metric in ("tanimoto", "dtw", "layered"):
        # These distances are not sums of variances, so the targets are one more layer.
        layers = [Layer(range(model.columns), model.metric)]
        if model.layers:
            layers = from_core_layers(get_schema(model).encode_layers(model.layers), None)
            parameters["layers"] = from_core_layers(model.layers, model.names)  # With normalizers.
        weight = label_weight * sum(layer.weight for layer in layers)
        joint.layers = [*layers, Layer(slice(model.columns, None), weight=weight)]
        joint.feature_weight = np.r_[model.scale**2, np.ones(len(mean))]
    if isinstance(som.init, SOM) and som.sigma is None:
        joint.sigma = model.final_sigma
    joint.fit(_concatenate_targets(model, block.values, targets - mean), None, block.weights)
    codebook = joint.codebook_[..., : model.columns].astype(model.codebook.dtype)
    return SOM._from_codebook(codebook, parameters, model.scale, schema=get_schema(model))


def _concatenate_targets(model: Model, rows: Any, targets: Floats) -> Any:
    dtype = model.codebook.dtype
    if isinstance(rows, Table):
        if model.metric not in ANGULAR_METRICS:
            columns = [*rows.columns, ColumnView(np.ascontiguousarray(targets, dtype))]
            return Table(columns, len(targets))
        rows = rows.toarray()
    if not sparse.issparse(rows):
        rows = normalize_rows(model, rows) if model.metric in ANGULAR_METRICS else rows
        return np.hstack([rows, targets], dtype=dtype)
    if model.metric == "correlation":
        raise ValueError("label_weight with metric='correlation' needs dense rows")
    if model.metric == "cosine":
        # As `normalize_rows`, which would make the rows dense.
        squares = sparse.csr_array(rows, dtype=np.float64).power(2)
        missing = squares.copy()
        missing.data = np.isnan(squares.data)
        squares.data[missing.data] = 0
        is_used = (model.scale > 0) & ~np.isnan(model.codebook[0, 0])
        observed_fractions = 1 - missing @ is_used.astype(np.float64) / is_used.sum()
        squared_norms = squares @ model.scale**2
        factors = np.sqrt(observed_fractions / np.where(squared_norms > 0, squared_norms, 1))
        rows = sparse.diags(factors) @ rows
    return sparse.hstack([rows, sparse.csr_array(targets)], format="csr", dtype=dtype)
