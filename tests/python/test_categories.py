import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import assert_same_map

import somite

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")

CITIES, PLANS = ["Lima", "Oslo", "Zürich"], ["basic", "pro"]
NAMES = ["age", "city=Lima", "city=Oslo", "city=Zürich", "income", "plan=basic", "plan=pro"]
CONVERTERS = {
    "pandas text": lambda frame: frame,
    "pandas object": lambda frame: frame.astype({"city": object}),
    "pandas category": lambda frame: frame.astype(
        {"city": pd.CategoricalDtype(["unused", *CITIES[::-1]]), "plan": "category"}
    ),
    "polars text": pl.from_pandas,
    "polars enum": lambda frame: pl.from_pandas(frame).cast(
        {"city": pl.Enum(CITIES[::-1]), "plan": pl.Categorical}
    ),
    "arrow text": pa.table,
    "arrow dictionary chunks": lambda frame: pa.concat_tables(
        pa.table(
            {
                name: pa.array(column).dictionary_encode() if name == "city" else pa.array(column)
                for name, column in part.items()
            }
        )
        for part in (frame[:2], frame[2:])
    ),
}
every_frame = pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)


@pytest.fixture
def frame(rng):
    city = rng.integers(3, size=300)
    frame = pd.DataFrame(
        {
            "age": rng.normal(30 + 20 * city, 2),
            "city": np.array(CITIES)[city],
            "income": rng.normal(500, 30, 300),
            "plan": rng.choice(PLANS, 300, p=[0.9, 0.1]),
        }
    )
    frame.loc[::7, "city"] = None
    frame.loc[::11, "income"] = np.nan
    return frame


def encode_by_hand(frame):
    def get_indicators(name, levels):
        indicators = np.column_stack([frame[name] == level for level in levels])
        return np.where(indicators.any(axis=1, keepdims=True), indicators, np.nan)

    city, plan = get_indicators("city", CITIES), get_indicators("plan", PLANS)
    return np.column_stack([frame["age"], city, frame["income"], plan])


def compute_distances(som, frame):
    encoded = encode_by_hand(frame)
    squares = ((encoded[:, None] - som.codebook_.reshape(-1, 7)) * som.scale_) ** 2
    observed_counts = (~np.isnan(encoded[:, [0, 1, 4, 5]])).sum(axis=1, keepdims=True)
    return np.sqrt(np.nansum(squares, axis=2) * 4 / observed_counts)


@every_frame
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_fit_matches_hand_encoded_array(frame, convert, algorithm):
    som = somite.SOM((4, 4), algorithm=algorithm, epochs=3).fit(convert(frame))
    assert som.categories_ == {"city": CITIES, "plan": PLANS}
    assert (som.n_features_in_, som.feature_shape_) == (4, (4,))
    assert som.feature_names_in_.tolist() == list(frame)
    assert som.encoded_feature_names_.tolist() == NAMES
    expected = somite.SOM((4, 4), algorithm=algorithm, epochs=3, feature_weight=som.scale_**2)
    assert_allclose(som.codebook_, expected.fit(encode_by_hand(frame)).codebook_, atol=1e-9)
    assert_allclose(som.distances(convert(frame)), compute_distances(som, frame))
    assert_allclose(som.nearest(convert(frame))[0][:, 0], compute_distances(som, frame).min(1))


@pytest.mark.parametrize("scale", [None, "standard", "range"])
def test_indicators_share_multiplier_of_mean_numeric_variance(frame, scale):
    som = somite.SOM((3, 3), scale=scale, feature_weight={"city": 4, "age": 9})
    som.fit(frame.assign(constant=5.0))
    numbers = frame[["age", "income"]]
    spread = {None: 1, "standard": numbers.std(ddof=0), "range": numbers.max() - numbers.min()}
    multiplier = np.sqrt((numbers / spread[scale]).var(ddof=0).mean())
    assert_allclose(som.scale_[[1, 2, 3, 5, 6]], np.array([2, 2, 2, 1, 1]) * multiplier)
    only_categories = somite.SOM((3, 3), scale=scale).fit(frame[["city", "plan"]])
    assert only_categories.scale_.tolist() == [1] * 5


