"""Layers: their distance, their normalizers, and the prediction of one from the others."""

import json

import numpy as np
import pandas as pd
import pytest
from metric_reference import assert_search_is_exact, compute_layer_distances
from numpy.testing import assert_allclose, assert_array_equal

import somite
from somite import SOM, Layer

METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", "tanimoto", "dtw"]


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.random((60, 4)), columns=list("abcd"))


def test_distance_of_worked_example():
    layers = [Layer([0, 1], weight=2, normalizer=5), Layer([2], "manhattan", normalizer=4)]
    som = SOM.from_codebook([[[0.0, 0, 0]]], layers=layers)
    assert_allclose(som.layer_scale_, [0.4, 0.25])
    rows = [[3, 4, -2], [3, np.nan, -2], [np.nan, np.nan, -2], [np.nan] * 3]
    assert_allclose(som.distances(rows)[:, 0], [10 + 0.5, 7.2 + 0.5, 0.5, np.nan])


@pytest.mark.parametrize("metric", METRICS)
def test_search_is_exact_for_each_layer_metric(rng, metric):
    rows = rng.random((40, 9)) * [1, 1, 1, 1, 1, 1, 100, 1, 1]
    rows[5, :6], rows[6, :6] = 0, 0.1
    rows[10:][rng.random((30, 9)) < 0.3] = np.nan
    codebook = rng.random((10, 21, 9))
    codebook[0, 1, :6], codebook[0, 2, :6], codebook[9] = 0, 0.3, codebook[8]
    weights = [2] * 9 if metric == "dtw" else rng.random(9)
    layers = [Layer([4, 2, 0, 1, 3, 5], metric, 3), Layer([6, 7, 8])]
    assert_search_is_exact(SOM.from_codebook(codebook, layers=layers, feature_weight=weights), rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("offset", "normalizer"), [(0, 1), (1000, 1e-6), (0, 1e6), (0, 1e-30)])
def test_euclidean_and_manhattan_layers_resolve_near_ties(rng, dtype, offset, normalizer):
    units = (rng.normal(size=(300, 3)) @ rng.normal(size=(3, 70)) + offset).astype(dtype)
    units[-50:] = units[0]
    is_l1 = np.isin(np.arange(70), [*range(66), 68])
    layers = [
        Layer(np.flatnonzero(is_l1), "manhattan", normalizer=normalizer),
        Layer(np.flatnonzero(~is_l1), normalizer=0.1),
    ]

    def compute_distances(rows):
        differences = np.abs(rows[:, None].astype(np.float64) - units)
        squares = (differences[..., ~is_l1] ** 2).sum(axis=2)
        return differences[..., is_l1].sum(axis=2) / normalizer + squares / 0.1

    neighbors = units[np.argsort(compute_distances(units[:60]), axis=1)[:, 1]]
    fractions = np.resize([0.5 + 1e-9, 0.5 - 1e-7, 0.5 + 1e-5, 0, 30], (60, 1))
    rows = units[:60] + fractions * (neighbors.astype(np.float64) - units[:60])
    expected = np.argsort(compute_distances(rows), axis=1, kind="stable")
    som = SOM.from_codebook(units.reshape(15, 20, 70), layers=layers)
    assert_array_equal(som.predict(rows), expected[:, 0])
    distances, nearest = som.nearest(rows, 2)
    assert_array_equal(nearest[:, 0], expected[:, 0])
    assert_array_equal(distances, np.sort(som.distances(rows), axis=1)[:, :2])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("row_count", "tolerance"), [(100, 1e-9), (400, 0.1)])
def test_normalizer_is_mean_distance_between_rows(rng, metric, row_count, tolerance):
    rows = rng.random((row_count, 5)) * 50
    layers = [Layer([0, 1, 2, 3], metric, 3), Layer([4])]
    som = SOM((2, 2), epochs=1, layers=layers, scale="standard").fit(rows)
    mean = compute_layer_distances(metric, rows[:, :4], rows[:, :4], som.scale_[:4]).mean()
    assert_allclose(som.layer_scale_, [3 / mean, 1 / 2], rtol=tolerance)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "tanimoto"])
def test_map_does_not_depend_on_the_magnitude_of_a_layer(frame, metric):
    som = SOM((3, 4), layers=[Layer(["a", "b"], metric), Layer(["c", "d"])])
    factors = np.array([2.0**-30, 2.0**-30, 2.0**30, 2.0**30])
    expected = som.fit(frame).codebook_ * factors
    assert_allclose(som.fit(frame * factors).codebook_, expected)


def test_constant_layer_has_normalizer_one(frame):
    frame = frame.assign(c=0.1 * 3, d=np.where(frame.a < 0.5, 0.3, 0.1 * 3))
    layers = [Layer("a"), Layer("b", "cosine", 2), Layer("c", "manhattan", 3), Layer("d", weight=4)]
    assert_array_equal(SOM((2, 2), layers=layers).fit(frame).layer_scale_[1:], [2, 3, 4])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_empty_layer_is_normalized_by_its_first_values(frame, metric):
    layers = [Layer(["a", "b"]), Layer(["c", "d"], metric)]
    expected = SOM((2, 2), layers=layers).fit(frame).layer_scale_
    som = SOM((2, 2), layers=layers).fit(frame.assign(c=np.nan, d=np.nan))
    assert_allclose(som.partial_fit(frame).partial_fit(frame * 9).layer_scale_, expected)


