"""`fit_clusters(method="consensus")`."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage
from sklearn.metrics import adjusted_rand_score

from somite import SOM


def cluster_vectors(vectors, n_clusters, **parameters):
    som = SOM.from_codebook(vectors[None], **parameters)
    return som.fit_clusters(vectors, n_clusters, "consensus").unit_clusters_[0]


@pytest.mark.parametrize("n_clusters", [2, 3, 5])
def test_consensus_matches_scipy_on_resampled_units(rng, n_clusters):
    centers = np.array([0, 4, 13, 40, 130])
    vectors = rng.normal(0, 0.3, (60, 3)) + rng.choice(centers, (60, 1))
    together, sampled = np.zeros((2, 60, 60))
    for _ in range(30):
        subset = rng.permutation(60)[:54]
        labels = cut_tree(linkage(vectors[subset], "average"), n_clusters)
        together[np.ix_(subset, subset)] += labels == labels.T
        sampled[np.ix_(subset, subset)] += 1
    disagreement = (1 - together / sampled)[np.triu_indices(60, 1)]
    expected = cut_tree(linkage(disagreement, "average"), n_clusters)[:, 0]
    assert adjusted_rand_score(expected, cluster_vectors(vectors, n_clusters)) == 1


def test_consensus_uses_average_linkage():
    # Single linkage would split at the widest gap, before 14.
    vectors = np.repeat([0, 1, 2, 3, 7, 8, 9, 14.0], 10)[:, None] + np.arange(80)[:, None] / 1e4
    assert adjusted_rand_score(vectors[:, 0] > 5, cluster_vectors(vectors, 2)) == 1


@pytest.mark.parametrize("n_clusters", [1, 2, 7, 8])
def test_consensus_returns_requested_count_by_descending_size(rng, n_clusters):
    sizes = np.bincount(cluster_vectors(rng.normal(size=(8, 2)), n_clusters))
    assert len(sizes) == n_clusters
    assert sizes.tolist() == sorted(sizes, reverse=True)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_consensus_finds_separated_groups_with_missing_values(rng, metric, algorithm):
    groups = rng.integers(4, size=1000)
    X = rng.normal(size=(1000, 12)) + 12 * np.tile(np.eye(4), 3)[groups]
    X[::7, 0] = np.nan
    som = SOM((6, 6), metric=metric, algorithm=algorithm).fit(X).fit_clusters(X, 4, "consensus")
    assert adjusted_rand_score(groups, som.predict_cluster(X)) > 0.99


def test_consensus_chooses_count_at_elbow(rng):
    vectors = rng.normal(0, 0.01, (60, 6)) + np.tile(np.eye(6), (10, 1))
    assert cluster_vectors(vectors, None).max() + 1 in (6, 7)
    assert cluster_vectors(vectors[:1], None).tolist() == [0]


def test_consensus_is_independent_of_thread_count(rng):
    vectors = rng.normal(size=(50, 3))
    first, second = (cluster_vectors(vectors, 6, n_threads=count) for count in (1, 3))
    np.testing.assert_array_equal(first, second)


def test_consensus_rejects_too_many_units():
    with pytest.raises(ValueError, match="at most 4096 units, but 4097 win a row"):
        cluster_vectors(np.arange(4097.0)[:, None], 2)
