"""`plot.tree` and `plot.embedding`."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

from somite import SOM, plot
from somite._presentation import _colors
from somite._presentation._tree import compute_tree_layout
from somite.plot import _embedding


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def som(X):
    return SOM((5, 5)).fit(X).fit_clusters(X, 3, names=["a", "$b$", "c"])


def test_tree_draws_edges_sizes_clusters_and_stars(som, X, ax):
    plot.tree(som, X, columns=[2, 0], ax=ax)
    shades, edges, disks = ax.collections
    centers, hits = np.asarray(disks.get_offsets()), som.hits(X).ravel()
    np.testing.assert_allclose(edges.get_segments(), centers[som.spanning_tree()])
    assert (
        np.ptp((disks.get_widths() ** 2)[hits > hits.max() / 3] / hits[hits > hits.max() / 3])
        < 1e-9
    )
    expected_colors = _colors.get_cluster_colors(3)[som.unit_clusters_.ravel()]
    np.testing.assert_allclose(shades.get_facecolor(), expected_colors)
    wedges = ax.patches[0].get_path().vertices.reshape(26, -1, 2)[:25]
    values = som.codebook_[..., 2].ravel()
    np.testing.assert_allclose(
        np.linalg.norm(wedges[:, 1] - centers, axis=1),
        (values - values.min()) / np.ptp(values) * disks.get_widths() / 2,
        atol=1e-9,
    )
    assert [text.get_text() for text in ax.texts] == ["a", "$b$", "c", "column 2", "column 0"]


def test_tree_draws_pies_of_labels(som, X, ax):
    plot.tree(som, X, np.where(X[:, 0] > 0, "high", "low"), ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["high", "low"]
    with pytest.raises(ValueError, match="either labels"):
        plot.tree(som, X, X[:, 0] > 0, columns=[0], ax=ax)


def test_layout_separates_disks(som, X):
    _, positions, radii = compute_tree_layout(som._model, som.hits(X).ravel(), 1)
    assert (pdist(positions) > (radii[:, None] + radii)[np.triu_indices(25, 1)]).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3), (40, 40)])
def test_layout_is_finite_for_coincident_units(shape):
    layout = compute_tree_layout(SOM.from_codebook(np.ones((*shape, 1)))._model, None, 1)
    assert np.isfinite(layout.positions).all()


def test_embedding_draws_points_by_cluster_or_number(som, X, ax):
    points = plot.embedding(som, np.vstack([X, np.full(5, np.nan)]), ax=ax).collections[0]
    np.testing.assert_allclose(points.get_offsets(), som.embed(X).clip(-2, 6))
    expected = _colors.get_class_colors(3)[som.predict_cluster(X), :3]
    np.testing.assert_allclose(points.get_facecolor()[:, :3], expected)
    colors = plot.embedding(som, X, X[:, 0], ax=ax).collections[1].get_facecolor()
    np.testing.assert_allclose(colors[X[:, 0].argmax(), :3], _colors.VALUE(1.0)[:3])


def test_embedding_draws_many_rows_as_density(som, X, ax, monkeypatch):
    monkeypatch.setattr(_embedding, "_MAX_POINT_COUNT", 100)
    image = plot.embedding(som, X, ax=ax).images[0].get_array()
    x, y = som.embed(X).clip(-2, 6).T
    counts, _, _ = np.histogram2d(y, x, image.shape[:2], [[-2, 6]] * 2)
    np.testing.assert_array_equal(image[..., 3] > 0, counts > 0)
    assert image[..., 3].argmax() == counts.argmax()