def test_impute_predicts_a_missing_layer(rng):
    x = rng.random((500, 2))
    rows = np.c_[x, 1000 * x.sum(axis=1)]
    som = SOM((12, 12), layers=[Layer([0, 1]), Layer([2])]).fit(rows)
    predicted = som.impute(np.c_[x, np.full(500, np.nan)])[:, 2]
    winners = SOM.from_codebook(som.codebook_[..., :2]).predict(x)
    assert_array_equal(predicted, som.codebook_[..., 2].ravel()[winners])
    assert np.std(predicted - rows[:, 2]) < 0.15 * np.std(rows[:, 2])


def test_columns_can_be_names_indices_or_slices_and_load_as_names(frame, tmp_path):
    named = [Layer(["a", "b"], "manhattan"), Layer(["c", "d"], weight=2.0)]
    som = SOM((3, 3), layers=named).fit(frame)
    for columns in slice(2), np.arange(2), frame.columns[:2], iter("ab"):
        layers = [Layer(columns, "manhattan"), Layer((-2, "d"), weight=2)]
        assert_array_equal(SOM((3, 3), layers=layers).fit(frame).codebook_, som.codebook_)
    som.save(tmp_path / "map.som")
    loaded = somite.load(tmp_path / "map.som")
    assert loaded.layers == named
    assert_array_equal(loaded.layer_scale_, som.layer_scale_)
    assert_array_equal(loaded.predict(frame[list("dcba")]), som.predict(frame))


@pytest.mark.parametrize("columns", [[1, 2], [2001, 2002]])
def test_integers_are_names_if_all_of_them_are_names(frame, columns):
    frame = frame.set_axis(["a", 2001, 2002, 1], axis=1)
    layers = [Layer(columns), Layer(["a", "1"], weight=2)]
    expected = SOM((2, 2), layers=[Layer([1, 2]), Layer([0, 3], weight=2)]).fit(frame.to_numpy())
    assert_array_equal(SOM((2, 2), layers=layers).fit(frame).codebook_, expected.codebook_)


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"layers": [Layer(list("abc")), Layer(list("cd"))]}, ValueError, "overlap.*column 'c'"),
        ({"layers": [Layer(list("abcd")), Layer("e")]}, ValueError, "unknown column 'e'"),
        ({"layers": [Layer(range(5))]}, ValueError, "unknown column 4"),
        ({"layers": [Layer(list("abd"))]}, ValueError, "column 'c' is in no layer"),
        ({"layers": [Layer(range(4)), Layer([])]}, ValueError, "layer 1 has no columns"),
        ({"layers": []}, ValueError, "layers is empty"),
        ({"layers": [list("abcd")]}, TypeError, "list of somite.Layer"),
        ({"layers": [Layer([True] * 4)]}, TypeError, "not booleans"),
        ({"layers": [Layer(range(4), "hamming")]}, ValueError, "metric must be one of"),
        ({"layers": [Layer(range(4), np.subtract)]}, TypeError, "layer's metric must be a string"),
        ({"layers": [Layer(range(4), "callable")]}, ValueError, "cannot have metric 'callable'"),
        ({"layers": [Layer(range(4), weight=0)]}, ValueError, "weight of layer 0 must be positive"),
        ({"layers": [Layer(range(4), normalizer=np.nan)]}, ValueError, "normalizer of layer 0"),
        ({"layers": [Layer(range(4))], "metric": "cosine"}, ValueError, "layers cannot be comb"),
        ({"layers": [Layer(range(4))], "dtw_window": 1}, ValueError, "applies to metric 'dtw'"),
    ],
)
def test_invalid_layers_raise_and_keep_the_map(frame, parameters, error, message):
    som = SOM((2, 2)).fit(frame)
    expected = som.distances(frame)
    with pytest.raises(error, match=message):
        som.set_params(**parameters).fit(frame)
    assert_array_equal(som.distances(frame), expected)
    assert not hasattr(som, "layer_scale_")


def test_fit_from_layered_map_requires_layers_and_applies_new_weights(frame):
    som = SOM((2, 2), layers=[Layer(["a", "b"]), Layer(["c", "d"])]).fit(frame)
    with pytest.raises(ValueError, match="the map given as init has layers"):
        SOM(init=som).fit(frame)
    refitted = SOM(init=som, layers=[Layer(["a", "b"], weight=3), Layer(["c", "d"])]).fit(frame * 2)
    assert_allclose(refitted.layer_scale_, som.layer_scale_ * [3, 1])


