"""The distance threshold above which a row is an outlier.

Training rows are closer to their winners than new rows are, so their distances are replaced by
cross-validated ones: each row's distance under a map that was trained without it.
"""

import math
from numbers import Real
from typing import Any

import numpy as np

from .._core import Model
from .._data import Block, Table, get_schema, is_sparse, iter_views
from .._extras import require
from .._types import Data, Floats, Integers

_FOLD_COUNT = 10
# Folds are evaluated until this many rows were held out, so from 50,000 rows on there is one refit.
_HELD_OUT_ROW_COUNT = 5000
# The threshold exceeds the training quantile by between these multiples of the refits' optimism.
_OPTIMISM_BOUNDS = (0.7, 1.1)
# `_compute_step_cosine` measured -0.8 to -1 on all training rows, and above -0.2 on new rows.
_STATIONARY_COSINE = -0.5


def check_contamination(contamination: object) -> None:
    """Raise `ValueError` unless `contamination` is a number from 0 to 0.5."""
    if not isinstance(contamination, Real) or not 0 <= float(contamination) <= 0.5:
        raise ValueError(f"contamination must be from 0 to 0.5, not {contamination!r}")


def fit_outlier_threshold(
    model: Model, X: Data, contamination: float, n_threads: int | None
) -> float:
    """As `estimate_outlier_threshold`, for any input. A large one is not kept in memory."""
    check_contamination(contamination)
    # With this many rows per unit, the training rows' quantile is within about a tenth of the rate.
    # Distances concentrate as the root of the columns, which makes a small bias matter more.
    rows_per_unit = max(100, 20 * math.sqrt(model.columns))
    max_row_count = max(rows_per_unit * model.grid.units, 10_000)
    row_count = 0
    tables: list[Any] = []
    distances, weights = [], []
    for block in iter_views(X, get_schema(model)):
        block_distances = model.nearest(block, 1, n_threads)[0][:, 0]
        block_weights = np.ones(block.row_count) if block.weights is None else block.weights
        rows = np.flatnonzero(~np.isnan(block_distances) & (block_weights > 0))
        row_count += len(rows)
        distances.append(block_distances[rows])
        weights.append(block_weights[rows])
        tables = [*tables, block.values[rows]] if row_count <= max_row_count else []
    if row_count == 0:
        raise ValueError("X has no row with a weight and an observed value")
    if not tables:
        return _predict_quantile(np.concatenate(distances), np.concatenate(weights), contamination)
    if any(map(is_sparse, tables)):
        sparse = require("scipy.sparse")
        values = sparse.vstack(list(map(sparse.csr_array, tables)), "csr")
    elif all(isinstance(table, Table) for table in tables):
        values = Table.concatenate(tables)
    else:
        values = np.concatenate([Block(table).dense() for table in tables])
    return estimate_outlier_threshold(
        model, Block(values, np.concatenate(weights)), contamination, n_threads
    )


def estimate_outlier_threshold(
    model: Model,
    block: Block,
    contamination: float,
    n_threads: int | None = None,
    is_training_data: bool | None = None,
) -> float:
    """Return the distance that the fraction `contamination` of new rows like `block` exceeds.

    If `is_training_data` is None, it is inferred whether `block` contains the model's training
    rows, some of them, or none. The cost is at most 11 fits.
    """
    check_contamination(contamination)
    distances = model.nearest(block, 1, n_threads)[0][:, 0]
    weights = _get_weights(block, distances)
    folds = _assign_folds(distances, weights)
    threshold = _predict_quantile(distances, weights, contamination)
    if len(np.unique(folds[weights > 0])) < 2:
        return threshold
    is_subset = False
    if is_training_data is None:
        cosine = _compute_step_cosine(model, block, folds, n_threads)
        is_training_data = cosine < _STATIONARY_COSINE or _is_reproduced(model, block, n_threads)
        is_subset = not is_training_data and cosine < 0
    if not is_training_data and not is_subset:
        return threshold
    held_out, in_sample = _cross_validate(model, block, weights, folds, contamination, n_threads)
    if is_subset:
        # Maps of fewer rows overstate the optimism, but their held-out distances are about right.
        return max(threshold, held_out)
    # A refit may reach another local optimum, which shifts both quantiles but not their difference.
    optimism = max(held_out - in_sample, 0)
    return float(np.clip(held_out, *(threshold + optimism * np.array(_OPTIMISM_BOUNDS))))


def compute_sample_threshold(block: Block, distances: Floats, contamination: float) -> float:
    """Return the lowest of `distances` that at most the fraction `contamination` exceeds."""
    values, tail_weights = _sum_upper_tails(distances, _get_weights(block, distances))
    # The tolerance keeps 0.29 * 100 from rounding to less than 29 rows.
    max_weight = contamination * tail_weights[-1] * (1 + 1e-12)
    return float(values[np.searchsorted(tail_weights, max_weight, "right")])


