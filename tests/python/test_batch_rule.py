import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import add_missing_values, create_initial_codebook, generate_manifold

import somite


def assert_matches_reference(
    X, shape=(6, 5), weights=None, epochs=4, sigma=(2.6, 1.2), init=None, **parameters
):
    init = create_initial_codebook(X, shape) if init is None else init
    som = somite.SOM(init=init, epochs=epochs, sigma=sigma, subsample=False, **parameters)
    som.fit(X, sample_weight=weights)
    expected = reference.train_batch(X, init, epochs, sigma, weights, **parameters)
    assert_allclose(som.codebook_, expected, rtol=1e-9, atol=1e-9)
    return som


@pytest.mark.parametrize("neighborhood", reference.NEIGHBORHOODS)
@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
@pytest.mark.parametrize("shape", [(6, 5), (2, 9), (8, 1)])
def test_batch_matches_reference_for_every_grid_and_neighborhood(
    X, shape, grid, toroidal, neighborhood
):
    # One epoch at a time: a bubble creates equal units, and rounding would break their ties.
    for sigma in (0.4, 1.0, 2.0, 3.3, 40.0):
        assert_matches_reference(
            X, shape, None, 1, sigma, grid=grid, toroidal=toroidal, neighborhood=neighborhood
        )


@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
@pytest.mark.parametrize("cutoff", [0.5, 1, 2.5])
def test_batch_matches_reference_with_cutoff(X, grid, toroidal, cutoff):
    assert_matches_reference(X, epochs=1, sigma=2.0, grid=grid, toroidal=toroidal, cutoff=cutoff)


@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 12), (13, 1), (3, 3)])
def test_batch_matches_reference_on_chains_and_rings(X, shape, toroidal):
    assert_matches_reference(X, shape, toroidal=toroidal)


@pytest.mark.parametrize("decay", reference.DECAYS)
@pytest.mark.parametrize("epochs", [1, 2, 6])
def test_sigma_reaches_its_endpoints_at_first_and_last_epoch(X, decay, epochs):
    som = assert_matches_reference(X, epochs=epochs, sigma=(3, 0.6), decay=decay, grid="hex")
    assert_allclose(som.history_["sigma"], reference.compute_schedule((3, 0.6), epochs, decay))


@pytest.mark.parametrize("time_constant", [None, 2.5])
def test_scalar_sigma_is_constant_or_decays_by_time_constant(X, time_constant):
    assert_matches_reference(X, sigma=2.0, time_constant=time_constant)


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("scale", [None, "standard", "range"])
@pytest.mark.parametrize("weighted", [False, True])
def test_batch_matches_reference_with_metric_scale_and_weights(X, rng, metric, scale, weighted):
    weights = rng.integers(0, 8, len(X)) / 3 if weighted else None
    som = assert_matches_reference(
        X, weights=weights, metric=metric, scale=scale, feature_weight=[1, 4, 0.3, 2, 1]
    )
    assert_allclose(som.scale_, reference.compute_scale(X, scale, [1, 4, 0.3, 2, 1], weights))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("neighborhood", ["gaussian", "triangle"])
def test_batch_excludes_missing_values_from_search_and_update(X, rng, metric, neighborhood):
    parameters = {"metric": metric, "neighborhood": neighborhood, "scale": "standard"}
    assert_matches_reference(
        add_missing_values(X), weights=rng.random(len(X)), grid="hex", toroidal=True, **parameters
    )


def test_zero_weight_column_is_trained_but_does_not_affect_winners(X):
    assert_matches_reference(X, feature_weight=[1, 0, 1, 0, 1])


@pytest.mark.parametrize("columns", [1, 2, 17, 130])
def test_batch_matches_reference_on_large_map(columns):
    assert_matches_reference(generate_manifold(1500, columns), (14, 18), epochs=3, sigma=(4, 0.8))


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_units_without_influence_are_unchanged_for_any_weight_scale(size):
    init = np.arange(30.0).reshape(1, 30, 1)
    som = assert_matches_reference(
        np.array([[0.1], [0.3]]), weights=np.full(2, size), init=init, epochs=1, sigma=1
    )
    assert_allclose(som.codebook_[0, :6, 0], 0.2)
    assert_array_equal(som.codebook_[0, 6:], init[0, 6:])


@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
def test_gaussian_tail_of_high_weight_unit_is_not_truncated(grid, toroidal):
    X = np.array([[0.0], [7.2], *[[30.0]] * 8])
    init = np.tile(np.arange(40.0), (2, 1))[..., None] + [[[0]], [[100]]]
    weights = np.array([1e6, 1, *[1] * 8])
    assert_matches_reference(
        X, weights=weights, init=init, epochs=1, sigma=1, grid=grid, toroidal=toroidal
    )


def test_float32_rows_are_summed_in_float64():
    X = (1000 + np.random.default_rng(0).random((400_000, 2))).astype(np.float32)
    som = somite.SOM((1, 1), epochs=1).fit(X)
    assert_array_equal(som.codebook_[0, 0], X.mean(0, dtype=float).astype(np.float32))


def test_history_records_error_before_each_update(X):
    init = create_initial_codebook(X, (6, 5))
    som = assert_matches_reference(X, init=init, epochs=2, sigma=2.0)
    codebooks = [init, reference.train_batch(X, init, 1, 2.0)]
    assert_allclose(
        som.history_["error"],
        [reference.compute_distances(X, W).min(1).mean() for W in codebooks],
        rtol=1e-5,
    )


@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
@pytest.mark.parametrize(
    ("shape", "neighborhood"),
    [((1, 900), "gaussian"), ((900, 1), "gaussian"), ((30, 34), "triangle"), ((8, 120), "bubble")],
)
def test_large_radius_matches_reference_with_empty_regions_and_an_outlier(
    shape, neighborhood, grid, toroidal
):
    """These sizes use the FFT, whose error must not reach the units that have few rows nearby."""
    rng = np.random.default_rng(0)
    init = np.zeros((*shape, 12))
    init[..., :2] = np.moveaxis(np.indices(shape), 0, -1)
    X = np.c_[rng.random((60, 2)) * shape * 0.6, rng.normal(size=(60, 9)), np.zeros(60)]
    X[0, 2] = 1e30
    parameters = {"grid": grid, "toroidal": toroidal, "neighborhood": neighborhood}
    sigma = 40 if neighborhood == "gaussian" else max(shape) / 3
    feature_weight = [1, 1, *[0] * 10]
    assert_matches_reference(
        X, shape, None, 1, sigma, init, feature_weight=feature_weight, **parameters
    )


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_sums_of_a_large_codebook_match_numpy(rng, missing_fraction):
    """Sums that exceed the cache receive their rows sorted by unit."""
    X = generate_manifold(600, 1003)
    som = somite.SOM.from_codebook(X[:72].reshape(8, 9, -1) + 0.1)
    X[rng.random(X.shape) < missing_fraction] = np.nan
    weights = rng.integers(0, 4, len(X))
    distances, winners = (result[:, 0] for result in som.nearest(X, 1))
    membership = (winners == np.arange(72)[:, None]) * weights
    for rows in X, np.asfortranarray(X):
        sums = som.accumulate(rows, sample_weight=weights)
        assert_allclose(sums.values, membership @ np.nan_to_num(X - sums.origin), atol=1e-9)
        assert_allclose(sums.errors, membership @ distances)
