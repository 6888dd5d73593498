"""The table of clusters by columns, checked against a hand-worked case."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from presentation_cases import (
    create_axes,
    create_random_map,
    get_drawn_texts,
    read_pixel_colors,
    store_clusters,
)

import somite
from somite import plot
from somite._presentation import _colors

CUSTOMERS = pd.DataFrame({"spend": [0, 0, 0, 10], "plan": ["free", "free", "$a{$", "$a{$"]})


@pytest.fixture
def som():
    som = somite.SOM._from_codebook(np.array([[[0.0], [10.0]]]), {}, names=["spend"])
    return store_clusters(som, [0, 1], ["low", "$high{$"])


def read_titles(labels):
    return [label.get_text() for label in labels]


def test_cells_have_values_and_colors_of_effect_sizes(som):
    ax = plot.cluster_profiles(som, CUSTOMERS, ["spend", "plan"], create_axes())
    assert read_titles(ax.get_xticklabels()) == ["spend", "plan = $a{$", "plan = free"]
    assert read_titles(ax.get_yticklabels()) == ["low (3)", "$high{$ (1)", "Overall"]
    assert read_titles(ax.texts) == ["0.0", "33%", "67%", "10.0", "100%", "0%", "2.5", "50%", "50%"]
    effect_sizes = np.array([-(3**-0.5), -1 / 3, 1 / 3, 3**0.5, 1, -1])
    drawn = read_pixel_colors(ax, [(x, y + 0.3) for y in range(2) for x in range(3)])
    np.testing.assert_allclose(drawn, _colors.DIVERGING(effect_sizes / 4 + 0.5)[:, :3], atol=0.01)


def test_default_columns_include_each_clusters_most_distinctive():
    weights = np.zeros((1, 4, 60))
    weights[0, 0, :30] = 10
    weights[0, [1, 2, 3], [57, 58, 59]] = 10
    X = weights[0].repeat(5, axis=0) + np.random.default_rng(0).random((20, 60))
    ax = plot.cluster_profiles(store_clusters(somite.SOM.from_codebook(weights), range(4)), X)
    titles = read_titles(ax.get_xticklabels())
    assert len(titles) == 16
    assert {"column 57", "column 58", "column 59"} <= set(titles)
    labels = [text for text in get_drawn_texts(ax) if text.get_text().startswith("column")]
    assert all(ax.figure.bbox.contains(*p) for t in labels for p in t.get_window_extent().corners())
    pyplot.close(ax.figure)


def test_invalid_arguments_raise_errors_that_name_the_cause(som):
    for columns, message in (("age", "no column named 'age'"), ([], "empty"), (1, "out of range")):
        with pytest.raises(ValueError, match=message):
            plot.cluster_profiles(som, CUSTOMERS, columns)
    with pytest.raises(somite.NotFittedError, match="fit_clusters"):
        plot.cluster_profiles(create_random_map(), np.ones((2, 3)))
