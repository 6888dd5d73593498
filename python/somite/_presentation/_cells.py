"""The polygonal cell of each unit, and the regions that cells form."""

import numpy as np

from .._core import Grid, Model
from .._extras import require
from .._types import Array, Floats, Integers
from ._colors import DISTINCT_COLOR_COUNT

_WALK_LENGTH = 30
_MIN_LABELED_COMPONENT_SIZE = 4


def get_cell_vertices(grid: Grid) -> Floats:
    """Return the vertices of a unit's Voronoi cell, relative to the unit's position."""
    side_count = 6 if grid.kind == "hex" else 4
    angles = (2 * np.arange(side_count) + 1) * np.pi / side_count
    vertices: Floats = np.column_stack([np.cos(angles), np.sin(angles)])
    return vertices / (2 * float(np.cos(np.pi / side_count)))


def get_bounds(grid: Grid) -> tuple[float, float, float, float]:
    """Return the bounding box of all cells as `(left, right, top, bottom)`."""
    positions, margin = grid.positions, get_cell_vertices(grid).max(axis=0)
    (left, top), (right, bottom) = positions.min(axis=0) - margin, positions.max(axis=0) + margin
    return left, right, top, bottom


def get_side_edges(grid: Grid) -> Integers:
    """Return the pairs of units whose cells share a side. Diagonal neighbors are excluded."""
    edges = grid.edges()
    return edges[np.isclose(grid.distance(edges[:, 0], edges[:, 1]), 1)]


def find_borders(grid: Grid, regions: Integers) -> Floats:
    """Return the segments between cells of different regions, with shape `(segments, 2, 2)`."""
    edges = get_side_edges(grid)
    a, b = edges[regions[edges[:, 0]] != regions[edges[:, 1]]].T
    positions, step = grid.positions, grid.displacement(a, b)
    # A segment that wraps around a torus is drawn at both edges of the map.
    wraps = ~np.isclose(positions[a] + step, positions[b]).all(axis=1)
    midpoints = np.vstack([positions[a] + step / 2, (positions[b] - step / 2)[wraps]])
    vertices = get_cell_vertices(grid)
    side_length = np.hypot(*vertices[1] - vertices[0])
    offsets = np.vstack([step, step[wraps]])[:, ::-1] * [-0.5, 0.5] * side_length
    return np.stack([midpoints - offsets, midpoints + offsets], axis=1)


def find_label_anchors(grid: Grid, regions: Integers) -> dict[int, int]:
    """Return the most interior unit of each region. Units of region -1 are ignored."""
    a, b = _get_intra_region_edges(grid, regions)
    # An interior unit starts the most walks that stay inside its region.
    walks: Array = np.ones(grid.units)
    for _ in range(_WALK_LENGTH):
        walks = walks + np.bincount(a, walks[b], grid.units) + np.bincount(b, walks[a], grid.units)
    order = np.argsort(-walks, kind="stable")
    numbers, first = np.unique(regions[order], return_index=True)
    return {int(n): int(unit) for n, unit in zip(numbers, order[first], strict=True) if n >= 0}


def get_cluster_names(model: Model, count: int) -> list[str]:
    """Return the names of the clusters of `model.cluster(count)`: the stored ones, or indices."""
    stored_names = model.cluster_names or []
    return stored_names if len(stored_names) == count else list(map(str, range(count)))


def get_region_labels(grid: Grid, regions: Integers, names: list[str]) -> list[tuple[int, str]]:
    """Return `(unit, name)` for each region, and then for its other connected components."""
    a, b = _get_intra_region_edges(grid, regions)
    graph = require("scipy.sparse").coo_array((np.ones(len(a)), (a, b)), (grid.units,) * 2)
    components = require("scipy.sparse.csgraph").connected_components(graph)[1]
    # A small component is identified by its color, unless colors are similar.
    min_size = _MIN_LABELED_COMPONENT_SIZE if len(names) <= DISTINCT_COLOR_COUNT else 1
    sizes, anchors = np.bincount(components), find_label_anchors(grid, components)
    extra = [anchors[int(i)] for i in np.argsort(-sizes, kind="stable") if sizes[i] >= min_size]
    units = dict.fromkeys([*find_label_anchors(grid, regions).values(), *extra])
    return [(unit, names[regions[unit]]) for unit in units]


def _get_intra_region_edges(grid: Grid, regions: Integers) -> Integers:
    """Return the adjacent units of equal region, without wraparound, with shape `(2, edges)`."""
    edges = Grid(grid.shape, grid.kind).edges()
    intra_region: Integers = edges[regions[edges[:, 0]] == regions[edges[:, 1]]].T
    return intra_region