def _cross_validate(
    model: Model,
    block: Block,
    weights: Floats,
    folds: Integers,
    contamination: float,
    n_threads: int | None,
) -> tuple[float, float]:
    """Return the distance quantiles of held-out rows and of training rows under refitted maps."""
    parameters = model.parameters() | {"shape": model.grid.shape, "layers": model.layers}
    is_representable = (np.abs(np.log10(model.scale[model.scale > 0])) < 150).all()
    if is_representable and not isinstance(parameters["init"], Model):
        # Distances from different maps are comparable only in one scale.
        parameters |= {"scale": None, "feature_weight": model.scale**2, "encoding": ((), ())}
        parameters["layers"] = model.layers and get_schema(model).encode_layers(model.layers)
    held_out = np.full(block.row_count, np.nan)
    in_sample_quantiles = []
    fold_count = math.ceil(_FOLD_COUNT * _HELD_OUT_ROW_COUNT / np.count_nonzero(weights))
    for fold in np.unique(folds[weights > 0])[:fold_count]:
        training_weights = np.where(folds == fold, 0, weights)
        refitted = _fit_model(parameters, block._replace(weights=training_weights), n_threads)
        if get_schema(model).has_categories:  # A missing category counts as one column.
            refitted = model.with_codebook(refitted.codebook.reshape(-1, model.columns))
        distances = refitted.nearest(block, 1, n_threads)[0][:, 0]
        held_out[folds == fold] = distances[folds == fold]
        in_sample_quantiles.append(_predict_quantile(distances, training_weights, contamination))
    return _predict_quantile(held_out, weights, contamination), float(np.mean(in_sample_quantiles))


def _get_weights(block: Block, distances: Floats) -> Floats:
    """Return the row weights, with 0 for a row that has no observed value."""
    weights = np.where(np.isnan(distances), 0.0, 1.0 if block.weights is None else block.weights)
    if not weights.any():
        raise ValueError("X has no row with a weight and an observed value")
    return weights


def _sum_upper_tails(distances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the distinct distances, descending, and the weight at or above each."""
    negated, inverse = np.unique(-distances[weights > 0], return_inverse=True)
    return -negated, np.cumsum(np.bincount(inverse, weights[weights > 0]))


def _predict_quantile(distances: Floats, weights: Floats, contamination: float) -> float:
    weights = np.where(np.isnan(distances), 0, weights)
    if not weights.any():
        return 0.0
    values, tail_weights = _sum_upper_tails(distances, weights)
    # A rate of k / n gives the midpoint of the k-th largest value and the next, so that k rows that
    # are far from all others stay above the threshold.
    probabilities = tail_weights / tail_weights[-1] - 0.5 / len(values)
    return float(np.interp(contamination, probabilities, values))


def _assign_folds(distances: Floats, weights: Floats) -> Integers:
    """Return each row's fold, stratified by distance, or -1 for a row of weight 0.

    Copies of a row share a fold, so that a weight equals repetition. A row with more copies than
    there are folds is a value of discrete data, which new rows repeat, and goes to every fold.
    """
    rows = np.flatnonzero(weights)
    _, ranks, counts = np.unique(-distances[rows], return_inverse=True, return_counts=True)
    positions = np.argsort(np.argsort(ranks, kind="stable"))
    folds = np.full(len(weights), -1)
    # The offset makes fold 0, which may be the only one evaluated, the middle of each stratum.
    offsets = np.where(counts[ranks] > _FOLD_COUNT, positions, ranks) + _FOLD_COUNT // 2
    folds[rows] = offsets % _FOLD_COUNT
    return folds


def _fit_model(parameters: dict[str, Any], block: Block, n_threads: int | None) -> Model:
    return Model(parameters).fit(block, n_threads, lambda _: None, None, None, False)


def _is_reproduced(model: Model, block: Block, n_threads: int | None) -> bool:
    """Return whether training on `block` gives the model's codebook again."""
    try:
        codebook = _fit_model(model.parameters(), block, n_threads).codebook
    except ValueError:  # These rows cannot train a map, so they did not train this one.
        return False
    if codebook.shape != model.codebook.shape:  # The default shape follows the rows.
        return False
    # A map that was trained on a GPU is reproduced only up to rounding.
    tolerance = 1e-5 * np.ptp(model.codebook, axis=(0, 1))
    return np.allclose(
        codebook, model.codebook, rtol=0, atol=np.nan_to_num(tolerance), equal_nan=True
    )


def _compute_step_cosine(
    model: Model, block: Block, folds: Integers, n_threads: int | None
) -> float:
    """Return the mean cosine between the batch steps that two halves of `block` give a unit.

    The codebook is a fixed point for its training rows, so their halves move each unit in opposite
    directions. For a fraction `f` of them the cosine is about `-f / (2 - f)`. For rows that the
    model has not seen, the steps are independent, and their expected dot product is not negative.
    """
    steps = []
    for parity in (0, 1):
        weights = ((folds >= 0) & (folds % 2 == parity)).astype(np.float64)
        if not weights.any():
            return 0.0
        half = block._replace(weights=weights * (1 if block.weights is None else block.weights))
        updated = model.update(model.accumulate(half, n_threads), model.final_sigma, n_threads)
        step = np.nan_to_num((updated.codebook - model.codebook) * model.scale)
        norms = np.linalg.norm(step, axis=2, keepdims=True)
        steps.append(step / np.where(norms > 0, norms, 1))
    cosines = (steps[0] * steps[1]).sum(axis=2)
    return float(np.average(cosines, weights=model.hits(block, n_threads)))
