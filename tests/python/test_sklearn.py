import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from analysis_cases import every_layout, every_metric, generate_blobs, to_named_frame
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.utils import estimator_checks

import somite
from somite import SOM
from somite.sklearn import (
    SOMClassifier,
    SOMClusterer,
    SOMOutlierDetector,
    SOMRegressor,
    SOMTransformer,
)

NAN = np.nan
ESTIMATORS = [SOMTransformer, SOMClassifier, SOMRegressor, SOMClusterer, SOMOutlierDetector]
every_estimator = pytest.mark.parametrize("estimator_type", ESTIMATORS)


def compute_output(estimator, X):
    return estimator.transform(X) if hasattr(estimator, "transform") else estimator.predict(X)


def get_chain_parameters(*values):
    """Return parameters under which each unit that wins rows moves to their mean."""
    return {"shape": (1, len(values)), "init": np.c_[list(values)][None], "sigma": 0.01}


@pytest.mark.parametrize(
    "estimator",
    [
        *(estimator_type() for estimator_type in ESTIMATORS),
        SOMClassifier(label_weight=0.5),
        SOMOutlierDetector(novelty=False),
    ],
    ids=repr,
)
def test_estimator_passes_sklearn_checks(estimator):
    expected_failures = {}
    if getattr(estimator, "novelty", False):
        expected_failures["check_outliers_fit_predict"] = (
            "predict is calibrated for new rows, and fit_predict for the training rows"
        )
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=expected_failures, on_skip=None
    )
    not_passed = {result["check_name"] for result in results if result["status"] != "passed"}
    # That check runs only if SCIPY_ARRAY_API was set before SciPy was imported.
    assert not_passed - {"check_array_api_input"} == expected_failures.keys()


@every_estimator
def test_column_names_are_validated_and_stored_in_map(estimator_type):
    estimator_checks.check_dataframe_column_names_consistency(
        estimator_type.__name__, estimator_type()
    )
    X, groups = generate_blobs(3, 3)
    assert estimator_type().fit(to_named_frame(X), groups).som_.feature_names_in_.tolist() == [
        "c0",
        "c1",
        "c2",
    ]


@every_estimator
@pytest.mark.parametrize(
    "form",
    [
        sparse.csr_array,
        lambda X: np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X)),
        lambda X: to_named_frame(X).astype("Float64"),
        lambda X: pl.DataFrame(X).fill_nan(None),
        lambda X: pa.table(to_named_frame(X)),
    ],
    ids=["sparse", "masked", "pandas", "polars", "arrow"],
)
def test_every_container_with_missing_values_gives_same_output(estimator_type, form):
    X, groups = generate_blobs(3, 5, rows=150)
    X[::7, 1] = NAN
    estimator = estimator_type((4, 4), init=SOM((4, 4)).fit(X).codebook_)
    expected = compute_output(clone(estimator).fit(X, groups), X)
    assert_allclose(compute_output(estimator.fit(form(X), groups), form(X)), expected, atol=1e-6)


@every_estimator
def test_failed_fit_leaves_estimator_unchanged(estimator_type):
    X, groups = generate_blobs(3, 3)
    estimator = estimator_type().fit(X, groups)
    before = compute_output(estimator, X)
    with pytest.raises(ValueError, match=r"(?i)inf"):
        estimator.fit(to_named_frame(np.full((4, 2), np.inf)), [7, 8, 7, 8])
    assert_array_equal(compute_output(estimator, X), before)


@every_estimator
def test_clone_keeps_fitted_init_map(estimator_type):
    X, groups = generate_blobs(3, 3)
    estimator = estimator_type(
        init=SOM((4, 6), grid="hex").fit(X), random_state=np.random.RandomState(0)
    )
    som = clone(estimator).fit(X, groups).som_
    assert_array_equal(som.positions_, estimator.init.positions_)


def test_all_missing_row_gets_default_prediction():
    X, y, empty = np.c_[[0.0, 1, 2, 9]], [1, 1, 1, 5], [[NAN]]
    assert_allclose(SOMClassifier().fit(X, y).predict_proba(empty), [[0.75, 0.25]])
    assert SOMRegressor().fit(X, y).predict(empty).tolist() == [2]
    assert SOMClusterer().fit(X).predict(empty).tolist() == [-1]
    assert SOMOutlierDetector().fit(X).predict(empty).tolist() == [1]


