import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import somite
from somite import plot
from somite._presentation import _colors


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def som():
    """Each of three units has one age and one plan."""
    frame = pd.DataFrame({"plan": ["a", "$b$", "c"] * 9, "age": [20.0, 40.0, 60.0] * 9})
    return somite.SOM((1, 3), sigma=0.1).fit(frame)


def get_legend_names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_components_draws_one_panel_per_categorical_column(som):
    plan, age = plot.components(som).axes
    assert (plan.get_title(), age.get_title()) == ("plan", "age")
    assert get_legend_names(plan) == ["$b$", "a", "c"]
    expected = _colors.get_class_colors(3)[som.codebook_[0, :, :3].argmax(axis=1)]
    assert_allclose(plan.collections[0].get_facecolor(), expected, atol=1e-6)
    assert [ax.get_title() for ax in plot.components(som, [1, "plan"]).axes] == ["age", "plan"]


def test_other_plots_name_levels(som):
    assert get_legend_names(plot.codebook(som)) == ["plan=$b$", "plan=a", "plan=c", "age"]
    assert [text.get_text()[:4] for text in plot.tree(som).texts] == ["plan", "age"]
    with pytest.raises(ValueError, match="'plan' is categorical"):
        plot.mesh(som, columns=["age", "plan"])


@pytest.mark.parametrize("step", [1, -1])
def test_codebook_draws_fields_with_north_up_and_a_centered_scale(step):
    xarray = pytest.importorskip("xarray")
    values = [[[[-1.0, np.nan], [2.0, 0.0]]]]
    codebook = xarray.DataArray(values, {"lat": [10, 20]}, ["row", "col", "lat", "lon"])
    ax = plot.codebook(somite.SOM.from_codebook(codebook[:, :, ::step]))
    expected = _colors.DIVERGING(np.array([[1, 0.5], [0.25, np.nan]]))[..., :3]
    assert_allclose(ax.images[0].get_array() / 255, expected, atol=0.003)
    assert ax.child_axes[0].get_ylim() == (-2, 2)


def test_codebook_takes_a_colormap_only_for_fields(som):
    fields = somite.SOM.from_codebook(np.array([[[[0.0, 1.0]]]]))
    assert plot.codebook(fields, cmap="gray").images[0].get_array()[0, :, 0].tolist() == [0, 255]
    with pytest.raises(ValueError, match="cmap applies only"):
        plot.codebook(som, cmap="gray")
