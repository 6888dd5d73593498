"""Weights, targets and values stay with their rows, and feature weights with their columns."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_map

from somite import SOM, Chunks
from somite.sklearn import SOMClassifier, SOMOutlierDetector, SOMRegressor, SOMTransformer

FEATURES = ["a", "b"]
# Each takes rows and one positive integer per row, and returns numbers that depend on both.
CONSUMERS = {
    "fit": lambda X, v: SOM((3, 3)).fit(X, sample_weight=v).codebook_,
    "partial_fit": lambda X, v: SOM((3, 3)).fit(X).partial_fit(X, sample_weight=v).codebook_,
    "chunk": lambda X, v: SOM((3, 3)).fit(Chunks(lambda: [(X, v)])).codebook_,
    "quantization_error": lambda X, v: SOM((3, 3)).fit(X).quantization_error(X, v),
    "means": lambda X, v: SOM((3, 3)).fit(X).means(X, v),
    "classifier": lambda X, v: SOMClassifier((3, 3)).fit(X, v, v).unit_probabilities_,
    "classifier score": lambda X, v: SOMClassifier((3, 3)).fit(X, v).score(X, v, v),
    "regressor": lambda X, v: SOMRegressor((3, 3)).fit(X, v).unit_values_,
    "regressor score": lambda X, v: SOMRegressor((3, 3)).fit(X, v).score(X, v, v),
    "transformer score": lambda X, v: SOMTransformer((3, 3)).fit(X).score(X, None, v),
    "detector": lambda X, v: SOMOutlierDetector((3, 3)).fit(X, None, v).threshold_,
}
every_consumer = pytest.mark.parametrize("consume", CONSUMERS.values(), ids=CONSUMERS)


class Tensor:
    """Like a PyTorch tensor that requires a gradient: NumPy can read it only once detached."""

    dtype = "float32"

    def __init__(self, values, is_detached=False):
        self.values, self.is_detached = values, is_detached

    def detach(self):
        return Tensor(self.values, is_detached=True)

    def cpu(self):
        return self

    def __array__(self, dtype=None, copy=None):
        assert self.is_detached
        return self.values


class AnnotatedMatrix:
    """Like an AnnData: it has a length, and indexing returns another instance."""

    shape = (120, 2)

    def __len__(self):
        return 120

    def __getitem__(self, index):
        raise AssertionError("recursive indexing does not terminate")


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.random((120, 2)), columns=FEATURES)
    return table.assign(value=1 + (table["a"] * 4).astype(int), key=np.arange(120))


@pytest.fixture
def merged(table):
    """`table` as the result of a Dask shuffle."""
    left, right = (dd.from_pandas(table[[*names, "key"]], 4) for names in (FEATURES, ["value"]))
    return left.merge(right, on="key")


@every_consumer
def test_reordered_series_is_matched_by_index(table, consume):
    table.index = [f"row {index}" for index in range(120)]
    expected = consume(table[FEATURES], table["value"].to_numpy())
    assert_array_equal(consume(table[FEATURES], table["value"].sort_values()), expected)


@every_consumer
def test_reordered_default_or_repeated_index_is_rejected(table, consume):
    shuffled = table.sort_values("b")
    repeated = table.set_index(table["key"] // 2)
    for X, values in [(table, shuffled), (shuffled, table), (repeated, repeated[::-1])]:
        with pytest.raises(ValueError, match="index labels of X in another order"):
            consume(X[FEATURES], values["value"])


@every_consumer
def test_series_with_unrelated_index_and_tensor_are_matched_by_position(table, consume):
    values = table["value"].to_numpy()
    expected = consume(table[FEATURES], values)
    assert_array_equal(consume(table[FEATURES], pd.Series(values, range(200, 80, -1))), expected)
    assert_array_equal(consume(Tensor(table[FEATURES].to_numpy()), Tensor(values)), expected)


@every_consumer
@pytest.mark.parametrize("container", [AnnotatedMatrix(), [AnnotatedMatrix()]])
def test_container_that_only_supports_indexing_is_rejected(table, consume, container):
    for X, values in [(container, table["value"]), (table[FEATURES], container)]:
        with pytest.raises(TypeError, match="must be an array, not AnnotatedMatrix"):
            consume(X, values)


def test_masked_labels_are_unlabeled(table):
    X, y = table[FEATURES], table["value"].to_numpy()
    is_masked = np.arange(120) % 3 == 0
    masked = np.ma.array(np.where(is_masked, 99, y), mask=is_masked)
    expected = SOMClassifier((3, 3), unlabeled=99).fit(X, masked.data)
    classifier = SOMClassifier((3, 3)).fit(X, masked)
    assert classifier.classes_.tolist() == [1, 2, 3, 4]
    assert_array_equal(classifier.unit_probabilities_, expected.unit_probabilities_)
    assert classifier.score(X, masked) == expected.score(X[~is_masked], y[~is_masked])


def test_masked_targets_and_weights_are_rejected(table):
    X, y = table[FEATURES], table["value"].to_numpy()
    masked = np.ma.masked_equal(y, 1)
    regressor = SOMRegressor((3, 3)).fit(X, y)
    for method in (regressor.fit, regressor.score):
        with pytest.raises(ValueError, match="y has masked values"):
            method(X, masked)
        with pytest.raises(ValueError, match="weight"):
            method(X, y, masked)


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_estimator_rejects_reordered_columns(table, create_frame):
    transformer = SOMTransformer((3, 3)).fit(create_frame(table[FEATURES]))
    assert transformer.feature_names_in_.tolist() == FEATURES
    with pytest.raises(ValueError, match="same order"):
        transformer.transform(create_frame(table[["b", "a"]]))


def test_estimator_rejects_reordered_numeric_column_names(X):
    frame = pd.DataFrame(X, columns=range(2020, 2025))
    with pytest.raises(ValueError, match="same order"):
        SOMTransformer((3, 3)).fit(frame).transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize("weights", [{"b": 4}, pd.Series({"b": 4, "a": 1}), pd.Series([1, 4])])
def test_feature_weight_is_matched_by_column_name(table, weights):
    X = table[FEATURES]
    som = SOM((3, 3), feature_weight=weights, epochs=3)
    expected = SOM((3, 3), feature_weight=[1, 4], epochs=3).fit(X)
    for source in (X, pl.DataFrame(X), dd.from_pandas(X, 2), Chunks(lambda: [X[:0], X])):
        assert_same_map(som.fit(source), expected, 1e-9)
    assert_same_map(som.fit(X, callback=lambda *_: True).fit(X, resume=True), expected)
    assert SOM(feature_weight=weights).partial_fit(X).scale_.tolist() == [1, 2]
    assert SOM(init=expected, feature_weight=weights).fit(X[["b", "a"]]).scale_.tolist() == [1, 2]
    assert SOM.from_codebook(X[:2], shape=(1, 2), feature_weight=weights).scale_.tolist() == [1, 2]
    regressor = SOMRegressor((3, 3), feature_weight=weights).fit(X, table["value"])
    assert regressor.som_.scale_.tolist() == [1, 2]


def test_feature_weight_is_matched_by_column_number():
    assert SOM(feature_weight={2: 9}).fit(np.eye(3)).scale_.tolist() == [1, 1, 3]
    frame = pd.DataFrame(np.eye(3), columns=[2, 0, 1])
    assert SOM(feature_weight=pd.Series([1, 4, 9])).fit(frame).scale_.tolist() == [3, 1, 2]


def test_feature_weight_with_unknown_or_repeated_name_is_rejected(table):
    for X, weights, message in [
        (table[FEATURES], {"c": 1}, "column 'c'"),
        (table[FEATURES].to_numpy(), pd.Series({"a": 1, "b": 2}), "column 'a'"),
        (table[FEATURES], pd.Series([1, 2], ["a", "a"]), "more than one value"),
    ]:
        with pytest.raises(ValueError, match=message):
            SOM(feature_weight=weights).fit(X)


@pytest.mark.parametrize("name", ["fit", "quantization_error", "means"])
def test_dask_column_stays_with_its_rows_after_shuffle(table, merged, name):
    expected = CONSUMERS[name](table[FEATURES], table["value"])
    assert_allclose(CONSUMERS[name](merged[FEATURES], merged["value"]), expected, rtol=1e-6)


def test_dask_shuffle_must_be_persisted_to_match_by_position(table, merged):
    som = SOM((3, 3)).fit(table[FEATURES])
    array, weights = merged[FEATURES].to_dask_array(), table["value"].to_numpy()
    for query in (
        lambda: som.predict(merged),
        lambda: som.predict(array),
        lambda: som.means(merged, weights),
        lambda: som.score(merged, sample_weight=weights),
        lambda: som.score(array, sample_weight=merged["value"].to_dask_array()),
        lambda: som.score(table, sample_weight=merged["value"]),
        lambda: som.predict(dd.from_pandas(table, 4).set_index("value")).compute(),
    ):
        with pytest.raises(ValueError, match="persist"):
            query()
    assert_array_equal(som.hits(merged), som.hits(table))
    persisted = merged.persist()
    assert_array_equal(som.predict(persisted).compute(), som.predict(persisted.compute()))


def test_dask_frame_sorted_by_unique_index_has_a_row_order(table):
    som = SOM((3, 3)).fit(table[FEATURES])
    frame = dd.from_pandas(table.assign(rank=table["b"].rank()), 4).set_index("rank")
    assert_array_equal(som.predict(frame).compute(), som.predict(table.sort_values("b")))


def test_dask_frame_rejects_weights_with_reordered_index(table):
    shuffled = table.sort_values("b")
    som, frame = SOM((3, 3)).fit(table[FEATURES]), dd.from_pandas(shuffled, 3)  # Sorts by index.
    for weights in (shuffled["value"], dd.from_pandas(shuffled["value"], 2, sort=False)):
        with pytest.raises(ValueError, match="index labels of X in another order"):
            som.score(frame, sample_weight=weights)
    expected = som.score(table, sample_weight=table["value"])
    for weights in (table["value"], dd.from_pandas(table["value"], 5)):
        assert som.score(frame, sample_weight=weights) == pytest.approx(expected)


def test_dask_parquet_column_is_accepted_as_weight(table, tmp_path):
    with dask.config.set(scheduler="synchronous"):
        for name in ("rows", "copy"):
            dd.from_pandas(table, 8).to_parquet(tmp_path / name)
    frame = dd.read_parquet(tmp_path / "rows")
    expected = SOM((3, 3)).fit(table[FEATURES], sample_weight=table["value"])
    for weights in (frame["value"], dd.read_parquet(tmp_path / "copy")["value"], table["value"]):
        assert_same_map(SOM((3, 3)).fit(frame[FEATURES], sample_weight=weights), expected, 1e-9)
