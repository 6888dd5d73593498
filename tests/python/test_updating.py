import copy
import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import add_missing_values, assert_same_map, create_initial_codebook, split_into_chunks

import somite

H = reference.compute_influence(reference.compute_grid_distances((4, 5)), 0.9)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_partial_fit_on_unfitted_map_equals_fit(X, algorithm):
    assert_same_map(
        somite.SOM(algorithm=algorithm).partial_fit(X), somite.SOM(algorithm=algorithm).fit(X)
    )


@pytest.mark.parametrize("half_life", [None, 80])
@pytest.mark.parametrize("missing_in", ["never", "first", "later"])
def test_batch_partial_fit_adds_to_decaying_sums(X, rng, tmp_path, half_life, missing_in):
    first = add_missing_values(X[:100]) if missing_in == "first" else X[:100]
    later = add_missing_values(X[100:] + 1) if missing_in == "later" else X[100:] + 1
    W = create_initial_codebook(X, (4, 5))
    som = somite.SOM(init=W, epochs=1, sigma=0.9, scale="standard").fit(first)
    scale = reference.compute_scale(first, "standard")
    S, n = reference.compute_sums(first, W, scale=scale)
    W = reference.smooth_sums(S, n, W, H)
    for chunk in np.array_split(later, 3):
        weights = rng.random(len(chunk))
        som.save(tmp_path / "map.som", training_state=True)
        som = somite.load(tmp_path / "map.som")
        som.partial_fit(chunk, sample_weight=weights, half_life=half_life)
        decay_factor = 0.5 ** (len(chunk) / (half_life or np.inf))
        S_chunk, n_chunk = reference.compute_sums(chunk, W, weights, scale=scale)
        S, n = decay_factor * S + S_chunk, decay_factor * n + n_chunk
        W = reference.smooth_sums(S, n, W, H)
        assert_allclose(som.codebook_, W, atol=1e-9)
    assert_allclose(som.scale_, scale)


def test_partial_fit_without_stored_sums_counts_each_unit_as_one_row(X):
    W = create_initial_codebook(X, (4, 5))
    som = somite.SOM.from_codebook(W, sigma=0.9).partial_fit(X[:30])
    S, n = reference.compute_sums(X[:30], W)
    assert_allclose(som.codebook_, reference.smooth_sums(S + W.reshape(20, 5), n + 1, W, H))


def test_online_partial_fit_uses_final_sigma_and_learning_rate(X):
    parameters = {
        "algorithm": "online",
        "order": "given",
        "sigma": (2, 0.8),
        "learning_rate": (0.5, 0.1),
    }
    som = somite.SOM((4, 5), **parameters).fit(X[:200])
    expected = reference.train_online(X[200:], som.codebook_, 100, 0.8, 0.1)
    assert_allclose(som.partial_fit(X[200:]).codebook_, expected, atol=1e-5)


def test_half_life_tracks_distribution_shift(X):
    errors = []
    for half_life in (None, 100):
        som = somite.SOM((4, 5)).fit(np.tile(X, (30, 1)))
        for _ in range(30):
            som.partial_fit(X + 2, half_life=half_life)
        errors.append(som.quantization_error(X + 2))
    assert errors[1] < errors[0]
    assert errors[1] < 1.15 * somite.SOM((4, 5)).fit(X).quantization_error(X)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_partial_fit_without_rows_changes_nothing(X, algorithm):
    som = somite.SOM((4, 5), algorithm=algorithm).fit(X)
    before = copy.copy(som)
    for rows in (X[:0], [], np.full((3, 5), np.nan), somite.Chunks(list)):
        assert_same_map(som.partial_fit(rows), before)


def test_partial_fit_accepts_empty_first_chunk(X):
    assert_same_map(somite.SOM().partial_fit(X[:0]).partial_fit(X), somite.SOM().fit(X))


def test_partial_fit_processes_chunks_in_sequence(X):
    som = somite.SOM((4, 5)).fit(X)
    expected = copy.copy(som).partial_fit(X[:200], half_life=50).partial_fit(X[200:], half_life=50)
    assert_same_map(som.partial_fit(split_into_chunks(X, 200), half_life=50), expected)


@pytest.mark.parametrize(
    ("algorithm", "half_life"), [("batch", 0), ("batch", np.nan), ("batch", "9"), ("online", 9)]
)
def test_invalid_half_life_is_rejected(X, algorithm, half_life):
    for som in (somite.SOM(algorithm=algorithm), somite.SOM(algorithm=algorithm).fit(X)):
        with pytest.raises(TypeError if half_life == "9" else ValueError, match="half_life"):
            som.partial_fit(X, half_life=half_life)


