"""Layers, Tanimoto, DTW and a callable metric, each with the other features of a map."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from metric_reference import assert_search_is_exact, compute_canberra, compute_distances
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import somite
from somite import SOM, Layer
from somite.sklearn import SOMClassifier, SOMClusterer, SOMOutlierDetector, SOMRegressor

CASES = {
    "tanimoto": {"metric": "tanimoto"},
    "dtw": {"metric": "dtw", "dtw_window": 2},
    "callable": {"metric": compute_canberra},
    "euclidean-layers": {"layers": [Layer(range(3), weight=2), Layer(range(3, 12))]},
    "mixed-layers": {
        "layers": [
            Layer([0, 11], "manhattan", 0.5),
            Layer(range(1, 5), "tanimoto"),
            Layer(range(5, 11), "dtw"),
        ]
    },
}
GROUPS = np.arange(90) % 3
NOISE = np.random.default_rng(0).random((2, 90, 12))
X = 4.0 * (np.arange(12) // 2 % 3 == GROUPS[:, None]) + NOISE[0]
INCOMPLETE = np.where(NOISE[1] < 0.2, np.nan, X)
INCOMPLETE[1, :5] = INCOMPLETE[2] = np.nan


@pytest.fixture(params=CASES)
def parameters(request):
    return {"shape": (3, 4), "epochs": 4} | CASES[request.param]


@pytest.fixture
def som(parameters):
    return SOM(**parameters).fit(X)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("rows", [X.astype(np.float32), INCOMPLETE], ids=["float32", "missing"])
def test_fit_separates_groups_and_search_is_exact(parameters, algorithm, rows):
    som = SOM(**parameters | {"shape": (5, 7)}, algorithm=algorithm, scale="range").fit(rows)
    assert som.codebook_.dtype == rows.dtype
    assert_search_is_exact(som, rows[:30])
    winners = som.predict(X)
    assert all(len(set(GROUPS[winners == unit])) == 1 for unit in winners)
    assert som.history_["error"][-1] == pytest.approx(som.quantization_error(rows), rel=0.5)


def test_batch_history_has_mean_distance_to_winner(parameters):
    for rows in X, INCOMPLETE:
        som = SOM(**parameters | {"epochs": 1}, init=X[:12].reshape(3, 4, 12)).fit(rows)
        expected = np.nanmean(compute_distances(som, rows, X[:12]).min(axis=1))
        assert som.history_["error"][0] == pytest.approx(expected)


@pytest.mark.parametrize("rows", [X, INCOMPLETE], ids=["complete", "missing"])
def test_sparse_rows_give_the_dense_map(parameters, rows):
    rows = np.where(rows < 0.5, 0, rows)
    dense, som = (SOM(**parameters).fit(table) for table in (rows, sparse.csr_array(rows)))
    assert_allclose(som.codebook_, dense.codebook_, atol=1e-7)
    assert_search_is_exact(som, rows[:30], sparse.csr_array(rows[:30]))


def test_weight_equals_repeated_row(parameters):
    weights = np.arange(90) % 4
    weighted = SOM(**parameters).fit(X, sample_weight=weights)
    assert_allclose(weighted.codebook_, SOM(**parameters).fit(X.repeat(weights, 0)).codebook_)


def test_chunks_and_dask_give_the_array_map(parameters, som):
    lazy_rows = da.from_array(X, (50, 12))
    for source in somite.Chunks(lambda: [X[:50], X[50:]]), lazy_rows:
        assert_allclose(SOM(**parameters).fit(source).codebook_, som.codebook_)
    assert_array_equal(som.predict(lazy_rows).compute(), som.predict(X))


def test_thread_count_changes_no_bit(parameters):
    rows = np.tile(INCOMPLETE, (12, 1))
    first, second = (SOM(**parameters, n_threads=count).fit(rows) for count in (1, 3))
    assert_array_equal(first.codebook_, second.codebook_)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_saved_and_pickled_maps_resume_and_update_identically(parameters, algorithm, tmp_path):
    complete = SOM(**parameters, algorithm=algorithm).fit(INCOMPLETE)
    stopped = SOM(**parameters, algorithm=algorithm).fit(INCOMPLETE, callback=lambda _, t: t == 2)
    stopped.save(tmp_path / "map.som")
    function = stopped.metric if callable(stopped.metric) else None
    restored = somite.load(tmp_path / "map.som", function), pickle.loads(pickle.dumps(stopped))
    for som in restored:
        assert_array_equal(som.distances(X), stopped.distances(X))
        assert_array_equal(som.fit(INCOMPLETE, resume=True).codebook_, complete.codebook_)
    shifted_error = complete.quantization_error(X + 1)
    for som in complete, *restored:
        som.partial_fit(X + 1)
    assert_array_equal(restored[0].codebook_, complete.codebook_)
    assert complete.quantization_error(X + 1) < shifted_error


def test_fit_from_map_inherits_its_distance(parameters, som, tmp_path):
    refitted = SOM(**parameters, init=som).fit(2 * X)
    assert_allclose(refitted.distances(X), compute_distances(som, X, refitted.codebook_))
    refitted.save(tmp_path / "map.som")
    loaded = somite.load(tmp_path / "map.som", som.metric if callable(som.metric) else None)
    assert_allclose(loaded.fit(2 * X).codebook_, refitted.codebook_)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_empty_and_zero_weight_columns_count_nowhere(parameters, algorithm):
    rows = np.where(np.arange(12) == 7, np.nan, X)
    weights = np.arange(12) != 3
    som = SOM(**parameters, algorithm=algorithm, scale="standard", feature_weight=weights).fit(rows)
    assert np.isnan(som.codebook_[..., 7]).all()
    assert_array_equal(som.distances(rows), som.distances(X + 5 * ~weights))
    assert np.isfinite(som.partial_fit(X).codebook_).all()
    assert_search_is_exact(som, INCOMPLETE[:10])


@pytest.mark.parametrize("method", ["graph", "ward", "consensus"])
def test_clusters_are_the_groups(som, method):
    assert adjusted_rand_score(GROUPS, som.fit_clusters(X, 3, method).predict_cluster(X)) == 1


def test_umatrix_has_mean_distance_to_adjacent_units(som):
    distances = compute_distances(som, som.codebook_.reshape(12, 12))
    assert som.umatrix()[0, 0] == pytest.approx(distances[0, [1, 4, 5]].mean())


def test_spanning_tree_and_embedding_use_the_metric(som):
    distances = compute_distances(som, som.codebook_.reshape(12, 12))
    expected = sparse.csgraph.minimum_spanning_tree(distances + 1).sum() - 11
    assert distances[*som.spanning_tree().T].sum() == pytest.approx(expected)
    assert np.linalg.norm(som.embed(X) - som.transform(X), axis=1).mean() < 1


def test_outlier_threshold_flags_unusual_row(som):
    flags = som.fit_outlier_threshold(X).predict_outlier(np.vstack([X, np.eye(12)[[0]] * 9]))
    assert flags[-1]
    assert flags.mean() < 0.1


def test_estimators_clone_and_predict(parameters):
    frame = pd.DataFrame(X).add_prefix("x")
    assert clone(SOMClassifier(**parameters)).fit(frame, GROUPS).score(frame, GROUPS) == 1
    labels = SOMClusterer(**parameters, n_clusters=3).fit_predict(X)
    assert adjusted_rand_score(GROUPS, labels) == 1
    assert SOMOutlierDetector(**parameters).fit(X).predict(np.eye(12)[[0]] * 9)[0] == -1


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_regressor_trains_on_its_targets_and_keeps_the_distance(parameters, som, convert):
    regressor = SOMRegressor(**parameters)
    if callable(som.metric):
        with pytest.raises(ValueError, match="cannot be combined with a callable metric"):
            regressor.fit(X, GROUPS)
        return
    assert regressor.fit(convert(X), GROUPS).score(X, GROUPS) > 0.9
    assert not np.allclose(regressor.som_.codebook_, som.codebook_)
    assert_allclose(
        regressor.som_.distances(X), compute_distances(som, X, regressor.som_.codebook_), 1e-6
    )


def test_measures_and_report_use_the_metric(som):
    distances = compute_distances(som, X)
    assert_array_equal(somite.metrics.pmatrix(som, X, 0.4).ravel(), (distances <= 0.4).sum(axis=0))
    assert somite.metrics.distortion(som, X, 1e-3) == pytest.approx(np.mean(distances.min(1) ** 2))
    assert 0.8 < somite.metrics.trustworthiness(som, X) <= 1
    assert f"{som._model.metric} distance" in somite.report(som, X).html


def test_cuda_device_error_names_option(parameters, som):
    option = "layers" if som.layers else f"metric '{som._model.metric}'"
    with pytest.raises(RuntimeError, match=f"does not support {option}"):
        SOM(**parameters, device="cuda").fit(X)
    with pytest.raises(RuntimeError, match=f"does not support {option}"):
        som.set_params(device="cuda").predict(X)


def test_export_keeps_distances_or_raises(som, tmp_path):
    with pytest.raises(ValueError, match="cannot store a map with"):
        somite.io.write_codebook(som, tmp_path / "map.cod")
    if som.metric == "tanimoto":
        somite.io.write_codebook(som, tmp_path / "map.npy")
        exported = somite.io.read_codebook(tmp_path / "map.npy")
        assert_array_equal(exported.distances(X), som.distances(X))
    else:
        with pytest.raises(ValueError, match="cannot store layers, dtw_window or a callable"):
            somite.io.write_codebook(som, tmp_path / "map.npy")
