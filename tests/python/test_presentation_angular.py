"""Plots and the report show cosine and correlation maps in the data's units."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from presentation_cases import (
    create_axes,
    get_positions,
    get_vectors,
    read_pixel_colors,
    read_report_content,
)
from scipy import sparse

import somite
from somite import plot
from somite._report import _statistics

every_angular_metric = pytest.mark.parametrize("metric", ["cosine", "correlation"])
SHAPES = np.array([[1.0, 2, 4, 8, 3], [9, 5, 2, 1, 1], [1, 7, 1, 6, 9]])


def create_case(metric, **parameters):
    """Return a map of `SHAPES`, and two rows for each unit that differ only in magnitude."""
    som = somite.SOM.from_codebook(SHAPES[None], metric=metric, **parameters)
    offsets = np.c_[[273.0, -40, 5e4]] * (metric == "correlation")
    expected = SHAPES * np.c_[[0.5, 300, 20]] + offsets
    return som, np.vstack([gain * (expected - offsets) + offsets for gain in (0.8, 1.2)]), expected


@pytest.fixture
def read_profiles(tmp_path):
    def read(som, X):
        somite.report(som, X, tmp_path / "report.html")
        values = read_report_content(tmp_path / "report.html")["codebook"]["values"]
        return values.reshape(np.prod(som.shape_), -1)

    return read


@every_angular_metric
@pytest.mark.parametrize("feature_weight", [None, [1, 9, 0.1, 4, 0]])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_report_profile_has_magnitude_of_own_rows(read_profiles, metric, feature_weight, convert):
    som, X, expected = create_case(metric, feature_weight=feature_weight)
    assert_allclose(read_profiles(som, convert(X)), expected)


@every_angular_metric
def test_report_profile_includes_column_missing_from_all_rows_of_unit(read_profiles, metric):
    som, X, expected = create_case(metric)
    X[[0, 3], 3] = X[[1, 4], 0] = np.nan
    assert_allclose(read_profiles(som, X), expected)


@every_angular_metric
def test_report_profile_is_exact_when_page_omits_columns(read_profiles, metric, monkeypatch):
    monkeypatch.setattr(_statistics, "_MAX_COLUMN_COUNT", 4)
    som, X, expected = create_case(metric)
    columns = np.sort(np.argsort(-get_vectors(som).std(axis=0))[:4])
    assert_allclose(read_profiles(som, X), expected[:, columns])


def test_report_profile_keeps_unit_direction_also_for_empty_units(read_profiles):
    som, row = create_case("cosine")[0], np.array([10.0, 25, 35, 80, 40])
    directions = SHAPES / np.linalg.norm(SHAPES, axis=1, keepdims=True)
    assert_allclose(read_profiles(som, [row]), np.linalg.norm(row) * directions)


@pytest.mark.filterwarnings("error")
@every_angular_metric
def test_report_profile_is_finite_for_zero_rows_except_in_empty_column(read_profiles, metric):
    X = np.random.default_rng(0).random((50, 4))
    X[:5], X[:, 2] = 0, np.nan
    som = somite.SOM((3, 3), metric=metric).fit(X[5:])
    for rows in (X, X[:5]):
        assert (np.isfinite(read_profiles(som, rows)) == [True, True, False, True]).all()


@every_angular_metric
def test_scale_diagnostic_does_not_recommend_uncentered_scaling(metric, tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 4)) * [1, 1000, 1, 1]
    somite.report(somite.SOM((3, 3), metric=metric).fit(X), X, tmp_path / "report.html")
    diagnostics = read_report_content(tmp_path / "report.html")["diagnostics"]
    (scale,) = (item for item in diagnostics if item["title"] == "Scale")
    assert scale["recommendation"].endswith("standardize them before training.")


@every_angular_metric
def test_mesh_draws_each_unit_among_its_rows(metric):
    som, X, expected = create_case(metric)
    ax = plot.mesh(som, X, columns=[3, 0], ax=create_axes())
    assert_allclose(ax.collections[-1].get_offsets(), expected[:, [3, 0]])
    rows, units = (c.get_offsets() for c in plot.mesh(som, X, ax=create_axes()).collections)
    assert_allclose(units, (rows[:3] + rows[3:]) / 2)


@every_angular_metric
def test_components_and_mesh_without_rows_use_training_magnitude(metric):
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (400, 1))
    X = 500 + 20 * np.sin(np.linspace(0, 2 * np.pi, 12, endpoint=False) + phases)
    som = somite.SOM((1, 30), toroidal=True, metric=metric).fit(X)
    figure = plot.components(som, [7])
    values = figure.axes[0].collections[0].get_array()
    pyplot.close(figure)
    points = plot.mesh(som, columns=[7, 0], ax=create_axes()).collections[0].get_offsets()
    assert_allclose([values.min(), values.max()], [480, 520], atol=1)
    assert_allclose(points[:, 0], values)


def test_codebook_draws_cosine_map_of_colors_at_data_brightness():
    X = np.array([[1, 0, 0], [0, 1, 1], [0.4, 0.4, 0.4]])
    start = somite.SOM.from_codebook(X[None], metric="cosine")
    som = somite.SOM(init=start, metric="cosine", sigma=0.01, epochs=1).fit(X)
    ax = plot.codebook(som, (1, 1, 3), ax=create_axes())
    expected = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert_allclose(read_pixel_colors(ax, get_positions((1, 3), "rect")), expected, atol=0.01)
