import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import assert_same_map

import somite

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

NAMES = ["age", "größe", "a b", "^x.*$", "*"]
FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow table": pa.table,
    "arrow batch": pa.RecordBatch.from_pydict,
}
every_frame = pytest.mark.parametrize("Frame", FRAMES.values(), ids=FRAMES)


def to_columns(X, order=range(5)):
    return {NAMES[i]: X[:, i] for i in order}


@every_frame
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.int64])
def test_fit_on_frame_matches_array(X, Frame, dtype):
    X = X.astype(dtype)
    som = somite.SOM((4, 4)).fit(Frame(to_columns(X)))
    assert_same_map(som, somite.SOM((4, 4)).fit(X))
    assert som.feature_names_in_.tolist() == NAMES
    assert som.n_features_in_ == 5


@every_frame
def test_columns_are_matched_by_name_and_others_ignored(X, Frame, tmp_path):
    somite.SOM((4, 4)).fit(Frame(to_columns(X))).save(tmp_path / "map.som")
    som = somite.load(tmp_path / "map.som")
    shuffled = Frame({"note": ["text"] * len(X), **to_columns(X, [4, 2, 0, 1, 3])})
    assert_array_equal(som.distances(shuffled), som.distances(X))
    assert_array_equal(som.impute(shuffled), X)
    assert_same_map(somite.SOM(init=som).fit(shuffled), somite.SOM(init=som).fit(X))
    assert_same_map(somite.load(tmp_path / "map.som").partial_fit(shuffled), som.partial_fit(X))
    assert som.feature_names_in_.tolist() == NAMES


@every_frame
def test_absent_column_error_names_column(X, Frame):
    som = somite.SOM((4, 4)).fit(Frame(to_columns(X)))
    with pytest.raises(ValueError, match="'größe'"):
        som.predict(Frame(to_columns(X, [0, 2, 3, 4])))


@every_frame
@pytest.mark.parametrize("values", [["1", "2"], np.array([0, 1], "datetime64[ms]")])
def test_non_numeric_column_error_names_column(Frame, values):
    with pytest.raises(TypeError, match="'city'"):
        somite.SOM().fit(Frame({"size": [1.0, 2.0], "city": values}))


@every_frame
def test_large_frame_is_read_without_copy(rng, Frame):
    X, weights = rng.integers(99, size=(100_000, 5)).astype(float), rng.random(100_000)
    frame = Frame(to_columns(X) | {"age": X[:, 0].astype(int)})
    som = somite.SOM((4, 4), epochs=1).fit(frame)
    assert_array_equal(som.nearest(frame, 2), som.nearest(X, 2))
    assert_array_equal(som.impute(frame), X)
    assert_array_equal(som.accumulate(frame).values, som.accumulate(X).values)
    assert som.score(frame, None, weights) == pytest.approx(som.score(X, None, weights))
    assert som.predict(frame[:0]).shape == (0,)
    tracemalloc.start()
    hits = som.fit(frame).hits(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(hits, som.hits(X))
    assert peak < X.nbytes / 3
    X[90_000, 2] = np.inf
    with pytest.raises(ValueError, match="row 90000, column 2"):
        som.predict(Frame(to_columns(X)))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint64", "float16"])
def test_sliced_arrow_chunks_with_nulls_match_array(rng, dtype):
    values, is_null = rng.integers(99, size=(700, 6)).astype(dtype), rng.random((700, 6)) < 0.1
    columns = {}
    for index, (column, mask) in enumerate(zip(values.T, is_null.T, strict=True)):
        array, split = pa.array(column, mask=mask), 61 * index + 3
        columns[f"c{index}"] = pa.chunked_array([array[3:split], array[split:600], array[600:]])
    X = np.where(is_null, np.nan, values)[3:].astype(np.result_type(dtype, np.float32))
    table = pa.table(columns)
    for frame in (
        table,
        pl.from_arrow(table, rechunk=False),
        table.to_pandas(types_mapper=pd.ArrowDtype),
    ):
        for algorithm in ("batch", "online"):
            som = somite.SOM((3, 3), algorithm=algorithm, epochs=2)
            assert_array_equal(som.fit(frame).codebook_, som.fit(X).codebook_)
        assert_array_equal(som.impute(frame), som.impute(X))


def test_duplicate_column_name_is_rejected():
    with pytest.raises(ValueError, match="2 columns named 'a'"):
        somite.SOM().fit(pd.DataFrame(np.eye(3), columns=["a", "b", "a"]))


NULLABLE = [
    *[
        pd.Series([1, None, 0], dtype=t)
        for t in ["Int8", "Int64", "Float32", "boolean", "float64[pyarrow]"]
    ],
    pd.Series([1, None, 0], dtype=object),
    pd.Series([Decimal(1), pd.NA, Decimal(0)]),
    pd.Series([1, np.nan, 0], dtype="Sparse[float]"),
    *[pl.Series([1, None, 0]).cast(t) for t in [pl.Int8, pl.UInt64, pl.Boolean, pl.Decimal(5, 2)]],
    *[pa.array([1, None, 0]).cast(t) for t in [pa.int8(), pa.bool_(), pa.decimal128(25, 2)]],
]


@pytest.mark.parametrize("series", NULLABLE)
def test_nulls_are_missing_values(series):
    Frame = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(series), pa.table)
    frame = Frame({"a": series, "b": [2**40 + 1, 0, 0], "c": [True, False, True]})
    filled = somite.SOM.from_codebook([[[7.0, 7.0, 7.0]]]).impute(frame)
    assert filled.tolist() == [[1, 2**40 + 1, 1], [7, 0, 0], [0, 0, 1]]


