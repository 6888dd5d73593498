"""Cosine and correlation ignore what they should, and answer in the data's units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import somite


@pytest.fixture
def curves(rng):
    return 500 + 20 * np.sin(np.linspace(0, 6, 30) + rng.random((300, 1)))


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("missing_fraction", [0, 0.1])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_weighted_correlation_ignores_an_offset(rng, algorithm, missing_fraction, scale):
    celsius = rng.normal(20, 2, (300, 40))
    celsius[rng.random(celsius.shape) < missing_fraction] = np.nan
    weights = np.cos(np.deg2rad(np.linspace(0, 80, 40)))
    som = somite.SOM(
        (3, 4), algorithm=algorithm, metric="correlation", scale=scale, feature_weight=weights
    ).fit(celsius)
    winners, codebook = som.predict(celsius), som.codebook_
    assert_array_equal(som.predict(celsius + 273.15), winners)
    assert_allclose(som.fit(celsius + 273.15).codebook_, codebook, atol=1e-9)


def test_weighted_correlation_equals_numpy_covariance(rng):
    weights, (row, unit) = rng.random(9), rng.normal(5, 1, (2, 9))
    covariance = np.cov(row, unit, aweights=weights)
    som = somite.SOM.from_codebook([[unit]], metric="correlation", feature_weight=weights)
    expected = 1 - covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    assert som.distances([row])[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_impute_returns_each_row_in_its_own_units(curves, rng, metric):
    curves *= rng.choice([1, 1000], (300, 1))
    incomplete = np.where(rng.random(curves.shape) < 0.1, np.nan, curves)
    imputed = somite.SOM((4, 4), metric=metric).fit(incomplete).impute(incomplete)
    assert_allclose(imputed, curves, rtol=0.01)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_denormalized_codebook_is_near_the_rows_after_loading(curves, tmp_path, metric):
    somite.SOM((4, 4), metric=metric, scale="standard").fit(curves).save(tmp_path / "map.som")
    som = somite.load(tmp_path / "map.som")
    vectors = som._model.denormalized_codebook.reshape(16, 30)
    assert_allclose(vectors[som.predict(curves)], curves, rtol=0.01)
