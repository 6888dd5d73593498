"""`fit_clusters`: the graph method's results, and the clusters that a map stores."""

import pickle

import dask.array as da
import numpy as np
import pytest
from analysis_cases import every_form, every_layout, every_metric, generate_blobs, to_named_frame
from numpy.testing import assert_array_equal
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import somite
from somite import SOM, NotFittedError
from somite.sklearn import SOMClusterer

every_method = pytest.mark.parametrize("method", ["graph", "ward"])


def cluster_rows(X, n_clusters=None, **parameters):
    return SOM(**parameters).fit(X).fit_clusters(X, n_clusters).predict_cluster(X)


def generate_spirals():
    rng = np.random.default_rng(0)
    groups, radii = np.arange(1500) % 2, rng.uniform(2, 10, 1500)
    angles = radii + np.pi * groups
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(
        0, 0.2, (1500, 2)
    ), groups


@pytest.fixture
def clustered():
    X, _ = generate_blobs(3, 4)
    return SOM((6, 6)).fit(X).fit_clusters(X, names=["a", "b\n", "ç"]), X


@pytest.mark.parametrize("is_count_given", [False, True])
@pytest.mark.parametrize(
    ("X", "groups"),
    [
        pytest.param(*make_moons(800, noise=0.07, random_state=0), id="moons"),
        pytest.param(*make_circles(1000, noise=0.06, factor=0.4, random_state=0), id="rings"),
        pytest.param(*generate_spirals(), id="spirals"),
        pytest.param(*generate_blobs(3, 1), id="one_column"),
        pytest.param(*generate_blobs(9, 20, rows=6000), id="more_rows_than_prototypes"),
        pytest.param(*generate_blobs(3, 5, rows=45), id="few_rows"),
    ],
)
def test_graph_method_finds_separated_groups_of_any_shape(X, groups, is_count_given):
    n_clusters = groups.max() + 1 if is_count_given else None
    assert adjusted_rand_score(groups, cluster_rows(X, n_clusters)) > 0.98


@pytest.mark.parametrize("distribution", ["uniform", "normal", "exponential"])
@pytest.mark.parametrize("shape", [(100, 3), (1500, 2), (4000, 20)], ids=str)
def test_noise_is_one_cluster(distribution, shape):
    X = getattr(np.random.default_rng(0), distribution)(size=shape)
    assert not SOM().fit(X).fit_clusters(X).unit_clusters_.any()


