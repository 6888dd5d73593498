"""What is specific to the Tanimoto, DTW and callable metrics."""

import threading

import numpy as np
import pytest
from metric_reference import (
    assert_search_is_exact,
    compute_canberra,
    compute_distances,
    find_warping_path,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import somite
from somite import SOM, Layer


def test_tanimoto_of_bits_is_jaccard_with_ties_to_lowest_index(rng):
    rows, units = rng.random((50, 150)) < 0.03, rng.random((70, 150)) < 0.03
    rows[0] = units[40] = False
    som = SOM.from_codebook(units.astype(np.float32), shape=(7, 10), metric="tanimoto")
    assert_allclose(som.distances(rows), cdist(rows, units, "jaccard"), atol=1e-15)
    for query in rows, sparse.csr_array(rows):
        assert_array_equal(som.predict(query), compute_distances(som, rows).argmin(axis=1))
        assert_search_is_exact(som, rows, query)


@pytest.mark.parametrize("spread", [1e-9, 1e-2, 10])
@pytest.mark.parametrize("magnitude", [1e-90, 1, 1e120])
def test_tanimoto_filter_keeps_the_nearest_of_close_units(rng, spread, magnitude):
    rows = (rng.random((60, 80)) < 0.1) * rng.lognormal(0, 3, (60, 80))
    rows[:10] *= np.logspace(-6, 6, 10)[:, None]
    units = rng.random((10, 80)).repeat(30, axis=0) * (1 + spread * rng.random((300, 80)))
    units[rng.random(300) < 0.3, :60] = 0
    som = SOM.from_codebook(
        units * magnitude, shape=(15, 20), metric="tanimoto", feature_weight=np.arange(80) % 5
    )
    assert_search_is_exact(som, rows * magnitude)
    assert_array_equal(*(som.nearest(f(rows * magnitude)) for f in (np.array, sparse.csr_array)))


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble", "triangle"])
def test_tanimoto_units_are_never_negative(rng, neighborhood):
    rows = (rng.random((200, 20)) < 0.1) * rng.random(20)
    som = SOM((64, 64), metric="tanimoto", neighborhood=neighborhood, epochs=2, sigma=(40, 15))
    som.fit(rows, callback=lambda snapshot, _: snapshot.codebook_.min() < 0)
    assert som.codebook_.min() >= 0


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "parameters", [{"metric": "tanimoto"}, {"layers": [Layer([0]), Layer([1, 2], "tanimoto")]}]
)
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_negative_value_under_tanimoto_raises_and_keeps_the_map(
    rng, convert, parameters, algorithm
):
    rows = rng.random((20, 3))
    som = SOM((2, 2), algorithm=algorithm, **parameters).fit(rows)
    expected = som.codebook_.copy()
    rows[13, 2] = -0.5
    for method in som.predict, som.distances, som.partial_fit:
        with pytest.raises(ValueError, match=r"row 13 has the negative value -0\.5 in column 2"):
            method(convert(rows))
    with pytest.raises(ValueError, match=r"negative value -0\.5 in column 2.*'tanimoto'"):
        som.fit(convert(rows))
    with pytest.raises(ValueError, match="the codebook has the negative value"):
        SOM.from_codebook(rows[None], **parameters)
    with pytest.raises(ValueError, match="init has the negative value"):
        SOM(init=rows[None], **parameters).fit(np.abs(rows))
    assert_array_equal(som.codebook_, expected)


@pytest.mark.parametrize("metric", ["tanimoto", "dtw"])
def test_distance_overflow_raises(metric):
    som = SOM.from_codebook(np.eye(3)[None], metric=metric)
    for method in som.predict, som.distances:
        with pytest.raises(ValueError, match="row 1 is too far"):
            method([[0, 0, 1], [0, 0, 1e200]])


def test_dtw_of_worked_example():
    rows, units = [[0, 0, 3, 0, 4]], [[[0.0, 3, 0, 0, 0]]]
    for window, expected in (0, np.sqrt(34)), (1, 4), (2**62, 4):
        som = SOM.from_codebook(units, metric="dtw", dtw_window=window)
        assert som.distances(rows)[0, 0] == expected


@pytest.mark.parametrize(("length", "window"), [(1, None), (25, None), (12, 0), (12, 3), (9, 20)])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_dtw_search_is_exact(rng, length, window, offset):
    series = rng.integers(-2, 3, (130, length)).cumsum(axis=1) + float(offset)
    rows = series[:40].copy()
    rows[20:][rng.random((20, length)) < 0.2] = np.nan
    som = SOM.from_codebook(series[30:], shape=(10, 10), metric="dtw", dtw_window=window)
    assert_search_is_exact(som, rows, k=20)


def test_dtw_batch_epoch_averages_the_values_aligned_to_the_winners(rng):
    rows, units, weights = rng.normal(size=(12, 8)), rng.normal(size=(3, 8)), rng.random(12)
    rows[0, 2:4] = np.nan
    start = SOM.from_codebook(units[None], metric="dtw", dtw_window=2)
    sums, counts = np.zeros((2, 3, 8))
    for row, weight, winner in zip(rows, weights, start.predict(rows), strict=True):
        influence = np.exp(-((np.arange(3) - winner) ** 2) / 2)
        for i, j in find_warping_path(row, units[winner], 2):
            if not np.isnan(row[i]):
                sums[:, j] += weight * influence * row[i]
                counts[:, j] += weight * influence
    som = SOM(init=units[None], metric="dtw", dtw_window=2, epochs=1, sigma=1)
    assert_allclose(som.fit(rows, sample_weight=weights).codebook_[0], sums / counts)