def test_unseen_level_is_missing_and_levels_are_matched_by_value(frame):
    som = somite.SOM((4, 4)).fit(frame)
    batch = frame[frame["city"] == "Zürich"].astype({"city": "category"}).iloc[:, ::-1]
    assert_allclose(som.distances(batch), compute_distances(som, batch))
    for null in (None, np.nan):
        assert_array_equal(*(som.distances(frame.assign(city=city)) for city in ("Rome", null)))
    assert (
        som.predict(pd.DataFrame({"age": [None], "income": None, "city": "?", "plan": "?"})) == -1
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, "array"])
def test_declared_codes_are_categorical(rng, convert, tmp_path):
    X = np.column_stack([rng.random(90), rng.choice([10, 2, 300], 90)])
    data = X if convert == "array" else convert({"x": X[:, 0], "zip": X[:, 1].astype(int)})
    key = 1 if convert == "array" else "zip"
    som = somite.SOM((3, 3), categorical=[key]).fit(data)
    som.save(tmp_path / "map.som")
    loaded = somite.load(tmp_path / "map.som")
    assert loaded.categories_ == {key: [2, 10, 300]}
    assert loaded.categorical == [key]
    encoded = np.column_stack([X[:, 0], X[:, 1:] == [2, 10, 300]])
    assert_array_equal(loaded.distances(X), som.distances(encoded))
    assert_array_equal(loaded.predict(X), som.predict(data))
    assert_array_equal(loaded.impute(X), X)


def test_levels_keep_their_type_and_exact_value(rng):
    frame = pd.DataFrame(
        {
            "flag": [True, False] * 15,
            "hash": [2**60 + 1, 2**60 + 2] * 15,
            "band": pd.cut(np.arange(30), [-1, 9, 30]),
            "empty": pd.Series([None] * 30, dtype="str"),
        }
    )
    som = somite.SOM((2, 2), sigma=0.1, categorical=["flag", "hash"]).fit(frame)
    assert som.categories_ == {
        "flag": [False, True],
        "hash": [str(2**60 + 1), str(2**60 + 2)],
        "band": ["(-1, 9]", "(9, 30]"],
        "empty": [],
    }
    assert som.impute(frame)["hash"].tolist() == frame["hash"].astype(str).tolist()
    assert_array_equal(som.predict(frame.assign(empty="new")), som.predict(frame))


@every_frame
def test_impute_and_quantize_return_frames_with_levels(frame, convert):
    frame = frame.assign(age=frame["age"].astype(int))
    data = convert(frame)
    som = somite.SOM((4, 4), scale="standard").fit(data)
    vectors = som.codebook_.reshape(-1, 7)[som.predict(data)]
    cities = np.array(CITIES)[vectors[:, 1:4].argmax(axis=1)]
    imputed, quantized = som.impute(data), som.quantize(data)
    assert type(imputed) is type(quantized) is type(data)
    imputed, quantized = pa.table(imputed).to_pandas(), pa.table(quantized).to_pandas()
    assert list(imputed) == list(frame)
    assert quantized["city"].tolist() == cities.tolist()
    assert_array_equal(quantized["income"], vectors[:, 4])
    assert (
        imputed["city"].tolist() == np.where(frame["city"].isna(), cities, frame["city"]).tolist()
    )
    assert_array_equal(imputed["income"], frame["income"].fillna(pd.Series(vectors[:, 4])))
    assert imputed["age"].equals(frame["age"])


