"""Columns that are constant up to rounding, of weight 0, or empty in the first chunk."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import somite

ALGORITHMS = ["batch", "online"]


@pytest.mark.parametrize("scale", ["standard", "range"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("total", [1, 100, 1e18])
def test_column_that_is_constant_up_to_rounding_does_not_change_winners(rng, scale, dtype, total):
    parts = rng.uniform(1, 9, (200, 6)).astype(dtype)
    totals = (dtype(total) * parts / parts.sum(1, keepdims=True)).sum(1)
    assert np.ptp(totals) > 0
    X = np.column_stack([parts, totals]).astype(np.float64)
    som = somite.SOM((5, 5), scale=scale).fit(X)
    assert som.scale_[-1] == 1 or total > 100
    other = np.column_stack([parts, totals[::-1]])
    assert np.mean(som.predict(other) == som.predict(X)) > 0.99


@pytest.mark.parametrize(("offset", "step"), [(1e7, 1), (20240102, 2), (1.7e9, 1e-3), (0, 1e-30)])
def test_small_real_differences_are_standardized(offset, step):
    X = offset + step * np.arange(6.0)[:, None]
    assert somite.SOM((1, 2), scale="standard").fit(X).scale_ == pytest.approx(1 / X.std(), 1e-3)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation"])
def test_zero_weight_column_equals_an_absent_column(X, rng, algorithm, metric):
    start = X[:12].reshape(3, 4, 5).copy()
    X[::3, 4] = X[::7, 0] = X[5, :4] = np.nan
    X[5, 4] = 1
    parameters = {"algorithm": algorithm, "metric": metric, "epochs": 1}
    som = somite.SOM(init=start, feature_weight=[1, 1, 1, 1, 0], **parameters).fit(X)
    expected = somite.SOM(init=start[..., :4], **parameters).fit(X[:, :4])
    assert_allclose(som.codebook_[..., :4], expected.codebook_, atol=1e-9)
    assert_allclose(som.nearest(X)[0], expected.nearest(X[:, :4])[0], atol=1e-9)
    assert som.predict(X)[5] == -1


def test_dask_fit_skips_rows_with_values_of_weight_zero_only(rng):
    X = rng.random((140_000, 2))
    X[::100, 0] = np.nan
    som = somite.SOM((2, 2), feature_weight=[1, 0], epochs=1).fit(da.from_array(X, (70_000, 2)))
    assert som.hits(X).sum() == 138_600


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("route", ["partial_fit", "loaded", "init"])
def test_column_that_was_empty_gets_its_scale_and_values_later(rng, tmp_path, algorithm, route):
    x = rng.random(3000)
    X = np.column_stack([x, 2 * x, 5000 + 1000 * x])
    first_chunk = X[:1000] * [1, 1, np.nan]
    som = somite.SOM((1, 20), algorithm=algorithm, scale="standard").fit(first_chunk)
    first_scale = som.scale_.copy()
    if route == "loaded":
        som.save(tmp_path / "map.som")
        som = somite.load(tmp_path / "map.som")
    if route == "init":
        som = somite.SOM(init=som, algorithm=algorithm).fit(X[1000:])
    else:
        som.partial_fit(X[1000:])
    assert_array_equal(som.scale_[:2], first_scale[:2])
    assert som.scale_[2] == pytest.approx(1 / X[1000:, 2].std())
    assert np.abs(som.impute(first_chunk)[:, 2] - X[:1000, 2]).mean() < 50


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_column_that_was_empty_is_learned_under_angular_metrics(rng, metric):
    X = 500 + 20 * np.sin(np.linspace(0, 6, 30) + rng.random((600, 1)))
    incomplete = np.where(np.arange(30) == 7, np.nan, X)
    som = somite.SOM((4, 4), metric=metric).fit(incomplete[:300]).partial_fit(X[300:])
    assert np.abs(som.impute(incomplete) - X)[:, 7].mean() < 8
