"""The default settings give a usable map on small grids, rare groups and skewed weights."""

import itertools

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import somite

ALGORITHMS = ["batch", "online"]


def generate_clusters(row_count, column_count, cluster_count):
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 4, (cluster_count, column_count))
    noise = rng.standard_normal((row_count, column_count))
    return (centers[rng.integers(cluster_count, size=row_count)] + noise).astype(np.float32)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize(
    ("neighborhood", "cutoff"),
    [*itertools.product(reference.NEIGHBORHOODS, [None]), ("gaussian", 1)],
)
def test_two_units_converge_to_two_cluster_centers(rng, algorithm, toroidal, neighborhood, cutoff):
    X = rng.normal(0, 0.4, (300, 2)) + np.repeat([[-5, 0], [5, 0]], 150, axis=0)
    som = somite.SOM(
        (1, 2), toroidal=toroidal, algorithm=algorithm, neighborhood=neighborhood, cutoff=cutoff
    )
    assert_allclose(np.sort(som.fit(X).codebook_[0, :, 0]), [-5, 5], atol=0.35)


@pytest.mark.parametrize(("side", "expected"), [(2, 0.3), (3, 0.5), (9, 0.6), (15, 0.7), (40, 0.7)])
def test_default_final_sigma_grows_with_the_longer_side(X, side, expected):
    assert somite.SOM((2, side)).fit(X).history_["sigma"][-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("side", "epochs", "expected"), [(44, None, 11), (46, None, 23), (46, 10, 11.5)]
)
def test_large_map_with_default_epochs_starts_at_half_of_its_side(X, side, epochs, expected):
    assert somite.SOM((2, side), epochs=epochs).fit(X).history_["sigma"][0] == expected


@pytest.mark.parametrize("shape", [(1, 2), (2, 2), (1, 5), (3, 3), (1, 30), (10, 10)])
@pytest.mark.parametrize("toroidal", [False, True])
def test_bubble_from_a_random_start_does_not_collapse(rng, shape, toroidal):
    X = rng.random((1000, 2))
    som = somite.SOM(shape, toroidal=toroidal, neighborhood="bubble", init="random").fit(X)
    assert np.count_nonzero(som.hits(X)) >= 0.75 * np.prod(shape)


@pytest.fixture(scope="module")
def rows_with_distant_group():
    """The last 50 of 60,050 rows are 60 standard deviations from the first."""
    X = generate_clusters(60_000, 12, 20)
    group = X[0] + 60 / 12**0.5 + np.random.default_rng(1).standard_normal((50, 12))
    return np.vstack([X, group], dtype=np.float32)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("is_chunked", [False, True])
def test_small_distant_group_gets_a_unit(rows_with_distant_group, algorithm, is_chunked):
    X = rows_with_distant_group
    source = somite.Chunks(lambda: np.array_split(X, 3)) if is_chunked else X
    som = somite.SOM((12, 12), algorithm=algorithm).fit(source)
    assert som.quantization_error(X[-50:]) < 10
    without_group = somite.SOM((12, 12), algorithm=algorithm).fit(X[:-50])
    assert som.quantization_error(X[:-50]) < 1.03 * without_group.quantization_error(X[:-50])


@pytest.mark.parametrize(("algorithm", "stop"), [("batch", 18), ("online", 50_000)])
def test_resume_keeps_the_distant_group(rows_with_distant_group, tmp_path, algorithm, stop):
    X, every = rows_with_distant_group, None if algorithm == "batch" else stop
    som = somite.SOM((12, 12), algorithm=algorithm)
    expected = som.fit(X).codebook_
    som.fit(X, callback=lambda _, t: t == stop, callback_every=every).save(tmp_path / "map.som")
    assert_array_equal(somite.load(tmp_path / "map.som").fit(X, resume=True).codebook_, expected)


@pytest.mark.parametrize("order", ["shuffle", "random"])
def test_online_skewed_weights_match_repeated_rows(order):
    X = generate_clusters(10_000, 12, 20)
    weights = np.where(np.arange(len(X)) < 30, 1000, 1)
    som = somite.SOM((12, 12), algorithm="online", order=order)
    error = som.fit(X, sample_weight=weights).quantization_error(X, weights)
    assert error < 1.15 * som.fit(np.repeat(X, weights, axis=0)).quantization_error(X, weights)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("scale", [None, "standard", "range"])
def test_fill_values_raise_an_error_that_names_a_cell(algorithm, scale):
    X = generate_clusters(5000, 8, 10)
    X[100 * np.arange(1, 9), np.arange(8)] = 9.97e36
    som = somite.SOM((12, 12), algorithm=algorithm, scale=scale)
    with pytest.raises(ValueError, match=r"row 100, column 0 has the value 9.97e\+36"):
        som.fit(X)
    assert not hasattr(som, "codebook_")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fill_value_in_an_update_raises_and_keeps_the_map(rng, algorithm):
    X = rng.normal(size=(400, 3))
    som = somite.SOM((3, 3), algorithm=algorithm).fit(X)
    codebook = som.codebook_
    X[9, 1] = 9.97e36
    for train in som.partial_fit, somite.SOM(init=som, algorithm=algorithm).fit:
        with pytest.raises(ValueError, match="row 9, column 1 has the value"):
            train(X)
    assert_array_equal(som.codebook_, codebook)


def test_column_with_many_large_values_is_not_a_fill_value(rng):
    amounts = np.where(rng.random(2000) < 0.8, 0, rng.uniform(1e4, 2e5, 2000))
    X = np.column_stack([rng.random((2000, 3)), amounts])
    assert somite.SOM((10, 10)).fit(X).quantization_error(X) < 2000