def test_command_line_trains_layers_and_passes_them_to_a_later_fit(run_cli, frame):
    frame.to_csv("table.csv", index=False)
    train = "train table.csv -o m.som --shape 3x3"
    run_cli(f"{train} --layer a --layer 1-3:dtw:2.5 --dtw-window 2")
    layers = [Layer(["a"]), Layer(["b", "c", "d"], "dtw", 2.5)]
    expected = SOM((3, 3), layers=layers, dtw_window=2, scale="standard").fit(frame)
    assert_allclose(somite.load("m.som").distances(frame), expected.distances(frame), rtol=1e-4)
    run_cli("train table.csv -o next.som --init m.som")
    parameters = json.loads(run_cli("info next.som --json").out)["parameters"]
    assert parameters["layers"] == ["a:euclidean:1", "b,c,d:dtw:2.5"]
    assert parameters["dtw_window"] == 2
    assert "no column matches 'a:hamming'" in run_cli(f"{train} --layer a:hamming", 1).err
    assert "column 'c' is in no layer" in run_cli(f"{train} --layer a,b", 1).err
    run_cli(f"{train} --metric tanimoto")
    assert_array_equal(somite.load("m.som").scale_, 1)


@pytest.fixture
def mixed_frame(frame):
    colors = np.array(["blue", "green", "red"])[(frame.a * 3).astype(int)]
    return frame[["a", "b"]].assign(color=colors, c=frame.c, series=list(frame.to_numpy()))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_categorical_column_counts_once_in_its_layer(mixed_frame, metric):
    layers = [Layer(["a", "b", "series"]), Layer(["c", "color"], metric)]
    som = SOM((3, 3), layers=layers).fit(mixed_frame)
    units, scale = som.codebook_.reshape(9, 10), som.scale_
    row = mixed_frame[:1].assign(a=np.nan, b=np.nan, series=[np.full(4, np.nan)])
    power = 2 if metric == "euclidean" else 1
    indicators = row.color.to_numpy() == ["blue", "green", "red"]
    color_terms = (np.abs((indicators - units[:, 2:5]) * scale[2:5]) ** power).sum(axis=1)
    c_terms = np.abs(row.c[0] - units[:, 5]) ** power
    for query, expected in [
        (row, color_terms + c_terms),
        (row.assign(color="unseen"), 2 * c_terms),
        (row.assign(c=np.nan), 2 * color_terms),
    ]:
        assert_allclose(som.distances(query)[0], som.layer_scale_[1] * expected)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_categorical_layer_is_predicted_and_saved(mixed_frame, algorithm, tmp_path):
    layers = [Layer(["color"], "tanimoto"), Layer(["a", "b", "c"]), Layer(["series"], "dtw")]
    som = SOM((5, 5), layers=layers, algorithm=algorithm).fit(mixed_frame)
    som.fit_clusters(mixed_frame, 3).fit_outlier_threshold(mixed_frame).save(tmp_path / "map.som")
    loaded = somite.load(tmp_path / "map.som")
    assert loaded.layers == layers
    assert_array_equal(loaded.distances(mixed_frame), som.distances(mixed_frame))
    assert 0 < loaded.outlier_threshold_ < 3
    predicted = loaded.partial_fit(mixed_frame).impute(mixed_frame.assign(color=None)).color
    assert np.mean(predicted == mixed_frame.color) > 0.8
    refitted = SOM(init=loaded, layers=layers).fit(mixed_frame)
    assert_array_equal(refitted.layer_scale_, som.layer_scale_)


def test_dtw_on_categorical_column_raises(mixed_frame):
    with pytest.raises(ValueError, match="'dtw' needs numbers, but column 'color=blue'"):
        SOM((2, 2), metric="dtw").fit(mixed_frame)


def test_indicator_multiplier_does_not_depend_on_other_layers(mixed_frame):
    layers = [Layer(["a", "color"]), Layer(["b", "c", "series"])]
    som = SOM((2, 2), layers=layers).fit(mixed_frame.assign(b=mixed_frame.b * 1e6))
    assert_allclose(som.scale_[2:5], np.std(mixed_frame.a.to_numpy()))


def test_correlation_layer_with_one_column_raises(frame):
    with pytest.raises(ValueError, match="'correlation' needs 2 or more columns, but column 3"):
        SOM((2, 2), layers=[Layer(range(3)), Layer(3, "correlation")]).fit(frame)


def test_dtw_on_several_channels_raises(rng):
    series = rng.random((20, 8, 2))
    assert SOM((2, 2), metric="dtw").fit(series[..., :1]).feature_shape_ == (8, 1)
    with pytest.raises(ValueError, match="'dtw' needs rows with one dimension"):
        SOM((2, 2), metric="dtw").fit(series)


def test_command_line_standardizes_only_the_layers_that_need_it(run_cli, frame):
    frame.assign(b=frame.b * 1000).to_csv("table.csv", index=False)
    run_cli("train table.csv -o m.som --layer a,b --layer c,d:cosine --feature-weight 1,1,1,4")
    expected = [1 / frame.a.std(ddof=0), 1e-3 / frame.b.std(ddof=0), 1, 2]
    assert_allclose(somite.load("m.som").scale_, expected, rtol=1e-5)
