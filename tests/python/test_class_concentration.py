"""A class name is drawn only where its class is concentrated."""

import numpy as np
import pytest
from presentation_cases import (
    create_axes,
    create_random_map,
    get_drawn_labels,
    get_vectors,
    read_report_content,
)
from scipy import stats

import somite
from somite import plot
from somite._presentation import _concentration

SHAPE = (9, 12)


def get_drawn_names(units, labels):
    """Return the report's `(unit, name)` pairs, after checking that the plot has the same names."""
    som = create_random_map(SHAPE)
    X = get_vectors(som)[units]
    words = read_report_content(somite.report(som, X, labels=labels))["labels"][0]["words"]
    texts = get_drawn_labels(plot.umatrix(som, X, labels, ax=create_axes()))
    assert {text.get_text() for text in texts} == {name for _, name in words}
    return words


@pytest.mark.parametrize("class_count", [2, 30])
def test_independent_labels_draw_no_name(class_count):
    generator = np.random.default_rng(0)
    labels = [f"c{code}" for code in generator.integers(class_count, size=3000)]
    assert get_drawn_names(generator.integers(108, size=3000), labels) == []


def test_only_concentrated_class_is_named_and_inside_its_area():
    generator = np.random.default_rng(0)
    units = generator.integers(108, size=2000)
    labels = np.where(units % 12 < 2, "left", generator.choice(list("abcde"), 2000))
    ((unit, name),) = get_drawn_names(units, labels)
    assert (name, unit % 12 < 2) == ("left", True)


def test_separate_classes_of_a_small_table_are_named():
    units = np.r_[0:4, 12:16, 24:28, 80:84, 92:96, 104:108]
    assert [name for _, name in get_drawn_names(units, ["a"] * 12 + ["b"] * 12)] == ["a", "b"]


def test_significant_but_small_difference_is_not_concentrated():
    units = np.repeat(np.arange(108), 1000)
    codes = np.arange(len(units)) % 1000 < np.where(units < 54, 550, 450)
    grid = create_random_map(SHAPE)._model.grid
    assert (_concentration.find_concentrated_classes(grid, units, codes.astype(int)) == -1).all()


@pytest.mark.parametrize("probabilities", [[0.5, 0.5], [0.95, 0.05], [0.1] * 10])
def test_false_positive_rate_is_at_most_one_percent(probabilities):
    generator, grid = np.random.default_rng(0), create_random_map(SHAPE)._model.grid
    maps_with_names = 0
    for _ in range(100):
        units = generator.integers(108, size=500)
        codes = generator.choice(len(probabilities), 500, p=probabilities)
        maps_with_names += (_concentration.find_concentrated_classes(grid, units, codes) >= 0).any()
    assert maps_with_names <= 1


def test_tail_bound_is_just_above_exact_p_value():
    members, totals, sizes = np.array([[8, 10, 40], [30, 60, 100], [5, 5, 5], [90, 200, 300]]).T
    ratios = _concentration._bound_tail(members, totals, sizes, 1000) / stats.hypergeom.sf(
        members - 1, 1000, sizes, totals
    )
    assert ((ratios > 1 - 1e-9) & (ratios < 1.05)).all()
