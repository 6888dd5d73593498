import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import add_missing_values

import somite


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize(("grid", "toroidal"), reference.GRIDS)
def test_queries_and_measures_match_reference(X, rng, metric, grid, toroidal):
    som = somite.SOM((4, 6), grid, toroidal, metric=metric, scale="standard").fit(X)
    W = som.codebook_.reshape(24, 5)
    D = reference.compute_distances(X, W, metric, som.scale_)
    first, second = D.argsort(1)[:, :2].T
    adjacent = reference.compute_adjacency((4, 6), grid, toroidal)
    between_units = reference.compute_distances(W, W, metric, som.scale_)
    weights = rng.random(len(X))

    assert_array_equal(som.predict(X), first)
    assert_allclose(som.positions_, reference.compute_positions((4, 6), grid))
    assert_array_equal(som.transform(X), som.positions_[first])
    assert_array_equal(som.quantize(X), W[first])
    assert_allclose(som.distances(X), D, atol=1e-13)
    assert_allclose(som.score_samples(X), -D.min(1), atol=1e-13)
    assert_array_equal(som.hits(X), np.bincount(first, minlength=24).reshape(4, 6))
    assert_allclose(som.umatrix().ravel(), (between_units * adjacent).sum(1) / adjacent.sum(1))
    for w in (None, weights):
        assert som.quantization_error(X, w) == pytest.approx(np.average(D.min(1), weights=w))
        assert som.score(X, sample_weight=w) == -som.quantization_error(X, w)
        is_not_adjacent = ~adjacent[first, second]
        assert som.topographic_error(X, w) == pytest.approx(np.average(is_not_adjacent, weights=w))


def test_chain_measures_match_hand_computed_values():
    som = somite.SOM.from_codebook([[[0], [10], [1]]])
    X = [[0.25], [9], [7]]
    assert som.predict(X).tolist() == [0, 1, 1]
    assert som.quantization_error(X) == pytest.approx(4.25 / 3)
    assert som.topographic_error(X) == pytest.approx(1 / 3)
    assert som.umatrix().tolist() == [[10, 9.5, 9]]
    assert len(som.history_) == 0


def test_fit_predict_and_fit_transform_match_separate_calls(X, rng):
    weights = rng.random(len(X))
    som = somite.SOM((4, 4)).fit(X, sample_weight=weights)
    assert_array_equal(somite.SOM((4, 4)).fit_predict(X, sample_weight=weights), som.predict(X))
    assert_array_equal(somite.SOM((4, 4)).fit_transform(X, sample_weight=weights), som.transform(X))


def test_codebook_is_read_only_and_stays_valid_after_refit(X):
    som = somite.SOM((4, 4)).fit(X)
    codebook, before = som.codebook_, som.codebook_.copy()
    with pytest.raises(ValueError, match="read-only"):
        codebook[0, 0, 0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        codebook.setflags(write=True)
    som.fit(X * 2)
    del som
    assert_array_equal(codebook, before)


def test_from_codebook_copies_weights(rng):
    W = rng.random((3, 4, 2))
    som, before = somite.SOM.from_codebook(W), W.copy()
    W[:] = 0
    assert_array_equal(som.codebook_, before)
    assert_array_equal(
        somite.SOM.from_codebook(before.reshape(12, 2), shape=(3, 4)).codebook_, before
    )


def test_set_params_after_fit_does_not_change_queries(X):
    som = somite.SOM((4, 4)).fit(X)
    before = som.distances(X), som.umatrix()
    som.set_params(shape=(2, 2), metric="cosine", grid="hex", scale="range", n_threads=1)
    assert_array_equal(som.distances(X), before[0])
    assert_array_equal(som.umatrix(), before[1])


@pytest.mark.parametrize("neighborhood", reference.NEIGHBORHOODS)
def test_influence_matches_neighborhood_function(neighborhood):
    som = somite.SOM.from_codebook(np.zeros((2, 2, 1)), neighborhood=neighborhood, cutoff=1.5)
    d = np.arange(0, 5, 0.25)
    assert_allclose(
        som._model.influence(d, 2), reference.compute_influence(d, 2, neighborhood, 1.5)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_impute_fills_missing_values_from_winner_and_preserves_observed_ones(X, dtype):
    som = somite.SOM((4, 4)).fit(X.astype(np.float32))
    rows = add_missing_values(X.astype(dtype))
    winners = reference.compute_distances(rows, som.codebook_).argmin(1)
    filled = som.impute(rows)
    assert filled.dtype == dtype
    assert_array_equal(
        filled, np.where(np.isnan(rows), som.codebook_.reshape(16, 5)[winners], rows)
    )
    assert np.isnan(rows).any()
