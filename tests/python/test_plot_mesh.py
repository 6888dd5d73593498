"""The plots that are not drawn on the grid: the mesh, Sammon's mapping and the history."""

import numpy as np
import pytest
from presentation_cases import create_axes, create_random_map, get_positions, get_vectors
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

import somite
from somite import plot


def get_unit_points(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def compute_stress(points, target_distances):
    return (
        (pdist(points) - target_distances) ** 2 / target_distances
    ).sum() / target_distances.sum()


@pytest.mark.parametrize(
    ("grid", "toroidal", "edge_count"),
    [("rect", False, 31), ("hex", False, 43), ("rect", True, 40), ("hex", True, 60)],
)
def test_mesh_connects_units_whose_cells_share_a_side(grid, toroidal, edge_count):
    positions = get_positions((4, 5), grid)
    som = somite.SOM.from_codebook(positions.reshape(4, 5, 2), grid=grid, toroidal=toroidal)
    ends = plot.mesh(som, ax=create_axes()).lines[0].get_xydata().reshape(-1, 3, 2)[:, :2]
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    assert len(np.unique(ends, axis=0)) == edge_count
    assert np.isclose(lengths, 1).sum() == {"rect": 31, "hex": 43}[grid]


def test_mesh_draws_selected_columns_unscaled():
    som, X = create_random_map(names=["a", "b", "c"]), np.random.default_rng(1).random((9, 3))
    ax = plot.mesh(som, X, columns=["c", "a"], ax=create_axes())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), X[:, [2, 0]])
    np.testing.assert_array_equal(get_unit_points(ax), get_vectors(som)[:, [2, 0]])


def test_mesh_projects_onto_scaled_principal_components():
    som = create_random_map((6, 6), 30, feature_weight=0.7 ** np.arange(30))
    scaled = (get_vectors(som) - get_vectors(som).mean(0)) * som.scale_
    left, singular, _ = np.linalg.svd(scaled)
    ax = plot.mesh(som, get_vectors(som), ax=create_axes())
    np.testing.assert_allclose(abs(get_unit_points(ax)), abs(left[:, :2] * singular[:2]), atol=1e-6)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), get_unit_points(ax), atol=1e-12)


def test_mesh_samples_sorted_chunks_uniformly():
    X = np.repeat(np.linspace(0, 1, 50_000)[:, None], 2, axis=1)
    ax = plot.mesh(
        create_random_map(columns=2), somite.Chunks(lambda: np.split(X, 10)), ax=create_axes()
    )
    counts = np.histogram(ax.collections[0].get_offsets()[:, 0], 5, (0, 1))[0]
    assert counts.sum() == 10_000
    assert counts.min() > 1850


@pytest.mark.parametrize("shape", [(5, 6), (22, 24)])
def test_sammon_preserves_scaled_distances_of_planar_map(shape):
    flat = get_positions(shape, "hex") @ np.random.default_rng(0).standard_normal((2, 5)) + 1e4
    som = somite.SOM.from_codebook(flat, shape=shape, feature_weight=[1, 4, 9, 1, 1])
    points = get_unit_points(plot.sammon(som, ax=create_axes()))
    np.testing.assert_allclose(pdist(points), pdist(flat * [1, 2, 3, 1, 1]), rtol=1e-3)


@pytest.mark.parametrize(("shape", "max_ratio"), [((5, 6), 1.02), ((21, 20), 1.15)])
def test_sammon_stress_is_close_to_scipy_minimum_on_curved_map(shape, max_ratio):
    x, y = (get_positions(shape, "rect") / shape[::-1]).T
    curved = np.column_stack([np.cos(4 * x), np.sin(4 * x), 2 * y])
    target_distances = pdist(curved)
    points = get_unit_points(
        plot.sammon(somite.SOM.from_codebook(curved, shape=shape), ax=create_axes())
    )

    def compute_loss_and_gradient(flat):
        p = flat.reshape(-1, 2)
        coefficients = squareform(1 / target_distances - 1 / pdist(p))
        gradient = 2 * (coefficients.sum(1)[:, None] * p - coefficients @ p)
        return compute_stress(p, target_distances) * target_distances.sum(), gradient.ravel()

    best = minimize(
        compute_loss_and_gradient, points.ravel(), jac=True, method="L-BFGS-B"
    ).x.reshape(-1, 2)
    assert compute_stress(points, target_distances) < max_ratio * compute_stress(
        best, target_distances
    )


def test_history_draws_error_and_sigma_of_each_epoch():
    som = somite.SOM((4, 4), epochs=5, sigma=(2, 1)).fit(np.random.default_rng(0).random((50, 2)))
    ax = plot.history(som, ax=create_axes())
    error, sigma = (axes.lines[0].get_xydata() for axes in ax.figure.axes)
    np.testing.assert_array_equal(error, np.column_stack([range(1, 6), som.history_["error"]]))
    np.testing.assert_allclose(sigma[:, 1], np.geomspace(2, 1, 5))