@pytest.mark.parametrize("metric", ["dtw", "tanimoto", compute_canberra])
def test_online_steps_follow_the_sequential_rule(rng, metric):
    rows, units = rng.random((15, 6)), rng.random((40, 6))
    rows[3, 1] = np.nan
    schedule = {"order": "given", "epochs": 1, "sigma": 1, "learning_rate": 0.3}
    som = SOM(init=units[None], metric=metric, algorithm="online", **schedule).fit(rows)
    for row in rows:
        winner = compute_distances(som, row[None], units).argmin()
        target = row
        if metric == "dtw":
            i, j = np.transpose(find_warping_path(row, units[winner], 1))
            target = np.ma.masked_invalid(np.where(j == np.c_[:6], row[i], np.nan)).mean(axis=1)
        rates = 0.3 * np.exp(-((np.arange(40) - winner) ** 2) / 2)
        units = units + rates[:, None] * np.nan_to_num(np.ma.filled(target, np.nan) - units)
    assert_allclose(som.codebook_[0], units, atol=1e-6)


def test_dtw_unit_keeps_a_peak_that_the_plain_mean_flattens():
    rows = np.eye(20)[7:13]
    som = SOM((1, 1), metric="dtw", dtw_window=6, init=rows[None, :1] * 0.8).fit(rows)
    assert_array_equal(som.codebook_[0, 0], rows[0])


@pytest.mark.parametrize(("scale", "get_spread"), [("standard", np.std), ("range", np.ptp)])
def test_dtw_series_has_one_multiplier(rng, scale, get_spread):
    rows = rng.normal(size=(30, 6)).cumsum(axis=1)
    som = SOM((2, 2), metric="dtw", scale=scale).fit(rows)
    assert_allclose(som.scale_, 1 / get_spread(rows))


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"metric": "dtw", "dtw_window": -1}, ValueError, "dtw_window must be at least 0"),
        ({"metric": "dtw", "dtw_window": 0.1}, TypeError, "dtw_window must be"),
        ({"dtw_window": 2}, ValueError, "dtw_window applies to metric 'dtw' only"),
        ({"metric": "dtw", "feature_weight": [1, 1, 2, 1, 1]}, ValueError, "'dtw'.*feature_weight"),
        ({"metric": "callable"}, ValueError, "callable, which must be passed"),
    ],
)
def test_invalid_metric_parameters_raise(X, parameters, error, message):
    with pytest.raises(error, match=message):
        SOM((2, 2), **parameters).fit(X)


def test_callable_euclidean_gives_the_builtin_map_on_the_calling_thread(X):
    threads = set()

    def compute_euclidean(rows, units):
        threads.add(threading.get_ident())
        distances = cdist(rows, units)
        rows[:] = units[:] = 0  # The arguments are the callable's own.
        return distances

    expected = SOM((5, 8), scale="standard").fit(X)
    som = SOM((5, 8), scale="standard", metric=compute_euclidean, n_threads=4).fit(X)
    assert_allclose(som.codebook_, expected.codebook_)
    assert_allclose(som.umatrix(), expected.umatrix())
    assert_array_equal(som.predict(np.tile(X, (30, 1))), np.tile(expected.predict(X), 30))
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize(
    ("corrupt", "error", "message"),
    [
        (lambda d: d.T, ValueError, r"returned shape \(4, \d+\), expected"),
        (lambda d: d.sum(), ValueError, r"returned shape \(\), expected"),
        (lambda d: d * np.nan, ValueError, r"returned NaN for row \d+ and unit 0"),
        (lambda d: d + np.inf, ValueError, "returned inf"),
        (lambda d: -1 - d, ValueError, "expected a finite distance of at least 0"),
        (lambda d: d + 1j, TypeError, "array of real numbers"),
        (lambda _: None, TypeError, "not NoneType"),
        (lambda _: {}["key"], KeyError, "key"),
    ],
)
@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_failing_callable_raises_and_keeps_the_map(X, corrupt, error, message, algorithm):
    transforms = [np.asarray]
    som = SOM((2, 2), metric=lambda *pair: transforms[-1](cdist(*pair)), algorithm=algorithm)
    expected = som.fit(X[:20]).distances(X)
    transforms.append(corrupt)
    for method in som.fit, som.partial_fit, som.predict, som.distances:
        with pytest.raises(error, match=message):
            method(X)
    transforms.pop()
    assert_array_equal(som.distances(X), expected)


def test_callable_rounding_error_below_zero_is_zero(X):
    som = SOM.from_codebook(X[None, :3], metric=lambda rows, units: cdist(rows, units) - 1e-15)
    assert_array_equal(som.score_samples(X[:3]), 0)


def test_load_needs_the_callable_exactly_if_the_map_has_one(X, tmp_path):
    path = tmp_path / "map.som"
    SOM((2, 2), metric=cdist).fit(X).save(path)
    assert somite.load(path, metric=cdist).metric is cdist
    with pytest.raises(ValueError, match="metric is a callable, which must be passed as metric"):
        somite.load(path)
    with pytest.raises(TypeError, match="metric must be a callable"):
        somite.load(path, metric="euclidean")
    SOM((2, 2)).fit(X).save(path)
    with pytest.raises(ValueError, match="the map's metric is 'euclidean'"):
        somite.load(path, metric=cdist)
