"""Labels and names in figures: they are drawn literally and do not overlap."""

import io
import itertools

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from presentation_cases import (
    create_axes,
    create_random_map,
    get_drawn_labels,
    get_drawn_texts,
    get_positions,
    get_vectors,
)

from somite import plot

SPECIAL_NAMES = [r"$\nope{$", "$5-$10", "_hidden", r"a\$b"]


def count_overlaps(texts):
    boxes = [text.get_window_extent() for text in texts]
    return sum(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize(
    "draw",
    [
        lambda som, X: plot.umatrix(som, X[[0, 4, 15, 19]], SPECIAL_NAMES).figure,
        lambda som, X: plot.umatrix(som, X, SPECIAL_NAMES * 5).figure,
        lambda som, X: plot.classes(som, X, SPECIAL_NAMES * 5).figure,
        lambda som, X: plot.codebook(som).figure,
        lambda som, X: plot.components(som),
        lambda som, X: (
            plot.mesh(
                som, columns=[2, 3], ax=plot.mesh(som, columns=[0, 1]).figure.add_subplot(222)
            ).figure
        ),
    ],
)
def test_dollars_and_underscores_in_names_are_drawn_literally(draw):
    som, svg = create_random_map(columns=4, names=SPECIAL_NAMES), io.StringIO()
    figure = draw(som, get_vectors(som))
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    pyplot.close(figure)
    for name in SPECIAL_NAMES:
        assert f">{name}</text>" in svg.getvalue()


@pytest.mark.parametrize("grid", ["rect", "hex"])
def test_labels_stay_in_their_cells_without_overlap_at_any_figure_size(grid):
    som = create_random_map((6, 6), grid=grid)
    units = np.random.default_rng(0).integers(36, size=90)
    ax = plot.umatrix(
        som, get_vectors(som)[units], [f"name-{i}" for i in range(90)], ax=create_axes()
    )
    drawn_counts = []
    for inches in (2.5, 3.5, 14):
        ax.figure.set_size_inches(inches, inches)
        texts = get_drawn_labels(ax)
        drawn_counts.append(len(texts))
        assert count_overlaps(texts) == 0
        points = ax.transData.inverted().transform([text.get_position() for text in texts])
        expected_units = units[[int(text.get_text()[5:]) for text in texts]]
        assert abs(points - get_positions((6, 6), grid)[expected_units]).max() < 0.5
    assert 0 < drawn_counts[0] < drawn_counts[1] < drawn_counts[2] == 90


@pytest.mark.parametrize("shape", [(6, 6), (3, 20), (20, 3)])
def test_long_component_titles_do_not_overlap_or_leave_figure(shape):
    names = [f"MEAN_WINDOW_MAXIMUM_OF_MEASUREMENT_NUMBER_{i}" for i in range(5)]
    figure = plot.components(create_random_map(shape, 5, names))
    figure.draw_without_rendering()
    titles = [ax.title for ax in figure.axes]
    assert count_overlaps(titles) == 0
    assert len({title.get_text() for title in titles}) == 5
    for title in titles:
        assert all(figure.bbox.contains(*p) for p in title.get_window_extent().corners())
    pyplot.close(figure)


def test_legend_with_long_names_stays_inside_figure():
    som = create_random_map()
    ax = plot.classes(som, get_vectors(som), [f"a rather long class name {i}" for i in range(20)])
    texts = get_drawn_texts(ax.get_legend())
    assert len(texts) == 20
    assert all(ax.figure.bbox.contains(*p) for t in texts for p in t.get_window_extent().corners())
    pyplot.close(ax.figure)


def test_labels_of_one_unit_are_stacked_around_its_center():
    som = create_random_map()
    ax = plot.umatrix(som, get_vectors(som)[[7, 7]], ["Chad", "Peru"], ax=create_axes())
    positions = [text.get_position() for text in get_drawn_labels(ax)]
    np.testing.assert_allclose(np.mean(positions, axis=0), ax.transData.transform((2, 1)))


def test_hits_reduces_font_size_until_every_count_fits():
    som = create_random_map((6, 10), grid="hex")
    X = get_vectors(som).repeat(np.where(np.arange(60) % 2, 1000, 100), axis=0)
    texts = get_drawn_labels(plot.hits(som, X, ax=create_axes((4, 3))))
    assert (len(texts), count_overlaps(texts)) == (60, 0)
