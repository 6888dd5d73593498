"""One extreme value, such as a fill value, must not reduce the precision of the others."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import somite


@pytest.fixture
def X(rng):
    return rng.random((1500, 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("outlier", [1e15, 1e20, 9.97e36])
def test_batch_epoch_matches_reference_with_one_outlier(X, dtype, outlier):
    init = np.array(somite.SOM((16, 16)).fit(X).codebook_, dtype)
    X = X.astype(dtype)
    X[0, 0] = init[0, 0, 0] = outlier
    som = somite.SOM(init=init, epochs=1, sigma=0.7).fit(X)
    assert_allclose(som.codebook_, reference.train_batch(X, init, 1, 0.7), rtol=1e-6)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("outlier", [1e12, 1e20, 9.97e36])
def test_inlier_quantization_error_is_bounded_with_one_outlier(X, algorithm, outlier):
    X = X.astype(np.float32)
    X[0, 0] = outlier
    som = somite.SOM((20, 20), algorithm=algorithm).fit(X)
    assert som.quantization_error(X[1:]) < 0.08


@pytest.mark.parametrize("outlier", [1e6, 1e9])
def test_online_update_with_outlier_moves_only_winner_neighborhood(X, outlier):
    som = somite.SOM((20, 20), algorithm="online").fit(X.astype(np.float32))
    before, row = som.codebook_.reshape(-1, 2).copy(), np.float32([[outlier, 0.5]])
    winner = reference.compute_distances(row, before).argmin()
    after = som.partial_fit(row).codebook_.reshape(-1, 2)
    assert after[:, 0].argmax() == winner
    is_distant = reference.compute_grid_distances((20, 20))[winner] > 6
    assert_allclose(after[is_distant], before[is_distant], atol=1e-7)


@pytest.mark.parametrize("weight", [1e-3, 1e3])
def test_online_partial_fit_keeps_weight_normalization_of_fit(X, weight, tmp_path):
    maps = []
    for weights in np.full(len(X), weight), None:
        som = somite.SOM((6, 6), algorithm="online").fit(X, sample_weight=weights)
        som.save(tmp_path / "map.som")
        maps.append(somite.load(tmp_path / "map.som").partial_fit(X, sample_weight=weights))
    assert_allclose(maps[0].codebook_, maps[1].codebook_, atol=1e-6)


@pytest.mark.parametrize("weight", [1e-270, 1e300])
def test_weights_that_overflow_or_underflow_sums_are_rejected(X, weight):
    som = somite.SOM((4, 4)).fit(X)
    before = som.codebook_.copy()
    for train in som.fit, som.partial_fit:
        with pytest.raises(ValueError, match="sample_weight"):
            train(X * 1e10, sample_weight=np.full(len(X), weight))
    assert_array_equal(som.codebook_, before)


@pytest.mark.parametrize(("difference", "expected"), [(0, [0, 1]), (1e-100, [7, 0])])
def test_units_tie_only_if_they_are_equal(difference, expected):
    codebook = np.zeros((9, 1))
    codebook[7] = difference
    som = somite.SOM.from_codebook(codebook.reshape(3, 3, 1))
    assert som.nearest([[1e-90]], 2)[1].tolist() == [expected]