def test_init_map_supplies_grid_scale_and_sigma(X):
    old = somite.SOM((4, 5), "hex", True, scale="standard", sigma=(2, 0.9)).fit(X)
    new = somite.SOM(init=old, epochs=3).fit(X[:150] * 1.1)
    assert_array_equal(new.scale_, old.scale_)
    assert_array_equal(new.positions_, old.positions_)
    assert new.history_["sigma"][0] == pytest.approx(0.9)
    assert (np.diff(new.history_["sigma"]) <= 0).all()
    assert np.mean(new.predict(X * 1.1) == old.predict(X)) > 0.5
    fixed = somite.SOM(init=old, epochs=2, sigma=1.1).fit(X[:150])
    geometry = {"grid": "hex", "toroidal": True, "feature_weight": old.scale_**2}
    assert_allclose(
        fixed.codebook_, reference.train_batch(X[:150], old.codebook_, 2, 1.1, **geometry)
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("shape", (5, 4)),
        ("grid", "hex"),
        ("toroidal", True),
        ("metric", "cosine"),
        ("scale", "range"),
        ("feature_weight", [1, 0, 0, 0, 0]),
    ],
)
def test_parameter_conflicting_with_init_map_is_rejected(X, name, value):
    with pytest.raises(ValueError, match=f"{name}.*init"):
        somite.SOM(init=somite.SOM((4, 5)).fit(X), **{name: value}).fit(X)


def test_map_can_be_its_own_init_after_loading(X, tmp_path):
    som = somite.SOM((4, 5), metric="cosine", scale="range", feature_weight=[1, 2, 3, 4, 5]).fit(X)
    expected = somite.SOM(init=som, metric="cosine").fit(X[:100])
    som.set_params(init=som).fit(X[:100]).save(tmp_path / "map.som")
    assert_same_map(som, expected)
    assert_same_map(somite.load(tmp_path / "map.som").fit(X[:100]), expected)


@pytest.mark.parametrize("has_missing", [False, True])
def test_accumulate_and_update_match_batch_reference(X, rng, has_missing):
    X, weights = (
        np.vstack([X[:100], add_missing_values(X[100:]) if has_missing else X[100:]]),
        rng.random(300),
    )
    init = create_initial_codebook(X, (4, 5))
    som = somite.SOM.from_codebook(init)
    for sigma in reference.compute_schedule((2, 0.8), 3):
        parts = [som.accumulate(X[i : i + 100], weights[i : i + 100]) for i in (0, 100, 200)]
        som.update(sum(pickle.loads(pickle.dumps(parts)), somite.Sums()), sigma)
    assert_allclose(som.codebook_, reference.train_batch(X, init, 3, (2, 0.8), weights), atol=1e-9)


def test_sums_match_reference_and_merge_does_not_mutate(X):
    som = somite.SOM((4, 5)).fit(X)
    sums = som.accumulate(X)
    twice = sums.merge(sums)
    S, n = reference.compute_sums(X, som.codebook_)
    assert_allclose(sums.values + sums.origin * sums.weights[:, None], S, atol=1e-9)
    assert_array_equal(sums.weights, n[:, 0])
    assert sums.errors.sum() / 300 == pytest.approx(som.quantization_error(X))
    assert (sums.rows, twice.rows, sums.column_weights) == (300, 600, None)
    assert_array_equal(twice.values, 2 * sums.values)


def test_sums_count_beyond_32_bits(X):
    sums = somite.SOM((4, 5)).fit(X).accumulate(X)
    for _ in range(26):
        sums += sums
    assert sums.rows == sums.weights.sum() == 300 * 2**26


def test_mismatched_or_invalid_sums_are_rejected(X):
    som = somite.SOM((4, 5)).fit(X)
    sums, other = som.accumulate(X), somite.SOM((3, 3)).fit(X).accumulate(X)
    for call in [
        lambda: sums + other,
        lambda: som.update(other, 1),
        lambda: somite.Sums(sums.origin, sums.values[1:], sums.weights, None, sums.errors, 300),
        lambda: somite.Sums(sums.origin, sums.values, -sums.weights, None, sums.errors, 300),
    ]:
        with pytest.raises(ValueError, match="sums"):
            call()
    with pytest.raises(ValueError, match="sigma"):
        som.update(sums, 0)
    with pytest.raises(TypeError, match="sums"):
        som.update(X, 1)
