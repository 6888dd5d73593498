import numpy as np
import pytest
from analysis_cases import Layout, every_layout, every_metric, generate_blobs, get_unit_vectors
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score

import somite
from somite import SOM
from somite._analysis import compute_ward_cuts


def agreement(som, X, groups, n_clusters=None):
    return adjusted_rand_score(groups, som.cluster(n_clusters).ravel()[som.predict(X)])


def cluster_with_hits(som, n_clusters, hits):
    """Apply Ward's method to rows that equal the units, with the weights `hits`."""
    return som.fit_clusters(
        get_unit_vectors(som), n_clusters, "ward", sample_weight=hits
    ).unit_clusters_


def count_connected_components(layout, labels):
    flat = labels.ravel()
    return connected_components(sparse.csr_array(layout.adjacency() & (flat[:, None] == flat)))[0]


@every_layout
@pytest.mark.parametrize("n_clusters", [1, 2, 7, 30])
def test_there_are_as_many_connected_regions_as_were_asked_for(layout, n_clusters):
    rng = np.random.default_rng(n_clusters)
    trained = SOM(*layout).fit(rng.random((20, 3)))
    disordered = SOM.from_codebook(rng.random((*layout.shape, 3)), **layout._asdict())
    for som in trained, disordered:
        labels = som.cluster(n_clusters)
        assert labels.shape == layout.shape
        assert np.unique(labels).tolist() == list(range(n_clusters))
        assert count_connected_components(layout, labels) == n_clusters


@every_layout
def test_equal_hits_give_scikit_learns_constrained_ward(layout):
    codebook = np.random.default_rng(1).random((*layout.shape, 3))
    som = SOM.from_codebook(codebook, feature_weight=[1, 9, 0.25], **layout._asdict())
    ward = AgglomerativeClustering(5, connectivity=sparse.csr_matrix(layout.adjacency()))
    expected = ward.fit_predict(get_unit_vectors(som) * [1, 3, 0.5])
    assert (
        adjusted_rand_score(expected, cluster_with_hits(som, 5, np.ones(len(expected))).ravel())
        == 1
    )


def test_a_light_unit_merges_before_two_heavy_ones_that_are_closer():
    som = SOM.from_codebook([[[0.0], [1.0], [3.0]]])
    # Merging costs 1 / 2 against 4 / 2 for equal hits, and 50 against 4 * 100 / 101 for these.
    assert cluster_with_hits(som, 2, np.array([1.0, 1, 1])).tolist() == [[0, 0, 1]]
    assert cluster_with_hits(som, 2, np.array([100.0, 100, 1])).tolist() == [[1, 0, 0]]


def test_a_trained_map_uses_its_hits_also_after_loading(tmp_path):
    X = np.repeat([[0.0], [1.0], [3.0]], [100, 100, 1], axis=0)
    som = SOM((1, 3), init=[[[0.0], [1.0], [3.0]]], sigma=0.1).fit(X)
    som.save(tmp_path / "map.som")
    assert som.cluster(2).tolist() == [[1, 0, 0]]
    assert somite.load(tmp_path / "map.som").cluster(2).tolist() == [[1, 0, 0]]


def test_empty_units_join_the_side_that_is_nearer_in_the_data():
    som = SOM.from_codebook([[[0.0], [1.0], [2.0], [3.0], [9.0], [10.0]]])
    assert cluster_with_hits(som, 2, np.array([5.0, 0, 0, 0, 0, 4])).tolist() == [
        [0, 0, 0, 0, 1, 1]
    ]


def test_a_region_crosses_the_seam_of_a_ring_only():
    codebook = [[[0.0], [0.1], [9.0], [9.1], [0.2], [0.3]]]
    assert SOM.from_codebook(codebook, toroidal=True).cluster(2).tolist() == [[0, 0, 1, 1, 0, 0]]
    chain = SOM.from_codebook(codebook).cluster(2)
    assert chain[0, 0] != chain[0, -1]


@pytest.mark.parametrize(("count", "columns"), [(2, 2), (3, 2), (5, 2), (4, 8), (9, 20)])
@pytest.mark.parametrize("options", [{}, {"shape": (24, 24), "grid": "hex"}], ids=["auto", "large"])
def test_the_number_of_blobs_is_found(count, columns, options):
    X, groups = generate_blobs(count, columns)
    assert agreement(SOM(**options).fit(X), X, groups) > 0.99


