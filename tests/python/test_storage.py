import copy
import pickle
import signal
from pathlib import Path

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal, assert_equal
from samples import assert_same_map

import somite

PARAMETERS = [
    {},
    {
        "shape": (4, 5),
        "grid": "hex",
        "toroidal": True,
        "epochs": 3,
        "sigma": (2.0, 0.1 + 0.2),
        "decay": "inverse",
        "subsample": False,
        "scale": "range",
        "n_threads": 1,
    },
    {
        "algorithm": "online",
        "steps": 99,
        "sigma": 2.0,
        "learning_rate": 0.3,
        "time_constant": 50.0,
        "cutoff": 1.0,
        "order": "random",
        "init": "random",
        "random_state": 2**64 - 1,
    },
    {"metric": "cosine", "neighborhood": "triangle", "feature_weight": [1, 2, 0, 1 / 3, 1]},
    {"shape": (2, 3), "init": np.arange(30.0).reshape(2, 3, 5) / 7},
]


def save_and_load(som, directory):
    som.save(directory / "größe.som", training_state=True)
    return somite.load(str(directory / "größe.som"))


@pytest.mark.parametrize("parameters", PARAMETERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "restore",
    [
        save_and_load,
        lambda som, _: pickle.loads(pickle.dumps(som)),
        lambda som, _: copy.deepcopy(som),
    ],
    ids=["file", "pickle", "deepcopy"],
)
def test_restored_map_equals_original(X, tmp_path, parameters, dtype, restore):
    X = X.astype(dtype)
    som = somite.SOM(**parameters).fit(X)
    restored = restore(som, tmp_path)
    assert_equal(restored.get_params(), som.get_params())
    assert restored.codebook_.dtype == dtype
    assert_same_map(restored, som)
    assert_array_equal(restored.history_, som.history_)
    assert_array_equal(restored.distances(X), som.distances(X))
    assert_same_map(restored.partial_fit(X[:50]), som.partial_fit(X[:50]))
    assert_same_map(restored.fit(X), som.fit(X))


def test_loaded_map_with_init_map_refits_identically(X, tmp_path):
    old = somite.SOM((4, 5), "hex", scale="standard", sigma=(2, 0.9)).fit(X)
    som = somite.SOM(init=old).fit(X[:100])
    assert_same_map(save_and_load(som, tmp_path).fit(X[100:]), som.fit(X[100:]))


def test_all_missing_column_round_trips(X, tmp_path):
    X[:, 2] = np.nan
    som = somite.SOM((3, 3), scale="standard").fit(X)
    assert_same_map(save_and_load(som, tmp_path), som)
    assert_same_map(
        somite.SOM(init=som).fit(X), somite.SOM(init=save_and_load(som, tmp_path)).fit(X)
    )


@pytest.mark.parametrize("name", ["v1-batch.som", "v1-online-checkpoint.som"])
def test_version_1_files_load(name, rng):
    path = Path(__file__).parents[1] / "cpp" / "models" / name
    tensors = pytest.importorskip("safetensors.numpy").load_file(path)
    som, X = somite.load(path), rng.normal(size=(20, 3))
    assert_array_equal(som.codebook_, tensors["codebook"])
    expected = reference.compute_distances(X, tensors["codebook"], som.metric, tensors["scale"])
    assert_array_equal(som.predict(X), expected.argmin(1))
    assert np.isfinite(som.partial_fit(X).codebook_).all()


def test_unfitted_map_can_be_pickled():
    assert repr(pickle.loads(pickle.dumps(somite.SOM((2, 3))))) == "SOM(shape=(2, 3))"


def test_training_copy_leaves_original_unchanged(X):
    som = somite.SOM((3, 3)).fit(X)
    copy.copy(som).partial_fit(X + 5)
    assert_same_map(som, somite.SOM((3, 3)).fit(X))


def test_corrupted_or_truncated_file_raises_value_error(X, tmp_path, rng):
    path = tmp_path / "map.som"
    somite.SOM((2, 2), epochs=2).fit(X).save(path)
    original = path.read_bytes()
    for offset in range(0, len(original), 7):
        flipped = bytearray(original)
        flipped[offset] ^= 1 << rng.integers(8)
        for damaged in (flipped, original[:offset]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|not a somite model|version"):
                somite.load(path)


def test_file_errors_are_os_errors_that_name_the_path(X, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        somite.load(tmp_path / "absent.som")
    som = somite.SOM((2, 2)).fit(X)
    with pytest.raises(FileNotFoundError, match="absent"):
        som.save(tmp_path / "absent" / "map.som")
    (tmp_path / "directory").mkdir()
    with pytest.raises(IsADirectoryError):
        som.save(tmp_path / "directory")
    assert [path.name for path in tmp_path.iterdir()] == ["directory"]


@pytest.mark.posix
def test_save_failing_at_file_size_limit_keeps_old_file(run_python, tmp_path, X):
    som = somite.SOM((2, 2)).fit(X)
    som.save(tmp_path / "map.som")
    script = """
        import resource, numpy as np, somite
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        try:
            somite.SOM.from_codebook(np.ones((50, 50, 9))).save("map.som")
        except OSError:
            print("OSError")
    """
    assert run_python(script) == "OSError"
    assert_same_map(somite.load(tmp_path / "map.som"), som)
    assert [path.name for path in tmp_path.iterdir()] == ["map.som"]


@pytest.mark.posix
def test_process_killed_during_save_keeps_old_file(run_python, tmp_path, X):
    som = somite.SOM((2, 2)).fit(X)
    som.save(tmp_path / "map.som")
    # The system kills the process when a write exceeds the limit.
    script = """
        import resource, signal, numpy as np, somite
        som = somite.SOM.from_codebook(np.ones((50, 50, 9)))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        som.save("map.som")
    """
    run_python(script, returncode=-signal.SIGXFSZ)
    assert_same_map(somite.load(tmp_path / "map.som"), som)
