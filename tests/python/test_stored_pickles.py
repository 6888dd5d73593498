"""Pickles written by an earlier release; see fixtures/create_pickles.py."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import somite

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load_fixture(name):
    fixture = pickle.loads((Path(__file__).parent / "fixtures" / f"{name}.pickle").read_bytes())
    return fixture["object"], fixture["X"], fixture


@pytest.mark.parametrize("name", ["batch", "online", "map_as_init", "correlation"])
def test_fitted_map_gives_stored_results_and_continues_training(name):
    som, X, expected = load_fixture(name)
    assert repr(som) == expected["representation"]
    assert_array_equal(som.codebook_, expected["codebook"])
    assert_allclose(som.distances(X), expected["distances"], atol=1e-12)
    assert_array_equal(som.predict(X), expected["distances"].argmin(axis=1))
    assert_array_equal(som.transform(X), som.positions_[som.predict(X)])
    assert_allclose(som.partial_fit(X[:10] + 1).codebook_, expected["updated_codebook"], atol=1e-9)
    assert som.fit(X).codebook_.shape == expected["codebook"].shape


def test_map_given_as_init_keeps_its_codebook_and_column_names():
    som, _, _ = load_fixture("map_as_init")
    assert_array_equal(som.init.codebook_, load_fixture("batch")[2]["codebook"])
    assert som.init.feature_names_in_.tolist() == som.feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize(("name", "resume"), [("unfitted", False), ("checkpoint", True)])
def test_fit_gives_stored_codebook(name, resume):
    som, X, expected = load_fixture(name)
    assert_allclose(som.fit(X, resume=resume).codebook_, expected["codebook"], atol=1e-9)


def test_sums_can_be_added_and_applied():
    sums, X, expected = load_fixture("sums")
    som, _, _ = load_fixture("batch")
    total = sums + som.accumulate(X)
    assert total.rows == 80
    assert_allclose(som.update(total, 1).codebook_, expected["codebook"], atol=1e-9)


@pytest.mark.parametrize("name", somite.sklearn.__all__)
def test_estimator_gives_stored_results_and_can_be_refitted(name):
    estimator, X, expected = load_fixture(name)
    for method, result in expected["results"].items():
        assert_allclose(getattr(estimator, method)(X), result, atol=1e-12)
    expected_codebook = getattr(somite.sklearn, name)((3, 3)).fit(X, expected["y"]).som_.codebook_
    for refitted in (clone(estimator), estimator):
        assert_array_equal(refitted.fit(X, expected["y"]).som_.codebook_, expected_codebook)