def test_transformer_matches_map_and_names_output_columns():
    X = to_named_frame(generate_blobs(3, 3)[0]).set_index(np.arange(600) + 5)
    som = SOM((3, 4), "hex").fit(X)
    positions = SOMTransformer((3, 4), "hex").set_output(transform="pandas").fit_transform(X)
    assert positions.columns.tolist() == ["somtransformer0", "somtransformer1"]
    assert positions.index.equals(X.index)
    assert_array_equal(positions, som.transform(X))
    distances = SOMTransformer((3, 4), "hex", output="distances").set_output(transform="polars")
    assert_array_equal(distances.fit_transform(X).to_numpy(), som.distances(X))


def test_classifier_accuracy_on_digits_exceeds_95_percent_and_rises_with_label_weight():
    X, y = load_digits(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    unsupervised, supervised = (
        cross_val_score(SOMClassifier((20, 20), label_weight=weight), X, y, cv=folds).mean()
        for weight in (0, 0.3)
    )
    assert 0.95 <= unsupervised < supervised


def test_probabilities_combine_votes_with_neighbor_prior():
    X, y = np.c_[[0.0, 0, 0, 10]], ["a", "a", "b", "b"]
    model = SOMClassifier(n_neighbors=1, **get_chain_parameters(0, 2, 10)).fit(X, y)
    first, last = np.array([2, 1]) / 3, np.array([0, 1])
    empty = (16 * first + last) / 17  # It is four times closer to the first.
    expected = [(3 * first + last / 2) / 3.5, empty, (last + first / 2) / 1.5]
    assert_allclose(model.predict_proba(np.c_[[0, 2, 10]]), expected)
    assert model.unit_labels_.tolist() == [["a", "a", "b"]]


@pytest.mark.parametrize("label_weight", [0, 0.5])
@pytest.mark.parametrize(
    ("classes", "sentinel", "unlabeled", "container"),
    [
        ([3, 5, 8], -1, -1, np.array),
        ([3.0, 5.0, 8.0], NAN, NAN, np.array),
        (["a", "b", "c"], "", "", list),
        (["a", "b", "c"], -1, -1, list),
        (["a", "b", "c"], -1, -1, lambda y: np.array(y, object)),
        (["a", "b", "c"], None, NAN, list),
        (["a", "b", "c"], None, NAN, lambda y: pd.Series(y, dtype="string")),
        ([3, 5, 8], None, NAN, lambda y: pd.Series(y, dtype="Int64")),
    ],
)
def test_two_labels_per_group_classify_all_rows(
    classes, sentinel, unlabeled, container, label_weight
):
    X, groups = generate_blobs(3, 4, rows=200)
    labeled = np.concatenate([np.flatnonzero(groups == group)[:2] for group in range(3)])
    y = container([classes[group] if i in labeled else sentinel for i, group in enumerate(groups)])
    model = SOMClassifier(unlabeled=unlabeled, label_weight=label_weight).fit(X, y)
    assert model.classes_.tolist() == classes
    assert_array_equal(model.predict(X), np.array(classes)[groups])
    assert model.score(X, y) == 1


def test_minus_one_is_a_class_by_default():
    assert SOMClassifier().fit(np.c_[[0, 1, 8, 9]], [-1, -1, 1, 1]).predict([[0]]).tolist() == [-1]


@every_layout
def test_supervised_map_keeps_grid_and_scale_and_round_trips(layout, tmp_path):
    X, groups = generate_blobs(3, 4)
    X[:, 0] = NAN
    unsupervised = SOM(*layout, scale="standard").fit(X)
    model = SOMClassifier(*layout, scale="standard", label_weight=1, n_neighbors=1)
    model.fit(X, groups)
    model.som_.save(tmp_path / "map.som")
    som = somite.load(tmp_path / "map.som")
    assert (som.shape_, som.grid, som.toroidal) == layout
    assert_array_equal(som.scale_, unsupervised.scale_)
    assert_array_equal(model.unit_labels_.ravel()[som.predict(X)], model.predict(X))
    assert model.score(X, groups) > 0.98


@every_metric
def test_label_weight_improves_accuracy_for_every_metric(metric):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 8))
    y = X[:, 0] > X[:, 1]
    unsupervised, supervised = (
        SOMClassifier((4, 4), metric=metric, label_weight=weight).fit(X, y).score(X, y)
        for weight in (0, 1)
    )
    assert supervised > unsupervised + 0.05


