import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import somite
from somite import _core

CASES = [
    (shape, grid, toroidal)
    for shape in [(1, 1), (1, 2), (1, 7), (7, 1), (2, 2), (2, 5), (4, 3), (5, 6), (6, 1)]
    for grid, toroidal in reference.GRIDS
    if not (grid == "hex" and toroidal and shape[0] % 2)
]


@pytest.mark.parametrize(("shape", "kind", "toroidal"), CASES)
def test_geometry_matches_reference(shape, kind, toroidal):
    grid = _core.Grid(shape, kind, toroidal)
    units = np.arange(grid.units)
    adjacent = reference.compute_adjacency(shape, kind, toroidal)
    assert_allclose(grid.positions, reference.compute_positions(shape, kind))
    assert_array_equal(
        grid.distance(units[:, None], units),
        reference.compute_grid_distances(shape, kind, toroidal),
    )
    assert_array_equal(grid.adjacent(units[:, None], units), adjacent)
    assert_array_equal(grid.edges(), np.argwhere(np.triu(adjacent)))


@pytest.mark.parametrize(("kind", "neighbors"), [("rect", 8), ("hex", 6)])
def test_torus_units_all_have_maximum_neighbor_count(kind, neighbors):
    assert set(np.bincount(_core.Grid((4, 5), kind, True).edges().ravel())) == {neighbors}


@pytest.mark.parametrize("unit", [-1, 6])
def test_out_of_range_unit_raises_index_error(unit):
    model = somite.SOM.from_codebook(np.zeros((2, 3, 1)))._model
    for method in (model.grid.distance, model.grid.adjacent, model.unit_distance):
        with pytest.raises(IndexError, match=f"no unit {unit}"):
            method([0, unit], 1)