def test_automatic_count_exceeds_the_initial_number_of_regions():
    groups = np.arange(3200) % 64
    X = 12 * np.c_[groups // 8, groups % 8] + np.random.default_rng(0).standard_normal((3200, 2))
    assert adjusted_rand_score(groups, cluster_rows(X, shape=(30, 30))) > 0.98


def test_one_row_in_a_thousand_forms_a_cluster():
    X, groups = generate_blobs(3, 16, rows=60_000)
    X[::1000], groups[::1000] = np.random.default_rng(1).normal(15, 1, (60, 16)), 3
    assert adjusted_rand_score(groups, cluster_rows(X)) == 1


def test_count_below_the_number_of_groups_merges_the_nearest():
    groups = np.arange(800) % 4
    X = np.c_[[0, 100, 20, 120]][groups] + np.random.default_rng(0).standard_normal((800, 2))
    assert adjusted_rand_score(groups % 2, cluster_rows(X, 2)) == 1


@pytest.mark.parametrize("count", [1, 3, 10])
def test_each_of_a_few_repeated_rows_is_a_cluster(count):
    groups = np.arange(50 * count) % count
    assert adjusted_rand_score(groups, cluster_rows(np.eye(10)[groups], shape=(10, 10))) == 1


@every_layout
def test_blobs_are_found_on_every_grid(layout):
    X, groups = generate_blobs(3, 4)
    assert adjusted_rand_score(groups, cluster_rows(X, **layout._asdict())) == 1


@every_metric
@pytest.mark.parametrize("row_count", [600, 3000])
def test_blobs_are_found_with_missing_values_and_a_masked_column(metric, row_count):
    X, groups = generate_blobs(4, 12, row_count)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[:, 0] = X[0] = np.nan
    clusters = cluster_rows(X, metric=metric, shape=(10, 10))
    assert clusters[0] == -1
    assert adjusted_rand_score(groups[1:], clusters[1:]) > 0.99


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_clusters_do_not_depend_on_the_magnitude_of_the_values(factor):
    X, groups = make_moons(500, noise=0.06, random_state=0)
    assert adjusted_rand_score(groups, cluster_rows(X * factor)) == 1


def test_graph_method_uses_the_maps_scale():
    X, groups = generate_blobs(4, 10)
    X[:, 1] = 1e6 * np.random.default_rng(1).standard_normal(len(X))
    assert adjusted_rand_score(groups, cluster_rows(X, scale="standard")) == 1


@every_method
@every_form
def test_every_form_of_input_gives_the_clusters_of_an_array(method, form):
    X, _ = generate_blobs(4, 5)
    som = SOM((8, 8)).fit(to_named_frame(X))
    expected = som.fit_clusters(X, 6, method).predict_cluster(X)
    assert_array_equal(som.fit_clusters(form(X), 6, method).predict_cluster(form(X)), expected)


@pytest.mark.parametrize("kind", ["chunks", "dask"])
def test_more_rows_than_stay_in_memory_are_clustered_and_counted_exactly(kind):
    groups = np.repeat([0, 1, 2], [49_999, 50_001, 50_000])
    X = 20 * np.eye(3)[groups] + np.random.default_rng(0).standard_normal((len(groups), 3))
    source = da.from_array(X, 40_000) if kind == "dask" else somite.Chunks(lambda: np.split(X, 5))
    som = SOM((8, 8)).fit(X).fit_clusters(source)
    assert_array_equal(som.predict_cluster(source), np.array([2, 0, 1])[groups])


@every_method
def test_weights_equal_repeated_rows(method):
    X, _ = generate_blobs(4, 3, rows=300)
    weights = np.random.default_rng(0).integers(4, size=len(X))
    som = SOM((8, 8)).fit(X)
    expected = som.fit_clusters(X.repeat(weights, axis=0), 6, method).unit_clusters_
    for factor in (1, 2.0**-20, 2.0**20):
        som.fit_clusters(X, 6, method, sample_weight=factor * weights)
        assert_array_equal(som.unit_clusters_, expected)


@every_method
@pytest.mark.parametrize("seed", range(8))
def test_every_possible_count_gives_nonempty_clusters_by_descending_size(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(int(2 ** (seed * 1.5)), rng.integers(1, 5))).round(seed % 3)
    som = SOM(rng.integers(1, 20, 2).tolist()).fit(X)
    max_count = np.count_nonzero(som.hits(X))
    for count in {None, 1, max_count, *rng.integers(1, max_count + 1, 3).tolist()}:
        sizes = np.bincount(som.fit_clusters(X, count, method).predict_cluster(X))
        assert len(sizes) == len(som.cluster_names_) == (count or len(sizes))
        assert sizes.all()
        assert (np.diff(sizes) <= 0).all()


def test_clusters_survive_saving_pickling_and_updating(clustered, tmp_path):
    som, X = clustered
    expected = som.unit_clusters_
    som.save(tmp_path / "map.som")
    copies = somite.load(tmp_path / "map.som"), pickle.loads(pickle.dumps(som))
    for copy in (*copies, SOM._from_model(som._model.for_queries()), som.partial_fit(X[:50] + 1)):
        assert_array_equal(copy.unit_clusters_, expected)
        assert copy.cluster_names_ == ["a", "b\n", "ç"]
        assert_array_equal(copy.predict_cluster(X), expected.ravel()[copy.predict(X)])


def test_cluster_returns_the_stored_clusters_only_for_their_count():
    X, _ = make_circles(600, noise=0.05, factor=0.3, random_state=0)
    som = SOM().fit(X)
    ward_regions = som.cluster(2), som.cluster(3)
    som.fit_clusters(X)
    assert som.cluster_names_ == ["0", "1"]
    assert_array_equal(som.cluster(), som.unit_clusters_)
    assert_array_equal(som.cluster(2), som.unit_clusters_)
    assert (som.cluster(2) != ward_regions[0]).any()
    assert_array_equal(som.cluster(3), ward_regions[1])


@pytest.mark.parametrize("resume", [False, True])
def test_fit_clears_the_clusters_and_queries_then_raise(resume):
    X, _ = generate_blobs(3, 4)
    som = SOM((6, 6)).fit(X, callback=lambda _, epoch: epoch == 2).fit_clusters(X)
    som.fit(X, resume=resume)
    assert not hasattr(som, "unit_clusters_")
    assert not hasattr(som, "cluster_names_")
    with pytest.raises(NotFittedError, match="call fit_clusters first"):
        som.predict_cluster(X)
    with pytest.raises(NotFittedError, match="call fit_clusters first"):
        som.cluster_names_ = ["a"]
    with pytest.raises(NotFittedError, match="call fit first"):
        SOM().fit_clusters(X)


def test_names_can_be_replaced_but_not_modified_in_place(clustered):
    som, _ = clustered
    som.cluster_names_ = np.array(["T cell", "T cell", "B cell"])
    for names in (["a"], []):
        with pytest.raises(ValueError, match="names"):
            som.cluster_names_ = names
    with pytest.raises(TypeError, match="assign a whole list"):
        som.cluster_names_[0] = "a"
    with pytest.raises(ValueError, match="read-only"):
        som.unit_clusters_[0, 0] = 1
    assert som.cluster_names_ == ["T cell", "T cell", "B cell"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n_clusters": 0}, ValueError, "at least 1"),
        ({"n_clusters": 37}, ValueError, "only 36 units"),
        ({"n_clusters": 2, "X": np.ones((9, 4))}, ValueError, "only 1 of the map's units win"),
        ({"n_clusters": 2.5}, TypeError, "an integer"),
        ({"method": "kmeans"}, ValueError, "'graph', 'ward'"),
        ({"names": ["a", "b"]}, ValueError, "length 2, but the number of clusters is 3"),
        ({"names": ["a"], "n_clusters": 2}, ValueError, "length 1"),
        ({"names": "abc"}, TypeError, "list of strings"),
        ({"names": [1, 2, 3]}, TypeError, "contains 1"),
        ({"X": np.ones((9, 3))}, ValueError, "3 columns"),
        ({"X": somite.Chunks(lambda: [np.ones((9, 3))])}, ValueError, "3 columns"),
        ({"X": np.ones((0, 4))}, ValueError, "no rows"),
        ({"X": np.full((9, 4), np.nan)}, ValueError, "no row"),
        ({"X": np.full((9, 4), np.inf)}, ValueError, "row 0"),
    ],
)
def test_invalid_argument_raises_and_changes_nothing(clustered, arguments, error, message):
    som, X = clustered
    model = som._model
    with pytest.raises(error, match=message):
        som.fit_clusters(**{"X": X} | arguments)
    assert som._model is model


@every_method
def test_estimator_reads_the_clusters_of_its_map(method):
    X, _ = make_moons(400, noise=0.07, random_state=0)
    estimator = SOMClusterer(n_clusters=2, method=method).fit(X)
    assert_array_equal(
        estimator.labels_, SOM().fit(X).fit_clusters(X, 2, method).predict_cluster(X)
    )
    estimator.som_.fit_clusters(X, 5)
    assert estimator.n_clusters_ == 5
    assert_array_equal(
        estimator.predict(X), estimator.unit_labels_.ravel()[estimator.som_.predict(X)]
    )
