"""`embed` and `spanning_tree`, against their definitions in float64."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from somite import SOM, Chunks


def approximate_exp(x):
    return np.maximum(1 + x / 64, 0) ** 64


def embed_row(x, vectors, positions):
    """EmbedSOM's projection with 7 neighbors, from the vectors rather than from distances."""
    distances = np.linalg.norm(vectors - x, axis=1)
    order = np.argsort(distances)[:8]
    d, w, p = distances[order], vectors[order], positions[order]
    weights = 1 / np.arange(1, len(d) + 1)
    mean = np.average(d, weights=weights)
    scores = approximate_exp(
        (mean - d) / np.sqrt(np.average((d - mean) ** 2, weights=weights)) / np.e
    )
    if len(vectors) > 8:
        scores *= 1 - approximate_exp(10 * d / d[-1] - 10)
    A, b = 1e-5 * scores.sum() * np.eye(2), 1e-5 * scores @ p
    for i, j in itertools.combinations(range(len(d)), 2):
        t, v = (x - w[i]) @ (w[j] - w[i]) / np.sum((w[j] - w[i]) ** 2), p[j] - p[i]
        c = scores[i] * scores[j] / (1 + v @ v) * approximate_exp(-((t - 0.5) ** 2))
        A += c * np.outer(v, v) / (v @ v)
        b += c * v * (t + v @ p[i] / (v @ v))
    return np.linalg.solve(A, b)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"grid": "hex", "scale": "standard"}, {"shape": (2, 3)}, {"metric": "cosine"}],
    ids=str,
)
def test_embed_matches_reference(X, parameters):
    som = SOM(**{"shape": (6, 7)} | parameters).fit(X)
    rows, vectors = X[:60] * som.scale_, som.codebook_.reshape(-1, 5) * som.scale_
    if som.metric == "cosine":
        rows, vectors = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in (rows, vectors))
    expected = [embed_row(x, vectors, som.positions_) for x in rows]
    np.testing.assert_allclose(som.embed(X[:60]), expected, atol=1e-6)


@pytest.mark.parametrize("factor", [1e-100, 1, 1e100])
def test_embed_recovers_coordinates_of_planar_map(rng, factor):
    som = SOM.from_codebook(factor * np.dstack(np.meshgrid(np.arange(7.0), np.arange(5.0))))
    points = rng.uniform(0, 4, (200, 2))
    np.testing.assert_allclose(som.embed(factor * points), points, atol=2e-3)


def test_embed_wraps_around_ring():
    def get_points(steps):
        return np.column_stack([np.cos(steps * np.pi / 10), np.sin(steps * np.pi / 10)])

    som = SOM.from_codebook(get_points(np.arange(20))[None], toroidal=True)
    steps = np.array([-0.3, 0.2, 19.4])
    np.testing.assert_allclose(som.embed(get_points(steps)), np.c_[steps, [0] * 3], atol=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (4, 4)])
def test_embed_is_finite_for_coincident_units_and_nan_for_empty_row(shape):
    positions = SOM.from_codebook(np.ones((*shape, 2))).embed([[1, 1], [5, np.nan], [np.nan] * 2])
    assert np.isfinite(positions[:2]).all()
    assert np.isnan(positions[2]).all()


def test_embed_is_independent_of_threads_and_input_kind(rng):
    X = rng.normal(size=(3000, 4))
    som = SOM((9, 9), n_threads=1).fit(X)
    expected = som.embed(X)
    som.n_threads = 3
    np.testing.assert_array_equal(som.embed(Chunks(lambda: [X[:1], X[1:]])), expected)
    np.testing.assert_allclose(som.embed(sparse.csr_array(X)), expected, atol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", "correlation"])
def test_spanning_tree_has_scipy_total_length(X, metric):
    som = SOM((5, 6), metric=metric).fit(X)
    vectors = som.codebook_.reshape(30, -1)
    distances = cdist(vectors, vectors, metric.replace("manhattan", "cityblock"))
    np.fill_diagonal(distances, 0)
    parents, children = som.spanning_tree().T
    assert distances[parents, children].sum() == pytest.approx(
        minimum_spanning_tree(distances).sum()
    )
    assert sorted(children) == list(range(1, 30))
    assert all(parent in (0, *children[:edge]) for edge, parent in enumerate(parents))


def test_spanning_tree_connects_coincident_units_and_is_empty_for_one_unit():
    assert SOM.from_codebook(np.ones((1, 3, 2))).spanning_tree().tolist() == [[0, 1], [0, 2]]
    assert SOM.from_codebook(np.ones((1, 1, 2))).spanning_tree().shape == (0, 2)
