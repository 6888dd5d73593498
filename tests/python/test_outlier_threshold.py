"""The outlier threshold that a map stores."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import somite
from somite.sklearn import SOMOutlierDetector


@pytest.mark.parametrize(("row_count", "shape"), [(1500, None), (30_000, (6, 6))])
@pytest.mark.parametrize("is_training_data", [False, True])
def test_new_rows_exceed_the_threshold_at_the_given_rate(rng, row_count, shape, is_training_data):
    training_rows, other_rows = rng.normal(size=(2, row_count, 20))
    som = somite.SOM(shape).fit(training_rows)
    som.fit_outlier_threshold(training_rows if is_training_data else other_rows, 0.05)
    assert som.predict_outlier(rng.normal(size=(20_000, 20))).mean() == pytest.approx(
        0.05, abs=0.02
    )


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        lambda X: da.from_array(X, (100, 5)),
        lambda X: somite.Chunks(lambda: np.array_split(X, 3)),
    ],
)
def test_every_kind_of_input_gives_the_same_threshold_and_flags(X, convert):
    som = somite.SOM((4, 4)).fit(X)
    expected = som.fit_outlier_threshold(X).outlier_threshold_
    assert som.fit_outlier_threshold(convert(X)).outlier_threshold_ == pytest.approx(expected)
    assert_array_equal(som.predict_outlier(convert(X)), som.nearest(X)[0][:, 0] > expected)


def test_threshold_is_saved_and_kept_by_partial_fit_and_cleared_by_fit(X, tmp_path):
    som = somite.SOM((4, 4)).fit(X).fit_outlier_threshold(X, 0.1)
    threshold = som.outlier_threshold_
    som.save(tmp_path / "map.som")
    for restored in somite.load(tmp_path / "map.som"), pickle.loads(pickle.dumps(som)):
        assert restored.partial_fit(X).outlier_threshold_ == threshold
    assert som._model.for_queries().outlier_threshold == threshold
    assert som.predict_outlier([[np.nan] * 5, [1e3] * 5]).tolist() == [False, True]
    with pytest.raises(ValueError, match="contamination"):
        som.fit_outlier_threshold(X, 0.9)
    assert som.outlier_threshold_ == threshold
    with pytest.raises(somite.NotFittedError, match="fit_outlier_threshold"):
        som.fit(X).predict_outlier(X)


def test_detector_and_its_map_flag_the_same_rows(X):
    detector = SOMOutlierDetector((4, 4)).fit(X)
    assert_array_equal(detector.som_.predict_outlier(X + 1), detector.predict(X + 1) == -1)


def test_empty_rows_do_not_change_the_threshold(rng):
    X = rng.normal(size=(200, 60))
    som = somite.SOM().fit(X)
    expected = som.fit_outlier_threshold(X).outlier_threshold_
    padded = np.vstack([X, np.full((20_000, 60), np.nan)])
    assert som.fit_outlier_threshold(padded).outlier_threshold_ == expected


def test_threshold_does_not_depend_on_the_units_under_range_scaling(X):
    thresholds = [
        somite.SOM((4, 4), scale="range").fit(rows).fit_outlier_threshold(rows).outlier_threshold_
        for rows in (X, X * 1e170)
    ]
    assert thresholds[1] == pytest.approx(thresholds[0], rel=0.05)


def test_resumed_fit_clears_the_threshold(X):
    som = somite.SOM((4, 4)).fit(X, callback=lambda *_: True).fit_outlier_threshold(X)
    assert not hasattr(som.fit(X, resume=True), "outlier_threshold_")


def test_known_outliers_are_flagged_when_contamination_is_their_fraction(rng):
    inliers = rng.normal(0, 0.4, (300, 2)) + np.repeat([[-5, 0], [5, 0]], 150, axis=0)
    outliers = np.column_stack([np.tile([-2.5, -1.5, 1.5, 2.5], 2), np.zeros(8)])
    X = np.vstack([inliers, outliers])
    som = somite.SOM((1, 2)).fit(X).fit_outlier_threshold(X, len(outliers) / len(X))
    assert som.predict_outlier(X).tolist() == [False] * 300 + [True] * 8


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_half_of_the_training_rows_give_about_the_given_rate(rng, algorithm):
    X = rng.normal(size=(600, 40))
    som = somite.SOM(algorithm=algorithm).fit(X).fit_outlier_threshold(X[:300])
    assert som.predict_outlier(rng.normal(size=(5000, 40))).mean() == pytest.approx(0.05, abs=0.03)
