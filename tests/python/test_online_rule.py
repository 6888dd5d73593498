import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from samples import add_missing_values, create_initial_codebook, generate_manifold

import somite


def assert_matches_reference(
    X, shape=(6, 5), weights=None, steps=350, tolerance=2e-5, **parameters
):
    """The tolerance allows for updates below 1e-7, which the core may skip."""
    parameters = {"sigma": (2.6, 0.7), "learning_rate": (0.5, 0.05), **parameters}
    scale = reference.compute_scale(
        X, parameters.get("scale"), parameters.get("feature_weight"), weights
    )
    init = reference.normalize_rows(
        create_initial_codebook(X, shape), parameters.get("metric"), scale
    )
    init = init.astype(X.dtype)
    som = somite.SOM(algorithm="online", order="given", init=init, steps=steps, **parameters)
    som.fit(X, sample_weight=weights)
    expected = reference.train_online(X.astype(float), init, steps, weights=weights, **parameters)
    assert_allclose(som.codebook_, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("neighborhood", reference.NEIGHBORHOODS)
@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
@pytest.mark.parametrize("shape", [(6, 5), (2, 19)])
def test_online_matches_reference_for_every_grid_and_neighborhood(
    X, shape, grid, toroidal, neighborhood
):
    rate = (0.1, 0.02)  # Low enough that a bubble does not make units equal.
    assert_matches_reference(
        X, shape, grid=grid, toroidal=toroidal, neighborhood=neighborhood, learning_rate=rate
    )


@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 21), (21, 1)])
def test_online_matches_reference_on_chains_and_rings(X, shape, toroidal):
    assert_matches_reference(X, shape, toroidal=toroidal)


@pytest.mark.parametrize("decay", reference.DECAYS)
@pytest.mark.parametrize("steps", [1, 2, 49, 700])
def test_schedules_reach_their_endpoints_at_first_and_last_step(X, decay, steps):
    assert_matches_reference(X, steps=steps, decay=decay)


@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
@pytest.mark.parametrize("time_constant", [None, 200])
def test_online_matches_reference_with_cutoff_at_sigma(X, grid, toroidal, time_constant):
    textbook = {"sigma": 2.0, "learning_rate": 0.1, "cutoff": 1, "time_constant": time_constant}
    assert_matches_reference(X, grid=grid, toroidal=toroidal, **textbook)


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("scale", [None, "standard"])
@pytest.mark.parametrize("columns", [5, 200])
def test_online_matches_reference_with_metric_scale_and_weights(rng, metric, scale, columns):
    weights = rng.integers(1, 8, 150) / 3
    feature_weight = rng.random(columns) + 0.5
    X = generate_manifold(150, columns, noise=0.3)
    assert_matches_reference(
        X, weights=weights, metric=metric, scale=scale, feature_weight=feature_weight
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("columns", [5, 200])
def test_online_excludes_missing_values_from_search_and_update(rng, metric, columns):
    X = add_missing_values(generate_manifold(150, columns, noise=0.3))
    assert_matches_reference(X, weights=rng.random(150) + 0.1, metric=metric, scale="range")


@pytest.mark.parametrize("columns", [1, 2, 3, 16, 33, 64, 129, 800])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_online_matches_reference_for_every_column_count(columns, dtype):
    X = generate_manifold(70, columns, noise=0.2).astype(dtype)
    assert_matches_reference(X, (10, 13), steps=110, grid="hex", learning_rate=(0.2, 0.05))


@pytest.mark.parametrize("columns", [4, 300])
def test_online_matches_reference_with_learning_rate_one(columns):
    assert_matches_reference(
        generate_manifold(40, columns, noise=0.2), steps=100, learning_rate=1.0, sigma=0.8
    )


def test_zero_weight_column_is_trained_but_does_not_affect_winners(X):
    assert_matches_reference(X, feature_weight=[1, 0, 1, 0, 1])


def test_epoch_has_one_step_per_row(X):
    parameters = {"algorithm": "online", "order": "given", "shape": (4, 4), "sigma": (2, 1)}
    by_epochs = somite.SOM(epochs=3, learning_rate=0.1, **parameters).fit(X)
    by_steps = somite.SOM(steps=3 * len(X), learning_rate=0.1, **parameters).fit(X)
    assert_allclose(by_epochs.codebook_, by_steps.codebook_)
    assert len(by_epochs.history_) == 3


def test_small_float32_steps_accumulate_at_large_offset():
    X = np.full((2000, 2), 100_001, np.float32)
    init = np.full((1, 1, 2), 100_000, np.float32)
    som = somite.SOM(algorithm="online", init=init, epochs=1, learning_rate=1e-3).fit(X)
    assert_allclose(som.codebook_ - init, 1 - 0.999**2000, atol=0.01)


def count_visits(order, rows=200):
    """Count the visits to each row: at a low rate, one unit accumulates the one-hot rows."""
    som = somite.SOM(
        algorithm="online", order=order, init=np.zeros((1, 1, rows)), epochs=3, learning_rate=1e-5
    )
    return np.round(som.fit(np.eye(rows)).codebook_[0, 0] / 1e-5)


def test_shuffle_order_visits_every_row_once_per_epoch():
    assert set(count_visits("shuffle")) == {3}


def test_random_order_samples_with_replacement():
    counts = count_visits("random")
    assert counts.sum() == 600
    assert 2 < counts.var() < 4


@pytest.mark.parametrize("order", ["shuffle", "random"])
def test_online_quality_on_sorted_rows_is_close_to_batch(order):
    X = generate_manifold(3000, 6)
    X = X[np.argsort(X[:, 0])]
    online = somite.SOM((10, 10), algorithm="online", order=order).fit(X)
    assert online.quantization_error(X) < 1.15 * somite.SOM((10, 10)).fit(X).quantization_error(X)
    assert online.topographic_error(X) < 0.1
