import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import add_missing_values, assert_same_map, create_initial_codebook, generate_manifold

import somite

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def large_table():
    """More rows than a fit keeps in memory."""
    return generate_manifold(300_000, 3)


def create_exact_som(X, **parameters):
    return somite.SOM(
        init=create_initial_codebook(X, (4, 5)),
        epochs=4,
        subsample=False,
        scale="standard",
        **parameters,
    )


def to_dask_frame(X, partitions=4):
    return dd.from_pandas(pd.DataFrame(X, columns=list("abcde"[: X.shape[1]])), partitions)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_fit_on_small_array_matches_local_fit(X, algorithm):
    som = somite.SOM(algorithm=algorithm).fit(da.from_array(X, chunks=((100, 0, 150, 50), (2, 3))))
    assert_same_map(som, somite.SOM(algorithm=algorithm).fit(X), 1e-7)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_weighted_fit_on_large_array_matches_local_fit(large_table, rng, metric):
    X = add_missing_values(large_table, 0.05) if metric == "euclidean" else large_table
    weights = rng.random(len(X))
    som = create_exact_som(X, metric=metric)
    som.fit(da.from_array(X, (15_000, -1)), sample_weight=da.from_array(weights, 70_000))
    assert_same_map(som, create_exact_som(X, metric=metric).fit(X, sample_weight=weights), 1e-9)


def test_default_fit_on_sorted_frame_matches_local_quality(large_table):
    X = large_table[np.argsort(large_table[:, 0])]
    som = somite.SOM((8, 8)).fit(to_dask_frame(X, 9))
    assert som.quantization_error(X) < 1.03 * somite.SOM((8, 8)).fit(X).quantization_error(X)
    assert som.feature_names_in_.tolist() == ["a", "b", "c"]


def test_fit_is_bit_identical_across_schedulers(large_table):
    import dask

    rows = da.from_array(large_table, (11_000, -1))
    with dask.config.set(scheduler="synchronous"):
        expected = somite.SOM((5, 5)).fit(rows)
    assert_same_map(somite.SOM((5, 5)).fit(rows), expected)


def test_online_training_reads_partitions_in_given_order(X):
    parameters = {"shape": (4, 4), "algorithm": "online", "order": "given", "epochs": 2}
    som = somite.SOM(**parameters).fit(to_dask_frame(X))
    assert_same_map(som, somite.SOM(**parameters).fit(X), 1e-7)
    assert som.feature_names_in_.tolist() == list("abcde")


def test_filtered_frame_is_matched_by_name_and_weighted_by_series(X):
    som = somite.SOM((4, 4)).fit(to_dask_frame(X))
    frame = to_dask_frame(X).assign(note="text", row=da.arange(300, chunks=75))
    frame = frame[frame.row >= 100][["note", "row", *"edcba"]]
    assert_array_equal(som.predict(frame).compute(), som.predict(X[100:]))
    expected = som.quantization_error(X[100:], np.arange(100, 300))
    assert som.quantization_error(frame, frame.row) == pytest.approx(expected)
    with pytest.raises(ValueError, match="'c'"):
        som.predict(frame.drop(columns="c"))


def test_queries_are_lazy_and_match_local_results(X):
    som, reads = somite.SOM((4, 4)).fit(X), []
    rows = da.from_array(X, (70, -1)).map_blocks(lambda part: reads.append(1) or part, meta=X[:0])
    names = ["predict", "transform", "distances", "quantize", "impute", "score_samples"]
    lazy = [getattr(som, name)(rows) for name in names] + list(som.nearest(rows, 3))
    expected = [getattr(som, name)(X) for name in names] + list(som.nearest(X, 3))
    assert not reads
    som.fit(X * 2)
    for result, local in zip(lazy, expected, strict=True):
        assert (result.shape, result.dtype) == (local.shape, local.dtype)
        assert_array_equal(result.compute(), local)


def test_measures_and_updates_match_local_results(X):
    som, rows = somite.SOM((4, 4)).fit(X), da.from_array(X, (20, -1))
    assert_array_equal(som.hits(rows), som.hits(X))
    assert som.topographic_error(rows) == pytest.approx(som.topographic_error(X))
    assert_allclose(som.accumulate(rows).values, som.accumulate(X).values)
    before = som._model.sums.weights.sum()
    assert som.partial_fit(rows)._model.sums.weights.sum() == before + 300


@pytest.mark.parametrize("chunks", [(0, 100, 0, 200, 0), (300,), (1, 299)])
def test_weights_are_rechunked_to_row_partitions(X, rng, chunks):
    som, weights = somite.SOM((4, 4)).fit(X), rng.random(300)
    rows = da.from_array(X, (chunks, -1))
    for container in (weights, da.from_array(weights, 70), da.from_array(weights, ((0, 300),))):
        assert som.score(rows, sample_weight=container) == pytest.approx(
            som.score(X, None, weights)
        )
    for invalid_weights in (rows, rows[1:, 0]):
        with pytest.raises(ValueError, match="sample_weight"):
            som.score(rows, sample_weight=invalid_weights)


def test_sparse_partitions_match_dense_fit(X):
    sparse = pytest.importorskip("scipy.sparse")
    rows = da.from_array(X, (70, -1)).map_blocks(sparse.csr_matrix)
    assert_same_map(create_exact_som(X).fit(rows), create_exact_som(X).fit(X), 1e-9)


def test_invalid_input_error_names_cause(X):
    X[160, 2] = np.inf
    for rows, cause in [
        (da.from_array(X, (70, -1)), r"row 160\b"),
        (to_dask_frame(X), r"partition 2.*row 10\b"),
        (da.from_array(X[:0]), "no rows"),
        (da.from_array(X[0]), "2-D"),
    ]:
        with pytest.raises(ValueError, match=cause):
            somite.SOM().fit(rows)


@pytest.mark.posix
def test_distributed_fit_matches_local_fit_after_worker_is_killed(large_table):
    expected = create_exact_som(large_table).fit(large_table)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        rows = da.from_array(large_table, (30_000, -1)).map_blocks(np.copy).persist()
        uninterrupted = create_exact_som(large_table).fit(rows)
        assert_same_map(uninterrupted, expected, 1e-9)
        worker_pid = min(client.run(os.getpid).values())
        killed = []

        def kill(_, epoch):
            if epoch == 2:
                os.kill(worker_pid, signal.SIGKILL)
                killed.append(worker_pid)

        som = create_exact_som(large_table).fit(rows, callback=kill)
        assert killed
        assert_same_map(som, uninterrupted)
        assert_array_equal(som.predict(rows).compute(), som.predict(large_table))
        # Only the lazy result refers to the persisted partitions.
        winners = som.predict((to_dask_frame(large_table[:400]) * 1).persist())
        assert_array_equal(winners.compute(), som.predict(large_table[:400]))