def test_chunks_and_dask_find_levels_of_every_chunk(frame):
    dataframe = pytest.importorskip("dask.dataframe")
    frame = frame.sort_values("city", na_position="first").set_axis(range(1000, 1300))
    parts = [frame[:20].assign(city=np.nan), frame[20:120], pl.from_pandas(frame[120:])]
    expected = somite.SOM((4, 4), epochs=2).fit(frame)
    assert expected.impute(frame).index.equals(frame.index)
    for source in (somite.Chunks(lambda: parts), dataframe.from_pandas(frame, 3)):
        som = somite.SOM((4, 4), epochs=2).fit(source)
        assert som.categories_ == expected.categories_
        assert_same_map(som, expected, 1e-9)
        assert_array_equal(expected.predict(source), expected.predict(frame))
        imputed = expected.impute(source)
        imputed = imputed.compute() if hasattr(imputed, "compute") else imputed
        assert imputed.values.tolist() == expected.impute(frame).values.tolist()


def test_weights_equal_repeated_rows_also_for_levels(frame, rng):
    weights = rng.integers(3, size=len(frame))
    frame.loc[weights == 0, "city"] = "Rome"
    expected = somite.SOM((4, 4)).fit(frame.loc[frame.index.repeat(weights)])
    for source in (frame, somite.Chunks(lambda: [frame[:100], frame[100:]])):
        som = somite.SOM((4, 4)).fit(source, sample_weight=weights)
        assert som.categories_ == expected.categories_
        assert_same_map(som, expected, 1e-9)


def test_saved_pickled_and_continued_maps_keep_encoding(frame, tmp_path):
    som = somite.SOM((4, 4), epochs=4, feature_weight={"plan": 2}).fit(frame)
    som.fit_clusters(frame, 3).fit_outlier_threshold(frame)
    som.save(tmp_path / "map.som", training_state=True)
    batch = frame[frame["city"] == "Oslo"]
    for restored in (somite.load(tmp_path / "map.som"), pickle.loads(pickle.dumps(som))):
        assert_array_equal(restored.distances(frame), som.distances(frame))
        assert_array_equal(restored.predict_cluster(batch), som.predict_cluster(batch))
        assert_array_equal(restored.predict_outlier(frame), som.predict_outlier(frame))
        assert_same_map(restored.partial_fit(batch), copy.copy(som).partial_fit(batch))
        assert_allclose(restored.distances(frame), compute_distances(restored, frame))
    somite.SOM(init=som).fit(batch).save(tmp_path / "continued.som")
    assert somite.load(tmp_path / "continued.som").init.categories_ == som.categories_
    stopped = somite.SOM(**som.get_params()).fit(frame, callback=lambda _, t: t == 2)
    assert_same_map(stopped.fit(frame, resume=True), som)


def test_one_row_is_matched_by_name_or_position(frame):
    som = somite.SOM((4, 4)).fit(frame)
    for index in (0, 1):  # Row 0 has missing values.
        row = frame.iloc[index]
        for single in (row[::-1], row[::-1].to_dict(), row.tolist(), row.to_numpy()):
            assert_array_equal(som.distances(single), som.distances(frame)[[index]])
    assert som.impute(frame.iloc[0].to_dict())["city"] == [som.impute(frame)["city"][0]]
    assert som.impute(frame.iloc[0]).equals(som.impute(frame[:1]))
    with pytest.raises(ValueError, match="lacks 1 of the map's columns: 'plan'"):
        som.predict({"age": 1, "city": "Oslo", "income": 3})


