"""By default, a model file contains no sums or exact counts, and can still be updated."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine

import somite


def round_to_powers_of_sqrt_2(values):
    return 2 ** (np.round(2 * np.log2(values)) / 2)


def test_inverting_the_smoothing_recovers_rows_only_from_the_training_state(tmp_path):
    X = load_wine().data
    som = somite.SOM(scale="standard").fit(X)
    smoothing = reference.compute_influence(
        reference.compute_grid_distances(som.shape_), som.history_["sigma"][-1]
    )

    def get_nearest_row_distance(denominators):
        sums = np.linalg.solve(smoothing, denominators[:, None] * som.codebook_.reshape(-1, 13))
        return cdist(sums * som.scale_, X * som.scale_).min()

    som.save(tmp_path / "exact.som", training_state=True)
    counts = load_file(tmp_path / "exact.som")["sums.weights"]
    assert get_nearest_row_distance(smoothing @ counts) < 1e-6

    som.save(tmp_path / "default.som")
    tensors = load_file(tmp_path / "default.som")
    assert not [name for name in tensors if name.startswith("sums")]
    assert_allclose(tensors["prior.weights"], round_to_powers_of_sqrt_2(smoothing @ counts))
    assert get_nearest_row_distance(tensors["prior.weights"]) > 0.05


def test_default_file_is_a_third_of_the_size_of_the_training_state(rng, tmp_path):
    som = somite.SOM((20, 20), epochs=2).fit(rng.random((500, 100), np.float32))
    som.save(tmp_path / "default.som")
    som.save(tmp_path / "exact.som", training_state=True)
    sizes = [(tmp_path / name).stat().st_size for name in ("default.som", "exact.som")]
    assert sizes[1] / sizes[0] > 2.9


def test_winners_and_clusters_are_equal_after_saving_twice(X, tmp_path):
    som = somite.SOM((8, 8)).fit(X)
    som.save(tmp_path / "first.som")
    somite.load(tmp_path / "first.som").save(tmp_path / "second.som")
    assert (tmp_path / "first.som").read_bytes() == (tmp_path / "second.som").read_bytes()
    loaded = somite.load(tmp_path / "second.som")
    assert_array_equal(loaded.predict(X), som.predict(X))
    for cluster_count in None, 3, 9:
        assert_array_equal(loaded.cluster(cluster_count), som.cluster(cluster_count))


@pytest.mark.parametrize("half_life", [None, 80])
@pytest.mark.parametrize("missing_rows", [slice(0), slice(0, 100, 3), slice(100, 300, 3)])
def test_partial_fit_after_loading_weighs_the_codebook_by_the_stored_denominators(
    X, tmp_path, half_life, missing_rows
):
    W = X[:20].reshape(4, 5, 5).copy()
    X[missing_rows, 1] = np.nan
    smoothing = reference.compute_influence(reference.compute_grid_distances((4, 5)), 0.9)
    somite.SOM(init=W, epochs=1, sigma=0.9).fit(X[:100]).save(tmp_path / "map.som")
    som = somite.load(tmp_path / "map.som")
    denominators = round_to_powers_of_sqrt_2(smoothing @ reference.compute_sums(X[:100], W)[1])
    numerators = denominators * som.codebook_.reshape(20, 5)
    for chunk in X[100:200], X[200:]:
        sums, weights = reference.compute_sums(chunk, som.codebook_)
        decay_factor = 0.5 ** (len(chunk) / (half_life or np.inf))
        numerators = decay_factor * numerators + smoothing @ sums
        denominators = decay_factor * denominators + smoothing @ weights
        som.partial_fit(chunk, half_life=half_life)
        assert_allclose(som.codebook_.reshape(20, 5), numerators / denominators, atol=1e-9)