def test_default_column_labels_are_not_names_but_other_integers_are(X):
    som = somite.SOM((4, 4)).fit(pd.DataFrame(X, columns=range(2020, 2025)))
    assert_array_equal(
        som.predict(pd.DataFrame(X[:, ::-1], columns=range(2024, 2019, -1))), som.predict(X)
    )
    assert not hasattr(som.fit(pd.DataFrame(X)), "feature_names_in_")


def test_map_trained_on_numbered_column_subset_selects_it_from_frame(X):
    frame = pd.DataFrame(X)
    for numbers in ([1, 2, 4], [4, 3, 2, 1, 0]):
        som = somite.SOM((4, 4)).fit(frame[numbers])
        assert_array_equal(som.predict(frame), som.predict(X[:, numbers]))


def test_object_array_of_nullable_frame_keeps_missing_values():
    rows = pd.DataFrame({"a": [1, None], "b": [0.5, 2]}).convert_dtypes().to_numpy()
    assert somite.SOM.from_codebook([[[7.0, 7.0]]]).impute(rows).tolist() == [[1, 0.5], [7, 2]]


def test_from_codebook_takes_names_from_frame(X):
    som = somite.SOM.from_codebook(pd.DataFrame(to_columns(X[:6])), shape=(2, 3))
    assert som.predict(pd.DataFrame(to_columns(X[:6], [4, 3, 2, 1, 0]))).tolist() == [*range(6)]


def test_frame_chunks_are_matched_to_names_of_first_chunk(X):
    frames = [
        pd.DataFrame(),
        pd.DataFrame(to_columns(X[:100])),
        pl.DataFrame(to_columns(X[100:], [4, 3, 2, 1, 0])),
    ]
    received_names = []
    som = somite.SOM((4, 4), epochs=2)
    som.fit(
        somite.Chunks(lambda: frames),
        callback=lambda som, _: received_names.append(list(som.feature_names_in_)),
    )
    assert_same_map(som, somite.SOM((4, 4), epochs=2).fit(X), 1e-9)
    assert received_names == [NAMES, NAMES]


def test_series_is_accepted_as_sample_weight(X, rng):
    weights = rng.integers(1, 4, len(X))
    expected = somite.SOM((4, 4)).fit(X, sample_weight=weights)
    for series in (pd.Series(weights, dtype="Int64"), pl.Series(weights)):
        assert_same_map(somite.SOM((4, 4)).fit(X, sample_weight=series), expected)
