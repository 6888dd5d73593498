import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import add_missing_values, assert_same_map, generate_manifold

import somite

ALGORITHMS = ["batch", "online"]


@pytest.mark.parametrize("metric", reference.METRICS)
def test_all_missing_row_has_no_winner_and_is_excluded_from_measures(X, metric):
    som = somite.SOM((4, 4), metric=metric).fit(X)
    rows = np.vstack([np.full(5, np.nan), X])
    assert som.predict(rows)[0] == som.predict(rows[:1])[0] == -1
    assert som.nearest(rows, 2)[1][0].tolist() == [-1, -1]
    for query in (som.transform, som.quantize, som.impute, som.distances, som.score_samples):
        assert np.isnan(query(rows)[0]).all()
    assert_array_equal(som.hits(rows), som.hits(X))
    assert som.quantization_error(rows) == pytest.approx(som.quantization_error(X))
    assert som.topographic_error(rows) == pytest.approx(som.topographic_error(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_batch_training_skips_all_missing_rows(X, metric):
    padded = np.insert(X, np.repeat(np.arange(0, 300, 3), 5), np.nan, axis=0)
    som = somite.SOM(scale="standard", metric=metric, subsample=False, epochs=6)
    assert_same_map(somite.SOM(**som.get_params()).fit(padded), som.fit(X), 1e-7)


def test_online_training_skips_all_missing_rows(X):
    padded = np.insert(X, np.arange(0, 300, 3), np.nan, axis=0)
    parameters = {"order": "given", "epochs": 1, "sigma": 1.0, "learning_rate": 0.1}
    fits = [somite.SOM((4, 4), algorithm="online", **parameters).fit(rows) for rows in (padded, X)]
    assert_same_map(*fits, 1e-6)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("metric", reference.METRICS)
def test_all_missing_column_is_ignored(X, algorithm, metric):
    masked = np.insert(X, [0, 3], np.nan, axis=1)
    parameters = {"algorithm": algorithm, "metric": metric, "scale": "standard", "epochs": 2}
    som = somite.SOM((4, 5), **parameters).fit(masked)
    expected = somite.SOM((4, 5), **parameters).fit(X)
    assert np.isnan(som.codebook_[..., [0, 4]]).all()
    assert_allclose(np.delete(som.codebook_, [0, 4], axis=2), expected.codebook_, atol=1e-6)
    assert_allclose(som.umatrix(), expected.umatrix(), atol=1e-6)
    for rows in (masked, np.insert(X, [0, 3], 1e6, axis=1)):
        assert_allclose(som.distances(rows), expected.distances(X), atol=1e-6)
        assert_array_equal(som.predict(rows), expected.predict(X))
    assert som.predict([[1, *[np.nan] * 6]])[0] == -1


@pytest.mark.parametrize("init", ["pca", "random", "sample"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_quantization_error_is_bounded_with_30_percent_missing(init, algorithm, metric):
    X = generate_manifold(1000, 24)
    som = somite.SOM((8, 8), init=init, algorithm=algorithm, metric=metric)
    complete = som.fit(X).quantization_error(X)
    assert som.fit(add_missing_values(X, 0.3)).quantization_error(X) < 1.3 * complete
    assert np.isfinite(som.codebook_).all()


def test_impute_is_more_accurate_than_column_means():
    X = generate_manifold(2000, 12)
    rows = add_missing_values(X)
    errors = (somite.SOM((15, 15)).fit(rows).impute(rows) - X)[np.isnan(rows)]
    assert errors.std() < 0.25 * (X - X.mean(0)).std()


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_masked_values_are_missing_values(X, rng, dtype):
    masked = np.ma.array((X * 10).astype(dtype), mask=rng.random(X.shape) < 0.2)
    before = masked.data.copy()
    rows = masked.astype(np.promote_types(dtype, np.float32)).filled(np.nan)
    som = somite.SOM((4, 4)).fit(masked)
    assert_same_map(som, somite.SOM((4, 4)).fit(rows))
    assert_array_equal(som.predict(masked), som.predict(rows))
    assert_array_equal(masked.data, before)


def test_none_in_list_is_missing_value():
    som = somite.SOM.from_codebook([[[0, 0], [5, 9]]])
    assert som.impute([[4, None]]).tolist() == [[4, 9]]


def test_list_of_masked_rows_keeps_masks():
    rows = [np.ma.masked_equal([1, -999], -999), np.array([3, 4])]
    assert somite.SOM.from_codebook([[[7.0, 7.0]]]).impute(rows).tolist() == [[1, 7], [3, 4]]
