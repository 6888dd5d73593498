import signal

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

ONLINE = {"algorithm": "online", "epochs": 4}


def test_callback_receives_fitted_map_after_each_epoch(X):
    init, received = create_initial_codebook(X, (4, 5)), {}
    som = somite.SOM(init=init, epochs=3, sigma=1.5, subsample=False)
    som.fit(X, callback=lambda som, t: received.update({t: som}))
    assert list(received) == [1, 2, 3]
    for t, snapshot in received.items():
        assert_allclose(snapshot.codebook_, reference.train_batch(X, init, t, 1.5))
        assert_array_equal(
            snapshot.predict(X), reference.compute_distances(X, snapshot.codebook_).argmin(1)
        )
        assert len(snapshot.history_) == t


@pytest.mark.parametrize("columns", [5, 200])
def test_callback_every_counts_online_steps_and_does_not_change_the_map(columns):
    X, received = generate_manifold(100, columns).astype(np.float32), []
    som = somite.SOM((9, 9), **ONLINE).fit(
        X, callback=lambda _, t: received.append(t), callback_every=70
    )
    assert received[:5] == [70, 140, 210, 280, 350]
    assert_same_map(som, somite.SOM((9, 9), **ONLINE).fit(X))


def test_callback_returning_true_stops_fit_at_current_map(X):
    som = somite.SOM((4, 5), epochs=9).fit(X, callback=lambda _, t: np.bool_(t == 3))
    assert len(som.history_) == 3


def test_callback_exception_propagates_and_leaves_map_unchanged(X):
    som = somite.SOM((4, 5)).fit(X)
    before = som.codebook_.copy()
    with pytest.raises(ZeroDivisionError):
        som.fit(X * 2, callback=lambda _, t: 1 / (t - 2) > 5)
    assert_array_equal(som.codebook_, before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("parameters", "every", "stop"),
    [
        ({"epochs": 6}, None, 2),
        ({"epochs": 6, "shape": None, "scale": "standard", "metric": "cosine"}, None, 5),
        ({"init": "random", "random_state": None}, None, 1),
        (ONLINE, None, 2),
        ({**ONLINE, "order": "random", "scale": "range"}, 37, 37 * 11),
        ({**ONLINE, "order": "given", "metric": "correlation"}, 1, 1),
    ],
)
@pytest.mark.parametrize("columns", [4, 200])
def test_resumed_checkpoint_is_bit_identical(tmp_path, parameters, every, stop, columns, dtype):
    X = (generate_manifold(250, columns) + 50).astype(dtype)

    def save(som, t):
        if t == stop:
            som.save(tmp_path / "map.som")

    uninterrupted = somite.SOM(**{"shape": (9, 9), **parameters}).fit(
        X, callback=save, callback_every=every
    )
    resumed = somite.load(tmp_path / "map.som").fit(X, resume=True)
    assert_same_map(resumed, uninterrupted)
    assert_array_equal(resumed.history_, uninterrupted.history_)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [{"epochs": 5}, {**ONLINE, "epochs": 2}, {**ONLINE, "epochs": 2, "order": "given"}],
)
def test_resumed_subsampled_and_chunked_fits_are_bit_identical(parameters, chunked):
    X = add_missing_values(generate_manifold(280_000, 2), 0.01).astype(np.float32)
    X = split_into_chunks(X, 50_000) if chunked else X
    som = somite.SOM((3, 3), **parameters).fit(X, callback=lambda _, t: t == 1)
    assert_same_map(som.fit(X, resume=True), somite.SOM((3, 3), **parameters).fit(X))


@pytest.mark.posix
def test_killed_process_resumes_from_last_checkpoint(run_python, tmp_path):
    script = """
        import os, signal, samples, somite
        def save(som, epoch):
            if epoch == 4:
                os.kill(os.getpid(), signal.SIGKILL)
            som.save("map.som")
        somite.SOM((8, 8), epochs=9).fit(samples.generate_manifold(50_000, 5), callback=save)
    """
    run_python(script, returncode=-signal.SIGKILL)
    X, som = generate_manifold(50_000, 5), somite.load(tmp_path / "map.som")
    assert len(som.history_) == 3
    assert_same_map(som.fit(X, resume=True), somite.SOM((8, 8), epochs=9).fit(X))


def test_resuming_finished_fit_changes_nothing(X):
    assert_same_map(somite.SOM().fit(X).fit(X, resume=True), somite.SOM().fit(X))


def test_resume_rejects_unfitted_map_and_changed_rows_or_parameters(X):
    with pytest.raises(ValueError, match="resume"):
        somite.SOM().fit(X, resume=True)
    som = somite.SOM(epochs=5).fit(X, callback=lambda *_: True)
    for rows in (X[:200], X[:, :4]):
        with pytest.raises(ValueError, match=r"resume|columns"):
            som.fit(rows, resume=True)
    with pytest.raises(ValueError, match="epochs=9"):
        som.set_params(epochs=9).fit(X, resume=True)


@pytest.mark.parametrize(("parameters", "every"), [({}, 10), (ONLINE, 0), (ONLINE, -1)])
def test_callback_every_requires_online_training_and_positive_value(X, parameters, every):
    with pytest.raises(ValueError, match="callback_every"):
        somite.SOM(**parameters).fit(X, callback=print, callback_every=every)
