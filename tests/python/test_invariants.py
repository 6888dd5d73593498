import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    add_missing_values,
    assert_same_map,
    create_initial_codebook,
    generate_manifold,
    split_into_chunks,
)

import somite

seeds = st.integers(0, 2**32)
tables = st.builds(generate_manifold, st.integers(20, 120), st.integers(3, 40), seeds, st.just(0.3))
shapes = st.tuples(st.sampled_from([2, 4, 6]), st.integers(3, 7))
maps = st.fixed_dictionaries(
    {
        "shape": shapes,
        "grid": st.sampled_from(["rect", "hex"]),
        "toroidal": st.booleans(),
        "metric": st.sampled_from(reference.METRICS),
        "scale": st.sampled_from([None, "standard", "range"]),
        "epochs": st.integers(1, 4),
    }
)


def fit_map(X, parameters, weights=None, **overrides):
    return somite.SOM(**{**parameters, **overrides}).fit(X, sample_weight=weights)


@given(tables, maps, seeds, st.booleans())
def test_integer_weights_equal_repeated_rows(X, parameters, seed, has_missing):
    X = add_missing_values(X, 0.1) if has_missing and X.shape[1] > 8 else X
    counts = np.random.default_rng(seed).integers(0, 4, len(X))
    weighted = fit_map(X, parameters, counts, shape=None, subsample=False)
    repeated = fit_map(np.repeat(X, counts, axis=0), parameters, shape=None, subsample=False)
    assert_same_map(weighted, repeated, 1e-5)


def test_integer_weights_equal_repeated_rows_in_initialization_of_large_table(rng):
    X, counts = rng.normal(size=(9000, 4)) * [4, 3, 2, 1], rng.integers(1, 4, 9000)
    parameters = {"shape": (4, 5), "epochs": 1, "subsample": False}
    weighted = somite.SOM(**parameters).fit(X, sample_weight=counts)
    repeated = somite.SOM(**parameters).fit(np.repeat(X, counts, axis=0))
    assert_same_map(weighted, repeated, 1e-5)


@given(tables, maps, seeds)
def test_batch_training_is_invariant_to_row_order(X, parameters, seed):
    overrides = {"init": create_initial_codebook(X, parameters["shape"]), "subsample": False}
    shuffled = np.random.default_rng(seed).permutation(X)
    assert_same_map(
        fit_map(shuffled, parameters, **overrides), fit_map(X, parameters, **overrides), 1e-10
    )


@given(tables, maps, st.integers(1, 50))
def test_chunking_changes_only_rounding(X, parameters, size):
    overrides = {"init": create_initial_codebook(X, parameters["shape"]), "subsample": False}
    assert_same_map(
        fit_map(split_into_chunks(X, size), parameters, **overrides),
        fit_map(X, parameters, **overrides),
        1e-10,
    )


@given(tables, shapes, st.floats(-1e6, 1e6), st.integers(-200, 200))
def test_fit_is_equivariant_to_translation_and_scaling(X, shape, shift, power):
    expected = somite.SOM(shape, epochs=3).fit(X)
    transformed = somite.SOM(shape, epochs=3).fit((X + shift) * 2.0**power)
    assert_allclose(transformed.codebook_ / 2.0**power - shift, expected.codebook_, atol=1e-5)


@given(tables, shapes, seeds, st.sampled_from(["standard", "range"]))
def test_scaled_fit_is_invariant_to_column_magnitude(X, shape, seed, scale):
    magnitudes = 10.0 ** np.random.default_rng(seed).integers(-12, 12, X.shape[1])
    expected = somite.SOM(shape, scale=scale, epochs=3).fit(X)
    other = somite.SOM(shape, scale=scale, epochs=3).fit(X * magnitudes)
    assert_allclose(other.codebook_ / magnitudes, expected.codebook_, atol=1e-5)


@given(tables, shapes, seeds, st.sampled_from(["cosine", "correlation"]))
def test_angular_metrics_are_invariant_to_row_norm(X, shape, seed, metric):
    norms = 10.0 ** np.random.default_rng(seed).integers(-6, 6, (len(X), 1))
    parameters = {"shape": shape, "metric": metric, "epochs": 3}
    assert_same_map(fit_map(X * norms, parameters), fit_map(X, parameters), 1e-5)


@given(tables, maps, st.sampled_from(["batch", "online"]), st.sampled_from(reference.NEIGHBORHOODS))
def test_codebook_stays_within_data_range(X, parameters, algorithm, neighborhood):
    overrides = {"algorithm": algorithm, "neighborhood": neighborhood, "metric": "euclidean"}
    W = fit_map(X, parameters, init="sample", **overrides).codebook_
    assert (X.min(0) - 1e-9 <= W).all()
    assert (X.max(0) + 1e-9 >= W).all()


@given(tables, shapes)
def test_squared_error_never_increases_without_neighborhood(X, shape):
    errors = []

    def record_error(som, _):
        errors.append((som.score_samples(X) ** 2).sum())

    somite.SOM(shape, neighborhood="bubble", sigma=0.5, epochs=6, subsample=False).fit(
        X, callback=record_error
    )
    assert (np.diff(errors) <= 1e-9).all()


@pytest.mark.parametrize("columns", [3, 150])
@pytest.mark.parametrize(
    ("parameters", "has_missing"),
    [
        ({}, False),
        ({"scale": "standard", "grid": "hex", "toroidal": True}, True),
        ({"subsample": False, "epochs": 3, "metric": "cosine", "neighborhood": "triangle"}, False),
        ({"algorithm": "online", "steps": 2000, "init": "sample"}, False),
    ],
)
def test_fit_is_bit_identical_across_thread_counts_and_layouts(
    rng, columns, parameters, has_missing
):
    X = generate_manifold(100_000 if columns == 3 else 6000, columns)
    X = add_missing_values(X, 0.1) if has_missing else X
    weights = rng.random(len(X))
    first = fit_map(X, parameters, weights, shape=(16, 16), n_threads=1)
    for rows, n_threads in [(X, 2), (np.asfortranarray(X), 5)]:
        other = fit_map(rows, parameters, weights, shape=(16, 16), n_threads=n_threads)
        assert_same_map(other, first)
        assert_array_equal(other.history_, first.history_)
        assert other.quantization_error(rows, weights) == first.quantization_error(X, weights)
