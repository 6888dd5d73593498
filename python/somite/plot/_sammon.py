"""Sammon's mapping of a codebook to two dimensions."""

import numpy as np

from .._analysis import get_unit_vectors
from .._core import Model
from .._types import Array, Floats, Integers

# A larger map is laid out from a sample of landmark units.
_MAX_EXACT_UNIT_COUNT = 400
_LANDMARK_COUNT = 150


def compute_sammon_mapping(model: Model, n_threads: int | None) -> Floats:
    """Return a point per unit that minimizes the sum of `(d - D)^2 / D` over pairs of units.

    `D` is a pair's distance in the map's metric, and `d` the distance between its points.
    """
    vectors = get_unit_vectors(model)
    landmarks = units = np.arange(len(vectors))
    if len(units) > _MAX_EXACT_UNIT_COUNT:
        landmarks = np.random.default_rng(0).choice(units, _LANDMARK_COUNT, replace=False)
    target_distances = np.nan_to_num(model.distances(vectors[landmarks], n_threads))
    max_distance = float(target_distances.max())
    if max_distance <= 0:
        return np.zeros((len(units), 2))
    target_distances = np.maximum(target_distances / max_distance, 1e-6)
    points = _compute_landmark_mds(target_distances**2, landmarks)
    points[landmarks] = _minimize_stress(points[landmarks], target_distances[:, landmarks])
    if len(others := np.setdiff1d(units, landmarks)):
        points[others] = _fit_points(points[others], points[landmarks], target_distances[:, others])
    coordinates: Floats = np.column_stack([points.real, points.imag])
    return coordinates * max_distance


# The functions below represent a point as a complex number.


def _compute_landmark_mds(squared_distances: Floats, landmarks: Integers) -> Array:
    """Return initial points by classical multidimensional scaling of the landmarks."""
    pairwise = squared_distances[:, landmarks]
    means = pairwise.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh((means + means.T - pairwise - pairwise.mean()) / 2)
    variances = np.maximum(eigenvalues[:-3:-1], 1e-6)
    axes = eigenvectors[:, :-3:-1] / np.sqrt(variances)
    x, y = axes.T @ (means - squared_distances) / 2
    points: Array = x + 1j * y
    return points


def _sum_directions(points: Array, anchors: Array) -> Array:
    """Return, for each point, the sum of the normalized vectors from the anchors to it."""
    directions = points - anchors[:, None]
    directions *= 1 / np.maximum(np.abs(directions), 1e-12)
    total: Array = directions.sum(axis=0)
    return total


def _minimize_stress(points: Array, target_distances: Floats) -> Array:
    """Run SMACOF with weights `1 / D`. No iteration increases the stress."""
    weights = 1 / target_distances
    np.fill_diagonal(weights, 0)
    # Adding 1 makes the Laplacian invertible, and keeps the points centered.
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1).astype(complex)
    for _ in range(100):
        points = inverse @ _sum_directions(points, points)
    return points


def _fit_points(points: Array, anchors: Array, target_distances: Floats) -> Array:
    """Run SMACOF on each point's distances to the fixed anchors only."""
    weights = 1 / target_distances
    total_weights = weights.sum(axis=0)
    weighted_sums = anchors.real @ weights + 1j * (anchors.imag @ weights)
    anchors = anchors.astype(np.complex64)
    for _ in range(15):
        directions = _sum_directions(points.astype(np.complex64), anchors)
        points = (weighted_sums + directions) / total_weights
    return points
