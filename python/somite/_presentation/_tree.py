"""A drawing of the spanning tree: each unit's position and radius."""

from typing import NamedTuple

import numpy as np

from .._core import Model
from .._extras import require
from .._types import Array, Floats, Integers

# The iterations of the layout together evaluate at most this many pairs of units.
_MAX_PAIR_COUNT = 10_000_000
_MAX_ITERATION_COUNT = 100


class TreeLayout(NamedTuple):
    """A disk for each unit, and the pairs of units that an edge joins."""

    edges: Integers
    positions: Floats
    radii: Floats

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The bounding box as `(left, right, top, bottom)`, with a margin for the disks."""
        (left, top), (right, bottom) = self.positions.min(0) - 1.2, self.positions.max(0) + 1.2
        return left, right, top, bottom


def compute_tree_layout(model: Model, hits: Integers | None, n_threads: int | None) -> TreeLayout:
    """Return a layout in which distance follows the tree's paths, and area follows `hits`."""
    edges = model.spanning_tree(n_threads)
    distances = np.maximum(model.unit_distance(*edges.T), 0)
    # Lengths are compressed, or the units of a dense group would cover each other.
    lengths = 0.7 + 0.6 * np.minimum(distances / (distances.mean() if distances.any() else 1), 5)
    radii = np.full(len(edges) + 1, 0.6)
    if hits is not None:
        # The minimum keeps a rare population's glyph legible.
        radii = np.maximum(0.85 * np.sqrt(hits / hits.max(initial=1)), np.where(hits, 0.42, 0.15))
    points = _place_radially(edges, lengths)
    iteration_count = min(_MAX_PAIR_COUNT // len(points) ** 2, _MAX_ITERATION_COUNT)
    if len(points) > 1 and iteration_count >= 5:
        points = _reduce_stress(points, edges, lengths, iteration_count)
        points = _separate_disks(points, radii, iteration_count // 3)
    points -= points.mean()
    points *= np.exp(-0.5j * np.angle(np.sum(points**2)))  # The principal axis is horizontal.
    return TreeLayout(edges, np.column_stack([points.real, points.imag]), radii)


def _place_radially(edges: Integers, lengths: Floats) -> Array:
    """Return complex positions without crossings: each subtree has an angle by its size."""
    count = len(edges) + 1
    sizes = np.ones(count)
    for parent, child in edges[::-1].tolist():
        sizes[parent] += sizes[child]
    root = np.where(2 * sizes > count, sizes, np.inf).argmin()
    graph = require("scipy.sparse").csr_array((lengths, edges.T.astype(np.int32)), (count, count))
    order, parents = require("scipy.sparse.csgraph").breadth_first_order(graph, root, False)
    children, sizes = order[1:], np.ones(count)
    for child in children[::-1]:
        sizes[parents[child]] += sizes[child]
    # Rerooting reverses the edges between unit 0 and the root.
    unit_lengths = np.zeros(count)
    first, second = edges.T
    unit_lengths[np.where(parents[second] == first, second, first)] = lengths
    points, starts, widths = np.zeros(count, complex), np.zeros(count), np.full(count, 2 * np.pi)
    for child in children:
        parent = parents[child]
        starts[child], widths[child] = (
            starts[parent],
            widths[parent] * sizes[child] / (sizes[parent] - 1),
        )
        starts[parent] += widths[child]
        direction = np.exp(1j * (starts[child] + widths[child] / 2))
        points[child] = points[parent] + unit_lengths[child] * direction
    return points


def _reduce_stress(points: Array, edges: Integers, lengths: Floats, iteration_count: int) -> Array:
    """Move the points toward the lengths of their paths: Kamada and Kawai's criterion."""
    count = len(points)
    paths = np.zeros((count, count))
    for (parent, child), length in zip(edges, lengths, strict=True):
        paths[child] = paths[:, child] = paths[parent] + length
        paths[child, child] = 0
    inverse_paths = np.divide(1, paths, out=np.zeros_like(paths), where=paths > 0)
    weights = inverse_paths**2
    # Stress majorization. The constant term fixes the centroid, which makes the system regular.
    solution = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / count)
    for _ in range(iteration_count):
        distances = np.abs(points[:, None] - points)
        forces = inverse_paths / distances.clip(min=1e-9)
        columns = np.column_stack([points.real, points.imag])
        points = solution @ (forces.sum(axis=1)[:, None] * columns - forces @ columns) @ [1, 1j]
    return points


def _separate_disks(points: Array, radii: Floats, iteration_count: int) -> Array:
    """Move overlapping disks apart."""
    for _ in range(iteration_count):
        differences = points[:, None] - points
        ratios = (radii[:, None] + radii + 0.1) / np.maximum(np.abs(differences), 1e-9)
        points = points + 0.4 * (differences * np.maximum(ratios - 1, 0)).sum(axis=1)
    return points