def test_supervised_cosine_map_is_equal_for_sparse_and_dense_rows():
    X, groups = generate_blobs(3, 6, rows=150)
    X[X < 0] = 0
    X[::5, 2] = NAN
    model = SOMClassifier((4, 4), metric="cosine", scale="standard", init="sample", label_weight=1)
    expected = clone(model).fit(X, groups).som_.codebook_
    assert_allclose(model.fit(sparse.csr_array(X), groups).som_.codebook_, expected, atol=1e-6)


def test_regressor_fits_multiple_targets_and_improves_with_label_weight():
    X, y = make_friedman1(3000, 5, random_state=0)
    Y = np.c_[y, -2 * y]
    unsupervised, supervised = (
        SOMRegressor(label_weight=w).fit(X[:2000], Y[:2000]) for w in (0, 1)
    )
    assert 0.6 < unsupervised.score(X[2000:], Y[2000:]) < supervised.score(X[2000:], Y[2000:])
    predicted = supervised.predict(X)
    assert_allclose(predicted[:, 1], -2 * predicted[:, 0])


def test_neighbors_are_weighted_by_inverse_eighth_power_of_distance():
    X = np.repeat([[0.0], [10.0], [20.0]], 3, axis=0)
    model = SOMRegressor(label_weight=0, n_neighbors=2, **get_chain_parameters(0, 10, 20)).fit(
        X, X[:, 0]
    )
    first, second, _ = model.unit_values_[0]
    expected = [first, (first + second) / 2, np.average([first, second], weights=[4**-8, 6**-8])]
    assert_allclose(model.predict([[0], [5], [4]]), expected)


def test_unit_with_many_rows_predicts_their_mean():
    X = np.repeat([[0.0], [10.0]], 5000, axis=0)
    model = SOMRegressor(label_weight=0, **get_chain_parameters(0, 5, 10)).fit(X, X[:, 0] + 1)
    assert_allclose(model.unit_values_, [[1, 6, 11]], atol=0.002)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_clusterer_finds_blobs_and_numbers_them_by_size(algorithm):
    X, groups = generate_blobs(5, 3)
    model = SOMClusterer(algorithm=algorithm).fit(X)
    assert model.n_clusters_ == 5
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(("contamination", "outliers"), [(0, 0), (0.29, 29), (0.055, 5), (0.5, 50)])
def test_training_threshold_is_reproduced_by_saved_map(contamination, outliers, tmp_path):
    X = generate_blobs(3, 3, rows=100)[0]
    model = SOMOutlierDetector(
        (3, 3), scale="standard", contamination=contamination, novelty=False
    ).fit(X)
    model.som_.save(tmp_path / "map.som")
    is_outlier = somite.load(tmp_path / "map.som").nearest(X)[0][:, 0] > model.threshold_
    assert is_outlier.sum() == outliers
    assert_array_equal(model.predict(X) == -1, is_outlier)
    assert_array_equal(clone(model).set_params(novelty=True).fit_predict(X) == -1, is_outlier)
    assert model.predict([[99, 99, 99]]).tolist() == [-1]


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (SOMTransformer(output="units"), "output"),
        (SOMClassifier(label_weight=-1), "label_weight"),
        (SOMClassifier(unlabeled=1), "every row is unlabeled"),
        (SOMClassifier(n_neighbors=0), "n_neighbors"),
        (SOMRegressor(grid="square"), "grid"),
        (SOMClusterer(n_clusters=0), "n_clusters"),
        (SOMOutlierDetector(contamination=0.7), "contamination"),
        (SOMOutlierDetector(contamination="auto"), "contamination"),
    ],
    ids=repr,
)
def test_invalid_parameter_error_names_parameter(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.eye(4), np.ones(4))


def test_fit_cluster_and_metrics_do_not_import_sklearn():
    script = (
        "import sys, somite; X = [[0], [1], [5]]; som = somite.SOM((2, 2)).fit(X); som.cluster();"
        "somite.metrics.kaski_lagus(som, X); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