@every_layout
def test_blobs_are_found_on_every_grid(layout):
    X, groups = generate_blobs(3, 4)
    assert agreement(SOM(*layout).fit(X), X, groups) == 1


@every_metric
def test_blobs_are_found_under_every_metric(metric):
    X, groups = generate_blobs(4, 12)
    assert agreement(SOM((10, 10), metric=metric).fit(X), X, groups) == 1


def test_blobs_are_found_on_a_map_that_has_no_hits():
    X, groups = generate_blobs(5, 6)
    assert agreement(SOM((12, 12), algorithm="online").fit(X), X, groups) == 1


def test_blobs_are_found_with_missing_values_a_masked_column_and_uneven_units():
    X, groups = generate_blobs(4, 10)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[:, 0] = np.nan
    X[:, 1] = 1e6 * np.random.default_rng(1).random(len(X))
    assert agreement(SOM(scale="standard").fit(X), X, groups) > 0.98


def test_the_metric_decides_which_units_are_close():
    codebook = [[[0.0, 0.0], [3.0, 3.0], [8.0, 3.0]]]  # Steps of 6 and 5, or of 4.2 and 5.
    for metric, expected in [("manhattan", [1, 0, 0]), ("euclidean", [0, 0, 1])]:
        som = SOM.from_codebook(codebook, metric=metric)
        assert cluster_with_hits(som, 2, np.ones(3)).tolist() == [expected]


def test_cosine_regions_ignore_the_units_lengths():
    rng = np.random.default_rng(0)
    codebook = rng.standard_normal((6, 6, 4))
    stretched = codebook * rng.uniform(0.1, 10, (6, 6, 1))
    plain, other = (SOM.from_codebook(each, metric="cosine") for each in (codebook, stretched))
    np.testing.assert_array_equal(plain.cluster(4), other.cluster(4))


def test_a_map_with_many_units_gives_connected_regions_numbered_by_size():
    X, groups = generate_blobs(6, 3, rows=4000)
    layout = Layout((30, 30))
    som = SOM(*layout).fit(X)
    labels = som.cluster()
    assert agreement(som, X, groups) == 1
    assert count_connected_components(layout, labels) == 6
    assert (np.diff(np.bincount(labels.ravel(), som.hits(X).ravel())) <= 0).all()


def test_iris_splits_off_setosa_and_digits_give_about_ten_clusters():
    X, species = load_iris(return_X_y=True)
    assert agreement(SOM().fit(X), X, species == 0) > 0.95
    X, digits = load_digits(return_X_y=True)
    som = SOM().fit(X)
    assert 8 <= som.cluster().max() + 1 <= 15
    assert agreement(som, X, digits) > 0.55


@every_layout
def test_each_cut_is_the_split_that_its_number_of_clusters_gives(layout):
    som = SOM(*layout).fit(np.random.default_rng(0).random((60, 3)))
    choices = compute_ward_cuts(som._model)
    assert [cut.size for cut in choices[-3:]] == [4, 3, 2]
    for cut in choices[::5]:
        np.testing.assert_array_equal(cut.regions, som.cluster(cut.size).ravel())


@pytest.mark.parametrize("options", [{}, {"shape": (30, 40), "toroidal": True}], ids=str)
def test_a_tight_group_amid_six_loose_ones_makes_seven_clusters(options):
    groups = np.arange(210) % 7
    centers, spreads = 3 * np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)], [0.07] + [0.35] * 6
    X = np.random.default_rng(0).normal(centers[groups], np.c_[spreads][groups])
    som = SOM(**options).fit(X)
    assert som.cluster().max() + 1 == 7
    assert agreement(som, X, groups) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (20, 20)], ids=str)
def test_identical_units_are_one_cluster_unless_more_are_asked_for(shape):
    som = SOM.from_codebook(np.ones((*shape, 2)))
    assert not som.cluster().any()
    cluster_count = min(3, shape[1])
    assert count_connected_components(Layout(shape), som.cluster(cluster_count)) == cluster_count


@pytest.mark.parametrize(
    ("n_clusters", "error", "message"),
    [
        (0, ValueError, "at least 1"),
        (5, ValueError, "only 4 units"),
        (2.5, TypeError, "an integer"),
        (True, TypeError, "an integer"),
    ],
)
def test_an_impossible_number_of_clusters_is_rejected(n_clusters, error, message):
    with pytest.raises(error, match=message):
        SOM.from_codebook(np.eye(4).reshape(2, 2, 4)).cluster(n_clusters)
