import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_map, create_initial_codebook, split_into_chunks

import somite

sparse = pytest.importorskip("scipy.sparse")


@pytest.fixture
def X(rng):
    X = rng.random((200, 40)) * (rng.random((200, 40)) < 0.15)
    X[np.arange(200), rng.integers(39, size=200)] = 1 + rng.random(200)
    X[:, -1] = 0
    return X


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("scale", [None, "standard", "range"])
def test_batch_training_matches_reference(X, rng, metric, scale):
    init, weights = create_initial_codebook(X, (4, 5)), rng.integers(0, 4, len(X)) / 2
    parameters = {"epochs": 3, "sigma": (2, 1), "metric": metric, "scale": scale}
    som = somite.SOM(init=init, subsample=False, **parameters)
    som.fit(sparse.csr_array(X), sample_weight=weights)
    assert_allclose(
        som.codebook_, reference.train_batch(X, init, weights=weights, **parameters), atol=1e-9
    )


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("rate", [0.3, 1.0])
def test_online_training_matches_reference(X, metric, rate):
    scale = reference.compute_scale(X, "range")
    init = reference.normalize_rows(create_initial_codebook(X, (4, 5)), metric, scale)
    parameters = {
        "steps": 500,
        "sigma": (2, 1),
        "learning_rate": rate,
        "metric": metric,
        "scale": "range",
    }
    som = somite.SOM(init=init, algorithm="online", order="given", **parameters)
    assert_allclose(
        som.fit(sparse.csr_array(X)).codebook_,
        reference.train_online(X, init, **parameters),
        atol=1e-5,
    )


@pytest.mark.parametrize("init", ["pca", "random", "sample"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_default_training_matches_dense_rows(X, init, metric):
    X[:, :2] *= [9, 5]
    rows = sparse.csr_array(X)
    expected = somite.SOM(init=init, metric=metric, epochs=3).fit(X)
    for source in (rows, split_into_chunks(rows, 64)):
        assert_same_map(somite.SOM(init=init, metric=metric, epochs=3).fit(source), expected, 1e-5)


@pytest.mark.parametrize("metric", reference.METRICS)
@pytest.mark.parametrize("has_missing", [False, True])
def test_queries_match_dense_rows(X, metric, has_missing):
    som = somite.SOM((4, 5), metric=metric, scale="standard").fit(X)
    X[[0, 50, -1]] = 0
    if has_missing:
        X[5::7, 3] = np.nan
    rows = sparse.csr_array(X)
    for query in (som.predict, som.transform, som.quantize, som.impute, som.hits):
        assert_array_equal(query(rows), query(X))
    for query in (som.distances, som.score_samples, som.quantization_error, som.topographic_error):
        assert_allclose(query(rows), query(X), atol=1e-12)


@pytest.mark.parametrize("repeat_count", [1, 8])
def test_training_with_stored_nans_matches_dense_rows(X, rng, repeat_count):
    X = np.tile(X, (repeat_count, 1))
    X[:, :2] *= [9, 5]
    X[rng.random(X.shape) < 0.02] = np.nan
    X[3], X[4, 1:], X[5:, 7] = np.nan, np.nan, np.nan
    weights = rng.integers(0, 4, len(X)) / 3
    parameters = {"epochs": 3, "scale": "standard", "feature_weight": np.arange(40) > 0}
    actual, expected = (
        somite.SOM((4, 5), **parameters).fit(rows, sample_weight=weights).partial_fit(rows)
        for rows in (sparse.csr_array(X), X)
    )
    assert_same_map(actual, expected, 1e-5)


def test_winners_are_exact_with_large_offset_and_ties(rng):
    W = rng.integers(0, 2, (6, 6, 30)).astype(float)
    X = 1.0 * (rng.random((300, 30)) < 0.2)
    W[..., 0] += 1e9
    X[:, 0] += 1e9
    D = reference.compute_distances(X, W)
    distances, units = somite.SOM.from_codebook(W).nearest(sparse.csr_array(X), 3)
    assert_array_equal(units, D.argsort(1, kind="stable")[:, :3])
    assert_allclose(distances, np.sort(D)[:, :3])


@pytest.mark.parametrize(
    "kind", ["csr_matrix", "csc_array", "coo_matrix", "lil_array", "dok_array"]
)
@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32])
def test_every_sparse_format_and_dtype_is_accepted(X, kind, dtype):
    som = somite.SOM((3, 3)).fit(X)
    X = (X * 5).astype(dtype)
    assert_allclose(som.distances(getattr(sparse, kind)(X)), som.distances(X))


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
def test_duplicate_entries_are_summed_without_modifying_matrix(index_dtype):
    indices, starts = np.array([2, 0, 2, 1], index_dtype), np.array([0, 3, 4], index_dtype)
    matrix = sparse.csr_array(([1.0, 2.0, 4.0, 8.0], indices, starts), shape=(2, 3))
    som = somite.SOM.from_codebook(np.zeros((1, 1, 3)))
    assert som.impute(matrix).tolist() == [[2, 0, 5], [0, 8, 0]]
    assert matrix.indices.tolist() == [2, 0, 2, 1]
    assert matrix.data.tolist() == [1, 2, 4, 8]


def test_all_zero_matrix_gives_zero_codebook():
    assert not somite.SOM((2, 2)).fit(sparse.csr_array((5, 3))).codebook_.any()


def test_invalid_entry_error_names_its_index(X):
    som = somite.SOM((3, 3)).fit(X)
    X[17, 23] = np.inf
    for call in (som.predict, som.fit):
        with pytest.raises(ValueError, match=r"row 17\b.*column 23\b"):
            call(sparse.csr_array(X))
    with pytest.raises(ValueError, match="column"):
        som.predict(sparse.csr_array(([1.0], [40], [0, 1]), shape=(1, 40)))


@pytest.mark.parametrize(("metric", "value"), [("euclidean", np.nan), ("cosine", 0.1)])
def test_sparse_rows_are_not_densified(rng, metric, value):
    # 40 GB if dense, and many minutes if the rows were expanded one at a time.
    rows = columns = 100_000
    topic = np.arange(rows) % 2
    indices = np.column_stack([topic, rng.integers(2, columns, rows)]).ravel()
    values = np.tile(np.float32([1, 0.1]), rows)
    values[1::1000] = value
    X = sparse.csr_array((values, indices, np.arange(rows + 1) * 2), shape=(rows, columns))
    units = somite.SOM((1, 2), metric=metric, epochs=3).fit_predict(X)
    assert_array_equal(units == units[0], topic == 0)


def test_winners_and_distances_are_exact_with_offset_column(X, rng):
    X[:, -1] = rng.integers(1990, 2020, len(X))
    som = somite.SOM((6, 6)).fit(sparse.csr_array(X))
    expected = reference.compute_distances(X, som.codebook_.reshape(36, -1))
    assert_array_equal(som.predict(sparse.csr_array(X)), expected.argmin(axis=1))
    assert_allclose(som.nearest(sparse.csr_array(X), 3)[0], np.sort(expected)[:, :3], rtol=1e-12)


def test_orthogonal_row_ties_to_lowest_units_under_cosine(X):
    som = somite.SOM((6, 6), metric="cosine").fit(sparse.csr_array(X))
    distances, units = som.nearest(sparse.csr_array(np.eye(40)[-1:]), 2)
    assert (distances.tolist(), units.tolist()) == ([[1, 1]], [[0, 1]])