@pytest.mark.parametrize(
    ("values", "parameters", "error", "message"),
    [
        ([" ", *map(str, np.arange(1199) / 4)], {}, TypeError, "'bad'.*numbers, but also ' '"),
        (["2024-01-31", "3 Feb 2024"] * 600, {}, TypeError, "'bad'.*mostly dates"),
        ([f"v{i % 1001}" for i in range(1200)], {}, ValueError, "'bad' has more than 1,000"),
        ([f"id{i}" for i in range(20)], {}, ValueError, "'bad' has 20 values that are all"),
        ([[1, 2], [1]], {}, ValueError, "'bad' has lists of 1 and of 2"),
        ([1, np.inf], {"categorical": ["bad"]}, ValueError, "'bad' has an infinite"),
        ([1, np.inf], {}, ValueError, "row 1, column 'bad' is infinite"),
        ([1, 2], {"categorical": ["absent"]}, ValueError, "categorical names.*'absent'"),
        ([1, 2], {"categorical": [2]}, ValueError, "index 2, but X has 2 columns"),
        ([1, 2], {"categorical": [True, False]}, TypeError, "names or indices, not True"),
        ([1, 2], {"feature_weight": [1, 1, 1]}, ValueError, "3 values, but the data has 2"),
    ],
)
def test_bad_column_error_names_it_and_keeps_map(frame, values, parameters, error, message):
    som = somite.SOM((2, 2), epochs=1).fit(frame)
    expected = som.distances(frame)
    bad = pd.DataFrame({"kind": ["a", "b"] * (len(values) // 2), "bad": values})
    with pytest.raises(error, match=message):
        som.set_params(**parameters).fit(bad)
    assert_array_equal(som.distances(frame), expected)


def test_unsupported_combinations_are_named(frame):
    sparse = pytest.importorskip("scipy.sparse")
    for X in (sparse.eye(4, format="csr"), np.zeros((4, 2, 2))):
        with pytest.raises(ValueError, match="categorical does not apply"):
            somite.SOM(categorical=[0]).fit(X)
    with pytest.raises(TypeError, match="'plan' has different types"):
        somite.SOM().fit(somite.Chunks(lambda: [frame, frame.assign(plan=1.0)]))
    with pytest.raises(TypeError, match="'age' contains text, not numbers"):
        somite.SOM((2, 2)).fit(frame).predict(frame.assign(age="old"))


def test_memory_does_not_grow_with_rows_times_levels(rng):
    codes = rng.integers(500, size=40_000)
    frame = pd.DataFrame({"x": rng.random(len(codes)), "code": pd.Categorical(codes)})
    tracemalloc.start()
    som = somite.SOM((2, 2), epochs=1).fit(frame)
    som.fit_outlier_threshold(frame[:9000]).predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9000 * 500


@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_list_column_is_one_source_column(rng, Frame):
    X = rng.random((60, 4))
    X[5, :3] = np.nan
    lists = [None if index == 5 else row[:3].tolist() for index, row in enumerate(X)]
    data = Frame({"vector": lists, "x": X[:, 3]})
    som = somite.SOM((3, 3), feature_weight={"vector": 4}).fit(data)
    assert_same_map(som, somite.SOM((3, 3), feature_weight=[4, 4, 4, 1]).fit(X))
    assert som.encoded_feature_names_.tolist() == ["vector[0]", "vector[1]", "vector[2]", "x"]
    assert_array_equal(som.distances({"x": X[0, 3], "vector": X[0, :3]}), som.distances(X[:1]))
    assert_array_equal(som.distances(data[5:6]), som.distances(X[5:6]))
    with pytest.raises(ValueError, match="'vector' has lists of 2 values, expected 3"):
        som.predict(Frame({"vector": [[1.0, 2.0]], "x": [0.5]}))
    mixed = Frame({"vector": lists, "kind": ["a", "b"] * 30})
    imputed = somite.SOM((3, 3)).fit(mixed).impute(mixed)
    assert_array_equal(pa.table(imputed)["vector"][:5].to_pylist(), X[:5, :3])


def test_fixed_size_list_columns_match_array(rng):
    X = rng.random((40, 3), np.float32)
    expected = somite.SOM((3, 3)).fit(X[3:])
    table = pa.table({"vector": pa.FixedSizeListArray.from_arrays(X.ravel(), 3)})
    for data in (table, pl.from_arrow(table), table.to_pandas()):
        assert_same_map(somite.SOM((3, 3)).fit(data[3:]), expected)


def test_analyses_and_measures_read_categories(frame):
    from somite import metrics

    frame["zip"] = frame["city"].map({"Lima": 7, "Oslo": 8, "Zürich": 9})
    som = somite.SOM((4, 4), scale="standard", categorical="zip").fit(frame).fit_clusters(frame, 3)
    clusters = som.predict_cluster(frame)
    table = som.describe_clusters(frame.assign(other=1.0)).set_index(["cluster", "column", "level"])
    assert set(table.index.get_level_values("column")) == {*frame, "other"}
    expected = (frame["city"] == "Oslo").where(frame["city"].notna()).groupby(clusters).mean()
    for key in (("city", "Oslo"), ("zip", "8")):
        assert_allclose([table["value"][cluster, *key] for cluster in range(3)], expected.tolist())
    assert_allclose(som.aggregate(frame, by="cluster")[:, 2], expected.tolist())
    assert som.count_groups(frame, frame["plan"]).to_numpy().sum() == len(frame)
    assert 0.5 < metrics.trustworthiness(som, frame) <= 1


def test_estimators_take_mixed_frames(frame):
    estimators = pytest.importorskip("somite.sklearn")
    frame = frame.dropna()
    batch, labels = frame[frame["city"] == "Oslo"], frame["city"]
    expected = somite.SOM((4, 4), scale="standard").fit(frame)
    parameters = {"shape": (4, 4), "scale": "standard"}
    transformer = estimators.SOMTransformer(**parameters).fit(frame)
    assert_array_equal(transformer.transform(batch), expected.transform(batch))
    for label_weight in (0, 1):
        classifier = estimators.SOMClassifier(**parameters, label_weight=label_weight)
        assert classifier.fit(frame, labels).score(frame, labels) > 0.95
        assert classifier.som_.categories_ == expected.categories_
    clusterer = estimators.SOMClusterer(**parameters, n_clusters=3).fit(frame)
    assert_array_equal(clusterer.predict(frame), clusterer.labels_)
    detector = estimators.SOMOutlierDetector(**parameters, categorical=[1, 3])
    assert detector.fit(frame.to_numpy()).predict([[900.0, "Oslo", 500.0, "pro"]]) == -1


def test_categorical_integers_are_names_if_the_frame_has_them(rng):
    table = pd.DataFrame({1: rng.random(30), 2: np.arange(30) % 2, 3: np.arange(30) % 3})
    assert somite.SOM((2, 2), categorical=[2]).fit(table).categories_ == {"2": [0, 1]}


def test_numbers_match_the_text_levels_that_spell_them_or_raise():
    table = pd.DataFrame({"zip": ["01", "02", "1.50"] * 4, "city": ["Oslo", "Rome"] * 6})
    som = somite.SOM((2, 3), categorical=["zip"]).fit(table)
    assert_array_equal(som.distances(table.astype({"zip": float})), som.distances(table))
    assert_array_equal(
        som.distances(table.assign(city=np.nan)), som.distances(table.assign(city=""))
    )
    with pytest.raises(TypeError, match="column 'city' contains numbers, not levels"):
        som.predict(table.assign(city=[0, 1] * 6))


@pytest.mark.parametrize(("fit_dtype", "query_dtype"), [("f4", "f8"), ("f8", "f4")])
def test_fractional_codes_match_across_float_types(fit_dtype, query_dtype):
    frame = pd.DataFrame({"dose": [0.1, 0.2, 0.7] * 10})
    som = somite.SOM((1, 3), categorical=["dose"]).fit(frame.astype(fit_dtype))
    expected = som.predict(frame.astype(fit_dtype))
    assert expected.min() >= 0
    assert_array_equal(som.predict(frame.astype(query_dtype)), expected)
    assert som.predict(pd.DataFrame({"dose": [0.3]})) == [-1]
