"""`fit_outlier_threshold(per_unit=True)`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import median_abs_deviation

import somite
from somite import SOM, Chunks
from somite._report._statistics import ReportStatistics


@pytest.fixture
def rows(rng):
    """A narrow group at 0, a wide group at 100, and two rows at 200."""
    return np.r_[rng.normal(0, 0.1, 200), rng.normal(100, 5, 200), 200, 200][:, None]


@pytest.fixture
def som(rows):
    return SOM.from_codebook([[[0.0], [100], [200]]]).fit_outlier_threshold(rows, per_unit=True)


def compute_threshold(distances):
    return np.median(distances) + 4 * 1.4826 * median_abs_deviation(distances)


def test_thresholds_follow_median_rule_and_pool_small_units(som, rows):
    distances = np.abs(rows[:, 0] - rows[:, 0].round(-2))
    expected = list(map(compute_threshold, [distances[:200], distances[200:400], distances]))
    np.testing.assert_allclose(som.outlier_threshold_, [expected])
    assert som.predict_outlier([[1], [101], [np.nan]]).tolist() == [True, False, False]


def test_weight_equals_repeated_row(som, rows, rng):
    weights = rng.integers(3, size=len(rows))
    som.fit_outlier_threshold(rows.repeat(weights, axis=0), per_unit=True)
    expected = som.outlier_threshold_
    som.fit_outlier_threshold(Chunks(lambda: [(rows, weights)]), per_unit=True)
    np.testing.assert_allclose(som.outlier_threshold_, expected)


def test_thresholds_are_saved_and_replaced_by_single_threshold(som, rows, tmp_path):
    som.save(tmp_path / "m.som")
    loaded = somite.load(tmp_path / "m.som")
    np.testing.assert_array_equal(loaded.outlier_threshold_, som.outlier_threshold_)
    assert isinstance(som.fit_outlier_threshold(rows).outlier_threshold_, float)
    with pytest.raises(ValueError, match="contamination does not apply"):
        som.fit_outlier_threshold(rows, 0.01, per_unit=True)


def test_map_command_and_report_apply_thresholds(som, run_cli):
    new_rows = np.array([[1.5], [103.5], [0.01], [170.5]])
    som.save("units.som")
    np.save("new.npy", new_rows)
    run_cli("map units.som new.npy -o out.csv")
    assert pd.read_csv("out.csv")["outlier"].tolist() == [True, False, False, True]
    statistics = ReportStatistics(som._model, som._iter_blocks(new_rows), 0, 1)
    assert statistics.examples.outliers.tolist() == [3, 0]
    assert statistics.outlier_counts.tolist() == [1, 0, 1]
