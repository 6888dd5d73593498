import sys

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from samples import (
    add_missing_values,
    assert_same_map,
    create_initial_codebook,
    generate_manifold,
    split_into_chunks,
)

import somite


@pytest.fixture(scope="module")
def large_table():
    """More rows than a fit keeps in memory, sorted so that early chunks are unrepresentative."""
    X = generate_manifold(300_000, 3)
    return X[np.argsort(X[:, 0])]


class PassCountingChunks(somite.Chunks):
    def __init__(self, X):
        super().__init__(split_into_chunks(X, len(X) // 7).make_iterator)
        self.passes = 0

    def __iter__(self):
        yield from super().__iter__()
        self.passes += 1


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_chunks_that_fit_in_memory_are_read_once_and_match_array_fit(X, algorithm):
    chunks = PassCountingChunks(X)
    som = somite.SOM(algorithm=algorithm).fit(chunks)
    assert chunks.passes == 1
    assert_same_map(som, somite.SOM(algorithm=algorithm).fit(X), 1e-9)


@pytest.mark.parametrize(("subsample", "passes"), [(True, 2), (False, 5)])
def test_large_chunks_are_read_once_for_survey_and_once_per_full_epoch(
    large_table, subsample, passes
):
    chunks = PassCountingChunks(large_table)
    somite.SOM((4, 4), epochs=4, subsample=subsample).fit(chunks)
    assert chunks.passes == passes


@pytest.mark.parametrize("scale", ["standard", "range"])
def test_full_epochs_with_weights_and_missing_values_match_array_fit(large_table, rng, scale):
    X, weights = add_missing_values(large_table, 0.05), rng.random(len(large_table))
    parameters = {
        "init": create_initial_codebook(X, (4, 5)),
        "epochs": 3,
        "subsample": False,
        "scale": scale,
    }
    expected = somite.SOM(**parameters).fit(X, sample_weight=weights)
    pairs = somite.Chunks(
        lambda: zip(np.array_split(X, 7), np.array_split(weights, 7), strict=True)
    )
    assert_same_map(somite.SOM(**parameters).fit(pairs), expected, 1e-9)
    assert_same_map(
        somite.SOM(**parameters).fit(split_into_chunks(X, 70_001), sample_weight=weights),
        expected,
        1e-9,
    )
    assert_allclose(expected.scale_, reference.compute_scale(X, scale, weights=weights))


def test_default_shape_and_initialization_use_all_chunks(large_table):
    som, expected = (
        somite.SOM(epochs=1).fit(X) for X in (split_into_chunks(large_table, 10_000), large_table)
    )
    assert_allclose(som.shape_, expected.shape_, rtol=0.05)
    assert som.history_["error"][0] == pytest.approx(expected.history_["error"][0], rel=0.05)


def test_online_training_reads_chunks_in_given_order(large_table):
    X = np.random.default_rng(0).permutation(large_table)
    parameters = {
        "algorithm": "online",
        "order": "given",
        "init": create_initial_codebook(X, (2, 3)),
    }
    streamed = somite.SOM(steps=400_000, **parameters).fit(split_into_chunks(X, 33_333))
    assert_same_map(streamed, somite.SOM(steps=400_000, **parameters).fit(X), 1e-6)


def test_online_training_shuffles_across_sorted_chunks(large_table):
    fits = [
        somite.SOM((6, 6), algorithm="online", epochs=2).fit(X)
        for X in (split_into_chunks(large_table, 9000), large_table)
    ]
    assert fits[0].quantization_error(large_table) < 1.05 * fits[1].quantization_error(large_table)


def test_every_query_and_measure_accepts_chunks(X, rng):
    som, chunks, weights = somite.SOM((4, 4)).fit(X), split_into_chunks(X, 70), rng.random(len(X))
    for name in [
        "predict",
        "transform",
        "distances",
        "quantize",
        "impute",
        "score_samples",
        "hits",
    ]:
        assert_array_equal(getattr(som, name)(chunks), getattr(som, name)(X))
    assert_array_equal(som.nearest(chunks, 3), som.nearest(X, 3))
    for measure in (som.quantization_error, som.topographic_error):
        assert measure(chunks, weights) == pytest.approx(measure(X, weights))


def test_empty_chunks_are_skipped_and_buffer_can_be_reused(X):
    def read_chunks():
        buffer = np.empty((100, 5))
        for start in range(0, 300, 100):
            yield from ([], X[:0], (X[:0], []))
            buffer[:] = X[start : start + 100]
            yield buffer

    som = somite.SOM((4, 4)).fit(somite.Chunks(read_chunks))
    assert_same_map(som, somite.SOM((4, 4)).fit(X), 1e-9)
    assert_array_equal(som.predict(somite.Chunks(read_chunks)), som.predict(X))


def test_chunks_of_mixed_dtypes_are_not_rounded(X):
    sparse = pytest.importorskip("scipy.sparse")
    parts = [X[:100].astype(np.int8), X[100:200] + 1e-9, sparse.csr_array(X[200:])]
    combined = np.vstack([*parts[:2], X[200:]])
    for order in (parts, parts[::-1]):
        som = somite.SOM((1, 1)).fit(somite.Chunks(lambda order=order: order))
        assert_allclose(som.codebook_[0, 0], combined.mean(0), rtol=1e-12)


def test_invalid_chunks_raise_and_leave_map_unchanged(X, large_table):
    som = somite.SOM((3, 3)).fit(X)
    before = som.codebook_.copy()
    one_pass_iterator, small_one_pass_iterator = iter(np.array_split(large_table, 3)), iter([X])
    lengths = iter([300_000, 290_000])

    def read_and_fail():
        yield X
        raise OSError("read failed")

    for source, error, cause in [
        (lambda: one_pass_iterator, ValueError, "pass"),
        (lambda: small_one_pass_iterator, ValueError, "pass"),
        (lambda: [large_table[: next(lengths)]], ValueError, "pass"),
        (lambda: [X, X[:, :4]], ValueError, "columns"),
        (lambda: [X, np.full((1, 5), np.inf)], ValueError, "row 300"),
        (lambda: [(X, np.ones(3))], ValueError, "3 values for 300 rows"),
        (list, ValueError, "no rows"),
        (read_and_fail, OSError, "read failed"),
    ]:
        with pytest.raises(error, match=cause):
            som.fit(somite.Chunks(source))
    with pytest.raises(OSError, match="read failed"):
        som.partial_fit(somite.Chunks(read_and_fail))
    assert_array_equal(som.codebook_, before)


@pytest.mark.parametrize("count", [299, 301])
def test_sample_weight_must_span_all_chunks(X, count):
    with pytest.raises(ValueError, match=f"sample_weight has {count} values"):
        somite.SOM().fit(split_into_chunks(X, 100), sample_weight=np.ones(count))


def test_chunks_requires_callable(X):
    with pytest.raises(TypeError, match="function"):
        somite.Chunks(iter([X]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_one_gigabyte_trains_within_half_gigabyte_memory_limit(run_python):
    script = """
        import resource, numpy as np, somite
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
        chunk = np.random.default_rng(0).random((10_000, 256), np.float32)
        som = somite.SOM((3, 3), n_threads=2).fit(somite.Chunks(lambda: [chunk] * 100))
        print(som._model.sums.weights.sum())
    """
    assert float(run_python(script, OPENBLAS_NUM_THREADS="1")) == 1_000_000
